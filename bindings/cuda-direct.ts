// What NVIDIA's driver offers and LLVM does not pass on: some of a device's attributes, contexts and streams, a failure
// that was dropped, and on some releases the time of an event, a prefetch or a launch. The first call binds all of it.
import { fail } from '../lib/core/errors';
import { loadedLibrary, type NativeLibrary, once, type Pointer, readMemory, stringAt } from './native';
import { atWorkerEnd } from './worker-cleanup';

const ATTRIBUTES = {
  multiprocessors: 16,
  capabilityMajor: 75,
  capabilityMinor: 76,
  concurrentManagedAccess: 89,
  optInSharedBytes: 97,
};
const CUDA_ERROR_NOT_READY = 600;

const driver = once(() => {
  const library = loadedLibrary('libcuda.so') as NativeLibrary;
  const bind = (prototype: string): ((...args: (Pointer | number)[]) => number) => library.bind(prototype);
  return {
    cuDeviceGet: bind('int cuDeviceGet(void *, int)'),
    cuDeviceGetCount: bind('int cuDeviceGetCount(void *)'),
    cuDeviceGetUuid: bind('int cuDeviceGetUuid(void *, int)'),
    cuDeviceGetAttribute: bind('int cuDeviceGetAttribute(void *, int, int)'),
    cuDevicePrimaryCtxRetain: bind('int cuDevicePrimaryCtxRetain(void *, int)'),
    cuDevicePrimaryCtxRelease: bind('int cuDevicePrimaryCtxRelease_v2(int)'),
    cuCtxSetCurrent: bind('int cuCtxSetCurrent(void *)'),
    cuStreamQuery: bind('int cuStreamQuery(void *)'),
    cuGetErrorString: bind('int cuGetErrorString(int, void *)'),
    cuEventCreate: bind('int cuEventCreate(void *, unsigned int)'),
    cuEventRecord: bind('int cuEventRecord(void *, void *)'),
    cuEventElapsedTime: bind('int cuEventElapsedTime(void *, void *, void *)'),
    cuEventDestroy: bind('int cuEventDestroy_v2(void *)'),
    cuMemPrefetchAsync: bind('int cuMemPrefetchAsync(void *, size_t, int, void *)'),
    cuStreamBeginCapture: bind('int cuStreamBeginCapture_v2(void *, int)'),
    cuStreamEndCapture: bind('int cuStreamEndCapture(void *, void *)'),
    cuGraphGetRootNodes: bind('int cuGraphGetRootNodes(void *, void *, void *)'),
    cuGraphKernelNodeGetParams: bind('int cuGraphKernelNodeGetParams(void *, void *)'),
    cuGraphDestroy: bind('int cuGraphDestroy(void *)'),
    cuFuncGetAttribute: bind('int cuFuncGetAttribute(void *, int, void *)'),
    cuFuncSetAttribute: bind('int cuFuncSetAttribute(void *, int, int)'),
    cuOccupancyMaxActiveBlocksPerMultiprocessor: bind(
      'int cuOccupancyMaxActiveBlocksPerMultiprocessor(void *, void *, int, size_t)',
    ),
    cuLaunchKernel: bind(`int cuLaunchKernel(void *, ${'uint32_t, '.repeat(7)}void *, void *, void *)`),
    cuLaunchCooperativeKernel: bind(`int cuLaunchCooperativeKernel(void *, ${'uint32_t, '.repeat(7)}void *, void *)`),
  };
});

function addressInDriver(name: string): bigint {
  return loadedLibrary('libcuda.so')?.symbol(name) as bigint;
}

function describe(status: number): string {
  const text = new BigUint64Array(1);
  return driver().cuGetErrorString(status, text) === 0 ? stringAt(text[0]) : `CUDA error ${status}`;
}

function call(name: keyof ReturnType<typeof driver>, ...args: (Pointer | number)[]): void {
  const status = driver()[name](...args);
  if (status !== 0) throw fail('OL_ERRC_BACKEND_FAILURE', `${name} failed: ${describe(status)}`);
}

function deviceAt(ordinal: number): number {
  const device = new Int32Array(1);
  call('cuDeviceGet', device, ordinal);
  return device[0];
}

