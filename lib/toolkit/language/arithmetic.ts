// JavaScript's operators on numbers.
import { call, cast, type Code, type FloatType, infix, integerLiteral, prefix } from './code';
import { integerQuotient, integerRemainder } from './division';
import type { Translation } from './frame';
import { bounded, type IntegerOperator, integerResult, inType, plainResult, signedTypeFor } from './integers';
import {
  fits,
  floatingType,
  INT32_MAX,
  INT32_MIN,
  integerType,
  isWide,
  mayBeZero,
  type NumberType,
  precisionOf,
  UINT32_MAX,
} from './types';
import {
  constant,
  floatTypeFor,
  hasInteger,
  keepingDigitsOf,
  type NumberValue,
  toCompared,
  toFloat,
  toInteger,
  toLowBits,
} from './values';

const FOLD = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
  '**': (a, b) => a ** b,
  '&': (a, b) => a & b,
  '|': (a, b) => a | b,
  '^': (a, b) => a ^ b,
  '<<': (a, b) => a << b,
  '>>': (a, b) => a >> b,
  '>>>': (a, b) => a >>> b,
} satisfies Record<string, (a: number, b: number) => number>;

/** The binary operators that compute a number. */
export type ArithmeticOperator = keyof typeof FOLD;

/** A call of the `float` or the `double` variant of a C function. */
export function floatCall(name: string, operands: NumberValue[], type: FloatType): Code {
  const args = operands.map((operand) => toFloat(operand, type));
  return call(type === 'float' ? `${name}f` : name, args, type);
}

/** The result of floating-point work on these operands, in their precision. Only `isStep` work keeps a counter's. */
export function floating(
  { tentative }: Translation,
  operands: NumberValue[],
  code: (type: FloatType) => Code,
  { whole = false, isStep = false } = {},
): NumberValue {
  const types = operands.map(({ type }) => type);
  const precision = precisionOf(types, whole, tentative);
  const type = floatingType(precision === 'counter' && !isStep ? 'f32' : precision, whole);
  return { type, code: () => code(floatTypeFor(type)), keepDigits: keepingDigitsOf(operands) };
}

function addOrMultiply(
  translation: Translation,
  operator: IntegerOperator,
  a: NumberValue,
  b: NumberValue,
): NumberValue {
  if (a.type.bounded && b.type.bounded) return integerResult(translation, operator, a, b);
  const inFloats = (type: FloatType): Code => infix(toFloat(a, type), operator, toFloat(b, type));
  const facts = { whole: a.type.whole && b.type.whole, isStep: operator !== '*' };
  const index = hasInteger(a) && hasInteger(b) ? plainResult(translation, operator, a, b) : undefined;
  return { ...floating(translation, [a, b], inFloats, facts), index };
}

function divide(translation: Translation, a: NumberValue, b: NumberValue): NumberValue {
  const value = floating(translation, [a, b], (type) => infix(toFloat(a, type), '/', toFloat(b, type)));
  return a.type.bounded && b.type.bounded ? integerQuotient(translation, a, b, value) : value;
}

function remainder(translation: Translation, a: NumberValue, b: NumberValue): NumberValue {
  if (a.type.bounded && b.type.bounded) return integerRemainder(translation, a, b);
  const facts = { whole: a.type.whole && b.type.whole, isStep: true };
  return floating(translation, [a, b], (type) => floatCall('js_remainder', [a, b], type), facts);
}

function power(translation: Translation, a: NumberValue, b: NumberValue): NumberValue {
  const whole = a.type.whole && b.type.bounded && b.type.min >= 0;
  // Repeated multiplication needs no math library, and is as good as pow in these cases.
  const byMultiplying =
    whole || b.type.constant === 2 || (b.type.bounded && (a.type.constant === 2 || a.type.constant === -1));
  const code = (type: FloatType): Code => {
    if (!byMultiplying) return floatCall('js_pow', [a, b], type);
    const exponent = isWide(b.type) ? call('js_wide_exponent', [b.code()], 'int64_t') : b.code();
    return call(type === 'float' ? 'js_pow_integerf' : 'js_pow_integer', [toFloat(a, type), exponent], type);
  };
  return floating(translation, [a, b], code, { whole });
}

function int32Range(type: NumberType): NumberType {
  return fits(type, INT32_MIN, INT32_MAX) ? integerType(type.min, type.max) : integerType(INT32_MIN, INT32_MAX);
}

