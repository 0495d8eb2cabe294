// PTX's instructions on floats, and its conversions. Halves are computed as floats, which is exact once the result is
// rounded to a half. The approximate forms are computed exactly.
import { typeOf } from '../../../toolkit/ir';
import { ROUNDED_OPERATIONS } from '../abi';
import { type Builder, constant, type Value } from './builder';
import type { Instruction, Row } from './instruction';
import { saturate } from './integers';
import { Malformed } from './syntax';
import { ptxType, U32 } from './types';

type Operation = (typeof ROUNDED_OPERATIONS)[number];

const WHOLE_ROUNDINGS: Record<string, string> = { rni: 'roundeven', rzi: 'trunc', rmi: 'floor', rpi: 'ceil' };
const FUNCTIONS: Record<string, string | undefined> = { ex2: 'exp2', lg2: 'log2', abs: 'fabs' };
/** The masks of llvm.is.fpclass. To PTX, zero is a normal number. */
const CLASSES = { finite: 0x1f8, infinite: 0x204, number: 0x3fc, notanumber: 0x3, normal: 0x168, subnormal: 0x90 };

/** Rounding twice in one direction is the same as rounding once, so doubles serve for every type. */
function directed(op: Instruction, b: Builder, operation: Operation, operands: Value[]): Value {
  const doubles = [0, 1, 2].map((index) => b.cast('fpext', operands[index] ?? constant('double', 0), 'double'));
  const settings = [ROUNDED_OPERATIONS.indexOf(operation), op.rounding].map((number) => constant('i32', number));
  return b.call('double', 'emulator.rounded', ...settings, ...doubles);
}

/**
 * The sum of two doubles of at most 32 bits each, as a float whose last bit is set if it is inexact. Rounding that to a
 * half gives what rounding the exact sum would.
 */
function sumRoundedToOdd(b: Builder, x: Value, y: Value): Value {
  const sum = b.cast('fptrunc', b.apply('fadd', x, y), 'float');
  const isFirstLarger = b.compare('fcmp oge', b.intrinsic('fabs', x), b.intrinsic('fabs', y));
  const rest = b.apply('fsub', b.select(isFirstLarger, x, y), b.cast('fpext', sum, 'double'));
  const lost = b.apply('fadd', rest, b.select(isFirstLarger, y, x));
  const bits = b.cast('bitcast', sum, 'i32');
  const isTooLarge = b.apply('xor', b.compare('fcmp olt', lost, 0), b.compare('icmp slt', bits, 0));
  const odd = b.cast('bitcast', b.apply('or', b.apply('sub', bits, b.resize(isTooLarge, 32)), 1), 'float');
  return b.select(b.compare('fcmp one', lost, 0), odd, sum);
}

/** `.sat` clamps to [0, 1] and turns NaN into 0. `.relu` clamps from below only, and keeps NaN. */
function clamped(op: Instruction, b: Builder, value: Value): Value {
  if (op.has('relu')) return b.intrinsic('maximum', value, 0);
  return op.has('sat') ? b.intrinsic('minimumnum', b.intrinsic('maximumnum', value, 0), 1) : value;
}

function unclamped(op: Instruction, b: Builder, operation: Operation, operands: Value[]): Value {
  const [first, ...others] = operands;
  if (op.rounding > 0) return directed(op, b, operation, operands);
  if (operation === 'fma' && (op.type.element ?? op.type).bits === 16) {
    const [x, y, z] = operands.map((operand) => b.cast('fpext', operand, 'double'));
    return sumRoundedToOdd(b, b.apply('fmul', x, y), z);
  }
  const isCall = operation === 'fma' || operation === 'sqrt';
  return isCall ? b.intrinsic(operation, first, ...others) : b.apply(`f${operation}`, first, ...others);
}

function compute(op: Instruction, b: Builder, operation: Operation, operands: Value[]): Value {
  return clamped(op, b, unclamped(op, b, operation, operands));
}

/** For a double, `.approx.ftz` works on the upper word alone. */
function reciprocal(op: Instruction, b: Builder): Value {
  const isCoarse = op.type.bits === 64 && op.has('ftz');
  const cut = (value: Value): Value =>
    isCoarse ? b.cast('bitcast', b.apply('and', b.cast('bitcast', value, 'i64'), -(2 ** 32)), 'double') : value;
  const divisor = op.name === 'rsqrt' ? b.intrinsic('sqrt', cut(op.read(1))) : cut(op.read(1));
  return cut(compute(op, b, 'div', [constant(op.type.ir, 1), divisor]));
}

