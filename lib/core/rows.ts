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
  const { rowBytes, rowCount } = plan;
  const isSource = side === 'source';
  let stride = rowBytes * rowCount;
  const axes = plan.axes.map(({ count, destinationStride, sourceStride }) => {
    stride /= count;
    return isSource
      ? { count, destinationStride, sourceStride: stride }
      : { count, destinationStride: stride, sourceStride };
  });
  const start = -firstRow * rowBytes;
  const destinationStart = isSource ? plan.destinationStart : start;
  return { rowBytes, rowCount, destinationStart, sourceStart: isSource ? start : plan.sourceStart, axes };
}

/** The byte offset of a side's first row. */
export function startOf(plan: RectanglePlan, side: Side): number {
  return side === 'source' ? plan.sourceStart : plan.destinationStart;
}

/** The bytes from the start of a side's first row to the end of its last. */
export function extentOf(plan: RectanglePlan, side: Side): number {
  const stride = side === 'source' ? 'sourceStride' : 'destinationStride';
  return plan.axes.reduce((sum, axis) => sum + (axis.count - 1) * axis[stride], plan.rowBytes);
}

/** True if a side's rows lie end to end. */
export function isPacked(plan: RectanglePlan, side: Side): boolean {
  return extentOf(plan, side) === plan.rowBytes * plan.rowCount;
}

/** The largest power of two, up to `most`, that divides the length of a row, every stride, and the two starts. */
export function wordBytesOf({ rowBytes, axes }: RectanglePlan, to: number, from: number, most: number): number {
  const bits = axes.reduce(
    (all, axis) => all | axis.destinationStride | axis.sourceStride,
    rowBytes | to | from | most,
  );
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

function wordArrayFor(wordBytes: number): new (buffer: ArrayBufferLike, byteOffset: number, length: number) => Words {
  return wordBytes === 4 ? Int32Array : wordBytes === 2 ? Int16Array : Int8Array;
}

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
  // Constructing a view is a quarter faster than `subarray`, which first looks its constructor up.
  const { buffer, byteOffset, BYTES_PER_ELEMENT: wordBytes } = from;
  const View = wordArrayFor(wordBytes);
  for (let row = 0; row < count; row++, to += intoStep, at += fromStep) {
    if (rowWords >= LONG_ROW_WORDS) into.set(new View(buffer, byteOffset + at * wordBytes, rowWords), to);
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
  const word = wordBytesOf(
    plan,
    destination.byteOffset | plan.destinationStart,
    source.byteOffset | plan.sourceStart,
    4,
  );
  const View = wordArrayFor(word);
  const into = new View(destination.buffer, destination.byteOffset, Math.floor(destination.length / word));
  const from = new View(source.buffer, source.byteOffset, Math.floor(source.length / word));
  const inner = plan.axes.at(-1) ?? { count: 1, destinationStride: 0, sourceStride: 0 };
  const [intoStep, fromStep] = [inner.destinationStride / word, inner.sourceStride / word];
  for (let row = firstRow, end = firstRow + rowCount; row < end;) {
    const [to, at] = rowOffsets(plan, row);
    const count = Math.min(inner.count - (row % inner.count), end - row);
    copyRun(into, to / word, intoStep, from, at / word, fromStep, plan.rowBytes / word, count);
    row += count;
  }
}

/**
 * True if packing a rectangle's rows is faster than one call to the driver for each. A packed copy costs about as much
 * as 32 calls to start, and its extra pass over 16 KiB about as much as one.
 */
export function packingPays({ rowBytes, rowCount }: RectanglePlan): boolean {
  return rowCount >= 32 && rowBytes <= 16 << 10;
}
