// Checks what the caller asked to compile, and turns it into plain data.
import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fail, messageOf, refuse, show } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { checkKernelNames } from './cuda/kernel-names';

/** How to read a kernel's source. */
export interface CompileOptions {
  /** `cuda` covers HIP too. It is the default for a file named `.cu`, `.cuh` or `.hip`, and `c` is for anything else. */
  readonly language?: 'c' | 'cuda';
  /** Macros, by name. `true` and `false` become 1 and 0. */
  readonly defines?: Readonly<Record<string, string | number | bigint | boolean>>;
  /** Folders to look for headers in, in order. A relative one starts from the working folder. */
  readonly includeDirs?: readonly (string | URL)[];
  /** Template kernels to instantiate, such as `sgemm<128, 8>`. `program.kernel` then finds each by the same text. */
  readonly kernels?: readonly string[];
}

/** How to read a kernel's source, and what to build from it. */
export interface CompileImageOptions extends CompileOptions {
  /** A `device.target`, such as `sm_90`, `gfx90a` or `emulator`. That device need not be present. */
  readonly target: string;
  /** For NVIDIA. The default is a cubin where `ptxas` is installed and knows the target, else PTX. */
  readonly format?: 'cubin' | 'ptx';
}

/** What was asked for, checked and as plain data. All of it is part of the cache's key. */
export interface Request {
  /** Null for a source that was given as a string. */
  readonly path: string | null;
  readonly language: 'c' | 'cuda';
  /** Each is `NAME=value`. */
  readonly defines: readonly string[];
  readonly includeDirs: readonly string[];
  readonly kernels?: readonly string[];
  readonly target: string;
  readonly format?: 'cubin' | 'ptx';
}

/** A compile under way. */
export interface Job extends Request {
  readonly source: Buffer;
  /** An empty folder of its own. */
  readonly folder: string;
}

/** The options that say how to read a source, whatever is built from it. */
export const SOURCE_OPTIONS = ['language', 'defines', 'includeDirs'];

const TARGET = /^(emulator|sm_[1-9]\d{1,2}[af]?|gfx(\d{2,3}[\da-f]|\d+(-\d)?-generic)(:sramecc[+-]|:xnack[+-]){0,2})$/;
const MACRO_NAME = /^[A-Za-z_]\w*(\([\w, .]*\))?$/;

function isUrl(value: unknown): value is URL {
  // One from another jest suite or vm context fails instanceof.
  return Object.prototype.toString.call(value) === '[object URL]';
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]';
}

function pathOf(location: string | URL, what: string): string {
  try {
    const path = typeof location === 'string' ? resolve(location) : fileURLToPath(location.href);
    if (!path.includes('\0')) return path;
  } catch {
    // The message below covers every way in which a URL names no file.
  }
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${what} is ${show(String(location))}, which does not name a local file`);
}

function sourcePath(source: unknown): string | null {
  if (isUrl(source)) return pathOf(source, 'the source');
  if (typeof source !== 'string') {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the source is ${show(source)}; give its text, or its file's URL`);
  }
  if (/^(?!\s*(\/[/*]|#))[^\n;{}]+\.(c|cu|cuh|hip|cpp|h)$/.test(source)) {
    const remedy = 'a string is compiled as it is, so give a URL, such as pathToFileURL(path)';
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the source ${show(source)} looks like a file's name; ${remedy}`);
  }
  return null;
}

function defineOf([name, value]: [string, unknown]): string {
  if (!MACRO_NAME.test(name)) throw refuse('OL_ERRC_INVALID_ARGUMENT', `${show(name)} in defines is no macro's name`);
  if (typeof value === 'boolean') return `${name}=${Number(value)}`;
  if (typeof value === 'bigint' || Number.isFinite(value)) return `${name}=${value as number | bigint}`;
  // clang would drop what follows a line break, and read the next macros as part of an open comment.
  const isClosed = (text: string): boolean =>
    !text.replace(/"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\/\*.*?\*\//g, '').includes('/*');
  if (typeof value === 'string' && !/[\0\r\n]/.test(value) && isClosed(value)) return `${name}=${value}`;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `defines.${name} is ${show(value)}; give a finite number, a boolean, or one line of C with no open comment`,
  );
}

function includeFolder(folder: unknown, index: number): string {
  const what = `includeDirs[${index}]`;
  if (typeof folder !== 'string' && !isUrl(folder)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${what} is ${show(folder)}; give a folder's path or URL`);
  }
  const path = pathOf(folder, what);
  if (isFile(path)) throw refuse('OL_ERRC_INVALID_ARGUMENT', `${what} is ${path}, which is a file; give its folder`);
  return path;
}

/** True if the path names a regular file. It never throws. */
export function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

function checkTarget(target: unknown, format: unknown): asserts target is string {
  if (typeof target === 'string' && target.startsWith('spirv')) {
    throw refuse(
      'OL_ERRC_UNSUPPORTED',
      `kernels cannot be compiled for ${target}; build a SPIR-V module with Intel's compiler, and use loadProgram()`,
    );
  }
  if (typeof target !== 'string' || !TARGET.test(target)) {
    const remedy = "give a device.target, such as 'sm_90', 'gfx90a' or 'emulator'";
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the target is ${show(target)}; ${remedy}`);
  }
  if (format !== undefined && (!target.startsWith('sm_') || (format !== 'cubin' && format !== 'ptx'))) {
    const rule = "only NVIDIA's targets have a choice, which is 'cubin' or 'ptx'";
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the format is ${show(format)} and the target ${target}; ${rule}`);
  }
}

/** Refuses a wrong source or option, and fills in the defaults. */
export function checkRequest(source: string | URL, options: CompileImageOptions): Request {
  const path = sourcePath(source);
  const given = checkOptions(options, ['target', 'format', 'kernels', ...SOURCE_OPTIONS], 'compileImage');
  const { target, format, defines = {}, includeDirs = [] } = given;
  const { language = /\.(cu|cuh|hip)$/i.test(path ?? '') ? 'cuda' : 'c' } = given;
  checkTarget(target, format);
  if (language !== 'c' && language !== 'cuda') {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the language is ${show(language)}; give 'c' or 'cuda'`);
  }
  if (!isPlainObject(defines)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `defines is ${show(defines)}; give an object such as { TILE: 16 }`);
  }
  if (!Array.isArray(includeDirs)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `includeDirs is ${show(includeDirs)}; give a list of folders`);
  }
  return {
    path,
    language,
    defines: Object.entries(defines).map(defineOf).sort(),
    includeDirs: Array.from(includeDirs, includeFolder),
    kernels: checkKernelNames(given.kernels, language),
    target,
    format,
  };
}

/** Reads a source file. Anything but a regular file is `OL_ERRC_HOST_IO`. */
export function readSource(path: string): Buffer {
  try {
    // Reading a pipe or a device might never end.
    if (!statSync(path).isFile()) throw new Error('it is not a regular file');
    // Many compiles may wait for their turn at once, and none must hold a file open meanwhile.
    return readFileSync(path);
  } catch (error) {
    throw fail('OL_ERRC_HOST_IO', `the source ${path} cannot be read: ${messageOf(error)}`, { cause: error });
  }
}
