// liboffload keeps its allocations in one sorted array, so each call to allocate or free costs time in proportion to
// their number. A program that holds very many small arrays therefore gets them as parts of larger allocations.

/** Larger arrays always get an allocation of their own. A device's memory bounds how many there can be. */
export const MOST_PART_BYTES = 64 << 10;
const SLAB_BYTES = 2 << 20;

/** Rounds up to one of four sizes for each power of two, all multiples of 256, so that at most a fifth is unused. */
export function sizeClass(byteLength: number): number {
  const step = 2 ** Math.max(Math.floor(Math.log2(byteLength)) - 2, 8);
  return Math.ceil(byteLength / step) * step;
}

/** Where slabs come from. */
export interface SlabSource {
  /** The address, or why there is no memory. */
  allocate(byteLength: number): bigint | string;
  free(base: bigint): void;
}

/** An allocation that is cut into equal parts. */
interface Slab {
  readonly base: bigint;
  readonly partCount: number;
  /** The numbers of the parts that are not in use. */
  readonly unused: number[];
}

/** The slabs of one kind of memory on one device. */
export class Slabs {
  /** The slabs that have an unused part, by the size of their parts. */
  private readonly open = new Map<number, Set<Slab>>();

  constructor(private readonly source: SlabSource) {}

  /** A part of at least this size and the function that gives it back, or null if there is no memory. */
  take(byteLength: number): { address: bigint; free: () => void } | null {
    const partBytes = sizeClass(byteLength);
    const open = this.open.get(partBytes) ?? new Set();
    this.open.set(partBytes, open);
    const [slab = this.newSlab(partBytes)] = open;
    if (slab === null) return null;
    const part = slab.unused.pop() as number;
    if (slab.unused.length > 0) open.add(slab);
    else open.delete(slab);
    const free = (): void => {
      if (slab.unused.push(part) < slab.partCount) return void open.add(slab);
      open.delete(slab);
      this.source.free(slab.base);
    };
    return { address: slab.base + BigInt(part * partBytes), free };
  }

  private newSlab(partBytes: number): Slab | null {
    const partCount = Math.min(Math.floor(SLAB_BYTES / partBytes), 512);
    const base = this.source.allocate(partCount * partBytes);
    return typeof base === 'string'
      ? null
      : { base, partCount, unused: Array.from({ length: partCount }, (_, part) => part) };
  }
}