/** A device's primary context, which LLVM's plugin works in. It is valid while the library uses that device. */
export class CudaContext {
  /** Where `cuCtxSetCurrent` lies. */
  readonly setterAddress = addressInDriver('cuCtxSetCurrent');
  private readonly device: number;
  private known: bigint | undefined;

  constructor(ordinal: number) {
    this.device = deviceAt(ordinal);
  }

  /** Its `CUcontext`. */
  get handle(): bigint {
    if (this.known !== undefined) return this.known;
    const handle = new BigUint64Array(1);
    if (driver().cuDevicePrimaryCtxRetain(handle, this.device) === 0) driver().cuDevicePrimaryCtxRelease(this.device);
    return (this.known = handle[0]);
  }

  /** Makes it the thread's. */
  makeCurrent(): void {
    driver().cuCtxSetCurrent(this.handle);
  }

  /** The text of the failure that has ended it, or null if there is none. */
  failure(): string | null {
    this.makeCurrent();
    const status = driver().cuStreamQuery(null);
    return status === 0 || status === CUDA_ERROR_NOT_READY ? null : describe(status);
  }
}

/**
 * Throws if one of NVIDIA's GPUs cannot make a context, as when other processes have filled it or own it. liboffload
 * then lists no further device, and may not say why. This is slow, so call it only when devices are missing.
 */
export function checkCudaContexts(): void {
  const count = new Int32Array(1);
  if (loadedLibrary('libcuda.so') === null || driver().cuDeviceGetCount(count) !== 0) return;
  const failures = Array.from({ length: count[0] }, (_, ordinal) => {
    const status = driver().cuDevicePrimaryCtxRetain(new BigUint64Array(1), deviceAt(ordinal));
    if (status !== 0) return `NVIDIA's GPU ${ordinal} cannot make a context: ${describe(status)}`;
    driver().cuDevicePrimaryCtxRelease(deviceAt(ordinal));
    return null;
  }).filter((failure) => failure !== null);
  if (failures.length === 0) return;
  const fix = 'LLVM starts every GPU that it sees, so free that one, or list only the others in CUDA_VISIBLE_DEVICES';
  throw fail('OL_ERRC_BACKEND_FAILURE', `${failures.join('; ')}. ${fix}`);
}

/** The driver's number for the device with this UID of LLVM's. LLVM's own numbers skip a GPU that it could not start. */
export function cudaOrdinalOf(uid: string): number {
  const [count, uuid] = [new Int32Array(1), Buffer.alloc(16)];
  call('cuDeviceGetCount', count);
  for (let ordinal = 0; ordinal < count[0]; ordinal++) {
    call('cuDeviceGetUuid', uuid, deviceAt(ordinal));
    if (uid.endsWith(uuid.toString('hex'))) return ordinal;
  }
  throw fail('OL_ERRC_BACKEND_FAILURE', `NVIDIA's driver has no device ${uid}, which LLVM lists`);
}

function attributeOf(ordinal: number, name: keyof typeof ATTRIBUTES): number {
  const value = new Int32Array(1);
  call('cuDeviceGetAttribute', value, ATTRIBUTES[name], deviceAt(ordinal));
  return value[0];
}

/** The architecture of an NVIDIA GPU, such as `sm_90`. */
export function cudaArchitecture(ordinal: number): string {
  return `sm_${attributeOf(ordinal, 'capabilityMajor')}${attributeOf(ordinal, 'capabilityMinor')}`;
}

/** The most shared memory that a group can have, once its kernel has opted in. */
export function cudaOptInSharedBytes(ordinal: number): number {
  return attributeOf(ordinal, 'optInSharedBytes');
}

/** False where the host must not touch managed memory while any kernel runs, as under WSL2 and on Jetson. */
export function cudaHasConcurrentManagedAccess(ordinal: number): boolean {
  return attributeOf(ordinal, 'concurrentManagedAccess') !== 0;
}

/** In LLVM 22 to 24, a queue begins with a pointer to a `__tgt_async_info`, and that begins with the `CUstream`. */
export function cudaStreamOf(queue: bigint): bigint {
  const pointerAt = (address: bigint): bigint => readMemory(address, 8).readBigUInt64LE();
  return pointerAt(pointerAt(queue));
}

