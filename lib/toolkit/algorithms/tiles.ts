// How the kernels divide an array. Each group takes one chunk of consecutive tiles, and each of its threads takes one
// run of consecutive elements of a tile. The division depends on the length alone, so results never vary.
import { helper, type Thread } from '../language';

/** About as many as the largest GPUs hold at once. */
const MOST_GROUPS = 1024;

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

/**
 * Calls `visit` with the start and the length of each tile in the group's chunk, each time after a barrier. Whole tiles
 * have a call of their own, in which the length is a constant, and so no index needs a test.
 */
export const forEachTile = helper(
  (
    thread: Thread,
    tiling: Tiling,
    length: number,
    tilesPerChunk: number,
    visit: (start: number, count: number, isFirst: boolean) => void,
  ): void => {
    const first = (Math.imul(thread.groupId.x, tilesPerChunk) >>> 0) * tileLength(tiling);
    const inChunk = Math.min(length - first, tilesPerChunk * tileLength(tiling));
    const [wholeTiles, rest] = [Math.floor(inChunk / tileLength(tiling)) | 0, (inChunk % tileLength(tiling)) | 0];
    for (let round = 0; round < wholeTiles; round++) {
      thread.barrier();
      visit(first + round * tileLength(tiling), tileLength(tiling), round === 0);
    }
    if (rest === 0) return;
    thread.barrier();
    visit(first + wholeTiles * tileLength(tiling), rest, wholeTiles === 0);
  },
  { uses: () => [tileLength] },
);

/** Gets an index within a tile. `isFirst` is true for the first that the thread visits. */
type Visit = (index: number, isFirst: boolean) => void;

/** Whether an index lies in a tile of `count` elements. For a whole tile the compiler knows the answer. */
const isInTile = helper(
  (tiling: Tiling, count: number, index: number): boolean => count >= tileLength(tiling) || index < count,
  { uses: () => [tileLength] },
);

// In a whole tile the next two loop a constant number of times, and the compiler unrolls them.

/** Visits the thread's share of a tile of `count` elements. Neighbouring threads get neighbouring indices. */
export const forEachCoalesced = helper(
  (thread: Thread, tiling: Tiling, count: number, visit: Visit): void => {
    for (let k = 0; k < Math.ceil(count / tiling.groupSize); k++) {
      const index = thread.localId.x + k * tiling.groupSize;
      if (isInTile(tiling, count, index)) visit(index, k === 0);
    }
  },
  { uses: () => [isInTile] },
);

/** Visits the thread's run in such a tile, in order. */
export const forEachInRun = helper(
  (thread: Thread, tiling: Tiling, count: number, visit: Visit): void => {
    for (let k = 0; k < Math.min(tiling.runLength, count); k++) {
      const index = thread.localId.x * tiling.runLength + k;
      if (!isInTile(tiling, count, index)) return;
      visit(index, k === 0);
    }
  },
  { uses: () => [isInTile] },
);
