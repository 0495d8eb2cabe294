// Chooses between the real drivers and the emulator: once per process, and before either runtime starts.
import { OffloadError, refuse } from '../lib/core/errors';
import { hooks } from '../lib/core/hooks';
import { ownPath } from '../lib/core/installed';
import { type DeviceChoice, settings } from '../lib/core/settings';
import { emulatedVendor } from './emulator';
import { type DriverProbe, exposeDriver, probeDrivers } from './gpu-drivers';
import { hasLibrary, type LibraryName } from './installation';
import { libc } from './libc';
import { once } from './native';
import { installationFor, isRuntimeLoaded } from './runtimes';

/** Why the emulator is missing, where it was only the fallback. It is told when someone asks for a device. */
const fallback = once((): { failure?: OffloadError } => ({}));

function usableDrivers(): DriverProbe[] {
  return probeDrivers().filter(({ problem }) => problem === null);
}

function listProblems(probes: readonly DriverProbe[]): string {
  return probes.map(({ vendor, problem }) => `\n  ${vendor}: ${problem}`).join('');
}

/** True if a vendor's driver has a GPU that LLVM can use. */
export function hasGpu(): boolean {
  return usableDrivers().length > 0;
}

/** Both runtimes keep freed blocks up to a size for reuse, and read that size from the environment when they start. */
function limitPool(bytes: number, { overwrite }: { overwrite: boolean }): void {
  libc().setenv('LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD', String(bytes), Number(overwrite));
}

/** On an AMD GPU of 64 GiB or more, that size would be 3 GiB, so freeing would give no memory back. Elsewhere it is this. */
function limitAmdPool(): void {
  limitPool(8192, { overwrite: false });
}

function loadEmulator(): void {
  if (hooks.emulator === undefined) {
    // In a bundle this throws the better message.
    ownPath();
    throw refuse('OL_ERRC_NOT_FOUND', 'this copy of llvm-offload has no emulator, so it needs a GPU to run kernels');
  }
  hooks.emulator().load();
  // A block that the pool keeps would hide a use after free from the checker.
  if (settings.check) limitPool(0, { overwrite: true });
  if (settings.emulate === 'amd') limitAmdPool();
}

/** Falling back would run a GPU host's work on its CPU, many times slower. Few of LLVM's builds can use Intel's GPUs. */
function unusableGpuError(): OffloadError | null {
  const unusable = probeDrivers().filter(({ vendor, seesGpu }) => seesGpu && vendor !== 'Intel');
  if (unusable.length === 0) return null;
  return refuse(
    'OL_ERRC_NOT_FOUND',
    `this machine has a GPU that cannot be used:${listProblems(unusable)}\n` +
      'To run on the CPU instead, set LLVM_OFFLOAD_DEVICE=emulator.',
  );
}

function fallBackToEmulator(needsKernels: boolean): void {
  try {
    loadEmulator();
  } catch (error) {
    // The C functions and OpenMP's copies still have the host's devices, which need no compiler.
    if (needsKernels || !(error instanceof OffloadError)) throw error;
    fallback().failure = error;
    return;
  }
  const unusable = probeDrivers().filter(({ seesGpu }) => seesGpu);
  process.emitWarning(
    `llvm-offload found no GPU${unusable.length > 0 ? ' that LLVM can use' : ''}, and runs kernels on its CPU emulator. ` +
      'Set LLVM_OFFLOAD_DEVICE=emulator to choose that without this warning, or =gpu to fail instead.' +
      listProblems(unusable),
    { code: 'LLVM_OFFLOAD_EMULATOR' },
  );
}

/**
 * Call before starting `library`; only the process's first call decides anything.
 * `needsKernels` makes it an error if the emulator is needed and cannot be built.
 */
export function chooseDriver(library: LibraryName, choice?: DeviceChoice, needsKernels = false): void {
  const wanted = settings.device === 'gpu' ? 'gpu' : typeof choice === 'string' ? choice : settings.device;
  installationFor(library);
  if (isRuntimeLoaded(library) || emulatedVendor() !== null) return;
  if (wanted === 'emulator') return loadEmulator();
  usableDrivers().forEach(exposeDriver);
  if (usableDrivers().some(({ vendor }) => vendor === 'AMD')) limitAmdPool();
  if (hasGpu()) return;
  const error = unusableGpuError();
  if (error !== null) throw error;
  // Without liboffload nothing could launch a kernel, so the emulator would add nothing to libomptarget's own devices.
  if (wanted !== 'gpu' && hasLibrary('liboffload')) fallBackToEmulator(needsKernels);
}

/** Why there is no device of this kind, or none at all. */
export function noSuchDevice(kind: 'gpu' | 'emulator' | undefined): OffloadError {
  const missing = (reason: string): OffloadError => refuse('OL_ERRC_NOT_FOUND', reason);
  const { failure } = fallback();
  if (kind !== 'gpu' && failure !== undefined) return failure;
  if (kind === 'emulator' && settings.device === 'gpu') {
    return missing('the emulator was asked for, but LLVM_OFFLOAD_DEVICE=gpu forbids it');
  }
  if (kind !== 'gpu' && emulatedVendor() !== null) {
    return missing('this LLVM lists no device for the emulator; it may lack the plugin for LLVM_OFFLOAD_EMULATE');
  }
  if (kind === 'emulator') {
    return missing(
      'the emulator was asked for, but this process has already started without it; ' +
        'ask for it before any other call, or set LLVM_OFFLOAD_DEVICE=emulator',
    );
  }
  if (!hasGpu()) return unusableGpuError() ?? missing(`found no GPU:${listProblems(probeDrivers())}`);
  return missing(
    emulatedVendor() !== null
      ? 'a GPU was asked for, but this process has already started with the emulator; set LLVM_OFFLOAD_DEVICE=gpu'
      : "a GPU's driver works, but this LLVM lists no device for it; update the driver, or set LLVM_OFFLOAD_DEVICE=emulator",
  );
}
