/**
 * A Map for native addresses and handles, which libraries hand out again at once. V8 keeps a deleted entry in its key's
 * chain until the table is rebuilt, so deleting and setting one key again and again costs time in proportion to the
 * size of a plain Map. This one empties an entry in place, and drops the empty ones when they are half of all.
 */
export class AddressMap<Value extends object | bigint> {
  private entries = new Map<bigint, Value | undefined>();
  private emptyCount = 0;

  get(address: bigint): Value | undefined {
    return this.entries.get(address);
  }

  set(address: bigint, value: Value): void {
    if (this.entries.has(address) && this.get(address) === undefined) this.emptyCount--;
    this.entries.set(address, value);
  }

  delete(address: bigint): void {
    if (this.get(address) === undefined) return;
    this.entries.set(address, undefined);
    if (++this.emptyCount <= this.entries.size / 2) return;
    this.entries = new Map(this.list());
    this.emptyCount = 0;
  }

  /** The entries, in no particular order. */
  list(): [bigint, Value][] {
    return [...this.entries].filter((entry): entry is [bigint, Value] => entry[1] !== undefined);
  }
}
