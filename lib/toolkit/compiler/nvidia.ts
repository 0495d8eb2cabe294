// Compiles for NVIDIA's GPUs: PTX with clang alone, and from that a cubin where ptxas is installed.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fail, messageOf, refuse } from '../../core/errors';
import { settings } from '../../core/settings';
import { dropHeaderLines } from '../../emulator/image/places';
import { readImage } from '../../image';
import { demangle } from '../../image/demangle';
import type { Module } from '../ir';
import { fileFingerprint, runProgram, runTool } from '../toolchain/tools';
import { type Backend, failsAs } from './backend';
import { QUIET_FLAGS, type Translation, withoutDebugOutput } from './frontend';
import { buildKernels } from './kernels';
import { bindMath, linkFlags } from './math';
import type { Job, Request } from './request';
import { placeSignatures } from './signatures';
import { translate } from './translate';
import { findNvidiaMath, findPtxas, type MathLibrary } from './vendor-files';

/** The newest GPU that every supported clang knows. The driver compiles its PTX for any later one. */
export const BASELINE = 'sm_90';

/** A driver refuses PTX of a later version than its own, so each GPU gets the oldest that has it, from 7.8 on. */
// prettier-ignore
const PTX_VERSIONS: Record<string, number | undefined> = {
  sm_35: 78, sm_37: 78, sm_50: 78, sm_52: 78, sm_53: 78, sm_60: 78, sm_61: 78, sm_62: 78, sm_70: 78, sm_72: 78,
  sm_75: 78, sm_80: 78, sm_86: 78, sm_87: 78, sm_89: 78, sm_90: 78, sm_90a: 80,
  sm_100: 86, sm_100a: 86, sm_100f: 88, sm_101: 86, sm_101a: 86, sm_101f: 88, sm_103: 88, sm_103a: 88, sm_103f: 88,
  sm_110: 90, sm_110a: 90, sm_110f: 90, sm_120: 87, sm_120a: 87, sm_120f: 88, sm_121: 88, sm_121a: 88, sm_121f: 88,
};

const DRIVER_FUNCTIONS = ['vprintf', '__assertfail', 'malloc', 'free'];

const HOW_TO_GET_MATH =
  "Install the CUDA toolkit's libdevice (NVIDIA's package cuda-nvvm, or Debian's nvidia-cuda-toolkit), " +
  'or set CUDA_PATH to the folder above nvvm/libdevice.';

/** The target itself, or for one that is not in the table the newest before it. */
function architectureFor(target: string): string {
  if (target in PTX_VERSIONS) return target;
  const capability = (name: string): number => Number(name.slice('sm_'.length));
  const earlier = Object.keys(PTX_VERSIONS).findLast((name) => capability(name) <= capability(target));
  if (earlier !== undefined) return earlier;
  throw refuse('OL_ERRC_UNSUPPORTED', `the target ${target} is not known; give one from sm_35 on, without a suffix`);
}

function machineFlags(architecture: string): string[] {
  // clang would otherwise look for a toolkit, and choose the PTX version by what it finds.
  return [`--cuda-feature=+ptx${PTX_VERSIONS[architecture]}`, '--cuda-path=.'];
}

/** The front end's flags for an NVIDIA GPU, which the emulator shares. */
export function nvptxFlags(language: Request['language'], architecture: string): string[] {
  const mode =
    language === 'c'
      ? ['-x', 'c', '--target=nvptx64-nvidia-cuda', `-march=${architecture}`]
      : ['-x', 'cuda', '--cuda-device-only', `--offload-arch=${architecture}`];
  return [...mode, ...machineFlags(architecture)];
}

async function translateFor(job: Job, architecture: string): Promise<Translation & { architecture: string }> {
  try {
    return { ...(await translate(job, nvptxFlags(job.language, architecture))), architecture };
  } catch (error) {
    const isUnknown = /error: (unsupported CUDA gpu architecture|unknown target CPU)/.test(messageOf(error));
    if (!isUnknown || !/^sm_\d{3}$/.test(architecture)) throw error;
    return translateFor(job, BASELINE);
  }
}

/** The driver would find these only when the image is loaded, and say less about them. */
function checkDefined(ptx: string): void {
  const external = ptx.matchAll(/^\.extern \.(?:func\s*(?:\([^)]*\))?|(?:global|const)(?: \.\w+| \d+)*)\s+([\w$]+)/gm);
  const missing = [...external].map(([, symbol]) => symbol).filter((symbol) => !DRIVER_FUNCTIONS.includes(symbol));
  if (missing.length === 0) return;
  const names = missing.map((symbol) => demangle(symbol)?.name ?? symbol).join(', ');
  throw fail('OL_ERRC_LINK_FAILURE', `undefined symbol: ${names}; the source and its headers must define all they use`);
}

