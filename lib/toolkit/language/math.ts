// Math, Number, BigInt and the other globals that a kernel may use.
import { arithmetic, floatCall, floating } from './arithmetic';
import { fromBigint, keepBits, toBigint } from './bigints';
import { atom, call, cast, type Code, type FloatType, infix } from './code';
import { roundQuotient } from './division';
import type { Frame, Translation } from './frame';
import { bounded } from './integers';
import { nested } from './nesting';
import { type Node, Unsupported } from './syntax';
import { floatingType, INT32_MAX, INT32_MIN, integerType, join, type NumberType } from './types';
import {
  booleanValue,
  constant,
  floatTypeFor,
  isNumber,
  keepingDigitsOf,
  type NumberValue,
  toBoolean,
  toFloat,
  toInteger,
  toLowBits,
  toNumber,
  type Value,
} from './values';

/** A function of Math: how many operands it reads, and its translation. */
type MathFunction = readonly [
  count: number | 'any',
  (operands: NumberValue[], translation: Translation) => NumberValue,
];

function fromC(name: string, count = 1): MathFunction {
  return [count, (operands, translation) => floating(translation, operands, (type) => floatCall(name, operands, type))];
}

function rounding(name: 'floor' | 'ceil' | 'trunc' | 'round'): MathFunction {
  const translate = ([value]: NumberValue[], translation: Translation): NumberValue => {
    if (value.type.whole) return value;
    const inFloats = {
      type: floatingType('integer'),
      keepDigits: value.keepDigits,
      code: () => floatCall(name === 'round' ? 'js_round' : `__builtin_${name}`, [value], floatTypeFor(value.type)),
    };
    return value.quotient && name !== 'round' ? roundQuotient(translation, name, value.quotient, inFloats) : inFloats;
  };
  return [1, translate];
}

function extreme(name: 'min' | 'max'): MathFunction {
  const ofTwo = (a: NumberValue, b: NumberValue, translation: Translation): NumberValue => {
    const joined = { ...(join(a.type, b.type, translation.tentative) as NumberType), constant: undefined };
    // Unlike fmin and fmax, these pass NaN on and put -0 below 0, as JavaScript does.
    const inFloats = (type: FloatType): Code =>
      call(`__builtin_elementwise_${name}imum`, [toFloat(a, type), toFloat(b, type)], type);
    if (!joined.bounded) {
      return { type: joined, keepDigits: keepingDigitsOf([a, b]), code: () => inFloats(floatTypeFor(joined)) };
    }
    const type = { ...joined, min: Math[name](a.type.min, b.type.min), max: Math[name](a.type.max, b.type.max) };
    const inIntegers = (form: (value: NumberValue) => Code) => (): Code =>
      call(`js_${name}_integer`, [form(a), form(b)], 'int64_t');
    const code = inIntegers((value) => value.code());
    return bounded(translation, type, code, () => inFloats('double'), inIntegers(toInteger));
  };
  const ofAll = (operands: NumberValue[], translation: Translation): NumberValue =>
    operands.length === 1
      ? operands[0]
      : nested(() => ofTwo(ofAll(operands.slice(0, -1), translation), operands[operands.length - 1], translation));
  return ['any', ofAll];
}

function absolute([value]: NumberValue[], translation: Translation): NumberValue {
  const { type, keepDigits } = value;
  const inFloats = (): Code => floatCall('__builtin_fabs', [value], floatTypeFor(type));
  if (!type.bounded) return { type, keepDigits, code: inFloats };
  const result = {
    ...type,
    min: Math.max(type.min, -type.max, 0),
    max: Math.max(-type.min, type.max, 0),
    negativeZero: false,
  };
  const code = (): Code => call('__builtin_elementwise_abs', [cast(value.code(), 'int64_t')], 'int64_t');
  return bounded(translation, result, code, inFloats);
}

function sign([value]: NumberValue[], translation: Translation): NumberValue {
  const { type } = value;
  const inFloats = (): Code => floatCall('js_sign', [value], floatTypeFor(type));
  if (!type.bounded) return { type: floatingType('integer'), code: inFloats };
  const result = integerType(-1, 1, { negativeZero: type.negativeZero });
  return bounded(translation, result, () => call('js_sign_integer', [value.code()], 'int32_t'), inFloats);
}

function hypotenuse(operands: NumberValue[], translation: Translation): NumberValue {
  if (operands.length === 1) return absolute(operands, translation);
  return floating(translation, operands, (type) =>
    operands
      .map((operand) => toFloat(operand, type))
      .reduce((a, b) => call(type === 'float' ? 'hypotf' : 'hypot', [a, b], type)),
  );
}

const unsigned = (value: NumberValue): Code => cast(toLowBits(value), 'uint32_t');

const LIBRARY = 'sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log2 log10 log1p cbrt';

