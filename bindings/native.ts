// The one place that loads koffi, and the few raw operations on memory that the rest is built from.
import type * as Koffi from 'koffi' with { 'resolution-mode': 'import' };
import { fail } from '../lib/core/errors';
import { ownPath } from '../lib/core/installed';

/** A pointer as a C function takes it. A typed array stands for its first element. */
export type Pointer = bigint | ArrayBufferView | null;

/** A shared library that stays loaded for the life of the process. */
export interface NativeLibrary {
  /** The address of an exported symbol, or null. */
  symbol(name: string): bigint | null;
  /** Declares a function by its C prototype. koffi checks no argument, so the caller must. */
  bind<F extends (...args: never[]) => unknown>(prototype: string): F;
}

const RTLD_LAZY = 0x1;
const RTLD_NOLOAD = 0x4;
const RTLD_GLOBAL = 0x100;
const RTLD_NODELETE = 0x1000;

/** Remembers what `make` returns, from its first call that does not throw. */
export function once<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => (made ??= { value: make() }).value;
}

/** koffi is itself a native library, so even it waits for the first call that needs one. */
export const koffi = once(() => {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    return require('koffi') as typeof Koffi;
  } catch (error) {
    // The usual cause is a bundler, for which this throws the better message.
    ownPath();
    throw error;
  }
});

const loader = once(() => {
  const process = koffi().load(null);
  return {
    process,
    open: process.func('void *dlopen(const char *, int)') as (path: string, flags: number) => bigint | null,
    symbol: process.func('void *dlsym(void *, const char *)') as (library: Pointer, name: string) => bigint | null,
    copy: process.func('void memcpy(void *, const void *, size_t)') as (
      to: Pointer,
      from: Pointer,
      bytes: number,
    ) => void,
    error: process.func('const char *dlerror()') as () => string | null,
  };
});

function wrap(handle: bigint | null, load: () => Koffi.LibraryHandle): NativeLibrary {
  const library = once(load);
  return {
    symbol: (name) => loader().symbol(handle, name),
    bind: <F>(prototype: string) => library().func(prototype) as F,
  };
}

/** Node itself and the C library. */
export const processLibrary = once(() => wrap(null, () => loader().process));

function open(path: string, flags: number): NativeLibrary | null {
  // koffi unloads a library when its Worker ends or its handle is collected, while the library's threads still run.
  const handle = loader().open(path, RTLD_LAZY | RTLD_NODELETE | flags);
  return handle === null ? null : wrap(handle, () => koffi().load(path));
}

/** Loads a library by path or by name, or gives null. */
export function tryOpenLibrary(path: string): NativeLibrary | null {
  return open(path, 0);
}

/**
 * Loads a library by path or by name, or throws the loader's reason. Libraries that are loaded later prefer the symbols
 * of a `global` one to those of their own dependencies.
 */
export function openLibrary(path: string, { global = false } = {}): NativeLibrary {
  const library = open(path, global ? RTLD_GLOBAL : 0);
  if (library === null) throw fail('OL_ERRC_BACKEND_FAILURE', `cannot load ${path}: ${loader().error()}`);
  return library;
}

/** The library of this name if anything in the process, on any thread, has loaded it. */
export function loadedLibrary(name: string): NativeLibrary | null {
  return open(name, RTLD_NOLOAD);
}

/** Where a typed array's first element lies. It stays there until the buffer is collected, detached or resized. */
export function addressOf(array: ArrayBufferView): bigint {
  return koffi().address(array);
}

/** A buffer over native memory. It does not own the memory, and outlives it unless it is detached. */
export function bufferAt(address: bigint, byteLength: number): ArrayBuffer {
  return koffi().view(address, byteLength);
}

/** A copy of native memory. */
export function readMemory(address: bigint, byteLength: number): Buffer {
  const bytes = Buffer.alloc(byteLength);
  loader().copy(bytes, address, byteLength);
  return bytes;
}

/** The C string at an address. */
export function stringAt(address: bigint): string {
  return koffi().decode.string(address);
}

/** A C function that calls `callback`, until it is unregistered. From another thread it goes through the event loop. */
export function registerCallback(
  callback: (...args: never[]) => unknown,
  result: string,
  parameters: readonly string[],
): { address: bigint; unregister(): void } {
  const key = `${result}(${parameters.join()})`;
  // koffi never frees a type, so each prototype is declared once.
  if (!callbackTypes.has(key)) callbackTypes.set(key, koffi().pointer(koffi().proto(result, [...parameters])));
  const address = koffi().register(callback, callbackTypes.get(key) as Koffi.TypeObject);
  return { address, unregister: () => koffi().unregister(address) };
}

/** Runs one of liboffload's `olIterate` functions with a callback that only notes each handle. */
export function collectHandles<Result>(iterate: (callback: bigint) => Result): { result: Result; handles: bigint[] } {
  const handles: bigint[] = [];
  const callback = registerCallback((handle: bigint) => handles.push(handle) > 0, 'bool', ['void *', 'void *']);
  try {
    return { result: iterate(callback.address), handles };
  } finally {
    callback.unregister();
  }
}

const callbackTypes = new Map<string, Koffi.TypeObject>();
