// The rows of a planned rectangle: packing them end to end, cutting them into pieces, and copying them on the host.
import { type RectanglePlan, rowOffsets } from './rectangles';

/** One of the two arrays of a copy. */
export type Side = 'destination' | 'source';

/** The plan of a copy of contiguous bytes. */
export function contiguousPlan(byteLength: number): RectanglePlan {
  return { rowBytes: byteLength, rowCount: byteLength === 0 ? 0 : 1, destinationStart: 0, sourceStart: 0, axes: [] };
}

/** The same copy with one side replaced by a buffer that holds the rows end to end, starting with `firstRow`. */
export function withPackedSide(plan: RectanglePlan, side: Side, firstRow: number): RectanglePlan {
  let stride = plan.rowBytes * plan.rowCount;
  const axes = plan.axes.map((axis) => ({ ...axis, [`${side}Stride`]: (stride /= axis.count) }));
  return { ...plan, axes, [`${side}Start`]: -firstRow * plan.rowBytes };
}

/** The bytes from the start of a side's first row to the end of its last. */
export function extentOf(plan: RectanglePlan, side: Side): number {
  return plan.axes.reduce((sum, axis) => sum + (axis.count - 1) * axis[`${side}Stride`], plan.rowBytes);
}

/** True if a side's rows lie end to end. */
export function isPacked(plan: RectanglePlan, side: Side): boolean {
  return extentOf(plan, side) === plan.rowBytes * plan.rowCount;
}

/** The largest power of two, up to `most`, that divides the length of a row, every stride, and both `starts`. */
export function wordBytesOf({ rowBytes, axes }: RectanglePlan, starts: readonly number[], most: number): number {
  const lengths = [rowBytes, ...starts, ...axes.flatMap((axis) => [axis.destinationStride, axis.sourceStride])];
  const bits = lengths.reduce((all, each) => all | each, most);
  return bits & -bits;
}

/** Contiguous runs that together make up a rectangle, in the order of their addresses. */
export interface Pieces {
  readonly count: number;
  at(index: number): [destinationByteOffset: number, sourceByteOffset: number, byteLength: number];
}

/** Cuts each row into pieces of at most `mostBytes`. */
export function piecesOf(plan: RectanglePlan, mostBytes: number): Pieces {
  const perRow = Math.ceil(plan.rowBytes / mostBytes);
  return {
    count: plan.rowCount * perRow,
    at(index) {
      const [to, from] = rowOffsets(plan, Math.floor(index / perRow));
      const offset = (index % perRow) * mostBytes;
      return [to + offset, from + offset, Math.min(mostBytes, plan.rowBytes - offset)];
    },
  };
}

/** From this many words on, a row is faster to copy with `set` than with a loop. */
const LONG_ROW_WORDS = 48;

type Words = Int8Array | Int16Array | Int32Array;

/** Copies evenly spaced rows. Everything counts in words. It stands apart so that V8 compiles it for integers. */
function copyRun(
  into: Words,
  to: number,
  intoStep: number,
  from: Words,
  at: number,
  fromStep: number,
  rowWords: number,
  count: number,
): void {
  if (rowWords === 1) {
    for (let row = 0; row < count; row++) into[to + row * intoStep] = from[at + row * fromStep];
    return;
  }
  for (let row = 0; row < count; row++, to += intoStep, at += fromStep) {
    if (rowWords >= LONG_ROW_WORDS) into.set(from.subarray(at, at + rowWords), to);
    else for (let index = 0; index < rowWords; index++) into[to + index] = from[at + index];
  }
}

/** Copies `rowCount` rows, starting with `firstRow`. The plan's offsets count from the start of each array. */
export function copyRows(
  destination: Uint8Array,
  source: Uint8Array,
  plan: RectanglePlan,
  firstRow: number,
  rowCount: number,
): void {
  const { destinationStart, sourceStart } = plan;
  const word = wordBytesOf(plan, [destination.byteOffset, destinationStart, source.byteOffset, sourceStart], 4);
  const View = word === 4 ? Int32Array : word === 2 ? Int16Array : Int8Array;
  const [into, from] = [destination, source].map(
    ({ buffer, byteOffset, length }) => new View(buffer as ArrayBuffer, byteOffset, Math.floor(length / word)),
  );
  const inner = plan.axes.at(-1) ?? { count: 1, destinationStride: 0, sourceStride: 0 };
  const steps = {
    rowWords: plan.rowBytes / word,
    into: inner.destinationStride / word,
    from: inner.sourceStride / word,
  };
  for (let row = firstRow, end = firstRow + rowCount; row < end;) {
    const [to, at] = rowOffsets(plan, row);
    const count = Math.min(inner.count - (row % inner.count), end - row);
    copyRun(into, to / word, steps.into, from, at / word, steps.from, steps.rowWords, count);
    row += count;
  }
}
