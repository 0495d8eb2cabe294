// A GPU driver that runs on the CPU, and the compiler back end that makes its images.
import { digestOf } from '../toolchain/cache';
import { cpuFeatures, hostTriple } from './host';
import { contentsOf } from './sources';

export { emulatorDriverPath } from './driver';

let fingerprint: string | undefined;

/** What an image depends on besides its source and the compiler: the emulator's version, and the CPU. */
export function emulatorFingerprint(): string {
  const files = (): Buffer[] => [...contentsOf('driver', /^abi\.h$/), ...contentsOf('image', /(?<!\.d)\.[jt]s$/)];
  return (fingerprint ??= digestOf([...files(), hostTriple(), ...cpuFeatures()]));
}

/** What clang needs, besides the flags for an NVIDIA GPU, to make IR for `buildEmulatorImage`. */
export function emulatorFrontendFlags(check: boolean): string[] {
  return [
    // A null access and an endless loop must stay what they are, to be reported or waited for.
    ...['-fno-delete-null-pointer-checks', '-fno-finite-loops'],
    ...['-Xclang', '-disable-llvm-passes', '-Xclang', '-disable-lifetime-markers'],
    // The checker finds return statements by the source's text and the names of clang's blocks.
    ...(check ? ['-fno-discard-value-names', '-Xclang', '-gembed-source'] : []),
  ];
}

/** Compiles IR for nvptx64 into an image for the emulator on this CPU. `folder` is scratch space. */
export async function buildEmulatorImage(ir: string, options: { check: boolean; folder: string }): Promise<Uint8Array> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a run with a warm cache never needs it
  const { buildImage } = require('./image/build') as typeof import('./image/build');
  return buildImage(ir, options);
}
