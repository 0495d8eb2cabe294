// The package's own native code, addon.c, which says what each function is for.
import { existsSync } from 'node:fs';
import { refuse } from '../lib/core/errors';
import { ownPath } from '../lib/core/installed';
import { once, openLibrary, type Pointer } from './native';

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- it is the list of functions
function load() {
  const path = ownPath('..', 'bindings', 'prebuilt', `${process.platform}-${process.arch}.node`);
  if (!existsSync(path)) {
    throw refuse(
      'OL_ERRC_UNSUPPORTED',
      `llvm-offload runs on Linux, on x64 or arm64, and this is ${process.platform} on ${process.arch}`,
    );
  }
  // koffi cannot pass an object, so that one function is called through Node-API.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { holdBuffer } = require(path) as { holdBuffer: (buffer: ArrayBuffer) => bigint };
  const library = openLibrary(path);
  type Dependences = [records: Pointer, count: number];
  type TakesAddress = (address: bigint) => void;
  return {
    path,
    holdBuffer,
    releaseBuffer: library.bind<TakesAddress>('void llvm_offload_release_buffer(void *)'),
    registerWorker: library.bind<TakesAddress>('void llvm_offload_register_worker(void *)'),
    countDevicesWith: library.bind<TakesAddress>('void llvm_offload_count_devices_with(void *)'),
    registerEmptyImage: library.bind<TakesAddress>('void llvm_offload_register_empty_image(void *)'),
    startTasks: library.bind<(libomptarget: string, isWorker: boolean) => boolean>(
      'bool llvm_offload_start_tasks(const char *, bool)',
    ),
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
    /** The address of a host function, which stores the time as 64 bits of nanoseconds. */
    storeTime: library.symbol('llvm_offload_store_time') as bigint,
  };
}

/** The addon's functions. It is loaded by the first call. */
export const addon = once(load);
