// The kernels of reduce and scan. Both keep the order of the elements, and need no identity for their operation.
import { inout, input, output } from '../../core/parameters';
import { helper, kernel, type ReadonlyKernelArray, type Thread, type TypeScriptKernel } from '../language';
import type { NumericType } from './arrays';
import { type Combine, combinerOf, type Operation, type Totals, totalsFor } from './operations';
import { forEachCoalesced, forEachInRun, forEachTile, tileLength, type Tiling } from './tiles';

/** The kernels for one operation on one type, and what the host needs to launch them. */
export interface Fold {
  readonly tiling: Tiling;
  readonly totals: Totals;
  readonly combine: Combine;
  /** Takes `[source, chunkLength, results]`, and leaves the total of each chunk. */
  readonly reduceChunks: TypeScriptKernel;
  /** Takes `[source, chunkLength, carries, hasInitial, exclusive, destination]`. A carry is the total before a chunk. */
  readonly scanChunks?: TypeScriptKernel;
}

type Numbers = ReadonlyKernelArray<number>;

/** Defines the kernels that `reduce` or `scan` needs. */
export function defineFold(algorithm: 'reduce' | 'scan', elementType: NumericType, operation: Operation): Fold {
  // A tile of doubles takes 31 KiB of shared memory. Longer runs would no longer be unrolled.
  const tiling = { groupSize: 128, runLength: 31 };
  const totals = totalsFor(operation, elementType, algorithm === 'scan');
  const combine = combinerOf(operation, elementType);
  const { load, store, width } = totals;
  const [type, totalType] = [elementType, totals.type] as 'f64'[];

  /** Converts an element to the type of the totals, as a store does. */
  const asTotal = helper(
    (thread: Thread, value: number): number => {
      const cell = thread.array(totalType, width);
      store(cell, 0, value);
      return load(cell, 0);
    },
    { uses: () => [totalType, width, store, load] },
  );

  /** `later` added to a total, or by itself if there is no total yet. */
  const extend = helper(
    (thread: Thread, hasTotal: boolean, total: number, later: number): number =>
      asTotal(thread, hasTotal ? combine(total, asTotal(thread, later)) : later),
    { uses: () => [asTotal, combine] },
  );

  // Every call of one of these gives the same array.
  const sumsOf = helper((thread: Thread) => thread.shared(totalType, tiling.groupSize * width), {
    uses: () => [totalType, tiling, width],
  });
  const tileOf = helper((thread: Thread) => thread.shared(type, tileLength(tiling)), {
    uses: () => [type, tiling, tileLength],
  });

  /** Returns the total of what the first `active` threads pass, and leaves in `sums[t]` that of the threads up to `t`. */
  const scanGroup = helper(
    (thread: Thread, own: number, active: number): number => {
      const [sums, t] = [sumsOf(thread), thread.localId.x];
      store(sums, t, own);
      for (let distance = 1; distance < tiling.groupSize; distance *= 2) {
        thread.barrier();
        const takesPart = t >= distance && t < active;
        const sum = takesPart ? combine(load(sums, t - distance), load(sums, t)) : own;
        thread.barrier();
        if (takesPart) store(sums, t, sum);
      }
      thread.barrier();
      return load(sums, active - 1);
    },
    { uses: () => [sumsOf, tiling, store, load, combine] },
  );

  /** Copies a tile to shared memory with coalesced reads, and scans the totals of the threads' runs. */
  const scanRuns = helper(
    (thread: Thread, source: Numbers, start: number, count: number): number => {
      const tile = tileOf(thread);
      forEachCoalesced(thread, tiling, count, (index) => (tile[index] = source[start + index]));
      thread.barrier();
      let total = asTotal(thread, tile[0]);
      forEachInRun(thread, tiling, (index, isFirst) => {
        if (index < count) total = extend(thread, !isFirst, total, tile[index]);
      });
      return scanGroup(thread, total, Math.ceil(count / tiling.runLength));
    },
    { uses: () => [tileOf, tiling, forEachCoalesced, forEachInRun, scanGroup, asTotal, extend] },
  );

  /** The total of the group's chunk, for an operation that may not commute. */
  const totalInOrder = helper(
    (thread: Thread, source: Numbers, chunkLength: number): number => {
      let [hasTotal, total] = [false, asTotal(thread, source[0])];
      forEachTile(thread, tiling, source.length, chunkLength, (start, count) => {
        [hasTotal, total] = [true, extend(thread, hasTotal, total, scanRuns(thread, source, start, count))];
      });
      return total;
    },
    { uses: () => [tiling, forEachTile, asTotal, extend, scanRuns] },
  );

  /** The same where the order does not matter. Each thread adds up what it reads, and no tile is copied. */
  const totalInAnyOrder = helper(
    (thread: Thread, source: Numbers, chunkLength: number): number => {
      const first = thread.groupId.x * chunkLength;
      let total = asTotal(thread, source[0]);
      forEachTile(thread, tiling, source.length, chunkLength, (start, count) => {
        forEachCoalesced(thread, tiling, count, (index, isFirst) => {
          total = extend(thread, !isFirst || start > first, total, source[start + index]);
        });
        // This keeps the group's reads within one tile at a time.
        thread.barrier();
      });
      return scanGroup(thread, total, Math.min(source.length - first, tiling.groupSize));
    },
    { uses: () => [tiling, forEachTile, forEachCoalesced, asTotal, extend, scanGroup] },
  );

  const totalOfChunk = typeof operation === 'function' ? totalInOrder : totalInAnyOrder;
  const reduceChunks = kernel(
    [input(type), 'u32', output(totalType)],
    function reduce(thread, source, chunkLength, results) {
      const total = totalOfChunk(thread, source, chunkLength);
      if (thread.localId.x === 0) store(results, thread.groupId.x, total);
    },
    { uses: () => [totalOfChunk, store] },
  );
  if (algorithm === 'reduce') return { tiling, totals, combine, reduceChunks };

  const scanChunks = kernel(
    [input(type), 'u32', input(totalType), 'bool', 'bool', inout(type)],
    function scan(thread, source, chunkLength, carries, hasInitial, exclusive, destination) {
      const [tile, sums, t] = [tileOf(thread), sumsOf(thread), thread.localId.x];
      let [hasCarry, carry] = [hasInitial || thread.groupId.x > 0, load(carries, thread.groupId.x)];
      forEachTile(thread, tiling, source.length, chunkLength, (start, count) => {
        const total = scanRuns(thread, source, start, count);
        let before = t > 0 ? extend(thread, hasCarry, carry, load(sums, t - 1)) : carry;
        forEachInRun(thread, tiling, (index, isFirst) => {
          if (index >= count) return;
          const after = extend(thread, !isFirst || hasCarry || t > 0, before, tile[index]);
          tile[index] = exclusive ? before : after;
          before = after;
        });
        [hasCarry, carry] = [true, extend(thread, hasCarry, carry, total)];
        thread.barrier();
        forEachCoalesced(thread, tiling, count, (index) => (destination[start + index] = tile[index]));
        thread.barrier();
      });
    },
    {
      uses: () => [tileOf, sumsOf, tiling, forEachTile, forEachInRun, forEachCoalesced, scanRuns, extend, load],
    },
  );
  return { tiling, totals, combine, reduceChunks, scanChunks };
}
