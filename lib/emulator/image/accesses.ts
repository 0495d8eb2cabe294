// Which memory an instruction touches, and through which pointer.
import * as ir from '../../toolkit/ir';

/** One read or write. An update is both, in one atomic step. */
export interface Access {
  readonly kind: 'read' | 'write' | 'update';
  readonly pointer: string;
  /** A typed operand. */
  readonly size: string;
  readonly alignment: number;
  readonly isAtomic: boolean;
  readonly isVolatile: boolean;
}

const ORDERINGS = /( syncscope\("\w+"\))?( (unordered|monotonic|acquire|release|acq_rel|seq_cst))+$/;

/** The accesses that an instruction makes: two for a copy, and otherwise one at most. */
export function accessesOf(line: string, layoutOf: ir.LayoutOf): Access[] {
  const operation = ir.operationOf(line);
  const match = /^(load|store|cmpxchg|atomicrmw)((?: atomic| weak| volatile)*) (.*)$/.exec(operation);
  if (!match) {
    const call = ir.parseCall(line);
    const name = /^@(?:llvm\.)?mem(cpy|move|set)\b/.exec(call?.callee ?? '')?.[1];
    if (!call || !name) return [];
    const [destination, source, length] = call.operands.map(ir.valueOf);
    const common = {
      size: `${ir.typeOf(call.operands[2])} ${length}`,
      alignment: 1,
      isAtomic: false,
      isVolatile: false,
    };
    const write = { ...common, kind: 'write', pointer: destination } as const;
    return name === 'set' ? [write] : [{ ...common, kind: 'read', pointer: source }, write];
  }
  const [, opcode, words, rest] = match;
  const operands = ir.splitList(opcode === 'atomicrmw' ? rest.slice(rest.indexOf(' ') + 1) : rest);
  const isPlain = opcode === 'load' || opcode === 'store';
  const [value, pointer] = isPlain ? operands : [operands[1], operands[0]];
  const { storeSize } = layoutOf(ir.typeOf(value));
  return [
    {
      kind: opcode === 'load' ? 'read' : opcode === 'store' ? 'write' : 'update',
      pointer: ir.valueOf(pointer.replace(ORDERINGS, '')),
      size: `i64 ${storeSize}`,
      // No access on a GPU is wider than 16 bytes.
      alignment: Math.min(Number(/, align (\d+)/.exec(rest)?.[1] ?? 1), 2 ** Math.floor(Math.log2(storeSize || 1)), 16),
      isAtomic: !isPlain || words.includes('atomic'),
      isVolatile: words.includes('volatile'),
    },
  ];
}

/** A variable on a thread's stack. */
export interface LocalVariable {
  /** Null for a variable-length array. */
  readonly size: number | null;
  readonly alignment: number;
}

/** What the line allocates on the stack, if anything. */
export function localAt(line: string, layoutOf: ir.LayoutOf): LocalVariable | null {
  const operation = ir.operationOf(line);
  if (!operation.startsWith('alloca ')) return null;
  const [type, length = ''] = ir.splitList(operation.slice('alloca '.length));
  const count = /^i\d+ /.test(length) ? Number(ir.valueOf(length)) : 1;
  const size = Number.isNaN(count) ? null : count * layoutOf(type).size;
  return { size, alignment: Number(/, align (\d+)/.exec(operation)?.[1] ?? 16) };
}

/** What a pointer was computed from. */
export interface Origin {
  /** The pointer before any offsets were added. */
  readonly base: string;
  readonly local: LocalVariable | null;
}

/** The pointer to which an instruction or a constant expression adds an offset, if that is what it does. */
function baseOf(operation: string): string | undefined {
  const offset = /^getelementptr (?:(?:inbounds|nusw|nuw) )*\(?/.exec(operation);
  const base = offset && ir.splitList(operation, offset[0].length)[1];
  return base?.startsWith('ptr ') ? ir.valueOf(base) : undefined;
}

/** Finds the origins of a function's pointers. */
export function originsIn(definition: ir.Definition, layoutOf: ir.LayoutOf): (pointer: string) => Origin {
  const lines = new Map(ir.linesOf(definition).map((line) => [ir.resultOf(line), line]));
  return function originOf(pointer: string): Origin {
    const line = lines.get(pointer) ?? pointer;
    const base = baseOf(ir.operationOf(line));
    return base === undefined ? { base: pointer, local: localAt(line, layoutOf) } : originOf(base);
  };
}

/** Finds all that a function's pointer may have been computed from, through offsets, loops and choices. */
export function rootsIn(definition: ir.Definition): (pointer: string) => string[] {
  const operations = new Map(ir.linesOf(definition).map((line) => [ir.resultOf(line), ir.operationOf(line)]));
  const sourcesOf = (pointer: string): string[] => {
    const operation = operations.get(pointer) ?? pointer;
    if (operation.startsWith('phi ')) return ir.incomingOf(operation).map(({ value }) => value);
    if (operation.startsWith('select ')) return ir.splitList(operation).slice(1, 3).map(ir.valueOf);
    return [baseOf(operation) ?? []].flat();
  };
  return (pointer) => [...ir.reachable([pointer], sourcesOf)].filter((each) => sourcesOf(each).length === 0);
}
