// What LLVM_OFFLOAD_CHECK adds to an image so that driver/convergence.c can tell whether threads meet as they must.
import * as ir from '../../toolkit/ir';
import { accessesOf, originsIn } from './accesses';
import { isPureMath } from './externals';
import type { Context } from './lower';
import { sourceTextsIn } from './places';

const isBarrier = (callee = ''): boolean => callee.startsWith('@nvvm.barrier') && !callee.endsWith('.count');
const isShuffle = (callee = ''): boolean => callee.startsWith('@nvvm.shfl.');

/**
 * Whether a block ends in a return statement, and not at the natural end of a branch or a loop. `source` tells, except
 * under a macro or a #line. There the shape of clang's unoptimised output does, whose blocks follow the source.
 */
function isReturnStatement(block: ir.Block, next: ir.Block, exit: ir.Block, source: (line: string) => string): boolean {
  const jump = block.lines[block.lines.length - 1];
  if (!jump.startsWith('br label')) return false;
  const text = source(jump);
  if (/^return\b/.test(text)) return true;
  if (/^(\}|(break|continue|goto)\b)/.test(text) || ir.successorsOf(block)[0] !== exit.label) return false;
  // Return statements share the last block with the function's end only if no statement is in it.
  if (exit.label !== '%return' && exit.lines.some((line) => /^(store|call) /.test(ir.operationOf(line)))) return false;
  return next !== exit && (exit.label === '%return' || !next.label.startsWith('%if.else') || block.lines.length === 1);
}

/**
 * Before inlining: in each function that leads to a barrier and has a return statement, tells the driver of its entry,
 * its exit and each of those statements. A function is known by one of 63 bits; sharing one can only hide a finding.
 */
export function markEarlyReturns(module: ir.Module): void {
  const source = sourceTextsIn(module);
  const waiting = ir.functionsLeadingTo(module, isBarrier);
  let marked = 0n;
  for (const { blocks } of module.definitions.filter(({ name }) => waiting.has(name))) {
    const exit = blocks.find(({ lines }) => lines[lines.length - 1].startsWith('ret '));
    if (exit === undefined) continue;
    const returns = blocks.slice(0, -1).filter((block, i) => isReturnStatement(block, blocks[i + 1], exit, source));
    if (returns.length === 0) continue;
    const bit = `i64 ${2n << (marked++ % 63n)}`;
    blocks[0].lines.splice(-1, 0, `%-callers = call i64 @emulator.enter(${bit})`);
    for (const { lines } of returns) lines.splice(-1, 0, `call void @emulator.return(${bit})`);
    exit.lines.splice(-1, 0, 'call void @emulator.exit(i64 %-callers)');
  }
}

/** Before each barrier, gives the driver a digest of how often the thread has gone round each loop that holds it. */
export function markRounds(body: ir.Definition, context: Context): void {
  const waits = (line: string): boolean => isBarrier(ir.parseCall(line)?.callee);
  const counters = new Map(body.blocks.filter(({ lines }) => lines.some(waits)).map((each) => [each, [] as string[]]));
  if (counters.size === 0) return;
  const blocks = new Map(body.blocks.map((block) => [block.label, { block, before: [] as ir.Block[] }]));
  const predecessorsOf = ({ label }: ir.Block): ir.Block[] => blocks.get(label)?.before ?? [];
  for (const block of body.blocks) for (const label of ir.successorsOf(block)) blocks.get(label)?.before.push(block);
  const passed = new Set<ir.Block>();
  for (const header of body.blocks) {
    const isJumpedBackTo = predecessorsOf(header).some((block) => !passed.has(block));
    passed.add(header);
    if (!isJumpedBackTo) continue;
    const leadingTo = (ends: ir.Block[]): Set<ir.Block> =>
      ir.reachable(ends, (block) => (block === header ? [] : predecessorsOf(block)));
    const latches = predecessorsOf(header).filter((block) => !leadingTo([block]).has(body.blocks[0]));
    const barriers = [...leadingTo(latches)].filter((block) => counters.has(block));
    if (barriers.length === 0) continue;
    const [counter, next] = [context.freshName(), context.freshName()];
    const incoming = predecessorsOf(header).map((block) => `[ ${latches.includes(block) ? next : 0}, ${block.label} ]`);
    header.lines.splice(-1, 0, `${next} = add i32 ${counter}, 1`);
    header.lines.unshift(`${counter} = phi i32 ${incoming.join(', ')}`);
    for (const block of barriers) counters.get(block)?.push(counter);
  }
  for (const [block, names] of counters) {
    const digest: string[] = [];
    const round = names.reduce((outer, counter) => {
      const [scaled, sum] = [context.freshName(), context.freshName()];
      digest.push(`${scaled} = mul i32 ${outer}, 1000003`, `${sum} = add i32 ${scaled}, ${counter}`);
      return sum;
    }, '0');
    block.lines.splice(block.lines.findIndex(waits), 0, ...digest, `call void @emulator.round(i32 ${round})`);
  }
}