function extreme(op: Instruction, b: Builder): Value {
  const operands = op.sources(Math.max(2, op.operands.length - 1));
  const choose = (x: Value, y: Value): Value => b.intrinsic(`${op.name}imum${op.has('NaN') ? '' : 'num'}`, x, y);
  const chosen = operands.map((operand) => (op.has('abs') ? b.intrinsic('fabs', operand) : operand)).reduce(choose);
  if (!op.has('xorsign')) return chosen;
  const [x, y] = operands.map((operand) => b.intrinsic('copysign', constant(op.type.ir, 1), operand));
  return b.intrinsic('copysign', chosen, b.apply('fmul', x, y));
}

function testClass(op: Instruction, b: Builder): Value {
  const mask = CLASSES[op.choice(Object.keys(CLASSES).join(' ')) as keyof typeof CLASSES];
  return b.call('i1', `llvm.is.fpclass.${op.type.ir === 'double' ? 'f64' : 'f32'}`, op.read(1), `i32 ${mask}`);
}

function integerToFloat(op: Instruction, b: Builder, value: Value): Value {
  const [operator, to] = [op.type.isSigned ? 'sitofp' : 'uitofp', op.typeAt(0)];
  if (op.rounding === 0 && to.name !== 'bf16') return b.cast(operator, value, to.ir);
  // A double holds either half of 64 bits exactly.
  const wide = b.resize(value, 64, op.type.isSigned);
  const low = b.apply('and', wide, 0xffffffff);
  const halves = [b.cast(operator, b.apply('xor', wide, low), 'double'), b.cast('uitofp', low, 'double')];
  return op.rounding === 0 ? sumRoundedToOdd(b, halves[0], halves[1]) : directed(op, b, 'add', halves);
}

/** Two integers are clamped to a narrow type, and shifted into a third. */
function convertAndPack(op: Instruction, b: Builder): Value {
  const { bits, isSigned } = op.typeAt(0);
  const pair = b.pack(
    [2, 1].map((index) => saturate(b, op.read(index, ptxType('s32')), bits, isSigned)),
    bits,
  );
  return bits >= 16 ? pair : b.apply('or', b.resize(pair, 32), b.apply('shl', op.read(3, U32), 2 * bits));
}

/** A pair may be made from two floats, of which the first goes in the upper half. */
function convert(op: Instruction, b: Builder): Value {
  if (op.has('pack')) return convertAndPack(op, b);
  const [to, from] = [op.typeAt(0), op.typeAt(1)];
  if (op.types.length > 2) throw new Malformed('it has too many types');
  const value = op.read(to.element && !from.element ? 2 - op.half : 1);
  if (!from.isFloat && to.isFloat) return clamped(op, b, integerToFloat(op, b, value));
  if (!from.isFloat) {
    if (!op.has('sat')) return b.resize(value, to.bits, from.isSigned);
    return b.resize(saturate(b, b.resize(value, 130, from.isSigned), to.bits, to.isSigned), to.bits);
  }
  const rounding = op.oneOf(Object.keys(WHOLE_ROUNDINGS).join(' '));
  const whole = rounding ? b.intrinsic(WHOLE_ROUNDINGS[rounding], value) : value;
  if (to.isFloat) return clamped(op, b, whole);
  const source = typeOf(whole) === 'double' ? 'f64' : 'f32';
  const integer = b.call(to.ir, `llvm.fpto${to.isSigned ? 's' : 'u'}i.sat.${to.ir}.${source}`, whole);
  // NaN becomes 0, but where either side has 64 bits it becomes the highest bit alone.
  if (from.bits < 64 && to.bits < 64) return integer;
  return b.select(b.compare('fcmp ord', whole, 0), integer, 2 ** (to.bits - 1));
}

const ARITHMETIC = 'rn rz rm rp approx full ftz sat relu';

/** The rows for instructions whose sources are floats. */
export const FLOAT_INSTRUCTIONS: Row[] = [
  ['add sub mul div', ARITHMETIC, (op, b) => compute(op, b, op.name as Operation, op.sources(2))],
  ['fma mad', ARITHMETIC, (op, b) => compute(op, b, 'fma', op.sources(3))],
  ['sqrt', ARITHMETIC, (op, b) => compute(op, b, 'sqrt', op.sources(1))],
  ['rcp rsqrt', ARITHMETIC, reciprocal],
  ['sin cos tanh ex2 lg2 abs', 'approx ftz', (op, b) => b.intrinsic(FUNCTIONS[op.name] ?? op.name, op.read(1))],
  ['neg', 'ftz', (op, b) => b.add(op.type.ir, `fneg ${op.read(1)}`)],
  ['copysign', '', (op, b) => b.intrinsic('copysign', op.read(2), op.read(1))],
  ['min max', 'ftz NaN xorsign abs', extreme],
  ['testp', Object.keys(CLASSES).join(' '), testClass],
];

/** The row for conversions between any two types. */
export const CONVERSION: Row = ['cvt', 'rn rna rz rm rp rni rzi rmi rpi ftz sat relu satfinite pack', convert];
