import { AsyncLocalStorage } from 'node:async_hooks';
import fc from 'fast-check';
import { expectRefusal, thrownBy } from '../support/errors';
import { createWorld, gate, track } from './support';

let world: ReturnType<typeof createWorld>;
beforeEach(() => void (world = createWorld()));

it('defers what a full driver would block on, and feeds it as later work is enqueued', () => {
  const { stream, schedule, onDevice } = world.open(3);
  for (let count = 0; count < 10; count++) onDevice();
  expect([stream.issued, stream.blocks]).toEqual([3, 0]);
  stream.finish(2);
  onDevice();
  expect([stream.issued, stream.blocks]).toEqual([5, 0]);
  schedule.sync(11);
  expect(stream.completed).toBe(11);
});

it('runs host work only from a poll or a wait, and blocks in its stalls only in a wait', async () => {
  const { schedule, onDevice } = world.open();
  let [started, ready] = [false, false];
  function* work() {
    started = true;
    while (!ready) yield { block: () => void (ready = true) };
  }
  schedule.submit({ kind: 'host', work: work() });
  onDevice();
  expect(started).toBe(false);
  await world.turns();
  expect([started, ready, schedule.query(1)]).toEqual([true, false, false]);
  schedule.sync(1);
  expect([ready, schedule.hasReached(1), schedule.hasReached(2)]).toEqual([true, true, false]);
});

it('asks for a wake-up only when someone waits, and polls at once when it comes', () => {
  const { stream, schedule, onDevice } = world.open();
  const reached = jest.fn();
  const sleep = () => ((world.clock.time += 1), world.clock.ring());
  onDevice();
  sleep();
  expect([stream.wake, world.clock.delay]).toEqual([null, 4]);
  schedule.whenReached(1, reached);
  sleep();
  stream.finish();
  stream.wake();
  expect(world.clock.delay).toBe(0);
  world.clock.ring();
  expect([reached.mock.calls.length, world.clock.delay]).toEqual([1, null]);
});

it('lets a blocking copy throw a failure once, and still reports it to the queue', () => {
  const { schedule, onDevice } = world.open();
  onDevice(() => schedule.fail(1, 'lost'));
  expect(thrownBy(() => schedule.syncForCopy(1))).toBe('lost');
  schedule.syncForCopy(1);
  expect([schedule.isSettled(1), thrownBy(() => schedule.sync(1)), schedule.isSettled(1)]).toEqual([
    false,
    'lost',
    true,
  ]);
});

it('finishes all queues together, unless a host function is pending on one', async () => {
  const [first, second] = [world.open(), world.open()];
  first.onDevice();
  second.call(() => {});
  expectRefusal(() => world.scheduler.finishAll(), 'INVALID_QUEUE', /host function/);
  await world.turns();
  expect(first.stream.completed).toBe(0);
  world.scheduler.finishAll();
  expect(first.stream.completed).toBe(1);
});

describe('a host function', () => {
  it('sees the stores of whoever enqueued it', async () => {
    const [storage, queue, seen] = [new AsyncLocalStorage(), world.open(), []];
    const note = async () => seen.push([storage.getStore(), await null, storage.getStore()].join(''));
    storage.run('a', () => queue.call(note));
    storage.run('b', () => queue.call(note));
    queue.call(note);
    await storage.run('poller', world.turns);
    expect(seen).toEqual(['aa', 'bb', '']);
  });

  it.each([
    ['awaits', async (done) => void (await done())],
    ['returns', (done) => done()],
    ['awaits a chain on', async (done) => void (await done().then(String).finally(String))],
    ['awaits with others', async (done) => void (await Promise.all([1, done()]))],
    ['awaits in a helper', async (done) => void (await (async () => void (await done()))())],
    [
      'later awaits',
      async (done) => {
        const wait = done();
        for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
        await wait;
      },
    ],
  ])('fails if it %s a wait for work behind itself', async (_, body) => {
    const [queue, other] = [world.open(), world.open()];
    queue.call(() => body(queue.done));
    const direct = track(queue.done());
    await world.turns(10);
    queue.call(() => body(other.done));
    other.schedule.submit({ kind: 'dependence', on: queue.schedule, position: 2 });
    const indirect = track(queue.done());
    await world.turns(10);
    const deadlock = { code: 'OL_ERRC_INVALID_QUEUE', message: expect.stringMatching(/would never end/) };
    expect([direct.state, indirect.state]).toMatchObject([deadlock, deadlock]);
  });

  it('fails if it comes to await a helper that has long been waiting for work behind it', async () => {
    const [queue, { open, opened }] = [world.open(), gate()];
    queue.call(async () => {
      const helper = (async () => void (await queue.done()))();
      await opened;
      await helper;
    });
    const outcome = track(queue.done());
    await world.turns(10);
    open();
    // If the wait is never rejected, the test times out.
    while (outcome.state === 'pending') await world.turns();
    expect(outcome.state).toMatchObject({ message: expect.stringMatching(/would never end/) });
  });

  it.each([
    ['keeps', (done) => done()],
    ['puts a callback on', (done) => done().then(String)],
    ['leaves a helper to await', async (done) => void (await done())],
  ])('may go on after it %s such a wait', async (_, begin) => {
    const [queue, { open, opened }] = [world.open(), gate()];
    let wait;
    queue.call(async () => {
      wait = track(begin(queue.done));
      await opened;
    });
    await world.turns();
    expect(wait.state).toBe('pending');
    open();
    await world.turns();
    expect(wait.state).toBe('resolved');
  });
});

