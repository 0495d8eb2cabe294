// Compiles for the emulator, which starts from the same IR as an NVIDIA GPU does.
import { buildEmulatorImage, emulatorFingerprint, emulatorFrontendFlags } from '../emulator';
import type { Build } from './backend';
import { type Job, translate } from './frontend';
import { BASELINE, nvptxFlags } from './nvidia';
import { readSignatures } from './signatures';

export async function buildForEmulator(job: Job, check: boolean): Promise<Build> {
  const flags = [...nvptxFlags(job.language, BASELINE), '-D__LLVM_OFFLOAD_EMULATOR__', ...emulatorFrontendFlags(check)];
  const { ir, files } = await translate(job, flags);
  const record = { ...readSignatures(ir), emulator: emulatorFingerprint() };
  return { bytes: await buildEmulatorImage(ir, { check, folder: job.folder }), files, record };
}
