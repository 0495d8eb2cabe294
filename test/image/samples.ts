// Images as other tools build them, with nothing of ours in them.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findPtxas } from '../../lib/toolkit/compiler/vendor-files';
import { isProgram, runProgram, runTool } from '../../lib/toolkit/toolchain/tools';
import { writeFile } from '../toolchain/support';

export const ptxas = findPtxas();
export const nvcc = ptxas && isProgram(join(dirname(ptxas), 'nvcc')) ? join(dirname(ptxas), 'nvcc') : undefined;

export const SAMPLE = `
  #ifndef __global__
  #define __global__ __attribute__((global))
  #define __device__ __attribute__((device))
  #define __shared__ __attribute__((shared))
  #endif
  struct Mixed { char c; double d; float *p; };
  namespace blas {
    __device__ int counter;
    template <class T, int N> __global__ void scale(T *x, const T *y, T a, Mixed m, short s) {
      __shared__ volatile T tile[N];
      tile[s] = a;
      *x = tile[m.c] + *y + counter++;
    }
    template __global__ void scale<float, 32>(float *, const float *, float, Mixed, short);
  }
  __global__ void fill(int *x) { *x = 1; }
  __global__ void fill(float *x) { *x = 1; }
  extern "C" __global__ void padded(char a, int *b, short c) { *b = a + c; }
  extern "C" __global__ void none() {}`;

/** Each kernel's offsets and sizes, by C's rules. */
export const SAMPLE_LAYOUTS = {
  'blas::scale<float, 32>': '0+8 8+8 16+4 24+24 48+2',
  'fill(int *)': '0+8',
  'fill(float *)': '0+8',
  padded: '0+1 8+8 16+2',
  none: '',
};

export function layoutsOf({ kernels }) {
  const layout = ({ parameters }) => parameters.map(({ offset, size }) => `${offset}+${size}`).join(' ');
  return Object.fromEntries(kernels.map((kernel) => [kernel.name, layout(kernel)]));
}

export async function buildSamples(cwd) {
  writeFile(join(cwd, 'sample.cu'), SAMPLE);
  const clang = (flags) =>
    runTool('clang', [...flags.split(' '), '-O2', '-nogpuinc', '-nogpulib', 'sample.cu'], { cwd });
  await clang('--cuda-device-only --offload-arch=sm_90 --cuda-feature=+ptx78 --cuda-path=. -S -o ptx');
  await clang('-x hip --offload-device-only --offload-arch=gfx90a --no-gpu-bundle-output -c -o amdgpu');
  if (ptxas) await runProgram(ptxas, ['--gpu-name', 'sm_90', 'ptx', '-o', 'cubin'], { cwd });
  const read = (name) => readFileSync(join(cwd, name));
  return { ptx: read('ptx'), amdgpu: read('amdgpu'), cubin: ptxas && read('cubin') };
}

/** A module with one empty kernel. */
export function spirvModule() {
  const instruction = (operation, ...words) => [((words.length + 1) << 16) | operation, ...words];
  const words = [
    [0x07230203, 0x10000, 0, 5, 0],
    ...[4, 6].map((capability) => instruction(17, capability)),
    instruction(14, 2, 2),
    instruction(15, 6, 3, 'k'.charCodeAt(0)),
    instruction(19, 1),
    instruction(33, 2, 1),
    instruction(54, 1, 3, 0, 2),
    instruction(248, 4),
    instruction(253),
    instruction(56),
  ];
  return Buffer.from(Uint32Array.from(words.flat()).buffer);
}

/** A fatbin whose one entry is this PTX. */
export function fatbinOf(ptx) {
  const headers = Buffer.alloc(80);
  headers.write('50ed55ba01001000', 0, 'hex');
  headers.writeUInt32LE(64 + ptx.length, 8);
  headers.write('0100010140000000', 16, 'hex');
  headers.writeUInt32LE(ptx.length, 24);
  return Buffer.concat([headers, ptx]);
}
