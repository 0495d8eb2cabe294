// Starts libomptarget so that other OpenMP libraries in the process can use it too.
import type { NativeLibrary } from './native';

/** Starts libomptarget and its devices. Any thread may call it, any number of times, but only one at a time. */
export function startDevices(libomptarget: NativeLibrary): void {
  const countDevices = libomptarget.bind<() => number>('int omp_get_num_devices()');
  libomptarget.bind<() => void>('void __tgt_rtl_init()')();
  // libomptarget crashes when it comes to load a library's images onto a device for which the library has none.
  // So once a library or an earlier call has started devices, no more are added, and none is marked for loading again.
  if (countDevices() === 0) {
    libomptarget.bind<() => void>('void __tgt_init_all_rtls()')();
    const isPresent = libomptarget.bind<(host: bigint, device: number) => number>(
      'int omp_target_is_present(const void *, int)',
    );
    // A new device is marked for loading until it is first used.
    for (let device = 0; device < countDevices(); device++) isPresent(1n, device);
  }
}

/** How many 32-bit words libomptarget expects after the flags of a region's `ConfigurationEnvironmentTy`. */
export function kernelEnvironmentWords(release: number): number {
  return release < 23 ? 6 : 5;
}

/**
 * Where a libomptarget can run the target regions that a clang has built. It aborts elsewhere.
 * LLVM 23 changed how a region takes its arguments, and only the GPUs' plugins still know the old way.
 */
export function whereRegionsRun(clangRelease: number, release: number): 'everywhere' | 'accelerators' | 'nowhere' {
  if (clangRelease > release) return 'nowhere';
  return clangRelease < 23 && release >= 23 ? 'accelerators' : 'everywhere';
}
