// PTX's instructions on memory. Hints to the caches change nothing here.
import type { Builder, Value } from './builder';
import type { Instruction, Row } from './instruction';
import { integerOf, Malformed } from './syntax';
import { ptxType, type PtxType, U32, U64 } from './types';

/** No launch has clusters here, so each group is a cluster of its own. */
export const SPACES = 'global shared shared::cta shared::cluster const local param param::entry param::func';
export const SCOPES = 'cta cluster gpu sys';
export const HINTS = 'ca cg cs lu cv wb wt nc weak L1::\\w+ L2::\\w+';

const ORDERINGS: Record<string, string> = {
  relaxed: 'monotonic',
  acquire: 'acquire',
  release: 'release',
  acq_rel: 'acq_rel',
};
export const SEMANTICS = Object.keys(ORDERINGS).join(' ');

const ACCESS = `${SPACES} ${SCOPES} ${HINTS} ${SEMANTICS} volatile mmio v2 v4 v8`;
const UPDATES = 'add and or xor min max inc dec exch cas';
const ATOMICS: Record<string, string | undefined> = { exch: 'xchg', inc: 'uinc_wrap', dec: 'udec_wrap' };
const HALVES: Record<string, string | undefined> = { f16: 'half', bf16: 'bfloat' };

const lengthOf = (op: Instruction): number => Number(op.oneOf('v2 v4 v8')?.[1] ?? 1);

/** The IR type of a value in memory. */
function storedType(type: PtxType): string {
  if (type.bits < 8) throw new Malformed(`memory cannot hold a .${type.name}`);
  return type.element ? `<2 x ${storedType(type.element)}>` : type.bits < 32 ? `i${type.bits}` : type.ir;
}

/** The type of an access, the words that go before it, and those that go after its operands. */
function mannerOf(op: Instruction): { element: string; type: string; before: string; after: string } {
  const [length, ordering] = [lengthOf(op), op.oneOf(`relaxed ${op.name === 'st' ? 'release' : 'acquire'}`)];
  const element = storedType(op.type.element ? ptxType(`b${op.type.bits}`) : op.type);
  const [type, after] = [length > 1 ? `<${length} x ${element}>` : element, `, align ${(length * op.type.bits) / 8}`];
  if (ordering && length === 1) return { element, type, before: 'atomic ', after: ` ${ORDERINGS[ordering]}${after}` };
  // A load that goes round the first cache, and that the compiler must repeat, is how older code polls a flag.
  const polls = op.name === 'ld' && op.has('cg') && op.isVolatile;
  return { element, type, before: ordering || polls || op.oneOf('volatile cv') ? 'volatile ' : '', after };
}

function load(op: Instruction, b: Builder): void {
  const { element, type, before, after } = mannerOf(op);
  const value = b.add(type, `load ${before}${type}, ${op.address(1)}${after}`);
  op.elements(0, lengthOf(op)).forEach((register, index) => {
    const own = type === element ? value : b.add(element, `extractelement ${value}, i32 ${index}`);
    op.write(register, b.cast('bitcast', own, `i${op.type.bits}`));
  });
}

function store(op: Instruction, b: Builder): void {
  const { element, type, before, after } = mannerOf(op);
  const values = op.elements(1, lengthOf(op)).map((source) => b.cast('bitcast', op.bits(source), element));
  const insert = (vector: Value, value: Value, index: number): Value =>
    b.add(type, `insertelement ${vector}, ${value}, i32 ${index}`);
  const value = type === element ? values[0] : values.reduce(insert, `${type} poison`);
  b.add('void', `store ${before}${value}, ${op.address(0)}${after}`);
}

