// The checks of memory accesses that LLVM_OFFLOAD_CHECK adds to an image. The checks themselves are the driver's.
import * as ir from '../../toolkit/ir';
import type { Site } from './abi';
import { type Access, accessesOf, originsIn, rootsIn } from './accesses';
import type { Context } from './lower';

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
  const rootsOf = rootsIn(definition);
  const guesses = guessesIn(definition);
  const used = new Set(ir.linesOf(definition).flatMap((line) => ir.namesIn(ir.operationOf(line), '%')));

  const siteOf = (line: string, access: Access): Site => {
    const [result = '', operation] = [ir.resultOf(line), ir.operationOf(line)];
    const traits = {
      atomic: access.isAtomic || (access.kind === 'read' && guesses.has(result)),
      volatile: access.isVolatile,
      // LLVM names the pieces into which it cuts a struct's copy, and clang names a bit-field's word.
      copy: /\bcopyload/.test(result) || /^(load (volatile )?[%{[]|(\w*tail )?call )/.test(operation),
      blind: result.startsWith('%bf.load') || (operation.startsWith('atomicrmw xchg ') && !used.has(result)),
    };
    const { kind, alignment, pointer } = access;
    const parameter = Number(/^%-argument\.(\d+)$/.exec(rootsOf(pointer).join())?.[1] ?? -1);
    return { kind, alignment, traits, parameter, place: context.placeOf(line) };
  };
  const checksFor = (line: string): string[] => {
    const lines: string[] = [];
    const accesses = accessesOf(line, context.layoutOf);
    if (line.startsWith('fence ') || (accesses.length > 0 && / (release|acq_rel|seq_cst)\b/.test(line))) {
      lines.push(`call void @emulator.fence(i32 ${Number(!line.includes(' syncscope("singlethread")'))})`);
    }
    for (const access of accesses) {
      const { pointer, size } = access;
      const { base, local } = originOf(pointer);
      if (['%-arguments', '%-group', '%-threads'].includes(base)) continue;
      const wide = context.freshName();
      const site = context.constants.sites([siteOf(line, access)]);
      lines.push(
        `${wide} = ${size.startsWith('i64') ? 'bitcast' : 'zext'} ${size} to i64`,
        `call void @emulator.access(ptr ${pointer}, i64 ${wide}, ptr ${base}, i64 ${local?.size ?? 0}, ${site})`,
      );
    }
    return lines;
  };
  for (const block of definition.blocks) block.lines = block.lines.flatMap((line) => [...checksFor(line), line]);
}
