// What NVIDIA's driver offers and LLVM does not pass on: some of a device's attributes, the current context, a failure
// that was dropped, and on LLVM 22 the time of an event. The first call binds all of it.
import { fail } from '../lib/core/errors';
import { loadedLibrary, type NativeLibrary, once, type Pointer, readMemory, stringAt } from './native';

const ATTRIBUTES = { capabilityMajor: 75, capabilityMinor: 76, concurrentManagedAccess: 89, optInSharedBytes: 97 };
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
  };
});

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

/** A function that makes a device's primary context the thread's. It is valid while the library uses that device. */
export function cudaContextSetter(ordinal: number): () => void {
  const device = deviceAt(ordinal);
  const context = once(() => {
    const handle = new BigUint64Array(1);
    if (driver().cuDevicePrimaryCtxRetain(handle, device) === 0) driver().cuDevicePrimaryCtxRelease(device);
    return handle[0];
  });
  return () => void driver().cuCtxSetCurrent(context());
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

/** A function that gives the text of the failure that has ended a device's context, or null if there is none. */
export function cudaFailureProbe(ordinal: number): () => string | null {
  const setContext = cudaContextSetter(ordinal);
  return () => {
    setContext();
    const status = driver().cuStreamQuery(null);
    return status === 0 || status === CUDA_ERROR_NOT_READY ? null : describe(status);
  };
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
