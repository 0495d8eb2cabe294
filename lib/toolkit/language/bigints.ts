// JavaScript's bigints. They have 128 bits, so that i64 and u64 values mix without a sign going wrong, and LLVM
// narrows the work to 64 bits wherever only those are used.
import type { ArithmeticOperator } from './arithmetic';
import { atom, call, cast, type Code, floatLiteral, infix, integerLiteral, prefix } from './code';
import { Unsupported } from './syntax';
import { BIGINT, floatingType } from './types';
import { type NumberValue, toFloat, toNumber, type Value } from './values';

/** The C type of a bigint. */
export const C_BIGINT = '__int128';

const FUNCTIONS: Partial<Record<ArithmeticOperator, string>> = {
  '+': 'js_bigint_add',
  '-': 'js_bigint_subtract',
  '*': 'js_bigint_multiply',
  '<<': 'js_bigint_shift_left',
  '>>': 'js_bigint_shift_right',
};

/** These throw a RangeError in JavaScript, so here they take the position to report. */
const FALLIBLE: Partial<Record<ArithmeticOperator, string>> = {
  '/': 'js_bigint_divide',
  '%': 'js_bigint_remainder',
  '**': 'js_bigint_pow',
};

function bigint(code: () => Code): Value {
  return { type: BIGINT, code };
}

/** A bigint that is known while translating. */
export function bigintLiteral(value: bigint): Value {
  if (BigInt.asIntN(128, value) !== value)
    throw new Unsupported('a bigint in a kernel has 128 bits at most; use a smaller one');
  const half = (bits: bigint): Code => atom(`${BigInt.asUintN(64, bits)}u`, 'uint64_t');
  const low = cast(half(value), C_BIGINT);
  const high = cast(infix(cast(half(value >> 64n), `unsigned ${C_BIGINT}`), '<<', integerLiteral(64)), C_BIGINT);
  return { ...bigint(() => (value >> 64n === 0n ? low : infix(high, '|', low))), stable: true };
}

/** `a operator b`, where one at least is a bigint. `position` is what a failure reports. */
export function bigintArithmetic(operator: ArithmeticOperator, a: Value, b: Value, position: () => Code[]): Value {
  if (a.type.kind !== b.type.kind) {
    throw new Unsupported(
      'JavaScript cannot mix a bigint (an i64 or a u64) with other values; write literals as 1n, or convert with BigInt() or Number()',
    );
  }
  if (operator === '>>>') throw new Unsupported('a bigint has no >>>; use BigInt.asUintN(64, value) >> count');
  return bigint(() => {
    const [plain, fallible] = [FUNCTIONS[operator], FALLIBLE[operator]];
    if (plain !== undefined) return call(plain, [a.code(), b.code()], C_BIGINT);
    if (fallible === undefined) return infix(a.code(), operator, b.code());
    return call(fallible, [a.code(), b.code(), ...position()], C_BIGINT);
  });
}

/** `-value` or `~value` of a bigint. */
export function bigintUnary(operator: '-' | '~', value: Value): Value {
  if (operator === '~') return bigint(() => prefix('~', value.code()));
  return bigint(() => call('js_bigint_subtract', [integerLiteral(0), value.code()], C_BIGINT));
}

/** Compares a bigint with a bigint or a number. `operator` is C's. */
export function compareBigints(a: Value, operator: string, b: Value): Code {
  const [left, right] = [a, b].map((value) => (value.type.kind === 'bigint' ? value : toNumber(value)));
  const isInteger = ({ type }: Value): boolean => type.kind !== 'number' || type.bounded;
  if (isInteger(left) && isInteger(right)) return infix(left.code(), operator, right.code(), '_Bool');
  const order = (big: Value, number: Value): Code =>
    call('js_bigint_compare', [big.code(), toFloat(toNumber(number), 'double')], 'double');
  const zero = floatLiteral(0, 'double');
  return isInteger(left)
    ? infix(order(left, right), operator, zero, '_Bool')
    : infix(zero, operator, order(right, left), '_Bool');
}

/** `BigInt(value)`. */
export function toBigint(value: Value, position: () => Code[]): Value {
  if (value.type.kind === 'bigint') return value;
  const number = toNumber(value);
  if (number.type.bounded) return bigint(() => cast(number.code(), C_BIGINT));
  return bigint(() => call('js_to_bigint', [toFloat(number, 'double'), ...position()], C_BIGINT));
}

/** `Number(value)` of a bigint. */
export function fromBigint(value: Value): NumberValue {
  return { type: floatingType('integer'), code: () => call('js_from_bigint', [value.code()], 'double') };
}

/** `BigInt.asIntN` and `BigInt.asUintN`. */
export function keepBits(bits: Value, value: Value, signed: boolean): Value {
  const count = toNumber(bits).type.constant;
  if (count === undefined || !Number.isInteger(count) || count < 1 || count > (signed ? 128 : 127)) {
    throw new Unsupported(
      `the number of bits must be a constant from 1 to ${signed ? 128 : 127}; write it as a literal`,
    );
  }
  if (value.type.kind !== 'bigint') throw new Unsupported('a bigint is needed; convert the value with BigInt()');
  const unused = integerLiteral(128 - count);
  return bigint(() => {
    const raised = infix(cast(value.code(), `unsigned ${C_BIGINT}`), '<<', unused);
    return cast(infix(signed ? cast(raised, C_BIGINT) : raised, '>>', unused), C_BIGINT);
  });
}
