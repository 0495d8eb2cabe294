// PTX's instructions by which threads work together. Each becomes the intrinsic that ../intrinsics.ts lowers.
import type { Builder, Value } from './builder';
import { type Instruction, PREDICATE, type Row, U32, Unsupported } from './instruction';

/** Writes the first operand, and the predicate after its `|` if it has one. */
function writePair(op: Instruction, value: Value, predicate: () => Value): void {
  const [register, flag] = op.operands[0].split('|');
  if (flag !== undefined) op.write(flag, predicate());
  op.write(register, value);
}

/** Whether the lane that a shuffle names lies within its segment. */
function isInRange(b: Builder, mode: string, operand: Value, bounds: Value): Value {
  const lane = b.call('i32', 'nvvm.read.ptx.sreg.laneid');
  const [offset, segment] = [operand, b.apply('lshr', bounds, 8)].map((value) => b.apply('and', value, 31));
  const withinSegment = (low: Value): Value =>
    b.apply('or', b.apply('and', lane, segment), b.apply('and', low, b.apply('xor', segment, 31)));
  const operator = { up: 'sub', down: 'add', bfly: 'xor' }[mode];
  const source = operator ? b.apply(operator, lane, offset) : withinSegment(offset);
  return b.compare(mode === 'up' ? 'icmp sge' : 'icmp sle', source, withinSegment(bounds));
}

function shuffle(op: Instruction, b: Builder): void {
  const mode = op.require(op.oneOf('up down bfly idx'));
  const [value, operand, bounds, mask] = op.sources(4);
  const result = b.call('i32', `nvvm.shfl.sync.${mode}.i32`, mask, value, operand, bounds);
  writePair(op, result, () => isInRange(b, mode, operand, bounds));
}

function match(op: Instruction, b: Builder): Value | void {
  const operands = [op.read(2, U32), op.read(1)];
  if (op.has('any')) return b.call('i32', `nvvm.match.any.sync.${op.type.ir}`, ...operands);
  const pair = b.call('{ i32, i1 }', `nvvm.match.all.sync.${op.type.ir}p`, ...operands);
  writePair(op, b.add('i32', `extractvalue ${pair}, 0`), () => b.add('i1', `extractvalue ${pair}, 1`));
}

/** The leader is the lowest lane that takes part. */
function elect(op: Instruction, b: Builder): void {
  const leader = b.intrinsic('cttz', b.call('i32', 'nvvm.vote.ballot.sync', op.read(1), 'i1 true'), 'i1 false');
  writePair(op, leader, () => b.compare('icmp eq', leader, b.call('i32', 'nvvm.read.ptx.sreg.laneid')));
}

function reduce(op: Instruction, b: Builder): Value {
  if (op.type.isFloat) throw new Unsupported();
  const name = op.require(op.oneOf('add min max and or xor'));
  return b.call(
    'i32',
    `nvvm.redux.sync.${/min|max/.test(name) && !op.type.isSigned ? 'u' : ''}${name}`,
    ...op.sources(2),
  );
}

/** A barrier for only some of a group's threads has one operand more, and is refused. */
function barrier(op: Instruction, b: Builder): Value | void {
  if (op.has('warp')) return void b.call('void', 'nvvm.bar.warp.sync', op.read(0));
  const reduction = op.oneOf('popc and or');
  if (op.operands.length !== (reduction ? 3 : 1)) throw new Unsupported();
  if (reduction) return b.call('i32', `nvvm.barrier0.${reduction}`, b.resize(op.read(2, PREDICATE), 32));
  b.call('void', 'nvvm.barrier0');
}

/** The rows for barriers, warp operations and leaving the kernel. */
export const THREAD_INSTRUCTIONS: Row[] = [
  ['bar barrier', 'cta sync aligned warp red popc and or', barrier],
  ['shfl', 'sync up down bfly idx', shuffle],
  [
    'vote',
    'sync all any uni ballot',
    (op, b) => {
      const name = `nvvm.vote.${op.require(op.oneOf('all any uni ballot'))}.sync`;
      return b.call(op.type.ir, name, op.read(2, U32), op.read(1, PREDICATE));
    },
  ],
  ['match', 'sync any all', match],
  ['elect', 'sync', elect],
  ['redux', 'sync add min max and or xor', reduce],
  ['activemask', '', (_, b) => b.call('i32', 'nvvm.activemask')],
  ['nanosleep', '', (op, b) => void b.call('void', 'nvvm.nanosleep', op.read(0))],
  ['exit', '', (_, b) => void b.call('void', 'nvvm.exit')],
  ['trap brkpt', '', (_, b) => void b.call('void', 'llvm.trap')],
];
