// Helpers that particles.mts and attention.mts share. Those that take no `thread` work on the host too.
import { helper, type Thread } from 'llvm-offload';
import { random } from 'llvm-offload/algorithms';

/** A launch with one warp for each of `count` items. In its kernel, `itemOf` says which. */
export const warpForEach = (count: number) => ({ groups: count, groupSize: 32 });

export const itemOf = (thread: Thread) => thread.groupId.x;

/** A random number between `low` and `high`. */
export const uniform = helper(
  (seed: number, counter: number, low: number, high: number) => low + (high - low) * random(seed, counter),
  { uses: () => [random] },
);

/** Combines the values of all 32 lanes of a warp, and gives every lane the result. */
export function acrossWarp(thread: Thread, value: number, combine: (a: number, b: number) => number) {
  for (let mask = 16; mask > 0; mask >>= 1) value = combine(value, thread.shuffleXor(value, mask));
  return value;
}

/** The sum of `term(i)` from `start` up to `end`, with the terms shared among the lanes of a warp. */
export const warpSum = helper(
  (thread: Thread, start: number, end: number, term: (i: number) => number) => {
    let sum = 0;
    for (let i = start + thread.laneId; i < end; i += 32) sum += term(i);
    return acrossWarp(thread, sum, (a, b) => a + b);
  },
  { uses: () => [acrossWarp] },
);
