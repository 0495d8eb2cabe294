// The process outlives a Worker, and one that is terminated runs no more JavaScript. So in a Worker, each call that
// creates something leaves the call that destroys it with the addon, which makes it when the thread ends.
// A call is left after the creation, and withdrawn before the destruction, so that nothing is ever destroyed twice.
import { isMainThread } from 'node:worker_threads';
import { AddressMap } from '../lib/core/address-map';
import type { FunctionName, NativeFunction } from './abi';
import { addon } from './addon';
import type { NativeLibrary } from './native';

/** addon.c's `Stage`. */
export const [AWAIT_QUEUES, UNLOAD_PROGRAMS, FREE_RESOURCES] = [0, 1, 2];

/** The calls that one library's things have left with the addon, by the handle or address of each thing. */
class Cleanups {
  private readonly native = addon();
  private readonly byHandle = new AddressMap<bigint[]>();

  constructor(private readonly library: NativeLibrary) {}

  add(handle: bigint, stage: number, name: string, first: bigint, second = 0n): void {
    const cleanup = this.native.addCleanup(stage, this.library.symbol(name) as bigint, first, second);
    this.byHandle.set(handle, [...(this.byHandle.get(handle) ?? []), cleanup]);
  }

  withdraw(handle: bigint): void {
    for (const cleanup of this.byHandle.get(handle) ?? []) this.native.removeCleanup(cleanup, false);
    this.byHandle.delete(handle);
  }

  withdrawAll(): void {
    for (const [handle] of this.byHandle.list()) this.withdraw(handle);
  }
}

const CREATORS = {
  olMemFree: ['olMemAlloc', 'olMemAllocAligned', 'olMemAllocHost', 'olMemAllocAlignedHost'],
  olDestroyQueue: ['olCreateQueue'],
  olDestroyEvent: ['olCreateEvent'],
  olDestroyContext: ['olCreateContext'],
} satisfies Partial<Record<FunctionName, FunctionName[]>>;

/** Wraps the functions, which are in the release's own shape. A creator's last argument is a `BigUint64Array`. */
export function undoLiboffloadAtWorkerEnd(
  functions: Record<FunctionName, NativeFunction>,
  library: NativeLibrary,
  release: number,
): void {
  const cleanups = new Cleanups(library);
  const raw = { ...functions };
  for (const destroyer of Object.keys(CREATORS) as (keyof typeof CREATORS)[]) {
    if (!(destroyer in raw)) continue;
    functions[destroyer] = (...args) => (cleanups.withdraw(args.at(-1) as bigint), raw[destroyer](...args));
    const takesContext = destroyer === 'olMemFree' && release >= 24;
    for (const creator of CREATORS[destroyer].filter((name) => name in raw)) {
      functions[creator] = (...args) => {
        const failure = raw[creator](...args);
        const [handle] = args.at(-1) as BigUint64Array;
        if (failure !== null || handle === 0n) return failure;
        if (creator === 'olCreateQueue') cleanups.add(handle, AWAIT_QUEUES, 'olSyncQueue', handle);
        if (takesContext) cleanups.add(handle, FREE_RESOURCES, destroyer, args[0] as bigint, handle);
        else cleanups.add(handle, FREE_RESOURCES, destroyer, handle);
        return null;
      };
    }
  }
  functions.olShutDown = () => (cleanups.withdrawAll(), raw.olShutDown());
}

const ALLOCATORS = [
  ['omp_target_alloc', 'omp_target_free'],
  ['llvm_omp_target_alloc_device', 'llvm_omp_target_free_device'],
  ['llvm_omp_target_alloc_host', 'llvm_omp_target_free_host'],
  ['llvm_omp_target_alloc_shared', 'llvm_omp_target_free_shared'],
] as const;

type Allocators = Record<(typeof ALLOCATORS)[number][0], (size: number, device: number) => bigint | null> &
  Record<(typeof ALLOCATORS)[number][1], (address: bigint, device: number) => void>;

/** Wraps libomptarget's routines that allocate and free. */
export function undoAllocationsAtWorkerEnd(routines: Allocators, library: NativeLibrary): void {
  const cleanups = new Cleanups(library);
  const raw = { ...routines };
  for (const [allocate, free] of ALLOCATORS) {
    routines[free] = (address, device) => (cleanups.withdraw(address), raw[free](address, device));
    routines[allocate] = (size, device) => {
      const address = raw[allocate](size, device);
      if (address !== null) cleanups.add(address, FREE_RESOURCES, free, address, BigInt(device));
      return address;
    };
  }
}

/** The address of a native function, and its arguments. */
export type Call = readonly [address: bigint, first: bigint, second?: bigint];

/** In a Worker, has calls made in this order when the thread ends, unless the result is called first. */
export function atWorkerEnd(calls: () => readonly Call[], stage = FREE_RESOURCES): (() => void) | null {
  if (isMainThread) return null;
  const { addCleanup, removeCleanup } = addon();
  const cleanups = calls()
    .toReversed()
    .map(([address, first, second = 0n]) => addCleanup(stage, address, first, second));
  return () => cleanups.forEach((cleanup) => removeCleanup(cleanup, false));
}
