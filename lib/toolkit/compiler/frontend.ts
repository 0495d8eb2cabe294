// Runs clang's front end, which makes LLVM IR with the debug information that signatures come from.
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { OffloadError } from '../../core/errors';
import * as ir from '../ir';
import { runTool } from '../toolchain/tools';
import { requestsFor } from './cuda/requested-kernels';
import { parseRule } from './dependencies';
import { exposeReports } from './reports';
import type { Job } from './request';

/** What clang's front end made of a source. */
export interface Translation {
  /** Not optimized yet. */
  readonly module: ir.Module;
  /** The source and every header. */
  readonly files: readonly string[];
  /** Why each header or piece of host code was skipped. */
  readonly skipped?: readonly string[];
  /** Why each device function that was left out could not be built; see cuda/repairs.ts. */
  readonly refusals?: readonly string[];
}

/** Keeps clang from reading configuration files, and from writing anything but plain messages. */
export const QUIET_FLAGS = ['--no-default-config', '-fno-color-diagnostics', '-fno-crash-diagnostics'];

const COMMON_FLAGS = [
  ...QUIET_FLAGS,
  ...['-S', '-emit-llvm', '-O3', '-Xclang', '-disable-llvm-passes', '-fdebug-compilation-dir=.'],
  // The full rules for complex infinities would call a support library, which GPUs lack.
  ...['-fno-math-errno', '-Xclang', '-complex-range=improved', '-nogpulib'],
  // For NVIDIA, the driver turns -g into line numbers only.
  ...['-Xclang', '-debug-info-kind=standalone', '-o', 'frontend.ll'],
];

/** Has clang list the files that it reads. In HIP mode, the driver ignores -MD. */
const DEPENDENCY_FLAGS = ['-dependency-file', 'dependencies.d', '-MT', 'image', '-sys-header-deps'].flatMap((flag) => [
  '-Xclang',
  flag,
]);

/** clang refuses UTF-16, which is what some Windows tools write. */
function decodeUtf16(source: Buffer): string | null {
  const mark = source.length >= 2 && source.length % 2 === 0 ? source.readUInt16LE(0) : 0;
  if (mark === 0xfeff) return source.toString('utf16le', 2);
  return mark === 0xfffe ? Buffer.from(source).swap16().toString('utf16le', 2) : null;
}

/** The flags that give clang the source. Unless clang can read its file as it is, it is written to `name` first. */
export async function inputFlags({ path, source, folder, kernels }: Job, name: string): Promise<string[]> {
  const [decoded, requests] = [decodeUtf16(source), requestsFor(kernels ?? [])];
  if (path !== null && decoded === null && requests === '') return [path];
  if (path === null) {
    await writeFile(join(folder, name), [source, requests]);
    return [name];
  }
  const hasMark = source.toString('utf8', 0, 3) === '\ufeff';
  // The copy goes by the file's name in messages, and finds the headers beside it.
  const escaped = [...Buffer.from(path)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('');
  await writeFile(join(folder, name), [
    `#line 1 "${escaped}"\n`,
    decoded ?? source.subarray(hasMark ? 3 : 0),
    requests,
  ]);
  return ['-iquote', dirname(path), name];
}

/** Whether clang ran, and refused the source. */
export function isSourceError(error: unknown): error is OffloadError {
  return error instanceof OffloadError && error.code === 'OL_ERRC_COMPILE_FAILURE';
}

/** Runs clang's front end on the job's source. It writes IR, unless the flags say otherwise. */
export async function runClang(job: Job, flags: readonly string[]): Promise<void> {
  const options = [...job.defines.map((define) => `-D${define}`), ...job.includeDirs.map((folder) => `-I${folder}`)];
  const input = await inputFlags(job, job.language === 'c' ? 'kernel.c' : 'kernel.cu');
  await runTool('clang', [...COMMON_FLAGS, ...DEPENDENCY_FLAGS, ...flags, ...options, ...input], { cwd: job.folder });
}

/** Makes IR from the job's source, or from a file into which `runClang` has preprocessed it. */
export async function runFrontend(job: Job, flags: readonly string[], preprocessed?: string): Promise<Translation> {
  if (preprocessed === undefined) await runClang(job, flags);
  else await runTool('clang', [...COMMON_FLAGS, ...flags, preprocessed], { cwd: job.folder });
  const read = (name: string): Promise<string> => readFile(join(job.folder, name), 'utf8');
  const [printed, rule] = await Promise.all([read('frontend.ll'), read('dependencies.d')]);
  return { module: ir.parseModule(exposeReports(printed)), files: parseRule(rule) };
}

/** The module's text for a GPU's code generator. With debug information, PTX would ask the driver not to optimize. */
export function withoutDebugOutput(module: ir.Module, { keepsLines = false } = {}): string {
  const kind = keepsLines ? 'DebugDirectivesOnly' : 'NoDebug';
  return ir.printModule(module).replace(/^(!\d+ = distinct !DICompileUnit\(.*emissionKind: )\w+/gm, `$1${kind}`);
}
