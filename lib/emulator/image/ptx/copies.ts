// PTX's asynchronous copies, and the barriers in shared memory by which threads wait for them and for each other.
import type { Builder, Value } from './builder';
import type { Instruction, Row } from './instruction';
import { HINTS, ignore, SCOPES, SEMANTICS, SPACES } from './memory';
import { U32, U64 } from './types';

/**
 * The lowest bit of each field of an mbarrier: the arrivals that are still due, those that each phase expects, the
 * phase, and the bytes of copies that are still due.
 */
const [DUE, EXPECTED, PHASE, BYTES] = [1, 2 ** 20, 2 ** 40, 2 ** 41];

const countAt = (op: Instruction, b: Builder, index: number): Value => b.resize(op.bits(index, U32), 64);

/**
 * Adds to a barrier's fields, starts its next phase if nothing is due any more, and returns what it was. A group runs on
 * one core, so nothing comes between the two steps.
 */
function changeBarrier(b: Builder, barrier: Value, change: Value): Value {
  const old = b.add('i64', `atomicrmw add ${barrier}, ${change} release`);
  const now = b.apply('add', old, change);
  const isComplete = b.compare('icmp eq', b.apply('and', now, EXPECTED - 1 - BYTES), 0);
  const nextPhase = b.apply('or', b.resize(b.part(now, 1, 20), 64), PHASE);
  b.add('i64', `atomicrmw xor ${barrier}, ${b.select(isComplete, nextPhase, 0)} monotonic`);
  return old;
}

function arrive(op: Instruction, b: Builder): Value {
  const given = op.operands.length > 2 ? countAt(op, b, 2) : 'i64 1';
  const [count, bytes] = op.has('expect_tx') ? ['i64 1', given] : [given, 'i64 0'];
  const arrivals = b.apply('mul', count, op.has('arrive_drop') ? DUE + EXPECTED : DUE);
  return changeBarrier(b, op.address(1), b.apply('sub', b.apply('mul', bytes, BYTES), arrivals));
}

function memoryBarrier(op: Instruction, b: Builder): Value | void {
  const action = op.choice('init inval arrive arrive_drop expect_tx complete_tx test_wait try_wait pending_count');
  if (action === 'inval') return ignore(op);
  if (action.startsWith('arrive')) return arrive(op, b);
  if (action === 'pending_count') return b.part(op.bits(1, U64), 0, 20);
  if (action === 'init') {
    return void b.add('void', `store ${b.apply('mul', countAt(op, b, 1), DUE + EXPECTED)}, ${op.address(0)}, align 8`);
  }
  if (action.endsWith('_tx')) {
    const change = b.apply('mul', countAt(op, b, 1), action === 'expect_tx' ? BYTES : -BYTES);
    return void changeBarrier(b, op.address(0), change);
  }
  const waitedFor = op.has('parity') ? b.apply('mul', countAt(op, b, 2), PHASE) : op.bits(2, U64);
  // A limit on the wait may follow.
  if (op.operands.length > 3) op.operand(3);
  const now = b.add('i64', `load atomic i64, ${op.address(1)} acquire, align 8`);
  return b.compare('icmp ne', b.apply('and', b.apply('xor', now, waitedFor), PHASE), 0);
}

/** A bulk copy is made at once, which is the earliest that a GPU could. */
function copyInBulk(op: Instruction, b: Builder): void {
  if (op.oneOf('commit_group wait_group prefetch')) return ignore(op);
  const spaces = op.modifiers.filter((modifier) => /^(shared|global)/.test(modifier));
  const [destination, source] = [0, 1].map((index) => op.address(index, spaces[index] !== 'global'));
  b.call('void', 'llvm.memcpy.p0.p0.i64', destination, source, countAt(op, b, 2), 'i1 false');
  if (!op.has('bulk_group')) changeBarrier(b, op.address(3), b.apply('mul', countAt(op, b, 2), -BYTES));
}

/** The driver holds the data of a copy back until the thread waits for it, or has a barrier wait for it. */
function copy(op: Instruction, b: Builder): void {
  if (op.has('bulk')) return copyInBulk(op, b);
  if (op.has('commit_group')) return void b.call('void', 'nvvm.cp.async.commit.group');
  if (op.has('wait_group')) return void b.call('void', 'nvvm.cp.async.wait.group', op.bits(0, U32));
  if (op.oneOf('wait_all mbarrier')) {
    b.call('void', 'nvvm.cp.async.wait.all');
    if (op.has('mbarrier')) changeBarrier(b, op.address(0), `i64 ${op.has('noinc') ? -DUE : 0}`);
    return;
  }
  // A fourth operand says how many bytes to read, or whether to read none. Zeros stand for the rest.
  const [size, fourth] = [op.bits(2, U32), op.scope.find(op.operands[3] ?? '')];
  const isFlag = fourth?.kind === 'register' && fourth.bits === 1;
  const given = op.operands.length > 3 ? op.bits(3, isFlag ? { ...U32, bits: 1 } : U32) : size;
  const read = isFlag ? b.select(given, 'i32 0', size) : given;
  b.call('void', 'nvvm.cp.async.ca.shared.global', op.address(0), op.address(1, false), read, size);
}

const COPY_FORMS = 'commit_group wait_group wait_all mbarrier arrive noinc bulk bulk_group read prefetch L2';
const BARRIER_FORMS = 'init inval arrive arrive_drop noComplete expect_tx complete_tx test_wait try_wait parity';

/** The rows for `cp.async` and `mbarrier`. */
export const COPYING_INSTRUCTIONS: Row[] = [
  ['cp', `async ${SPACES} ${HINTS} ${COPY_FORMS} mbarrier::complete_tx::bytes`, copy],
  ['mbarrier', `${SPACES} ${SCOPES} ${SEMANTICS} ${BARRIER_FORMS} pending_count`, memoryBarrier],
];
