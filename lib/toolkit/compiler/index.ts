import { OffloadError } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { readImage } from '../../image';
import { checkDevice, type Device } from '../../runtime/device';
import type { Program } from '../../runtime/program';
import type { CompileImageOptions, CompileOptions } from './request';

export type { CompileImageOptions, CompileOptions };

/* eslint-disable @typescript-eslint/no-require-imports -- a program that compiles nothing never loads the compiler */

/**
 * Compiles C or CUDA C++ for a target, with or without such a device, for `device.loadProgram` to load now or later.
 * `source` is the text itself, or the URL of a file.
 */
export async function compileImage(source: string | URL, options: CompileImageOptions): Promise<Uint8Array> {
  return (require('./image') as typeof import('./image')).compileImage(source, options);
}

/** Compiles C or CUDA C++ for the device, and loads it there. `source` is the text itself, or the URL of a file. */
export async function compile(device: Device, source: string | URL, options: CompileOptions = {}): Promise<Program> {
  checkDevice(device);
  const { SOURCE_OPTIONS } = require('./request') as typeof import('./request');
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
