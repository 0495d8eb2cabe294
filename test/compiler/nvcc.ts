// With HEADER_TESTS=nvcc, the header tests' sources are compiled by nvcc, with NVIDIA's own headers and math library,
// and the emulator runs that PTX. The same expected values then hold our headers to NVIDIA's.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, compileImage, getDevice } from '../../lib';
import { attachRecord, readImage } from '../../lib/image';
import { runProgram } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';

export const USES_NVCC = process.env.HEADER_TESTS === 'nvcc';

const folder = scratchFolder();

/** The program for a source in CUDA C++, from the compiler that is under test. */
export async function compileCuda(source: string, defines: Record<string, string> = {}) {
  if (!USES_NVCC) return compile(getDevice(), source, { language: 'cuda', defines });
  writeFileSync(join(folder, 'kernel.cu'), source);
  const macros = Object.entries(defines).map(([name, value]) => `-D${name}=${value}`);
  const flags = ['-ptx', '-arch=sm_90', '-std=c++20', '--expt-relaxed-constexpr', '-w', ...macros, 'kernel.cu'];
  const [, ours] = await Promise.all([
    runProgram('nvcc', flags, { cwd: folder }),
    compileImage(source, { target: 'sm_90', format: 'ptx', language: 'cuda', defines }),
  ]);
  // PTX has no types. Ours fit it only if both compilers give each kernel the same symbol and layout.
  const { kernels, globals } = readImage(ours);
  return getDevice().loadProgram(attachRecord(readFileSync(join(folder, 'kernel.ptx')), { kernels, globals }));
}
