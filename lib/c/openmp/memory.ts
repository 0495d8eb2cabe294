// OpenMP's allocators under their C names.
import { refuse, show } from '../../core/errors';
import { checkSize, isNull, type SizeT } from '../../core/numbers';
import { checkDeviceNumber } from '../../libomptarget/devices';
import { allocate, type AllocateName, freePointer, type FreeName } from '../../libomptarget/memory';
import { allocateAtNewAddress } from '../../memory/quarantine';

function allocatePointer(routine: AllocateName, size: unknown, deviceNum: unknown): bigint | null {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  const byteLength = checkSize(size, 'size', 'OFFLOAD_FAIL');
  return byteLength === 0 ? null : allocateAtNewAddress(() => allocate(byteLength, device, routine)).base;
}

function free(routine: FreeName, pointer: unknown, deviceNum: number): void {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  if (isNull(pointer)) return;
  if (typeof pointer !== 'bigint') throw refuse('OFFLOAD_FAIL', `the pointer is ${show(pointer)}; give a bigint`);
  freePointer(routine, pointer, device, deviceNum);
}

/** Device memory, or plain memory on the host. Null for 0 bytes; it throws when memory runs out. */
export function omp_target_alloc(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('omp_target_alloc', size, deviceNum);
}

/** Frees an allocation of `omp_target_alloc` once the pending copies and queued work that use it are over. */
export function omp_target_free(devicePtr: bigint | null, deviceNum: number): void {
  free('omp_target_free', devicePtr, deviceNum);
}

/** LLVM's allocator of memory that only the device can address. */
export function llvm_omp_target_alloc_device(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('llvm_omp_target_alloc_device', size, deviceNum);
}

/** Frees an allocation of `llvm_omp_target_alloc_device`. */
export function llvm_omp_target_free_device(devicePtr: bigint | null, deviceNum: number): void {
  free('llvm_omp_target_free_device', devicePtr, deviceNum);
}

/** LLVM's allocator of pinned host memory. `view` gives a typed array over it. */
export function llvm_omp_target_alloc_host(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('llvm_omp_target_alloc_host', size, deviceNum);
}

/** Frees an allocation of `llvm_omp_target_alloc_host`. */
export function llvm_omp_target_free_host(devicePtr: bigint | null, deviceNum: number): void {
  free('llvm_omp_target_free_host', devicePtr, deviceNum);
}

/** LLVM's allocator of managed memory, which host and device both address. `view` gives a typed array over it. */
export function llvm_omp_target_alloc_shared(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('llvm_omp_target_alloc_shared', size, deviceNum);
}

/** Frees an allocation of `llvm_omp_target_alloc_shared`. */
export function llvm_omp_target_free_shared(devicePtr: bigint | null, deviceNum: number): void {
  free('llvm_omp_target_free_shared', devicePtr, deviceNum);
}
