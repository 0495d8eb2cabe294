import { checkImageTarget, type ImageInfo } from '../../lib/image';
import { thrownBy } from '../support/errors';

const image = (format, target): ImageInfo => ({ format, target, kernels: null, globals: null });

const DEVICES = ['emulator', 'sm_80', 'sm_86', 'sm_90', 'sm_100', 'sm_103', 'sm_120', 'gfx90a', 'gfx1100', 'spirv64'];

function runs(info, device) {
  try {
    checkImageTarget(info, device);
    return true;
  } catch (error) {
    expect(error.code).toBe('OL_ERRC_INVALID_BINARY');
    return false;
  }
}

it.each([
  ['cubin', 'sm_80', 'sm_80 sm_86'],
  ['cubin', 'sm_86', 'sm_86'],
  ['cubin', 'sm_100', 'sm_100 sm_103'],
  ['ptx', 'sm_90', 'sm_90 sm_100 sm_103 sm_120'],
  ['ptx', 'sm_90a', 'sm_90'],
  ['ptx', 'sm_100f', 'sm_100 sm_103'],
  ['fatbin', null, 'sm_80 sm_86 sm_90 sm_100 sm_103 sm_120'],
  ['amdgpu', 'gfx90a:xnack+', 'gfx90a'],
  ['amdgpu', 'gfx11-generic', 'gfx1100'],
  ['amdgpu', 'gfx9-generic', ''],
  ['spirv', 'spirv64', 'spirv64'],
  ['emulator', 'emulator', 'emulator'],
])('lets %s for %s run on: %s', (format, target, devices) => {
  expect(DEVICES.filter((device) => runs(image(format, target), device)).join(' ')).toBe(devices);
});

it("compares AMD's features where both sides state them", () => {
  const devices = ['gfx90a:sramecc+:xnack+', 'gfx90a:sramecc+:xnack-'];
  expect(devices.map((device) => runs(image('amdgpu', 'gfx90a:xnack+'), device))).toEqual([true, false]);
});

it('says what the image is and what the device needs', () => {
  const message = (device) => thrownBy(() => checkImageTarget(image('cubin', 'sm_90'), device)).message;
  expect(message('sm_86')).toMatch(/a cubin for sm_90, but the device needs a cubin or PTX for sm_86/);
  expect(message('emulator')).toMatch(/a cubin for sm_90, but the emulator .* the target 'emulator'/);
});

it('refuses an emulator image that another emulator built', () => {
  const info = { ...image('emulator', 'emulator'), emulator: 'one' };
  checkImageTarget(info, 'emulator', 'one');
  expect(thrownBy(() => checkImageTarget(info, 'emulator', 'two')).message).toContain('another CPU');
});
