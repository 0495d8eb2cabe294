// Builds a driver from the C sources in driver/: the core, and the face of one vendor.
import { copyFileSync, existsSync } from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { DRIVER_NAMES, type EmulatedVendor } from '../../bindings/emulator';
import { settings } from '../core/settings';
import { cachedFileSync, digestOf } from '../toolkit/toolchain/cache';
import { sourceDigests } from '../toolkit/toolchain/source-digests';
import { findTool, runToolSync, toolchainFingerprint } from '../toolkit/toolchain/tools';
import { abiVersion, sourcesIn } from './sources';

const FACE_FOLDERS = { nvidia: 'cuda', amd: 'hsa' };

/** The flags that any build of the driver's C needs. */
export function driverFlags(): string[] {
  return ['-std=gnu11', '-D_GNU_SOURCE', `-DABI_VERSION=${abiVersion()}`, '-pthread', '-fvisibility=hidden'];
}

/** The C files of one vendor's driver. */
export function driverSources(vendor: EmulatedVendor): string[] {
  return sourcesIn('emulator/driver', new RegExp(`^(${FACE_FOLDERS[vendor]}/)?[^/]+\\.c$`));
}

/** A file name that tells the driver's version and machine, but not the compiler that built it. */
function savedName(vendor: EmulatedVendor): string {
  const version = digestOf([machine(), sourceDigests().driver]);
  return `${version.slice(0, 16)}-${DRIVER_NAMES[vendor]}`;
}

function buildDriver(vendor: EmulatedVendor, name: string): string {
  // Its threads and signal handlers outlive any dlclose, hence nodelete.
  const link = `-Wl,-soname,${DRIVER_NAMES[vendor]},-z,nodelete,-z,now,-Bsymbolic`;
  const flags = [...driverFlags(), '-O2', '-fPIC', '-shared', link];
  return cachedFileSync([name, toolchainFingerprint(), ...flags], DRIVER_NAMES[vendor], (output) => {
    const inputs = [...driverSources(vendor), '-ldl', '-lm'];
    runToolSync('clang', [...flags, `--ld-path=${findTool('ld.lld')}`, ...inputs, '-o', output]);
  });
}

/** The path of the emulator's driver. It comes from `LLVM_OFFLOAD_IMAGES`, or else is built on first use. */
export function emulatorDriverPath(vendor: EmulatedVendor = settings.emulate): string {
  const name = savedName(vendor);
  const saved = settings.images && join(settings.images, name);
  return saved && existsSync(saved) ? saved : buildDriver(vendor, name);
}

/** Copies the driver that `LLVM_OFFLOAD_EMULATE` names into a folder of images, for a host that has no compiler. */
export function saveDriver(folder: string): void {
  const name = savedName(settings.emulate);
  copyFileSync(buildDriver(settings.emulate, name), join(folder, name));
}
