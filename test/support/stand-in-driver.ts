import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DRIVER_NAMES, type EmulatedVendor } from '../../bindings/emulator';
import { emulatorDriverPath } from '../../lib/emulator';

/**
 * Installs a copy of the emulator's driver that passes for the vendor's own, and returns the environment in which a
 * child process finds it. The copy has only the versioned name, and lacks these `functions`.
 * The package gives it real GPU images: it loads PTX as a program without kernels, and refuses the rest.
 */
export function standInDriver(folder: string, vendor: EmulatedVendor, functions: string[] = []) {
  const file = readFileSync(emulatorDriverPath(vendor));
  for (const name of [DRIVER_NAMES[vendor], ...functions]) {
    // The first place is in the loader's table of names.
    file.write('_', file.indexOf(`\0${name}\0`) + 1);
  }
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${DRIVER_NAMES[vendor]}.1`), file);
  return { LD_LIBRARY_PATH: folder, LLVM_OFFLOAD_DEVICE: '' };
}
