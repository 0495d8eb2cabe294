// A span is a checked range of memory: what every copy and fill works on, whichever entry point it came through.
import { types } from 'node:util';
import { addressOf } from '../../bindings/native';
import { type ErrorCode, refuse, show } from '../core/errors';
import { checkSize, isNull } from '../core/numbers';
import { type Allocation, requireAllocation } from './allocations';
import { allocationBehind, checkHostArray } from './host-memory';

/** A device pointer, or host memory. */
export type Memory = bigint | ArrayBufferView;

/** A range of bytes that is known to lie in a live allocation or in a typed array. */
export interface Span {
  readonly address: bigint;
  readonly byteLength: number;
  /** Null for ordinary host memory. */
  readonly allocation: Allocation | null;
  /** Set for ordinary host memory. Holding the span keeps it alive; only a transfer can take it away. */
  readonly array: ArrayBufferView | null;
  /** Its part in the order of work, which is `strict` unless this says otherwise. See uses.ts. */
  readonly order?: 'loose' | 'none' | undefined;
}

/** The error codes with which a span is refused, which differ between the two libraries. */
export interface SpanCodes {
  readonly nullPointer: ErrorCode;
  readonly invalid: ErrorCode;
  readonly size: ErrorCode;
}

/** liboffload has a code for each kind of mistake. */
export const LIBOFFLOAD_CODES: SpanCodes = {
  nullPointer: 'OL_ERRC_INVALID_NULL_POINTER',
  invalid: 'OL_ERRC_INVALID_ARGUMENT',
  size: 'OL_ERRC_INVALID_SIZE',
};

/** OpenMP has one code for everything. */
export const OPENMP_CODES: SpanCodes = { nullPointer: 'OFFLOAD_FAIL', invalid: 'OFFLOAD_FAIL', size: 'OFFLOAD_FAIL' };

/** A size in bytes that is at least 1, or a refusal. */
export function checkNonZeroSize(size: unknown, name: string): number {
  const byteLength = checkSize(size, name);
  if (byteLength === 0) throw refuse('OL_ERRC_INVALID_SIZE', `${name} is 0; it must be at least 1`);
  return byteLength;
}

/** All of a typed array, or all from a pointer to the end of its allocation. */
export function spanAt(memory: unknown, name: string, codes = LIBOFFLOAD_CODES): Span {
  if (isNull(memory)) throw refuse(codes.nullPointer, `${name} is null`);
  if (typeof memory === 'bigint') {
    const allocation = requireAllocation(memory, name, codes.invalid);
    const byteLength = allocation.byteLength - Number(memory - allocation.base);
    return { address: memory, byteLength, allocation, array: null };
  }
  if (!types.isArrayBufferView(memory)) {
    throw refuse(codes.invalid, `${name} is ${show(memory)}; give a device pointer as a bigint, or a typed array`);
  }
  checkHostArray(memory, name, codes.invalid);
  const allocation = allocationBehind(memory);
  const array = allocation === null ? memory : null;
  return { address: addressOf(memory), byteLength: memory.byteLength, allocation, array };
}

/** Part of a span, or a refusal that gives both sizes. */
export function sliceSpan(
  span: Span,
  offset: number,
  byteLength: number,
  name: string,
  codes = LIBOFFLOAD_CODES,
): Span {
  if (offset + byteLength > span.byteLength) {
    const from = offset === 0 ? '' : ` from byte ${offset}`;
    throw refuse(codes.size, `${byteLength} bytes${from} do not fit ${name}, which has ${span.byteLength} bytes`);
  }
  return { ...span, address: span.address + BigInt(offset), byteLength };
}

/** Refuses a destination that a write would fault on. */
export function checkWritable(span: Span, name: string, codes = LIBOFFLOAD_CODES): void {
  if (span.allocation?.readOnly) throw refuse(codes.invalid, `${name} is a const variable, which cannot be written`);
}

/** Whether two spans share some bytes without being the same range. */
export function partlyOverlap(first: Span, second: Span): boolean {
  const distance = Number(second.address - first.address);
  return distance !== 0 && distance < first.byteLength && -distance < second.byteLength;
}

/** Whether the host can read and write a span directly, without a driver. */
export function isHostAddressable({ allocation }: Span): boolean {
  return allocation?.kind !== 'device' || allocation.location.device?.isHost === true;
}

/** All of a typed array, or all from a pointer into memory that the host can address. */
export function spanOfHost(memory: unknown, name: string): Span {
  const span = spanAt(memory, name);
  if (isHostAddressable(span)) return span;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} points to device memory, which the host cannot address`);
}
