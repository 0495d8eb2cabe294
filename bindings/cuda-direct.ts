// Two things that NVIDIA's driver offers and liboffload does not pass on: the time of an event on LLVM 22, and the most
// shared memory that a kernel may opt in to.
import { fail } from '../lib/core/errors';
import { loadedLibrary, type NativeLibrary, once, type Pointer, readMemory } from './native';

const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97;

const driver = once(() => {
  const library = loadedLibrary('libcuda.so') as NativeLibrary;
  const bind = (prototype: string): ((...args: (Pointer | number)[]) => number) => library.bind(prototype);
  return {
    cuDeviceGet: bind('int cuDeviceGet(void *, int)'),
    cuDeviceGetAttribute: bind('int cuDeviceGetAttribute(void *, int, int)'),
    cuEventCreate: bind('int cuEventCreate(void *, unsigned int)'),
    cuEventRecord: bind('int cuEventRecord(void *, void *)'),
    cuEventElapsedTime: bind('int cuEventElapsedTime(void *, void *, void *)'),
    cuEventDestroy: bind('int cuEventDestroy_v2(void *)'),
  };
});

function call(name: keyof ReturnType<typeof driver>, ...args: (Pointer | number)[]): void {
  const status = driver()[name](...args);
  if (status !== 0) throw fail('OL_ERRC_BACKEND_FAILURE', `${name} failed with CUDA error ${status}`);
}

/** The most shared memory that a group can have on an NVIDIA GPU, once its kernel has opted in. */
export function cudaOptInSharedBytes(ordinal: number): number {
  const [device, bytes] = [new Int32Array(1), new Int32Array(1)];
  call('cuDeviceGet', device, ordinal);
  call('cuDeviceGetAttribute', bytes, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device[0]);
  return bytes[0];
}

/** In every LLVM 22, a queue begins with a pointer to a `__tgt_async_info`, and that begins with the `CUstream`. */
function streamOf(queue: bigint): bigint {
  const pointerAt = (address: bigint): bigint => readMemory(address, 8).readBigUInt64LE();
  return pointerAt(pointerAt(queue));
}

/** The device's time when a queue of LLVM 22 gets to a place. Unlike a host function, it does not stall the queue. */
export class CudaStamp {
  readonly clock = 'device';
  private readonly event: bigint;

  /** The context of the queue's device must be current. */
  constructor(queue: bigint) {
    const handle = new BigUint64Array(1);
    call('cuEventCreate', handle, 0);
    this.event = handle[0];
    call('cuEventRecord', this.event, streamOf(queue));
  }

  /** The queue must have passed both stamps. */
  millisecondsSince(earlier: CudaStamp): number {
    const elapsed = new Float32Array(1);
    call('cuEventElapsedTime', elapsed, earlier.event, this.event);
    return elapsed[0];
  }

  free(): void {
    driver().cuEventDestroy(this.event);
  }
}
