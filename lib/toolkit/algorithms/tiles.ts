// How the kernels divide an array. Each group takes one chunk of consecutive tiles, and each of its threads takes one
// run of consecutive elements of a tile. The division depends on the length alone, so results never vary.
import { helper, type Thread } from '../language';

/** About as many as the largest GPUs hold at once. */
export const MOST_GROUPS = 1024;

/** The shape of a tile. An odd `runLength` lets the lanes of a warp walk their runs in different banks of shared memory. */
export interface Tiling {
  readonly groupSize: number;
  readonly runLength: number;
}

/** The size of a launch over an array, and the tiles in each group's chunk. */
export interface Division {
  readonly size: { groups: number; groupSize: number };
  readonly tilesPerChunk: number;
}

/** The elements in a tile. */
export const tileLength = ({ groupSize, runLength }: Tiling): number => groupSize * runLength;

/** Divides an array that is not empty. */
export function divide(length: number, tiling: Tiling): Division {
  const tilesPerChunk = Math.ceil(length / tileLength(tiling) / MOST_GROUPS);
  return {
    size: { groups: Math.ceil(length / tileLength(tiling) / tilesPerChunk), groupSize: tiling.groupSize },
    tilesPerChunk,
  };
}

/** Calls `visit` with the start and the length of each tile in the group's chunk. */
export const forEachTile = helper(
  (
    thread: Thread,
    tiling: Tiling,
    length: number,
    tilesPerChunk: number,
    visit: (start: number, count: number, isFirst: boolean) => void,
  ): void => {
    for (let round = 0; round < tilesPerChunk; round++) {
      const start = ((Math.imul(thread.groupId.x, tilesPerChunk) + round) >>> 0) * tileLength(tiling);
      if (start >= length) return;
      visit(start, Math.min(length - start, tileLength(tiling)) | 0, round === 0);
    }
  },
  { uses: () => [tileLength] },
);

/** Gets an index within a tile. `isFirst` is true for the first that the thread visits. */
type Visit = (index: number, isFirst: boolean) => void;

// The next two loop a constant number of times, so that the compiler can unroll them. All tiles but the last are whole,
// and get code without a test of each index.

/** Visits the thread's share of a tile of `count` elements. Neighbouring threads get neighbouring indices. */
export function forEachCoalesced(thread: Thread, { groupSize, runLength }: Tiling, count: number, visit: Visit): void {
  const t = thread.localId.x;
  if (count >= groupSize * runLength) for (let k = 0; k < runLength; k++) visit(t + k * groupSize, k === 0);
  else for (let k = 0; k < runLength; k++) if (t + k * groupSize < count) visit(t + k * groupSize, k === 0);
}

/** Visits the thread's run in order. */
export function forEachInRun(thread: Thread, { groupSize, runLength }: Tiling, count: number, visit: Visit): void {
  const first = thread.localId.x * runLength;
  if (count >= groupSize * runLength) for (let k = 0; k < runLength; k++) visit(first + k, k === 0);
  else for (let k = 0; k < runLength; k++) if (first + k < count) visit(first + k, k === 0);
}
