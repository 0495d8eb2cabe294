// Chooses between the real drivers and the emulator: once per process, and before either runtime starts.
import { emulatorIsLoaded, exposeDriver, probeDrivers } from '../../bindings/gpu-drivers';
import { hasLibrary, type LibraryName } from '../../bindings/installation';
import { libc } from '../../bindings/libc';
import { openLibrary } from '../../bindings/native';
import { anyRuntimeLoaded, installationFor } from '../../bindings/runtimes';
import { OffloadError, refuse } from '../core/errors';
import { type DeviceChoice, settings } from '../core/settings';
import { emulatorDriverPath } from '.';

let emulatorFailure: OffloadError | undefined;

export function hasGpu(): boolean {
  return probeDrivers().some((probe) => probe.problem === null);
}

function startEmulator(asked: boolean, required: boolean): void {
  try {
    openLibrary(emulatorDriverPath());
  } catch (error) {
    // The C functions and OpenMP's copies still have the host's devices, which need no compiler.
    if (asked || required || !(error instanceof OffloadError)) throw error;
    emulatorFailure = error;
    return;
  }
  // Both runtimes keep small freed blocks for reuse, which would hide a use after free from the checker.
  if (settings.check) libc().setenv('LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD', '0', 1);
  if (asked) return;
  process.emitWarning(
    'llvm-offload found no GPU, and runs kernels on its CPU emulator. ' +
      'Set LLVM_OFFLOAD_DEVICE=emulator to choose that without this warning, or =gpu to fail instead.',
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
  if (anyRuntimeLoaded() || emulatorIsLoaded()) return;
  if (wanted === 'emulator') return startEmulator(true, true);
  if (hasGpu())
    return probeDrivers()
      .filter((probe) => probe.problem === null)
      .forEach(exposeDriver);
  // Without liboffload nothing could launch a kernel, so the emulator would add nothing to libomptarget's own devices.
  if (wanted !== 'gpu' && hasLibrary('liboffload')) startEmulator(false, needsKernels);
}

/** Why there is no device of this kind, or none at all. */
export function noSuchDevice(kind: 'gpu' | 'emulator' | undefined): OffloadError {
  const missing = (reason: string): OffloadError => refuse('OL_ERRC_NOT_FOUND', reason);
  if (kind !== 'gpu' && emulatorFailure !== undefined) return emulatorFailure;
  if (kind === 'emulator') {
    return missing(
      settings.device === 'gpu'
        ? 'the emulator was asked for, but LLVM_OFFLOAD_DEVICE=gpu forbids it'
        : 'the emulator was asked for, but this process has already started without it; ' +
            'ask for it before any other call, or set LLVM_OFFLOAD_DEVICE=emulator',
    );
  }
  if (!hasGpu()) {
    const reasons = probeDrivers().map(({ vendor, problem }) => `\n  ${vendor}: ${problem}`);
    return missing(`found no GPU:${reasons.join('')}`);
  }
  return missing(
    emulatorIsLoaded()
      ? 'a GPU was asked for, but this process has already started with the emulator; set LLVM_OFFLOAD_DEVICE=gpu'
      : "a GPU's driver works, but this LLVM lists no device for it; it may have been built without that plugin",
  );
}
