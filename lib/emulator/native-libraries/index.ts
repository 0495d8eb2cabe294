// Lets OpenMP libraries that were built for some devices be loaded into a process that has others. See interposer.c.
import { machine } from 'node:os';
import { loadedLibrary, openLibrary } from '../../../bindings/native';
import { OffloadError } from '../../core/errors';
import { ownPath } from '../../core/installed';
import { cachedFileSync } from '../../toolkit/toolchain/cache';
import { sourceDigests } from '../../toolkit/toolchain/source-digests';
import { findTool, runToolSync, toolchainFingerprint } from '../../toolkit/toolchain/tools';

const INTERPOSER = 'libllvm-offload-interposer.so';

/** The header that describes libomptarget's structures, for other C code of this package. */
export function libomptargetHeader(): string {
  return ownPath('emulator', 'native-libraries', 'libomptarget.h');
}

function interposerPath(): string {
  const source = ownPath('emulator', 'native-libraries', 'interposer.c');
  const flags = ['-D_GNU_SOURCE', '-O2', '-fPIC', '-shared', '-fvisibility=hidden', `-Wl,-soname,${INTERPOSER}`];
  const key = [machine(), toolchainFingerprint(), sourceDigests().compiler];
  return cachedFileSync(key, INTERPOSER, (output) => {
    runToolSync('clang', [...flags, `--ld-path=${findTool('ld.lld')}`, source, '-ldl', '-pthread', '-o', output]);
  });
}

/**
 * Prepares the process for the OpenMP libraries that it loads from now on. `emulated` is the vendor that the emulator
 * stands in for, if it has been loaded. Otherwise a missing compiler is no error, as OpenMP's copies need none.
 */
export function admitNativeLibraries(emulated?: 'nvidia' | 'amd'): void {
  try {
    const interposer = loadedLibrary(INTERPOSER) ?? openLibrary(interposerPath(), { global: true });
    if (emulated === undefined) return;
    interposer.bind<(isAmd: boolean) => void>('void llvmOffloadSetEmulated(bool)')(emulated === 'amd');
  } catch (error) {
    if (emulated !== undefined || !(error instanceof OffloadError)) throw error;
  }
}
