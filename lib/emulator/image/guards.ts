// Stretches in which only a group's first threads have work, as in `if (threadIdx.x < half)` of a tree reduction.
// Masking the others out would cost as much as the work, so they get a loop of their own in which the guards are false.
import * as ir from '../../toolkit/ir';
import type { Node } from './flow';
import type { Context } from './lower';

/** What is known of a body after reg2mem. */
export interface Facts {
  /** The blocks that end in a suspension. */
  readonly pauses: ReadonlyMap<Node, unknown>;
  /** Whether a thread saves any value of its own when it is suspended at the end of this block. */
  savesOwnValue(pause: Node): boolean;
  readonly slots: ReadonlySet<string>;
  /** The values and slots that may differ between threads. */
  readonly varying: ReadonlySet<string>;
}

/** Follows a value back through copies, and through slots that are written once, to the operation that made it. */
function operationsIn(body: ir.Definition, { slots }: Facts): (value: string) => string {
  const operations = new Map<string | undefined, string>();
  const stored = new Map<string, string | null>();
  for (const line of ir.linesOf(body)) {
    operations.set(ir.resultOf(line), ir.operationOf(line));
    const [value, slot] = line.startsWith('store ') ? ir.splitList(line, 'store '.length).map(ir.valueOf) : [];
    if (slots.has(slot)) stored.set(slot, stored.has(slot) ? null : value);
  }
  return function operationBehind(value: string): string {
    const operation = operations.get(value) ?? value;
    const slot = /^load \w+, ptr (\S+),/.exec(operation)?.[1];
    const source = stored.get(slot ?? '') ?? /^bitcast i32 (\S+) to i32$/.exec(operation)?.[1];
    return source === undefined ? operation : operationBehind(source);
  };
}

/**
 * Returns a function that finds the guards of the stretch from a block: the branches on `x < bound` that all work lies
 * behind, each with its bound. It finds none unless the threads that fail them all do the same, and touch no memory.
 */
export function guardsIn(body: ir.Definition, facts: Facts): (start: Node) => Map<ir.Block, string> {
  const operationBehind = operationsIn(body, facts);
  const boundOf = (condition: string, block: ir.Block): string | undefined => {
    const [, comparison, x, bound] =
      /^icmp (?:samesign )?([su]lt|eq) i32 (\S+), (\S+)$/.exec(operationBehind(condition)) ?? [];
    if (x === undefined || operationBehind(x) !== '%-x' || facts.varying.has(bound)) return undefined;
    if (comparison === 'eq') return bound === '0' ? '1' : undefined;
    const isAtHand =
      bound[0] !== '%' ||
      [body.blocks[0], block].some(({ lines }) => lines.some((line) => ir.resultOf(line) === bound));
    // Taken as unsigned, a negative bound is too large, which is safe.
    return isAtHand ? bound : undefined;
  };
  const isIdle = (line: string): boolean => {
    const [operation, names] = [ir.operationOf(line), ir.namesIn(line, '%')];
    if (/^(load|store) /.test(operation)) return names.some((name) => facts.slots.has(name));
    // A thread that passes the guard might never have divided.
    if (/^[su](div|rem) /.test(operation)) return !names.some((name) => facts.varying.has(name));
    return !/^(cmpxchg|atomicrmw|fence|va_arg|(\w*tail )?call(?! void @emulator\.suspend)|unreachable)\b/.test(
      operation,
    );
  };
  return (start) => {
    const guards = new Map<ir.Block, string>();
    let isUniform = true;
    ir.reachable([start], (node) => {
      const { block, successors } = node;
      const [jump] = block.lines.slice(-1);
      const bound = jump.startsWith('br i1 ') ? boundOf(jump.split(/[ ,]/)[2], block) : undefined;
      if (bound !== undefined) guards.set(block, bound);
      isUniform &&=
        block.lines.every(isIdle) &&
        (bound !== undefined || !ir.namesIn(jump, '%').some((name) => facts.varying.has(name)));
      if (!facts.pauses.has(node)) return successors.slice(bound === undefined ? 0 : 1);
      isUniform &&= !facts.savesOwnValue(node);
      return [];
    });
    return isUniform ? guards : new Map();
  };
}

/** Makes a guard false for a thread that is `%-idle`, and has it raise the number at `%-bound` to its own bound. */
export function wireGuard(block: ir.Block, bound: string, context: Context): void {
  const [earlier, larger, condition] = [context.freshName(), context.freshName(), context.freshName()];
  const [, original, targets] = /^br i1 (\S+), (.*)$/.exec(block.lines.pop() as string) as string[];
  block.lines.push(
    `${earlier} = load i32, ptr %-bound`,
    `${larger} = call i32 @llvm.umax.i32(i32 ${earlier}, i32 ${bound})`,
    `store i32 ${larger}, ptr %-bound`,
    `${condition} = select i1 %-idle, i1 false, i1 ${original}`,
    `br i1 ${condition}, ${targets}`,
  );
}
