// PTX's instructions on memory. Hints to the caches change nothing here.
import type { Builder, Value } from './builder';
import { type Instruction, type Row, U32, U64 } from './instruction';

const SPACES = 'global shared shared::cta const local';
const SCOPES = 'cta gpu sys';
const HINTS = 'ca cg cs lu cv wb wt nc weak L1::\\w+ L2::\\w+';
const ORDERINGS: Record<string, string> = {
  relaxed: 'monotonic',
  acquire: 'acquire',
  release: 'release',
  acq_rel: 'acq_rel',
};
const SEMANTICS = Object.keys(ORDERINGS).join(' ');
const ACCESS = `${SPACES} ${SCOPES} ${HINTS} ${SEMANTICS} volatile mmio v2 v4`;
const ATOMICS: Record<string, string | undefined> = { exch: 'xchg', inc: 'uinc_wrap', dec: 'udec_wrap' };

/** The words that go before an access's operands, and those that go after them. */
function manner(op: Instruction, count: number): [string, string] {
  const ordering = op.oneOf(SEMANTICS);
  const alignment = `, align ${(count * op.type.bits) / 8}`;
  if (ordering && count === 1) return ['atomic ', ` ${ORDERINGS[ordering]}${alignment}`];
  // A load that goes round the first cache, and that the compiler must repeat, is how older code polls a flag.
  const polls = op.name === 'ld' && op.has('cg') && op.isVolatile;
  return [ordering || polls || op.oneOf('volatile cv') ? 'volatile ' : '', alignment];
}

function load(op: Instruction, b: Builder): void {
  const registers = op.elements(0);
  const [before, after] = manner(op, registers.length);
  const type = registers.length > 1 ? `<${registers.length} x ${op.type.ir}>` : op.type.ir;
  const value = b.add(type, `load ${before}${type}, ${op.address(1)}${after}`);
  const element = (index: number): Value => b.add(op.type.ir, `extractelement ${value}, i32 ${index}`);
  registers.forEach((register, index) => op.write(register, registers.length > 1 ? element(index) : value));
}

function store(op: Instruction, b: Builder): void {
  const values = op.elements(1).map((element) => op.read(element));
  const [before, after] = manner(op, values.length);
  const type = `<${values.length} x ${op.type.ir}>`;
  const insert = (vector: Value, value: Value, index: number): Value =>
    b.add(type, `insertelement ${vector}, ${value}, i32 ${index}`);
  const value = values.length > 1 ? values.reduce(insert, `${type} poison`) : values[0];
  b.add('void', `store ${before}${value}, ${op.address(0)}${after}`);
}

/** `red` is `atom` without a result. */
function atomic(op: Instruction, b: Builder): Value | void {
  const first = op.name === 'atom' ? 1 : 0;
  const name = op.require(op.oneOf('add and or xor min max inc dec exch cas'));
  const ordering = ORDERINGS[op.oneOf(SEMANTICS) ?? 'relaxed'];
  const operands = `${op.address(first)}, ${op.read(first + 1)}`;
  if (name === 'cas') {
    const pair = b.add(`{ ${op.type.ir}, i1 }`, `cmpxchg ${operands}, ${op.read(3)} ${ordering} monotonic`);
    return b.add(op.type.ir, `extractvalue ${pair}, 0`);
  }
  const prefix = op.type.isFloat ? 'f' : /min|max/.test(name) && !op.type.isSigned ? 'u' : '';
  const old = b.add(op.type.ir, `atomicrmw ${ATOMICS[name] ?? prefix + name} ${operands} ${ordering}`);
  if (op.name === 'atom') return old;
}

