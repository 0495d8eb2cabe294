// The operations of reduce and scan, and the types in which their running totals are kept.
import { refuse, show } from '../../core/errors';
import { isHalf } from '../../core/halves';
import type { Scalar } from '../../core/scalars';
import type { KernelArray, ReadonlyKernelArray } from '../language';
import type { NumericType } from './arrays';

/** How two values are combined. A function runs in a kernel, and must be associative. It need not commute. */
export type Operation<Value = number> = 'sum' | 'min' | 'max' | ((earlier: Value, later: Value) => Value);

/** The kernels are typed for numbers. Where the elements are 64-bit integers, bigints take their place throughout. */
export type Combine = (earlier: number, later: number) => number;

/** How running totals lie in an array. `load` and `store` work in kernels and on the host alike. */
export interface Totals {
  readonly type: Scalar;
  /** How many elements hold one total. */
  readonly width: number;
  readonly load: (array: ReadonlyKernelArray<number>, index: number) => number;
  readonly store: (array: KernelArray<number>, index: number, total: number) => void;
}

const NARROW: Omit<Totals, 'type'> = {
  width: 1,
  load: (array, index) => array[index],
  store: (array, index, total) => void (array[index] = total),
};

/** All 128 bits of a kernel's bigint. */
const WIDE = {
  type: 'i64',
  width: 2,
  load: (array: BigInt64Array, index: number) => (array[2 * index + 1] << 64n) | BigInt.asUintN(64, array[2 * index]),
  store: (array: BigInt64Array, index: number, total: bigint) => {
    array[2 * index] = total;
    array[2 * index + 1] = total >> 64n;
  },
} as unknown as Totals;

/** True for the types whose elements are bigints. */
export function holdsBigints(type: Scalar): boolean {
  return type === 'i64' || type === 'u64';
}

/** True for the floating-point types. */
export function isFloat(type: Scalar): boolean {
  return type === 'f32' || type === 'f64' || isHalf(type);
}

/** Refuses anything but an operation. */
export function checkOperation(operation: unknown): asserts operation is Operation {
  if (typeof operation === 'function' || operation === 'sum' || operation === 'min' || operation === 'max') return;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `the operation is ${show(operation)}; give 'sum', 'min', 'max' or a function such as (a, b) => a * b`,
  );
}

/** An operation as a function. */
export function combinerOf(operation: Operation, type: NumericType): Combine {
  if (typeof operation === 'function') return operation;
  if (operation === 'sum') return (a, b) => a + b;
  if (!holdsBigints(type)) return operation === 'min' ? (a, b) => Math.min(a, b) : (a, b) => Math.max(a, b);
  return operation === 'min' ? (a, b) => (b < a ? b : a) : (a, b) => (b > a ? b : a);
}

/**
 * Totals are doubles or bigints, as in JavaScript, unless the elements' own type gives the same result. `mayWrap` says
 * that the result is stored in that type, so that an integer sum needs only its low bits.
 */
export function totalsFor(operation: Operation, type: NumericType, mayWrap: boolean): Totals {
  const ownTypeSuffices =
    operation === 'min' || operation === 'max' || (operation === 'sum' && mayWrap && !isFloat(type));
  if (ownTypeSuffices) return { ...NARROW, type: isHalf(type) ? 'f32' : type };
  return holdsBigints(type) ? WIDE : { ...NARROW, type: 'f64' };
}

/** The value of this type that changes nothing under the operation. A function has none that is known. */
export function identityOf(operation: Operation, type: NumericType): number | bigint | undefined {
  if (typeof operation === 'function') return undefined;
  if (isFloat(type)) return { sum: 0, min: Infinity, max: -Infinity }[operation];
  const count = 2n ** BigInt(type.slice(1));
  const least = type.startsWith('i') ? -count / 2n : 0n;
  const identity = { sum: 0n, min: least + count - 1n, max: least }[operation];
  return holdsBigints(type) ? identity : Number(identity);
}
