// CUDA's own functions, as our headers define them.
import { compileImage, offload } from '../../lib';
import { readImage } from '../../lib/image';
import { runScript } from '../support/child';
import { compileCuda, USES_NVCC } from './nvcc';

const THREADS = 64;
const sum = (from, count) => count * from + (count * (count - 1)) / 2;

// What AMD's GPUs and NVIDIA's before sm_80 run for the warp's reductions.
const BY_SHUFFLES = {
  '__offload_reduce_add_by_shuffles(~0u, t)': (t) => sum(t & 32, 32),
  '__offload_reduce_min_by_shuffles(~0u, 5 - t) + 100.0 * __offload_reduce_max_by_shuffles(~0u, t - 1u)': (t) =>
    5 - (t | 31) + 100 * (t < 32 ? 2 ** 32 - 1 : 62),
  't % 2 ? __offload_reduce_or_by_shuffles(0xaaaaaaaa, 1u << t % 4) : 0': (t) => (t % 2) * 10,
};

// Each is an expression of the thread's index `t`, and what it must be in a group of 64.
const PER_THREAD = {
  '__shfl_sync(~0u, t, 5)': (t) => (t & 32) + 5,
  '__shfl_sync(~0u, t, 9, 8)': (t) => (t & ~7) + 1,
  '__shfl_up_sync(~0u, t, 3, 16)': (t) => (t % 16 < 3 ? t : t - 3),
  '__shfl_down_sync(~0u, t + 0.5f, 3)': (t) => (t % 32 > 28 ? t : t + 3) + 0.5,
  '__shfl_down_sync(~0u, -(1ll << 40) * t - 1, 1, 4)': (t) => -(2 ** 40) * (t % 4 === 3 ? t : t + 1) - 1,
  '__shfl_xor_sync(~0u, t / 3.0, 6)': (t) => (t ^ 6) / 3,
  '__shfl_xor_sync(~0u, (short)t, 1)': (t) => t ^ 1,
  '__ballot_sync(~0u, t % 32 < 3 || t == 63)': (t) => (t < 32 ? 7 : 2 ** 31 + 7),
  '__any_sync(~0u, t == 40) + 2 * __all_sync(~0u, t != 40) + 4 * __uni_sync(~0u, t < 40)': (t) => (t < 32 ? 6 : 1),
  '__match_any_sync(~0u, t / 16)': (t) => (t % 32 < 16 ? 0xffff : 0xffff0000),
  '__match_any_sync(~0u, (long long)(t & 1) << 40)': (t) => (t & 1 ? 0xaaaaaaaa : 0x55555555),
  '({ int same; unsigned mask = __match_all_sync(~0u, t > 40, &same); mask - same; })': (t) =>
    t < 32 ? 2 ** 32 - 2 : 0,
  '__reduce_add_sync(~0u, t)': (t) => sum(t & 32, 32),
  '__reduce_min_sync(~0u, 5 - t)': (t) => 5 - (t | 31),
  '__reduce_max_sync(~0u, 1u * t) + __reduce_or_sync(~0u, 1u << t % 4)': (t) => (t | 31) + 15,
  '__reduce_and_sync(~0u, t | 64u) + __reduce_xor_sync(~0u, t % 32 < 3 ? 1u << t % 32 : 0)': (t) => 71 + (t & 32),
  ...(USES_NVCC ? {} : BY_SHUFFLES),
  '(__syncwarp(), __activemask() >> t % warpSize & 1)': () => 1,
  '__syncthreads_count(t % 3 == 0)': () => 22,
  '!!__syncthreads_and(t < 63) + 2 * !!__syncthreads_or(t == 63)': () => 2,
  '({ dim3 size = blockDim; uint3 own = threadIdx; size.x * gridDim.y + own.x + blockIdx.z; })': (t) => 64 + t,
  '__popc(t) + 100 * __ffs(t * 4)': (t) =>
    [...t.toString(2)].filter(Number).length + (t && 100 * (Math.log2(t & -t) + 3)),
  '__clz(t) + __clzll(t)': (t) => 2 * Math.clz32(t) + 32,
  '__brev(1u << t % 32)': (t) => 2 ** (31 - (t % 32)),
  '__umulhi(~0u, t + 1) + __mulhi(-1, t + 1) + __umul64hi(1ull << 63, 2 * t)': (t) => ((t - 1) >>> 0) + t,
  '__mul24(0x1ffffff, t + 1)': (t) => -t - 1,
  '__byte_perm(0x33221100, 0x77665544, 0x7250 + t % 8)': (t) => 0x77225500 + 0x11 * (t % 8),
  '__funnelshift_l(1u << 31, t, 1) + __funnelshift_r(0, t, 31)': (t) => 4 * t + 1,
  '__int_as_float(__float_as_int(t + 1) + (1 << 23))': (t) => 2 * (t + 1),
  '__float2int_rn(t + 0.5f)': (t) => t + (t % 2),
  '__float2int_rd(t % 2 ? NAN : -1e20f * (t + 1))': (t) => (t % 2 ? 0 : -(2 ** 31)),
  '__double2int_rz(t % 2 ? NAN : t + 0.5)': (t) => (t % 2 ? -(2 ** 31) : t),
  '__saturatef(t / 16.0f - 1)': (t) => Math.min(Math.max(t / 16 - 1, 0), 1),
  '__fadd_rn(__fmul_rn(t + 4097, t + 4097), -16785408)': (t) => Math.fround((t + 4097) ** 2) - 16785408,
  'min(t - 9, 3) + max(0.5f, 1.0 * t) + min(t - 9, 70u)': (t) =>
    Math.min(t - 9, 3) + Math.max(0.5, t) + (t < 9 ? 70 : t - 9),
  'abs(-t - 0.5f) + std::sqrt(t * t) + rsqrtf(4) + sizeof(sqrt(1.0f))': (t) => 2 * t + 5,
  'alignof(float4) + alignof(double2) + alignof(short4) + sizeof(float3) + make_int2(0, t).y': (t) => 52 + t,
};

