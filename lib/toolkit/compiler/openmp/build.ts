// Builds OpenMP sources into a shared library. clang builds them the usual way, for the host plugin and any GPU.
// To that are added native/calls.c, a thunk for each function, and for the emulator an image of the regions.
import { readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { DRIVER_NAMES } from '../../../../bindings/emulator';
import { whereRegionsRun } from '../../../../bindings/native-libraries';
import { fail, messageOf, OffloadError, refuse } from '../../../core/errors';
import { ownPath } from '../../../core/installed';
import { settings } from '../../../core/settings';
import { hostTriple } from '../../../emulator/host';
import { libomptargetHeader } from '../../../emulator/native-libraries';
import * as ir from '../../ir';
import { cachedFileSync } from '../../toolchain/cache';
import { sourceDigests } from '../../toolchain/source-digests';
import { findTool, runTool, runToolSync, toolchainFingerprint } from '../../toolchain/tools';
import { QUIET_FLAGS } from '../frontend';
import { type Job, readSource } from '../request';
import { findAmdMath, findNvidiaMath, type MathLibrary } from '../vendor-files';
import { buildRegions } from './emulated';
import { type FunctionSignature, readFunctions, thunksOf } from './functions';
import { readListing, readUnit, type Source, type Unit } from './sources';

/** What a library depends on, besides its sources and a kernel's request. Its target may also be `host`, the host plugin. */
export interface LibrarySettings {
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
  /** The sources and their headers, apart from the system's. */
  readonly files: readonly string[];
}

type LibraryJob = Job & LibrarySettings & { readonly sources: readonly Source[] };

/** The calls that native/calls.c intercepts. */
const WRAPPED = [
  '__tgt_target_kernel',
  '__kmpc_omp_target_task_alloc',
  ...['begin', 'end', 'update'].flatMap((step) =>
    ['', '_nowait'].map((way) => `__tgt_target_data_${step}${way}_mapper`),
  ),
];

/** What native/complex.c defines. */
const COMPLEX_FUNCTION = /^@c(abs|arg|proj|exp|log|sqrt|pow|a?(sin|cos|tan)h?)f?$/;

function nativeFile(name: string): string {
  return ownPath('toolkit', 'compiler', 'openmp', 'native', name);
}

/** For the package's own C. Exceptions of a C++ library pass through it. */
function nativeFlags(): string[] {
  const code = ['-std=gnu23', '-D_GNU_SOURCE', '-O1', '-fPIC', '-fexceptions', '-fvisibility=hidden'];
  return [...QUIET_FLAGS, ...code, '-I', dirname(libomptargetHeader())];
}

/** The object file of one of the package's own sources, which is compiled once. */
function objectOf(name: string, ...flags: string[]): string {
  return cachedFileSync([toolchainFingerprint(), sourceDigests().compiler, name], `${name}.o`, (output) => {
    runToolSync('clang', [...nativeFlags(), ...flags, '-c', nativeFile(name), '-o', output]);
  });
}

/** The math library that a target's regions are linked with, if it is a GPU and has one. */
export function mathLibraryFor(target: string): MathLibrary | undefined {
  if (target.startsWith('sm_')) return findNvidiaMath();
  return target.startsWith('gfx') ? findAmdMath(target) : undefined;
}

/** clang knows fewer places for the vendors' libraries than this package does. */
function vendorFlags(target: string): string[] {
  const library = mathLibraryFor(target);
  if (library?.maker === 'amd') return [`--rocm-device-lib-path=${dirname(library.files[0])}`];
  const toolkit = library && /^(.*)\/nvvm\/libdevice$/.exec(dirname(library.files[0]))?.[1];
  return toolkit ? [`--cuda-path=${toolkit}`] : [];
}

function offloadFlags(target: string): string[] {
  if (target === 'host' || target === 'emulator') return [`-fopenmp-targets=${hostTriple()}`];
  const triple = target.startsWith('sm_') ? 'nvptx64-nvidia-cuda' : 'amdgcn-amd-amdhsa';
  return [
    `-fopenmp-targets=${triple},${hostTriple()}`,
    `-Xopenmp-target=${triple}`,
    `-march=${target}`,
    ...vendorFlags(target),
  ];
}

/** Adds what to install or change to the failures that have a known cause. */
function withAdvice(error: unknown, { target }: LibraryJob): unknown {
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
  if (/error: (undefined|duplicate) symbol|symbol multiply defined/.test(message))
    return fail('OL_ERRC_LINK_FAILURE', message);
  if (/reduction on .*variable length array/.test(message)) {
    const remedy =
      'Give the section a constant length, or drop the clause and update each element under `#pragma omp atomic`.';
    return fail(error.code, `${message}\nFor a GPU, clang reduces only arrays whose length it knows. ${remedy}`);
  }
  return error;
}

/** Refuses a clang whose regions cannot run on the target. Returns whether they can run on the host plugin. */
function checkReleases({ module }: Unit, { target, release }: LibraryJob): boolean {
  const producer = /DICompileUnit\(.*producer: "[^"]*clang version (\d+)/.exec(module.lines.join('\n'));
  const clangRelease = Number(producer?.[1] ?? release);
  const where = whereRegionsRun(clangRelease, release);
  if (where === 'everywhere' || (where === 'accelerators' && target !== 'host')) return where === 'everywhere';
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `libomptarget ${release} cannot run the target regions of clang ${clangRelease} on this device; install clang ${release}`,
  );
}

