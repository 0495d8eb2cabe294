// The kernels of a radix sort, from the lowest digit up. They see keys and values as unsigned integers of their width.
import { input, output } from '../../core/parameters';
import { helper, kernel, type Thread, type TypeScriptKernel } from '../language';
import type { Word } from './arrays';
import { type KeyOrder, orderParameter, rankerOf } from './key-order';
import { forEachCoalesced, forEachInRun, forEachTile, tileLength } from './tiles';

/** The bits of a key that one pass sorts by. */
export const DIGIT_BITS = 6;
/** How many values a digit has. */
export const RADIX = 2 ** DIGIT_BITS;
/** The tiles of both kernels. */
export const TILING = { groupSize: 128, runLength: 63 };

/** Like `forEachCoalesced`, in batches that are short enough to be unrolled. A barrier follows each, the last included. */
const forEachInBatches = helper(
  (thread: Thread, count: number, visit: (index: number) => void): void => {
    const batch = { ...TILING, runLength: 7 };
    for (let first = 0; first < count; first += tileLength(batch)) {
      // A whole tile is made of whole batches.
      const left = count === tileLength(TILING) ? tileLength(batch) : Math.min(count - first, tileLength(batch)) | 0;
      forEachCoalesced(thread, batch, left, (index) => visit(first + index));
      thread.barrier();
    }
  },
  { uses: () => [TILING, tileLength, forEachCoalesced] },
);

/** A helper that gives the digit of a key's rank which starts at the bit `shift`. */
function digitReader(word: Word): (key: number, order: KeyOrder, shift: number) => number {
  const rankOf = rankerOf(word);
  const shifted =
    word === 'u64'
      ? (rank: number, shift: number) => Number(BigInt.asUintN(8, BigInt(rank) >> BigInt(shift & 63)))
      : (rank: number, shift: number) => rank >>> shift;
  return helper((key, order, shift) => shifted(rankOf(key, order), shift) & (RADIX - 1), {
    uses: () => [shifted, rankOf, RADIX],
  });
}

/** Takes `[keys, tilesPerChunk, keyOrder, shift, rows]`. Each digit gets a row: 0, and then its count in each chunk. */
export function defineCount(keyWord: Word): TypeScriptKernel {
  const digitOf = digitReader(keyWord);
  return kernel(
    [input(keyWord as 'u32'), 'u32', orderParameter(keyWord), 'u8', output('u32')],
    function countDigits(thread, keys, tilesPerChunk, keyOrder, shift, rows) {
      const found = thread.shared('u32', RADIX);
      forEachTile(thread, TILING, keys.length, tilesPerChunk, (start, count) => {
        forEachInBatches(thread, count, (index) =>
          thread.atomicAdd(found, digitOf(keys[start + index], keyOrder, shift), 1),
        );
      });
      const t = thread.localId.x;
      if (t >= RADIX) return;
      const row = t * (thread.numGroups.x + 1);
      if (thread.groupId.x === 0) rows[row] = 0;
      rows[row + thread.groupId.x + 1] = found[t];
    },
    {
      uses: () => [RADIX, TILING, forEachTile, forEachInBatches, digitOf],
      groupSize: TILING.groupSize,
      unchecked: true,
    },
  );
}

/** The sum of what the threads before this one pass: first within each warp, and then across the warps. */
const sumBefore = helper(
  (thread: Thread, own: number): number => {
    const warpSums = thread.shared('i32', TILING.groupSize / 32);
    const warp = thread.localId.x >> 5;
    let sum = own | 0;
    for (let distance = 1; distance < 32; distance *= 2) {
      const below = thread.shuffleUp(sum, distance);
      if (thread.laneId >= distance) sum = (sum + below) | 0;
    }
    if (thread.laneId === 31) warpSums[warp] = sum;
    thread.barrier();
    for (let earlier = 0; earlier < warp; earlier++) sum = (sum + warpSums[earlier]) | 0;
    return sum - own;
  },
  { uses: () => [TILING] },
);

