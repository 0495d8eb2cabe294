// Compiles for the emulator, which starts from the same IR as an NVIDIA GPU does.
import { buildEmulatorImage, emulatorFingerprint, emulatorFrontendFlags } from '../../emulator';
import { printModule } from '../ir';
import type { Build } from './backend';
import { buildKernels } from './kernels';
import { BASELINE, nvptxFlags } from './nvidia';
import type { Job } from './request';
import { translate } from './translate';

/** Builds an image for the emulator. `check` adds the checker's instrumentation. */
export async function buildForEmulator(job: Job, check: boolean): Promise<Build> {
  const flags = [...nvptxFlags(job.language, BASELINE), '-D__LLVM_OFFLOAD_EMULATOR__', ...emulatorFrontendFlags(check)];
  return buildKernels(job, await translate(job, flags), async (module, record) => ({
    bytes: await buildEmulatorImage(printModule(module), { check, folder: job.folder }),
    record: { ...record, emulator: emulatorFingerprint() },
  }));
}
