import { OffloadError } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { readImage } from '../../image';
import { checkDevice, type Device } from '../../runtime/device';
import type { Program } from '../../runtime/program';
import { compileImage } from './image';
import { type CompileOptions, SOURCE_OPTIONS } from './request';

export { compileImage } from './image';
export type { CompileImageOptions, CompileOptions } from './request';

/** Compiles C or CUDA C++ for the device, and loads it there. `source` is the text itself, or the URL of a file. */
export async function compile(device: Device, source: string | URL, options: CompileOptions = {}): Promise<Program> {
  checkDevice(device);
  const forDevice = { ...checkOptions(options, ['kernels', ...SOURCE_OPTIONS], 'compile'), target: device.target };
  const image = await compileImage(source, forDevice);
  try {
    return device.loadProgram(image);
  } catch (error) {
    if (!(error instanceof OffloadError && error.origin === 'runtime' && readImage(image).format === 'cubin'))
      throw error;
    // A driver refuses the cubins of a toolkit that is newer than itself, and still compiles our PTX.
    return device.loadProgram(await compileImage(source, { ...forDevice, format: 'ptx' }));
  }
}
