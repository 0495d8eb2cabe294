// The geometry of rectangular copies: what is valid, which rows are contiguous, and whether two rectangles collide.
import { types } from 'node:util';
import { type ErrorCode, refuse, show } from './errors';
import { checkSize } from './numbers';

/** A block of one row-major array and its place in another. All in elements, outermost dimension first. */
export interface Rect {
  /** The block's extent in each dimension. */
  readonly volume: readonly number[];
  /** The shape that the destination is seen as. The array may be longer than that. */
  readonly dstDimensions: readonly number[];
  /** The shape that the source is seen as. The array may be longer than that. */
  readonly srcDimensions: readonly number[];
  /** Where the block starts in the destination; zeros by default. */
  readonly dstOffsets?: readonly number[];
  /** Where the block starts in the source; zeros by default. */
  readonly srcOffsets?: readonly number[];
}

const RECT_KEYS = ['volume', 'dstDimensions', 'srcDimensions', 'dstOffsets', 'srcOffsets'];

/** A dimension that could not be merged. Each stride, in bytes, is a multiple of the next inner one. */
export interface Axis {
  readonly count: number;
  readonly destinationStride: number;
  readonly sourceStride: number;
}

/** A checked rectangle, as the fewest contiguous rows. An empty one has no rows. */
export interface RectanglePlan {
  readonly rowBytes: number;
  readonly rowCount: number;
  /** The byte offsets of the first row. */
  readonly destinationStart: number;
  readonly sourceStart: number;
  /** How the rows repeat, outermost first. There are none for a single row. */
  readonly axes: readonly Axis[];
}

/** The error codes with which a rectangle is refused, which differ between the two libraries. */
export interface RectangleCodes {
  readonly invalid: ErrorCode;
  readonly size: ErrorCode;
}

const EMPTY: RectanglePlan = { rowBytes: 0, rowCount: 0, destinationStart: 0, sourceStart: 0, axes: [] };

function readSizes(list: unknown, name: string, rank: number | null, codes: RectangleCodes): number[] {
  if (!Array.isArray(list) && !types.isTypedArray(list)) {
    throw refuse(codes.invalid, `${name} is ${show(list)}; give an array with one number for each dimension`);
  }
  if (rank === null && list.length === 0) throw refuse(codes.invalid, `${name} is empty; it needs a dimension or more`);
  if (rank !== null && list.length !== rank) {
    throw refuse(codes.invalid, `${name} has ${list.length} dimensions, but volume has ${rank}`);
  }
  const sizes: number[] = [];
  for (let index = 0; index < list.length; index++) sizes.push(checkSize(list[index], `${name}[${index}]`, codes.size));
  return sizes;
}

function readSide(
  rect: Record<string, unknown>,
  side: 'dst' | 'src',
  volume: readonly number[],
  elementSize: number,
  byteLength: number,
  codes: RectangleCodes,
): { dimensions: number[]; offsets: number[] } {
  const dimensions = readSizes(rect[`${side}Dimensions`], `${side}Dimensions`, volume.length, codes);
  const given = rect[`${side}Offsets`];
  const offsets = given === undefined ? volume.map(() => 0) : readSizes(given, `${side}Offsets`, volume.length, codes);
  volume.forEach((extent, index) => {
    if (extent <= dimensions[index] - offsets[index]) return;
    throw refuse(
      codes.size,
      `${side}Offsets[${index}] is ${offsets[index]} and volume[${index}] is ${extent}, ` +
        `which together exceed ${side}Dimensions[${index}], ${dimensions[index]}`,
    );
  });
  // A product that overflows only grows, up to Infinity, so it is refused like any other that is too large.
  const elements = dimensions.includes(0) ? 0 : dimensions.reduce((product, each) => product * each);
  if (elements * elementSize > byteLength) {
    throw refuse(
      codes.size,
      `${side}Dimensions ${show(dimensions)} make ${elements} elements (${elements * elementSize} bytes), but the ` +
        `${side === 'dst' ? 'destination' : 'source'} has ${Math.floor(byteLength / elementSize)} (${byteLength} bytes)`,
    );
  }
  return { dimensions, offsets };
}

