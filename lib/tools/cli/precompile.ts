import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { fail, messageOf, OffloadError, refuse } from '../../core/errors';
import { saveDriver } from '../../emulator';
import { readImage } from '../../image';
import type { TypeScriptKernel } from '../../toolkit/language';
import { imageFileName } from '../../toolkit/language/precompiled';
import { type Command, UsageError, withFile } from './command';

async function load(path: string): Promise<object> {
  withFile('read', path, () => statSync(path));
  try {
    return (await import(pathToFileURL(path).href)) as object;
  } catch (error) {
    if (error instanceof OffloadError) throw error;
    const advice = /\.[cm]?ts$/.test(path)
      ? '\nGive the JavaScript that is deployed, or run Node with its loader.'
      : '';
    throw fail('OL_ERRC_INVALID_ARGUMENT', `cannot load ${path}: ${messageOf(error)}${advice}`, { cause: error });
  }
}

/** The kernels among a module's exports, and in the arrays and plain objects among them, by their paths. */
function kernelsIn(exports: object): Map<string, TypeScriptKernel> {
  const kernels = new Map<string, TypeScriptKernel>();
  // The loop also visits the entries that it adds.
  const paths = new Map<object, string>([[exports, '']]);
  for (const [value, path] of paths) {
    // By its shape, because the module may have its own copy of this package.
    if ('compileImage' in value && 'readsPosition' in value) kernels.set(path, value as TypeScriptKernel);
    else if (Array.isArray(value) || Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null) {
      for (const [key, member] of Object.entries(value) as [string, unknown][]) {
        if (typeof member === 'object' && member !== null && !paths.has(member))
          paths.set(member, path ? `${path}.${key}` : key);
      }
    }
  }
  return kernels;
}

/** A driver refuses the cubins of a toolkit that is newer than itself, so PTX goes with each. */
async function imagesOf(kernel: TypeScriptKernel, target: string): Promise<Uint8Array[]> {
  const image = await kernel.compileImage({ target });
  return readImage(image).format === 'cubin' ? [image, await kernel.compileImage({ target, format: 'ptx' })] : [image];
}

/** `llvm-offload precompile`. */
export const precompileCommand: Command = {
  summary: 'compile the TypeScript kernels that a module exports, for LLVM_OFFLOAD_IMAGES',
  operand: 'MODULE',
  options: {
    target: { type: 'string', short: 't', multiple: true },
    output: { type: 'string', short: 'o' },
  },
  optionsHelp: `  -t, --target TARGET    sm_90, gfx90a, emulator, ...; repeat it for several
  -o, --output FOLDER    where the images go; it is made if it is missing
`,
  async run(values, path) {
    const { target: targets, output } = values as { target?: string[]; output?: string };
    if (targets === undefined) throw new UsageError('precompile needs a target, such as --target sm_90');
    if (!output) throw new UsageError('precompile needs a folder, such as -o images');
    const kernels = kernelsIn(await load(path));
    if (kernels.size === 0) {
      throw refuse(
        'OL_ERRC_NOT_FOUND',
        `${path} exports no TypeScript kernel; export what kernel() returns, or a list of them`,
      );
    }
    const jobs = [...kernels].flatMap(([name, kernel]) =>
      [...new Set(targets)].map(async (target) =>
        (await imagesOf(kernel, target)).map((image) => ({
          name,
          target,
          image,
          file: join(output, imageFileName(kernel.source, target, image)),
        })),
      ),
    );
    const images = (await Promise.all(jobs)).flat();
    withFile('make the folder', output, () => mkdirSync(output, { recursive: true }));
    for (const { file, image } of images) withFile('write', file, () => writeFileSync(file, image));
    // The emulator's driver is built by clang too.
    if (targets.includes('emulator')) withFile('write into', output, () => saveDriver(output));
    return {
      text: `wrote ${[...kernels.keys()].join(', ')} for ${targets.join(', ')} into ${output}`,
      data: {
        output,
        images: images.map(({ name, target, file, image }) => ({ kernel: name, target, file, bytes: image.length })),
      },
    };
  },
};
