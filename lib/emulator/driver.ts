// Builds the driver from the C sources in driver/.
import { machine } from 'node:os';
import { cachedFileSync } from '../toolchain/cache';
import { findTool, runToolSync, toolchainFingerprint } from '../toolchain/tools';
import { abiVersion, contentsOf, sourcesIn } from './sources';

/** What any build of the driver's C needs. */
export function driverFlags(): string[] {
  // faults.c steps over an inaccessible part of the stack, which a distribution's default probes would touch.
  const stack = '-fno-stack-clash-protection';
  return ['-std=gnu11', '-D_GNU_SOURCE', `-DABI_VERSION=${abiVersion()}`, '-pthread', '-fvisibility=hidden', stack];
}

/** The driver's C files. */
export function driverSources(): string[] {
  return sourcesIn('driver', /\.c$/);
}

/** The path of the emulator's `libcuda.so`, which is built on first use. */
export function emulatorDriverPath(): string {
  // Its threads and signal handlers outlive any dlclose, hence nodelete.
  const flags = [...driverFlags(), '-O2', '-fPIC', '-shared', '-Wl,-soname,libcuda.so,-z,nodelete,-z,now,-Bsymbolic'];
  const key = ['emulator', machine(), toolchainFingerprint(), ...contentsOf('driver', /\.[ch]$/), ...flags];
  return cachedFileSync(key, 'libcuda.so', (output) => {
    runToolSync('clang', [...flags, `--ld-path=${findTool('ld.lld')}`, ...driverSources(), '-ldl', '-o', output]);
  });
}
