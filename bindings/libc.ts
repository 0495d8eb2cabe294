import { once, type Pointer, processLibrary } from './native';

/** What this package uses of the C library. */
export const libc = once(() => {
  const library = processLibrary();
  return {
    calloc: library.bind<(count: number, size: number) => bigint | null>('void *calloc(size_t, size_t)'),
    free: library.bind<(memory: bigint) => void>('void free(void *)'),
    memmove: library.bind<(destination: Pointer, source: Pointer, byteLength: number) => void>(
      'void memmove(void *, const void *, size_t)',
    ),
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
    close: library.bind<(descriptor: number) => number>('int close(int)'),
  };
});
