// PTX's instructions on floats, and its conversions. The approximate forms are computed exactly.
import { ROUNDED_OPERATIONS, ROUNDINGS } from '../abi';
import { type Builder, constant, type Value } from './builder';
import { type Instruction, ptxType, type PtxType, type Row, Unsupported } from './instruction';
import { saturate } from './integers';

type Operation = (typeof ROUNDED_OPERATIONS)[number];

const WHOLE_ROUNDINGS: Record<string, string> = { rni: 'roundeven', rzi: 'trunc', rmi: 'floor', rpi: 'ceil' };
const FUNCTIONS: Record<string, string | undefined> = { ex2: 'exp2', lg2: 'log2', abs: 'fabs' };
/** The bits of the significand and of the exponent. */
const FORMATS: Record<string, number[] | undefined> = { f16: [11, 5], bf16: [8, 8], tf32: [11, 8], f32: [24, 8] };

const roundingOf = (op: Instruction): number => ROUNDINGS.findIndex((name) => op.has(name));
const isDirected = (op: Instruction): boolean => roundingOf(op) > 0;

/** Rounds a double to a type, in the instruction's direction. */
function narrow(op: Instruction, b: Builder, value: Value, type: PtxType): Value {
  const format = FORMATS[type.name];
  if (format === undefined || (!isDirected(op) && type.name !== 'tf32')) return b.cast('fptrunc', value, type.ir);
  const settings = [...format, roundingOf(op)].map((number) => constant('i32', number));
  return b.cast('fptrunc', b.call('double', 'emulator.narrow', value, ...settings), type.ir);
}

/** Rounding twice in one direction is the same as rounding once, so doubles serve for every type. */
function directed(op: Instruction, b: Builder, operation: Operation, operands: Value[], type: PtxType): Value {
  if (type.name.endsWith('x2')) throw new Unsupported();
  const doubles = [0, 1, 2].map((index) => b.cast('fpext', operands[index] ?? constant('double', 0), 'double'));
  const settings = [ROUNDED_OPERATIONS.indexOf(operation), roundingOf(op)].map((number) => constant('i32', number));
  return narrow(op, b, b.call('double', 'emulator.rounded', ...settings, ...doubles), type);
}

/** `.sat` clamps to [0, 1] and turns NaN into 0. `.relu` clamps from below only, and keeps NaN. */
function clamped(op: Instruction, b: Builder, value: Value): Value {
  if (op.has('relu')) return b.intrinsic('maximum', value, 0);
  return op.has('sat') ? b.intrinsic('minnum', b.intrinsic('maxnum', value, 0), 1) : value;
}

function compute(op: Instruction, b: Builder, operation: Operation, operands: Value[]): Value {
  const [first, ...others] = operands;
  if (isDirected(op)) return clamped(op, b, directed(op, b, operation, operands, op.type));
  const isCall = operation === 'fma' || operation === 'sqrt';
  return clamped(op, b, isCall ? b.intrinsic(operation, first, ...others) : b.apply(`f${operation}`, first, ...others));
}

function integerToFloat(op: Instruction, b: Builder, value: Value, to: PtxType): Value {
  const operator = op.type.isSigned ? 'sitofp' : 'uitofp';
  if (!isDirected(op)) return b.cast(operator, value, to.ir);
  // A double holds either half of 64 bits exactly.
  const wide = b.resize(value, 64, op.type.isSigned);
  const low = b.apply('and', wide, 0xffffffff);
  const high = b.cast(operator, b.apply('xor', wide, low), 'double');
  return directed(op, b, 'add', [high, b.cast('uitofp', low, 'double')], to);
}

function convertOne(op: Instruction, b: Builder, value: Value, to: PtxType): Value {
  const from = op.type;
  if (!from.isFloat && to.isFloat) return clamped(op, b, integerToFloat(op, b, value, to));
  if (!from.isFloat) {
    const wide = b.resize(value, 128, from.isSigned);
    return b.resize(op.has('sat') ? saturate(b, wide, to.bits, to.isSigned) : wide, to.bits);
  }
  const rounding = op.oneOf(Object.keys(WHOLE_ROUNDINGS).join(' '));
  const whole = b.cast('fpext', rounding ? b.intrinsic(WHOLE_ROUNDINGS[rounding], value) : value, 'double');
  if (to.isFloat) return clamped(op, b, narrow(op, b, whole, to));
  const integer = b.call(to.ir, `llvm.fpto${to.isSigned ? 's' : 'u'}i.sat.${to.ir}.f64`, whole);
  // NaN becomes 0, but where either side has 64 bits it becomes the highest bit alone.
  if (from.bits < 64 && to.bits < 64) return integer;
  return b.select(b.compare('fcmp ord', whole, 0), integer, `${to.ir} ${1n << BigInt(to.bits - 1)}`);
}

/** A pair of halves is made from two floats, of which the first goes in the upper half. */
function convert(op: Instruction, b: Builder): Value {
  const [to] = op.types;
  if (op.types.length !== 2 || op.type.name.endsWith('x2')) throw new Unsupported();
  if (!to.name.endsWith('x2')) return convertOne(op, b, op.sources(1)[0], to);
  const halves = op.sources(2).map((value) => convertOne(op, b, value, ptxType(to.name.slice(0, -2))));
  const insert = (pair: Value, half: Value, index: number): Value =>
    b.add(to.ir, `insertelement ${pair}, ${half}, i32 ${1 - index}`);
  return halves.reduce(insert, `${to.ir} poison`);
}

const ARITHMETIC = 'rn rz rm rp approx full ftz sat relu';
const one = (op: Instruction): Value => constant(op.type.ir, 1);

/** The rows for instructions whose sources are floats. */
export const FLOAT_INSTRUCTIONS: Row[] = [
  ['add sub mul div', ARITHMETIC, (op, b) => compute(op, b, op.name as Operation, op.sources(2))],
  ['fma mad', ARITHMETIC, (op, b) => compute(op, b, 'fma', op.sources(3))],
  ['sqrt', ARITHMETIC, (op, b) => compute(op, b, 'sqrt', op.sources(1))],
  ['rcp', ARITHMETIC, (op, b) => compute(op, b, 'div', [one(op), op.read(1)])],
  ['rsqrt', 'approx ftz', (op, b) => b.apply('fdiv', one(op), b.intrinsic('sqrt', op.read(1)))],
  ['sin cos tanh ex2 lg2 abs', 'approx ftz', (op, b) => b.intrinsic(FUNCTIONS[op.name] ?? op.name, op.read(1))],
  ['neg', 'ftz', (op, b) => b.add(op.type.ir, `fneg ${op.read(1)}`)],
  ['copysign', '', (op, b) => b.intrinsic('copysign', op.read(2), op.read(1))],
  [
    'min max',
    'ftz NaN',
    (op, b) => b.intrinsic(op.name + (op.has('NaN') ? 'imum' : 'num'), op.read(1), op.sources(2)[1]),
  ],
];

/** The row for conversions between any two types. */
export const CONVERSION: Row = ['cvt', 'rn rna rz rm rp rni rzi rmi rpi ftz sat relu', convert];
