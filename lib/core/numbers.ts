// koffi wraps any number into any integer type without a word, so every integer is checked on its way in.
import { types } from 'node:util';
import { type ErrorCode, refuse, show } from './errors';

/** A `size_t`. */
export type SizeT = number | bigint;

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** A whole number from 0 to `most`, given as a number or a bigint. */
export function checkSize(
  value: unknown,
  name: string,
  code: ErrorCode = 'OL_ERRC_INVALID_SIZE',
  most = Number.MAX_SAFE_INTEGER,
): number {
  const size = typeof value === 'bigint' ? Number(value) : value;
  if (isCount(size) && size <= most) return size + 0;
  throw refuse(code, `${name} is ${show(value)}; it must be a whole number from 0 to ${most}`);
}

/** Whether a pointer or a handle is `NULL`. */
export function isNull(value: unknown): value is null | undefined {
  return value === null || value === undefined || value === 0n;
}

/** The code for a value that should have been a pointer to something, and is not. */
export function codeForPointer(value: unknown): ErrorCode {
  return isNull(value) ? 'OL_ERRC_INVALID_NULL_POINTER' : 'OL_ERRC_INVALID_ARGUMENT';
}

/** One of the first `count` values of a C enumeration. */
export function checkEnumerator(value: unknown, name: string, type: string, count: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= 0 && value < count) return value;
  throw refuse('OL_ERRC_INVALID_ENUMERATION', `${name} is ${show(value)}, which is no ${type} (0 to ${count - 1})`);
}

/** The first `count` items of what C would get as a pointer and a count; all of them if there is no count. */
export function checkList(
  list: unknown,
  name: string,
  count?: number,
  tooShort: ErrorCode = 'OL_ERRC_INVALID_SIZE',
): unknown[] {
  if (isNull(list)) throw refuse('OL_ERRC_INVALID_NULL_POINTER', `${name} is null`);
  if (!Array.isArray(list) && !types.isTypedArray(list)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(list)}; give an array`);
  }
  const length = count ?? list.length;
  if (length > list.length) throw refuse(tooShort, `${name} has ${list.length} items, and the count is ${length}`);
  return Array.from({ length }, (_, index): unknown => list[index]);
}