const MATH = new Map<string, MathFunction>([
  ...LIBRARY.split(' ').map((name) => [name, fromC(name)] as const),
  ...(['floor', 'ceil', 'trunc', 'round'] as const).map((name) => [name, rounding(name)] as const),
  ['atan2', fromC('atan2', 2)],
  ['sqrt', fromC('__builtin_sqrt')],
  ['min', extreme('min')],
  ['max', extreme('max')],
  ['abs', [1, absolute]],
  ['sign', [1, sign]],
  ['hypot', ['any', hypotenuse]],
  ['pow', [2, ([a, b], translation) => arithmetic(translation, '**', a, b)]],
  ['fround', [1, ([value]) => ({ type: floatingType('f32'), code: () => toFloat(value, 'float') })]],
  [
    'clz32',
    [1, ([value]) => ({ type: integerType(0, 32), code: () => call('js_clz32', [unsigned(value)], 'int32_t') })],
  ],
  [
    'imul',
    [
      2,
      ([a, b]) => ({
        type: integerType(INT32_MIN, INT32_MAX),
        code: () => cast(infix(unsigned(a), '*', unsigned(b)), 'int32_t'),
      }),
    ],
  ],
]);

function callMath(name: string, args: Value[], translation: Translation): NumberValue {
  const [count, translate] = MATH.get(name) as MathFunction;
  if (count !== 'any') checkCount(`Math.${name}`, args, count);
  const operands = args.map(toNumber);
  const constants = operands.map(({ type }) => type.constant);
  if (name === 'fround' || constants.includes(undefined)) return translate(operands, translation);
  return constant((Math[name as 'max'] as (...values: unknown[]) => number)(...constants));
}

/** Refuses a call of `name` with any other number of arguments. */
export function checkCount(name: string, args: unknown[], count: number): void {
  if (args.length === count) return;
  throw new Unsupported(`${name} takes ${count} argument${count === 1 ? '' : 's'}, not ${args.length}; pass that many`);
}

function numberTest(name: string, coerces = false): (args: Value[]) => Value {
  return ([argument]) => {
    if (!coerces && !isNumber(argument)) return booleanValue(() => atom('0', '_Bool'));
    if (!coerces && isNumber(argument) && (argument.type.maybeBoolean || argument.type.maybeUndefined)) {
      throw new Unsupported('this value is not always a number; convert it with Number() first');
    }
    const value = toNumber(argument);
    const float = value.exact ? 'double' : floatTypeFor(value.type);
    return booleanValue(() => cast(call(name, [toFloat(value, float)], 'int32_t'), '_Bool'));
  };
}

type GlobalFunction = readonly [count: number, (args: Value[], frame: Frame, node: Node) => Value];

const GLOBAL_FUNCTIONS = new Map<string, GlobalFunction>([
  ['Number', [1, ([value]) => (value.type.kind === 'bigint' ? fromBigint(value) : toNumber(value))]],
  ['BigInt', [1, ([value], frame, node) => toBigint(frame, node, value)]],
  ['Boolean', [1, ([value]) => booleanValue(() => toBoolean(value))]],
  ['BigInt.asIntN', [2, ([bits, value]) => keepBits(bits, value, true)]],
  ['BigInt.asUintN', [2, ([bits, value]) => keepBits(bits, value, false)]],
  ['isNaN', [1, numberTest('__builtin_isnan', true)]],
  ['isFinite', [1, numberTest('__builtin_isfinite', true)]],
  ['Number.isNaN', [1, numberTest('__builtin_isnan')]],
  ['Number.isFinite', [1, numberTest('__builtin_isfinite')]],
  ['Number.isInteger', [1, numberTest('js_is_integer')]],
  ['Number.isSafeInteger', [1, numberTest('js_is_safe_integer')]],
]);

/** The value of a constant such as `Math.PI`. */
export function globalConstant(owner: string, name: string): NumberValue | undefined {
  const holder = owner === 'Math' ? Math : owner === 'Number' ? Number : {};
  const value = (holder as Record<string, unknown>)[name];
  return typeof value === 'number' && /^[A-Z]/.test(name) ? constant(value) : undefined;
}

/** True for a path such as `Math.sqrt` or `isNaN` that a kernel may call. */
export function isGlobalFunction(path: string): boolean {
  return GLOBAL_FUNCTIONS.has(path) || (path.startsWith('Math.') && MATH.has(path.slice('Math.'.length)));
}

/** A call of such a function. */
export function callGlobal(frame: Frame, node: Node, path: string, args: Value[]): Value {
  const entry = GLOBAL_FUNCTIONS.get(path);
  if (entry === undefined) return callMath(path.slice('Math.'.length), args, frame.translation);
  checkCount(path, args, entry[0]);
  return entry[1](args, frame, node);
}