const queueIndex = fc.nat(2);
const action = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.record({
      kind: fc.constantFrom('device', 'device', 'host', 'call'),
      on: queueIndex,
      fails: fc.nat(5),
    }),
  },
  fc.record({ kind: fc.constant('dependence'), on: queueIndex, other: queueIndex }),
  {
    weight: 3,
    arbitrary: fc.record({ kind: fc.constantFrom('done', 'done', 'sync', 'query', 'finish', 'turn'), on: queueIndex }),
  },
);

it('runs every step once and in order, and reports each failure as a model says, whatever the timing', async () => {
  const property = fc.asyncProperty(
    fc.array(action, { maxLength: 40, size: 'max' }),
    fc.integer({ min: 1, max: 4 }),
    async (actions, capacity) => {
      const { open, turns, clock } = createWorld();
      const queues = [0, 1, 2].map(() => ({
        ...open(capacity),
        expected: [],
        ran: [],
        failing: [],
        after: [],
        waits: [],
      }));
      const early = [];
      const lastUpTo = (queue, position) => queue.expected.findLast((each) => each <= position) ?? 0;
      const hasRun = (queue, position) => (queue.ran.at(-1) ?? 0) >= lastUpTo(queue, position);

      function addStep(queue, kind, fails) {
        const position = queue.schedule.submitted + 1;
        const after = [...queue.after];
        const run = () => {
          if (!after.every(([other, until]) => hasRun(other, until))) early.push(position);
          queue.ran.push(position);
          if (fails && kind === 'device') queue.schedule.fail(position, position);
          else if (fails) throw position;
        };
        queue.expected.push(position);
        if (fails) queue.failing.push(position);
        if (kind === 'device') queue.onDevice(run);
        else if (kind === 'call') queue.call(async () => (await null, run()));
        else
          queue.schedule.submit({
            kind: 'host',
            work: (function* () {
              yield;
              run();
            })(),
          });
      }

      function addWait(queue, isBlocking) {
        const wait = { position: queue.schedule.submitted, outcome: 'pending' as unknown };
        const end = (outcome) => (wait.outcome = hasRun(queue, wait.position) ? outcome : 'early');
        queue.waits.push(wait);
        if (!isBlocking) return void queue.done().then(() => end('resolved'), end);
        try {
          queue.schedule.sync(wait.position);
          end('resolved');
        } catch (error) {
          end(error);
        }
      }

      for (const { kind, on, fails, other } of actions as Record<string, never>[]) {
        const queue = queues[on];
        const { schedule, stream } = queue;
        if (kind === 'finish') stream.finish(1);
        else if (kind === 'turn') await turns(1);
        else if (kind === 'query') expect(!schedule.query() || hasRun(queue, schedule.submitted)).toBe(true);
        else if (kind === 'done' || kind === 'sync')
          addWait(queue, kind === 'sync' && schedule.canBlock(schedule.submitted));
        else if (kind !== 'dependence') addStep(queue, kind, fails === 0);
        else if (other !== on) {
          queue.after.push([queues[other], queues[other].schedule.submitted]);
          schedule.submit({ kind, on: queues[other].schedule, position: queues[other].schedule.submitted });
        }
      }
      for (const queue of queues) addWait(queue, false);
      do {
        for (const { stream } of queues) stream.finish();
        await turns(1);
      } while (clock.delay !== null);

      expect(early).toEqual([]);
      for (const { expected, ran, failing, waits } of queues) {
        expect(ran).toEqual(expected);
        waits.forEach(({ position, outcome }, index) => {
          // The first wait that covers a failure must reject. A later one may, if it was already waiting by then.
          const covered = failing.filter((each) => each <= position);
          const mustReject = covered.some((each) => each > (waits[index - 1]?.position ?? 0));
          expect(mustReject ? covered : ['resolved', ...covered]).toContain(outcome);
        });
      }
    },
  );
  await fc.assert(property, { seed: 12, numRuns: 300 });
});
