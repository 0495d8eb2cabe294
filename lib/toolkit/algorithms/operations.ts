// The operations of reduce, scan and reduceByKey, and the types in which their running totals are kept.
import type { ElementType } from '../../core/elements';
import { refuse, show } from '../../core/errors';
import { isHalf } from '../../core/halves';
import { struct } from '../../core/parameters';
import { helper } from '../language';
import { holdsBigints, isFloat, type NumericType, type Operand, rangeOf } from './arrays';

/** How two values are combined. A function runs in a kernel, and must be associative. It need not commute. */
export type Operation<Value = number> = 'sum' | 'min' | 'max' | ((earlier: Value, later: Value) => Value);

/** An operation on totals of one type. The kernels are typed for numbers, and bigints or records may take their place. */
export interface Totals<Value = number> {
  /** How a total lies in memory. `encode` and `decode` work in kernels and on the host alike. */
  readonly type: ElementType;
  readonly encode: (total: Value) => number;
  readonly decode: (stored: number) => Value;
  readonly combine: (earlier: Value, later: Value) => Value;
  /** For a user's function: whether the grouping of three neighbouring totals plainly matters. */
  readonly dependsOnGrouping?: (a: Value, b: Value, c: Value) => boolean;
  readonly commutes: boolean;
}

type Layout = Pick<Totals, 'type' | 'encode' | 'decode'>;

const same = (value: number): number => value;

const scalarLayout = (type: NumericType): Layout => ({ type, encode: same, decode: same });

/** All 128 bits of a kernel's bigint. */
const WIDE = {
  type: struct({ low: 'u64', high: 'i64' }),
  encode: (total: bigint) => ({ low: BigInt.asUintN(64, total), high: total >> 64n }),
  decode: ({ low, high }: { low: bigint; high: bigint }) => (high << 64n) | low,
} as unknown as Layout;

/** Refuses anything but an operation. */
export function checkOperation(operation: unknown): asserts operation is Operation {
  if (typeof operation === 'function' || operation === 'sum' || operation === 'min' || operation === 'max') return;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `the operation is ${show(operation)}; give 'sum', 'min', 'max' or a function such as (a, b) => a * b`,
  );
}

/** An operation as a function. */
export function combinerOf(operation: Operation, bigints: boolean): Totals['combine'] {
  if (typeof operation === 'function') return operation;
  if (operation === 'sum') return (a, b) => a + b;
  if (!bigints) return operation === 'min' ? (a, b) => Math.min(a, b) : (a, b) => Math.max(a, b);
  return operation === 'min' ? (a, b) => (b < a ? b : a) : (a, b) => (b > a ? b : a);
}

const finiteSize = (value: number): number => (Number.isFinite(value) ? Math.abs(value) : 0);

/** Rounding and overflow make even a sum of floats depend on its grouping, so only a large and finite difference counts. */
function groupingTest(combine: Totals['combine'], bigints: boolean): Totals['dependsOnGrouping'] {
  if (bigints) {
    return helper((a: number, b: number, c: number) => combine(combine(a, b), c) !== combine(a, combine(b, c)), {
      uses: () => [combine],
    });
  }
  return helper(
    (a: number, b: number, c: number) => {
      const [ab, bc] = [combine(a, b), combine(b, c)];
      const [left, right] = [combine(ab, c), combine(a, bc)];
      const scale = finiteSize(a) + finiteSize(b) + finiteSize(c) + finiteSize(ab) + finiteSize(bc) + finiteSize(left);
      return finiteSize(left - right) > 1e-5 * scale + 1e-300;
    },
    { uses: () => [combine, finiteSize] },
  );
}

/** Sums of integers, of which only the low 32 bits are needed. */
export const SUMS_IN_32_BITS: Totals = { ...scalarLayout('u32'), combine: (a, b) => (a + b) >>> 0, commutes: true };

const SUMS_IN_64_BITS = {
  ...scalarLayout('u64'),
  combine: (a: bigint, b: bigint) => BigInt.asUintN(64, a + b),
  commutes: true,
} as unknown as Totals;

/**
 * Totals are doubles or bigints, as in JavaScript, unless a narrower type gives the same result. `from` is the type of
 * the values unless a function makes them, and `to` is the type in which the totals end, if they are stored.
 */
export function totalsFor(operation: Operation, bigints: boolean, from?: NumericType, to?: NumericType): Totals {
  const combine = combinerOf(operation, bigints);
  const usual = bigints ? WIDE : scalarLayout('f64');
  if (typeof operation === 'function') {
    return { ...usual, combine, dependsOnGrouping: groupingTest(combine, bigints), commutes: false };
  }
  if (operation !== 'sum' && from !== undefined && from === (to ?? from)) {
    return { ...scalarLayout(isHalf(from) ? 'f32' : from), combine, commutes: true };
  }
  // An array of u8 may clamp.
  const wraps = from !== undefined && to !== undefined && to !== 'u8' && !isFloat(from) && !isFloat(to);
  if (operation === 'sum' && wraps && bigints) return SUMS_IN_64_BITS;
  if (operation === 'sum' && wraps && !holdsBigints(from)) return SUMS_IN_32_BITS;
  return { ...usual, combine, commutes: true };
}

/** A helper that makes a bigint or a number of either. */
export function converterTo(bigints: boolean): (value: number) => number {
  return bigints ? (value) => BigInt(value) as unknown as number : (value) => Number(value);
}

/** Refuses floats where the totals are bigints, which have no fractions. */
export function checkConvertible(to: Operand<NumericType>, from: Operand<NumericType>): void {
  if (!holdsBigints(to.type) || !isFloat(from.type)) return;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `${to.name} holds ${to.type} and ${from.name} holds ${from.type}; round the floats with map first`,
  );
}

/** The value of this type that changes nothing under the operation. A function has none that is known. */
export function identityOf(operation: Operation, type: NumericType): number | bigint | undefined {
  if (typeof operation === 'function') return undefined;
  if (isFloat(type)) return { sum: 0, min: Infinity, max: -Infinity }[operation];
  const [least, greatest] = rangeOf(type);
  const identity = { sum: 0n, min: greatest, max: least }[operation];
  return holdsBigints(type) ? identity : Number(identity);
}
