// CUDA as people write it for nvcc: with host code, the C++ library and the less common intrinsics.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compile, compileImage, getDevice, offload } from '../../lib';
import { findToolkitHeaders } from '../../lib/toolkit/compiler/vendor-files';
import { readImage } from '../../lib/image';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';
import { rejectionOf } from '../support/errors';
import { itIf } from '../support/kernels';
import { countingWrapper, restoreEnvironment, writeFile, writeScript } from '../toolchain/support';
import { expectValues, kernelFor } from './expressions';

const folder = scratchFolder();
restoreEnvironment();

const itWithToolkit = itIf(findToolkitHeaders().length > 0, 'it needs the CUDA toolkit');
const withoutToolkit = () => void (process.env.CUDA_PATH = join(folder, 'no-toolkit'));
const PTX = { target: 'sm_90', format: 'ptx', language: 'cuda' } as const;

// `t` is 0, and keeps the compiler from working the values out. These need no math library.
const EXACT = {
  'std::min(t + 3, 2) + std::max(1.5, 0.5) + std::is_same_v<std::remove_const_t<const int>, int>': 4.5,
  'std::numeric_limits<short>::max() + std::abs(t - 2) + std::abs(t - 3l) + std::abs(t - 0.5f)': 32772.5,
  '({ int power; std::frexp(t + 12.f, &power) + power + std::ldexp(1.f, t + 3) + std::sqrt(t + 9); })': 15.75,
  '({ int from = 7, to; std::memcpy(&to, &from, 4); assert(to == 7); to; })': 7,
  '({ int2 v = {threadIdx.x, 2}; register int x = 3; v.x + v.y + x; })': 5,
  '({ int *o = &cell; __stcs(o, __ldcs(o) + 7), __stcg(o, __ldcg(o) + __ldca(o) - 4), __ldcv(o); })': 10,
  '({ __shared__ int4 v; v = {1, 2, 3, 4}; __ldcg(&v).w + 10 * __isShared(&v) + 100 * __isGlobal(out); })': 114,
  '__dp4a(0x01020304 + t, 0x01010101, 5)': 15,
  '__dp4a(-1, 0x02020202, t) + 1.0 * __dp4a(~0u, 0x02020202u, 0u)': 2032,
  '__dp2a_lo(0xffff0002 + 0u, 0x05040302u, 1u) + 1.0 * __dp2a_hi((int)0xffff0002, 0x05040302, t)': 196613,
  '__vsubss4(0x807f0510 + t, 0x01ff0720)': 0x807ffef0,
  '__vaddus4(0xf0100001, 0x20100002 + t)': 0xff200003,
  '__vadd2(0xffff0001, 0x0002ffff + t)': 0x00010000,
  '__vabsss4(0x80ff0100 + t)': 0x7f010100,
  '__vavgs4(0xfffe0301 + t, 0x00ff0002)': 0xfffe0202,
  '__vcmpgts4(0x80010203, 0x01000202 + t) ^ __vsetgtu4(0x80010203, 0x01000202)': 0x01fe00fe,
  '__vsadu4(0xff000a01 + t, 0x00ff0503) + __vsads2(0x80000001, 0x7fff0003)': 517 + 65537,
  '__vimax3_s16x2(0xffff0001, 0xfffe0005, 0x80000002 + t)': 0xffff0005,
  '__viaddmin_s32_relu(t + 2, -5, 9) + __viaddmax_u32(4, 5, 6)': 9,
  '__usad(t + 3, 10, 1) + __sad(-3, 4, t)': 15,
  '__hadd(INT_MAX, INT_MAX - 1 + t) - __rhadd(-3, t) + 0.0': 2 ** 31 - 1,
  '__fns(0xb4, 3 + t, 2) + 10 * __fns(0xb4, 6, -3) + __funnelshift_lc(100, 2, 40)': 125,
  '__hiloint2double(__double2hiint(t - 0.1), __double2loint(-0.1))': -0.1,
  '__float2ll_ru(t + 2.5f) + __double2uint_rz(-1.0) + (__double2ull_rn(t + 1e30) == ~0ull)': 4,
  '__int2float_ru(16777217 + t) - __int2float_rd(16777217 + t)': 2,
  '__ull2float_rz(~0ull - t)': 2 ** 64 - 2 ** 40,
  '__ll2double_rd(-9007199254740993 + t)': -(2 ** 53) - 2,
  '__double2float_ru(t + 1e-60)': 2 ** -149,
  '__double2float_rz(t - 1e60)': -(2 ** 128) + 2 ** 104,
  '({ long start = clock(); __nanosleep(10); clock() >= start; })': 1,
  '({ __shared__ float2 v; v = {1, 2}; atomicAdd(&v, make_float2(10, 20)).y + v.x; })': 13,
  '({ _Complex float z = {t + 1.f, 2}, w = {3, 4}; __real__(z * w) + __imag__(z * w / w); })': -3,
  'cuCimagf(cuCmulf(make_cuComplex(t + 1, 2), make_cuComplex(3, 4))) + cuCabs(make_cuDoubleComplex(3, -4))': 15,
  'cuCreal(cuCdiv(make_cuDoubleComplex(t + 4e300, 0), cuConj(make_cuDoubleComplex(1e300, 1e300))))': 2,
  CUDART_PI_F: Math.fround(Math.PI),
  'CUDART_L2E + CUDART_LN2_HI': Math.LOG2E + Math.LN2,
  CUDART_PI_LO: Math.sin(Math.PI),
  'isnan(CUDART_NAN_F) ? -CUDART_INF : 0': -Infinity,
  '({ Square square; square.side = t + 3; areaOf(square); })': 9,
  'managed + 1': 6,
  'lerp(1.f, 2.f, t + 3.f) + std::lerp(0.0, 8.0, 0.25)': 8,
};

