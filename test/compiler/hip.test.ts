// HIP as people write it for hipcc.
import { compile, compileImage, getDevice, offload } from '../../lib';
import { readImage } from '../../lib/image';
import { rejectionOf } from '../support/errors';
import { expectValues, kernelFor } from './expressions';

// A wavefront has 32 lanes or 64, so these hold for either.
const VALUES = {
  'hipThreadIdx_x + 100 * hipBlockDim_x + hipBlockIdx_y + hipGridDim_z': (t) => t + 6401,
  '__lane_id() == t % warpSize': 1,
  '__shfl(t, 3, 16)': (t) => (t & ~15) + 3,
  '__shfl_down(t + 0.5, 3, 8)': (t) => (t % 8 < 5 ? t + 3 : t) + 0.5,
  '__shfl_up(1ll << t / 2, 2, 32)': (t) => 2 ** ((t % 32 < 2 ? t : t - 2) >> 1),
  '__shfl_xor(half(t), 5)': (t) => t ^ 5,
  '__shfl_xor_sync(~0ull, t, 1) + __all_sync(~0ull, t >= 0)': (t) => (t ^ 1) + 1,
  '({ int n = 1; for (int d = warpSize / 2; d > 0; d /= 2) n += __shfl_xor(n, d); n == warpSize; })': 1,
  '__popcll(__ballot(t % 2)) == warpSize / 2': 1,
  '__any(t % 32 == 7) + 2 * __all(t % 32 < 31)': 1,
  '({ float4 v = make_float4(1, 2, 3, t); v += 2 * v - 1; (v / make_float4(1, 1, 1, 2)).w; })': (t) => (3 * t - 1) / 2,
  '((-make_int3(1, 2, t) << 1) & 0xff).z + (make_int2(t, 1) != make_int2(0, 1))': (t) => ((-t << 1) & 0xff) + +(t > 0),
  '(make_double2(1, 2) + make_double2(t, t)).y': 42,
  '({ __shared__ float m; m = -1; __syncthreads(); atomicMax(&m, t + 0.5f); __syncthreads(); m; })': 63.5,
  '__bfloat162float(__hip_bfloat16(1.5f))': 1.5,
  'cg::tiled_partition<16>(cg::this_thread_block()).shfl(t, 1)': (t) => (t & ~15) + 1,
};

const SOURCE = `
  #include "hip/hip_runtime.h"
  #include <hip/hip_bf16.h>
  #include <hip/hip_cooperative_groups.h>
  #include <hip/hip_fp16.h>
  namespace cg = cooperative_groups;
  __device__ double2 operator+(const double2 &, const double2 &) { return {42, 42}; }
  ${kernelFor('values', VALUES)}
  template <class T, int N> __global__ void fill(T *o) { HIP_DYNAMIC_SHARED(T, tile) *o = N; }
  __global__ void wide(int *o) { *o = __shfl_down(*o, 32, 64); }
  #if defined(__GFX9__)
  static_assert(warpSize == 64);
  #endif

  int main() {
    int *values;
    hipDeviceProp_t properties;
    if (hipMalloc(&values, 4) != hipSuccess) return hipGetDeviceProperties(&properties, 0);
    hipLaunchKernelGGL(HIP_KERNEL_NAME(fill<int, 1>), dim3(1), dim3(properties.warpSize), 0, 0, values);
    hipLaunchKernelGGL((fill<int, 2>), 1, 1, 0, 0, values);
  }`;

describe('on the device', () => {
  let program;
  beforeAll(async () => void (program = await compile(getDevice(), SOURCE, { language: 'cuda' })));
  afterAll(() => program?.dispose());

  it("has HIP's own spellings", () => expectValues(program, 'values', VALUES, 64));

  it('fails a shuffle that is wider than the warp', async () => {
    if (getDevice().target.startsWith('gfx9')) return expect(program.kernel('wide').name).toBe('wide');
    const error = await rejectionOf(offload(program.kernel('wide'), [new Int32Array(1)], { threads: 64 }));
    expect(error.message).toContain("a shuffle's width is at most this device's warpSize");
  });
});

it.each(['sm_90', 'gfx90a', 'gfx1100'])('compiles for %s, with the templates that main launches', async (target) => {
  const { kernels, skipped } = readImage(await compileImage(SOURCE, { language: 'cuda', target }));
  const built = kernels.filter(({ refusal }) => !refusal).map(({ name }) => name);
  expect([built.sort(), skipped]).toEqual([['fill<int, 1>', 'fill<int, 2>', 'values', 'wide'], undefined]);
});
