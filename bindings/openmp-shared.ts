import { runInThisContext } from 'node:vm';
import { once } from './native';

/**
 * Like `once`, but for the whole thread. Jest loads this package anew for each suite, with a new `globalThis`, while
 * libomp and libomptarget keep their state. Change the name when the value's shape changes.
 */
export function oncePerThread<T extends object>(name: string, make: () => T): () => T {
  return once(() => {
    const shared = runInThisContext('globalThis') as Record<symbol, T | undefined>;
    return (shared[Symbol.for(`llvm-offload.openmp.${name}`)] ??= make());
  });
}