// AMD's GPUs have none of these.
const NVIDIA_ONLY = {
  '__fadd_ru(t + 1, 1e-20f) - __fsub_rd(t + 1, 1e-20f)': (t) => (t + 1) * 3 * 2 ** -24,
  '__ddiv_ru(t + 1, 3) - __ddiv_rz(t + 1, 3)': (t) => (t + 1) * 2 ** -54,
  '({ Shape *shape = new Square; int area = areaOf(*shape); delete shape; area; })': 4,
  '({ unsigned lane; asm("mov.u32 %0, %%laneid;" : "=r"(lane)); lane; })': (t) => t,
};

// The values that JavaScript cannot give are from tables of the functions.
const MATH = {
  'sinpif(t + 1e6f)': 0,
  'cospi(t + 2.5)': 0,
  'sinpif(t - 0.5f) + cospif(t + 3)': -2,
  'sinpi(t + 7.25)': -Math.SQRT1_2,
  'cospi(t - 1.6)': Math.cos(1.6 * Math.PI),
  'std::exp(t + 1.0) + std::pow(2.f, t + 3) + __expf(t)': Math.E + 9,
  'rcbrt(t + 27.0) + norm3d(2, 3, 6) + rnorm4d(1, 1, 1, 1) + rhypot(3, 4)': 1 / 3 + 7.7,
  '({ int quotient; remquo(t - 45.0, 4.0, &quotient) + 10 * quotient; })': -31,
  'erfinv(t + 0.3)': 0.2724627147267544,
  'erfinv(t - 0.5)': -0.4769362762044699,
  'erfinv(t + 1.0)': Infinity,
  'erfinv(t + 2.0)': NaN,
  'erfc(erfcinv(t + 1e-10))': 1e-10,
  'normcdfinv(t + 0.975)': 1.959963984540054,
  'erfcx(t + 1.0)': 0.427583576155807,
  'erfcx(t + 10.0)': 0.05614099274382259,
  'cyl_bessel_i0(t + 1.0)': 1.2660658777520084,
  'cyl_bessel_i1(t - 10.0)': -2670.988303701255,
  'j0(t + 1.0)': 0.7651976865579666,
  // AMD's GPUs get these for jn and yn. The emulator has the C library's to compare them with.
  ...Object.fromEntries(
    ['0, 0.5', '1, 0.5', '2, 1.0', '3, 20.0', '5, -3.8', '10, 2.404825557695773', '60, 59.5', '100, 1.0'].flatMap(
      (pair) => [
        [`__offload_jn(t + ${pair}) / jn(t + ${pair})`, 1],
        [`__offload_yn(t + ${pair.replace('-', '')}) / yn(t + ${pair.replace('-', '')})`, 1],
      ],
    ),
  ),
  '__offload_jn(t + 2, 0)': 0,
  '__offload_yn(t + 3, 0)': -Infinity,
};

