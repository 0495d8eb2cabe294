// The package's own native code, the files addon*.c, which say what each function is for.
import { existsSync } from 'node:fs';
import { refuse } from '../lib/core/errors';
import { ownPath } from '../lib/core/installed';
import { once, openLibrary, type Pointer } from './native';

/** The functions that deal with JavaScript's objects, and so are called through Node-API and not through koffi. */
interface Engine {
  holdBuffer(buffer: ArrayBuffer): bigint;
  bufferAt(address: bigint, byteLength: number, onUnused: () => void): ArrayBuffer;
  detach(buffer: ArrayBuffer): void;
  countExternalBytes(change: number): void;
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- it is the list of functions
function load() {
  const path = ownPath('..', 'bindings', 'prebuilt', `${process.platform}-${process.arch}.node`);
  if (!existsSync(path)) {
    throw refuse(
      'OL_ERRC_UNSUPPORTED',
      `llvm-offload runs on Linux, on x64 or arm64, and this is ${process.platform} on ${process.arch}`,
    );
  }
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const engine = require(path) as Engine;
  const library = openLibrary(path);
  type Dependences = [records: Pointer, count: number];
  return {
    path,
    engine,
    addCleanup: library.bind<(stage: number, call: bigint, first: bigint, second: bigint) => bigint>(
      'void *llvm_offload_add_cleanup(int, void *, uintptr_t, uintptr_t)',
    ),
    removeCleanup: library.bind<(cleanup: bigint, runNow: boolean) => void>(
      'void llvm_offload_remove_cleanup(void *, bool)',
    ),
    launch: library.bind<
      (...words: [call: number, queue: number, kernel: number, properties: number]) => bigint | null
    >('void *llvm_offload_launch(uintptr_t, uintptr_t, uintptr_t, uintptr_t)'),
    useLibomptarget: library.bind<(path: string) => void>('void llvm_offload_use_libomptarget(const char *)'),
    registerWorker: library.bind<() => void>('void llvm_offload_register_worker()'),
    registerEmptyImage: library.bind<() => void>('void llvm_offload_register_empty_image()'),
    startTasks: library.bind<(isWorker: boolean) => boolean>('bool llvm_offload_start_tasks(bool)'),
    renewScope: library.bind<() => void>('void llvm_offload_renew_scope()'),
    submitFlag: library.bind<(...args: [...Dependences, flag: Pointer, time: Pointer]) => void>(
      'void llvm_offload_submit_flag(void *, int, void *, void *)',
    ),
    submitExit: library.bind<(...args: [...Dependences, device: number, count: number, ...lists: bigint[]]) => void>(
      'void llvm_offload_submit_exit(void *, int, int64_t, int32_t, void *, void *, void *, void *)',
    ),
    submitDetached: library.bind<(...args: Dependences) => bigint>('void *llvm_offload_submit_detached(void *, int)'),
    writeAlias: library.bind<(name: string, dependency: string) => number>(
      'int llvm_offload_write_alias(const char *, const char *)',
    ),
    /** The address of a function for `addCleanup`. */
    unmap: library.symbol('llvm_offload_unmap') as bigint,
    /** The address of a host function, which stores the time as 64 bits of nanoseconds. */
    storeTime: library.symbol('llvm_offload_store_time') as bigint,
  };
}

/** The addon's functions. It is loaded by the first call. */
export const addon = once(load);
