// OpenMP's allocators. Their blocks go into the same record as liboffload's.
import { isMainThread } from 'node:worker_threads';
import { once } from '../../bindings/native';
import { fail, hex, refuse, show } from '../core/errors';
import { checkSize, isNull, type SizeT } from '../core/numbers';
import {
  Allocation,
  type Allocator,
  describeLiveMemory,
  liveAllocations,
  type MemoryKind,
  reclaimMemory,
  requireAllocation,
} from '../memory/allocations';
import { checkDeviceNumber, numberOf, openmp } from './devices';

const FAMILIES = {
  omp_target_alloc: { freedBy: 'omp_target_free', kind: 'device' },
  llvm_omp_target_alloc_device: { freedBy: 'llvm_omp_target_free_device', kind: 'device' },
  llvm_omp_target_alloc_host: { freedBy: 'llvm_omp_target_free_host', kind: 'host' },
  llvm_omp_target_alloc_shared: { freedBy: 'llvm_omp_target_free_shared', kind: 'managed' },
} as const satisfies Record<string, { freedBy: string; kind: MemoryKind }>;

type Family = keyof typeof FAMILIES;
type FreeName = (typeof FAMILIES)[Family]['freedBy'];

function copy(destination: bigint, source: bigint, byteLength: number, to: number, from: number): void {
  if (openmp().routines.omp_target_memcpy(destination, source, byteLength, 0, 0, to, from) === 0) return;
  throw fail('OFFLOAD_FAIL', `omp_target_memcpy failed to copy ${byteLength} bytes from device ${from} to ${to}`);
}

class OpenMPAllocator implements Allocator {
  constructor(
    readonly freedBy: FreeName,
    private readonly device: number,
  ) {}

  free(allocation: Allocation): void {
    openmp().routines[this.freedBy](allocation.base, this.device);
  }

  upload(_: Allocation, address: bigint, host: bigint, byteLength: number): void {
    copy(address, host, byteLength, this.device, openmp().host);
  }

  download(_: Allocation, host: bigint, address: bigint, byteLength: number): void {
    copy(host, address, byteLength, openmp().host, this.device);
  }
}

// The process outlives a Worker, and no garbage collector will run for what the Worker leaves behind.
const releaseAtWorkerExit = once(() => {
  if (isMainThread) return;
  process.once('exit', () => {
    for (const each of liveAllocations()) if (each.allocator instanceof OpenMPAllocator) each.release();
  });
});

/** A new block on a checked device. */
export function allocate(byteLength: number, device: number, family: Family = 'omp_target_alloc'): Allocation {
  const { routines, host, locations } = openmp();
  const { freedBy, kind } = FAMILIES[family];
  let base = byteLength === 0 ? 0n : routines[family](byteLength, device);
  if (base === null) {
    reclaimMemory();
    base = routines[family](byteLength, device);
  }
  const location = locations[device];
  if (base === null) {
    const live = describeLiveMemory(location);
    throw fail(
      'OFFLOAD_FAIL',
      `out of memory: ${family} cannot allocate ${byteLength} bytes on ${location.name}; ${live}`,
    );
  }
  releaseAtWorkerExit();
  return new Allocation(
    base,
    byteLength,
    device === host ? 'host' : kind,
    location,
    new OpenMPAllocator(freedBy, device),
  );
}

function allocatePointer(family: Family, size: unknown, deviceNum: unknown): bigint | null {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  const byteLength = checkSize(size, 'size', 'OFFLOAD_FAIL');
  return byteLength === 0 ? null : allocate(byteLength, device, family).base;
}

function freePointer(call: FreeName, pointer: unknown, deviceNum: unknown): void {
  const device = checkDeviceNumber(deviceNum, 'deviceNum');
  if (isNull(pointer)) return;
  if (typeof pointer !== 'bigint') throw refuse('OFFLOAD_FAIL', `the pointer is ${show(pointer)}; give a bigint`);
  const allocation = requireAllocation(pointer, 'the pointer', 'OFFLOAD_FAIL');
  const { base, location, allocator } = allocation;
  if (pointer !== base) {
    throw refuse('OFFLOAD_FAIL', `${hex(pointer)} is ${pointer - base} bytes into its allocation; free ${hex(base)}`);
  }
  if (allocator.freedBy !== call) {
    const instead = allocator.freedBy === null ? 'other code owns it' : `use ${allocator.freedBy}`;
    throw refuse('OFFLOAD_FAIL', `${call} cannot free ${hex(pointer)}; ${instead}`);
  }
  const actual = numberOf(location, 'the pointer is on');
  if (actual !== device) {
    throw refuse(
      'OFFLOAD_FAIL',
      `${hex(pointer)} was allocated on device ${actual}, but deviceNum is ${show(deviceNum)}`,
    );
  }
  allocation.release();
}

/** Device memory, or plain memory on the host. Null for 0 bytes; it throws when memory runs out. */
export function omp_target_alloc(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('omp_target_alloc', size, deviceNum);
}

/** Frees a block of `omp_target_alloc` once the pending copies and queued work that use it are over. */
export function omp_target_free(devicePtr: bigint | null, deviceNum: number): void {
  freePointer('omp_target_free', devicePtr, deviceNum);
}

/** LLVM's allocator of memory that only the device can address. */
export function llvm_omp_target_alloc_device(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('llvm_omp_target_alloc_device', size, deviceNum);
}

/** Frees a block of `llvm_omp_target_alloc_device`. */
export function llvm_omp_target_free_device(devicePtr: bigint | null, deviceNum: number): void {
  freePointer('llvm_omp_target_free_device', devicePtr, deviceNum);
}

/** LLVM's allocator of pinned host memory. `view` gives a typed array over it. */
export function llvm_omp_target_alloc_host(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('llvm_omp_target_alloc_host', size, deviceNum);
}

/** Frees a block of `llvm_omp_target_alloc_host`. */
export function llvm_omp_target_free_host(devicePtr: bigint | null, deviceNum: number): void {
  freePointer('llvm_omp_target_free_host', devicePtr, deviceNum);
}

/** LLVM's allocator of managed memory, which host and device both address. `view` gives a typed array over it. */
export function llvm_omp_target_alloc_shared(size: SizeT, deviceNum: number): bigint | null {
  return allocatePointer('llvm_omp_target_alloc_shared', size, deviceNum);
}

/** Frees a block of `llvm_omp_target_alloc_shared`. */
export function llvm_omp_target_free_shared(devicePtr: bigint | null, deviceNum: number): void {
  freePointer('llvm_omp_target_free_shared', devicePtr, deviceNum);
}
