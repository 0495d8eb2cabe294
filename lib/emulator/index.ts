// GPU drivers that run on the CPU, and the compiler back end that makes their images.
import { readFileSync } from 'node:fs';
import type { Signatures } from '../core/hooks';
import { settings } from '../core/settings';
import { cachedFileSync, digestOf } from '../toolkit/toolchain/cache';
import { sourceDigests } from '../toolkit/toolchain/source-digests';
import { toolchainState } from '../toolkit/toolchain/state';
import { toolchainFingerprint } from '../toolkit/toolchain/tools';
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

function builder(): typeof import('./images') {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a run with a warm cache never needs it
  return require('./images') as typeof import('./images');
}

/** Compiles IR for nvptx64 into an image for the emulator on this CPU. `folder` is scratch space. */
export async function buildEmulatorImage(ir: string, options: { check: boolean; folder: string }): Promise<Uint8Array> {
  return builder().imageFromIr(ir, options);
}

/** The image that stands for a module of PTX, with the signatures in `info`. It blocks unless the cache has it. */
export function translatePtx(ptx: Uint8Array, { kernels, globals }: Signatures): Uint8Array {
  const [record, { check }] = [
    { kernels: kernels ?? [], globals: globals ?? [], emulator: emulatorFingerprint() },
    settings,
  ];
  const key = [record.emulator, String(check), toolchainFingerprint(), ptx];
  return readFileSync(
    cachedFileSync(key, 'image', (output) => builder().writeImageFromPtx(ptx, record, { check, output })),
  );
}
