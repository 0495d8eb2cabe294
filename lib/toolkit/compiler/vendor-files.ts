// Finds what the vendors' kits add when they are installed: NVIDIA's assembler and headers, and the device math libraries.
import { readFileSync, realpathSync } from 'node:fs';
import { machine } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { namesIn } from '../../../bindings/installation';
import { findOnPath, findTool, isProgram } from '../toolchain/tools';
import { isFile } from './request';

/** Bitcode that defines C's math functions for a GPU, under the names that its maker chose. */
export interface MathLibrary {
  readonly maker: 'nvidia' | 'amd' | 'llvm';
  /** In the order in which they are linked. */
  readonly files: readonly string[];
}

/** A variable that is set is the only place to look. */
function configured(...variables: string[]): string | undefined {
  const value = variables.map((name) => process.env[name]).find(Boolean);
  return value && resolve(value);
}

function prefixOf(program: string): string {
  return dirname(dirname(realpathSync(program)));
}

function toolkits(): string[] {
  const chosen = configured('CUDA_PATH', 'CUDA_HOME');
  if (chosen !== undefined) return [chosen];
  const ptxas = findOnPath('ptxas');
  return [...(ptxas ? [prefixOf(ptxas)] : []), '/usr/local/cuda', '/opt/cuda', '/usr/lib/nvidia-cuda-toolkit'];
}

/** The folders of the CUDA toolkit's headers, or none if it is not installed. */
export function findToolkitHeaders(): string[] {
  const folder = toolkits()
    .map((toolkit) => join(toolkit, 'include'))
    .find((candidate) => isFile(join(candidate, 'crt', 'host_defines.h')));
  // From CUDA 13 on, CUB, Thrust and libcu++ have a folder of their own.
  return folder === undefined ? [] : [folder, join(folder, 'cccl')];
}

/** The toolkit's `CUDART_VERSION`, or that of the CUDA which our own headers stand in for. */
export function cudaVersion(): string {
  const path = findToolkitHeaders()
    .map((folder) => join(folder, 'cuda_runtime_api.h'))
    .find(isFile);
  const header = path === undefined ? '' : readFileSync(path, 'utf8');
  return /^#define CUDART_VERSION\s+(\d+)/m.exec(header)?.[1] ?? '12000';
}

/** NVIDIA's assembler, if it is installed. */
export function findPtxas(): string | undefined {
  const onPath = configured('CUDA_PATH', 'CUDA_HOME') === undefined ? findOnPath('ptxas') : undefined;
  return (
    onPath ??
    toolkits()
      .map((toolkit) => join(toolkit, 'bin', 'ptxas'))
      .find(isProgram)
  );
}

function firstLibrary(maker: MathLibrary['maker'], paths: readonly string[]): MathLibrary | undefined {
  const path = paths.find(isFile);
  return path === undefined ? undefined : { maker, files: [path] };
}

function llvmLibrary(triple: string): MathLibrary | undefined {
  return firstLibrary('llvm', [join(prefixOf(findTool('clang')), 'lib', triple, 'libm.bc')]);
}

/** The toolkit's libdevice, or else LLVM's math library for NVIDIA. */
export function findNvidiaMath(): MathLibrary | undefined {
  const inToolkit = (toolkit: string): string[] =>
    ['nvvm/libdevice', 'libdevice'].map((folder) => join(toolkit, folder, 'libdevice.10.bc'));
  return firstLibrary('nvidia', toolkits().flatMap(inToolkit)) ?? llvmLibrary('nvptx64-nvidia-cuda');
}

/** Where `amdgcn/bitcode` lies below an installation of ROCm or LLVM. It has moved often, and each packager differs. */
function rocmFoldersIn(root: string): string[] {
  const resources = ['lib', 'lib64', 'lib/llvm/lib', 'llvm/lib']
    .map((folder) => join(root, folder, 'clang'))
    .flatMap((folder) => namesIn(folder).map((release) => join(folder, release)));
  return [root, join(root, 'lib', 'llvm'), ...resources].flatMap((folder) => [folder, join(folder, 'lib')]);
}

/** Debian's `rocm-device-libs-N` lies in LLVM N's folder. clang reads the bitcode of older releases, but not of newer. */
function olderLlvmFolders(prefix: string): string[] {
  const releaseOf = (name: string): number => Number(/^llvm-(\d+)$/.exec(name)?.[1]);
  const own = Math.max(...namesIn(join(prefix, 'lib', 'clang')).map((name) => parseInt(name, 10) || 0));
  const releases = namesIn(dirname(prefix))
    .map(releaseOf)
    .filter((release) => release < own);
  return releases.sort((a, b) => b - a).map((release) => join(dirname(prefix), `llvm-${release}`));
}

function rocmFolders(): string[] {
  const chosen = configured('ROCM_PATH');
  if (chosen !== undefined) return rocmFoldersIn(chosen);
  const prefix = prefixOf(findTool('clang'));
  const roots = [prefix, '/usr/lib64/rocm', '/opt/rocm', ...olderLlvmFolders(prefix)];
  return [...roots.flatMap(rocmFoldersIn), `/usr/lib/${machine()}-linux-gnu`, '/usr/lib64', '/usr/lib'];
}

/** ROCm's math reads its settings from constants, each defined by a small file. Later releases have fewer of them. */
function rocmLibrary(folder: string, target: string): MathLibrary | undefined {
  const processor = target.split(':')[0].slice('gfx'.length);
  const file = (name: string): string => join(folder, 'amdgcn', 'bitcode', `${name}.bc`);
  const required = [file('ocml'), file(`oclc_isa_version_${processor}`)];
  if (!required.every(isFile)) return undefined;
  const settings = [
    ...['finite_only_off', 'unsafe_math_off', 'daz_opt_off', 'correctly_rounded_sqrt_on'],
    `wavefrontsize64_${/^[6-9]/.test(processor) ? 'on' : 'off'}`,
  ];
  return { maker: 'amd', files: [...required, ...settings.map((name) => file(`oclc_${name}`)).filter(isFile)] };
}

/** ROCm's math library for this GPU, or else LLVM's for AMD. */
export function findAmdMath(target: string): MathLibrary | undefined {
  const libraries = rocmFolders().map((folder) => rocmLibrary(folder, target));
  return libraries.find(Boolean) ?? llvmLibrary('amdgcn-amd-amdhsa');
}
