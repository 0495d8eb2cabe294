// Which images run on which devices.
import { refuse } from '../core/errors';
import type { ImageFormat, ImageInfo } from './info';

export const FORMAT_NAMES: Record<ImageFormat, string> = {
  cubin: 'a cubin',
  ptx: 'PTX text',
  fatbin: 'a fatbin',
  amdgpu: 'an AMD code object',
  spirv: 'a SPIR-V module',
  intel: 'an Intel GPU binary',
  emulator: 'an emulator image',
};

const GENERIC_FAMILIES: Record<string, RegExp> = {
  'gfx9-generic': /^gfx90[02469c]$/,
  'gfx9-4-generic': /^gfx9[45].$/,
  'gfx10-1-generic': /^gfx101.$/,
  'gfx10-3-generic': /^gfx103.$/,
  'gfx11-generic': /^gfx11[05].$/,
  'gfx12-generic': /^gfx120.$/,
};

/** Machine code runs within its generation, and PTX on every later GPU. `a` means one GPU, and `f` one family. */
function runsOnNvidia(format: ImageFormat, target: string, deviceTarget: string): boolean {
  const [built, device] = [target, deviceTarget].map((name) => parseInt(name.slice('sm_'.length), 10));
  if (target.endsWith('a')) return built === device;
  const staysInGeneration = format === 'cubin' || target.endsWith('f');
  return built <= device && (!staysInGeneration || Math.floor(built / 10) === Math.floor(device / 10));
}

function runsOnAmd(target: string, deviceTarget: string): boolean {
  const [built, ...features] = target.split(':');
  const [device, ...deviceFeatures] = deviceTarget.split(':');
  const conflicts = (feature: string): boolean =>
    deviceFeatures.some((other) => other !== feature && other.slice(0, -1) === feature.slice(0, -1));
  // The driver knows about generic families that are newer than this table.
  const isSame = built.endsWith('-generic') ? (GENERIC_FAMILIES[built]?.test(device) ?? true) : built === device;
  return (isSame || built === device) && !features.some(conflicts);
}

function runsOn({ format, target }: ImageInfo, deviceTarget: string): boolean {
  switch (format) {
    case 'emulator':
      return deviceTarget === 'emulator';
    case 'cubin':
    case 'ptx':
    case 'fatbin':
      return deviceTarget.startsWith('sm_') && (target === null || runsOnNvidia(format, target, deviceTarget));
    case 'amdgpu':
      return deviceTarget.startsWith('gfx') && (target === null || runsOnAmd(target, deviceTarget));
    case 'spirv':
    case 'intel':
      return deviceTarget.startsWith('spirv');
  }
}

/** What a message says that a device with this target needs. */
export function deviceNeeds(deviceTarget: string): string {
  if (deviceTarget.startsWith('spirv')) return 'the device needs a SPIR-V module';
  const remedy = `from compile() or compileImage() with the target '${deviceTarget}'`;
  if (deviceTarget === 'emulator') {
    return `the emulator cannot run a GPU's machine code, and needs an image ${remedy}; as NVIDIA's driver it takes PTX for up to sm_90 too`;
  }
  const format = deviceTarget.startsWith('gfx') ? 'an AMD code object' : 'a cubin or PTX';
  return `the device needs ${format} for ${deviceTarget}, such as one ${remedy}`;
}

/**
 * Refuses an image that a device with this target cannot run. `emulator` identifies the running emulator: its images
 * hold machine code for one kind of CPU, and call into one version of the driver.
 */
export function checkImageTarget(info: ImageInfo, deviceTarget: string, emulator?: string): void {
  // As NVIDIA's driver, the emulator takes the PTX that an H100 would.
  const isTranslated = info.format === 'ptx' && emulator?.startsWith('nvidia');
  const own = emulator === undefined ? deviceTarget : isTranslated ? 'sm_90' : 'emulator';
  if (!runsOn(info, own)) {
    const target = /^(sm_|gfx)/.test(info.target ?? '') ? ` for ${info.target}` : '';
    const message = `the image is ${FORMAT_NAMES[info.format]}${target}, but ${deviceNeeds(emulator === undefined ? own : 'emulator')}`;
    throw refuse('OL_ERRC_INVALID_BINARY', message);
  }
  if (info.format === 'emulator' && emulator !== undefined && info.emulator !== emulator) {
    throw refuse(
      'OL_ERRC_INVALID_BINARY',
      'the image is an emulator image for another CPU, another LLVM_OFFLOAD_EMULATE or another release of llvm-offload; compile it again here',
    );
  }
}
