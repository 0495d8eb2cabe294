// PTX's instructions on integers and bits.
import { type Builder, constant, type Value } from './builder';
import type { Instruction, Row } from './instruction';
import { Unsupported } from './syntax';
import { ptxType, U32 } from './types';

const signed = (op: Instruction, name: string): string => `${op.type.isSigned ? 's' : 'u'}${name}`;

/** The low half, the high half or the whole of a product, as the modifier says. */
function product(op: Instruction, b: Builder): Value {
  const { bits, isSigned } = op.type;
  if (op.choice('lo hi wide') === 'lo' && !op.name.endsWith('24')) return b.apply('mul', op.read(1), op.read(2));
  const factorBits = op.name.endsWith('24') ? 24 : bits;
  const [x, y] = [1, 2].map((index) => b.resize(b.resize(op.read(index), factorBits), 2 * bits, isSigned));
  const whole = b.apply('mul', x, y);
  if (op.has('wide')) return whole;
  return b.resize(op.has('hi') ? b.apply('lshr', whole, 2 * factorBits - bits) : whole, bits);
}

/** A sum or a difference. `addc` and its kin take in the thread's carry flag, and `.cc` sets it. */
function withCarry(op: Instruction, b: Builder, x: Value, y: Value): Value {
  const operator = op.name.startsWith('sub') ? 'sub' : 'add';
  const { bits } = op.type;
  if (op.has('sat')) return b.intrinsic(`s${operator}.sat`, x, y);
  if (!op.has('cc') && !op.name.endsWith('c')) return b.apply(operator, x, y);
  const carry = op.name.endsWith('c') ? b.resize(b.call('i32', 'nvvm.carry.get'), bits + 1) : 0;
  const total = b.apply(operator, b.resize(x, bits + 1), b.resize(y, bits + 1), carry);
  if (op.has('cc')) b.call('void', 'nvvm.carry.set', b.resize(b.apply('lshr', total, bits), 32));
  return b.resize(total, bits);
}

/** No division faults on a GPU. What one by zero gives is not specified. */
function divide(op: Instruction, b: Builder): Value {
  const [dividend, divisor] = op.sources(2);
  const isZero = b.compare('icmp eq', divisor, 0);
  const negates = op.type.isSigned ? b.compare('icmp eq', divisor, -1) : 'i1 false';
  const safe = b.select(b.apply('or', isZero, negates), constant(op.type.ir, 1), divisor);
  const result = b.apply(signed(op, op.name), dividend, safe);
  return b.select(isZero, constant(op.type.ir, -1), b.select(negates, b.apply('mul', result, -1), result));
}

function extreme(op: Instruction, b: Builder): Value {
  const chosen = b.intrinsic(signed(op, op.name), op.read(1), op.read(2));
  return op.has('relu') ? b.intrinsic('smax', chosen, 0) : chosen;
}

/** PTX's shifts go on to all zeros or all sign bits, where LLVM's are undefined. */
function shift(b: Builder, operator: string, value: Value, amount: Value, bits: number): Value {
  const shifted = b.apply(operator, value, b.resize(b.intrinsic('umin', amount, bits - 1), bits));
  return operator === 'ashr' ? shifted : b.select(b.compare('icmp ult', amount, bits), shifted, 0);
}

/** The position and the length of a bit field, and a mask of that many low bits. */
function bitField(op: Instruction, b: Builder, first: number): Value[] {
  const [position, length] = [first, first + 1].map((index) => b.apply('and', op.read(index, U32), 255));
  return [position, length, b.apply('xor', shift(b, 'shl', constant(op.type.ir, -1), length, op.type.bits), -1)];
}

function extractField(op: Instruction, b: Builder): Value {
  const { bits, isSigned } = op.type;
  const [position, length, mask] = bitField(op, b, 2);
  const moved = shift(b, isSigned ? 'ashr' : 'lshr', op.read(1), position, bits);
  if (!isSigned) return b.apply('and', moved, mask);
  const spare = b.intrinsic('usub.sat', constant('i32', bits), length);
  return shift(b, 'ashr', shift(b, 'shl', moved, spare, bits), spare, bits);
}

function insertField(op: Instruction, b: Builder): Value {
  const [position, , low] = bitField(op, b, 3);
  const [field, mask] = [op.read(1), low].map((value) => shift(b, 'shl', value, position, op.type.bits));
  return b.apply('or', b.apply('and', field, mask), b.apply('and', op.read(2), b.apply('xor', mask, -1)));
}

function makeMask(op: Instruction, b: Builder): Value {
  const [position, length] = op.sources(2).map((value) => (op.has('wrap') ? b.apply('and', value, 31) : value));
  return shift(b, 'shl', b.apply('xor', shift(b, 'shl', 'i32 -1', length, 32), -1), position, 32);
}

function extendLowBits(op: Instruction, b: Builder): Value {
  const [value, count] = op.sources(2);
  const spare = b.intrinsic('usub.sat', 'i32 32', op.has('wrap') ? b.apply('and', count, 31) : count);
  return shift(b, op.type.isSigned ? 'ashr' : 'lshr', shift(b, 'shl', value, spare, 32), spare, 32);
}

