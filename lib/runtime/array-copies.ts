// The copies and fills of a queue, from the caller's arrays to checked spans.
import type { ElementType } from '../core/elements';
import { refuse, show } from '../core/errors';
import { pack, type Packable } from '../core/packing';
import { sizeOf } from '../core/parameters';
import { planRectangle, type Rect } from '../core/rectangles';
import { describeRange, storeScalar } from '../core/scalar-values';
import { enqueueCopy } from '../liboffload/copies';
import { enqueueFill } from '../liboffload/fills';
import type { QueueRecord } from '../liboffload/queues';
import { LIBOFFLOAD_CODES } from '../memory/spans';
import { type AnyArray, elementSizeOf, elementTypeOf, matchingSpans, spanOf, spansOfOneType } from './device-array';

type Side = AnyArray<ElementType>;

/** Enqueues a copy between two arrays of one type and length. */
export function copyArray(queue: QueueRecord, destination: Side, source: Side): void {
  enqueueCopy(queue, ...matchingSpans(destination, source));
}

/** Enqueues the copy of a block of one row-major array into another. */
export function copyRectangle(queue: QueueRecord, destination: Side, source: Side, rect: Rect): void {
  const [to, from] = spansOfOneType(destination, source);
  const size = elementSizeOf(destination, source);
  enqueueCopy(queue, to, from, planRectangle(rect, size, to.byteLength, from.byteLength, LIBOFFLOAD_CODES));
}

function bytesOf(type: ElementType, value: unknown): Uint8Array {
  if (typeof type !== 'string') return pack(type, [value as Packable<typeof type>]);
  const bytes = new Uint8Array(sizeOf(type));
  if (storeScalar(new DataView(bytes.buffer), 0, type, value)) return bytes;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `an array of ${type} takes ${describeRange(type)}, and got ${show(value)}`);
}

/** Enqueues the setting of every element to `value`, which for a struct is an object with its fields. */
export function fillArray(queue: QueueRecord, destination: Side, value: unknown): void {
  spanOf(destination, 'the destination');
  const pattern = bytesOf(elementTypeOf(destination), value);
  // Checked again, because a getter among the fields may have disposed the array.
  enqueueFill(queue, spanOf(destination, 'the destination'), pattern);
}
