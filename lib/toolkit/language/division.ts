// Quotients and remainders of integers, without floating point wherever that gives JavaScript's answer.
import { call, cast, choice, type Code, floatLiteral, infix, integerLiteral, naming } from './code';
import { checkHere, type Translation } from './frame';
import { bounded, inType, signedTypeFor, wideCall, withinLimit } from './integers';
import { fits, floatingType, INT32_MIN, integerType, isWide, mayBeZero, type NumberType, UINT32_MAX } from './types';
import { type NumberValue, toFloat } from './values';

type Rounding = 'floor' | 'ceil' | 'trunc';
/** The C for a result, from that of a divisor which is not 0. */
type Division = (divisor: Code) => Code;

const ZERO = integerLiteral(0);

/** C's `/` or `%`, in the cheapest type that is right. */
function inC(a: NumberType, dividend: Code, operator: '/' | '%', b: NumberType, divisor: Code): Code {
  if (a.min >= 0 && b.min >= 0) {
    const narrow = fits(a, 0, UINT32_MAX) && fits(b, 0, UINT32_MAX);
    const code = inType(narrow ? 'uint32_t' : 'uint64_t', dividend, operator, divisor);
    return narrow ? code : cast(code, 'int64_t');
  }
  // The least int32_t over -1 overflows.
  return inType(a.min > INT32_MIN || b.min >= 0 ? signedTypeFor(a, b) : 'int64_t', dividend, operator, divisor);
}

function unlessZero(b: NumberValue, fallback: Code, divide: Division): Code {
  if (!mayBeZero(b.type)) return divide(b.code());
  return naming('js_divisor', b.code(), (divisor) =>
    choice(infix(divisor, '!=', ZERO, '_Bool'), divide(divisor), fallback),
  );
}

/** The `index` of a result that is `otherwise` where the divisor is 0. */
function asIndex(
  translation: Translation,
  isLarge: boolean,
  b: NumberValue,
  otherwise: string,
  divide: Division,
): Code {
  const problem = `index ${otherwise} is out of range: it comes from a division by 0`;
  const isChecked = translation.checksIndices && mayBeZero(b.type);
  const code = divide(
    isChecked ? call('js_nonzero', [b.code(), checkHere(translation, problem)], 'int64_t') : b.code(),
  );
  return isLarge ? withinLimit(translation, code) : code;
}

function quotientOf(translation: Translation, a: NumberValue, rounding: Rounding, b: NumberType): Division {
  return (divisor) => {
    if (isWide(a.type) || isWide(b)) return wideCall(translation, `divide_${rounding}`, [a.code(), divisor]);
    if (rounding === 'trunc' || (rounding === 'floor' && a.type.min >= 0 && b.min >= 0))
      return inC(a.type, a.code(), '/', b, divisor);
    return call(`js_divide_${rounding}`, [a.code(), divisor], 'int64_t');
  };
}

/** The `int32` of a result whose C integer is wide if `isLarge`. Infinity and NaN give 0. */
function asInt32(isLarge: boolean, b: NumberValue, divide: Division): Code {
  const code = unlessZero(b, ZERO, divide);
  return isLarge ? call('js_wide_to_int32', [code], 'int32_t') : code;
}

/** `a / b` of bounded numbers, given its value in floating point. */
export function integerQuotient(
  translation: Translation,
  a: NumberValue,
  b: NumberValue,
  inFloats: NumberValue,
): NumberValue {
  const int32 = (): Code => asInt32(isWide(a.type), b, quotientOf(translation, a, 'trunc', b.type));
  return { ...inFloats, quotient: [a, b], int32 };
}

/** `Math.floor`, `Math.ceil` or `Math.trunc` of a quotient of integers, given its value in floating point. */
export function roundQuotient(
  translation: Translation,
  rounding: Rounding,
  [a, b]: readonly [NumberValue, NumberValue],
  inFloats: NumberValue,
): NumberValue {
  const divide = quotientOf(translation, a, rounding, b.type);
  if (b.type.min <= 0) {
    const index = (): Code => asIndex(translation, isWide(a.type), b, 'Infinity or NaN', divide);
    return { ...inFloats, index, int32: () => asInt32(isWide(a.type), b, divide) };
  }
  const negativeZero = a.type.negativeZero || (a.type.min < 0 && (rounding !== 'floor' || isWide(b.type)));
  const [min, max] = [
    Math.floor(Math.min(a.type.min, 0) / b.type.min),
    Math.ceil(Math.max(a.type.max, 0) / b.type.min),
  ];
  return bounded(translation, integerType(min, max, { negativeZero }), () => divide(b.code()), inFloats.code);
}

/** `a % b` of bounded numbers. */
export function integerRemainder(translation: Translation, a: NumberValue, b: NumberValue): NumberValue {
  const remainderOf = (dividend: Code, divisor: Code): Code =>
    isWide(a.type)
      ? wideCall(translation, 'remainder', [dividend, divisor])
      : inC(a.type, dividend, '%', b.type, divisor);
  const divide: Division = (divisor) => remainderOf(a.code(), divisor);
  const isLarge = isWide(a.type) && isWide(b.type);
  const negativeZero = a.type.min < 0 || a.type.negativeZero;
  const asDouble = (code: Code): Code => (isLarge ? call('js_wide_to_double', [code], 'double') : cast(code, 'double'));
  const exact = (): Code => {
    if (a.type.negativeZero) return call('js_remainder', [toFloat(a, 'double'), toFloat(b, 'double')], 'double');
    return unlessZero(b, floatLiteral(NaN, 'double'), (divisor) => {
      if (!negativeZero) return asDouble(divide(divisor));
      return naming('js_dividend', a.code(), (dividend) =>
        call('__builtin_copysign', [asDouble(remainderOf(dividend, divisor)), dividend], 'double'),
      );
    });
  };
  if (mayBeZero(b.type)) {
    const index = (): Code => asIndex(translation, isLarge, b, 'NaN', divide);
    return { type: floatingType('integer'), code: exact, index, int32: () => asInt32(isLarge, b, divide) };
  }
  const largest = Math.max(-b.type.min, b.type.max) - 1;
  const min = a.type.min < 0 ? Math.max(a.type.min, -largest) : 0;
  const max = a.type.max > 0 ? Math.min(a.type.max, largest) : 0;
  return bounded(translation, integerType(min, max, { negativeZero }), () => divide(b.code()), exact);
}
