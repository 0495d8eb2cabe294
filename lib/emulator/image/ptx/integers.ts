// PTX's instructions on integers and bits.
import { type Builder, constant, type Value } from './builder';
import { type Instruction, PREDICATE, ptxType, type Row, U32, Unsupported } from './instruction';

const signed = (op: Instruction, name: string): string => `${op.type.isSigned ? 's' : 'u'}${name}`;

/** The low half, the high half or the whole of a product, as the modifier says. */
function product(op: Instruction, b: Builder): Value {
  const { bits, isSigned } = op.type;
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

const joined = (b: Builder, low: Value, high: Value): Value =>
  b.apply('or', b.resize(low, 64), b.apply('shl', b.resize(high, 64), 32));

/** Each 4 bits of the selector choose one of 8 bytes, or its sign. */
function permuteBytes(op: Instruction, b: Builder): Value {
  const [low, high, selector] = op.sources(3);
  const pool = joined(b, low, high);
  const bytes = [0, 1, 2, 3].map((place) => {
    const choice = b.apply('lshr', selector, 4 * place);
    const byte = b.resize(b.apply('lshr', pool, b.resize(b.apply('shl', b.apply('and', choice, 7), 3), 64)), 8);
    const chosen = b.select(b.resize(b.apply('lshr', choice, 3), 1), b.apply('ashr', byte, 7), byte);
    return b.apply('shl', b.resize(chosen, 32), 8 * place);
  });
  return b.apply('or', 'i32 0', ...bytes);
}

function funnelShift(op: Instruction, b: Builder): Value {
  const [low, high, amount] = op.sources(3);
  const by = b.resize(op.has('clamp') ? b.intrinsic('umin', amount, 32) : b.apply('and', amount, 31), 64);
  const pair = joined(b, low, high);
  return b.resize(op.has('l') ? b.apply('lshr', b.apply('shl', pair, by), 32) : b.apply('lshr', pair, by), 32);
}

/** The bytes or the halves of a word, from the lowest, each extended to 32 bits. */
function lanesOf(b: Builder, word: Value, bits: number, isSigned: boolean): Value[] {
  const lane = (index: number): Value => b.resize(b.resize(b.apply('lshr', word, index * bits), bits), 32, isSigned);
  return Array.from({ length: 32 / bits }, (_, index) => lane(index));
}

function dotProduct(op: Instruction, b: Builder): Value {
  const [x, y, sum] = op.sources(3);
  const bytes = lanesOf(b, y, 8, op.type.isSigned).slice(op.has('hi') ? 2 : 0);
  const lanes = lanesOf(b, x, op.name === 'dp4a' ? 8 : 16, op.types[0].isSigned);
  return b.apply('add', sum, ...lanes.map((lane, index) => b.apply('mul', lane, bytes[index])));
}

/** The video instructions, which work on 2 or 4 lanes of a word, and either pack the results or add them up. */
function video(op: Instruction, b: Builder): Value {
  if (op.types.length !== 3) throw new Unsupported();
  const [name, bits] = [op.name.slice(1, -1), 32 / Number(op.name.at(-1))];
  const [x, y, sum] = op.sources(3);
  const others = lanesOf(b, y, bits, op.types[2].isSigned);
  const results = lanesOf(b, x, bits, op.types[1].isSigned).map((lane, index) => {
    if (name === 'min' || name === 'max') return b.intrinsic(`s${name}`, lane, others[index]);
    const result = b.apply(name === 'add' ? 'add' : 'sub', lane, others[index]);
    return name === 'absdiff' ? b.intrinsic('abs', result, 'i1 false') : result;
  });
  if (op.has('add')) return b.apply('add', sum, ...results);
  const fitted = results.map((lane) =>
    b.resize(op.has('sat') ? saturate(b, lane, bits, op.types[0].isSigned) : lane, bits),
  );
  return b.apply('or', 'i32 0', ...fitted.map((lane, index) => b.apply('shl', b.resize(lane, 32), index * bits)));
}

/** Clamps a signed integer to the range of a narrower one. */
export function saturate(b: Builder, value: Value, bits: number, isSigned: boolean): Value {
  const type = value.split(' ')[0];
  const limit = 1n << BigInt(isSigned ? bits - 1 : bits);
  return b.intrinsic('smin', b.intrinsic('smax', value, `${type} ${isSigned ? -limit : 0}`), `${type} ${limit - 1n}`);
}

/** The rows for instructions whose sources are integers, bits or predicates. */
export const INTEGER_INSTRUCTIONS: Row[] = [
  ['add sub addc subc', 'cc sat', (op, b) => withCarry(op, b, op.read(1), op.read(2))],
  ['mul mul24', 'lo hi wide', product],
  [
    'mad madc mad24',
    'lo hi wide cc',
    (op, b) => withCarry(op, b, product(op, b), op.read(3, op.has('wide') ? ptxType(`b${2 * op.type.bits}`) : op.type)),
  ],
  ['div rem', '', (op, b) => b.apply(signed(op, op.name), op.read(1), op.read(2))],
  ['min max', '', (op, b) => b.intrinsic(signed(op, op.name), op.read(1), op.read(2))],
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
  ['vadd2 vadd4 vsub2 vsub4 vabsdiff2 vabsdiff4 vmin2 vmin4 vmax2 vmax4', 'add sat', video],
  ['and or xor', '', (op, b) => b.apply(op.name, op.read(1), op.read(2))],
  ['not', '', (op, b) => b.apply('xor', op.read(1), -1)],
  ['cnot', '', (op, b) => b.resize(b.compare('icmp eq', op.read(1), 0), 32)],
  ['lop3', '', lookUpLogic],
  ['shl', '', (op, b) => shift(b, 'shl', op.read(1), op.read(2, U32), op.type.bits)],
  ['shr', '', (op, b) => shift(b, op.type.isSigned ? 'ashr' : 'lshr', op.read(1), op.read(2, U32), op.type.bits)],
  ['shf', 'l r wrap clamp', funnelShift],
  ['prmt', '', permuteBytes],
  ['popc', '', (op, b) => b.intrinsic('ctpop', op.read(1))],
  ['clz', '', (op, b) => b.intrinsic('ctlz', op.read(1), 'i1 false')],
  ['brev', '', (op, b) => b.intrinsic('bitreverse', op.read(1))],
  ['bfind', 'shiftamt', findLeadingBit],
  ['bmsk', 'clamp wrap', makeMask],
  ['bfe', '', extractField],
  ['bfi', '', insertField],
];

const UNSIGNED_COMPARISONS: Record<string, string | undefined> = { lo: 'ult', ls: 'ule', hi: 'ugt', hs: 'uge' };
const COMPARISONS = 'eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan';

function comparisonOf(op: Instruction): string {
  const name = op.require(op.oneOf(COMPARISONS));
  if (!op.type.isFloat) return `icmp ${UNSIGNED_COMPARISONS[name] ?? (/eq|ne/.test(name) ? name : signed(op, name))}`;
  return `fcmp ${{ num: 'ord', nan: 'uno' }[name] ?? (name.length === 3 ? `u${name.slice(0, 2)}` : `o${name}`)}`;
}

/** `setp` writes the outcome, and after a `|` its opposite. `set` writes it as all ones, or as 1.0. */
function compare(op: Instruction, b: Builder): Value | void {
  if (op.type.name.endsWith('x2')) throw new Unsupported();
  const outcome = b.compare(comparisonOf(op), op.read(1), op.read(2));
  const operator = op.oneOf('and or xor');
  const combined = (value: Value): Value => (operator ? b.apply(operator, value, op.read(3, PREDICATE)) : value);
  if (op.name === 'set') return b.cast(op.types[0].isFloat ? 'uitofp' : 'sext', combined(outcome), op.types[0].ir);
  const outcomes = [outcome, b.apply('xor', outcome, 1)].map(combined);
  op.operands[0].split('|').forEach((register, index) => op.write(register, outcomes[index]));
}

/** With a vector on either side, `mov` packs or unpacks its elements, from the lowest bits. */
function move(op: Instruction, b: Builder): Value | void {
  const [destinations, sources] = [op.elements(0), op.elements(1)];
  if (destinations.length === 1 && sources.length === 1) return op.read(1);
  const part = ptxType(`b${op.type.bits / Math.max(destinations.length, sources.length)}`);
  const placed = (source: string, index: number): Value =>
    b.apply('shl', b.resize(op.read(source, part), op.type.bits), index * part.bits);
  if (sources.length > 1) return b.apply('or', constant(op.type.ir, 0), ...sources.map(placed));
  const whole = op.read(1);
  destinations.forEach((each, index) => op.write(each, b.resize(b.apply('lshr', whole, index * part.bits), part.bits)));
}

/** The rows for instructions that compare, choose or move values of any type. */
export const MOVING_INSTRUCTIONS: Row[] = [
  ['mov', '', move],
  ['setp set', `${COMPARISONS} and or xor ftz`, compare],
  ['selp', '', (op, b) => b.select(op.read(3, PREDICATE), op.read(1), op.read(2))],
  [
    'slct',
    'ftz',
    (op, b) => {
      const isFirst = b.compare(op.type.isFloat ? 'fcmp oge' : 'icmp sge', op.read(3), 0);
      return b.select(isFirst, op.read(1, op.types[0]), op.read(2, op.types[0]));
    },
  ],
];
