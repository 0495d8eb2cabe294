// Compiles code objects for AMD's GPUs, with clang and lld alone. CUDA sources go through clang's HIP mode.
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { readImage } from '../image';
import { fileFingerprint, findTool, runTool } from '../toolchain/tools';
import { type Backend, failsAs } from './backend';
import { QUIET_FLAGS, translate, withoutDebugOutput } from './frontend';
import { bindMath, linkFlags } from './math';
import { isFile, type Request } from './request';
import { placeSignatures, readSignatures } from './signatures';
import { findAmdMath, type MathLibrary } from './vendor-files';

const HOW_TO_GET_MATH =
  "Install ROCm's device libraries (the package rocm-device-libs), or set ROCM_PATH to the folder above amdgcn/bitcode.";

/** ROCm's math reads its settings from constants, each defined by a small file. Later releases have fewer of them. */
function mathFiles({ maker, path }: MathLibrary, target: string): string[] {
  if (maker !== 'amd') return [path];
  const processor = target.split(':')[0].slice('gfx'.length);
  const settings = [
    ...['finite_only_off', 'unsafe_math_off', 'daz_opt_off', 'correctly_rounded_sqrt_on'],
    `wavefrontsize64_${/^[6-9]/.test(processor) ? 'on' : 'off'}`,
    `isa_version_${processor}`,
  ];
  return [path, ...settings.map((name) => join(dirname(path), `oclc_${name}.bc`)).filter(isFile)];
}

export function amdBackend({ target, language }: Request): Backend {
  const math = findAmdMath();
  const libraries = math === undefined ? [] : mathFiles(math, target);
  // Version 5 loads on more ROCm releases than clang's default does, but only 6 has generic targets.
  const version = `-mcode-object-version=${target.includes('generic') ? 6 : 5}`;
  const machine = ['--target=amdgcn-amd-amdhsa', `-mcpu=${target}`, version];
  const mode =
    language === 'c'
      ? // By default a variable would be hidden from the loader.
        ['-x', 'c', ...machine, '-fvisibility=protected']
      : ['-x', 'hip', '--offload-device-only', '--no-gpu-bundle-output', `--offload-arch=${target}`, version];
  return {
    key: [findTool('ld.lld'), ...libraries].map(fileFingerprint),
    async build(job) {
      const { ir, files } = await translate(job, mode);
      const record = readSignatures(ir);
      const bound = bindMath(ir, math, target, HOW_TO_GET_MATH);
      await writeFile(join(job.folder, 'kernel.ll'), withoutDebugOutput(bound ?? ir));
      const flags = [...QUIET_FLAGS, ...machine, '-nogpulib', ...linkFlags(bound === null ? [] : libraries)];
      await runTool('clang', [...flags, '-O3', '-c', 'kernel.ll', '-o', 'kernel.o'], { cwd: job.folder });
      const link = ['-shared', '--no-undefined', 'kernel.o', '-o', 'kernel.hsaco'];
      await runTool('ld.lld', link, { cwd: job.folder }).catch(failsAs('OL_ERRC_LINK_FAILURE'));
      const bytes = await readFile(join(job.folder, 'kernel.hsaco'));
      return { bytes, files, record: placeSignatures(record, readImage(bytes).kernels ?? []) };
    },
  };
}
