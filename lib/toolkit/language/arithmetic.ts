// JavaScript's operators on numbers.
import { call, cast, choice, type Code, floatLiteral, type FloatType, infix, integerLiteral, prefix } from './code';
import {
  fits,
  floatingType,
  INT32_MAX,
  INT32_MIN,
  integerType,
  mayBeInexact,
  mayBeZero,
  type NumberType,
  precisionOf,
  UINT32_MAX,
} from './types';
import { constant, floatTypeFor, type NumberValue, toFloat, toIndex, toLowBits } from './values';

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

const ZERO = integerLiteral(0);

/** A call of the `float` or the `double` variant of a C function. */
export function floatCall(name: string, operands: NumberValue[], type: FloatType): Code {
  const args = operands.map((operand) => toFloat(operand, type));
  return call(type === 'float' ? `${name}f` : name, args, type);
}

/** The result of floating-point work on these operands, in their precision. */
export function floating(
  operands: NumberValue[],
  whole: boolean,
  tentative: boolean,
  code: (type: FloatType) => Code,
): NumberValue {
  const types = operands.map(({ type }) => type);
  const type = floatingType(precisionOf(types, whole, tentative), whole);
  return { type, code: () => code(floatTypeFor(type)) };
}

/** A bounded result, with the way to its exact value if a C integer can miss that. */
export function bounded(type: NumberType, code: () => Code, exact: () => Code): NumberValue {
  return { type, code, exact: mayBeInexact(type) ? exact : undefined };
}

/** Applies a C operator in one integer type. */
function inType(type: string, left: Code, operator: string, right: Code): Code {
  const isWide = (code: Code): boolean => code.type === 'int64_t' && type === 'int64_t';
  const isSmallLiteral = (code: Code): boolean => /^\d{1,9}$/.test(code.text);
  if (isWide(left) || isWide(right)) return infix(left, operator, right, type);
  if (isSmallLiteral(left)) return infix(left, operator, cast(right, type), type);
  return infix(
    cast(left, type),
    operator,
    isSmallLiteral(right) || type === 'int64_t' ? right : cast(right, type),
    type,
  );
}

function signedTypeFor(...types: NumberType[]): string {
  return types.every((type) => fits(type, INT32_MIN, INT32_MAX)) ? 'int32_t' : 'int64_t';
}

function resultOf(operator: '+' | '-' | '*', a: NumberType, b: NumberType): NumberType {
  const inherited = a.overflows || b.overflows;
  if (operator === '*') {
    const corners = [a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max].map((corner) => corner || 0);
    const [min, max] = [Math.min(...corners), Math.max(...corners)];
    const negativeZero = a.negativeZero || b.negativeZero || (mayBeZero(a) && b.min < 0) || (mayBeZero(b) && a.min < 0);
    return roundedOut(min, max, { negativeZero, overflows: inherited || Math.max(-min, max) >= 2 ** 63 });
  }
  // No kernel runs long enough to pass 64 bits in small steps, so a counter stays a plain C sum.
  const overflows = inherited || [a, b].every(({ min, max }) => Math.max(-min, max) > 2 ** 48);
  return operator === '+'
    ? roundedOut(a.min + b.min, a.max + b.max, { negativeZero: a.negativeZero && b.negativeZero, overflows })
    : roundedOut(a.min - b.max, a.max - b.min, { negativeZero: a.negativeZero && mayBeZero(b), overflows });
}

// Past 2^53 the bounds themselves are rounded, and so cannot be trusted.
function roundedOut(min: number, max: number, facts: Partial<NumberType>): NumberType {
  const limit = Number.MAX_SAFE_INTEGER;
  return integerType(
    min < -limit ? -Infinity : Math.min(min, limit),
    max > limit ? Infinity : Math.max(max, -limit),
    facts,
  );
}

const WRAPPING = { '+': 'js_add', '-': 'js_subtract', '*': 'js_multiply' };

function addOrMultiply(operator: '+' | '-' | '*', a: NumberValue, b: NumberValue, tentative: boolean): NumberValue {
  const whole = a.type.whole && b.type.whole;
  const inFloats = (type: FloatType): Code => infix(toFloat(a, type), operator, toFloat(b, type));
  if (!a.type.bounded || !b.type.bounded) {
    const index = whole ? () => inType('int64_t', toIndex(a), operator, toIndex(b)) : undefined;
    return { ...floating([a, b], whole, tentative, inFloats), index };
  }
  const type = resultOf(operator, a.type, b.type);
  const width = signedTypeFor(type, a.type, b.type);
  // Signed overflow is undefined in C, but an index that overflows is out of range anyway.
  const code = (): Code =>
    type.overflows
      ? call(WRAPPING[operator], [a.code(), b.code()], 'int64_t')
      : inType(width, a.code(), operator, b.code());
  return {
    ...bounded(type, code, () => inFloats('double')),
    index: () => inType(width, toIndex(a), operator, toIndex(b)),
  };
}

/** C's `/` or `%` of bounded numbers, in the cheapest type that is right. The divisor must not be 0. */
function divideIntegers(a: NumberValue, operator: '/' | '%', b: NumberValue): Code {
  if (a.type.min >= 0 && b.type.min >= 0) {
    const narrow = fits(a.type, 0, UINT32_MAX) && fits(b.type, 0, UINT32_MAX);
    const code = inType(narrow ? 'uint32_t' : 'uint64_t', a.code(), operator, b.code());
    return narrow ? code : cast(code, 'int64_t');
  }
  // The least int32_t over -1 overflows.
  const width = a.type.min > INT32_MIN || b.type.min >= 0 ? signedTypeFor(a.type, b.type) : 'int64_t';
  return inType(width, a.code(), operator, b.code());
}