// Each thread has a counter for each digit. Ordered by digit and then by thread, their running sum gives the place of
// each key in the sorted tile. To find it each thread sums a row of RADIX counters; a gap after each row puts the
// rows into different banks of shared memory.
const ROW = RADIX + 2;

const counterOf = helper(
  (digit: number, owner: number): number =>
    (digit * (TILING.groupSize / RADIX) + (owner >> DIGIT_BITS)) * ROW + (owner & (RADIX - 1)),
  { uses: () => [TILING, RADIX, DIGIT_BITS, ROW] },
);

/**
 * Takes `[keys, values, tilesPerChunk, keyOrder, shift, rows, sortedKeys, sortedValues]`, and moves each key and its
 * value to its place by one digit. `rows` have been scanned, and `values` may be null. Each tile is first ordered in
 * shared memory, so that neighbouring threads write to neighbouring places.
 */
export function defineScatter(keyWord: Word, valueWord: Word): TypeScriptKernel {
  const digitOf = digitReader(keyWord);
  const [keyType, valueType] = [keyWord, valueWord] as 'u32'[];
  return kernel(
    [
      input(keyType),
      input(valueType),
      'u32',
      orderParameter(keyWord),
      'u8',
      input('u32'),
      output(keyType),
      output(valueType),
    ],
    function scatter(thread, keys, values, tilesPerChunk, keyOrder, shift, rows, sortedKeys, sortedValues) {
      const digits = thread.shared('u8', tileLength(TILING));
      const order = thread.shared('u16', tileLength(TILING));
      const counters = thread.shared('u16', TILING.groupSize * ROW);
      // For each digit, what to add to a place in the sorted tile to get the place in the sorted array.
      const shifts = thread.shared('u32', RADIX);
      const t = thread.localId.x;
      const row = (t & (RADIX - 1)) * (thread.numGroups.x + 1);
      let nextPlace = (sumBefore(thread, rows[row + thread.numGroups.x]) + rows[row + thread.groupId.x]) >>> 0;

      forEachTile(thread, TILING, keys.length, tilesPerChunk, (start, count) => {
        for (let k = 0; k < RADIX; k++) counters[t * ROW + k] = 0;
        // The last tile is filled up with the greatest digit, which stays behind every key.
        forEachInBatches(thread, tileLength(TILING), (index) => {
          digits[index] = (index | 0) < count ? digitOf(keys[start + index], keyOrder, shift) : RADIX - 1;
        });
        forEachInRun(thread, TILING, tileLength(TILING), (index) => counters[counterOf(digits[index], t)]++);
        thread.barrier();

        let inRow = 0;
        for (let k = 0; k < RADIX; k++) inRow += counters[t * ROW + k];
        let before = sumBefore(thread, inRow);
        for (let k = 0; k < RADIX; k++) [counters[t * ROW + k], before] = [before, before + counters[t * ROW + k]];
        thread.barrier();
        forEachInRun(
          thread,
          TILING,
          tileLength(TILING),
          (index) => (order[counters[counterOf(digits[index], t)]++] = index),
        );
        thread.barrier();

        // The last thread's counter for a digit now marks where that digit ends.
        if (t < RADIX) {
          const last = TILING.groupSize - 1;
          shifts[t] = nextPlace - (t > 0 ? counters[counterOf(t - 1, last)] : 0);
          nextPlace = (shifts[t] + counters[counterOf(t, last)]) >>> 0;
        }
        thread.barrier();
        forEachInBatches(thread, count, (index) => {
          const from = order[index];
          const to = (shifts[digits[from]] + index) >>> 0;
          sortedKeys[to] = keys[start + from];
          if (values.length > 0) sortedValues[to] = values[start + from];
        });
      });
    },
    {
      uses: () => [
        TILING,
        RADIX,
        ROW,
        tileLength,
        forEachTile,
        forEachInBatches,
        forEachInRun,
        digitOf,
        counterOf,
        sumBefore,
      ],
      groupSize: TILING.groupSize,
      unchecked: true,
    },
  );
}