/** Checks a `Rect` against both arrays and merges its contiguous dimensions. The plan shares nothing with `rect`. */
export function planRectangle(
  rect: unknown,
  elementSize: number,
  destinationByteLength: number,
  sourceByteLength: number,
  codes: RectangleCodes,
): RectanglePlan {
  if (typeof rect !== 'object' || rect === null) {
    throw refuse(codes.invalid, `the rectangle is ${show(rect)}; give { volume, dstDimensions, srcDimensions }`);
  }
  // The offsets are optional, so a misspelt name would copy the wrong block without a word.
  const unknown = Object.keys(rect).find((key) => !RECT_KEYS.includes(key));
  if (unknown !== undefined) {
    throw refuse(codes.invalid, `a rectangle has no ${show(unknown)}; it takes ${RECT_KEYS.join(', ')}`);
  }
  const fields = rect as Record<string, unknown>;
  const volume = readSizes(fields.volume, 'volume', null, codes);
  const destination = readSide(fields, 'dst', volume, elementSize, destinationByteLength, codes);
  const source = readSide(fields, 'src', volume, elementSize, sourceByteLength, codes);
  if (volume.includes(0)) return EMPTY;

  // Innermost first. An element's bytes are the first axis, so that the row grows by the same rule as any other.
  const axes = [{ count: elementSize, destinationStride: 1, sourceStride: 1 }];
  let [destinationStride, sourceStride, destinationStart, sourceStart] = [elementSize, elementSize, 0, 0];
  for (let index = volume.length - 1; index >= 0; index--) {
    const inner = axes[axes.length - 1];
    const continues =
      destinationStride === inner.count * inner.destinationStride && sourceStride === inner.count * inner.sourceStride;
    if (continues) inner.count *= volume[index];
    else if (volume[index] > 1) axes.push({ count: volume[index], destinationStride, sourceStride });
    destinationStart += destination.offsets[index] * destinationStride;
    sourceStart += source.offsets[index] * sourceStride;
    destinationStride *= destination.dimensions[index];
    sourceStride *= source.dimensions[index];
  }
  const outer = axes.slice(1).reverse();
  const rowCount = outer.reduce((product, { count }) => product * count, 1);
  return { rowBytes: axes[0].count, rowCount, destinationStart, sourceStart, axes: outer };
}

/** Where a row lies in each array. Rows are numbered in the order of their addresses. */
export function rowOffsets(
  plan: RectanglePlan,
  row: number,
): [destinationByteOffset: number, sourceByteOffset: number] {
  let { destinationStart: destination, sourceStart: source } = plan;
  for (let index = plan.axes.length - 1, rest = row; index >= 0; index--) {
    const { count, destinationStride, sourceStride } = plan.axes[index];
    const digit = rest % count;
    rest = (rest - digit) / count;
    destination += digit * destinationStride;
    source += digit * sourceStride;
  }
  return [destination, source];
}

/**
 * Whether a rectangle shares a byte with itself moved by `distance` bytes. Along each axis, only the two whole numbers
 * of strides that are nearest to the distance can bring two rows together.
 */
function meetsTranslation(plan: RectanglePlan, distance: number, depth: number): boolean {
  if (depth === plan.axes.length) return Math.abs(distance) < plan.rowBytes;
  const { count, sourceStride } = plan.axes[depth];
  const below = Math.floor(distance / sourceStride);
  return [below, below + 1].some(
    (steps) => Math.abs(steps) < count && meetsTranslation(plan, distance - steps * sourceStride, depth + 1),
  );
}

/** Whether any row of one side meets any of the other, by walking both in the order of their addresses. */
function rowsMeet(plan: RectanglePlan, shift: number): boolean {
  for (let to = 0, from = 0; to < plan.rowCount && from < plan.rowCount;) {
    const distance = rowOffsets(plan, from)[1] + shift - rowOffsets(plan, to)[0];
    if (Math.abs(distance) < plan.rowBytes) return true;
    if (distance > 0) to++;
    else from++;
  }
  return false;
}

/**
 * Refuses a copy that would write some of the bytes that it reads; interleaved rows that never meet are fine.
 * Returns whether every element is copied onto itself. `shift` is the source array's address minus the destination's.
 */
export function checkRectangleOverlap(plan: RectanglePlan, shift: number, code: ErrorCode): boolean {
  if (plan.rowCount === 0) return false;
  const [lastDestination, lastSource] = rowOffsets(plan, plan.rowCount - 1);
  const firstSource = plan.sourceStart + shift;
  if (firstSource >= lastDestination + plan.rowBytes) return false;
  if (lastSource + shift + plan.rowBytes <= plan.destinationStart) return false;

  const distance = firstSource - plan.destinationStart;
  const sameShape = plan.axes.every((axis) => axis.destinationStride === axis.sourceStride);
  if (sameShape && distance === 0) return true;
  if (!(sameShape ? meetsTranslation(plan, distance, 0) : rowsMeet(plan, shift))) return false;
  throw refuse(
    code,
    `the source and the destination partly overlap: their first elements are ${Math.abs(distance)} bytes apart, ` +
      `in rows of ${plan.rowBytes} bytes; copy through a second array`,
  );
}