function bitwise(operator: '&' | '|' | '^', a: NumberValue, b: NumberValue): NumberValue {
  const [first, second] = [int32Range(a.type), int32Range(b.type)];
  if (operator === '|' && b.type.constant === 0) return { type: first, code: () => cast(toLowBits(a), 'int32_t') };
  const masks = [first, second].filter(({ min }) => min >= 0).map(({ max }) => max);
  let type = integerType(INT32_MIN, INT32_MAX);
  if (operator === '&' && masks.length > 0) type = integerType(0, Math.min(...masks));
  else if (masks.length === 2) type = integerType(0, 2 ** (32 - Math.clz32(Math.max(...masks))) - 1);
  return { type, code: () => inType('int32_t', toLowBits(a), operator, toLowBits(b)) };
}

function shift(operator: '<<' | '>>' | '>>>', a: NumberValue, b: NumberValue): NumberValue {
  const known = b.type.constant === undefined ? undefined : b.type.constant & 31;
  const shifted = (type: string): Code => {
    const operand = cast(toLowBits(a), type);
    if (known === 0) return operand;
    const count = known === undefined ? infix(toLowBits(b), '&', integerLiteral(31)) : integerLiteral(known);
    return infix(operand, operator === '<<' ? '<<' : '>>', count);
  };
  if (operator === '>>>') {
    const max = fits(a.type, 0, UINT32_MAX) ? a.type.max : UINT32_MAX;
    return { type: integerType(0, max >>> (known ?? 0)), code: () => shifted('uint32_t') };
  }
  const { min, max } = int32Range(a.type);
  if (operator === '>>') {
    const type = integerType(Math.min(min >> (known ?? 0), 0), Math.max(max >> (known ?? 0), 0));
    return { type, code: () => shifted('int32_t') };
  }
  const largest = max * 2 ** (known ?? (fits(b.type, 0, 31) ? b.type.max : 31));
  const type = min >= 0 && largest <= INT32_MAX ? integerType(min, largest) : integerType(INT32_MIN, INT32_MAX);
  return { type, code: () => cast(shifted('uint32_t'), 'int32_t') };
}

/** `a operator b`. */
export function arithmetic(
  translation: Translation,
  operator: ArithmeticOperator,
  a: NumberValue,
  b: NumberValue,
): NumberValue {
  if (a.type.constant !== undefined && b.type.constant !== undefined) {
    return constant(FOLD[operator](a.type.constant, b.type.constant));
  }
  switch (operator) {
    case '+':
    case '-':
    case '*':
      return addOrMultiply(translation, operator, a, b);
    case '/':
      return divide(translation, a, b);
    case '%':
      return remainder(translation, a, b);
    case '**':
      return power(translation, a, b);
    case '&':
    case '|':
    case '^':
      return bitwise(operator, a, b);
    default:
      return shift(operator, a, b);
  }
}

/** `-value`. */
export function negate(translation: Translation, value: NumberValue): NumberValue {
  const { type, keepDigits } = value;
  if (type.constant !== undefined) return constant(-type.constant);
  if (!type.bounded) return { type, keepDigits, code: () => prefix('-', toFloat(value, floatTypeFor(type))) };
  const result = { ...type, min: 0 - type.max, max: 0 - type.min, negativeZero: mayBeZero(type) };
  return bounded(
    translation,
    result,
    () => prefix('-', cast(value.code(), signedTypeFor(type, result))),
    () => prefix('-', toFloat(value, 'double')),
    () => prefix('-', cast(toInteger(value), 'int64_t')),
  );
}

/** `~value`. */
export function complement(value: NumberValue): NumberValue {
  if (value.type.constant !== undefined) return constant(~value.type.constant);
  const { min, max } = int32Range(value.type);
  return { type: integerType(~max, ~min), code: () => prefix('~', cast(toLowBits(value), 'int32_t')) };
}

/** Compares the exact values, whatever their precisions. `operator` is C's. */
export function compareNumbers(a: NumberValue, operator: string, b: NumberValue): Code {
  if (a.type.bounded && b.type.bounded) {
    const [left, right] = [toCompared(a), toCompared(b)];
    const unsigned = a.type.min >= 0 && b.type.min >= 0;
    // C would compare a negative int32_t with a uint32_t as unsigned.
    const mixed = !unsigned && [left.type, right.type].includes('uint32_t');
    return { ...(mixed ? inType('int64_t', left, operator, right) : infix(left, operator, right)), type: '_Bool' };
  }
  const isFloat = ({ type, exact }: NumberValue): boolean =>
    type.constant === undefined
      ? (type.precision === 'f32' && exact === undefined) || fits(type, -(2 ** 24), 2 ** 24)
      : Math.fround(type.constant) === type.constant;
  const type = isFloat(a) && isFloat(b) ? 'float' : 'double';
  // No comparison tells -0 from 0.
  const operand = (value: NumberValue): Code =>
    value.type.bounded && !isWide(value.type) && value.type.constant === undefined
      ? cast(value.code(), type)
      : toFloat(value, type);
  return infix(operand(a), operator, operand(b), '_Bool');
}
