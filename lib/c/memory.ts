// liboffload's allocations under their C names.
import * as ol from '../../bindings/constants';
import { hex, type OffloadError, refuse, show } from '../core/errors';
import { checkEnumerator, checkList, checkSize, type SizeT } from '../core/numbers';
import { checkScalar, type Scalar, SCALARS, type TypedArrays } from '../core/scalars';
import { type Handle, recordOf } from './handles';
import { startedLibrary } from '../liboffload/lifecycle';
import { allocate, allocateAligned, enqueuePrefetch, isFromLiboffload, KINDS } from '../liboffload/memory';
import type { MemoryKind } from '../memory/allocations';
import { viewOf } from '../memory/host-memory';
import { allocateAtNewAddress, freeIntoQuarantine } from '../memory/quarantine';
import { checkNonZeroSize, type Memory, sliceSpan, spanAt, spanOfHost } from '../memory/spans';

function kindOf(type: unknown): MemoryKind {
  return KINDS[checkEnumerator(type, 'Type', 'ol_alloc_type_t', ol.OL_ALLOC_TYPE_LAST)];
}

/** Allocates `Size` bytes of device, pinned or managed memory, and returns their address. */
export function olMemAlloc(Device: Handle, Type: number, Size: SizeT): bigint {
  const device = recordOf('device', Device, 'Device');
  const [kind, byteLength] = [kindOf(Type), checkNonZeroSize(Size, 'Size')];
  return allocateAtNewAddress(() => allocate(device, kind, byteLength)).base;
}

/** The same at an address that is a multiple of `Alignment`, a power of two. Needs LLVM 23. */
export function olMemAllocAligned(Device: Handle, Type: number, Size: SizeT, Alignment: SizeT): bigint {
  startedLibrary().require('olMemAllocAligned');
  const device = recordOf('device', Device, 'Device');
  const [kind, byteLength] = [kindOf(Type), checkNonZeroSize(Size, 'Size')];
  const alignment = checkSize(Alignment, 'Alignment', 'OL_ERRC_INVALID_ARGUMENT');
  return allocateAtNewAddress(() => allocateAligned(device, kind, byteLength, alignment)).base;
}

/** Frees an allocation of `olMemAlloc`, once the queued work that uses it is over. */
export function olMemFree(Address: Memory | null): void {
  startedLibrary();
  const { address, allocation } = spanAt(Address, 'Address');
  const problem = (reason: string): OffloadError =>
    refuse('OL_ERRC_INVALID_ARGUMENT', `Address is ${hex(address)}, which ${reason}`);
  if (allocation === null || !isFromLiboffload(allocation)) {
    const freedBy = allocation?.allocator.freedBy;
    throw problem(`did not come from olMemAlloc${freedBy ? `; free it with ${freedBy}` : ''}`);
  }
  if (address !== allocation.base) throw problem(`is not the start of its allocation, ${hex(allocation.base)}`);
  freeIntoQuarantine(allocation);
}

/** Hints that managed memory should move to the queue's device, or to the host. Needs LLVM 23. */
export function olMemPrefetch(
  Queue: Handle,
  Count: SizeT,
  Mems: ArrayLike<Memory | null> | null,
  Sizes: ArrayLike<SizeT> | null,
  Flags: number,
): void {
  startedLibrary().require('olMemPrefetch');
  const queue = recordOf('queue', Queue, 'Queue');
  const count = checkSize(Count, 'Count');
  const [pointers, sizes] = count === 0 ? [[], []] : [checkList(Mems, 'Mems', count), checkList(Sizes, 'Sizes', count)];
  if (Flags !== ol.OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE && Flags !== ol.OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST) {
    throw refuse(
      'OL_ERRC_INVALID_ENUMERATION',
      `Flags is ${show(Flags)}; give exactly one OL_MEM_MIGRATION_FLAG_ value`,
    );
  }
  const spans = pointers.flatMap((pointer, index) => {
    const [name, byteLength] = [`Mems[${index}]`, checkSize(sizes[index], `Sizes[${index}]`)];
    return byteLength === 0 ? [] : [sliceSpan(spanAt(pointer, name), 0, byteLength, name)];
  });
  enqueuePrefetch(queue, spans, Flags);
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
