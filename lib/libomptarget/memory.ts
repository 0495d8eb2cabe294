// OpenMP's allocators. Their blocks go into the same record as liboffload's.
import { fail, hex, refuse } from '../core/errors';
import {
  Allocation,
  type Allocator,
  describeLiveMemory,
  type MemoryKind,
  reclaimMemory,
  requireAllocation,
} from '../memory/allocations';
import { freeIntoQuarantine } from '../memory/quarantine';
import { checkDeviceWorks, numberOf, openmp } from './devices';

const FAMILIES = {
  omp_target_alloc: { freedBy: 'omp_target_free', kind: 'device' },
  llvm_omp_target_alloc_device: { freedBy: 'llvm_omp_target_free_device', kind: 'device' },
  llvm_omp_target_alloc_host: { freedBy: 'llvm_omp_target_free_host', kind: 'host' },
  llvm_omp_target_alloc_shared: { freedBy: 'llvm_omp_target_free_shared', kind: 'managed' },
} as const satisfies Record<string, { freedBy: string; kind: MemoryKind }>;

/** The name of a routine that allocates. */
export type AllocateName = keyof typeof FAMILIES;
/** The name of a routine that frees. */
export type FreeName = (typeof FAMILIES)[AllocateName]['freedBy'];

function copy(destination: bigint, source: bigint, byteLength: number, to: number, from: number): void {
  const status = openmp().routines.omp_target_memcpy(destination, source, byteLength, 0, 0, to, from);
  checkDeviceWorks('omp_target_memcpy', to, from);
  if (status === 0) return;
  throw fail('OFFLOAD_FAIL', `omp_target_memcpy failed to copy ${byteLength} bytes from device ${from} to ${to}`);
}

/** Memory of one OpenMP device. Without a routine to free it by, it is borrowed. */
class OpenMPAllocator implements Allocator {
  constructor(
    readonly freedBy: string | null,
    private readonly device: number,
    private readonly freeRoutine: FreeName | null,
  ) {}

  free(allocation: Allocation): void {
    if (this.freeRoutine !== null) openmp().routines[this.freeRoutine](allocation.base, this.device);
  }

  upload(_: Allocation, address: bigint, host: bigint, byteLength: number): void {
    copy(address, host, byteLength, this.device, openmp().host);
  }

  download(_: Allocation, host: bigint, address: bigint, byteLength: number): void {
    copy(host, address, byteLength, openmp().host, this.device);
  }
}

/** The address of new memory. If there is none, it frees what is pooled or disposed, tries again, and then throws. */
export function allocateAddress(byteLength: number, device: number, routine: AllocateName, user: string): bigint {
  const { routines, locations } = openmp();
  const address = routines[routine](byteLength, device) ?? (reclaimMemory(), routines[routine](byteLength, device));
  if (address !== null) return address;
  checkDeviceWorks(user, device);
  const location = locations[device];
  throw fail(
    'OFFLOAD_FAIL',
    `out of memory: ${user} cannot allocate ${byteLength} bytes on ${location.name}; ${describeLiveMemory(location)}`,
  );
}

/** A new allocation on a checked device. */
export function allocate(byteLength: number, device: number, routine: AllocateName = 'omp_target_alloc'): Allocation {
  const { host, locations } = openmp();
  const { freedBy, kind } = FAMILIES[routine];
  const base = byteLength === 0 ? 0n : allocateAddress(byteLength, device, routine, routine);
  const allocator = new OpenMPAllocator(freedBy, device, freedBy);
  return new Allocation(base, byteLength, device === host ? 'host' : kind, locations[device], allocator);
}

/** A record for memory that other code owns, on a checked device or on the host. */
export function borrow(address: bigint, byteLength: number, device: number, freedBy: string | null): Allocation {
  const { host, locations } = openmp();
  const allocator = new OpenMPAllocator(freedBy, device, null);
  return new Allocation(address, byteLength, device === host ? 'host' : 'device', locations[device], allocator);
}

/** Frees the allocation that starts at `pointer`, once the work that uses it is over. `given` is the caller's number. */
export function freePointer(routine: FreeName, pointer: bigint, device: number, given: number): void {
  const allocation = requireAllocation(pointer, 'the pointer', 'OFFLOAD_FAIL');
  const { base, location, allocator } = allocation;
  if (pointer !== base) {
    throw refuse('OFFLOAD_FAIL', `${hex(pointer)} is ${pointer - base} bytes into its allocation; free ${hex(base)}`);
  }
  if (allocator.freedBy !== routine) {
    const instead = allocator.freedBy === null ? 'other code owns it' : `use ${allocator.freedBy}`;
    throw refuse('OFFLOAD_FAIL', `${routine} cannot free ${hex(pointer)}; ${instead}`);
  }
  const actual = numberOf(location, 'the pointer is on');
  if (actual !== device) {
    throw refuse('OFFLOAD_FAIL', `${hex(pointer)} was allocated on device ${actual}, but deviceNum is ${given}`);
  }
  freeIntoQuarantine(allocation);
}
