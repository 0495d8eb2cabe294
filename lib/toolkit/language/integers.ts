// Arithmetic on numbers that C integers hold.
//
// Past 2^53 JavaScript rounds. An integer that may get there is called wide. Its `code` is an int64_t that is the number
// itself up to 2^53, and beyond that counts on through the doubles. So it compares as the number does, and takes no
// floating point until it is really that large. Its `index` is plain integer arithmetic, which compilers can reason
// about, and which fails the launch at 2^53. A variable is computed that way if it goes into an index or
// counts a loop, and nothing reads its `code`.
import { call, cast, type Code, infix } from './code';
import { checkHere, type Translation } from './frame';
import { fits, INT32_MAX, INT32_MIN, integerType, isWide, mayBeZero, type NumberType } from './types';
import { type NumberValue, toFloat, toInteger } from './values';

/** The operators whose results from integers are integers. */
export type IntegerOperator = '+' | '-' | '*';

const LIMIT = Number.MAX_SAFE_INTEGER;
const NAMES = { '+': 'add', '-': 'subtract', '*': 'multiply' };
const TOO_LARGE = 'an integer that goes into an index or counts a loop has passed 2^53';

/** Applies a C operator in one integer type. */
export function inType(type: string, left: Code, operator: string, right: Code): Code {
  const isLong = (code: Code): boolean => code.type === 'int64_t' && type === 'int64_t';
  const isSmallLiteral = (code: Code): boolean => /^\d{1,9}$/.test(code.text);
  if (isLong(left) || isLong(right)) return infix(left, operator, right, type);
  if (isSmallLiteral(left)) return infix(left, operator, cast(right, type), type);
  return infix(
    cast(left, type),
    operator,
    isSmallLiteral(right) || type === 'int64_t' ? right : cast(right, type),
    type,
  );
}

/** The narrower of C's two usual signed types that holds all of these. */
export function signedTypeFor(...types: NumberType[]): string {
  return types.every((type) => fits(type, INT32_MIN, INT32_MAX)) ? 'int32_t' : 'int64_t';
}

/** The plain C integer of a wide one's `code`. */
export function withinLimit(translation: Translation, code: Code): Code {
  return translation.checksIndices ? call('js_safe', [code, checkHere(translation, TOO_LARGE)], 'int64_t') : code;
}

/** A call of one of the C functions that compute with wide integers. No integer can hold a result of NaN. */
export function wideCall(translation: Translation, name: string, args: Code[]): Code {
  const check = checkHere(translation, 'an integer has grown to Infinity, and then become NaN');
  return call(`js_wide_${name}`, [...args, check], 'int64_t');
}

/** A bounded result. `exact` is the way to its -0, and `index` to a plain integer if it is wide. */
export function bounded(
  translation: Translation,
  type: NumberType,
  code: () => Code,
  exact: () => Code,
  index: NumberValue['index'] = () => withinLimit(translation, code()),
): NumberValue {
  return { type, code, exact: type.negativeZero ? exact : undefined, index: isWide(type) ? index : undefined };
}

// Past 2^53 the bounds themselves are rounded, and so cannot be trusted.
function roundedOut(min: number, max: number, negativeZero: boolean): NumberType {
  return integerType(min < -LIMIT ? -Infinity : Math.min(min, LIMIT), max > LIMIT ? Infinity : Math.max(max, -LIMIT), {
    negativeZero,
  });
}

function resultOf(operator: IntegerOperator, a: NumberType, b: NumberType): NumberType {
  if (operator === '+') return roundedOut(a.min + b.min, a.max + b.max, a.negativeZero && b.negativeZero);
  if (operator === '-') return roundedOut(a.min - b.max, a.max - b.min, a.negativeZero && mayBeZero(b));
  const corners = [a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max].map((corner) => corner || 0);
  const negativeZero = a.negativeZero || b.negativeZero || (mayBeZero(a) && b.min < 0) || (mayBeZero(b) && a.min < 0);
  return roundedOut(Math.min(...corners), Math.max(...corners), negativeZero);
}

/** The type of `toInteger` of a number. */
function plainType({ min, max }: NumberType): NumberType {
  return integerType(Math.max(min, -LIMIT), Math.min(max, LIMIT));
}

/** The `index` of `a operator b`. */
export function plainResult(
  translation: Translation,
  operator: IntegerOperator,
  a: NumberValue,
  b: NumberValue,
): NumberValue['index'] {
  return (isIndex) => {
    const [left, right] = [toInteger(a), toInteger(b)];
    const [first, second] = [plainType(a.type), plainType(b.type)];
    const mayPassLimit = isWide(resultOf(operator, first, second));
    if (!mayPassLimit || (isIndex && operator !== '*')) return inType('int64_t', left, operator, right);
    if (operator !== '*') return withinLimit(translation, inType('int64_t', left, operator, right));
    const size = ({ min, max }: NumberType): number => Math.max(-min, max);
    if (size(first) * size(second) < 2 ** 63) return withinLimit(translation, inType('int64_t', left, '*', right));
    if (!translation.checksIndices) return call('js_wrapping_multiply', [left, right], 'int64_t');
    return withinLimit(translation, call('js_saturating_multiply', [left, right], 'int64_t'));
  };
}

/** `a operator b` of bounded numbers. */
export function integerResult(
  translation: Translation,
  operator: IntegerOperator,
  a: NumberValue,
  b: NumberValue,
): NumberValue {
  const type = resultOf(operator, a.type, b.type);
  const code = (): Code => {
    const types = [type, a.type, b.type];
    if (!types.some(isWide)) return inType(signedTypeFor(...types), a.code(), operator, b.code());
    return wideCall(translation, NAMES[operator], [a.code(), b.code()]);
  };
  const exact = (): Code => infix(toFloat(a, 'double'), operator, toFloat(b, 'double'));
  return bounded(translation, type, code, exact, plainResult(translation, operator, a, b));
}
