// How the kernels divide an array. Each group takes one chunk of consecutive tiles, and each of its threads takes one
// run of consecutive elements of a tile. The division depends on the length alone, so results never vary.
import { helper, type Thread } from '../language';

const MOST_GROUPS = 1024;
/** A group clears its shared memory when it starts, which pays off over several tiles. */
const FEWEST_TILES = 8;

/** The shape of a tile. An odd `runLength` lets the lanes of a warp walk their runs in different banks of shared memory. */
export interface Tiling {
  readonly groupSize: number;
  readonly runLength: number;
}

/** The elements in a tile. */
export const tileLength = ({ groupSize, runLength }: Tiling): number => groupSize * runLength;

/** The size of the launch over an array, and the elements in each group's chunk. */
export function divide(
  length: number,
  tiling: Tiling,
): { size: { groups: number; groupSize: number }; chunkLength: number } {
  const tiles = Math.ceil(length / tileLength(tiling));
  const chunkLength = Math.max(FEWEST_TILES, Math.ceil(tiles / MOST_GROUPS)) * tileLength(tiling);
  return { size: { groups: Math.ceil(length / chunkLength), groupSize: tiling.groupSize }, chunkLength };
}

/** Calls `visit` with the start and the length of each tile in the group's chunk. */
export const forEachTile = helper(
  (
    thread: Thread,
    tiling: Tiling,
    length: number,
    chunkLength: number,
    visit: (start: number, count: number) => void,
  ): void => {
    const end = Math.min((thread.groupId.x + 1) * chunkLength, length);
    for (let start = thread.groupId.x * chunkLength; start < end; start += tileLength(tiling)) {
      visit(start, Math.min(end - start, tileLength(tiling)) | 0);
    }
  },
  { uses: () => [tileLength] },
);

/** Gets an index within a tile. `isFirst` is true for the first that the thread visits. */
type Visit = (index: number, isFirst: boolean) => void;

// The next two loop a constant number of times, also in the last tile, so that the compiler can unroll them.

/** Visits the thread's share of a tile of `count` elements. Neighbouring threads get neighbouring indices. */
export function forEachCoalesced(thread: Thread, tiling: Tiling, count: number, visit: Visit): void {
  for (let k = 0; k < tiling.runLength; k++) {
    const index = thread.localId.x + k * tiling.groupSize;
    if ((index | 0) < count) visit(index, k === 0);
  }
}

/** Visits the thread's run in order. In the last tile, it may reach past the array's end. */
export function forEachInRun(thread: Thread, tiling: Tiling, visit: Visit): void {
  for (let k = 0; k < tiling.runLength; k++) visit(thread.localId.x * tiling.runLength + k, k === 0);
}