function unlessZero(divisor: NumberValue, fallback: Code, code: Code): Code {
  if (!mayBeZero(divisor.type)) return code;
  return choice(infix(divisor.code(), '!=', ZERO, '_Bool'), code, fallback);
}

function divide(a: NumberValue, b: NumberValue, tentative: boolean): NumberValue {
  const value = floating([a, b], false, tentative, (type) => infix(toFloat(a, type), '/', toFloat(b, type)));
  if (!a.type.bounded || !b.type.bounded) return value;
  const truncated = (): Code => divideIntegers(a, '/', b);
  return { ...value, quotient: [a, b], index: truncated, int32: () => unlessZero(b, ZERO, truncated()) };
}

/** `Math.floor`, `Math.ceil` or `Math.trunc` of a quotient of integers, without floating point where that is right. */
export function roundQuotient(
  rounding: 'floor' | 'ceil' | 'trunc',
  [a, b]: readonly [NumberValue, NumberValue],
  inFloats: NumberValue,
): NumberValue {
  if (b.type.min < 0) return inFloats;
  const code = (): Code =>
    rounding === 'trunc' || (rounding === 'floor' && a.type.min >= 0)
      ? divideIntegers(a, '/', b)
      : call(`js_divide_${rounding}`, [a.code(), b.code()], 'int64_t');
  if (b.type.min === 0) return { ...inFloats, index: code, int32: () => unlessZero(b, ZERO, code()) };
  const negativeZero = a.type.negativeZero || (rounding !== 'floor' && a.type.min < 0);
  const [min, max] = [
    Math.floor(Math.min(a.type.min, 0) / b.type.min),
    Math.ceil(Math.max(a.type.max, 0) / b.type.min),
  ];
  return bounded(integerType(min, max, { negativeZero, overflows: a.type.overflows }), code, inFloats.code);
}

function remainder(a: NumberValue, b: NumberValue, tentative: boolean): NumberValue {
  if (!a.type.bounded || !b.type.bounded) {
    return floating([a, b], a.type.whole && b.type.whole, tentative, (type) => floatCall('js_remainder', [a, b], type));
  }
  const code = (): Code => divideIntegers(a, '%', b);
  const negativeZero = a.type.min < 0 || a.type.negativeZero;
  const exact = (): Code => {
    if (!negativeZero) return cast(code(), 'double');
    const sign = a.type.negativeZero ? toFloat(a, 'double') : a.code();
    return call('__builtin_copysign', [code(), sign], 'double');
  };
  if (mayBeZero(b.type)) {
    return {
      type: floatingType('integer'),
      code: () => unlessZero(b, floatLiteral(NaN, 'double'), exact()),
      index: code,
      int32: () => unlessZero(b, ZERO, code()),
    };
  }
  const largest = Math.max(-b.type.min, b.type.max) - 1;
  const min = a.type.min < 0 ? Math.max(a.type.min, -largest) : 0;
  const max = a.type.max > 0 ? Math.min(a.type.max, largest) : 0;
  return bounded(integerType(min, max, { negativeZero }), code, exact);
}

function power(a: NumberValue, b: NumberValue, tentative: boolean): NumberValue {
  const whole = a.type.whole && b.type.bounded && b.type.min >= 0;
  // Repeated multiplication needs no math library, and is as good as pow in these cases.
  const byMultiplying =
    whole || b.type.constant === 2 || (b.type.bounded && (a.type.constant === 2 || a.type.constant === -1));
  return floating([a, b], whole, tentative, (type) => {
    if (!byMultiplying) return floatCall('js_pow', [a, b], type);
    return call(type === 'float' ? 'js_pow_integerf' : 'js_pow_integer', [toFloat(a, type), b.code()], type);
  });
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

/** `a operator b`. For `tentative`, see `precisionOf`. */
export function arithmetic(
  operator: ArithmeticOperator,
  a: NumberValue,
  b: NumberValue,
  tentative: boolean,
): NumberValue {
  if (a.type.constant !== undefined && b.type.constant !== undefined) {
    return constant(FOLD[operator](a.type.constant, b.type.constant));
  }
  switch (operator) {
    case '+':
    case '-':
    case '*':
      return addOrMultiply(operator, a, b, tentative);
    case '/':
      return divide(a, b, tentative);
    case '%':
      return remainder(a, b, tentative);
    case '**':
      return power(a, b, tentative);
    case '&':
    case '|':
    case '^':
      return bitwise(operator, a, b);
    default:
      return shift(operator, a, b);
  }
}

/** `-value`. */
export function negate(value: NumberValue): NumberValue {
  const { type } = value;
  if (type.constant !== undefined) return constant(-type.constant);
  if (!type.bounded) return { type, code: () => prefix('-', toFloat(value, floatTypeFor(type))) };
  const result = { ...type, min: 0 - type.max, max: 0 - type.min, negativeZero: mayBeZero(type) };
  const code = (): Code =>
    type.overflows
      ? call('js_subtract', [ZERO, value.code()], 'int64_t')
      : prefix('-', cast(value.code(), signedTypeFor(type, result)));
  return bounded(result, code, () => prefix('-', toFloat(value, 'double')));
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
    const [left, right] = [a.code(), b.code()];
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
    fits(value.type, -Infinity, Infinity) && value.type.constant === undefined
      ? cast(value.code(), type)
      : toFloat(value, type);
  return infix(operand(a), operator, operand(b), '_Bool');
}
