// Where an operation stands in a thread's order, and lists that are kept in that order.

/** Operations stand in the order of their calls, except that one called inside a host function takes that one's place. */
export interface Place {
  /** Counts the thread's calls. */
  readonly sequence: number;
  /** The sequence numbers of the host functions that it was called inside, the outermost first. */
  readonly within: readonly number[];
}

/** The `within` of what is called inside no host function. */
export const OUTSIDE: readonly number[] = [];

/** The sequence number of the call, outside every host function, whose place it has. */
export function outermostOf({ within, sequence }: Place): number {
  return within.length === 0 ? sequence : within[0];
}

/** True if `first` comes before `second`. What a host function submits comes before that function's end. */
export function isBefore(first: Place, second: Place): boolean {
  if (first.within === second.within) return first.sequence < second.sequence;
  for (let depth = 0; ; depth++) {
    const own = first.within[depth] ?? first.sequence;
    const other = second.within[depth] ?? second.sequence;
    if (own !== other) return own < other;
    if (depth === first.within.length) return false;
    if (depth === second.within.length) return true;
  }
}

/** An item's entry in a `PlaceList`. */
export interface Link<Item extends Place> {
  readonly item: Item;
  readonly list: PlaceList<Item>;
  previous: Link<Item> | null;
  next: Link<Item> | null;
}

/** A linked list in the order of its items' places. */
export class PlaceList<Item extends Place> {
  first: Link<Item> | null = null;
  last: Link<Item> | null = null;
  /** What the last search between the ends found. A host function submits its work in a row, so the next starts there. */
  private latest: Link<Item> | null = null;

  /** Adds an item at its place. */
  add(item: Item): Link<Item> {
    return this.addAfter(this.lastBefore(item), item);
  }

  /** Adds an item at the end, whatever its place. */
  append(item: Item): Link<Item> {
    return this.addAfter(this.last, item);
  }

  remove(link: Link<Item>): void {
    const { previous, next } = link;
    if (previous === null) this.first = next;
    else previous.next = next;
    if (next === null) this.last = previous;
    else next.previous = previous;
    if (this.latest === link) this.latest = previous;
    link.previous = link.next = null;
  }

  /** The last entry that comes before a place. */
  lastBefore(place: Place): Link<Item> | null {
    const { first, last } = this;
    if (first === null || last === null || !isBefore(first.item, place)) return null;
    if (isBefore(last.item, place)) return last;
    // The place may be that of the last entry itself.
    if (isBefore((last.previous as Link<Item>).item, place)) return last.previous;
    // The first comes before the place and the last does not, so neither walk runs off the list.
    let found = this.latest ?? first;
    while (!isBefore(found.item, place)) found = found.previous as Link<Item>;
    while (isBefore((found.next as Link<Item>).item, place)) found = found.next as Link<Item>;
    return (this.latest = found);
  }

  private addAfter(previous: Link<Item> | null, item: Item): Link<Item> {
    const link = { item, list: this, previous, next: previous === null ? this.first : previous.next };
    if (previous === null) this.first = link;
    else previous.next = link;
    if (link.next === null) this.last = link;
    else link.next.previous = link;
    return link;
  }
}
