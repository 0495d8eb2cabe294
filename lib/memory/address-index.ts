// Two ways to find a range of memory by an address in it. Both are pure.
import { AddressMap } from '../core/address-map';

/** Some bytes at an address. */
export interface AddressRange {
  readonly base: bigint;
  readonly byteLength: number;
}

/** The first address after a range. */
export function endOf({ base, byteLength }: AddressRange): bigint {
  return base + BigInt(byteLength);
}

/**
 * Ranges that may overlap, found in constant time. They are sorted into classes by size. Each class cuts the address
 * space into cells as large as its largest range, so a range starts in the cell of any of its addresses, or the one before.
 */
export class AddressIndex<Range extends AddressRange> {
  private readonly cellsByShift = new Map<bigint, AddressMap<Range[]>>();

  add(range: Range): void {
    const [cells, cell] = this.cellOf(range);
    cells.set(cell, [...(cells.get(cell) ?? []), range]);
  }

  delete(range: Range): void {
    const [cells, cell] = this.cellOf(range);
    const others = cells.get(cell)?.filter((other) => other !== range) ?? [];
    if (others.length > 0) cells.set(cell, others);
    else cells.delete(cell);
  }

  /** The range that holds `address` and reaches furthest beyond it, or else one that ends exactly there. */
  find(address: bigint): Range | null {
    let found: Range | null = null;
    let foundRoom = -1;
    for (const [shift, cells] of this.cellsByShift) {
      const cell = address >> shift;
      for (const candidates of [cells.get(cell), cells.get(cell - 1n)]) {
        for (const candidate of candidates ?? []) {
          const room = candidate.byteLength - Number(address - candidate.base);
          if (address >= candidate.base && room > foundRoom) [found, foundRoom] = [candidate, room];
        }
      }
    }
    return found;
  }

  private cellOf({ base, byteLength }: Range): [cells: AddressMap<Range[]>, cell: bigint] {
    let bits = 8;
    while (2 ** bits < byteLength) bits += 4;
    const shift = BigInt(bits);
    let cells = this.cellsByShift.get(shift);
    if (cells === undefined) this.cellsByShift.set(shift, (cells = new AddressMap<Range[]>()));
    return [cells, base >> shift];
  }
}

/** A page is split at this length, so that adding or deleting a range moves few others. */
const PAGE_LENGTH = 512;

/** The index of the first item that passes a test which all later items pass too, or else the list's length. */
function firstThat<Item>(items: readonly Item[], passes: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Ranges that never overlap, in the order of their addresses. */
export class DisjointRanges<Range extends AddressRange> {
  /** No page is empty. */
  private readonly pages: Range[][] = [];

  /** The lowest range that shares a byte with `range`. */
  firstOverlapping(range: AddressRange): Range | undefined {
    if (this.pages.length === 0) return undefined;
    const [page, index] = this.firstEndingAfter(range.base);
    const found = this.pages[page].at(index);
    return found !== undefined && found.base < endOf(range) ? found : undefined;
  }

  /** Adds a range that overlaps no other. */
  add(range: Range): void {
    if (this.pages.length === 0) return void this.pages.push([range]);
    const [page, index] = this.firstEndingAfter(range.base);
    const ranges = this.pages[page];
    ranges.splice(index, 0, range);
    if (ranges.length === PAGE_LENGTH) this.pages.splice(page + 1, 0, ranges.splice(PAGE_LENGTH / 2));
  }

  /** Deletes a range that was added. */
  delete(range: Range): void {
    const [page, index] = this.firstEndingAfter(range.base);
    this.pages[page].splice(index, 1);
    if (this.pages[page].length === 0) this.pages.splice(page, 1);
  }

  /** If no range ends after `address`, this gives the place after the last one. */
  private firstEndingAfter(address: bigint): [page: number, index: number] {
    const endsAfter = (range: Range): boolean => endOf(range) > address;
    const first = firstThat(this.pages, (ranges) => endsAfter(ranges[ranges.length - 1]));
    const page = Math.min(first, this.pages.length - 1);
    return [page, firstThat(this.pages[page], endsAfter)];
  }
}
