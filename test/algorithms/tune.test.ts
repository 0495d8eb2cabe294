import { compile, getDevice, inout, input, kernel, output, struct, tune } from '../../lib';
import { trackLeaks } from '../../lib/tools/testing';

const device = getDevice();

// It fails unless each run finds its arrays as they were given, and its output as zeros.
const spend = kernel([struct({ from: input('u32'), budget: inout('u32') }), output('u32')], (thread, arrays, spent) => {
  const i = thread.globalId.x;
  if (i >= spent.length || thread.globalId.y > 0) return;
  if (arrays.budget[i] !== 5 || spent[i] !== 0) throw new RangeError('an earlier run shows');
  arrays.budget[i] -= spent[i] = arrays.from[i];
});

it('tries the usual sizes on the same data, leaves the arrays as they began, and leaks nothing', async () => {
  using budget = device.from(new Uint32Array(2000).fill(5));
  const [from, spent] = [new Uint32Array(2000).fill(1), new Uint32Array(2000).fill(7)];
  const tracker = trackLeaks();
  const { groupSize, timings } = await tune(spend, [{ from, budget }, spent], { threads: 2000 });
  expect(() => tracker.check()).not.toThrow();
  expect(timings.map((each) => each.groupSize)).toEqual([32, 64, 128, 256, 512, 1024]);
  expect(timings.every(({ milliseconds }) => milliseconds >= 0 && milliseconds < Infinity)).toBe(true);
  expect(groupSize).toBe(timings.toSorted((a, b) => a.milliseconds - b.milliseconds)[0].groupSize);
  expect([new Set(budget.read()), new Set(spent)]).toEqual([new Set([5]), new Set([7])]);
});

it('gives rows to a launch of two axes', async () => {
  const { timings } = await tune(spend, [{ from: null, budget: null }, null], { threads: [4, 4] });
  expect(timings.at(-1).groupSize).toEqual([32, 32]);
});

it('takes a compiled kernel and a list of sizes, and rejects where the kernel fails at one', async () => {
  const source = '#include <assert.h>\n__global__ void add(int *x) { atomicAdd(x, 1); assert(blockDim.x != 3); }';
  using program = await compile(device, source, { language: 'cuda' });
  using count = device.from(Int32Array.of(1));
  const tuneAt = (groupSizes) => tune(program.kernel('add'), [count], { threads: 6, groupSizes });
  expect((await tuneAt([6, 2])).timings.map((each) => each.groupSize)).toEqual([6, 2]);
  await expect(tuneAt([2, 3])).rejects.toThrow(/assertion failed/);
  await expect(tuneAt([])).rejects.toThrow(/groupSizes is \[\]/);
  await expect(tuneAt([4096])).rejects.toMatchObject({ origin: 'validation' });
  expect([...count.read()]).toEqual([1]);
});
