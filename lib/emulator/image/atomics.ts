// Makes atomics plain operations where only one core can be making them. A CPU's atomic costs 20 times as much, and
// far more when cores contend for it.
import * as ir from '../../toolkit/ir';
import { type Accumulator, COMBINATIONS, GROUP, MAX_ACCUMULATORS } from './abi';
import { accessesOf, originsIn, rootsIn } from './accesses';
import type { Context } from './lower';

/** Starts the names of the values that plain updates store. Threads that make those cannot run in one vector. */
export const UPDATED = '%-updated';

const INTRINSICS: Record<string, string | undefined> = { min: 'smin', max: 'smax', umin: 'umin', umax: 'umax' };

interface Update {
  readonly operator: string;
  readonly pointer: string;
  readonly type: string;
  readonly operand: string;
}

/** Null unless the line is an atomic read-modify-write that can be written with one operator. */
function parseUpdate(line: string): Update | null {
  const [, operator, rest] =
    /^atomicrmw (f?add|f?sub|and|or|xor|u?min|u?max|xchg) (.*)$/.exec(ir.operationOf(line)) ?? [];
  if (operator === undefined) return null;
  const [pointer, value] = ir.splitList(rest);
  const [type, operand] = [ir.typeOf(value), ir.valueOf(value).replace(/ \w+$/, '')];
  return { operator, pointer: ir.valueOf(pointer), type, operand };
}

function plainly({ operator, pointer, type, operand }: Update, old: string, context: Context): string[] {
  const [updated, intrinsic] = [context.freshName().replace('%-', `${UPDATED}.`), INTRINSICS[operator]];
  const operation = intrinsic
    ? `call ${type} @llvm.${intrinsic}.${type}(${type} ${old}, ${type} ${operand})`
    : operator === 'xchg'
      ? `bitcast ${type} ${operand} to ${type}`
      : `${operator} ${type} ${old}, ${operand}`;
  return [
    `${old} = load ${type}, ptr ${pointer}`,
    `${updated} = ${operation}`,
    `store ${type} ${updated}, ptr ${pointer}`,
  ];
}

/** A group runs on one core, and its threads change places only where they are suspended. */
export function makeSharedAtomicsPlain(body: ir.Definition, context: Context): void {
  const rootsOf = rootsIn(body);
  const rewrite = (line: string): string[] => {
    const update = parseUpdate(line);
    const isShared = update && rootsOf(update.pointer).every((root) => root.startsWith('%-shared.'));
    return isShared ? plainly(update, ir.resultOf(line) as string, context) : [line];
  };
  for (const block of body.blocks) block.lines = block.lines.flatMap(rewrite);
}

/** Whether it calls a function that was not inlined, whose accesses are out of sight. */
function callsOwnFunction(line: string, { undefinedNames }: Context): boolean {
  const callee = ir.parseCall(line)?.callee ?? '';
  return (
    /^(\w*tail )?call /.test(ir.operationOf(line)) && !/^@(llvm|emulator)\./.test(callee) && !undefinedNames.has(callee)
  );
}

/**
 * The parameters that a kernel only accumulates into: with one commutative operation on integers, whose results it
 * ignores. There are none unless it is certain that nothing else in the kernel can observe that memory.
 */
export function findAccumulators(body: ir.Definition, context: Context): Accumulator[] {
  const [rootsOf, originOf] = [rootsIn(body), originsIn(body, context.layoutOf)];
  const lines = ir.linesOf(body);
  const used = new Set(lines.flatMap((line) => ir.namesIn(ir.operationOf(line), '%')));
  const accumulators = new Map<string, Accumulator>();
  const otherRoots = new Set<string>();
  for (const [index, line] of lines.entries()) {
    if (line.startsWith('fence ') || (callsOwnFunction(line, context) && !lines[index + 1].startsWith('unreachable')))
      return [];
    for (const { pointer, isAtomic, isVolatile, alignment } of accessesOf(line, context.layoutOf)) {
      const roots = rootsOf(pointer).filter((root) => !root.startsWith('%-shared.'));
      if (!isAtomic && !isVolatile) for (const root of roots) otherRoots.add(root);
      if (!(isAtomic || isVolatile) || roots.length === 0) continue;
      const [update, root] = [parseUpdate(line), rootsOf(pointer).join()];
      const combination = COMBINATIONS.findIndex((name) => name === update?.operator.replace(/^sub$/, 'add'));
      const found = { parameter: Number(/^%-argument\.(\d+)$/.exec(root)?.[1]), combination, size: alignment };
      const isOnlyKind = JSON.stringify(accumulators.get(root) ?? found) === JSON.stringify(found);
      const isIgnored = !used.has(ir.resultOf(line) ?? '') && update?.type === `i${8 * alignment}`;
      if (combination < 0 || Number.isNaN(found.parameter) || alignment < 4 || !isOnlyKind || !isIgnored) return [];
      accumulators.set(root, found);
    }
  }
  const isElsewhere = (root: string): boolean =>
    /^(@|%-(argument\.\d+|arguments|group|threads)$)/.test(root)
      ? !accumulators.has(root)
      : originOf(root).local !== null;
  return [...otherRoots].every(isElsewhere) && accumulators.size <= MAX_ACCUMULATORS ? [...accumulators.values()] : [];
}

/** A copy of the body that accumulates into its runner's private copy of each array. See driver/accumulators.c. */
export function withPrivateAccumulators(
  body: ir.Definition,
  accumulators: Accumulator[],
  context: Context,
): ir.Definition {
  const rootsOf = rootsIn(body);
  const rewrite = (line: string): string[] => {
    const update = parseUpdate(line);
    const index = accumulators.findIndex(
      (each) => update && rootsOf(update.pointer)[0] === `%-argument.${each.parameter}`,
    );
    if (update === null || index < 0) return [line];
    const [field, distance, pointer] = [context.freshName(), context.freshName(), context.freshName()];
    return [
      `${field} = getelementptr inbounds i8, ptr %-group, i64 ${GROUP.privateDistances + 8 * index}`,
      `${distance} = load i64, ptr ${field}`,
      `${pointer} = getelementptr i8, ptr ${update.pointer}, i64 ${distance}`,
      ...plainly({ ...update, pointer }, ir.resultOf(line) as string, context),
    ];
  };
  const blocks = body.blocks.map(({ label, lines }) => ({ label, lines: lines.flatMap(rewrite) }));
  return { name: `${body.name}.private`, head: body.head, blocks };
}