const SOURCE = `
  #include <cmath>
  #include <cstdint>
  #include <cuda_runtime.h>

  __global__ void perThread(double *out) {
    int t = threadIdx.x;
    ${Object.keys(PER_THREAD)
      .map((expression, index) => `out[${index * THREADS} + t] = ${expression};`)
      .join('\n')}
  }

  // Sources add overloads that CUDA lacks, and ours must not be in their way.
  __device__ float atomicMax(float *address, float value) {
    return __int_as_float(atomicMax((int *)address, __float_as_int(value)));
  }

  __global__ void atomics(int *i, unsigned *u, unsigned long long *wide, float *f, double *d) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(i, t), atomicSub(i + 1, 2), atomicMin(i + 2, -t), atomicMax_system(i + 3, t);
    for (int seen = 0, old; (old = atomicCAS(i + 4, seen, seen + 3)) != seen;) seen = old;
    atomicAdd(i + 6, atomicExch(i + 5, 1));
    atomicInc(u, 9), atomicDec(u + 1, 9), atomicOr(u + 2, 1u << t % 8), atomicXor(u + 3, t + 1), atomicAnd(u + 4, ~(t & 3));
    atomicAdd(wide, 1ull << 40), atomicAdd(f, 0.5f), atomicMax(f + 1, t), atomicAdd(d, 0.25);
    __threadfence();
  }

  namespace filters {
    __constant__ int weights[2];
    __device__ std::uint32_t calls;
    template <class T, int N> __global__ void reverse(const T *__restrict__ in, T *out) {
      __shared__ T fixed[N];
      extern __shared__ int dynamic[];
      fixed[threadIdx.x] = __ldg(in + threadIdx.x);
      dynamic[threadIdx.x] = weights[threadIdx.x % 2];
      __syncthreads();
      out[threadIdx.x] = fixed[N - 1 - threadIdx.x] * dynamic[N - 1 - threadIdx.x];
      atomicAdd(&calls, 1);
    }
    template __global__ void reverse<double, 4>(const double *, double *);
  }`;

describe('on the device', () => {
  let program;
  beforeAll(async () => {
    program = await compileCuda(SOURCE);
  });
  afterAll(() => program?.dispose());

  it('warp, group and number functions give each thread its value', async () => {
    const out = new Float64Array(Object.keys(PER_THREAD).length * THREADS);
    await offload(program.kernel('perThread'), [out], { groups: 1, groupSize: THREADS });
    for (const [index, [expression, expected]] of Object.entries(PER_THREAD).entries()) {
      const values = [...out.subarray(index * THREADS, (index + 1) * THREADS)];
      expect({ [expression]: values }).toEqual({ [expression]: values.map((_, t) => expected(t)) });
    }
  });

  it('atomics lose no update', async () => {
    const args = [
      new Int32Array(7),
      Uint32Array.of(0, 0, 0, 0, 15),
      new BigUint64Array(1),
      new Float32Array(2),
      new Float64Array(1),
    ];
    await offload(program.kernel('atomics'), args, { groups: 8, groupSize: 32 });
    expect(args.map((array) => [...array])).toEqual([
      [sum(0, 256), -512, -255, 255, 768, 1, 255],
      [6, 4, 255, 256, 12],
      [256n << 40n],
      [128, 255],
      [64],
    ]);
  });

  it('a template is found by its source name, and so are its variables', async () => {
    program.global('filters::weights', 'i32').write(Int32Array.of(10, 100));
    const out = new Float64Array(4);
    const size = { groups: 1, groupSize: 4, sharedBytes: 16 };
    await offload(program.kernel('filters::reverse<double,4>'), [Float64Array.of(1, 2, 3, 4), out], size);
    expect([...out, ...program.global('filters::calls', 'u32').read()]).toEqual([400, 30, 200, 10, 4]);
  });
});

it.each(['sm_75', 'sm_90', 'gfx90a', 'gfx1100'])('all of that compiles for %s', async (target) => {
  expect(readImage(await compileImage(SOURCE, { target, language: 'cuda' })).kernels).toHaveLength(3);
});

it.each([
  ['c', '#include <assert.h>\n#include <gpuintrin.h>\n#include <stdio.h>\n__gpu_kernel'],
  ['cuda', '__global__'],
])('printf and assert work in %s', (language, start) => {
  const source = `${start} void k(int n) { printf("%d %.1f %s\\n", n, 1.5f, "é"); assert(n < 2); }`;
  const { stdout } = runScript(
    `const { compile, getDevice, offload } = require('llvm-offload');
     const kernel = (await compile(getDevice(), ${JSON.stringify(source)}, { language: '${language}' })).kernel('k');
     await offload(kernel, [1]);
     await offload(kernel, [2]).catch((error) => console.log(error.message));`,
    { env: { LLVM_OFFLOAD_DEVICE: 'emulator' } },
  );
  expect(stdout).toContain('1 1.5 é\n');
  expect(stdout).toContain('n < 2');
});

it('printf and assert compile for AMD', async () => {
  const source = '__global__ void k() { assert(threadIdx.x); printf("a"); }';
  const { format, kernels } = readImage(await compileImage(source, { target: 'gfx90a', language: 'cuda' }));
  expect([format, kernels.map(({ name }) => name)]).toEqual(['amdgpu', ['k']]);
});
