// The first half of every compile: C or CUDA C++ to LLVM IR, with the debug information that signatures come from.
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fail, messageOf, OffloadError } from '../../core/errors';
import { ownPath } from '../../core/installed';
import * as ir from '../ir';
import { runTool } from '../toolchain/tools';
import { isConstType } from './debug-types';
import { parseRule } from './dependencies';
import { exposeReports } from './reports';
import type { Job } from './request';
import { findToolkitHeaders } from './vendor-files';

/** What clang's front end made of a source. */
export interface Translation {
  /** Not optimized yet. */
  readonly module: ir.Module;
  /** The source and every header. */
  readonly files: readonly string[];
}

/** Keeps clang from reading configuration files, and from writing anything but plain messages. */
export const QUIET_FLAGS = ['--no-default-config', '-fno-color-diagnostics', '-fno-crash-diagnostics'];

const COMMON_FLAGS = [
  ...QUIET_FLAGS,
  ...['-S', '-emit-llvm', '-O3', '-Xclang', '-disable-llvm-passes', '-fdebug-compilation-dir=.'],
  // The full rules for complex infinities would call a support library, which GPUs lack.
  ...['-fno-math-errno', '-Xclang', '-complex-range=improved', '-nogpulib'],
  // In HIP mode, the driver ignores -MD.
  ...['-dependency-file', 'dependencies.d', '-MT', 'image', '-sys-header-deps'].flatMap((flag) => ['-Xclang', flag]),
  ...['-o', 'frontend.ll'],
];

// Without a fixed unit id, the same source would give another image each time. nvcc only warns of the last two.
const CUDA_FLAGS = ['-std=gnu++20', '-nogpuinc', '-cuid=kernel', '-Wno-c++11-narrowing', '-Wno-register'];

const FIRST_ATTEMPT_FLAGS = ['-fno-exceptions', '-fno-rtti', '-Wfatal-errors', '-include', 'cuda_runtime.h'];

/** `operator new`, `operator delete` and a pure virtual call. clang refers to them even if no header declares them. */
const CXX_RUNTIME = /^@(_Zn[wa]m|_Zd[la]Pv|__cxa_pure_virtual)/;

const NO_CXX_HEADERS = /error: "the C\+\+ standard library's headers were not found"/;

const HOW_TO_GET_CXX =
  "Host code and CUDA's less common functions need the C++ standard library's headers, and clang found none. " +
  'Install them (Debian and Ubuntu: apt install g++; Fedora: dnf install libstdc++-devel).';

/** What to add to an error of clang's that matches. */
const ADVICE: Record<Job['language'], readonly (readonly [RegExp, string])[]> = {
  c: [
    [
      /error: .*'(__global__|__device__|__shared__|threadIdx|blockIdx|template)'|extern "C"/,
      "The source was read as C. If it is CUDA, pass { language: 'cuda' }.",
    ],
  ],
  cuda: [
    [
      /invalid % escape in inline assembly/,
      'Unlike nvcc, clang needs a register of PTX written with two signs: %%tid.',
    ],
    [
      /'(cu(blas|rand|fft|sparse|solver|dnn)|nccl|npp|nvrtc|nvjpeg)\w*\.h' file not found/,
      "That header is one of NVIDIA's libraries. Install its development files (for cuBLAS, libcublas-dev, or " +
        'nvidia-cublas from PyPI) in the CUDA toolkit, or add their folder to includeDirs.',
    ],
    [
      /error: (kernel launch from|reference to __global__ function)|call to __global__ function from __(global|device)__|__host__ function '?cuda(ConfigureCall|LaunchDevice)/,
      'Dynamic parallelism, in which a kernel launches another, is not supported. Launch both from the host.',
    ],
  ],
};

