// The folder of images that `llvm-offload precompile` writes, and that `LLVM_OFFLOAD_IMAGES` names.
//
// A file is named KEY.TARGET.CHECKSUM.image. The key covers the kernel's C, which holds every helper and constant that
// it uses, and this package's version and headers. So a stale image is never found, and a damaged one is passed over.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { compile } from '../compiler';
import { fail, messageOf, OffloadError } from '../../core/errors';
import { ownPath } from '../../core/installed';
import { settings } from '../../core/settings';
import type { Device } from '../../runtime/device';
import type { Program } from '../../runtime/program';
import { digestOf } from '../toolchain/cache';

function keyOf(source: string): string {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- The file lies outside what tsc compiles.
  const { version } = require('llvm-offload/package.json') as { version: string };
  const folder = ownPath('toolkit', 'compiler', 'include');
  const headers = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile());
  return digestOf([version, ...headers.map((path) => readFileSync(path)), source]).slice(0, 32);
}

function endingOf(image: Uint8Array): string {
  return `.${digestOf([image]).slice(0, 16)}.image`;
}

/** The name of the file for an image of this C source. */
export function imageFileName(source: string, target: string, image: Uint8Array): string {
  return `${keyOf(source)}.${target.replaceAll(':', '_')}${endingOf(image)}`;
}

/** The intact images of this source: machine code before PTX, and later targets before earlier ones. */
function imagesIn(folder: string, source: string): Buffer[] {
  const key = keyOf(source);
  try {
    const isElf = (image: Buffer): number => Number(image[0] === 0x7f);
    return readdirSync(folder)
      .filter((name) => name.startsWith(key))
      .sort((first, second) => second.localeCompare(first, 'en', { numeric: true }))
      .map((name) => ({ name, image: readFileSync(join(folder, name)) }))
      .filter(({ name, image }) => name.endsWith(endingOf(image)))
      .map(({ image }) => image)
      .sort((first, second) => isElf(second) - isElf(first));
  } catch (error) {
    const message = `LLVM_OFFLOAD_IMAGES names ${folder}, which cannot be read: ${messageOf(error)}`;
    throw fail('OL_ERRC_HOST_IO', message, { cause: error });
  }
}

/** Loads a kernel's precompiled image, if `LLVM_OFFLOAD_IMAGES` has one that the device takes. Otherwise compiles it. */
export async function loadOrCompile(device: Device, source: string, name: string): Promise<Program> {
  const folder = settings.images;
  if (folder === undefined) return compile(device, source);
  for (const image of imagesIn(folder, source)) {
    try {
      return device.loadProgram(image);
    } catch (error) {
      // It is for another device, or too new for this driver.
      if (!(error instanceof OffloadError)) throw error;
    }
  }
  return compile(device, source).catch((error: unknown) => {
    if (!(error instanceof OffloadError)) throw error;
    const missing = `${folder} has no current image of ${name} for ${device.target}; run llvm-offload precompile again`;
    throw fail(error.code, `${missing}. Compiling it here failed: ${error.message}`, { cause: error });
  });
}
