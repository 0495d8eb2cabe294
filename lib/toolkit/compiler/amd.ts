// Compiles code objects for AMD's GPUs, with clang and lld alone. CUDA sources go through clang's HIP mode.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readImage } from '../../image';
import { fileFingerprint, findTool, runTool } from '../toolchain/tools';
import { type Backend, failsAs } from './backend';
import { QUIET_FLAGS, withoutDebugOutput } from './frontend';
import { buildKernels } from './kernels';
import { bindMath, linkFlags } from './math';
import type { Request } from './request';
import { placeSignatures } from './signatures';
import { translate } from './translate';
import { findAmdMath } from './vendor-files';

const HOW_TO_GET_MATH =
  "Install ROCm's device libraries (the package rocm-device-libs) in a release that knows this GPU, " +
  'or set ROCM_PATH to the folder that they are installed in.';

// Without these, clang may use atomic instructions that are silently dropped on managed and pinned memory.
const ATOMIC_FLAGS = ['-fatomic-fine-grained-memory', '-fatomic-remote-memory'];

/** The backend for a `gfx` target. */
export function amdBackend({ target, language }: Request): Backend {
  const math = findAmdMath(target);
  // Version 5 loads on more ROCm releases than clang's default does, but only 6 has generic targets.
  const version = `-mcode-object-version=${target.includes('generic') ? 6 : 5}`;
  const machine = ['--target=amdgcn-amd-amdhsa', `-mcpu=${target}`, version];
  const mode =
    language === 'c'
      ? // By default a variable would be hidden from the loader.
        ['-x', 'c', ...machine, '-fvisibility=protected']
      : ['-x', 'hip', '--offload-device-only', '--no-gpu-bundle-output', `--offload-arch=${target}`, version];
  return {
    key: [findTool('ld.lld'), ...(math?.files ?? [])].map(fileFingerprint),
    async build(job) {
      return buildKernels(job, await translate(job, [...mode, ...ATOMIC_FLAGS]), async (module, record) => {
        const libraries = bindMath(module, math, target, HOW_TO_GET_MATH);
        await writeFile(join(job.folder, 'kernel.ll'), withoutDebugOutput(module));
        const flags = [...QUIET_FLAGS, ...machine, '-nogpulib', ...linkFlags(libraries)];
        await runTool('clang', [...flags, '-O3', '-c', 'kernel.ll', '-o', 'kernel.o'], { cwd: job.folder });
        const link = ['-shared', '--no-undefined', 'kernel.o', '-o', 'kernel.hsaco'];
        await runTool('ld.lld', link, { cwd: job.folder }).catch(failsAs('OL_ERRC_LINK_FAILURE'));
        const bytes = await readFile(join(job.folder, 'kernel.hsaco'));
        return { bytes, record: placeSignatures(record, readImage(bytes).kernels ?? []) };
      });
    },
  };
}