function refersTo(units: readonly Unit[], pattern: RegExp): boolean {
  return units.some(({ module }) => ir.declaredFunctions(module).some((name) => pattern.test(name)));
}

/** The user's sources, and ours that they need on the device. */
async function readUnits(job: LibraryJob): Promise<Unit[]> {
  const units: Unit[] = [];
  for (const [index, source] of job.sources.entries()) {
    const lock = index === 0 && job.target === 'emulator' ? ['-include', nativeFile('lock.h')] : [];
    units.push(await readUnit(job, source, index === 0 ? 'library' : `library-${index + 1}`, lock));
  }
  if (job.target === 'host' || !refersTo(units, COMPLEX_FUNCTION)) return units;
  const complex = { path: nativeFile('complex.c'), text: readSource(nativeFile('complex.c')), isCpp: false };
  return [...units, await readUnit({ ...job, defines: [], includeDirs: [] }, complex, 'complex', [])];
}

/** Links the units' objects with ours into `library.so`. */
async function link(units: readonly Unit[], { folder, target, sources, libomptarget }: LibraryJob): Promise<void> {
  const isCpp = sources.some((source) => source.isCpp);
  // clang links `-lomptarget`, and must find this process's copy before its own.
  await symlink(libomptarget, join(folder, 'libomptarget.so'));
  const flags = [
    ...[
      ...QUIET_FLAGS,
      '-fopenmp',
      '-O2',
      ...offloadFlags(target),
      '-shared',
      '-L.',
      `--ld-path=${findTool('ld.lld')}`,
    ],
    // -Bsymbolic keeps a function such as `step` from being taken for the C library's.
    ...['-Wl,-Bsymbolic,--no-undefined', ...WRAPPED.map((name) => `-Wl,--wrap=${name}`)],
    ...['thunks.o', objectOf('calls.c', '-fopenmp'), ...units.map(({ name }) => `${name}.o`)],
    ...(isCpp ? ['--driver-mode=g++', objectOf('catch.cpp', '-std=gnu++20')] : []),
    // An atomic update of more than 8 bytes is a call, and a reduction of a complex number has one.
    ...(refersTo(units, /^@__atomic_/) ? ['-latomic'] : []),
  ];
  await runTool('clang', [...flags, '-lm', '-ldl', '-o', 'library.so'], { cwd: folder });
}

async function build(job: LibraryJob): Promise<LibraryBuild> {
  const { folder, target } = job;
  const clang = (...flags: string[]): Promise<unknown> => runTool('clang', flags, { cwd: folder });
  const units = await readUnits(job);
  const hostPluginRuns = checkReleases(units[0], job);
  const functions = readFunctions(units.map(({ module }) => module));

  const isEmulated = target === 'emulator';
  if (isEmulated) await writeFile(join(folder, 'regions.image'), await buildRegions(units, job));
  await writeFile(
    join(folder, 'thunks.c'),
    `${thunksOf(functions)}bool llvm_offload_host_plugin_runs = ${hostPluginRuns};\n`,
  );
  const image = ['-include', nativeFile('emulator-image.c'), `-DEMULATOR_DRIVER="${DRIVER_NAMES[settings.emulate]}"`];
  await clang(...nativeFlags(), ...(isEmulated ? image : []), '-c', 'thunks.c');
  // The line tables give each directive its place in messages.
  for (const { name, flags } of units) {
    await clang(...offloadFlags(target), '-gline-tables-only', ...flags, '-c', '-o', `${name}.o`);
  }
  await link(units, job);

  const listings = units.flatMap(({ name }) => [`${name}.d`, ...(isEmulated ? [`${name}.device.d`] : [])]);
  const files = (await Promise.all(listings.map((name) => readListing(folder, name)))).flat();
  return { sharedObject: await readFile(join(folder, 'library.so')), functions, files };
}

/** Builds a library in the job's folder, which must be empty. */
export function buildLibrary(job: LibraryJob): Promise<LibraryBuild> {
  return build(job).catch((error: unknown) => {
    throw withAdvice(error, job);
  });
}