/** Whether an instruction only computes a value, so that an undefined operand does no harm yet. */
function onlyComputes(line: string): boolean {
  const operation = ir.operationOf(line);
  if (operation === line || /^(load|cmpxchg|atomicrmw) /.test(operation)) return false;
  const callee = ir.parseCall(line)?.callee ?? '';
  return !/^(\w*tail )?call /.test(operation) || /^@(llvm|nvvm)\./.test(callee) || isPureMath(callee);
}

/**
 * Gives each value that depends on a shuffle a taint, which is not 0 if the shuffle read an inactive lane. The driver
 * passes taints through further shuffles, and reports one that reaches memory, an address, a branch or a call.
 */
export function trackShuffledValues(body: ir.Definition, context: Context): void {
  const lines = ir.linesOf(body);
  const shuffles = lines.filter((line) => isShuffle(ir.parseCall(line)?.callee));
  if (shuffles.length === 0) return;
  const users = new Map<string | undefined, string[]>();
  for (const line of lines.filter(onlyComputes)) {
    for (const name of ir.namesIn(ir.operationOf(line), '%')) {
      if (users.get(name)?.push(line) === undefined) users.set(name, [line]);
    }
  }
  const tainted = ir.reachable(shuffles, (line) => users.get(ir.resultOf(line)) ?? []);
  const taints = new Map([...tainted].map((line) => [ir.resultOf(line), context.freshName()]));
  const originOf = originsIn(body, context.layoutOf);

  const instrument = (line: string): string[] => {
    const [operation, own] = [ir.operationOf(line), taints.get(ir.resultOf(line))];
    const added: string[] = [];
    const add = (instruction: string): string => {
      const name = context.freshName();
      added.push(`${name} = ${instruction}`);
      return name;
    };
    const either = (a: string, b: string): string => add(`call i32 @llvm.umax.i32(i32 ${a}, i32 ${b})`);
    const taintOf = (text: string): string => {
      const [first = '0', ...others] = ir.namesIn(text, '%').flatMap((name) => taints.get(name) ?? []);
      return others.reduce(either, first);
    };
    const call = ir.parseCall(line);
    if (own === undefined) {
      const isLocal = accessesOf(line, context.layoutOf).some(({ pointer }) => originOf(pointer).local);
      const taint = isLocal ? '0' : taintOf(operation);
      if (taint === '0') return [line];
      const site = context.constants.sites([{ kind: 'other', place: context.placeOf(line) }]);
      return [...added, `call void @emulator.use(i32 ${taint}, ${site})`, line];
    }
    if (call && isShuffle(call.callee)) {
      add(`call i32 @emulator.taint(i32 ${taintOf(call.operands[1])})`);
      return [...added, line, `${own} = call i32 @emulator.taint(i32 0)`];
    }
    if (operation.startsWith('phi ')) {
      const incoming = ir.incomingOf(operation).map(({ value, label }) => `[ ${taintOf(value)}, ${label} ]`);
      return [line, `${own} = phi i32 ${incoming.join(', ')}`];
    }
    const condition = /^select (?:\w+ )*?(i1 \S+),/.exec(operation)?.[1];
    const choices = (): string => ir.splitList(operation).slice(1, 3).map(taintOf).join(', i32 ');
    const taint = condition
      ? either(taintOf(condition), add(`select ${condition}, i32 ${choices()}`))
      : taintOf(operation);
    return [line, ...added, `${own} = add i32 ${taint}, 0`];
  };
  for (const block of body.blocks) block.lines = block.lines.flatMap(instrument);
}
