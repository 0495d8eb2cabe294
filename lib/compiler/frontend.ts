// The first half of every compile: C or CUDA C++ to LLVM IR, with the debug information that signatures come from.
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fail, OffloadError } from '../core/errors';
import { runTool } from '../toolchain/tools';
import { parseRule } from './dependencies';
import type { Request } from './request';

/** A compile under way. */
export interface Job extends Request {
  readonly source: Buffer;
  /** An empty folder of its own. */
  readonly folder: string;
}

export interface Translation {
  readonly ir: string;
  /** The source and every header. */
  readonly files: readonly string[];
}

const INCLUDE_FOLDER = join(__dirname, 'include');

export const QUIET_FLAGS = ['--no-default-config', '-fno-color-diagnostics', '-fno-crash-diagnostics'];

const COMMON_FLAGS = [
  ...QUIET_FLAGS,
  ...['-S', '-emit-llvm', '-O3', '-Xclang', '-disable-llvm-passes'],
  // For NVIDIA, the driver turns -g into line numbers only.
  ...['-Xclang', '-debug-info-kind=standalone', '-fdebug-compilation-dir=.'],
  ...['-ffreestanding', '-fno-math-errno', '-nostdlibinc', '-nogpulib', '-isystem', INCLUDE_FOLDER],
  // In HIP mode, the driver ignores -MD.
  ...['-dependency-file', 'dependencies.d', '-MT', 'image', '-sys-header-deps'].flatMap((flag) => ['-Xclang', flag]),
  ...['-o', 'frontend.ll'],
];

const LANGUAGE_FLAGS = {
  c: ['-std=gnu23'],
  // Without a fixed unit id, the same source would give another image each time.
  cuda: ['-std=gnu++20', '-fno-exceptions', '-fno-rtti', '-nogpuinc', '-cuid=kernel', '-include', 'cuda_runtime.h'],
};

/** clang refuses UTF-16, which is what some Windows tools write. */
function decodeUtf16(source: Buffer): string | null {
  const mark = source.length >= 2 && source.length % 2 === 0 ? source.readUInt16LE(0) : 0;
  if (mark === 0xfeff) return source.toString('utf16le', 2);
  return mark === 0xfffe ? Buffer.from(source).swap16().toString('utf16le', 2) : null;
}

async function inputFlags({ path, source, language, folder }: Job): Promise<string[]> {
  const name = language === 'c' ? 'kernel.c' : 'kernel.cu';
  const decoded = decodeUtf16(source);
  if (path !== null && decoded === null) return [path];
  if (path === null) {
    await writeFile(join(folder, name), source);
    return [name];
  }
  // The copy goes by the file's name in messages, and finds the headers beside it.
  const escaped = [...Buffer.from(path)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('');
  await writeFile(join(folder, name), `#line 1 "${escaped}"\n${decoded}`);
  return ['-iquote', dirname(path), name];
}

function withAdvice(error: unknown, { language }: Job): unknown {
  if (!(error instanceof OffloadError) || language !== 'c') return error;
  if (!/error: .*'(__global__|__device__|__shared__|threadIdx|blockIdx|template)'|extern "C"/.test(error.message)) {
    return error;
  }
  return fail(error.code, `${error.message}\nThe source was read as C. If it is CUDA, pass { language: 'cuda' }.`);
}

/** `targetFlags` choose the language's mode and the GPU. */
export async function translate(job: Job, targetFlags: readonly string[]): Promise<Translation> {
  const flags = [
    ...COMMON_FLAGS,
    ...LANGUAGE_FLAGS[job.language],
    ...targetFlags,
    ...job.defines.map((define) => `-D${define}`),
    ...job.includeDirs.map((folder) => `-I${folder}`),
    ...(await inputFlags(job)),
  ];
  await runTool('clang', flags, { cwd: job.folder }).catch((error: unknown) => {
    throw withAdvice(error, job);
  });
  const read = (name: string): Promise<string> => readFile(join(job.folder, name), 'utf8');
  const [ir, rule] = await Promise.all([read('frontend.ll'), read('dependencies.d')]);
  return { ir, files: parseRule(rule) };
}

/** With debug information in it, PTX would ask the driver to compile it without optimizing. */
export function withoutDebugOutput(ir: string): string {
  return ir.replace(/^(!\d+ = distinct !DICompileUnit\(.*emissionKind: )\w+/gm, '$1NoDebug');
}
