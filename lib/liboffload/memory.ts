// Allocating, freeing, registering and viewing memory through liboffload.
import * as ol from '../../bindings/constants';
import { fail, hex, OffloadError, refuse, show } from '../core/errors';
import { checkEnumerator, checkList, checkSize, type SizeT } from '../core/numbers';
import { checkScalar, type Scalar, SCALARS, type TypedArrays } from '../core/scalars';
import { settings } from '../core/settings';
import { Allocation, type Allocator, describeLiveMemory, type MemoryKind, reclaimMemory } from '../memory/allocations';
import { checkDeviceCanWork, type DeviceRecord, hostDevice } from './devices';
import { type Handle, recordOf } from './handles';
import { viewOf } from '../memory/host-memory';
import { call, callForWord, liboffload, requireRelease23 } from './library';
import { releaseIntoQuarantine } from '../memory/quarantine';
import { finishReleases, lingeringResources, type Resource } from '../memory/resource';
import { type Memory, sliceSpan, spanAt, spanOfHost } from '../memory/spans';

/** By `ol_alloc_type_t`. */
const KINDS: readonly MemoryKind[] = ['host', 'device', 'managed'];
/** A loop that allocates, launches and disposes faster than the device works is slowed down at this many blocks. */
const MOST_LINGERING = 1024;
const MOST_QUARANTINED_BYTES = 1 << 20;
/** What malloc promises. A host device ignores a request for more. */
const HOST_ALIGNMENT = 16;

const deviceOf = (allocation: Allocation): bigint => (allocation.location.device as DeviceRecord).handle;

/** For memory that liboffload can reach but did not allocate. */
export const borrowed: Allocator = {
  freedBy: null,
  free: (allocation) => allocation.container?.unhold(),
  upload: (allocation, address, host, byteLength) =>
    call('olMemcpy', null, address, deviceOf(allocation), host, hostDevice().handle, byteLength),
  download: (allocation, host, address, byteLength) =>
    call('olMemcpy', null, host, hostDevice().handle, address, deviceOf(allocation), byteLength),
};

const owned: Allocator = { ...borrowed, freedBy: 'olMemFree', free: ({ base }) => call('olMemFree', base) };

export function isFromLiboffload(resource: Resource): boolean {
  return resource instanceof Allocation && resource.allocator === owned;
}

/** The address, or why there is no memory for it. */
function tryAllocate(device: DeviceRecord, type: number, byteLength: number, alignment?: number): bigint | string {
  try {
    const address =
      alignment === undefined
        ? callForWord('olMemAlloc', device.handle, type, byteLength)
        : callForWord('olMemAllocAligned', device.handle, type, byteLength, alignment);
    return address === 0n ? 'out of memory' : address;
  } catch (error) {
    const isShortage = (failure: OffloadError): boolean =>
      failure.code === 'OL_ERRC_OUT_OF_RESOURCES' || /failed to allocate/i.test(failure.message);
    if (error instanceof OffloadError && isShortage(error)) return error.message;
    throw error;
  }
}

export function allocate(device: DeviceRecord, kind: MemoryKind, byteLength: number, alignment?: number): Allocation {
  checkDeviceCanWork(device, 'allocating');
  if (byteLength === 0) return new Allocation(0n, 0, kind, device.location, owned);
  if (lingeringResources().size > MOST_LINGERING) finishReleases(MOST_LINGERING / 2);
  let result = tryAllocate(device, KINDS.indexOf(kind), byteLength, alignment);
  if (typeof result === 'string') {
    reclaimMemory();
    result = tryAllocate(device, KINDS.indexOf(kind), byteLength, alignment);
  }
  if (typeof result === 'bigint') return new Allocation(result, byteLength, kind, device.location, owned);
  throw fail(
    'OL_ERRC_OUT_OF_RESOURCES',
    `cannot allocate ${byteLength} bytes of ${kind} memory on ${device.name} (${result}); ` +
      describeLiveMemory(device.location),
  );
}

export function checkNonZeroSize(size: unknown, name: string): number {
  const byteLength = checkSize(size, name);
  if (byteLength === 0) throw refuse('OL_ERRC_INVALID_SIZE', `${name} is 0; it must be at least 1`);
  return byteLength;
}

function kindOf(type: unknown): MemoryKind {
  return KINDS[checkEnumerator(type, 'Type', 'ol_alloc_type_t', ol.OL_ALLOC_TYPE_LAST)];
}

/** Allocates `Size` bytes of device, pinned or managed memory, and returns their address. */
export function olMemAlloc(Device: Handle, Type: number, Size: SizeT): bigint {
  return allocate(recordOf('device', Device, 'Device'), kindOf(Type), checkNonZeroSize(Size, 'Size')).base;
}

