// What to do about some of clang's errors.
import { fail } from '../../core/errors';
import { isSourceError } from './frontend';
import type { Job } from './request';
import { findToolkitHeaders } from './vendor-files';

const USE_CUDA = "The source was read as C. If it is CUDA or HIP, pass { language: 'cuda' }.";

/** CUDA read as C can fail in any way, so the source is asked and not the error. */
const LOOKS_LIKE_CUDA =
  /\b(__global__|__device__|threadIdx|blockIdx)\b|\btemplate\s*<|extern "C"|include\s*[<"](cuda|hip\/)/;

const CUDA_ADVICE = [
  [/invalid % escape in inline assembly/, 'Unlike nvcc, clang needs a register of PTX written with two signs: %%tid.'],
  [
    /error: (kernel launch from|device-side kernel call|reference to __global__ function)|call to __global__ function from __(global|device)__|__host__ function '?cuda(ConfigureCall|LaunchDevice)/,
    'Dynamic parallelism, in which a kernel launches another, is not supported. Launch both from the host.',
  ],
  [/^kernels:\d+:.*error: /m, 'The lines of "kernels" are the names in the option kernels, counted from 1.'],
] as const;

const NEEDS_TOOLKIT =
  /'((cub|cuda|nv)\/.*|cu\w+\.h|\w+_(types|functions)\.h)' file not found|error: (use of undeclared identifier|unknown type name|no member named .* in) '(cuda|cu[A-Z]|CU)/;

const HOW_TO_GET_TOOLKIT =
  'No CUDA toolkit was found, and without it only the everyday runtime calls are declared. Install its headers ' +
  "(NVIDIA's packages cuda-cudart-dev, cuda-crt and cuda-cccl, or Debian's nvidia-cuda-dev), or set CUDA_PATH.";

/** The remedy for a source that `hasTargetRegions`. */
export const USE_OPENMP =
  "The source has OpenMP's target regions, which are not kernels. Build it with compileOpenMP().";

/** Whether the source is written for `compileOpenMP`. */
export function hasTargetRegions({ source }: Job): boolean {
  return /^[ \t]*#[ \t]*pragma[ \t]+omp[ \t]+target\b/m.test(source.toString());
}

/** Some of clang's output, followed by the remedy if there is one. */
export function advise(job: Job, output: string): string {
  const { language, source } = job;
  const remedies =
    language === 'c'
      ? [hasTargetRegions(job) ? USE_OPENMP : LOOKS_LIKE_CUDA.test(source.toString() + output) && USE_CUDA]
      : [
          ...CUDA_ADVICE.map(([pattern, remedy]) => pattern.test(output) && remedy),
          NEEDS_TOOLKIT.test(output) && findToolkitHeaders().length === 0 && HOW_TO_GET_TOOLKIT,
        ];
  return [output, ...remedies].filter(Boolean).join('\n');
}

/** The same for an error of clang's. Any other error is returned as it is. */
export function withAdvice(job: Job, error: unknown): unknown {
  return isSourceError(error) ? fail(error.code, advise(job, error.message)) : error;
}
