import { defer } from '../libomptarget/deferred';
import type { DependOptions } from '../libomptarget/depobj';
import { deviceOf } from '../libomptarget/devices';
import { promised } from '../libomptarget/outcome';
import { Fill, LinearCopy, RectangleCopy, type Transfer } from '../libomptarget/transfers';
import { OPENMP_CODES } from '../memory/spans';
import type { Rect } from '../core/rectangles';
import { SCALARS } from '../core/scalars';
import {
  type AnyArray,
  type ElementOf,
  elementTypeOf,
  matchingSpans,
  spanOf,
  spansOfOneType,
} from '../runtime/device-array';

function wholeCopy(destination: AnyArray, source: AnyArray): Transfer {
  const [to, from] = matchingSpans(destination, source, OPENMP_CODES);
  return new LinearCopy(to, deviceOf(to, 'the destination'), from, deviceOf(from, 'the source'));
}

function rectangleCopy(destination: AnyArray, source: AnyArray, rect: Rect): Transfer {
  const [to, from] = spansOfOneType(destination, source, OPENMP_CODES);
  const { size } = SCALARS[elementTypeOf(destination)];
  return new RectangleCopy(to, deviceOf(to, 'the destination'), from, deviceOf(from, 'the source'), rect, size);
}

function fill(destination: AnyArray, byte: number): Transfer {
  const to = spanOf(destination, 'the destination', OPENMP_CODES);
  return new Fill(to, deviceOf(to, 'the destination'), byte);
}

/** Copies between arrays of one type and length. It blocks, and waits for no pending copy, task or queue. */
export function memcpy<Destination extends AnyArray>(
  destination: Destination,
  source: AnyArray<ElementOf<Destination>>,
): void {
  wholeCopy(destination, source).run();
}

/** Copies a rectangle of any rank. It blocks, and waits for no pending copy, task or queue. */
export function memcpyRect<Destination extends AnyArray>(
  destination: Destination,
  source: AnyArray<ElementOf<Destination>>,
  rect: Rect,
): void {
  rectangleCopy(destination, source, rect).run();
}

/** Sets every byte of an array. It blocks, and waits for no pending copy, task or queue. */
export function memset(destination: AnyArray, byte: number): void {
  fill(destination, byte).run();
}

/** Copies between arrays of one type and length, after what `depend` waits for. It settles when the bytes have arrived. */
export function memcpyAsync<Destination extends AnyArray>(
  destination: Destination,
  source: AnyArray<ElementOf<Destination>>,
  options?: DependOptions,
): Promise<void> {
  return promised(options, (depend, outcome) => defer(wholeCopy(destination, source), depend, outcome));
}

/** Copies a rectangle of any rank, after what `depend` waits for. `rect` may change as soon as this returns. */
export function memcpyRectAsync<Destination extends AnyArray>(
  destination: Destination,
  source: AnyArray<ElementOf<Destination>>,
  rect: Rect,
  options?: DependOptions,
): Promise<void> {
  return promised(options, (depend, outcome) => defer(rectangleCopy(destination, source, rect), depend, outcome));
}

/** Sets every byte of an array, after what `depend` waits for. */
export function memsetAsync(destination: AnyArray, byte: number, options?: DependOptions): Promise<void> {
  return promised(options, (depend, outcome) => defer(fill(destination, byte), depend, outcome));
}