const ADVICE_WITHOUT_TOOLKIT = [
  /'((cub|thrust|cuda|nv|nvtx3)\/.*|cu\w+\.h|\w+_(types|functions)\.h)' file not found|error: (use of undeclared identifier|unknown type name|no member named .* in) '(cuda|cu[A-Z]|CU)/,
  'No CUDA toolkit was found, and without it only the everyday runtime calls are declared. Install its headers ' +
    "(NVIDIA's packages cuda-cudart-dev, cuda-crt and cuda-cccl, or Debian's nvidia-cuda-dev), or set CUDA_PATH.",
] as const;

/** The package's own small C library and CUDA's everyday names. They need nothing installed, and parse quickly. */
function freestandingFlags(): string[] {
  const own = ownPath('toolkit', 'compiler', 'include');
  return ['-ffreestanding', '-nostdlibinc', '-isystem', join(own, 'cuda'), '-isystem', own];
}

/** The system's C and C++ libraries, then the toolkit's headers, then ours that stand in for a missing toolkit. */
function hostedFlags(toolkit: readonly string[]): string[] {
  const own = ownPath('toolkit', 'compiler', 'include');
  return [
    ...['-isystem', join(own, 'cuda'), ...[...toolkit, own].flatMap((folder) => ['-idirafter', folder])],
    ...['-D__OFFLOAD_HOSTED', '-include', 'llvm-offload/cuda-hosted.h'],
    // As in freestanding code, sinf stays a call of sinf. Warnings about host code would only bury the errors.
    ...['-fno-builtin', '-Wno-everything'],
  ];
}

/** clang refuses UTF-16, which is what some Windows tools write. */
function decodeUtf16(source: Buffer): string | null {
  const mark = source.length >= 2 && source.length % 2 === 0 ? source.readUInt16LE(0) : 0;
  if (mark === 0xfeff) return source.toString('utf16le', 2);
  return mark === 0xfffe ? Buffer.from(source).swap16().toString('utf16le', 2) : null;
}

