// A GPU driver that runs on the CPU, and the compiler back end that makes its images.
import { cpuFeatures, hostTriple } from './host';
import { digestOf, sourcesIn } from './sources';

export { emulatorDriverPath } from './driver';

let fingerprint: string | undefined;

/** What an image depends on besides its source and the compiler: the emulator's version, and the CPU. */
export function emulatorFingerprint(): string {
  const files = (): string[] => [...sourcesIn('driver', /^abi\.h$/), ...sourcesIn('image', /(?<!\.d)\.[jt]s$/)];
  return (fingerprint ??= digestOf(files(), [hostTriple(), ...cpuFeatures()]));
}
