// PTX's instructions by which threads work together. Each becomes the intrinsic that ../intrinsics.ts lowers.
import type { Builder, Value } from './builder';
import type { Instruction, Row } from './instruction';
import { ignore } from './memory';
import { Unsupported } from './syntax';
import { PREDICATE, U32 } from './types';

/** Writes the first operand, and the predicate after its `|` if it has one. */
function writePair(op: Instruction, value: Value, predicate: () => Value): void {
  const [register, flag] = op.operand(0).split('|');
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
  const mode = op.choice('up down bfly idx');
  const [value, operand, bounds, mask] = op.sources(4, U32);
  const result = b.call('i32', `nvvm.shfl.sync.${mode}.i32`, mask, value, operand, bounds);
  writePair(op, result, () => isInRange(b, mode, operand, bounds));
}

function match(op: Instruction, b: Builder): Value | void {
  const operands = [op.read(2, U32), b.resize(op.bits(1), 64)];
  if (op.has('any')) return b.call('i32', 'nvvm.match.any.sync.i64', ...operands);
  const pair = b.call('{ i32, i1 }', 'nvvm.match.all.sync.i64p', ...operands);
  writePair(op, b.add('i32', `extractvalue ${pair}, 0`), () => b.add('i1', `extractvalue ${pair}, 1`));
}

/** The leader is the lowest lane that takes part. */
function elect(op: Instruction, b: Builder): void {
  const leader = b.intrinsic('cttz', b.call('i32', 'nvvm.vote.ballot.sync', op.read(1, U32), 'i1 true'), 'i1 false');
  writePair(op, leader, () => b.compare('icmp eq', leader, b.call('i32', 'nvvm.read.ptx.sreg.laneid')));
}

function reduce(op: Instruction, b: Builder): Value {
  if (op.type.isFloat) throw new Unsupported();
  const name = op.choice('add min max and or xor');
  return b.call(
    'i32',
    `nvvm.redux.sync.${/min|max/.test(name) && !op.type.isSigned ? 'u' : ''}${name}`,
    ...op.sources(2, U32),
  );
}

/** A barrier with a count is for that many threads. One without is for the whole group, whatever its number. */
function barrier(op: Instruction, b: Builder): Value | void {
  if (op.has('warp')) return void b.call('void', 'nvvm.bar.warp.sync', op.read(0, U32));
  const reduction = op.choice('sync arrive red') === 'red' ? op.choice('popc and or') : null;
  const [first, last] = reduction ? [1, op.operands.length - 2] : [0, op.operands.length - 1];
  const operands = [op.read(first, U32), ...(last > first || op.has('arrive') ? [op.read(first + 1, U32)] : [])];
  const threads = operands.length > 1 ? 'count' : 'all';
  if (!reduction) return void b.call('void', `nvvm.barrier.cta.${op.choice('sync arrive')}.${threads}`, ...operands);
  const flag = op.read(first + operands.length, PREDICATE);
  return b.call(reduction === 'popc' ? 'i32' : 'i1', `nvvm.barrier.cta.red.${reduction}.${threads}`, ...operands, flag);
}

/** Without `.sync`, which only old code leaves out, the lanes that are active take part. */
function vote(op: Instruction, b: Builder): Value {
  const mode = op.choice('all any uni ballot');
  const mask = op.has('sync') ? op.read(2, U32) : b.call('i32', 'nvvm.activemask');
  return b.call(mode === 'ballot' ? 'i32' : 'i1', `nvvm.vote.${mode}.sync`, mask, op.read(1, PREDICATE));
}

/** The rows for barriers, warp operations and leaving the kernel. */
export const THREAD_INSTRUCTIONS: Row[] = [
  ['bar barrier', 'cta sync arrive aligned warp red popc and or', barrier],
  ['shfl', 'sync up down bfly idx', shuffle],
  ['vote', 'sync all any uni ballot', vote],
  ['match', 'sync any all', match],
  ['elect', 'sync', elect],
  ['redux', 'sync add min max and or xor', reduce],
  ['activemask', '', (_, b) => b.call('i32', 'nvvm.activemask')],
  ['nanosleep', '', (op, b) => void b.call('void', 'nvvm.nanosleep', op.read(0, U32))],
  ['trap brkpt', '', (_, b) => void b.call('void', 'llvm.trap')],
  // A kernel starts only when those before it have ended, registers have no limit, and nothing is profiled.
  ['griddepcontrol setmaxnreg pmevent', 'launch_dependents wait inc dec sync aligned mask', ignore],
];
