// The third step: cuts a kernel's body at each place where a thread may be suspended.
import { alignUp } from '../../core/parameters';
import * as ir from '../../toolkit/ir';
import { GROUP, MAX_GROUP_THREADS } from './abi';
import { accessesOf, localAt, originsIn } from './accesses';
import { cannotRun, type Context, siteAt, suspension } from './lower';

/** The index of a cell that belongs to no thread. */
export const SPARE_CELL = MAX_GROUP_THREADS;

/** Hands out the memory in which a group's threads keep their values: one column for each, indexed by thread. */
export class Frames {
  private end = 0;

  get bytesPerThread(): number {
    return Math.ceil(this.end / MAX_GROUP_THREADS);
  }

  /** Returns the offset of a new column. The gap after it holds the spare cell, and keeps columns out of each other's cache sets. */
  addColumn(size: number, alignment: number): number {
    const offset = alignUp(this.end, Math.max(alignment, 64));
    this.end = offset + size * MAX_GROUP_THREADS + Math.max(size, 64);
    return offset;
  }
}

/** Instructions that give `name` the address of a thread's cell in a column. */
export function cellAddress(
  name: string,
  column: string,
  offset: number,
  size: number,
  index: string,
  start = '%-frames',
): string[] {
  return [
    `${column} = getelementptr inbounds i8, ptr ${start}, i64 ${offset}`,
    `${name} = getelementptr inbounds [${size} x i8], ptr ${column}, i64 ${index}`,
  ];
}

/** Code that marks shared memory volatile in place of a barrier expects a warp's lanes to move together. */
export function keepVolatileInStep(body: ir.Definition, context: Context): void {
  const originOf = originsIn(body, context.layoutOf);
  const isVolatile = (line: string): boolean =>
    accessesOf(line, context.layoutOf).some((access) => access.isVolatile && !originOf(access.pointer).local);
  for (const block of body.blocks) {
    block.lines = block.lines.flatMap((line) =>
      isVolatile(line) ? [suspension(context, 'converge', ''), line] : line,
    );
  }
}

/** The instructions that step a loop's counter by a multiple of the group's size. Call it before lowering. */
export function findStrides(body: ir.Definition): Set<string> {
  const [multiples, counters, steps] = [
    new Set<string | undefined>(),
    new Set<string | undefined>(),
    new Set<string>(),
  ];
  for (const line of ir.linesOf(body)) {
    const [result, operation] = [ir.resultOf(line), ir.operationOf(line)];
    const usesOneOf = (names: Set<string | undefined>): boolean =>
      ir.namesIn(operation, '%').some((name) => names.has(name));
    if (operation.startsWith('phi ')) counters.add(result);
    else if (operation.includes('@nvvm.read.ptx.sreg.ntid.x(')) multiples.add(result);
    else if (/^(mul|shl|[sz]ext|trunc) /.test(operation) && usesOneOf(multiples)) multiples.add(result);
    else if (operation.startsWith('add ') && usesOneOf(multiples) && usesOneOf(counters)) steps.add(line);
  }
  return steps;
}

/**
 * A loop that watches memory may be waiting for another thread of the group, so it yields each time round. In a loop
 * that asks which lanes are active, they meet each time round. In one that has a step among `strides`, each thread
 * would otherwise run through all of the memory alone, using a few bytes of each cache line.
 *
 * In lockstep, the lanes that leave a loop that yields wait for the others.
 *
 * Blocks are in source order, so a loop is a jump back.
 */
export function suspendInLoops(body: ir.Definition, strides: ReadonlySet<string>, context: Context): void {
  const originOf = originsIn(body, context.layoutOf);
  const used = new Set(ir.linesOf(body).flatMap((line) => ir.namesIn(ir.operationOf(line), '%')));
  const watches = (line: string): boolean =>
    used.has(ir.resultOf(line) ?? '') &&
    accessesOf(line, context.layoutOf).some(
      ({ isAtomic, isVolatile, pointer }) => (isVolatile || isAtomic) && !originOf(pointer).local,
    );
  // Suspending would move local arrays off the stack, and could part lanes that expect to move together.
  const mayStride = !ir
    .linesOf(body)
    .some((line) => localAt(line, context.layoutOf) || siteAt(context, line)?.kind === 'converge');
  const needs = body.blocks.map(({ lines }) => ({
    stride: mayStride && lines.some((line) => strides.has(line)),
    waits: lines.some((line) => siteAt(context, line)),
    converge: lines.some((line) => siteAt(context, line)?.kind === 'converge'),
    yield: lines.some(watches),
  }));
  const positions = new Map(body.blocks.map(({ label }, index) => [label, index]));
  const exits = new Set<ir.Block>();
  body.blocks = body.blocks.flatMap((block, index, blocks) => {
    const added: ir.Block[] = [];
    const successors = ir.successorsOf(block);
    for (const target of new Set(successors)) {
      const loop = needs.slice(positions.get(target), index + 1);
      const pauses = (['converge', 'yield'] as const)
        .filter((kind) => loop.some((need) => need[kind]))
        .map((kind) => suspension(context, kind, ''));
      // A loop's step comes at its end.
      const isStriding = pauses.length === 0 && loop.at(-1)?.stride && !loop.some(({ waits }) => waits);
      if (isStriding) pauses.push(suspension(context, 'stride', ''));
      if (pauses.length === 0) continue;
      if (context.isLockstep && loop.some((need) => need.yield)) {
        const targets = blocks.slice(positions.get(target), index + 1).flatMap(ir.successorsOf);
        for (const exit of targets.map((label) => positions.get(label) ?? 0)) if (exit > index) exits.add(blocks[exit]);
      }
      const jump = block.lines.pop() as string;
      if (successors.indexOf(target) !== successors.lastIndexOf(target)) {
        // One block cannot stand in for two edges in the target's phis.
        block.lines.push(...pauses, jump);
        continue;
      }
      const label = context.freshName();
      block.lines.push(ir.replaceNames(jump, (name) => (name === target ? label : undefined)));
      ir.renamePredecessor(blocks[positions.get(target) as number], block.label, label);
      added.push({ label, lines: [...pauses, `br label ${target}`] });
    }
    return [block, ...added];
  });
  for (const { lines } of exits) {
    const first = lines.findIndex((line) => !ir.operationOf(line).startsWith('phi '));
    lines.splice(first, 0, suspension(context, 'rejoin', lines.map(context.placeOf).find(Boolean) ?? ''));
  }
}