const source = (...kernels) => `
  #include <cuComplex.h>
  #include <cuda_runtime.h>
  #include <limits>
  #include <math_constants.h>
  #include <type_traits>
  #include <vector>
  using namespace std;

  struct Shape { __device__ virtual int area() const = 0; __device__ virtual ~Shape() {} };
  struct Square : Shape { int side = 2; __device__ int area() const override { return side * side; } };
  __device__ __noinline__ int areaOf(const Shape &shape) { return shape.area(); }
  __device__ float lerp(float a, float b, float c) { return a + b + c; }
  __managed__ int managed = 5, cell;
  template <int N> __global__ void launched(int *o) { o[0] = N; }
  ${kernels.join('\n')}

  int main() try {
    vector<int> values(4);
    int *host = (int *)malloc(16), *device;
    if (cudaMalloc(&device, 16) != cudaSuccess) throw cudaGetErrorString(cudaGetLastError());
    cudaMemcpy(device, values.data(), 16, cudaMemcpyHostToDevice);
    launched<1><<<1, max(1, 2), 0, cudaStreamPerThread>>>(device);
    assert(cudaDeviceSynchronize() == cudaSuccess);
    host[0] = sqrt(host[1]) + clock();
    std::printf("%d\\n", host[0]), fprintf(stderr, "done"), free(host);
  } catch (...) {
    exit(EXIT_FAILURE);
  }`;

describe('a file with host code, on the device', () => {
  let program;
  beforeAll(async () => {
    const kernels = [kernelFor('exact', EXACT), kernelFor('nvidia', NVIDIA_ONLY), kernelFor('math', MATH)];
    program = await compile(getDevice(), `#include <iostream>\n${source(...kernels)}`, { language: 'cuda' });
  });
  afterAll(() => program?.dispose());

  it('has the kernel that main launches', async () => {
    const out = new Int32Array(1);
    await offload(program.kernel('launched<1>'), [out]);
    expect(out[0]).toBe(1);
  });
  it('has the C++ library and the intrinsics', () => expectValues(program, 'exact', EXACT));
  it('has directed rounding, new and inline PTX', () => expectValues(program, 'nvidia', NVIDIA_ONLY, 2));
  it("has CUDA's own math functions", () => expectValues(program, 'math', MATH, 1, 1e-13));
});

it.each([
  ['sm_90', [kernelFor('exact', EXACT), kernelFor('nvidia', NVIDIA_ONLY)]],
  ['gfx90a', [kernelFor('exact', EXACT)]],
])('it compiles for %s with no toolkit', async (target, kernels) => {
  withoutToolkit();
  const image = await compileImage(source(...kernels), { target, language: 'cuda' });
  expect(readImage(image).kernels).toHaveLength(kernels.length + 1);
});

describe('a plain kernel', () => {
  it('runs the front end once, and may define the names that only host code brings in', async () => {
    const clang = countingWrapper(join(folder, 'counted'), findTool('clang'));
    Object.assign(process.env, { LLVM_OFFLOAD_CACHE: join(folder, 'cache'), LLVM_OFFLOAD_CLANG: clang.path });
    const own =
      'typedef int cudaError_t, half; __device__ int y1, __dp4a; __device__ float sinpif(float x) { return x; }';
    await compileImage(`${own} __global__ void k(int *o) { int2 v = {threadIdx.x, 2}; register int x = v.x; }`, PTX);
    // The other run makes the PTX.
    expect(clang.runs()).toBe(2);
  });

  it('has static variables that the host can write and read', async () => {
    const text = `static __constant__ int c[1];
      namespace { __device__ int seen; }
      static __device__ const int fixed[2] = {1, 2};
      __global__ void k(int *o) { static int own; o[0] = c[0] + fixed[own++]; seen = 7; }`;
    using program = await compile(getDevice(), text, { language: 'cuda' });
    program.global('c', 'i32').write(Int32Array.of(41));
    const out = new Int32Array(1);
    await offload(program.kernel('k'), [out]);
    expect([...out, ...program.global('seen', 'i32').read()]).toEqual([42, 7]);
    for (const target of ['sm_90', 'gfx90a']) {
      const { globals } = readImage(await compileImage(text, { target, language: 'cuda' }));
      expect(globals.map(({ name }) => name).sort()).toEqual(['c', 'seen']);
    }
  });
});

