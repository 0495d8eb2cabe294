// The order of work beside a model that does each operation at the moment when it is called.
import fc from 'fast-check';
import { Access } from '../../lib/schedule/history';
import { IntervalTree } from '../../lib/schedule/interval-tree';
import { History, Use } from '../../lib/schedule/operation';
import { createWorld } from './support';

const RUNS = Number(process.env.MODEL_RUNS ?? 300);
const CELLS = 6;
const on = fc.nat(2);
const range = fc
  .tuple(fc.nat(CELLS - 1), fc.nat(3))
  .map(([start, extra]) => [start, Math.min(CELLS, start + 1 + extra)]);
const work = fc.record({ kind: fc.constantFrom('device', 'device', 'host'), on, from: range, to: range });
const action = fc.oneof(
  { weight: 5, arbitrary: work },
  fc.record({ kind: fc.constant('call'), on, inner: fc.array(work, { maxLength: 3 }), awaits: fc.boolean() }),
  fc.record({ kind: fc.constant('event'), on, other: on }),
  { weight: 3, arbitrary: fc.record({ kind: fc.constantFrom('read', 'query', 'finish', 'turn'), on, from: range }) },
);

/** No two orders of these give the same cells. */
function mix(cells: number[], { from, to }, salt: number) {
  const sum = cells.slice(...from).reduce((hash, value) => Math.imul(hash, 31) + value, salt);
  for (let index = to[0]; index < to[1]; index++) cells[index] = (Math.imul(cells[index], 17) + sum) | 0;
}

it('gives the results of the order of the calls, whatever the queues and the timing', async () => {
  const actions = fc.array(action, { maxLength: 40, size: 'max' });
  const property = fc.asyncProperty(actions, fc.integer({ min: 1, max: 4 }), async (list, capacity) => {
    const { open, turns, clock, scheduler, exit } = createWorld();
    const queues = [open(capacity), open(capacity), open(capacity, 1)];
    const [cells, model, history] = [Array(CELLS).fill(1), Array(CELLS).fill(1), new History()];
    const resource = { released: false, holds: 0, hold: () => resource.holds++, unhold: () => resource.holds-- };
    const use = ([start, end], access) => new Use(resource, history, start, end, access);
    let calls = 0;

    /** Applies work to the model, and gives the function that submits it. */
    function plan(step) {
      const salt = ++calls;
      mix(model, step, salt);
      const uses = [use(step.from, Access.Read), use(step.to, Access.Write)];
      function* slices() {
        yield;
        mix(cells, step, salt);
      }
      const { onDevice, queue } = queues[step.on];
      if (step.kind === 'device') return () => onDevice(() => mix(cells, step, salt), uses);
      return () => queue.submit({ kind: 'host', work: slices() }, uses);
    }

    for (const step of list as Record<string, never>[]) {
      const { queue, stream, call } = queues[step.on];
      if (step.kind === 'finish') stream.finish(1);
      else if (step.kind === 'turn') await turns(1);
      else if (step.kind === 'query') queue.query();
      else if (step.kind === 'event') {
        const { last } = queues[step.other].queue;
        if (last !== null && step.other !== step.on) queue.submit({ kind: 'event', on: last }, []);
      } else if (step.kind === 'read') {
        if (!scheduler.tryBlockForUses([use(step.from, Access.Read)])) continue;
        expect(cells.slice(...step.from)).toEqual(model.slice(...step.from));
      } else if (step.kind === 'call') {
        const inner = (step.inner as never[]).map((each) => [plan(each), queues[each['on']]] as const);
        call(async () => {
          for (const [submit, { done }] of inner) if (submit() && step.awaits) await done();
        });
        // Nothing tells what a function will use, so only work that lies behind it is sure to come after its work.
        plan({ kind: 'device', on: step.on, from: [0, 1], to: [0, CELLS] })();
      } else {
        plan(step)();
      }
    }
    for (let idle = 0, turn = 0; idle < 3; idle = clock.delay === null ? idle + 1 : 0) {
      expect(turn++).toBeLessThan(500);
      for (const { stream } of queues) stream.finish();
      await turns(1);
    }
    expect([cells, resource.holds, history.isClearFor(null), exit()]).toEqual([model, 0, true, '']);
  });
  await fc.assert(property, { seed: 22, numRuns: RUNS });
});