/** Enqueues the move of managed memory to a device, or to the host if `ordinal` is null. */
export function cudaPrefetch(queue: bigint, address: bigint, byteLength: number, ordinal: number | null): void {
  const CU_DEVICE_CPU = -1;
  call(
    'cuMemPrefetchAsync',
    address,
    byteLength,
    ordinal === null ? CU_DEVICE_CPU : deviceAt(ordinal),
    cudaStreamOf(queue),
  );
}

/** A kernel as the driver knows it. The context of its device must be current in every call. */
export class CudaFunction {
  private readonly handle: bigint;

  /**
   * liboffload has no query for a kernel's `CUfunction`. So `launch` is to launch the kernel on `queue`, which nothing
   * else uses. The driver captures that into a graph instead of running it, and the graph's node names the function.
   */
  constructor(queue: bigint, launch: () => void) {
    const CAPTURE_MODE_RELAXED = 2;
    const [stream, graph, node] = [cudaStreamOf(queue), new BigUint64Array(1), new BigUint64Array(1)];
    // A CUDA_KERNEL_NODE_PARAMS, which begins with the function.
    const parameters = new BigUint64Array(16);
    call('cuStreamBeginCapture', stream, CAPTURE_MODE_RELAXED);
    try {
      try {
        launch();
      } finally {
        driver().cuStreamEndCapture(stream, graph);
      }
      call('cuGraphGetRootNodes', graph[0], node, BigUint64Array.of(1n));
      call('cuGraphKernelNodeGetParams', node[0], parameters);
    } finally {
      if (graph[0] !== 0n) driver().cuGraphDestroy(graph[0]);
    }
    this.handle = parameters[0];
  }

  /** How many such groups a device can hold at once. */
  residentGroups(ordinal: number, threadsPerGroup: number, sharedBytes: number): number {
    const groups = new Int32Array(1);
    this.allowSharedBytes(sharedBytes);
    call('cuOccupancyMaxActiveBlocksPerMultiprocessor', groups, this.handle, threadsPerGroup, sharedBytes);
    return groups[0] * attributeOf(ordinal, 'multiprocessors');
  }

  /** `extents` are the groups and then the group's size, along each axis. `pointers` lists one for each argument. */
  launch(queue: bigint, extents: readonly number[], sharedBytes: number, pointers: bigint, cooperative: boolean): void {
    this.allowSharedBytes(sharedBytes);
    const args = [this.handle, ...extents, sharedBytes, cudaStreamOf(queue), pointers];
    if (cooperative) call('cuLaunchCooperativeKernel', ...args);
    else call('cuLaunchKernel', ...args, null);
  }

  /** This never lowers the limit, because LLVM's plugin relies on what it has set. */
  private allowSharedBytes(sharedBytes: number): void {
    const [MAX_DYNAMIC_SHARED_SIZE_BYTES, allowed] = [8, new Int32Array(1)];
    call('cuFuncGetAttribute', allowed, MAX_DYNAMIC_SHARED_SIZE_BYTES, this.handle);
    if (allowed[0] < sharedBytes) call('cuFuncSetAttribute', this.handle, MAX_DYNAMIC_SHARED_SIZE_BYTES, sharedBytes);
  }
}

/** The device's time when a queue of LLVM 22 gets to a place. Unlike a host function, it does not stall the queue. */
export class CudaStamp {
  readonly clock = 'device';
  private readonly event: bigint;
  private readonly cancelFreeing: (() => void) | null;

  /** The context of the queue's device must be current. */
  constructor(queue: bigint) {
    const handle = new BigUint64Array(1);
    call('cuEventCreate', handle, 0);
    this.event = handle[0];
    this.cancelFreeing = atWorkerEnd(() => [[addressInDriver('cuEventDestroy_v2'), this.event]]);
    call('cuEventRecord', this.event, cudaStreamOf(queue));
  }

  /** The queue must have passed both stamps. */
  millisecondsSince(earlier: CudaStamp): number {
    const elapsed = new Float32Array(1);
    call('cuEventElapsedTime', elapsed, earlier.event, this.event);
    return elapsed[0];
  }

  free(): void {
    this.cancelFreeing?.();
    driver().cuEventDestroy(this.event);
  }
}
