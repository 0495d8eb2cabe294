// What LLVM_OFFLOAD_CHECK adds to an image. The checks themselves are the driver's.
import * as ir from '../../ir';
import { accessesOf, originsIn } from './accesses';
import type { Context } from './lower';
import { sourceTextsIn } from './places';

/**
 * The values that a compare-and-swap expects. A loop round one usually starts from a plain read, as in CUDA's own
 * guide. That read is no race: the swap finds out if it is stale.
 */
function guessesIn(definition: ir.Definition): Set<string> {
  const operations = new Map(ir.linesOf(definition).map((line) => [ir.resultOf(line), ir.operationOf(line)]));
  const swaps = [...operations.values()].filter((operation) => operation.startsWith('cmpxchg '));
  const expected = swaps.map((swap) => ir.valueOf(ir.splitList(swap)[1]));
  return ir.reachable(expected, (name) => {
    const operation = operations.get(name) ?? '';
    return /^(phi|bitcast) /.test(operation) ? ir.namesIn(operation, '%') : [];
  });
}

/** Puts a check before each access. Nothing has been optimised yet, so each is one that the source makes. */
export function checkAccesses(definition: ir.Definition, context: Context): void {
  const originOf = originsIn(definition, context.layoutOf);
  const guesses = guessesIn(definition);
  const checksFor = (line: string): string[] => {
    const lines: string[] = [];
    const accesses = accessesOf(line, context.layoutOf);
    const releases = accesses.length > 0 && / (release|acq_rel|seq_cst)\b/.test(line);
    if (releases || line.startsWith('fence ')) lines.push('call void @emulator.fence()');
    for (const { kind, pointer, size, alignment } of accesses) {
      const { base, local } = originOf(pointer);
      if (['%-arguments', '%-group', '%-threads'].includes(base)) continue;
      const wide = context.freshName();
      const judgedAs = kind === 'read' && guesses.has(ir.resultOf(line) ?? '') ? 'atomic.read' : kind;
      const site = context.constants.sites([{ kind: judgedAs, alignment, place: context.placeOf(line) }]);
      lines.push(
        `${wide} = ${size.startsWith('i64') ? 'bitcast' : 'zext'} ${size} to i64`,
        `call void @emulator.access(ptr ${pointer}, i64 ${wide}, ptr ${base}, i64 ${local?.size ?? 0}, ${site})`,
      );
    }
    return lines;
  };
  for (const block of definition.blocks) block.lines = block.lines.flatMap((line) => [...checksFor(line), line]);
}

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

/** Before inlining: tells the driver of each return statement in a function that leads to a barrier. */
export function markEarlyReturns(module: ir.Module): void {
  const callers = new Map<string, string[]>();
  for (const definition of module.definitions) {
    for (const name of new Set(ir.linesOf(definition).flatMap((line) => ir.namesIn(line, '@')))) {
      callers.set(name, [...(callers.get(name) ?? []), definition.name]);
    }
  }
  const source = sourceTextsIn(module);
  const barriers = [...callers.keys()].filter((name) => name.startsWith('@nvvm.barrier'));
  const waiting = ir.reachable(barriers, (name) => callers.get(name) ?? []);
  for (const { blocks } of module.definitions.filter(({ name }) => waiting.has(name))) {
    const exit = blocks.find(({ lines }) => lines[lines.length - 1].startsWith('ret '));
    for (const [index, block] of blocks.slice(0, -1).entries()) {
      if (exit && isReturnStatement(block, blocks[index + 1], exit, source))
        block.lines.splice(-1, 0, 'call void @emulator.return()');
    }
  }
}
