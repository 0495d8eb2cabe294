// The record of every live block of memory, whichever runtime it came from. Every pointer is checked against it.
import { type ErrorCode, hex, refuse } from '../core/errors';
import type { DeviceRecord } from '../liboffload/devices';
import { detachViews } from './host-memory';
import { finishReleases, Resource } from './resource';

/** A device as both runtimes know it. There is one object per UID, so `===` compares them. */
export interface Location {
  readonly uid: string;
  /** For messages. */
  name: string;
  /** liboffload's record of it, while that library is started and sees it. */
  device: DeviceRecord | null;
}

/** `host` is pinned memory. The host can address all but `device`. */
export type MemoryKind = 'device' | 'managed' | 'host';

/** Where a block came from, and how it is reached and freed there. */
export interface Allocator {
  /** For messages: the call that frees its blocks, or null if callers cannot. */
  readonly freedBy: string | null;
  free(allocation: Allocation): void;
  /** Blocking copies between an address in the block and host memory. */
  upload(allocation: Allocation, address: bigint, host: bigint, byteLength: number): void;
  download(allocation: Allocation, host: bigint, address: bigint, byteLength: number): void;
}

const locations = new Map<string, Location>();

export function locationOf(uid: string, name: string): Location {
  if (!locations.has(uid)) locations.set(uid, { uid, name, device: null });
  return locations.get(uid) as Location;
}

const live = new Set<Allocation>();

// To find the block around an address in constant time, blocks are sorted into classes by size. Each class cuts the
// address space into cells as large as its largest block, so a block starts in its address's cell or the one before.
const cellsByShift = new Map<bigint, Map<bigint, Allocation[]>>();

function shiftFor(byteLength: number): bigint {
  let shift = 8;
  while (2 ** shift < byteLength) shift += 4;
  return BigInt(shift);
}

/** One block of memory. Creating the record makes its addresses valid, and `release` ends that. */
export class Allocation extends Resource {
  /** The kernel's code may have mapped it read-only. */
  readOnly = false;
  /** Whose uses count as this block's too: a global variable's program. */
  container: Resource | null = null;
  /** The buffers that JavaScript has over it. */
  views: Set<WeakRef<ArrayBuffer>> | null = null;
  private viewEscaped = false;

  /** An empty block has the address 0, and is never passed to its allocator. */
  constructor(
    readonly base: bigint,
    readonly byteLength: number,
    readonly kind: MemoryKind,
    readonly location: Location,
    readonly allocator: Allocator,
  ) {
    super();
    live.add(this);
    if (byteLength === 0) return;
    const shift = shiftFor(byteLength);
    let cells = cellsByShift.get(shift);
    if (cells === undefined) cellsByShift.set(shift, (cells = new Map<bigint, Allocation[]>()));
    cells.set(base >> shift, [...(cells.get(base >> shift) ?? []), this]);
  }

  override finishUses(): void {
    this.container?.finishUses();
    super.finishUses();
  }

  protected forget(): void {
    live.delete(this);
    this.viewEscaped = !detachViews(this);
    if (this.byteLength === 0) return;
    const shift = shiftFor(this.byteLength);
    const cells = cellsByShift.get(shift) as Map<bigint, Allocation[]>;
    const others = (cells.get(this.base >> shift) as Allocation[]).filter((other) => other !== this);
    if (others.length > 0) cells.set(this.base >> shift, others);
    else cells.delete(this.base >> shift);
  }

  protected destroy(): void {
    // A buffer that was moved to a new owner still points here, and cannot be found. A leak is the lesser harm.
    if (this.byteLength > 0 && !this.viewEscaped) this.allocator.free(this);
  }
}

export function liveAllocations(): Allocation[] {
  return [...live];
}

/** The live block that holds `address`, or else one that ends exactly there. Wrapped blocks may overlap: the longest wins. */
export function findAllocation(address: bigint): Allocation | null {
  let found: Allocation | null = null;
  let foundRoom = -1;
  for (const [shift, cells] of cellsByShift) {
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

/** The live block that holds `address`, or a refusal. */
export function requireAllocation(address: bigint, name: string, code: ErrorCode): Allocation {
  const allocation = findAllocation(address);
  if (allocation !== null) return allocation;
  throw refuse(
    code,
    `${name} is ${hex(address)}, which lies in no live allocation: it was freed, or never allocated here ` +
      '(device.wrap declares memory that other code owns)',
  );
}

const reclaimers: (() => void)[] = [];

/** Adds a way to give memory back, such as emptying a pool, for when an allocation fails. */
export function onMemoryPressure(reclaim: () => void): void {
  reclaimers.push(reclaim);
}

/** Frees all that is pooled or disposed, waiting for queued work where it must. */
export function reclaimMemory(): void {
  for (const reclaim of reclaimers) reclaim();
  finishReleases();
}

/** What still takes up a device's memory, for the message of a failed allocation. */
export function describeLiveMemory(location: Location): string {
  const blocks = liveAllocations().filter((each) => each.location === location && each.allocator.freedBy !== null);
  const bytes = blocks.reduce((sum, each) => sum + each.byteLength, 0);
  const arrays = blocks.length === 1 ? '1 live array holds' : `${blocks.length} live arrays hold`;
  return `${arrays} ${bytes} bytes there; dispose those that are no longer needed`;
}