/** Updates one value, and returns the bits that it had. */
function update(op: Instruction, b: Builder, pointer: Value, operand: Value): Value {
  const { isFloat, isSigned, bits, element } = op.type;
  const [name, ordering] = [op.choice(UPDATES), ORDERINGS[op.oneOf(SEMANTICS) ?? 'relaxed']];
  if (bits < 16 || (isFloat && !/add|min|max/.test(name))) throw new Malformed(`it cannot take a .${op.type.name}`);
  if (name === 'cas') {
    const pair = b.add(`{ i${bits}, i1 }`, `cmpxchg ${pointer}, ${operand}, ${op.bits(3)} ${ordering} monotonic`);
    return b.add(`i${bits}`, `extractvalue ${pair}, 0`);
  }
  const scalar = HALVES[(element ?? op.type).name] ?? op.type.ir;
  const type = !isFloat ? `i${bits}` : element ? `<2 x ${scalar}>` : scalar;
  const operator = ATOMICS[name] ?? (isFloat ? 'f' : /min|max/.test(name) && !isSigned ? 'u' : '') + name;
  const old = b.add(type, `atomicrmw ${operator} ${pointer}, ${b.cast('bitcast', operand, type)} ${ordering}`);
  return b.cast('bitcast', old, `i${bits}`);
}

/** `red` is `atom` without a result. A vector is updated an element at a time. */
function atomic(op: Instruction, b: Builder): void {
  const [first, length] = [op.name === 'atom' ? 1 : 0, lengthOf(op)];
  const start = op.address(first);
  const results = op.elements(first + 1, length).map((source, index) => {
    const pointer = b.add('ptr', `getelementptr i8, ${start}, i64 ${Math.ceil(op.type.bits / 8) * index}`);
    return update(op, b, pointer, op.bits(source));
  });
  if (op.name === 'atom') op.elements(0, length).forEach((register, index) => op.write(register, results[index]));
}

/** Every space has the generic addresses here, but shared memory has only their lower 32 bits. */
function convertAddress(op: Instruction, b: Builder): Value {
  if (!op.isShared) return op.bits(1);
  const low = op.bits(1, U32);
  return op.has('to') ? low : b.cast('ptrtoint', b.call('ptr', 'emulator.shared', low), 'i64');
}

function isInSpace(op: Instruction, b: Builder): Value {
  const [space] = op.choice(SPACES).split('::');
  return b.call('i1', `nvvm.isspacep.${space}`, b.cast('inttoptr', op.bits(1, U64), 'ptr'));
}

function allocate(op: Instruction, b: Builder): Value {
  const alignment = Number(op.operands.length > 2 ? integerOf(op.operand(2)) : 8) || 8;
  if (!Number.isInteger(Math.log2(alignment)) || alignment > 2 ** 23) throw new Malformed('its alignment is not valid');
  return b.cast('ptrtoint', b.add('ptr', `alloca i8, ${op.bits(1, U64)}, align ${alignment}`), 'i64');
}

/** For an instruction that has no effect here, whatever its operands. */
export function ignore(op: Instruction): void {
  op.usedOperands = op.operands.length;
}

/** The rows for loads, stores, atomics, fences and addresses. */
export const MEMORY_INSTRUCTIONS: Row[] = [
  ['ld ldu', ACCESS, load],
  ['st', ACCESS, store],
  ['atom red', `${SPACES} ${SCOPES} ${SEMANTICS} ${UPDATES} L2::cache_hint noftz v2 v4 v8`, atomic],
  ['prefetch prefetchu applypriority discard createpolicy', `${SPACES} ${HINTS} L1 L2 fractional range cvt`, ignore],
  [
    'membar fence',
    `${SCOPES} ${SEMANTICS} ${SPACES} gl sc proxy alias async mbarrier_init`,
    (op, b) => void b.call('void', `nvvm.membar.${op.oneOf('cta cluster proxy') ? 'cta' : 'gl'}`),
  ],
  ['cvta', `to ${SPACES}`, convertAddress],
  ['isspacep', SPACES, isInSpace],
  ['alloca', '', allocate],
  ['stacksave', '', (_, b) => b.cast('ptrtoint', b.call('ptr', 'llvm.stacksave.p0'), 'i64')],
  [
    'stackrestore',
    '',
    (op, b) => void b.call('void', 'llvm.stackrestore.p0', b.cast('inttoptr', op.bits(0, U64), 'ptr')),
  ],
];
