// The record of every live allocation, whichever library it came from. Every pointer is checked against it.
import { type ErrorCode, hex, refuse } from '../core/errors';
import { Access } from '../schedule/history';
import { History, Use } from '../schedule/operation';
import { Scheduler } from '../schedule/scheduler';
import { AddressIndex, type AddressRange } from './address-index';
import { Resource } from './resource';
import { Views } from './views';

/** A device as both libraries know it. There is one object per UID, so `===` compares them. */
export interface Location {
  readonly uid: string;
  /** For messages. */
  name: string;
  /** liboffload's record of it, while that library is started and sees it. */
  device: { readonly handle: bigint; readonly isHost: boolean; readonly platform: object } | null;
  /** The uses of all its memory that other code owns. Two records of that may overlap. */
  readonly foreignHistory: History;
}

/** `host` is pinned memory. The host can address all but `device`. */
export type MemoryKind = 'device' | 'managed' | 'host';

/** The library that an allocation came from: how its memory is reached and freed. */
export interface Allocator {
  /** For messages: the call that frees its allocations, or null if callers cannot. */
  readonly freedBy: string | null;
  free(allocation: Allocation): void;
  /** Blocking copies between an address in the allocation and host memory. */
  upload(allocation: Allocation, address: bigint, host: bigint, byteLength: number): void;
  download(allocation: Allocation, host: bigint, address: bigint, byteLength: number): void;
}

/** A typed array that has been registered with a device, under one of the addresses that stand for it. */
export interface RegisteredArray extends AddressRange {
  readonly array: ArrayBufferView;
}

/** All that this thread knows about memory, and about the work on it. */
export const ledger = {
  scheduler: new Scheduler(),
  /** The uses of ordinary host memory. */
  bufferHistories: new WeakMap<ArrayBufferLike, History>(),
  /** The allocations that have been released, and that something still holds. The oldest comes first. */
  lingering: new Set<Allocation>(),
  locations: new Map<string, Location>(),
  live: new Set<Allocation>(),
  byAddress: new AddressIndex<Allocation>(),
  views: new Views<Allocation>(),
  registeredArrays: new AddressIndex<RegisteredArray>(),
  /** What the C functions have destroyed most recently, the oldest first. See quarantine.ts. */
  quarantine: [] as Resource[],
  /** The address of the last allocation that was too large for the quarantine. */
  lastFreedAddress: 0n,
  /** Called with each resource that is about to be released because its owner was dropped. */
  collectionListeners: new Set<(resource: Resource) => void>(),
  /** Each of these empties a pool of idle memory. */
  reclaimers: new Set<() => void>(),
};

/** The one `Location` of the device with this UID. */
export function locationOf(uid: string, name: string): Location {
  if (!ledger.locations.has(uid)) ledger.locations.set(uid, { uid, name, device: null, foreignHistory: new History() });
  return ledger.locations.get(uid) as Location;
}

/** One block of memory. Creating the record makes its addresses valid, and `release` ends that. */
export class Allocation extends Resource {
  /** True for a kernel's const variable, which the driver may have mapped read-only. */
  readOnly = false;
  /** The program that a global variable lies in. Its launches count as writing the variable. */
  container: (Resource & { readonly history: History }) | null = null;
  /** What to add to its addresses, to get those of its history. */
  orderShift = 0;
  /** Called when it has been released, and the last work on it is over. */
  afterLastUse: (() => void) | null = null;
  private ownHistory: History | null = null;

  /** An empty allocation has the address 0, and is never passed to its allocator. */
  constructor(
    readonly base: bigint,
    readonly byteLength: number,
    readonly kind: MemoryKind,
    readonly location: Location,
    readonly allocator: Allocator,
  ) {
    super();
    ledger.live.add(this);
    if (byteLength > 0) ledger.byAddress.add(this);
  }

  /** Its unfinished uses. */
  get history(): History {
    if (this.ownHistory !== null || this.allocator.freedBy !== null) return (this.ownHistory ??= new History());
    return this.container?.history ?? this.location.foreignHistory;
  }

  /** Makes its uses part of another history, in which it starts at `base`. */
  orderAs(history: History, base: bigint): void {
    this.ownHistory = history;
    this.orderShift = Number(base - this.base);
  }

  /** The use that comes after all others, even unordered ones. */
  get lastUse(): Use {
    const start = Number(this.base) + this.orderShift;
    return this.byteLength === 0
      ? new Use(null)
      : new Use(null, this.history, start, start + this.byteLength, Access.End);
  }

  protected forget(): void {
    ledger.live.delete(this);
    ledger.lingering.add(this);
    ledger.views.detachAll(this);
    if (this.byteLength > 0) ledger.byAddress.delete(this);
  }

  protected destroy(): void {
    ledger.lingering.delete(this);
    if (this.byteLength > 0) this.allocator.free(this);
    this.afterLastUse?.();
  }
}

/** Every allocation that has not been released, the oldest first. */
export function liveAllocations(): Allocation[] {
  return [...ledger.live];
}

/** The live allocation that holds `address`, or else one that ends exactly there. Of wrapped ones, the longest wins. */
export function findAllocation(address: bigint): Allocation | null {
  return ledger.byAddress.find(address);
}

/** The live allocation that holds `address`, or a refusal. */
export function requireAllocation(address: bigint, name: string, code: ErrorCode): Allocation {
  const allocation = findAllocation(address);
  if (allocation !== null) return allocation;
  throw refuse(
    code,
    `${name} is ${hex(address)}, which lies in no live allocation: it was freed, or never allocated here ` +
      '(device.wrap declares memory that other code owns)',
  );
}

/** Adds a way to give memory back, such as emptying a pool, for when an allocation fails. */
export function onMemoryPressure(reclaim: () => void): void {
  ledger.reclaimers.add(reclaim);
}

/** Frees all that is pooled or disposed, waiting for queued work where it must. */
export function reclaimMemory(): void {
  for (const reclaim of ledger.reclaimers) reclaim();
  for (const allocation of ledger.lingering) ledger.scheduler.tryBlockForUses([allocation.lastUse]);
}

/** Blocks until only `most` released allocations wait for their work, or until that would need the event loop. */
export function limitLingering(most: number): void {
  for (const allocation of ledger.lingering) {
    if (ledger.lingering.size <= most || !ledger.scheduler.tryBlockForUses([allocation.lastUse])) return;
  }
}

/** What still takes up a device's memory, for the message of a failed allocation. */
export function describeLiveMemory(location: Location): string {
  const owned = liveAllocations().filter(
    (each) => each.location === location && !each.internal && each.allocator.freedBy !== null,
  );
  const bytes = owned.reduce((sum, each) => sum + each.byteLength, 0);
  const arrays = owned.length === 1 ? '1 live array holds' : `${owned.length} live arrays hold`;
  return `${arrays} ${bytes} bytes there; dispose those that are no longer needed`;
}
