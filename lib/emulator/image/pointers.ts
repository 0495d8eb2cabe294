// PTX computes addresses as integers. LLVM vectorises only what is an offset from a pointer, and the checker wants to
// know which array an access was meant for. So each address is traced back to the one pointer that it came from.
import * as ir from '../../toolkit/ir';
import { GROUP } from './abi';

/** What a value comes from, where that is no single pointer: none at all, or perhaps several. */
const [NUMBER, MIXED] = ['number', 'mixed'];

/** `@emulator.pointer` takes a whole address, and `@emulator.shared` the lower 32 bits of one in shared memory. */
const CONVERSION = /^call ptr @emulator\.(pointer|shared)\(/;

interface Derivation {
  readonly opcode: string;
  readonly operands: string[];
}

/** The operands of an instruction whose result may lie in the same array as one of them. */
function derivationOf(operation: string): Derivation | null {
  const [, opcode, rest] = /^(\w+) (?:(?:inbounds|n[su]w|nusw|disjoint|nneg) )*(.*)$/.exec(operation) ?? [];
  const items = (): string[] => ir.splitList(rest);
  if (CONVERSION.test(operation))
    return { opcode, operands: [ir.valueOf(ir.splitList(rest, rest.indexOf('(') + 1)[0])] };
  if (/^(trunc|[sz]ext|ptrtoint|inttoptr)$/.test(opcode)) {
    return { opcode, operands: [ir.valueOf(items()[0].replace(/ to \w+$/, ''))] };
  }
  if (opcode === 'getelementptr') return { opcode, operands: [ir.valueOf(items()[1])] };
  if (opcode === 'phi') return { opcode, operands: ir.incomingOf(operation).map(({ value }) => value) };
  if (opcode === 'select') return { opcode, operands: items().slice(1, 3).map(ir.valueOf) };
  if (!/^(add|sub|or|xor|and)$/.test(opcode)) return null;
  const [first, second] = items();
  // Only a mask that keeps the upper bits leaves an address.
  return opcode === 'and' && second[0] !== '-' ? null : { opcode, operands: [ir.valueOf(first), second] };
}

/** Undefined stands for what is not known yet, as in a loop on the first pass. */
function rootFrom(opcode: string, roots: (string | undefined)[]): string | undefined {
  const known = roots.filter((root) => root !== undefined);
  if (opcode === 'phi' || opcode === 'select') return new Set(known).size > 1 ? MIXED : known[0];
  if (known.length < roots.length) return undefined;
  const pointers = known.filter((root) => root !== NUMBER);
  return pointers.length > 1 || (opcode === 'sub' && known[1] !== NUMBER) ? MIXED : (pointers[0] ?? NUMBER);
}

/** Finds the argument or the variable that each of a function's values points into. */
function traceRoots(definition: ir.Definition): (value: string) => string | undefined {
  const isRoot = (line: string): boolean => /^(%-(argument|shared)\.\d+ = load ptr|\S+ = alloca )/.test(line);
  const roots = new Map(
    definition.blocks[0].lines.filter(isRoot).map((line) => [ir.resultOf(line), ir.resultOf(line)]),
  );
  const derivations = new Map<string, Derivation>();
  for (const line of ir.linesOf(definition)) {
    const derivation = line[0] === '%' ? derivationOf(ir.operationOf(line)) : null;
    if (derivation) derivations.set(ir.resultOf(line) as string, derivation);
  }
  const rootOf = (value: string): string | undefined => {
    if (value[0] === '%') return roots.get(value) ?? (derivations.has(value) ? undefined : NUMBER);
    const globals = ir.namesIn(value, '@');
    return globals.length > 1 || /\bsub \(/.test(value) ? MIXED : (globals[0] ?? NUMBER);
  };
  for (let changed = true; changed;) {
    changed = false;
    for (const [name, { opcode, operands }] of derivations) {
      const [earlier, root] = [roots.get(name), rootFrom(opcode, operands.map(rootOf))];
      if (root === earlier || earlier === MIXED) continue;
      roots.set(name, earlier === undefined ? root : MIXED);
      changed = true;
    }
  }
  return rootOf;
}

/** Replaces the conversions of integers to pointers, once the addresses of shared variables have been loaded. */
export function recoverPointers(definition: ir.Definition, freshName: () => string): void {
  const isConversion = (line: string): boolean => CONVERSION.test(ir.operationOf(line));
  if (!ir.linesOf(definition).some(isConversion)) return;
  const rootOf = traceRoots(definition);
  let usesWindow = false;
  const rewrite = (line: string): string[] => {
    const { result, callee, operands } = ir.parseCall(line) as ir.Call;
    const [type, address] = [ir.typeOf(operands[0]), ir.valueOf(operands[0])];
    const root = rootOf(address) ?? MIXED;
    const isKnown = callee === '@emulator.shared' ? root.startsWith('%-shared.') : root !== NUMBER && root !== MIXED;
    const [base, start, distance, pointer] = [isKnown ? root : '%-window', ...[0, 1, 2].map(freshName)];
    usesWindow ||= !isKnown;
    const lines = [`${start} = ptrtoint ptr ${base} to ${type}`, `${distance} = sub ${type} ${address}, ${start}`];
    const offset = `getelementptr i8, ptr ${base}, ${type} ${distance}`;
    // The checker would take the window for the array, so the cast hides it.
    return [
      ...lines,
      ...(isKnown
        ? [`${result} = ${offset}`]
        : [`${pointer} = ${offset}`, `${result} = bitcast ptr ${pointer} to ptr`]),
    ];
  };
  for (const block of definition.blocks)
    block.lines = block.lines.flatMap((line) => (isConversion(line) ? rewrite(line) : line));
  if (!usesWindow) return;
  definition.blocks[0].lines.unshift(
    `%-window.field = getelementptr inbounds i8, ptr %-group, i64 ${GROUP.window}`,
    '%-window = load ptr, ptr %-window.field',
  );
}