/** The position of the n-th set bit from a base, upwards or for a negative n downwards. */
function findSetBit(op: Instruction, b: Builder): Value {
  const [mask, base, offset] = op.sources(3);
  const isDownwards = b.compare('icmp slt', offset, 0);
  const mirrored = (position: Value): Value => b.select(isDownwards, b.apply('xor', position, 31), position);
  const start = mirrored(b.apply('and', base, 31));
  const ahead = b.apply('lshr', b.select(isDownwards, b.intrinsic('bitreverse', mask), mask), start);
  const candidates = b.select(b.compare('icmp eq', offset, 0), b.apply('and', ahead, 1), ahead);
  const wanted = b.intrinsic('umax', b.intrinsic('abs', offset, 'i1 false'), 1);
  // Finds the most low bits among which too few are set.
  const distance = [16, 8, 4, 2, 1].reduce((found: Value, step) => {
    const further = b.apply('add', found, step);
    const count = b.intrinsic('ctpop', b.apply('shl', candidates, b.apply('sub', 'i32 32', further)));
    return b.select(b.compare('icmp ult', count, wanted), further, found);
  }, 'i32 0');
  const hasEnough = b.compare('icmp uge', b.intrinsic('ctpop', candidates), wanted);
  return b.select(hasEnough, mirrored(b.apply('add', start, distance)), -1);
}

function findLeadingBit(op: Instruction, b: Builder): Value {
  const { bits, isSigned } = op.type;
  const [value] = op.sources(1);
  const magnitude = isSigned ? b.apply('xor', value, b.apply('ashr', value, bits - 1)) : value;
  const zeros = b.resize(b.intrinsic('ctlz', magnitude, 'i1 false'), 32);
  const found = op.has('shiftamt') ? zeros : b.apply('sub', constant('i32', bits - 1), zeros);
  return b.select(b.compare('icmp ne', magnitude, 0), found, -1);
}

/** Each bit of the table stands for one combination of the three inputs' bits. */
function lookUpLogic(op: Instruction, b: Builder): Value {
  const [x, y, z, table] = op.sources(4);
  const terms = Array.from({ length: 8 }, (_, entry) => {
    const inputs = [z, y, x].map((input, bit) => ((entry >> bit) & 1 ? input : b.apply('xor', input, -1)));
    return b.apply('and', b.resize(b.resize(b.apply('lshr', table, entry), 1), 32, true), ...inputs);
  });
  return b.apply('or', 'i32 0', ...terms);
}

/** For each mode of `prmt`, the four selectors that the two low bits of its operand choose among. */
const PERMUTATIONS: Record<string, string> = {
  f4e: '6543543243213210',
  b4e: '0123701267015670',
  rc8: '3333222211110000',
  ecl: '3333322232113210',
  ecr: '3210221011100000',
  rc16: '3232101032321010',
};
const PERMUTING_MODES = Object.keys(PERMUTATIONS).join(' ');

/** Each 4 bits of the selector choose one of 8 bytes, or its sign. */
function permuteBytes(op: Instruction, b: Builder): Value {
  const [low, high, control] = op.sources(3);
  const [pool, mode] = [b.pack([low, high], 32), op.oneOf(PERMUTING_MODES)];
  const pick = (whole: Value, index: Value, bits: number): Value =>
    b.resize(b.apply('lshr', whole, b.resize(b.apply('mul', b.apply('and', index, 64 / bits - 1), bits), 64)), bits);
  const selector = mode ? pick(`i64 ${BigInt(`0x${PERMUTATIONS[mode]}`)}`, control, 16) : control;
  const bytes = [0, 1, 2, 3].map((place) => {
    const choice = b.resize(b.part(selector, place, 4), 32);
    const byte = pick(pool, choice, 8);
    return b.select(b.part(choice, 3, 1), b.apply('ashr', byte, 7), byte);
  });
  return b.pack(bytes, 8);
}

function funnelShift(op: Instruction, b: Builder): Value {
  const [low, high, amount] = op.sources(3);
  const by = b.resize(op.has('clamp') ? b.intrinsic('umin', amount, 32) : b.apply('and', amount, 31), 64);
  const pair = b.pack([low, high], 32);
  return b.resize(op.has('l') ? b.apply('lshr', b.apply('shl', pair, by), 32) : b.apply('lshr', pair, by), 32);
}

/** The bytes or the halves of a word, from the lowest, each extended to 32 bits. */
function lanesOf(b: Builder, word: Value, bits: number, isSigned: boolean): Value[] {
  const lane = (index: number): Value => b.resize(b.part(word, index, bits), 32, isSigned);
  return Array.from({ length: 32 / bits }, (_, index) => lane(index));
}

