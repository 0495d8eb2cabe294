// The kernels of a radix sort, from the lowest digit up. They see keys and values as unsigned integers of their width.
import { input, output, struct } from '../../core/parameters';
import { helper, kernel, type KernelValue, type Thread, type TypeScriptKernel } from '../language';
import { forEachCoalesced, forEachInRun, forEachTile, tileLength } from './tiles';

/** The types as which keys and values are moved. */
export type Word = 'u8' | 'u16' | 'u32' | 'u64';

/** The bits of a key that one pass sorts by. */
export const DIGIT_BITS = 6;
/** How many values a digit has. */
export const RADIX = 2 ** DIGIT_BITS;
/** The tiles of both kernels. */
export const TILING = { groupSize: 128, runLength: 63 };

/** Like `forEachCoalesced`, in batches that are short enough to be unrolled. A barrier follows each, the last included. */
const forEachInBatches = helper(
  (thread: Thread, count: number, visit: (index: number) => void): void => {
    const batch = { ...TILING, runLength: 8 };
    for (let first = 0; first < count; first += tileLength(batch)) {
      forEachCoalesced(thread, batch, (count - first) | 0, (index) => visit(first + index));
      thread.barrier();
    }
  },
  { uses: () => [TILING, tileLength, forEachCoalesced] },
);

/** How to get a digit from a key's bits, so that unsigned order is the order of the keys. */
const Digit = struct({
  /** The bits to invert in every key, and those to invert once more in a key whose top bit is set. */
  flip: 'u64',
  flipIfNegative: 'u64',
  /** A key whose bits below the top one exceed this is NaN, and sorts as `nan`. */
  infinity: 'u64',
  nan: 'u64',
  shift: 'u32',
});

/** The argument that selects a pass's digit. */
export type Digit = KernelValue<typeof Digit>;

function digitReader(word: Word): (key: never, digit: Digit) => number {
  const topBit = Number(word.slice(1)) - 1;
  if (word === 'u64') {
    return helper(
      (key: bigint, { flip, flipIfNegative, infinity, nan, shift }: Digit) => {
        const ordered = BigInt.asUintN(63, key) > infinity ? nan : key ^ flip ^ (-(key >> 63n) & flipIfNegative);
        return Number((ordered >> BigInt(shift & 63)) & BigInt(RADIX - 1)) & (RADIX - 1);
      },
      { uses: () => [RADIX] },
    );
  }
  const low = (bits: bigint): number => Number(BigInt.asUintN(32, bits)) >>> 0;
  return helper(
    (key: number, { flip, flipIfNegative, infinity, nan, shift }: Digit) => {
      const flipped = key ^ low(flip) ^ (-(key >>> topBit) & low(flipIfNegative));
      return (((key & (2 ** topBit - 1)) > low(infinity) ? low(nan) : flipped) >>> shift) & (RADIX - 1);
    },
    { uses: () => [topBit, low, RADIX] },
  );
}

/** Takes `[keys, chunkLength, digit, counts]`, and counts each digit in each chunk. The counts are ordered by digit. */
export function defineCount(keyWord: Word): TypeScriptKernel {
  const digitOf = digitReader(keyWord);
  return kernel(
    [input(keyWord), 'u32', Digit, output('u32')],
    function countDigits(thread, keys, chunkLength, digit, counts) {
      const found = thread.shared('u32', RADIX);
      forEachTile(thread, TILING, keys.length, chunkLength, (start, count) => {
        forEachInBatches(thread, count, (index) =>
          thread.atomicAdd(found, digitOf(keys[start + index] as never, digit), 1),
        );
      });
      const t = thread.localId.x;
      if (t < RADIX) counts[t * thread.numGroups.x + thread.groupId.x] = found[t];
    },
    { uses: () => [RADIX, TILING, forEachTile, forEachInBatches, digitOf] },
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
 * Takes `[keys, values, chunkLength, digit, offsets, sortedKeys, sortedValues]`, and moves each key and its value to its
 * place by one digit. `offsets` is the exclusive scan of the counts, and `values` may be null. Each tile is first
 * ordered in shared memory, so that neighbouring threads write to neighbouring places.
 */
export function defineScatter(keyWord: Word, valueWord: Word): TypeScriptKernel {
  const digitOf = digitReader(keyWord);
  const [keyType, valueType] = [keyWord, valueWord] as 'u32'[];
  return kernel(
    [input(keyType), input(valueType), 'u32', Digit, input('u32'), output(keyType), output(valueType)],
    function scatter(thread, keys, values, chunkLength, digit, offsets, sortedKeys, sortedValues) {
      const digits = thread.shared('u8', tileLength(TILING));
      const order = thread.shared('u16', tileLength(TILING));
      const counters = thread.shared('u16', TILING.groupSize * ROW);
      // For each digit, what to add to a place in the sorted tile to get the place in the sorted array.
      const shifts = thread.shared('u32', RADIX);
      const t = thread.localId.x;
      let nextPlace = t < RADIX ? offsets[t * thread.numGroups.x + thread.groupId.x] : 0;

      forEachTile(thread, TILING, keys.length, chunkLength, (start, count) => {
        for (let k = 0; k < RADIX; k++) counters[t * ROW + k] = 0;
        // The last tile is filled up with the greatest digit, which stays behind every key.
        forEachInBatches(thread, tileLength(TILING), (index) => {
          digits[index] = (index | 0) < count ? digitOf(keys[start + index] as never, digit) : RADIX - 1;
        });
        forEachInRun(thread, TILING, (index) => counters[counterOf(digits[index], t)]++);
        thread.barrier();

        let inRow = 0;
        for (let k = 0; k < RADIX; k++) inRow += counters[t * ROW + k];
        let before = sumBefore(thread, inRow);
        for (let k = 0; k < RADIX; k++) [counters[t * ROW + k], before] = [before, before + counters[t * ROW + k]];
        thread.barrier();
        forEachInRun(thread, TILING, (index) => (order[counters[counterOf(digits[index], t)]++] = index));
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
    },
  );
}
