// Allocating and freeing memory through liboffload.
import { OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE } from '../../bindings/constants';
import { cudaPrefetch } from '../../bindings/cuda-direct';
import { fail, OffloadError, refuse } from '../core/errors';
import { settings } from '../core/settings';
import {
  Allocation,
  type Allocator,
  describeLiveMemory,
  ledger,
  limitLingering,
  type Location,
  type MemoryKind,
  reclaimMemory,
} from '../memory/allocations';
import type { Span } from '../memory/spans';
import { reading } from '../memory/uses';
import { checkDeviceCanWork, type DeviceRecord, hostOf, partOf } from './devices';
import type { QueueRecord } from './queues';
import { MOST_PART_BYTES, Slabs } from './slabs';

/** The kinds of memory, indexed by `ol_alloc_type_t`. */
export const KINDS: readonly MemoryKind[] = ['host', 'device', 'managed'];
/** A loop that allocates, launches and disposes faster than the device works is slowed down at this many blocks. */
const MOST_LINGERING = 1024;
/** Until this many allocations are live, each is one of the library's own. */
const LIVE_BEFORE_SLABS = 8192;
/** What malloc promises. A host device ignores a request for more. */
const HOST_ALIGNMENT = 16;

/** liboffload's record of a location, or null if that library is not started or does not see it. */
export function deviceAt(location: Location): DeviceRecord | null {
  return location.device as DeviceRecord | null;
}

const deviceOf = ({ location }: Allocation): DeviceRecord => deviceAt(location) as DeviceRecord;

/** For memory that liboffload can reach but did not allocate. */
export const borrowed: Allocator = {
  freedBy: null,
  free: (allocation) => allocation.container?.unhold(),
  upload(allocation, address, host, byteLength) {
    const device = deviceOf(allocation);
    device.loss.guard(() =>
      device.library.call('olMemcpy', null, address, device.handle, host, hostOf(device).handle, byteLength),
    );
  },
  download(allocation, host, address, byteLength) {
    const device = deviceOf(allocation);
    device.loss.guard(() =>
      device.library.call('olMemcpy', null, host, hostOf(device).handle, address, device.handle, byteLength),
    );
  },
};

const owned: Allocator = {
  ...borrowed,
  freedBy: 'olMemFree',
  free: (allocation) => deviceOf(allocation).library.call('olMemFree', allocation.base),
};

/** Whether liboffload allocated some memory, so that its shutdown frees it. */
export function isFromLiboffload({ allocator }: Allocation): boolean {
  return allocator.freedBy === owned.freedBy;
}

/** The address, or why there is no memory for it. */
function tryAllocate(device: DeviceRecord, kind: MemoryKind, byteLength: number, alignment?: number): bigint | string {
  const type = KINDS.indexOf(kind === 'managed' && !device.canMigrate ? 'host' : kind);
  try {
    const address =
      alignment === undefined
        ? device.library.callForWord('olMemAlloc', device.handle, type, byteLength)
        : device.library.callForWord('olMemAllocAligned', device.handle, type, byteLength, alignment);
    return address === 0n ? 'out of memory' : address;
  } catch (error) {
    const isShortage = (failure: OffloadError): boolean =>
      failure.code === 'OL_ERRC_OUT_OF_RESOURCES' || /failed to allocate/i.test(failure.message);
    if (error instanceof OffloadError && isShortage(error)) return error.message;
    throw device.loss.explain(error);
  }
}

class DeviceSlabs {
  /** Indexed like `KINDS`. */
  readonly byKind: readonly Slabs[];

  constructor(device: DeviceRecord) {
    const free = (base: bigint): void => device.library.call('olMemFree', base);
    this.byKind = KINDS.map((kind) => new Slabs({ allocate: (size) => tryAllocate(device, kind, size), free }));
  }
}

/** A part of a slab, or null if the array should have an allocation of its own. */
function allocatePart(device: DeviceRecord, kind: MemoryKind, byteLength: number): Allocation | null {
  // The emulator's checker knows the bounds of whole allocations only.
  if (ledger.live.size < LIVE_BEFORE_SLABS || byteLength > MOST_PART_BYTES || settings.check) return null;
  const part = partOf(device, DeviceSlabs).byKind[KINDS.indexOf(kind)].take(byteLength);
  return part && new Allocation(part.address, byteLength, kind, device.location, { ...owned, free: part.free });
}

/** A new allocation. If memory is short, it first frees what is pooled or disposed. */
export function allocate(device: DeviceRecord, kind: MemoryKind, byteLength: number, alignment?: number): Allocation {
  checkDeviceCanWork(device, 'allocating');
  if (byteLength === 0) return new Allocation(0n, 0, kind, device.location, owned);
  if (ledger.lingering.size > MOST_LINGERING) limitLingering(MOST_LINGERING / 2);
  const part = alignment === undefined ? allocatePart(device, kind, byteLength) : null;
  if (part !== null) return part;
  let result = tryAllocate(device, kind, byteLength, alignment);
  if (typeof result === 'string') {
    reclaimMemory();
    result = tryAllocate(device, kind, byteLength, alignment);
  }
  if (typeof result === 'bigint') return new Allocation(result, byteLength, kind, device.location, owned);
  throw fail(
    'OL_ERRC_OUT_OF_RESOURCES',
    `cannot allocate ${byteLength} bytes of ${kind} memory on ${device.name} (${result}); ` +
      describeLiveMemory(device.location),
  );
}

/** A new allocation whose address is a multiple of `alignment`. */
export function allocateAligned(
  device: DeviceRecord,
  kind: MemoryKind,
  byteLength: number,
  alignment: number,
): Allocation {
  if (2 ** Math.round(Math.log2(alignment)) !== alignment || alignment === 0) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `Alignment is ${alignment}; it must be a power of two`);
  }
  if (device.isHost && alignment > HOST_ALIGNMENT) {
    throw refuse('OL_ERRC_UNSUPPORTED', `a host device aligns to ${HOST_ALIGNMENT} bytes at most, not to ${alignment}`);
  }
  const allocation = allocate(device, kind, byteLength, alignment);
  if (allocation.base % BigInt(alignment) === 0n) return allocation;
  allocation.release();
  throw fail('OL_ERRC_UNSUPPORTED', `${device.name} does not align its allocations to ${alignment} bytes`);
}

/** Enqueues a hint to migrate memory. Ranges that are not managed memory of the queue's platform are left out. */
export function enqueuePrefetch(queue: QueueRecord, ranges: readonly Span[], flags: number): void {
  const spans = ranges
    .filter(({ allocation, byteLength }) => allocation?.kind === 'managed' && byteLength > 0)
    .filter(({ allocation }) => allocation?.location.device?.platform === queue.device.platform);
  if (spans.length === 0 || !queue.device.canMigrate) return;
  const { library, context, ordinal } = queue.device;
  const issue = (): void => {
    if (library.has('olMemPrefetch')) {
      const addresses = BigUint64Array.from(spans, (span) => span.address);
      const lengths = BigUint64Array.from(spans, (span) => BigInt(span.byteLength));
      library.call('olMemPrefetch', queue.handle, spans.length, addresses, lengths, flags);
    } else if (context !== null) {
      const destination = flags === OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE ? ordinal : null;
      context.makeCurrent();
      for (const { address, byteLength } of spans) cudaPrefetch(queue.handle, address, byteLength, destination);
    }
  };
  queue.submit({ kind: 'device', issue }, spans.map(reading), () => ({ name: 'prefetch', category: 'copy' }));
}
