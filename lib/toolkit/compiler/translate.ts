// The first half of every compile: chooses the headers with which a C or CUDA C++ source becomes LLVM IR.
import { join } from 'node:path';
import { fail, messageOf, type OffloadError } from '../../core/errors';
import { ownPath } from '../../core/installed';
import * as ir from '../ir';
import { withAdvice } from './advice';
import { translateWhatCompiles } from './cuda/recovery';
import { isConstType } from './debug-types';
import { isSourceError, runFrontend, type Translation } from './frontend';
import type { Job } from './request';
import { cudaVersion, findToolkitHeaders } from './vendor-files';

// Without a fixed unit id, the same source would give another image each time. nvcc only warns of the last two.
const CUDA_FLAGS = ['-std=gnu++20', '-nogpuinc', '-cuid=kernel', '-Wno-c++11-narrowing', '-Wno-register'];

// An endless loop must stay one. A TypeScript kernel leaves out the checks that a loop's end has proved.
const C_FLAGS = ['-std=gnu23', '-fno-finite-loops'];

const FIRST_ATTEMPT_FLAGS = ['-fno-exceptions', '-fno-rtti', '-Wfatal-errors', '-include', 'cuda_runtime.h'];

/** `operator new`, `operator delete` and a pure virtual call. clang refers to them even if no header declares them. */
const CXX_RUNTIME = /^@(_Zn[wa]m|_Zd[la]Pv|__cxa_pure_virtual)/;

/** See cuda-textures.h. */
const NEEDS_TEXTURES = /is unavailable: __OFFLOAD_TEXTURES/;

const NO_CXX_HEADERS = /error: "the C\+\+ standard library's headers were not found"/;

const HOW_TO_GET_CXX =
  "Host code and CUDA's less common functions need the C++ standard library's headers, and clang found none. " +
  'Install them (Debian and Ubuntu: apt install g++; Fedora: dnf install libstdc++-devel).';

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

/** The first error in clang's output, with its place. */
function firstErrorIn(output: string): string {
  return /^.*\berror: .*$/m.exec(output)?.[0].replace('fatal error: ', 'error: ') ?? '';
}

/** The second attempt at a CUDA source. `firstFailure` says why the first was not enough. */
async function translateHosted(job: Job, flags: readonly string[], firstFailure: OffloadError): Promise<Translation> {
  const toolkit = findToolkitHeaders();
  const hosted = [...flags, ...hostedFlags(toolkit)];
  const attempt = (all: readonly string[]): Promise<Translation> =>
    runFrontend(job, all).catch((error: unknown) => {
      if (!isSourceError(error) || NEEDS_TEXTURES.test(error.message)) throw error;
      return translateWhatCompiles(job, all, error.message, NEEDS_TEXTURES);
    });
  try {
    return await attempt(hosted).catch((error: unknown) => {
      if (!NEEDS_TEXTURES.test(messageOf(error))) throw error;
      return attempt([...hosted, '-D__OFFLOAD_TEXTURES']);
    });
  } catch (error) {
    if (NO_CXX_HEADERS.test(messageOf(error)))
      throw fail(firstFailure.code, `${firstFailure.message}\n${HOW_TO_GET_CXX}`);
    // If both attempts meet the same error, what the second met before it is only a clash with its further names.
    const [output, shared] = [messageOf(error), firstErrorIn(firstFailure.message)];
    const hasClashes = output.includes(shared) && firstErrorIn(output) !== shared && shared !== '';
    throw withAdvice(job, hasClashes ? firstFailure : error);
  }
}

/**
 * Tries the freestanding headers first, and the system's only if the source needs more. So a plain kernel compiles in a
 * fraction of the time, and may define for itself any name that only the second attempt declares.
 */
async function translateCuda(job: Job, targetFlags: readonly string[]): Promise<Translation> {
  const toolkit = findToolkitHeaders().length > 0 ? ['-D__OFFLOAD_TOOLKIT'] : [];
  const flags = [...CUDA_FLAGS, ...targetFlags, ...toolkit, `-D__OFFLOAD_CUDA_VERSION=${cudaVersion()}`];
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
    return runFrontend(job, [...C_FLAGS, ...freestandingFlags(), ...targetFlags]).catch((error: unknown) => {
      throw withAdvice(job, error);
    });
  }
  const translation = await translateCuda(job, targetFlags);
  exposeStaticVariables(translation.module);
  return translation;
}
