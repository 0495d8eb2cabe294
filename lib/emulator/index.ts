// GPU drivers that run on the CPU, and the compiler back end that makes their images.
import { settings } from '../core/settings';
import { digestOf } from '../toolkit/toolchain/cache';
import { sourceDigests } from '../toolkit/toolchain/source-digests';
import { toolchainState } from '../toolkit/toolchain/state';
import { cpuFeatures, hostTriple } from './host';

export { emulatorDriverPath, saveDriver } from './driver';

/** What an image depends on besides its source and the compiler: the emulated vendor, this version, and the CPU. */
export function emulatorFingerprint(): string {
  const state = toolchainState();
  state.emulatorDigest ??= digestOf([sourceDigests().compiler, hostTriple(), ...cpuFeatures()]);
  return `${settings.emulate}-${state.emulatorDigest}`;
}

/** What clang needs, besides the flags for an NVIDIA GPU, to make IR for `buildEmulatorImage`. */
export function emulatorFrontendFlags(check: boolean): string[] {
  const isAmd = settings.emulate === 'amd';
  return [
    // A null access and an endless loop must stay what they are, to be reported or waited for.
    ...['-fno-delete-null-pointer-checks', '-fno-finite-loops'],
    ...['-Xclang', '-disable-llvm-passes', '-Xclang', '-disable-lifetime-markers'],
    // The checker finds return statements by the source's text and the names of clang's blocks.
    ...(check ? ['-fno-discard-value-names', '-Xclang', '-gembed-source'] : []),
    ...(isAmd ? ['-D__OFFLOAD_EMULATED_AMD', '-U__CUDA_ARCH__', '-D__HIP_DEVICE_COMPILE__'] : []),
    // AMD's plugin aborts on any error of a queue's, so the checker's findings need the program's report block.
    ...(isAmd && check ? ['-D__OFFLOAD_KEEP_REPORTS', '-include', 'llvm-offload/reports.h'] : []),
  ];
}

/** Compiles IR for nvptx64 into an image for the emulator on this CPU. `folder` is scratch space. */
export async function buildEmulatorImage(ir: string, options: { check: boolean; folder: string }): Promise<Uint8Array> {
  /* eslint-disable @typescript-eslint/no-require-imports -- a run with a warm cache never needs them */
  const { linkImage } = require('./image/build') as typeof import('./image/build');
  const { labelImage } = require('./label') as typeof import('./label');
  /* eslint-enable @typescript-eslint/no-require-imports */
  const vendor = settings.emulate;
  const { file, kernels } = await linkImage(ir, options);
  return labelImage(file, kernels, vendor);
}