/** The checker names the lines that `.loc` gives. */
const isForChecker = (): boolean => settings.emulatesPtx && settings.check;

async function emitPtx(job: Job, module: Module, architecture: string, math: MathLibrary | undefined): Promise<Buffer> {
  const libraries = bindMath(module, math, job.target, HOW_TO_GET_MATH);
  if (isForChecker()) dropHeaderLines(module);
  await writeFile(join(job.folder, 'kernel.ll'), withoutDebugOutput(module, { keepsLines: isForChecker() }));
  const flags = [
    ...[...QUIET_FLAGS, '--target=nvptx64-nvidia-cuda', `-march=${architecture}`, ...machineFlags(architecture)],
    ...linkFlags(libraries),
    // Its comments would quote the source's names, and PTX must be ASCII throughout.
    ...['-fno-verbose-asm', '-O3', '-S', 'kernel.ll', '-o', 'kernel.ptx'],
  ];
  await runTool('clang', flags, { cwd: job.folder }).catch((error: unknown) => {
    if (!messageOf(error).includes('Symbol name with unsupported characters')) throw error;
    const rule = "On NVIDIA's GPUs, a function or variable that is not static must have an ASCII name.";
    throw fail('OL_ERRC_COMPILE_FAILURE', `${messageOf(error)}\n${rule}`);
  });
  const path = join(job.folder, 'kernel.ptx');
  // In the name of a `.file`, LLVM escapes a quote in a way that PTX does not have.
  const ptx = (await readFile(path, 'latin1')).replace(/\\./g, (escape) => (escape === '\\"' ? '\\042' : escape));
  checkDefined(ptx);
  if (isForChecker()) await writeFile(path, ptx, 'latin1');
  return Buffer.from(ptx, 'latin1');
}

/** Null if this ptxas is too old or too new for the GPU, whose driver can still compile the PTX. */
async function assemble(ptxas: string, job: Job, ptx: Buffer): Promise<Buffer | null> {
  const { target, format, folder } = job;
  try {
    await runProgram(ptxas, ['--gpu-name', target, 'kernel.ptx', '-o', 'kernel.cubin'], { cwd: folder });
  } catch (error) {
    // Inline assembly, the source's own or libcu++'s, may need a later PTX version than the GPU does.
    const needed = [...messageOf(error).matchAll(/requires PTX ISA \.version (\d+\.\d)/g)].map((match) =>
      Number(match[1]),
    );
    const raised = ptx.toString('latin1').replace(/^\.version .*$/m, `.version ${Math.max(...needed).toFixed(1)}`);
    if (needed.length > 0 && raised !== ptx.toString('latin1')) {
      await writeFile(join(folder, 'kernel.ptx'), raised, 'latin1');
      return assemble(ptxas, job, Buffer.from(raised, 'latin1'));
    }
    const isUnknown = /is not defined for option 'gpu-name'|Unsupported \.version|(?<!requires )\.target/.test(
      messageOf(error),
    );
    return isUnknown && format === undefined ? null : failsAs('OL_ERRC_ASSEMBLE_FAILURE')(error);
  }
  return readFile(join(folder, 'kernel.cubin'));
}

/** The backend for a target from `sm_35` on. */
export function nvidiaBackend({ target, format }: Request): Backend {
  const wanted = architectureFor(target);
  const ptxas = format === 'ptx' ? undefined : findPtxas();
  if (format === 'cubin' && ptxas === undefined) {
    throw refuse(
      'OL_ERRC_HOST_TOOL_NOT_FOUND',
      "A cubin needs ptxas, and none was found. Install the CUDA toolkit, set CUDA_PATH to it, or ask for 'ptx'.",
    );
  }
  const math = findNvidiaMath();
  // The emulator takes no cubin. ptxas still runs, so that what it would refuse for a GPU is refused here too.
  const keepsPtx = settings.emulatesPtx && format === undefined;
  const tools = [ptxas, ...(math?.files ?? [])].map((path) => (path === undefined ? '' : fileFingerprint(path)));
  return {
    key: [...tools, String([keepsPtx, isForChecker()])],
    async build(job) {
      const { architecture, ...translation } = await translateFor(job, wanted);
      return buildKernels(job, translation, async (module, record) => {
        const ptx = await emitPtx(job, module, architecture, math);
        const cubin = ptxas === undefined ? null : await assemble(ptxas, job, ptx);
        const bytes = cubin === null || keepsPtx ? ptx : cubin;
        return { bytes, record: placeSignatures(record, readImage(bytes).kernels ?? []) };
      });
    },
  };
}
