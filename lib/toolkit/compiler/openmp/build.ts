// Builds an OpenMP source into a shared library. clang builds it the usual way, for the host plugin and any GPU.
// To that are added native/calls.c, a thunk for each function, and for the emulator an image of the regions.
import { readFileSync } from 'node:fs';
import { readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { DRIVER_NAMES } from '../../../../bindings/emulator';
import { whereRegionsRun } from '../../../../bindings/native-libraries';
import { fail, messageOf, OffloadError, refuse } from '../../../core/errors';
import { ownPath } from '../../../core/installed';
import { settings } from '../../../core/settings';
import { hostTriple } from '../../../emulator/host';
import { libomptargetHeader } from '../../../emulator/native-libraries';
import { cachedFileSync } from '../../toolchain/cache';
import { findTool, runTool, runToolSync, toolchainFingerprint } from '../../toolchain/tools';
import { parseRule } from '../dependencies';
import { inputFlags, QUIET_FLAGS } from '../frontend';
import type { Job } from '../request';
import { buildRegions } from './emulated';
import { type FunctionSignature, readFunctions, thunksOf } from './functions';

/** What a library depends on, besides what a kernel's request has. Its target may also be `host`, the host plugin. */
export interface LibrarySettings {
  readonly isCpp: boolean;
  /** Whether the emulator checks the regions' accesses. */
  readonly check: boolean;
  /** The path and the release of the libomptarget that this process uses, which need not be clang's own. */
  readonly libomptarget: string;
  readonly release: number;
}

/** A built library. */
export interface LibraryBuild {
  readonly sharedObject: Uint8Array;
  readonly functions: readonly FunctionSignature[];
  /** The source and its headers, apart from the system's. */
  readonly files: readonly string[];
}

type LibraryJob = Job & LibrarySettings;

/** The calls that native/calls.c intercepts. */
const WRAPPED = [
  '__tgt_target_kernel',
  '__kmpc_omp_target_task_alloc',
  ...['begin', 'end', 'update'].flatMap((step) =>
    ['', '_nowait'].map((way) => `__tgt_target_data_${step}${way}_mapper`),
  ),
];

function nativeFile(name: string): string {
  return ownPath('toolkit', 'compiler', 'openmp', 'native', name);
}

/** For the package's own C. Exceptions of a C++ library pass through it. */
function nativeFlags(): string[] {
  const code = ['-std=gnu23', '-D_GNU_SOURCE', '-O1', '-fPIC', '-fexceptions', '-fvisibility=hidden'];
  return [...QUIET_FLAGS, ...code, '-I', dirname(libomptargetHeader())];
}

function callsObjectPath(): string {
  const [source, flags] = [nativeFile('calls.c'), [...nativeFlags(), '-fopenmp', '-c']];
  const files = [source, nativeFile('call.h'), nativeFile('checks.h'), libomptargetHeader()];
  const key = [toolchainFingerprint(), ...files.map((path) => readFileSync(path)), ...flags];
  return cachedFileSync(key, 'calls.o', (output) => void runToolSync('clang', [...flags, source, '-o', output]));
}

async function sourceFlagsOf(job: LibraryJob): Promise<string[]> {
  return [
    ...[...QUIET_FLAGS, '-fopenmp', '-O2', '-fPIC', '-fdebug-compilation-dir=.', '-include', nativeFile('prelude.h')],
    ...(job.target === 'emulator' ? ['-D__LLVM_OFFLOAD_EMULATOR__'] : []),
    ...job.defines.map((define) => `-D${define}`),
    ...job.includeDirs.map((folder) => `-I${folder}`),
    ...(job.isCpp ? ['--driver-mode=g++', '-std=gnu++20', '-x', 'c++'] : ['-x', 'c']),
    ...(await inputFlags(job, job.isCpp ? 'library.cpp' : 'library.c')),
  ];
}

function offloadFlags(target: string): string[] {
  if (target === 'host' || target === 'emulator') return [`-fopenmp-targets=${hostTriple()}`];
  const triple = target.startsWith('sm_') ? 'nvptx64-nvidia-cuda' : 'amdgcn-amd-amdhsa';
  return [`-fopenmp-targets=${triple},${hostTriple()}`, `-Xopenmp-target=${triple}`, `-march=${target}`];
}

/** Adds what to install or change to the failures that have a known cause. */
function withAdvice(error: unknown, { target, isCpp }: LibraryJob): unknown {
  if (!(error instanceof OffloadError) || error.code !== 'OL_ERRC_COMPILE_FAILURE') return error;
  const message = messageOf(error);
  const missing = (advice: string): OffloadError => fail('OL_ERRC_HOST_TOOL_NOT_FOUND', `${advice}\n${message}`);
  if (/libomptarget-(nvptx|amdgpu)|ompdevice|undefined (symbol:|reference to) .?__kmpc_target_init/.test(message)) {
    return missing(
      `Target regions on ${target} need LLVM's OpenMP device runtime, and this clang has none. Install an LLVM that ` +
        'was built with it (LLVM_RUNTIME_TARGETS with nvptx64-nvidia-cuda or amdgcn-amd-amdhsa), and set ' +
        "LLVM_OFFLOAD_PREFIX to it. To run on the CPU instead, give one of the host plugin's numbers as `device`.",
    );
  }
  if (/cannot find (libdevice|CUDA installation|ROCm device library)/.test(message)) {
    return missing(
      `Target regions on ${target} need the vendor's device libraries. Install the CUDA toolkit, or ROCm's.`,
    );
  }
  if (/'omp\.h' file not found|(find|library) -lomp\b/.test(message)) {
    return missing("Install OpenMP's headers (Debian and Ubuntu: apt install libomp-22-dev; Fedora: libomp-devel).");
  }
  if (/unable to execute command: (Executable|No such file|posix_spawn)/.test(message)) {
    return missing("Install clang's offloading tools (Debian and Ubuntu: apt install clang-tools-22 llvm-22).");
  }
  if (message.includes('error: undefined symbol')) return fail('OL_ERRC_LINK_FAILURE', message);
  if (!isCpp && /error: .*'(template|namespace|class|using|vector|cmath|cstdio|iostream)'|extern "C"/.test(message)) {
    return fail(error.code, `${message}\nThe source was read as C. If it is C++, pass { language: 'c++' }.`);
  }
  return error;
}

/** Refuses a clang whose regions cannot run on the target. Returns whether they can run on the host plugin. */
function checkReleases(hostIr: string, { target, release }: LibraryJob): boolean {
  const clangRelease = Number(/DICompileUnit\(.*producer: "[^"]*clang version (\d+)/.exec(hostIr)?.[1] ?? release);
  const where = whereRegionsRun(clangRelease, release);
  if (where === 'everywhere' || (where === 'accelerators' && target !== 'host')) return where === 'everywhere';
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `libomptarget ${release} cannot run the target regions of clang ${clangRelease} on this device; install clang ${release}`,
  );
}

