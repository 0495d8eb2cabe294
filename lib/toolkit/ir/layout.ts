// Sizes and alignments of IR types. nvptx64 and the 64-bit hosts agree on them.
import { fail } from '../../core/errors';
import { alignUp } from '../../core/parameters';
import type { Module } from './module';
import { NAME, splitList } from './syntax';

/** How a type lies in memory, in bytes. */
export interface Layout {
  /** With the padding that an array's element has. */
  readonly size: number;
  readonly alignment: number;
  /** What a load or a store touches. */
  readonly storeSize: number;
}

/** Gives the layout of a type, as the IR prints it. */
export type LayoutOf = (type: string) => Layout;

const SCALAR_BITS: Record<string, number> = { ptr: 64, half: 16, bfloat: 16, float: 32, double: 64, fp128: 128 };

function bitsOf(type: string): number | undefined {
  return /^i\d+$/.test(type) ? Number(type.slice(1)) : SCALAR_BITS[type];
}

function naturallyAligned(bits: number, greatestAlignment: number): Layout {
  const storeSize = Math.ceil(bits / 8);
  const alignment = Math.min(2 ** Math.ceil(Math.log2(storeSize)), greatestAlignment);
  return { size: alignUp(storeSize, alignment), alignment, storeSize };
}

function structOf(fields: Layout[], packed: boolean): Layout {
  const alignment = packed ? 1 : Math.max(1, ...fields.map((field) => field.alignment));
  const end = fields.reduce((offset, field) => alignUp(offset, packed ? 1 : field.alignment) + field.size, 0);
  return { size: alignUp(end, alignment), alignment, storeSize: alignUp(end, alignment) };
}

/** The layouts of the types of a module that has one address space. Each type is worked out once. */
export function layoutsIn(module: Module): LayoutOf {
  const pattern = new RegExp(`^(%${NAME}) = type (.*)$`);
  const named = new Map(module.lines.map((line) => pattern.exec(line)).map((match) => [match?.[1], match?.[2]]));
  const known = new Map<string, Layout>();
  const layoutOf = (type: string): Layout => known.get(type) ?? (known.set(type, measure(type)).get(type) as Layout);
  const measure = (type: string): Layout => {
    const bits = bitsOf(type);
    if (bits !== undefined) return naturallyAligned(bits, 16);
    const definition = named.get(type);
    if (definition !== undefined) return layoutOf(definition === 'opaque' ? '{}' : definition);
    const struct = /^(<?)\{(.*)\}>?$/.exec(type);
    if (struct) return structOf(splitList(struct[2]).map(layoutOf), struct[1] === '<');
    const sequence = /^([[<])(\d+) x (.*).$/.exec(type);
    if (!sequence) throw fail('OL_ERRC_COMPILE_FAILURE', `the emulator cannot lay out the type ${type}`);
    if (sequence[1] === '<') return naturallyAligned(Number(sequence[2]) * (bitsOf(sequence[3]) ?? 0), Infinity);
    const { size, alignment } = layoutOf(sequence[3]);
    return { size: size * Number(sequence[2]), alignment, storeSize: size * Number(sequence[2]) };
  };
  return layoutOf;
}
