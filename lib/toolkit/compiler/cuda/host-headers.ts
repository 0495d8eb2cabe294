// The headers of well-known host libraries. Kernels seldom need them, so one that is not installed is skipped.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { STAND_INS, systemHeaderTest } from '../dependencies';

/** Sources rely on these headers to bring in others, which their kernels do need. */
const WITH_NUMBERS = [
  /(torch|ATen|c10|THC)\/[\w/-]+\.(h|cuh)/,
  /thrust\/[\w/]+\.h/,
  /(cublas(_v2|_api|Lt|Xt)?|cufft(Xt|w)?|curand(_kernel)?|cusparse(_v2|Lt)?|cusolver(Dn|Sp|Rf|Mg|_common))\.h/,
  /(cudnn(_(frontend|backend|graph|ops|cnn|adv|version))?|cutensor|nccl)\.h/,
  /((\w+)\/)?((hip|roc)(blas(lt)?|fft|rand|sparse|solver)|rccl|miopen)\.h/,
];

const WITHOUT_NUMBERS = [
  /(pybind11|nanobind|numpy)\/[\w/]+\.h|Python\.h/,
  /(npp(i|s|core|defs)?|nv(ml|rtc|jpeg|JitLink|ToolsExt\w*)|NvInfer\w*|cupti|cufile|cudaProfiler)\.h|nvtx3\/\w+\.h(pp)?/,
  /(cuda_(profiler_api|gl_interop|egl_interop)|cudaE?GL)\.h/,
  /(rocm_smi|roctracer)\/\w+\.h|hip\/hiprtc\.h/,
  /(mpi|omp|hdf5|windows|png|jpeglib|FreeImage)\.h/,
  /(GL|GLES[23]|EGL|GLFW|GLUT|glad|SDL[23]?|X11|vulkan|CL|OpenCL|opencv2|gtest|gmock|glog)\/[\w/]+\.h(pp)?/,
];

const NUMBERS = ['algorithm', 'array', 'limits', 'type_traits', 'cuComplex.h', 'cuda_bf16.h'];

const matches = (patterns: readonly RegExp[], name: string): boolean =>
  patterns.some((pattern) => new RegExp(`^(?:${pattern.source})$`).test(name));

const isWellKnown = (name: string): boolean => matches([...WITH_NUMBERS, ...WITHOUT_NUMBERS], name);

/**
 * The well-known header to skip, if clang's output says that one was not found. That may be an installed one that needs
 * the missing one, as the toolkit's <cuda_gl_interop.h> needs <GL/gl.h>.
 */
export function headerToSkip(output: string): string | undefined {
  const [, includer, missing] = /^(.*):\d+:\d+: fatal error: '(.*)' file not found/m.exec(output) ?? [];
  if (missing === undefined) return undefined;
  const installed = systemHeaderTest()(includer) ? includer.split('/include/').slice(1).slice(-1) : [];
  return [...installed, missing].find(isWellKnown);
}

/** Writes a header to be found in place of a well-known one. */
export async function writeStandIn(folder: string, name: string): Promise<void> {
  const path = join(folder, STAND_INS, name);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, (matches(WITH_NUMBERS, name) ? NUMBERS : []).map((each) => `#include <${each}>\n`).join(''));
}
