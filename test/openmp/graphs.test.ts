import fc from 'fast-check';
import { alloc, depobj, memcpyAsync, memsetAsync, task, taskwait } from '../../lib/openmp';
import { DEVICES, turns } from './support';

const pauses = [() => undefined, () => Promise.resolve(), () => new Promise(setImmediate), turns];
const cell = fc.nat(3);

describe.each(DEVICES)('random graphs of copies, fills and tasks on %s', (_, device) => {
  it('leave what running them in sequence leaves', async () => {
    const step = fc.record({
      type: fc.constantFrom('copy', 'copy', 'fill', 'scale', 'add', 'look'),
      to: cell,
      from: cell,
      value: fc.integer({ min: 1, max: 9 }),
      times: fc.constantFrom(1, 1, 1, 3, 40),
      pause: fc.constantFrom(...pauses),
    });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 30, size: 'max' }), async (steps) => {
      const model = Uint8Array.of(1, 2, 3, 4);
      const arrays = [...model].map((value, index) => {
        const array = alloc('u8', 1, index < 3 ? device() : -1);
        array.write(Uint8Array.of(value));
        return array;
      });
      const [seen, expected] = [[], []];
      for (const { type, to, from, value, times, pause } of steps) {
        const writing = (kind, ...others) => ({ depend: [depobj(kind, arrays[to]), ...others] });
        const change = (how) => async () => {
          const old = arrays[to].read();
          await pause();
          arrays[to].write(old.map(how));
        };
        if (type === 'copy') {
          for (let count = 0; count < times; count++)
            memcpyAsync(arrays[to], arrays[from], writing('out', depobj('in', arrays[from])));
          model[to] = model[from];
        } else if (type === 'fill') {
          for (let count = 0; count < times; count++)
            memsetAsync(arrays[to], (model[to] = value + count), writing('out'));
        } else if (type === 'scale') {
          task(
            change((old) => old * 3 + 1),
            writing('inout'),
          );
          model[to] = model[to] * 3 + 1;
        } else if (type === 'add') {
          // Additions commute, so any order of the set gives the same sum, provided that none overlap.
          task(
            change((old) => old + value),
            writing('mutexinoutset'),
          );
          model[to] += value;
        } else {
          const back = new Uint8Array(1);
          seen.push(memcpyAsync(back, arrays[from], { depend: [depobj('in', arrays[from])] }).then(() => back[0]));
          expected.push(model[from]);
        }
      }
      await taskwait();
      expect(arrays.map((array) => array.read()[0])).toEqual([...model]);
      expect(await Promise.all(seen)).toEqual(expected);
      for (const array of arrays) array.dispose();
    });
    await fc.assert(property, { seed: 4, numRuns: 100 });
  });
});

it('orders random graphs of all five kinds as the specification does, and waits for no more than it must', async () => {
  const kind = fc.constantFrom('in', 'out', 'inout', 'mutexinoutset', 'inoutset');
  const node = fc.uniqueArray(fc.record({ kind, cell }), { maxLength: 3, selector: (each) => each.cell });
  const shared = (first, second) =>
    first.flatMap((a) => second.filter((b) => a.cell === b.cell).map((b) => [a.kind, b.kind]));
  const follows = (first, second) => shared(first, second).some(([a, b]) => a !== b || a === 'out' || a === 'inout');
  const excludes = (first, second) =>
    shared(first, second).some((kinds) => kinds.every((each) => each === 'mutexinoutset'));

  const graphs = fc.array(node, { minLength: 1, maxLength: 16, size: 'max' });
  const property = fc.asyncProperty(graphs, fc.infiniteStream(fc.nat()), async (nodes, choices) => {
    const tokens = [{}, {}, {}, {}];
    const running = new Map<number, () => void>();
    const finished = new Set<number>();
    const mayStart = (index) =>
      nodes.slice(0, index).every((earlier, at) => finished.has(at) || !follows(earlier, nodes[index])) &&
      [...running.keys()].every((other) => !excludes(nodes[other], nodes[index]));
    const early = [];
    const promises = nodes.map((dependences, index) => {
      const body = () => {
        if (!mayStart(index)) early.push(index);
        return new Promise<void>((resolve) => running.set(index, resolve));
      };
      return task(body, { depend: dependences.map((each) => depobj(each.kind, tokens[each.cell])) });
    });

    while (finished.size < nodes.length) {
      // No task ends until all that may start have, so one that is held back for nothing hangs the test.
      while (nodes.some((_, index) => !finished.has(index) && !running.has(index) && mayStart(index)))
        await pauses[2]();
      const [index, finish] = [...running][choices.next().value % running.size];
      running.delete(index);
      finished.add(index);
      finish();
      await promises[index];
    }
    expect(early).toEqual([]);
  });
  await fc.assert(property, { seed: 5, numRuns: 200 });
});
