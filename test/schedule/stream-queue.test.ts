import { AsyncLocalStorage } from 'node:async_hooks';
import { Access } from '../../lib/schedule/history';
import { History, Use } from '../../lib/schedule/operation';
import { expectRefusal, thrownBy } from '../support/errors';
import { createWorld, gate, track } from './support';

let world: ReturnType<typeof createWorld>;
let history: History;
beforeEach(() => void ([world, history] = [createWorld(), new History()]));
const reading = (start = 0, end = 8) => new Use(null, history, start, end, Access.Read);
const writing = (start = 0, end = 8) => new Use(null, history, start, end, Access.Write);
const readNow = (use = reading()) => world.scheduler.blockForUses([use], 'OL_ERRC_INVALID_QUEUE');

it('defers what a full driver would block on, and feeds it as later work is enqueued', () => {
  const { stream, queue, onDevice } = world.open(3);
  for (let count = 0; count < 10; count++) onDevice();
  expect([stream.issued, stream.blocks]).toEqual([3, 0]);
  stream.finish(2);
  onDevice();
  expect([stream.issued, stream.blocks]).toEqual([5, 0]);
  queue.sync();
  expect(stream.completed).toBe(11);
});

it('runs host work only from a poll or a wait, and blocks in its stalls only in a wait', async () => {
  const { queue, onDevice } = world.open();
  let [started, ready] = [false, false];
  function* work() {
    started = true;
    while (!ready) yield { block: () => void (ready = true) };
  }
  const [first, second] = [queue.submit({ kind: 'host', work: work() }, []), onDevice()];
  expect(started).toBe(false);
  await world.turns();
  expect([started, ready, queue.query(first)]).toEqual([true, false, false]);
  queue.sync(first);
  expect([ready, first.isOver, second.isOver]).toEqual([true, true, false]);
});

it("leaves the order between two of a device's queues to its driver, and waits for no reader or other range", () => {
  const [first, second, elsewhere] = [world.open(), world.open(), world.open(Infinity, 1)];
  first.onDevice(undefined, [writing(0, 4), reading(4, 8)]);
  second.onDevice(undefined, [reading(4, 8)]);
  expect([second.stream.issued, second.stream.waits.size]).toEqual([1, 0]);
  second.onDevice(undefined, [reading(3, 5)]);
  second.onDevice(undefined, [reading(0, 1)]);
  expect([second.stream.issued, [...second.stream.waits]]).toEqual([4, [[2, [first.stream, 1]]]]);
  elsewhere.onDevice(undefined, [reading()]);
  expect([elsewhere.stream.issued, first.stream.blocks]).toEqual([0, 0]);
});

it('blocks for a chain over 20,000 queues without running out of stack', () => {
  let count = 0;
  for (let index = 0; index < 20_000; index++) world.open().onDevice(() => count++, [writing()]);
  readNow();
  expect(count).toBe(20_000);
});

it('refuses to block for work behind a host function, before it has blocked for anything', () => {
  const [first, second] = [world.open(), world.open()];
  first.onDevice(undefined, [writing(0, 1)]);
  second.call(() => {});
  second.onDevice(undefined, [writing(1, 2)]);
  expectRefusal(() => readNow(), 'INVALID_QUEUE', /host function/);
  expect(first.stream.blocks).toBe(0);
});

describe('a failure', () => {
  const failing = ({ queue, onDevice }, uses) => onDevice((position) => queue.failures.fail(position, 'lost'), uses);

  it('is thrown once by a blocking read, and still reported to its queue', () => {
    const first = world.open();
    failing(first, [writing()]);
    expect(thrownBy(readNow)).toBe('lost');
    readNow();
    expect([thrownBy(() => first.queue.sync()), first.queue.sync(), world.exit()]).toEqual(['lost', undefined, '']);
  });

  it.each(['pending', 'over'])(
    'that is %s fails what hands its data to the host, through any queues',
    async (state) => {
      const [first, second, third] = [world.open(), world.open(Infinity, 1), world.open()];
      const failed = failing(first, [writing(0, 1)]);
      if (state === 'over') world.scheduler.block(failed);
      second.onDevice(undefined, [reading(0, 1), writing(1, 2)]);
      third.onDevice(undefined, [reading(1, 2), new Use(null, new History(), 0, 1, Access.Write, true)]);
      // The download was called before a caller got the failure, and so fails with it all the same.
      expect(thrownBy(() => first.queue.sync())).toBe('lost');
      expect([second.queue.sync(), thrownBy(() => third.queue.sync())]).toEqual([undefined, 'lost']);
      expect([readNow(), third.queue.sync()]).toEqual([undefined, undefined]);
    },
  );

  it('is printed at the end if no caller has got it', () => {
    const first = world.open();
    world.scheduler.block(failing(first, []));
    expect(world.exit()).toMatch(/nothing waited for it: 'lost'/);
  });
});

describe('a host function', () => {
  const deadlock = { code: 'OL_ERRC_INVALID_QUEUE', message: expect.stringMatching(/would never end/) };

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
    ['awaits with others', async (done) => void (await Promise.all([1, done()]))],
    ['hides behind a callback', (done) => new Promise((resolve, reject) => done().then(resolve, reject))],
    [
      'later awaits',
      async (done) => {
        const wait = done();
        wait.catch(() => {});
        for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
        await wait;
      },
    ],
  ])('fails if it %s a wait for work behind itself', async (_, body) => {
    const [queue, byEvent, byArray] = [world.open(), world.open(), world.open()];
    const outcomes = [];
    for (const waited of [queue, byEvent, byArray]) {
      queue.call(() => body(waited.done));
      byEvent.queue.submit({ kind: 'event', on: queue.onDevice(undefined, [writing()]) }, []);
      byArray.onDevice(undefined, [reading()]);
      outcomes.push(track(queue.done()));
      for (let round = 0; round < 5; round++) {
        await world.turns(2);
        for (const { stream } of [queue, byEvent, byArray]) stream.finish();
      }
    }
    expect(outcomes.map(({ state }) => state)).toMatchObject([deadlock, deadlock, deadlock]);
  });

  it('fails, as one of two that wait for work behind each other', async () => {
    const [first, second] = [world.open(), world.open()];
    first.call(() => second.done());
    second.call(() => first.done());
    const outcomes = [track(first.done()), track(second.done())];
    await world.turns(10);
    expect(outcomes.map(({ state }) => state)).toContainEqual(expect.objectContaining(deadlock));
  });

  it('may begin such a wait if it ends by the next turn, and any other wait however long it runs', async () => {
    const [queue, other, { open, opened }] = [world.open(), world.open(), gate()];
    let wait;
    queue.call(() => ((wait = track(queue.done())), new Promise(setImmediate)));
    other.call(() => opened);
    queue.call(() => other.done());
    await world.turns();
    open();
    await world.turns();
    expect([wait.state, world.exit()]).toEqual(['resolved', '']);
  });

  it('that adds itself to its queue again and again lets the later work run', async () => {
    const [queue, seen] = [world.open(), []];
    const frame = () => seen.push('frame') < 4 && queue.call(frame);
    queue.call(frame);
    queue.call(() => seen.push('later'));
    await world.turns(10);
    expect(seen).toEqual(['frame', 'later', 'frame', 'frame']);
  });
});
