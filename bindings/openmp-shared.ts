// libomp and libomptarget have one state for the process, while this package is loaded anew by each Worker and each
// jest suite. These functions let those copies share what must exist only once.
import { closeSync, openSync } from 'node:fs';
import { runInThisContext } from 'node:vm';
import { once, processLibrary } from './native';

const LOCK_EX = 2;

/** Like `once`, but for all of a thread's copies of the package. Change the name when the value's shape changes. */
export function oncePerThread<T extends object>(name: string, make: () => T): () => T {
  return once(() => {
    // Each jest suite has a `globalThis` of its own. This is the real one.
    const shared = runInThisContext('globalThis') as Record<symbol, T | undefined>;
    return (shared[Symbol.for(`llvm-offload.openmp.${name}`)] ??= make());
  });
}

const processLock = once(() => ({
  isHeld: false,
  flock: processLibrary().bind<(descriptor: number, operation: number) => number>('int flock(int, int)'),
}));

/** Runs `work` while no other thread of this process is inside this function. Calls may nest. */
export function exclusively<T>(work: () => T): T {
  const lock = processLock();
  if (lock.isHeld) return work();
  // Node closes the files of a Worker that is terminated, and that ends its lock.
  const descriptor = openSync('/proc/self/stat', 'r');
  try {
    lock.flock(descriptor, LOCK_EX);
    lock.isHeld = true;
    return work();
  } finally {
    lock.isHeld = false;
    closeSync(descriptor);
  }
}