function dotProduct(op: Instruction, b: Builder): Value {
  const [x, y, sum] = op.sources(3);
  const bytes = lanesOf(b, y, 8, op.type.isSigned).slice(op.name === 'dp2a' && op.has('hi') ? 2 : 0);
  const lanes = lanesOf(b, x, op.name === 'dp4a' ? 8 : 16, op.typeAt(0).isSigned);
  return b.apply('add', sum, ...lanes.map((lane, index) => b.apply('mul', lane, bytes[index])));
}

/** The video instructions, which work on 2 or 4 lanes of a word, and either pack the results or add them up. */
function video(op: Instruction, b: Builder): Value {
  // A selector, as in `a.b3210`.
  if (op.operands.some((operand) => operand.includes('.'))) throw new Unsupported();
  const [name, bits] = [op.name.slice(1, -1), 32 / Number(op.name.at(-1))];
  const [x, y, sum] = op.sources(3, U32);
  const others = lanesOf(b, y, bits, op.type.isSigned);
  const results = lanesOf(b, x, bits, op.typeAt(-2).isSigned).map((lane, index) => {
    const other = others[index];
    if (name === 'min' || name === 'max') return b.intrinsic(`s${name}`, lane, other);
    if (name === 'set') {
      return b.resize(b.compare(`icmp ${op.choice('eq ne lt le gt ge').replace(/^[lg]/, 's$&')}`, lane, other), 32);
    }
    const result = b.apply(name === 'add' || name === 'avrg' ? 'add' : 'sub', lane, other);
    if (name === 'absdiff') return b.intrinsic('abs', result, 'i1 false');
    if (name !== 'avrg') return result;
    return b.apply('ashr', b.apply('add', result, b.resize(b.compare('icmp sge', result, 0), 32)), 1);
  });
  if (op.has('add')) return b.apply('add', sum, ...results);
  return b.pack(op.has('sat') ? results.map((lane) => saturate(b, lane, bits, op.types[0].isSigned)) : results, bits);
}

/** Clamps a signed integer to the range of a narrower one. */
export function saturate(b: Builder, value: Value, bits: number, isSigned: boolean): Value {
  const type = value.split(' ')[0];
  const limit = 1n << BigInt(isSigned ? bits - 1 : bits);
  return b.intrinsic('smin', b.intrinsic('smax', value, `${type} ${isSigned ? -limit : 0}`), `${type} ${limit - 1n}`);
}

const VIDEO_NAMES = ['vadd', 'vsub', 'vavrg', 'vabsdiff', 'vmin', 'vmax', 'vset'];

/** The rows for instructions whose sources are integers, bits or predicates. */
export const INTEGER_INSTRUCTIONS: Row[] = [
  ['add sub addc subc', 'cc sat', (op, b) => withCarry(op, b, op.read(1), op.read(2))],
  ['mul mul24', 'lo hi wide', product],
  [
    'mad madc mad24',
    'lo hi wide cc sat',
    (op, b) => withCarry(op, b, product(op, b), op.read(3, op.has('wide') ? ptxType(`b${2 * op.type.bits}`) : op.type)),
  ],
  ['div rem', '', divide],
  ['min max', 'relu', extreme],
  ['abs', '', (op, b) => b.intrinsic('abs', op.read(1), 'i1 false')],
  ['neg', '', (op, b) => b.apply('mul', op.read(1), -1)],
  [
    'sad',
    '',
    (op, b) => {
      const [larger, smaller] = ['max', 'min'].map((name) => b.intrinsic(signed(op, name), op.read(1), op.read(2)));
      return b.apply('add', op.read(3), b.apply('sub', larger, smaller));
    },
  ],
  ['dp4a dp2a', 'lo hi', dotProduct],
  [VIDEO_NAMES.flatMap((name) => [`${name}2`, `${name}4`]).join(' '), 'add sat eq ne lt le gt ge', video],
  ['and or xor', '', (op, b) => b.apply(op.name, op.read(1), op.read(2))],
  ['not', '', (op, b) => b.apply('xor', op.read(1), -1)],
  ['cnot', '', (op, b) => b.resize(b.compare('icmp eq', op.read(1), 0), 32)],
  ['lop3', '', lookUpLogic],
  ['shl', '', (op, b) => shift(b, 'shl', op.read(1), op.read(2, U32), op.type.bits)],
  ['shr', '', (op, b) => shift(b, op.type.isSigned ? 'ashr' : 'lshr', op.read(1), op.read(2, U32), op.type.bits)],
  ['shf', 'l r wrap clamp', funnelShift],
  ['prmt', PERMUTING_MODES, permuteBytes],
  ['popc', '', (op, b) => b.intrinsic('ctpop', op.read(1))],
  ['clz', '', (op, b) => b.intrinsic('ctlz', op.read(1), 'i1 false')],
  ['brev', '', (op, b) => b.intrinsic('bitreverse', op.read(1))],
  ['bfind', 'shiftamt', findLeadingBit],
  ['fns', '', findSetBit],
  ['szext', 'clamp wrap', extendLowBits],
  ['bmsk', 'clamp wrap', makeMask],
  ['bfe', '', extractField],
  ['bfi', '', insertField],
];
