// What the emulator's drivers offer besides their vendor's API.
import { refuse } from '../lib/core/errors';
import { aliasLibrary } from './alias';
import { loadedLibrary, type NativeLibrary, once, openLibrary } from './native';

/** A vendor whose driver the emulator can stand in for. */
export type EmulatedVendor = 'nvidia' | 'amd';

/** The name by which LLVM's plugin opens each vendor's driver. */
export const DRIVER_NAMES = { nvidia: 'libcuda.so', amd: 'libhsa-runtime64.so' } as const;

/**
 * A second name for the loaded emulator, by which every thread and jest suite can find it. Asking the loader about the
 * vendor's name instead would give that name to a real driver that has been loaded and found useless.
 */
const ownName = (vendor: EmulatedVendor): string => `libllvm-offload-emulator-${vendor}.so`;

/** Loads the emulator's driver, where LLVM's plugin for that vendor will find it. */
export function openEmulator(vendor: EmulatedVendor, path: string): void {
  openLibrary(path);
  aliasLibrary(ownName(vendor), path);
  // The name that other libraries link to, or open.
  aliasLibrary(`${DRIVER_NAMES[vendor]}.1`, path);
}

/** True if a library that was opened by a vendor's name is this process's emulator. */
export function isEmulator(library: NativeLibrary): boolean {
  const vendor = emulatedVendor();
  const markOf = (each: NativeLibrary): bigint | null => each.symbol('llvmOffloadEmulator');
  return vendor !== null && markOf(library) === markOf(openLibrary(ownName(vendor)));
}

/** Whose driver the emulator is in this process, or null if the process has not loaded it. */
export function emulatedVendor(): EmulatedVendor | null {
  return (['nvidia', 'amd'] as const).find((vendor) => loadedLibrary(ownName(vendor)) !== null) ?? null;
}

const driver = once(() => {
  const vendor = emulatedVendor();
  if (vendor === null) {
    throw refuse('OL_ERRC_UNSUPPORTED', 'only the emulator has counters, and this process has not loaded it');
  }
  const library = openLibrary(ownName(vendor));
  return {
    readCounters: library.bind<(values: Float64Array) => void>('void llvmOffloadEmulator(double *)'),
    declareViews: library.bind<(bounds: BigUint64Array, count: number) => void>(
      'void emulator_declare_views(const void *, uint32_t)',
    ),
  };
});

/** Totals for the whole process, kept by the driver, below liboffload's own pool of small blocks. */
export interface EmulatorCounters {
  bytesToDevice: number;
  bytesToHost: number;
  /** From device memory to device memory, on one device or two. */
  bytesBetweenDevices: number;
  copyCalls: number;
  launches: number;
  allocationCalls: number;
  liveAllocations: number;
  liveBytes: number;
}

/** Counts of what is costly or scarce in a real driver. The package's own tests watch them. */
export interface DriverCosts {
  /** Calls that made their thread wait for the device: a copy of pageable memory, a signal's wait, a full queue. */
  blockingCalls: number;
  /** Functions that the driver was asked to run on the host in a stream's order. */
  hostFunctions: number;
  /** AMD only. */
  liveSignals: number;
  /** AMD only: the blocks of memory that hold launches' arguments. */
  liveArgumentBlocks: number;
}

/** In the order of `Counter` in the driver's devices.h. */
// prettier-ignore
const COUNTERS = [
  'bytesToDevice', 'bytesToHost', 'bytesBetweenDevices', 'copyCalls',
  'launches', 'allocationCalls', 'liveAllocations', 'liveBytes',
] as const;
const COSTS = ['blockingCalls', 'hostFunctions', 'liveSignals', 'liveArgumentBlocks'] as const;

function readCounters<Name extends string>(names: readonly Name[], first: number): Record<Name, number> {
  const values = new Float64Array(COUNTERS.length + COSTS.length);
  driver().readCounters(values);
  return Object.fromEntries(names.map((name, index) => [name, values[first + index]])) as Record<Name, number>;
}

/** What the emulator has been asked to do so far. */
export function emulatorCounters(): EmulatorCounters {
  return readCounters(COUNTERS, 0);
}

/** What that would have cost on a real driver. */
export function driverCosts(): DriverCosts {
  return readCounters(COSTS, COUNTERS.length);
}

/**
 * Tells the checker which part of its allocation each argument of this thread's next launch may touch. `bounds` holds
 * an address and a length in bytes for each parameter, and two zeros for one that is no array.
 */
export function declareViews(bounds: BigUint64Array): void {
  driver().declareViews(bounds, bounds.length / 2);
}
