import { refuse } from '../lib/core/errors';
import { once, type Pointer, processLibrary } from './native';

const MFD_CLOEXEC = 1;

/** What this package uses of the C library. */
export const libc = once(() => {
  const library = processLibrary();
  return {
    calloc: library.bind<(count: number, size: number) => bigint | null>('void *calloc(size_t, size_t)'),
    free: library.bind<(memory: bigint) => void>('void free(void *)'),
    memmove: library.bind<(destination: Pointer, source: Pointer, byteLength: number) => void>(
      'void memmove(void *, const void *, size_t)',
    ),
    memfdCreate: library.bind<(name: string, flags: number) => number>('int memfd_create(const char *, unsigned int)'),
    timerfdCreate: library.bind<(clock: number, flags: number) => number>('int timerfd_create(int, int)'),
    timerfdSettime: library.bind<(descriptor: number, flags: number, value: Pointer, old: null) => number>(
      'int timerfd_settime(int, int, const void *, void *)',
    ),
    setenv: library.bind<(name: string, value: string, overwrite: number) => number>(
      'int setenv(const char *, const char *, int)',
    ),
    /** Takes one value, after its C type. */
    snprintf: library.bind<
      (text: Pointer, size: number, format: string, type: string, value: Pointer | number) => number
    >('int snprintf(void *, size_t, const char *, ...)'),
    schedYield: library.bind<() => number>('int sched_yield()'),
    /** For descriptors from the C library, which Deno's `fs` does not know. */
    write: library.bind<(descriptor: number, bytes: Pointer, byteLength: number) => number>(
      'int write(int, const void *, size_t)',
    ),
    close: library.bind<(descriptor: number) => number>('int close(int)'),
  };
});

/** Makes a file that lives only in memory, and returns its descriptor. */
export function createMemoryFile(name: string, bytes: Uint8Array): number {
  const descriptor = libc().memfdCreate(name, MFD_CLOEXEC);
  if (descriptor >= 0 && libc().write(descriptor, bytes, bytes.length) === bytes.length) return descriptor;
  if (descriptor >= 0) libc().close(descriptor);
  const lacking = descriptor < 0 ? 'file descriptor' : 'memory';
  throw refuse('OL_ERRC_OUT_OF_RESOURCES', `the process has no ${lacking} left for the memory file ${name}`);
}
