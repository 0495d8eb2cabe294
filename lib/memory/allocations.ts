// The record of every live allocation, whichever library it came from. Every pointer is checked against it.
import { type ErrorCode, hex, refuse } from '../core/errors';
import { AddressIndex, type AddressRange } from './address-index';
import { finishReleases, Resource } from './resource';
import { Views } from './views';

/** A device as both libraries know it. There is one object per UID, so `===` compares them. */
export interface Location {
  readonly uid: string;
  /** For messages. */
  name: string;
  /** liboffload's record of it, while that library is started and sees it. */
  device: { readonly handle: bigint; readonly isHost: boolean; readonly platform: object } | null;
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

/** All that this thread knows about memory. */
export const ledger = {
  locations: new Map<string, Location>(),
  live: new Set<Allocation>(),
  byAddress: new AddressIndex<Allocation>(),
  views: new Views<Allocation>(),
  registeredArrays: new AddressIndex<RegisteredArray>(),
  /** What the C functions have destroyed most recently, the oldest first. See quarantine.ts. */
  quarantine: [] as Resource[],
  /** The address of the last allocation that was too large for the quarantine. */
  lastFreedAddress: 0n,
  /** Each of these empties a pool of idle memory. */
  reclaimers: new Set<() => void>(),
};

/** The one `Location` of the device with this UID. */
export function locationOf(uid: string, name: string): Location {
  if (!ledger.locations.has(uid)) ledger.locations.set(uid, { uid, name, device: null });
  return ledger.locations.get(uid) as Location;
}

/** One block of memory. Creating the record makes its addresses valid, and `release` ends that. */
export class Allocation extends Resource {
  /** True for a kernel's const variable, which the driver may have mapped read-only. */
  readOnly = false;
  /** The program that a global variable lies in. Work that uses the program counts as using the variable. */
  container: Resource | null = null;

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

  override finishUses(): void {
    this.container?.finishUses();
    super.finishUses();
  }

  protected forget(): void {
    ledger.live.delete(this);
    ledger.views.detachAll(this);
    if (this.byteLength > 0) ledger.byAddress.delete(this);
  }

  protected destroy(): void {
    if (this.byteLength > 0) this.allocator.free(this);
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
  finishReleases();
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
