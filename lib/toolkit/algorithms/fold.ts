// What reduce, scan, select, reduceByKey and sort stand on. One kernel finds the total of each chunk, a second scans
// that row of totals, and a third scans each chunk from the total before it. So no group waits for another. All three
// keep the order of the elements, and need no identity for their operation.
import { loadValue } from '../../core/packing';
import { inout, input, output, sizeOf, type StructType } from '../../core/parameters';
import { helper, kernel, type Thread, type TypeScriptKernel } from '../language';
import type { Call, OnDevice } from './call';
import type { Totals } from './operations';
import { divide, forEachCoalesced, forEachInRun, forEachTile, tileLength, type Tiling } from './tiles';

/** The arrays that a fold reads, as its kernels see them. The length of `values` is the number of elements. */
export interface Sources {
  readonly values: { readonly length: number; readonly [index: number]: number };
}

/** What is folded. Its functions are helpers. */
export interface Folding<From extends Sources = Sources, Value = number> {
  readonly totals: Totals<Value>;
  /** The parameter through which `read` reaches its arrays. */
  readonly sources: StructType;
  readonly read: (sources: From, index: number) => Value;
  /** False if a user's function takes part, whose indices must be checked. */
  readonly unchecked: boolean;
}

/** Where a scan's totals go. */
export interface Writing<From, To, Value = number> {
  /** The parameter through which `write` reaches its arrays. */
  readonly destinations: StructType;
  /** Takes the total at one element. `whole` is the total of the whole array. */
  readonly write: (sources: From, destinations: To, index: number, total: Value, whole: Value) => void;
}

/** The kernels of a fold. */
export interface Fold {
  readonly totals: Totals;
  /** That of `reduceChunks`, that of `scanRows` and, for a scan, that of `scanChunks`. */
  readonly kernels: TypeScriptKernel[];
}

/** A tile must hold a row of totals, and fit the shared memory of any GPU. */
function tilingFor({ type }: Pick<Totals, 'type'>): Tiling {
  return { groupSize: 128, runLength: sizeOf(type) > 8 ? 9 : 15 };
}

/** The helpers that work on one tile. They reach its elements through `read` and `write`, by their index in the tile. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- It would repeat each helper's signature.
function tileHelpers(totals: Totals) {
  const { encode, decode, combine, dependsOnGrouping = () => false } = totals;
  const [type, tiling, checksGrouping] = [
    totals.type as 'f64',
    tilingFor(totals),
    totals.dependsOnGrouping !== undefined,
  ];

  // Every call of one of these gives the same array.
  const tileOf = helper((thread: Thread) => thread.shared(type, tileLength(tiling)), {
    uses: () => [type, tiling, tileLength],
  });
  const sumsOf = helper((thread: Thread) => thread.shared(type, 2 * tiling.groupSize), { uses: () => [type, tiling] });

  const checkGrouping = helper(
    (a: number, b: number, c: number): void => {
      if (!dependsOnGrouping(a, b, c)) return;
      throw new RangeError('the operation is not associative on these values; transform each element with map instead');
    },
    { uses: () => [dependsOnGrouping] },
  );

  /** `later` added to a total, or by itself if there is no total yet. */
  const extend = helper(
    (hasTotal: boolean, total: number, later: number): number => (hasTotal ? combine(total, later) : later),
    { uses: () => [combine] },
  );

  /** Returns the total of what the first `active` threads pass, and leaves in `sums[t]` that of the threads up to `t`. */
  const scanGroup = helper(
    (thread: Thread, own: number, active: number): number => {
      const [sums, t] = [sumsOf(thread), thread.localId.x];
      // The steps go to and fro between the two halves of the array, and there is an even number of them.
      const step = (distance: number, from: number, to: number): void => {
        thread.barrier();
        let sum = decode(sums[from + t]);
        if (t >= distance && t < active) {
          const before = decode(sums[from + t - distance]);
          if (checksGrouping && t >= 2 * distance) checkGrouping(decode(sums[from + t - 2 * distance]), before, sum);
          sum = combine(before, sum);
        }
        sums[to + t] = encode(sum);
      };
      sums[t] = encode(own);
      for (let distance = 1; distance < tiling.groupSize; distance *= 4) {
        step(distance, 0, tiling.groupSize);
        step(2 * distance, tiling.groupSize, 0);
      }
      thread.barrier();
      return decode(sums[active - 1]);
    },
    { uses: () => [sumsOf, tiling, encode, decode, combine, checksGrouping, checkGrouping] },
  );

  /** Fills the tile with coalesced reads, scans the totals of the threads' runs, and returns the tile's total. */
  const reduceTile = helper(
    (thread: Thread, count: number, read: (index: number) => number): number => {
      const [tile, t] = [tileOf(thread), thread.localId.x];
      forEachCoalesced(thread, tiling, count, (index) => void (tile[index] = encode(read(index))));
      thread.barrier();
      if (checksGrouping && t + 2 < count) checkGrouping(decode(tile[t]), decode(tile[t + 1]), decode(tile[t + 2]));
      let total = decode(tile[t * tiling.runLength]);
      forEachInRun(thread, tiling, count, (index, isFirst) => {
        if (!isFirst) total = combine(total, decode(tile[index]));
      });
      return scanGroup(thread, total, Math.ceil(count / tiling.runLength));
    },
    {
      uses: () => [
        tileOf,
        tiling,
        forEachCoalesced,
        forEachInRun,
        scanGroup,
        encode,
        decode,
        combine,
        checksGrouping,
        checkGrouping,
      ],
    },
  );

  /** After `reduceTile`, gives `write` the total at each element. `carry` is the total before the tile. */
  const scanTile = helper(
    (
      thread: Thread,
      count: number,
      { hasCarry, carry, exclusive }: { hasCarry: boolean; carry: number; exclusive: boolean },
      write: (index: number, total: number) => void,
    ): void => {
      const [tile, sums, t] = [tileOf(thread), sumsOf(thread), thread.localId.x];
      let before = t > 0 && t * tiling.runLength < count ? extend(hasCarry, carry, decode(sums[t - 1])) : carry;
      forEachInRun(thread, tiling, count, (index, isFirst) => {
        const after = extend(!isFirst || hasCarry || t > 0, before, decode(tile[index]));
        tile[index] = encode(exclusive ? before : after);
        before = after;
      });
      thread.barrier();
      forEachCoalesced(thread, tiling, count, (index) => write(index, decode(tile[index])));
    },
    { uses: () => [tileOf, sumsOf, tiling, forEachInRun, forEachCoalesced, extend, encode, decode] },
  );

  return { type, tiling, checksGrouping, checkGrouping, extend, reduceTile, scanTile };
}