/** An asynchronous copy is made at once, so there is never one to wait for. A short source is padded with zeros. */
function copyAsynchronously(op: Instruction, b: Builder): void {
  if (op.oneOf('commit_group wait_group wait_all mbarrier')) return;
  const [destination, size] = [op.address(0), op.read(2, U32)];
  const copied = op.operands.length > 3 && !op.has('L2::cache_hint') ? op.read(3, U32) : size;
  const rest = b.add('ptr', `getelementptr i8, ${destination}, ${copied}`);
  b.call('void', 'llvm.memcpy.p0.p0.i32', destination, op.address(1, false), copied, 'i1 false');
  b.call('void', 'llvm.memset.p0.i32', rest, 'i8 0', b.apply('sub', size, copied), 'i1 false');
}

/**
 * A barrier in shared memory. Its low word counts the arrivals that are still due, its high word those that each phase
 * expects, and its highest bit is the phase. A group runs on one core, so nothing comes between the steps of an update.
 */
function memoryBarrier(op: Instruction, b: Builder): Value | void {
  const PHASE = `i64 ${1n << 63n}`;
  if (op.has('inval')) return;
  if (op.has('init')) {
    const count = b.resize(op.read(1, U32), 64);
    return void b.add('void', `store ${b.apply('or', count, b.apply('shl', count, 32))}, ${op.address(0)}, align 8`);
  }
  const address = op.address(1);
  if (op.oneOf('test_wait try_wait')) {
    const waitedFor = op.has('parity') ? b.apply('shl', b.resize(op.read(2, U32), 64), 63) : op.read(2, U64);
    const now = b.add('i64', `load atomic i64, ${address} acquire, align 8`);
    return b.compare('icmp slt', b.apply('xor', now, waitedFor), 0);
  }
  const count = op.operands.length > 2 ? b.resize(op.read(2, U32), 64) : 'i64 1';
  const change = op.has('arrive_drop') ? b.apply('or', count, b.apply('shl', count, 32)) : count;
  const old = b.add('i64', `atomicrmw sub ${address}, ${change} release`);
  const left = b.apply('sub', old, change);
  const nextPhase = b.apply('or', b.apply('and', b.apply('lshr', left, 32), 0x7fffffff), PHASE);
  const isLast = b.compare('icmp eq', b.resize(left, 32), 0);
  b.add('i64', `atomicrmw add ${address}, ${b.select(isLast, nextPhase, 0)} monotonic`);
  return old;
}

/** Every space has the same addresses here, but one in shared memory may have been cut to 32 bits. */
function convertAddress(op: Instruction, b: Builder): Value {
  if (op.has('to') || !op.oneOf('shared shared::cta')) return op.read(1);
  return b.cast('ptrtoint', b.call('ptr', 'emulator.shared', op.read(1, U32)), 'i64');
}

/** The rows for loads, stores, atomics, fences and addresses. */
export const MEMORY_INSTRUCTIONS: Row[] = [
  ['ld ldu', ACCESS, load],
  ['st', ACCESS, store],
  ['atom red', `${SPACES} ${SCOPES} ${SEMANTICS} add and or xor min max inc dec exch cas noftz`, atomic],
  ['prefetch prefetchu', `${SPACES} L1 L2 ${HINTS}`, () => {}],
  [
    'membar fence',
    `${SCOPES} gl sc acq_rel acquire release`,
    (op, b) => void b.call('void', `nvvm.membar.${op.has('cta') ? 'cta' : 'gl'}`),
  ],
  ['cp', `async ${SPACES} ${HINTS} commit_group wait_group wait_all mbarrier arrive`, copyAsynchronously],
  [
    'mbarrier',
    `${SPACES} cta ${SEMANTICS} init inval arrive arrive_drop noComplete test_wait try_wait parity`,
    memoryBarrier,
  ],
  ['cvta', `to ${SPACES}`, convertAddress],
  [
    'isspacep',
    SPACES,
    (op, b) =>
      b.call('i1', `nvvm.isspacep.${op.modifiers[0].split('::')[0]}`, b.cast('inttoptr', op.read(1, U64), 'ptr')),
  ],
];