function splitAtSuspensions(body: ir.Definition, context: Context): void {
  const lastPieces = new Map<string, string>();
  const blocks = body.blocks.flatMap(({ label, lines }) => {
    const pieces: ir.Block[] = [{ label, lines: [] }];
    for (const line of lines) {
      const piece = pieces[pieces.length - 1];
      piece.lines.push(line);
      if (!siteAt(context, line)) continue;
      const next = context.freshName();
      piece.lines.push(`br label ${next}`);
      pieces.push({ label: next, lines: [] });
      lastPieces.set(label, next);
    }
    return pieces;
  });
  const byLabel = new Map(blocks.map((block) => [block.label, block]));
  for (const [first, last] of lastPieces) {
    for (const label of ir.successorsOf(byLabel.get(last) as ir.Block)) {
      ir.renamePredecessor(byLabel.get(label) as ir.Block, first, last);
    }
  }
  body.blocks = blocks;
}

/** The stack is gone once a thread is suspended. */
function moveLocalsToFrames(body: ir.Definition, arrays: Frames, context: Context): void {
  for (const block of body.blocks) {
    block.lines = block.lines.flatMap((line) => {
      const local = localAt(line, context.layoutOf);
      if (!local) return line;
      if (local.size === null) {
        throw cannotRun('a variable-length array in a kernel whose threads wait for others', context.placeOf(line));
      }
      const size = alignUp(local.size, local.alignment);
      const offset = arrays.addColumn(size, local.alignment);
      return cellAddress(ir.resultOf(line) as string, context.freshName(), offset, size, '%-index', '%-arrays');
    });
  }
  body.blocks[0].lines.unshift(
    `%-arrays.field = getelementptr inbounds i8, ptr %-group, i64 ${GROUP.arrays}`,
    '%-arrays = load ptr, ptr %-arrays.field',
  );
}

const CHEAP =
  /^(add|sub|mul|shl|lshr|ashr|and|or|xor|icmp|select|trunc|[sz]ext|bitcast|getelementptr|ptrtoint|inttoptr) /;
const SAFE_DIVISION = /^[su](div|rem) [^,]*, [1-9]\d*(,|$)/;

/**
 * Moves all that follows from the arguments and the thread's position alone into a new entry block. That runs at every
 * resumption, so those values need no saving, and the vectoriser can see how addresses depend on the thread.
 */
function hoistInvariants(body: ir.Definition, context: Context): void {
  const originOf = originsIn(body, context.layoutOf);
  const varying = new Set(ir.linesOf(body).map(ir.resultOf));
  const isInvariant = (line: string): boolean => {
    const operation = ir.operationOf(line);
    if (ir.namesIn(operation, '%').some((name) => varying.has(name))) return false;
    if (!operation.startsWith('load ')) return CHEAP.test(operation) || SAFE_DIVISION.test(operation);
    return ['%-arguments', '%-group'].includes(originOf(accessesOf(line, context.layoutOf)[0].pointer).base);
  };
  const hoisted: string[] = [];
  for (const block of body.blocks) {
    block.lines = block.lines.filter((line) => {
      if (!isInvariant(line)) return true;
      hoisted.push(line);
      varying.delete(ir.resultOf(line));
      return false;
    });
  }
  body.blocks.unshift({ label: '%-entry', lines: [...hoisted, `br label ${body.blocks[0].label}`] });
}

/** Makes each suspension the end of a block, and moves local arrays to `arrays`. Returns whether there is any. */
export function cutAtSuspensions(body: ir.Definition, arrays: Frames, context: Context): boolean {
  if (!ir.linesOf(body).some((line) => siteAt(context, line))) return false;
  splitAtSuspensions(body, context);
  moveLocalsToFrames(body, arrays, context);
  hoistInvariants(body, context);
  return true;
}