/** Takes `[sources, tilesPerChunk, hasInitial, initial, row]`. It leaves `initial` in the row, and then each chunk's total. */
function defineReduceChunks({ totals, sources: Sources, read, unchecked }: Folding): TypeScriptKernel {
  const { type, tiling, checksGrouping, checkGrouping, extend, reduceTile } = tileHelpers(totals);
  const { encode, decode, combine } = totals;

  /** The total of the group's chunk, for an operation that may not commute. `total` starts as any value of its type. */
  const totalInOrder = helper(
    (thread: Thread, sources: Sources, tilesPerChunk: number, total: number): number => {
      forEachTile(thread, tiling, sources.values.length, tilesPerChunk, (start, count, isFirst) => {
        const own = reduceTile(thread, count, (index) => read(sources, start + index));
        total = extend(!isFirst, total, own);
      });
      return total;
    },
    { uses: () => [tiling, forEachTile, reduceTile, extend, read] },
  );

  /** The same where the order does not matter. Each thread adds up what it reads, and no tile is copied. */
  const totalInAnyOrder = helper(
    (thread: Thread, sources: Sources, tilesPerChunk: number, total: number): number => {
      let active = 0;
      forEachTile(thread, tiling, sources.values.length, tilesPerChunk, (start, count, isFirstTile) => {
        active = Math.max(active, count);
        forEachCoalesced(thread, tiling, count, (index, isFirst) => {
          total = extend(!isFirst || !isFirstTile, total, read(sources, start + index));
        });
      });
      const [sums, t] = [thread.shared(type, tiling.groupSize), thread.localId.x];
      sums[t] = encode(total);
      for (let half = tiling.groupSize / 2; half > 0; half >>= 1) {
        thread.barrier();
        if (t < half && t + half < active) sums[t] = encode(combine(decode(sums[t]), decode(sums[t + half])));
      }
      thread.barrier();
      return decode(sums[0]);
    },
    { uses: () => [tiling, forEachTile, forEachCoalesced, extend, read, type, encode, decode, combine] },
  );

  const totalOfChunk = totals.commutes ? totalInAnyOrder : totalInOrder;
  return kernel(
    [Sources as never, 'u32', 'bool', type, output(type)],
    function reduceChunks(thread, sources: Sources, tilesPerChunk, hasInitial, initial, row) {
      const total = totalOfChunk(thread, sources, tilesPerChunk, decode(initial));
      if (thread.localId.x !== 0) return;
      row[thread.groupId.x + 1] = encode(total);
      if (thread.groupId.x > 0) return;
      row[0] = initial;
      if (checksGrouping && hasInitial && sources.values.length > 1) {
        checkGrouping(decode(initial), read(sources, 0), read(sources, 1));
      }
    },
    {
      uses: () => [totalOfChunk, encode, decode, read, checksGrouping, checkGrouping],
      groupSize: tiling.groupSize,
      unchecked,
    },
  );
}

