// What the emulator's drivers offer besides their vendor's API.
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
  const markOf = (each: NativeLibrary): bigint | null => each.symbol('llvmOffloadEmulator');
  return emulatedVendor() !== null && markOf(library) === markOf(loadedEmulator());
}

/** Whose driver the emulator is in this process, or null if the process has not loaded it. */
export function emulatedVendor(): EmulatedVendor | null {
  return (['nvidia', 'amd'] as const).find((vendor) => loadedLibrary(ownName(vendor)) !== null) ?? null;
}

/** The emulator's driver, which the process must have loaded. */
export function loadedEmulator(): NativeLibrary {
  return openLibrary(ownName(emulatedVendor() as EmulatedVendor));
}

const declare = once(() =>
  loadedEmulator().bind<(bounds: BigUint64Array, count: number) => void>(
    'void emulator_declare_views(const void *, uint32_t)',
  ),
);

/**
 * Tells the checker which part of its allocation each argument of this thread's next launch may touch. `bounds` holds
 * an address and a length in bytes for each parameter, and two zeros for one that is no array.
 */
export function declareViews(bounds: BigUint64Array): void {
  declare()(bounds, bounds.length / 2);
}
