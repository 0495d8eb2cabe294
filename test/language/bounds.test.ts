// Checks that are left out, by the translator or for a whole group by the emulator, must be ones that cannot fail.
// Each random kernel gets arrays that are just long enough and just too short. BOUNDS_SEEDS says how many to try.
import fc from 'fast-check';
import { array, compile, getDevice, inout, offload, struct } from '../../lib';
import { functionOf, kernelOf } from './support';

jest.mock('node:inspector', () => ({}));

function textFor(seed: number) {
  const choices = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 200 });
  const pick = (...items: string[]) => items[choices.pop() % items.length];
  const leaf = () => pick('x', 'x', 'y', 'k', 'k', 'n', 'm', '3', 't', 't');
  const term = (depth: number): string =>
    depth === 0
      ? leaf()
      : pick(
          'A + B',
          'A + B',
          'A * n + B',
          'A * B',
          '(A - B) + 40',
          '(A >> 1) + B',
          '(A & 7) + B',
          'Math.min(A, B)',
          'A % 5',
          '(A < B ? x : k)',
        )
          .replace('A', `(${term(depth - 1)})`)
          .replace('B', `(${term(depth - 1)})`);
  const counting = `k = ${pick('0', '1', 'x', 'm - 2')}; k ${pick('<', '<=')} ${pick('n', 'm', '6')}; k += ${pick('1', '2', '3', 'm')}`;
  const loop = `for (let ${pick(counting, counting, `k = ${pick('n', 't', '4')}; k > 0; k >>= 1`)})`;
  const guard = pick('', `if (t < ${pick('k', 'n', '3')})`, `if (${leaf()} < ${leaf()})`);
  return `(thread, n, m, a) => { const { x, y } = thread.globalId, t = thread.localId.x; ${loop} ${guard} a[${term(2)}] = 1; }`;
}

const seeds = Array.from({ length: Number(process.env.BOUNDS_SEEDS ?? 10) }, (_, index) => 1 + index);

it.each(seeds.map(textFor))('fails exactly where an index is out of range: %s', async (text) => {
  const [defined, fn] = [kernelOf(['i32', 'u32', inout('i32')], text), functionOf(text) as (...args) => void];
  for (const [n, m] of [
    [7, 1],
    [8, 3],
    [-2, 5],
    [1, 2],
  ]) {
    const written = {};
    for (let x = 0; x < 8; x++)
      for (let y = 0; y < 6; y++) fn({ globalId: { x, y }, localId: { x: x % 4 } }, n, m, written);
    const indices = Object.keys(written).map(Number);
    const needed = Math.max(0, ...indices) + 1;
    for (const length of [needed, needed - 1, needed + 1000]) {
      const a = new Int32Array(length);
      const outcome = await offload(defined, [n, m, a], { groups: [2, 2], groupSize: [4, 3] }).then(
        () => [...a.keys()].filter((index) => a[index] === 1),
        ({ message }) => /is out of range/.exec(message)?.[0],
      );
      const isBad = indices.some((index) => index < 0 || index >= length);
      expect({ n, m, length, outcome }).toEqual({ n, m, length, outcome: isBad ? 'is out of range' : indices });
    }
  }
});

it('reads no element of an argument before its index is checked', async () => {
  const lookUp = kernelOf(
    [struct({ starts: array('i32', 4) }), 'i32', inout('i32')],
    '(thread, { starts }, n, a) => { a[starts[n] + thread.localId.x] = 1; }',
  );
  const args = [{ starts: [0, 1, 2, 3] }, 2e9, new Int32Array(64)];
  await expect(offload(lookUp, args, { threads: 32 })).rejects.toThrow('index 2000000000 is out of range for starts');
});

it('tells apart integers that round to the same double', async () => {
  using program = await compile(
    getDevice(),
    `#include <assert.h>
    #include <gpuintrin.h>
    __gpu_kernel void k(long a, long b) { assert((__gpu_thread_id_x() < 5 ? a : b) <= b); }`,
  );
  await offload(program.kernel('k'), [2n ** 60n, 2n ** 60n], { threads: 32 });
  await expect(offload(program.kernel('k'), [2n ** 60n + 1n, 2n ** 60n], { threads: 32 })).rejects.toThrow('<= b');
});