/** The same at an address that is a multiple of `Alignment`, a power of two. Needs LLVM 23. */
export function olMemAllocAligned(Device: Handle, Type: number, Size: SizeT, Alignment: SizeT): bigint {
  requireRelease23('olMemAllocAligned');
  const [device, kind, byteLength] = [
    recordOf('device', Device, 'Device'),
    kindOf(Type),
    checkNonZeroSize(Size, 'Size'),
  ];
  const alignment = checkSize(Alignment, 'Alignment', 'OL_ERRC_INVALID_ARGUMENT');
  if (2 ** Math.round(Math.log2(alignment)) !== alignment || alignment === 0) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `Alignment is ${alignment}; it must be a power of two`);
  }
  if (device.isHost && alignment > HOST_ALIGNMENT) {
    throw refuse('OL_ERRC_UNSUPPORTED', `a host device aligns to ${HOST_ALIGNMENT} bytes at most, not to ${alignment}`);
  }
  const allocation = allocate(device, kind, byteLength, alignment);
  if (allocation.base % BigInt(alignment) === 0n) return allocation.base;
  allocation.release();
  throw fail('OL_ERRC_UNSUPPORTED', `${device.name} does not align its allocations to ${alignment} bytes`);
}

/** Frees an allocation of `olMemAlloc`, once the queued work that uses it is over. */
export function olMemFree(Address: Memory | null): void {
  liboffload();
  const { address, allocation } = spanAt(Address, 'Address');
  const problem = (reason: string): OffloadError =>
    refuse('OL_ERRC_INVALID_ARGUMENT', `Address is ${hex(address)}, which ${reason}`);
  if (allocation === null || !isFromLiboffload(allocation)) {
    const freedBy = allocation?.allocator.freedBy;
    throw problem(`did not come from olMemAlloc${freedBy ? `; free it with ${freedBy}` : ''}`);
  }
  if (address !== allocation.base) throw problem(`is not the start of its allocation, ${hex(allocation.base)}`);
  // The emulator's checker must see the memory go, and keeps freed addresses out of use itself.
  if (allocation.byteLength > MOST_QUARANTINED_BYTES || settings.check) allocation.release();
  else releaseIntoQuarantine(allocation);
}

/** Hints that managed memory should move to the queue's device, or to the host. Needs LLVM 23. */
export function olMemPrefetch(
  Queue: Handle,
  Count: SizeT,
  Mems: ArrayLike<Memory | null> | null,
  Sizes: ArrayLike<SizeT> | null,
  Flags: number,
): void {
  requireRelease23('olMemPrefetch');
  const queue = recordOf('queue', Queue, 'Queue');
  const count = checkSize(Count, 'Count');
  const [pointers, sizes] = count === 0 ? [[], []] : [checkList(Mems, 'Mems', count), checkList(Sizes, 'Sizes', count)];
  if (Flags !== ol.OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE && Flags !== ol.OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST) {
    throw refuse(
      'OL_ERRC_INVALID_ENUMERATION',
      `Flags is ${show(Flags)}; give exactly one OL_MEM_MIGRATION_FLAG_ value`,
    );
  }
  const spans = pointers
    .flatMap((pointer, index) => {
      const [name, byteLength] = [`Mems[${index}]`, checkSize(sizes[index], `Sizes[${index}]`)];
      return byteLength === 0 ? [] : [sliceSpan(spanAt(pointer, name), 0, byteLength, name)];
    })
    .filter(({ allocation }) => allocation?.kind === 'managed')
    .filter(({ allocation }) => allocation?.location.device?.platform === queue.device.platform);
  if (spans.length === 0) return;
  const addresses = BigUint64Array.from(spans, (span) => span.address);
  const lengths = BigUint64Array.from(spans, (span) => BigInt(span.byteLength));
  queue.submit(
    { kind: 'device', issue: () => call('olMemPrefetch', queue.handle, spans.length, addresses, lengths, Flags) },
    spans.map((span) => span.allocation),
    () => ({ name: 'prefetch', category: 'copy' }),
  );
}

/** A typed array over pinned, managed or other host memory of a live allocation. It is emptied when that is freed. */
export function view<T extends Scalar>(pointer: bigint | null, type: T, length: SizeT): TypedArrays[T] {
  checkScalar(type);
  const byteLength = checkSize(length, 'length') * SCALARS[type].size;
  const { allocation, address } = sliceSpan(spanOfHost(pointer, 'pointer'), 0, byteLength, 'the allocation at pointer');
  if (allocation === null) throw refuse('OL_ERRC_INVALID_ARGUMENT', `pointer is ${show(pointer)}; give a bigint`);
  if (address % BigInt(SCALARS[type].size) !== 0n) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `pointer is ${hex(address)}, which is not aligned for ${type}`);
  }
  return new SCALARS[type].Array(viewOf(allocation, address, byteLength, null));
}
