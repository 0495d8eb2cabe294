// OpenMP's copies and fills, on typed arrays and device arrays.
import type { ElementType } from '../core/elements';
import type { Rect } from '../core/rectangles';
import type { DependOptions } from '../libomptarget/depobj';
import { deviceOf } from '../libomptarget/devices';
import { promised, transferJob } from '../libomptarget/tasks';
import { Fill, type FindShortcut, LinearCopy, RectangleCopy, type Transfer } from '../libomptarget/transfers';
import { OPENMP_CODES } from '../memory/spans';
import {
  type AnyArray,
  elementSizeOf,
  matchingSpans,
  type SourceFor,
  spanOf,
  spansOfOneType,
} from '../runtime/device-array';
import type * as packing from '../runtime/packed-rectangle';

const packRectangle: FindShortcut = (...args) =>
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- nothing else here needs liboffload's queues
  (require('../runtime/packed-rectangle') as typeof packing).packRectangle(...args);

function wholeCopy(destination: AnyArray<ElementType>, source: AnyArray<ElementType>): Transfer {
  const [to, from] = matchingSpans(destination, source, OPENMP_CODES);
  return new LinearCopy(to, deviceOf(to, 'the destination'), from, deviceOf(from, 'the source'));
}

function rectangleCopy(destination: AnyArray<ElementType>, source: AnyArray<ElementType>, rect: Rect): Transfer {
  const [to, from] = spansOfOneType(destination, source, OPENMP_CODES);
  const size = elementSizeOf(destination, source);
  const [toDevice, fromDevice] = [deviceOf(to, 'the destination'), deviceOf(from, 'the source')];
  return new RectangleCopy([to, toDevice], [from, fromDevice], rect, size, packRectangle);
}

function fill(destination: AnyArray<ElementType>, byte: number): Transfer {
  const to = spanOf(destination, 'the destination', OPENMP_CODES);
  return new Fill(to, deviceOf(to, 'the destination'), byte);
}

/** Copies between arrays of one type and length. It blocks, first for the pending work on its memory. */
export function memcpy<Destination extends AnyArray<ElementType>>(
  destination: Destination,
  source: SourceFor<Destination>,
): void {
  wholeCopy(destination, source).runInOrder();
}

/** Copies a rectangle of any rank. It blocks, first for the pending work on its memory. */
export function memcpyRect<Destination extends AnyArray<ElementType>>(
  destination: Destination,
  source: SourceFor<Destination>,
  rect: Rect,
): void {
  rectangleCopy(destination, source, rect).runInOrder();
}

/** Sets every byte of an array. It blocks, first for the pending work on its memory. */
export function memset(destination: AnyArray<ElementType>, byte: number): void {
  fill(destination, byte).runInOrder();
}

/** Copies between arrays of one type and length, after what `depend` waits for. It settles when the bytes have arrived. */
export function memcpyAsync<Destination extends AnyArray<ElementType>>(
  destination: Destination,
  source: SourceFor<Destination>,
  options?: DependOptions,
): Promise<void> {
  return promised(options, () => transferJob(wholeCopy(destination, source)));
}

/** Copies a rectangle of any rank, after what `depend` waits for. `rect` may change as soon as this returns. */
export function memcpyRectAsync<Destination extends AnyArray<ElementType>>(
  destination: Destination,
  source: SourceFor<Destination>,
  rect: Rect,
  options?: DependOptions,
): Promise<void> {
  return promised(options, () => transferJob(rectangleCopy(destination, source, rect)));
}

/** Sets every byte of an array, after what `depend` waits for. */
export function memsetAsync(destination: AnyArray<ElementType>, byte: number, options?: DependOptions): Promise<void> {
  return promised(options, () => transferJob(fill(destination, byte)));
}
