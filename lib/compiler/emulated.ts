// Compiles for the emulator, which starts from the same IR as an NVIDIA GPU does.
import { settings } from '../core/settings';
import { buildEmulatorImage, emulatorFingerprint, emulatorFrontendFlags } from '../emulator';
import type { Backend } from './backend';
import { translate } from './frontend';
import { BASELINE, nvptxFlags } from './nvidia';
import { readSignatures } from './signatures';

export function emulatorBackend(): Backend {
  const check = settings.check;
  const emulator = emulatorFingerprint();
  return {
    key: [emulator, String(check)],
    async build(job) {
      const flags = [
        ...nvptxFlags(job.language, BASELINE),
        '-D__LLVM_OFFLOAD_EMULATOR__',
        ...emulatorFrontendFlags(check),
      ];
      const { ir, files } = await translate(job, flags);
      const record = { ...readSignatures(ir), emulator };
      return { bytes: await buildEmulatorImage(ir, { check, folder: job.folder }), files, record };
    },
  };
}
