// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
import { helper } from '../language';

/** The upper half of a 64-bit product. No step passes 2^53, so JavaScript computes it exactly too. */
const upperHalf = (a: number, b: number): number =>
  Math.floor((a * (b >>> 16) + Math.floor((a * (b & 0xffff)) / 0x10000)) / 0x10000);

/** Philox4x32-10: four random unsigned 32-bit words for a counter of four words and a key of two. A kernel's helper. */
export const philox = helper(
  (
    counter: readonly [number, number, number, number],
    key: readonly [number, number],
  ): [number, number, number, number] => {
    let [a, b, c, d] = [counter[0] >>> 0, counter[1] >>> 0, counter[2] >>> 0, counter[3] >>> 0];
    for (let round = 0; round < 10; round++) {
      const first = upperHalf(c, 0xcd9e8d57) ^ b ^ ((key[0] >>> 0) + round * 0x9e3779b9);
      const third = upperHalf(a, 0xd2511f53) ^ d ^ ((key[1] >>> 0) + round * 0xbb67ae85);
      b = Math.imul(c, 0xcd9e8d57) >>> 0;
      d = Math.imul(a, 0xd2511f53) >>> 0;
      a = first >>> 0;
      c = third >>> 0;
    }
    return [a, b, c, d];
  },
  { uses: () => [upperHalf] },
);

const isWhole = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;

/**
 * A random number from 0 up to 1, the same for the same arguments on the host and in a kernel that lists it in `uses`.
 * `seed` and `counter` are whole numbers below 2^53. It is Philox's first word divided by 2^32, and at most the last
 * `f32` below 1, so that it stays below 1 when it is stored as one.
 */
export const random = helper(
  (seed: number, counter: number): number => {
    if (!isWhole(seed) || !isWhole(counter)) {
      throw new RangeError('random() takes a seed and a counter that are whole numbers from 0 to 2^53 - 1');
    }
    const [word] = philox([counter, counter / 2 ** 32, 0, 0], [seed, seed / 2 ** 32]);
    return Math.min(word, 2 ** 32 - 2 ** 8) / 2 ** 32;
  },
  { uses: () => [isWhole, philox] },
);
