// The emulator as the binding sees it.
import { openEmulator } from '../../bindings/emulator';
import { OffloadError } from '../core/errors';
import type { Emulator } from '../core/hooks';
import { settings } from '../core/settings';
import { emulatorDriverPath, emulatorFingerprint, translatePtx } from '.';
import { admitNativeLibraries } from './native-libraries';

function load(): void {
  const vendor = settings.emulate;
  openEmulator(vendor, emulatorDriverPath(vendor));
  try {
    admitNativeLibraries(vendor);
  } catch (error) {
    // A driver from LLVM_OFFLOAD_IMAGES runs on a host that has no compiler.
    if (!(error instanceof OffloadError && error.code === 'OL_ERRC_HOST_TOOL_NOT_FOUND')) throw error;
  }
}

export const emulator: Emulator = { load, fingerprint: emulatorFingerprint, translatePtx };
