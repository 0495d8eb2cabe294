// OpenMP's device routines, as libomptarget 19 to 23 export them, and that library's start.
import { isMainThread } from 'node:worker_threads';
import { addon } from './addon';
import { type NativeLibrary, once, openLibrary, type Pointer } from './native';
import { startDevices } from './native-libraries';
import { exclusively } from './openmp-shared';
import { openRuntime } from './runtimes';
import { undoAllocationsAtWorkerEnd } from './worker-cleanup';

type Copy = [dst: bigint, src: bigint, length: number, dstOffset: number, srcOffset: number, to: number, from: number];
type RectangleCopy = [
  dst: Pointer,
  src: Pointer,
  elementSize: number,
  numDims: number,
  volume: Pointer,
  dstOffsets: Pointer,
  srcOffsets: Pointer,
  dstDimensions: Pointer,
  srcDimensions: Pointer,
  to: number,
  from: number,
];
type Fill = [pointer: bigint, value: number, count: number, device: number];
type Depobjs = [count: number, list: Pointer];
type Allocate = (size: number, device: number) => bigint | null;
type Free = (pointer: bigint, device: number) => void;

const COPY = 'void *, const void *, size_t, size_t, size_t, int, int';
const RECTANGLE_COPY = `void *, const void *, size_t, int, ${'const void *, '.repeat(5)}int, int`;

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- Routines is derived from it
function bindRoutines(library: NativeLibrary) {
  const sinceRelease22 = <F extends (...args: never[]) => unknown>(name: string, prototype: string): F | null =>
    library.symbol(name) === null ? null : library.bind<F>(prototype);
  return {
    omp_get_num_devices: library.bind<() => number>('int omp_get_num_devices()'),
    omp_get_device_num: library.bind<() => number>('int omp_get_device_num()'),
    omp_get_default_device: library.bind<() => number>('int omp_get_default_device()'),
    omp_set_default_device: library.bind<(device: number) => void>('void omp_set_default_device(int)'),
    omp_is_initial_device: library.bind<() => number>('int omp_is_initial_device()'),

    omp_target_alloc: library.bind<Allocate>('void *omp_target_alloc(size_t, int)'),
    llvm_omp_target_alloc_device: library.bind<Allocate>('void *llvm_omp_target_alloc_device(size_t, int)'),
    llvm_omp_target_alloc_host: library.bind<Allocate>('void *llvm_omp_target_alloc_host(size_t, int)'),
    llvm_omp_target_alloc_shared: library.bind<Allocate>('void *llvm_omp_target_alloc_shared(size_t, int)'),
    omp_target_free: library.bind<Free>('void omp_target_free(void *, int)'),
    llvm_omp_target_free_device: library.bind<Free>('void llvm_omp_target_free_device(void *, int)'),
    llvm_omp_target_free_host: library.bind<Free>('void llvm_omp_target_free_host(void *, int)'),
    llvm_omp_target_free_shared: library.bind<Free>('void llvm_omp_target_free_shared(void *, int)'),

    omp_target_memcpy: library.bind<(...args: Copy) => number>(`int omp_target_memcpy(${COPY})`),
    omp_target_memcpy_async: library.bind<(...args: [...Copy, ...Depobjs]) => number>(
      `int omp_target_memcpy_async(${COPY}, int, void *)`,
    ),
    omp_target_memcpy_rect: library.bind<(...args: RectangleCopy) => number>(
      `int omp_target_memcpy_rect(${RECTANGLE_COPY})`,
    ),
    omp_target_memcpy_rect_async: library.bind<(...args: [...RectangleCopy, ...Depobjs]) => number>(
      `int omp_target_memcpy_rect_async(${RECTANGLE_COPY}, int, void *)`,
    ),
    omp_target_memset: library.bind<(...args: Fill) => Pointer>('void *omp_target_memset(void *, int, size_t, int)'),
    omp_target_memset_async: library.bind<(...args: [...Fill, ...Depobjs]) => Pointer>(
      'void *omp_target_memset_async(void *, int, size_t, int, int, void *)',
    ),

    omp_target_is_present: library.bind<(pointer: bigint, device: number) => number>(
      'int omp_target_is_present(const void *, int)',
    ),
    omp_get_mapped_ptr: library.bind<(pointer: bigint, device: number) => bigint | null>(
      'void *omp_get_mapped_ptr(const void *, int)',
    ),
    omp_target_associate_ptr: library.bind<
      (host: bigint, devicePointer: bigint, size: number, deviceOffset: number, device: number) => number
    >('int omp_target_associate_ptr(const void *, const void *, size_t, size_t, int)'),
    omp_target_disassociate_ptr: library.bind<(host: bigint, device: number) => number>(
      'int omp_target_disassociate_ptr(const void *, int)',
    ),

    omp_target_is_accessible: sinceRelease22<(pointer: bigint, size: number, device: number) => number>(
      'omp_target_is_accessible',
      'int omp_target_is_accessible(const void *, size_t, int)',
    ),
    omp_get_uid_from_device: sinceRelease22<(device: number) => string | null>(
      'omp_get_uid_from_device',
      'const char *omp_get_uid_from_device(int)',
    ),
    omp_get_device_from_uid: sinceRelease22<(uid: string) => number>(
      'omp_get_device_from_uid',
      'int omp_get_device_from_uid(const char *)',
    ),
  };
}

/** The routines by their C names. Those that the release lacks are null. */
export type Routines = ReturnType<typeof bindRoutines>;

/** A started libomptarget. Its `library` also finds the symbols of the libomp that it was linked with. */
export interface Libomptarget {
  readonly release: number;
  readonly library: NativeLibrary;
  readonly routines: Routines;
}

/** Loads and starts the library. It is never stopped, since other threads and jest suites share it. */
export const loadLibomptarget = once((): Libomptarget => {
  const { installation, library } = openRuntime('libomptarget');
  const routines = bindRoutines(library);
  if (!isMainThread) undoAllocationsAtWorkerEnd(routines, library);
  // A compiled program's constructors make these calls, once and on one thread. Without them every routine crashes.
  exclusively(() => {
    addon().useLibomptarget(installation.libomptarget as string);
    // libomp finds only a global library's `__tgt_get_num_devices`.
    openLibrary(addon().path, { global: true });
    if (!isMainThread) addon().registerWorker();
    startDevices(library);
    if (routines.omp_get_num_devices() === 0 && installation.release === 19) addon().registerEmptyImage();
  });
  return { release: installation.release, library, routines };
});

/** libomp's flags for each of OpenMP's dependence types. */
export const FLAGS_OF_KIND = { in: 0x1, out: 0x3, inout: 0x3, mutexinoutset: 0x4, inoutset: 0x8 } as const;

/** The 64-bit words of a `kmp_depend_info`: the address, the length and the flags. `omp_depend_t` points to one. */
export const DEPENDENCE_WORDS = 3;