/**
 * Takes `[rows, rowLength, hasInitial]`, and each group scans one row in place. An entry is then the total before the
 * chunk of that number, and the last is that of the whole array.
 */
export function defineScanRows(totals: Totals, unchecked: boolean): TypeScriptKernel {
  const { type, tiling, reduceTile, scanTile } = tileHelpers(totals);
  const { encode, decode } = totals;
  return kernel(
    [inout(type), 'u16', 'bool'],
    function scanRows(thread, rows, rowLength, hasInitial) {
      const skipped = hasInitial ? 0 : 1;
      const [start, count] = [thread.groupId.x * rowLength + skipped, rowLength - skipped];
      const carry = reduceTile(thread, count, (index) => decode(rows[start + index]));
      scanTile(thread, count, { hasCarry: false, carry, exclusive: false }, (index, total) => {
        rows[start + index] = encode(total);
      });
    },
    { uses: () => [reduceTile, scanTile, encode, decode], groupSize: tiling.groupSize, unchecked },
  );
}

/** Takes `[sources, tilesPerChunk, hasInitial, row, exclusive, destinations]`. */
function defineScanChunks(folding: Folding, { destinations: To, write }: Writing<Sources, unknown>): TypeScriptKernel {
  const { totals, sources: From, read, unchecked } = folding;
  const { type, tiling, extend, reduceTile, scanTile } = tileHelpers(totals);
  const { decode } = totals;
  return kernel(
    [From as never, 'u32', 'bool', input(type), 'bool', To],
    function scanChunks(thread, sources: Sources, tilesPerChunk, hasInitial, row, exclusive, destinations) {
      let carry = decode(row[thread.groupId.x]);
      forEachTile(thread, tiling, sources.values.length, tilesPerChunk, (start, count, isFirst) => {
        const hasCarry = hasInitial || thread.groupId.x > 0 || !isFirst;
        const own = reduceTile(thread, count, (index) => read(sources, start + index));
        const whole = decode(row[thread.numGroups.x]);
        scanTile(thread, count, { hasCarry, carry, exclusive }, (index, total) => {
          write(sources, destinations, start + index, total, whole);
        });
        carry = extend(hasCarry, carry, own);
      });
    },
    {
      uses: () => [tiling, forEachTile, reduceTile, scanTile, extend, decode, read, write],
      groupSize: tiling.groupSize,
      unchecked,
    },
  );
}

/** Defines the kernels that find a total, and with `writing` the one that scans too. */
export function defineFold<From extends Sources, To, Value>(
  given: Folding<From, Value>,
  writing?: Writing<From, To, Value>,
): Fold {
  const folding = given as unknown as Folding;
  const kernels = [defineReduceChunks(folding), defineScanRows(folding.totals, folding.unchecked)];
  if (writing !== undefined) kernels.push(defineScanChunks(folding, writing as unknown as Writing<Sources, unknown>));
  return { totals: folding.totals, kernels };
}

/** The size of a launch of `scanRows`. */
export function sizeForRows(totals: Totals, rows: number): { groups: number; groupSize: number } {
  return { groups: rows, groupSize: tilingFor(totals).groupSize };
}

/** The arguments of a fold. With `destinations` it is a scan. */
export interface FoldArguments {
  readonly sources: { readonly values: OnDevice; readonly [name: string]: unknown };
  readonly initial?: number;
  readonly destinations?: Record<string, unknown>;
  readonly exclusive?: boolean;
}

/** Enqueues a fold of at least one element. Returns an array of one element: the whole total, as it is stored. */
export function enqueueFold(call: Call, { totals, kernels }: Fold, args: FoldArguments): OnDevice {
  const { sources, initial, destinations, exclusive = false } = args;
  const [reduceChunks, scanRows, scanChunks] = kernels;
  const { size, tilesPerChunk } = divide(sources.values.length, tilingFor(totals));
  const [row, hasInitial] = [call.scratch(totals.type, size.groups + 1), initial !== undefined];
  const zeros = new DataView(new ArrayBuffer(sizeOf(totals.type)));
  const first = initial !== undefined ? totals.encode(initial) : loadValue(zeros, 0, totals.type);
  call.launch(reduceChunks, [sources, tilesPerChunk, hasInitial, first, row], size);
  call.launch(scanRows, [row, row.length, hasInitial], sizeForRows(totals, 1));
  if (destinations) call.launch(scanChunks, [sources, tilesPerChunk, hasInitial, row, exclusive, destinations], size);
  return row.subarray(-1);
}

/** The total in what was fetched of `enqueueFold`'s result. */
export function totalIn({ totals }: Fold, fetched: ArrayBufferView): number {
  return totals.decode(loadValue(new DataView(fetched.buffer), 0, totals.type) as number);
}