async function build(job: LibraryJob): Promise<LibraryBuild> {
  const { folder, target, release, check } = job;
  const clang = async (...flags: string[]): Promise<string> => (await runTool('clang', flags, { cwd: folder })).stdout;
  const sourceFlags = await sourceFlagsOf(job);
  const listHeaders = (name: string): string[] => ['-MMD', '-MT', 'library', '-MF', name];

  const hostIr = await clang(
    ...[...offloadFlags('host'), '--offload-host-only', '-g', '-fstandalone-debug', '-Xclang', '-disable-llvm-passes'],
    ...['-S', '-emit-llvm', '-o', '-', ...listHeaders('host.d'), ...sourceFlags],
  );
  if (/^@\.offloading\.entry\S*\.requires = /m.test(hostIr)) {
    const reason = 'libomptarget would apply it to every mapping in the process; map the data instead';
    throw refuse('OL_ERRC_UNSUPPORTED', `the source requires unified_shared_memory, and ${reason}`);
  }
  const hostPluginRuns = checkReleases(hostIr, job);
  const functions = readFunctions(hostIr);

  const isEmulated = target === 'emulator';
  if (isEmulated) {
    const regions = { sourceFlags: [...listHeaders('device.d'), ...sourceFlags], release, check, folder };
    await writeFile(join(folder, 'regions.image'), await buildRegions(regions));
  }
  await writeFile(
    join(folder, 'thunks.c'),
    `${thunksOf(functions)}bool llvm_offload_host_plugin_runs = ${hostPluginRuns};\n`,
  );
  const image = ['-include', nativeFile('emulator-image.c'), `-DEMULATOR_DRIVER="${DRIVER_NAMES[settings.emulate]}"`];
  await clang(...nativeFlags(), ...(isEmulated ? image : []), '-c', 'thunks.c');

  // clang links `-lomptarget`, and must find this process's copy before its own.
  await symlink(job.libomptarget, join(folder, 'libomptarget.so'));
  await clang(
    // The line tables give each directive its place in messages. -Bsymbolic keeps a function such as `step` from
    // being taken for the C library's.
    ...[...offloadFlags(target), '-gline-tables-only', '-shared', '-L.', `--ld-path=${findTool('ld.lld')}`],
    ...['-Wl,-Bsymbolic,--no-undefined', ...WRAPPED.map((name) => `-Wl,--wrap=${name}`)],
    ...['thunks.o', callsObjectPath(), ...sourceFlags, '-lm', '-ldl', '-o', 'library.so'],
  );
  const rules = await Promise.all(
    ['host.d', ...(isEmulated ? ['device.d'] : [])].map((name) => readFile(join(folder, name), 'utf8')),
  );
  return { sharedObject: await readFile(join(folder, 'library.so')), functions, files: rules.flatMap(parseRule) };
}

/** Builds a library in the job's folder, which must be empty. */
export function buildLibrary(job: LibraryJob): Promise<LibraryBuild> {
  return build(job).catch((error: unknown) => {
    throw withAdvice(error, job);
  });
}