it('reports each failure to the first wait that covers it, and to no wait that begins later', async () => {
  const step = fc.record({
    kind: fc.constantFrom('device', 'host', 'call', 'done', 'done', 'sync', 'finish', 'turn'),
    fails: fc.boolean(),
  });
  const property = fc.asyncProperty(fc.array(step, { maxLength: 30, size: 'max' }), async (list) => {
    const { open, turns, clock, scheduler, exit } = createWorld();
    const { queue, stream, onDevice, call, done } = open(2);
    const [ran, submitted, failing, waits] = [[], [], [], []];
    for (const [index, { kind, fails }] of [...list, { kind: 'done', fails: false }].entries()) {
      const run = () => {
        if (ran.push(index) && fails) throw index;
      };
      if (kind === 'finish') stream.finish(1);
      else if (kind === 'turn') await turns(1);
      else if (kind === 'done' || kind === 'sync') {
        const wait = { index, outcome: 'pending' as unknown };
        const count = submitted.length;
        const end = (outcome) => (wait.outcome = ran.length >= count ? outcome : 'early');
        const blocks = kind === 'sync' && (queue.last === null || scheduler.canBlock(queue.last));
        waits.push(wait);
        (async () => (blocks ? queue.sync() : done()))().then(() => end('resolved'), end);
      } else {
        submitted.push(index);
        if (fails) failing.push(index);
        if (kind === 'call') call(async () => (await null, run()));
        else if (kind === 'host')
          queue.submit({ kind, work: { next: () => (run(), { done: true, value: undefined }) } }, []);
        else onDevice((position) => ran.push(index) && fails && queue.failures.fail(position, index));
      }
    }
    for (let idle = 0; idle < 2; idle = clock.delay === null ? idle + 1 : 0) {
      stream.finish();
      await turns(1);
    }
    expect([ran, exit()]).toEqual([submitted, '']);
    waits.forEach(({ index, outcome }, count) => {
      // A later wait may reject too, if it was already waiting when the first was told.
      const covered = failing.filter((each) => each < index);
      const mustReject = covered.some((each) => each > (waits[count - 1]?.index ?? -1));
      expect(mustReject ? covered : ['resolved', ...covered]).toContain(outcome);
    });
  });
  await fc.assert(property, { seed: 12, numRuns: RUNS });
});

it('finds the ranges that a plain search finds', () => {
  const interval = fc
    .tuple(fc.nat(20), fc.nat(8), fc.nat(9))
    .map(([start, extra, since]) => ({ start, end: start + 1 + extra, since }));
  const property = fc.property(fc.array(interval, { maxLength: 80, size: 'max' }), (intervals) => {
    const [tree, all] = [new IntervalTree(), new Set<{ start: number; end: number; since: number }>()];
    for (const each of intervals) {
      const expected = [...all].filter(({ start, end }) => start < each.end && each.start < end);
      expect(new Set(tree.overlapping(each))).toEqual(new Set(expected));
      expect(new Set(tree.overlapping(each, 4))).toEqual(new Set(expected.filter(({ since }) => since <= 4)));
      const known = expected.find(({ start, end }) => start === each.start && end === each.end);
      expect(tree.find(each)).toBe(known);
      if (known === undefined) {
        tree.add(each);
        all.add(each);
      } else if (known.since > each.since) {
        tree.refresh(Object.assign(known, each));
      } else {
        tree.delete(known);
        all.delete(known);
      }
    }
  });
  fc.assert(property, { seed: 3, numRuns: 100 });
});