describe('a failure', () => {
  it("points at the user's own lines, and not at host code", async () => {
    const path = writeFile(
      join(folder, 'refused.cu'),
      `#include <cstdio>
       __global__ void k(float *o) { *o = typo; }
       struct Counter { int n; __device__ Counter() { n = 1; } __device__ ~Counter() { n = 0; } };
       __device__ Counter counter;
       int main() { absent(); }`,
    );
    const { code, message } = await rejectionOf(compileImage(pathToFileURL(path), { target: 'emulator' }));
    expect(code).toBe('OL_ERRC_COMPILE_FAILURE');
    expect(message.match(/^.*error:.*$/gm).map((line) => line.replace(path, '').replace(/:\d+: error:/, ''))).toEqual([
      ":2 use of undeclared identifier 'typo'",
      expect.stringMatching(/^:4 dynamic initialization is not supported/),
    ]);
  });

  it("in a plain kernel is not buried under clashes with the system's names", async () => {
    const { message } = await rejectionOf(compileImage('__device__ int y1;\n__global__ void k() { y1 = typo; }', PTX));
    expect(message.match(/^.*error:.*$/gm)).toEqual([expect.stringMatching(/^kernel\.cu:2:28: .* identifier 'typo'/)]);
  });

  it('says what to install for a header of the toolkit', async () => {
    withoutToolkit();
    const { message } = await rejectionOf(compileImage('#include <cub/cub.cuh>', PTX));
    expect(message).toMatch(/kernel\.cu:1:10: fatal error: 'cub\/cub\.cuh' file not found.*No CUDA toolkit was found/s);
  });

  it('says how to write a register that nvcc takes with one sign', async () => {
    const text = '__global__ void k(int *o) { asm("mov.u32 %0, %tid.x;" : "=r"(*o)); }';
    expect((await rejectionOf(compileImage(text, PTX))).message).toMatch(/kernel\.cu:1:.*two signs: %%tid/s);
  });

  it('says what to install when clang has no C++ library', async () => {
    process.env.LLVM_OFFLOAD_CLANG = writeScript(
      join(folder, 'no-cxx'),
      `exec '${findTool('clang')}' -nostdinc++ "$@"`,
    );
    const { message } = await rejectionOf(compileImage('\n#include <vector>', PTX));
    expect(message).toMatch(/kernel\.cu:2:10: fatal error: 'vector' file not found.*apt install g\+\+/s);
  });
});

itWithToolkit("with the toolkit, NVIDIA's GPUs get textures, tensor cores and the whole runtime API", async () => {
  const text = `#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(float *o, const half *in, cudaTextureObject_t image) {
      fragment<matrix_a, 16, 16, 16, half, row_major> a;
      fragment<matrix_b, 16, 16, 16, half, col_major> b;
      fragment<accumulator, 16, 16, 16, float> c;
      fill_fragment(c, tex2D<float>(image, 0.f, 0.f)), load_matrix_sync(a, in, 16), load_matrix_sync(b, in, 16);
      mma_sync(c, a, b, c), store_matrix_sync(o, c, 16, mem_row_major);
    }
    void host(cudaGraph_t graph) { cudaGraphDestroy(graph); }`;
  expect(Buffer.from(await compileImage(text, PTX)).toString()).toMatch(/\btex\.2d.*\bwmma\.mma\.sync/s);
});

itWithToolkit('inline PTX that needs a later version than the GPU does is assembled', async () => {
  const text = '__global__ void k() { asm volatile("fence.proxy.async;"); }';
  expect(readImage(await compileImage(text, { target: 'sm_90', language: 'cuda' })).format).toBe('cubin');
});

it("has one version of CUDA, whether or not a source needs the system's headers", async () => {
  const source = `__global__ void versions(int *out) {
    #if __CUDACC_VER_MAJOR__ >= 12 && CUDART_VERSION >= 12000 && CUDA_VERSION >= 12000
      out[0] = 1000 * __CUDACC_VER_MAJOR__ + 10 * __CUDACC_VER_MINOR__, out[1] = CUDART_VERSION, out[2] = CUDA_VERSION;
    #endif
  }`;
  const versions = new Int32Array(6);
  for (const [index, includes] of ['', '#include <utility>\n'].entries()) {
    using program = await compile(getDevice(), includes + source, { language: 'cuda' });
    await offload(program.kernel('versions'), [versions.subarray(3 * index, 3 * index + 3)]);
  }
  expect(versions[5]).toBeGreaterThanOrEqual(12000);
  expect([...versions]).toEqual(Array(6).fill(versions[5]));
});

it("keeps a caller's own CUDA_VERSION, beside a toolkit that lacks the runtime's headers", async () => {
  writeFile(join(folder, 'partial', 'include', 'crt', 'host_defines.h'), '');
  process.env.CUDA_PATH = join(folder, 'partial');
  const source = '__global__ void versions(int *out) { out[0] = CUDA_VERSION, out[1] = CUDART_VERSION; }';
  using program = await compile(getDevice(), source, { language: 'cuda', defines: { CUDA_VERSION: 11080 } });
  const versions = new Int32Array(2);
  await offload(program.kernel('versions'), [versions]);
  expect([...versions]).toEqual([11080, 12000]);
});
