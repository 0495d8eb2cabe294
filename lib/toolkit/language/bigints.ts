// JavaScript's bigints. See support-bigints.ts for how C holds them.
import type { ArithmeticOperator } from './arithmetic';
import { atom, call, type Code, infix, integerLiteral } from './code';
import type { Frame } from './frame';
import { C_BIGINT } from './layout';
import { type Node, Unsupported } from './syntax';
import { BIGINT, floatingType, isWide } from './types';
import { not, type NumberValue, toFloat, toNumber, type Value } from './values';
import { hold } from './variables';

const TOO_LARGE = 'a bigint has passed 128 bits; keep its low bits with BigInt.asUintN(64, value) or a mask';

/** Each operator's C function, and what it reports where JavaScript throws a RangeError. */
const FUNCTIONS: Record<Exclude<ArithmeticOperator, '>>>'>, readonly [name: string, rangeError?: string]> = {
  '+': ['add'],
  '-': ['subtract'],
  '*': ['multiply'],
  '&': ['and'],
  '|': ['or'],
  '^': ['xor'],
  '<<': ['shift_left'],
  '>>': ['shift_right'],
  '/': ['divide', 'a bigint is divided by zero'],
  '%': ['remainder', 'a bigint is divided by zero'],
  '**': ['pow', 'a bigint has a negative exponent'],
};

function bigint(name: string, args: () => Code[]): Value {
  return { type: BIGINT, code: () => call(`js_bigint_${name}`, args(), C_BIGINT) };
}

/** An operation that throws in JavaScript must run even if its value is not needed. */
function eagerly(frame: Frame, node: Node, value: Value): Value {
  frame.hasEffects = true;
  return hold(frame, node, 'bigint', value);
}

/** A bigint that is known while translating. */
export function bigintLiteral(value: bigint): Value {
  if ((value < 0n ? -value : value) >> 128n !== 0n) {
    throw new Unsupported('a bigint in a kernel has 128 bits at most; use a smaller one');
  }
  const word = (bits: bigint): Code => atom(`${BigInt.asUintN(64, bits)}u`, 'uint64_t');
  if (value >> 64n === 0n) return { ...bigint('of', () => [word(value)]), stable: true };
  return {
    ...bigint('of_words', () => [integerLiteral(Number(value < 0n)), word(value >> 64n), word(value)]),
    stable: true,
  };
}

/** The bigint of a C integer. */
export function bigintOf(integer: () => Code): Value {
  return bigint('of', () => [integer()]);
}

/** The low 64 bits of a bigint, which are right however large it is. */
export function lowBitsOf(value: Value): Code {
  return call('js_bigint_low_bits', [value.code()], 'uint64_t');
}

/** `a operator b`, where one at least is a bigint. */
export function bigintArithmetic(frame: Frame, node: Node, a: Value, operator: ArithmeticOperator, b: Value): Value {
  if (a.type.kind !== b.type.kind) {
    throw new Unsupported(
      'JavaScript cannot mix a bigint (an i64 or a u64) with other values; write literals as 1n, or convert with BigInt() or Number()',
    );
  }
  if (operator === '>>>') throw new Unsupported('a bigint has no >>>; use BigInt.asUintN(64, value) >> count');
  const [name, rangeError] = FUNCTIONS[operator];
  const check = (problem: string): Code => frame.translation.pass.checks.of(node, problem);
  if (rangeError === undefined) return bigint(name, () => [a.code(), b.code(), check(TOO_LARGE)]);
  const checks = (): Code[] => (operator === '**' ? [check(rangeError), check(TOO_LARGE)] : [check(rangeError)]);
  return eagerly(
    frame,
    node,
    bigint(name, () => [a.code(), b.code(), ...checks()]),
  );
}

/** `-value` or `~value` of a bigint. */
export function bigintUnary(frame: Frame, node: Node, operator: '-' | '~', value: Value): Value {
  return bigintArithmetic(frame, node, bigintLiteral(operator === '-' ? 0n : -1n), '-', value);
}

/** Compares a bigint with a bigint or a number. `operator` is C's. */
export function compareBigints(a: Value, operator: string, b: Value): Code {
  const zero = integerLiteral(0);
  if (a.type.kind === b.type.kind) {
    const [first, second] = operator === '>' || operator === '<=' ? [b, a] : [a, b];
    const test = call(
      /^[<>]/.test(operator) ? 'js_bigint_is_less' : 'js_bigint_differs',
      [first.code(), second.code()],
      '_Bool',
    );
    return ['<', '>', '!='].includes(operator) ? test : not(test);
  }
  const order = (big: Value, number: Value): Code =>
    call('js_bigint_compare', [big.code(), toFloat(toNumber(number), 'double')], 'double');
  return a.type.kind === 'bigint'
    ? infix(order(a, b), operator, zero, '_Bool')
    : infix(zero, operator, order(b, a), '_Bool');
}

/** `BigInt(value)`. */
export function toBigint(frame: Frame, node: Node, value: Value): Value {
  if (value.type.kind === 'bigint') return value;
  const number = toNumber(value);
  if (number.type.bounded && !isWide(number.type)) return bigintOf(number.code);
  const checks = ['BigInt() is given a number that is not an integer', TOO_LARGE].map((problem) =>
    frame.translation.pass.checks.of(node, problem),
  );
  const converted = number.type.bounded
    ? bigint('of_wide', () => [number.code(), ...checks])
    : bigint('of_double', () => [toFloat(number, 'double'), ...checks]);
  return eagerly(frame, node, converted);
}

/** `Number(value)` of a bigint. */
export function fromBigint(value: Value): NumberValue {
  return {
    type: floatingType('integer'),
    code: () => call('js_bigint_to_double', [value.code()], 'double'),
    int32: () => call('js_bigint_to_int32', [value.code()], 'int32_t'),
  };
}

/** `BigInt.asIntN` and `BigInt.asUintN`. */
export function keepBits(bits: Value, value: Value, signed: boolean): Value {
  const count = toNumber(bits).type.constant;
  if (count === undefined || !Number.isInteger(count) || count < 1 || count > 128) {
    throw new Unsupported('the number of bits must be a constant from 1 to 128; write it as a literal');
  }
  if (value.type.kind !== 'bigint') throw new Unsupported('a bigint is needed; convert the value with BigInt()');
  return bigint(signed ? 'as_int' : 'as_uint', () => [value.code(), integerLiteral(128 - count)]);
}