/** The flags that give clang the source. If it is not a file that clang can read, it is written to `name` first. */
export async function inputFlags({ path, source, folder }: Job, name: string): Promise<string[]> {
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

function isSourceError(error: unknown): error is OffloadError {
  return error instanceof OffloadError && error.code === 'OL_ERRC_COMPILE_FAILURE';
}

function withAdvice(error: unknown, advice: readonly (readonly [RegExp, string])[]): unknown {
  if (!isSourceError(error)) return error;
  const remedy = advice.find(([pattern]) => pattern.test(error.message))?.[1];
  return remedy === undefined ? error : fail(error.code, `${error.message}\n${remedy}`);
}

async function runFrontend(job: Job, flags: readonly string[]): Promise<Translation> {
  // A template kernel can be looked up by a typedef that only its instantiation names, and clang would omit that one.
  const text = job.source.toString();
  const needsTypedefs = /\btemplate\b/.test(text) && /\btypedef\b|\busing \w+ *=/.test(text);
  // For NVIDIA, the driver turns -g into line numbers only.
  const debug = ['-Xclang', `-debug-info-kind=${needsTypedefs ? 'unused-types' : 'standalone'}`];
  const options = [...job.defines.map((define) => `-D${define}`), ...job.includeDirs.map((folder) => `-I${folder}`)];
  const input = await inputFlags(job, job.language === 'c' ? 'kernel.c' : 'kernel.cu');
  await runTool('clang', [...COMMON_FLAGS, ...debug, ...flags, ...options, ...input], { cwd: job.folder });
  const read = (name: string): Promise<string> => readFile(join(job.folder, name), 'utf8');
  const [printed, rule] = await Promise.all([read('frontend.ll'), read('dependencies.d')]);
  return { module: ir.parseModule(exposeReports(printed)), files: parseRule(rule) };
}

/** The first error in clang's output, with its place. */
function firstErrorIn(output: string): string {
  return /^.*\berror: .*$/m.exec(output)?.[0].replace('fatal error: ', 'error: ') ?? '';
}

/** The second attempt at a CUDA source. `firstFailure` says why the first was not enough. */
async function translateHosted(job: Job, flags: readonly string[], firstFailure: OffloadError): Promise<Translation> {
  const toolkit = findToolkitHeaders();
  const hosted = [...flags, ...hostedFlags(toolkit)];
  try {
    return await runFrontend(job, hosted).catch((error: unknown) => {
      if (!job.target.startsWith('sm_') || !messageOf(error).includes('is unavailable: textures')) throw error;
      return runFrontend(job, [...hosted, '-D__OFFLOAD_TEXTURES']);
    });
  } catch (error) {
    if (NO_CXX_HEADERS.test(messageOf(error)))
      throw fail(firstFailure.code, `${firstFailure.message}\n${HOW_TO_GET_CXX}`);
    // If both attempts meet the same error, what the second met before it is only a clash with its further names.
    const [output, shared] = [messageOf(error), firstErrorIn(firstFailure.message)];
    const hasClashes = output.includes(shared) && firstErrorIn(output) !== shared && shared !== '';
    throw withAdvice(hasClashes ? firstFailure : error, [
      ...ADVICE.cuda,
      ...(toolkit.length > 0 ? [] : [ADVICE_WITHOUT_TOOLKIT]),
    ]);
  }
}

/**
 * Tries the freestanding headers first, and the system's only if the source needs more. So a plain kernel compiles in a
 * fraction of the time, and may define for itself any name that only the second attempt declares.
 */
async function translateCuda(job: Job, targetFlags: readonly string[]): Promise<Translation> {
  const flags = [...CUDA_FLAGS, ...targetFlags, ...(findToolkitHeaders().length > 0 ? ['-D__OFFLOAD_TOOLKIT'] : [])];
  try {
    const translation = await runFrontend(job, [...flags, ...freestandingFlags(), ...FIRST_ATTEMPT_FLAGS]);
    if (!ir.declaredFunctions(translation.module).some((name) => CXX_RUNTIME.test(name))) return translation;
    throw fail('OL_ERRC_COMPILE_FAILURE', "The source needs C++'s runtime for new, delete or an abstract class.");
  } catch (error) {
    if (!isSourceError(error)) throw error;
    return translateHosted(job, flags, error);
  }
}

/**
 * The host may read and write a `static __device__` or `static __constant__` variable. Unless host code in the same
 * file does, clang hides it from the loader and would fold it to its first value.
 */
function exposeStaticVariables(module: ir.Module): void {
  let debug: ir.DebugInfo | undefined;
  module.lines = module.lines.map((line) => {
    // A symbol that starts with _ZZ is local to a function.
    const match = /^(@"?_Z[LN]\S* = )internal (addrspace\([14]\) )(?!externally_initialized)/.exec(line);
    if (!match) return line;
    debug ??= new ir.DebugInfo(module);
    const variable = debug.node(debug.attachedTo(line)?.fields.var);
    if (variable === undefined || isConstType(debug, debug.node(variable.fields.type))) return line;
    return `${match[1]}protected ${match[2]}externally_initialized ${line.slice(match[0].length)}`;
  });
}

/** Compiles the job's source to IR. `targetFlags` choose the language's mode and the GPU. */
export async function translate(job: Job, targetFlags: readonly string[]): Promise<Translation> {
  if (job.language === 'c') {
    return runFrontend(job, ['-std=gnu23', ...freestandingFlags(), ...targetFlags]).catch((error: unknown) => {
      throw withAdvice(error, ADVICE.c);
    });
  }
  const translation = await translateCuda(job, targetFlags);
  exposeStaticVariables(translation.module);
  return translation;
}

/** The module's text for a GPU's code generator. With debug information, PTX would ask the driver not to optimize. */
export function withoutDebugOutput(module: ir.Module): string {
  return ir.printModule(module).replace(/^(!\d+ = distinct !DICompileUnit\(.*emissionKind: )\w+/gm, '$1NoDebug');
}
