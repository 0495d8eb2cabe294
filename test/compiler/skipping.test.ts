// Host code never stands in a kernel's way, and leaving it out never changes what a kernel means.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compile, compileImage, getDevice, offload } from '../../lib';
import { readImage } from '../../lib/image';
import { findToolkitHeaders } from '../../lib/toolkit/compiler/vendor-files';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';
import { rejectionOf } from '../support/errors';
import { itIf } from '../support/kernels';
import { countingWrapper, restoreEnvironment, writeFile } from '../toolchain/support';

const folder = scratchFolder();
restoreEnvironment();
const CUDA = { language: 'cuda' } as const;
const PTX = { ...CUDA, target: 'sm_90', format: 'ptx' } as const;

async function valueOf(program, name) {
  const out = new Int32Array(1);
  await offload(program.kernel(name), [out], { threads: 1 });
  return out[0];
}

const EXTENSION = String.raw`
  #include <torch/extension.h>
  #include "cublas_v2.h"
  #include <nvml.h>
  #define FACTOR 2
  #define BINDING(name) void name##_op(torch::Tensor x) { k<<<1, 1>>>(x.data_ptr<int>()); } int name##_count;
  using namespace at;
  static cublasHandle_t handle, *others[2] = {nullptr};
  typedef void (*Callback)(torch::Tensor);
  struct Context { nvmlDevice_t device; Context(nvmlDevice_t d) : device{d} {} };

  namespace größe { inline namespace v1 {
  struct Shape {
    int side;
    Shape(const char *) try : side{lookUp()} {} catch (...) {}
    __device__ Shape() : side{3} {}
  private:
    void load(const torch::Tensor &sizes);
  public:
    int print() const { return cudaDeviceProp{}.missing + puts("}") + puts(R"x(")})x") + '}' + 1'0; }
    __device__ int area() const { return side * side; }
  };
  void Shape::load(const torch::Tensor &sizes) { side = sizes.size(0); }
  } }

  extern "C" {
  __global__ void k(int *o) {
  #pragma unroll FACTOR
    for (int i = 0; i < 4; i++) *o += größe::Shape().area() + (int)half(1);
  }
  void k_op(at::Tensor);
  }
  BINDING(first) BINDING(second)
  static __global__ void hidden(int *o) { *o = 5; }
  template <int N> __global__ void tile(int *o) { *o = N; }
  template <class T> void dispatch(T x) { x.launch(); }
  __host__ __device__ void unused() { cublasCreate(&handle); }

  void check() {
  #ifdef __CUDA_ARCH__
    __trap();
  #else
    abort();
  #endif
  }
  void intact(int *o) { check(), dispatch(1), tile<1><<<1, 1>>>(o); }
  int main() {
  #pragma unroll
    for (int i = 0; i < 2; i++) tile<2><<<1, 1>>>(0), hidden<<<1, 1>>>(0);
    first_op({}), cudaThreadSynchronize();
  }
  PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("first", &first_op); }`;

describe('an extension whose libraries are not installed', () => {
  let program;
  beforeAll(
    async () => void (program = await compile(getDevice(), EXTENSION, { ...CUDA, kernels: ['tile<FACTOR + 1>'] })),
  );
  afterAll(() => program?.dispose());

  it.each([
    ['k', 40],
    ['hidden', 5],
    ['tile<1>', 1],
    ['tile<FACTOR + 1>', 3],
  ])('runs %s', async (name, expected) => expect(await valueOf(program, name)).toBe(expected));

  it('says how to get a template that only skipped code launches', () => {
    expect(() => program.kernel('tile<2>')).toThrow(/kernels: \['tile<2>'\].*<torch\/extension\.h> was not found/s);
  });
});

it('keeps each error that a kernel depends on, and names the skipped headers', async () => {
  // Without any one of the first seven, the kernel would still compile, and mean something else.
  const lines = [
    'const int N = 1; namespace inner { const int N = CUBLAS_VERSION; }',
    'template <class T> struct Size { static const int n = 1; }; template <> struct Size<int> { static const int n = ABSENT; };',
    'struct Padded { at::Half first; int n; };',
    'constexpr int pick(long) { return 1; } constexpr int pick(int) { return ABSENT; }',
    'namespace inner { enum { ONE = ABSENT }; } enum { ONE = 1 }; namespace inner { typedef int Row[ONE]; }',
    'struct Base { virtual void run(torch::Tensor); int n; };',
    'static_assert(sizeof(int) == 8, "needs wide integers");',
    '__global__ void direct(at::Half *x) {}',
    'namespace inner { __global__ void k(int *o, Padded p, Base *b) { *o = N + Size<int>::n + pick(0) + sizeof(Row); } }',
    'void host(torch::Tensor x) {}',
  ];
  const { code, message } = await rejectionOf(compileImage(['#include <ATen/ATen.h>', ...lines].join('\n'), PTX));
  expect(code).toBe('OL_ERRC_COMPILE_FAILURE');
  const reported = new Set(message.match(/(?<=^kernel\.cu:)\d+(?=[:\d]* error)/gm).map(Number));
  expect([2, 3, 4, 5, 6, 7, 8, 9, 11].filter((line) => reported.has(line))).toEqual([2, 3, 4, 5, 6, 7, 8, 9]);
  expect(message).toContain('skipped as host code: ATen/ATen.h');
});

it.each([
  [
    'any other missing header',
    '#include <mpi.h>\n#include "cublas_utils.h"',
    /kernel\.cu:2:10: .*'cublas_utils\.h' file not/,
  ],
  ['an #error', '#error unsupported', /kernel\.cu:1:2: error: unsupported/],
  ['a brace that is not closed', 'void host() { absent();', /kernel\.cu:1:15: error: .*'absent'/],
])('%s stays an error', async (_, text, expected) => {
  expect((await rejectionOf(compileImage(`${text}\n__global__ void k() {}`, PTX))).message).toMatch(expected);
});

it('compiles again once a skipped header is there', async () => {
  const text = '#include <nccl.h>\n#ifndef NCCL_MAJOR\n__global__ void without() {}\n#endif';
  const source = pathToFileURL(writeFile(join(folder, 'later.cu'), text));
  const count = async () => readImage(await compileImage(source, { ...PTX, includeDirs: [folder] })).kernels.length;
  expect(await count()).toBe(1);
  writeFile(join(folder, 'nccl.h'), '#define NCCL_MAJOR 2');
  expect(await count()).toBe(0);
});

it('a long chain of host types costs no more rounds than a short one', async () => {
  const clang = countingWrapper(join(folder, 'counted'), findTool('clang'));
  Object.assign(process.env, { LLVM_OFFLOAD_CACHE: join(folder, 'cache'), LLVM_OFFLOAD_CLANG: clang.path });
  const chain = Array.from({ length: 200 }, (_, index) => `struct T${index + 1} { T${index} inner; };`);
  await compileImage(`${chain.join('\n')}\nvoid host(T200) {} __global__ void k() {}`, PTX);
  expect(clang.runs()).toBeLessThan(14);
});

describe('a kernel that cannot be built', () => {
  const source = `
    __device__ float sample(cudaTextureObject_t image) { return tex2D<float>(image, 0, 0); }
    __device__ int elsewhere();
    __global__ void texture(float *o, cudaTextureObject_t image) { *o = sample(image); }
    __global__ void k(int *o) { *o = 1; }
    __global__ void parent(int *o) { k<<<1, 1>>>(o); }
    __global__ void unlinked(int *o) { *o = elsewhere(); }
    __global__ void assembly(long *o) { asm volatile("wgmma.fence.sync.aligned; // %0" ::"l"(o)); }
    __global__ void runtime(int *o) { cudaFree(o); }`;

  it('is refused when it is asked for, and the others work', async () => {
    using program = await compile(getDevice(), source, CUDA);
    expect(await valueOf(program, 'k')).toBe(1);
    if (getDevice().emulated) expect(() => program.kernel('texture')).toThrow(/cannot be built.*\btex/s);
    expect(() => program.kernel('parent')).toThrow(/kernel\.cu:6: .*Dynamic parallelism/s);
    expect(() => program.kernel('runtime')).toThrow(/kernel\.cu:9: .*cudaFree/);
    expect(() => program.kernel('unlinked')).toThrow(
      expect.objectContaining({
        code: 'OL_ERRC_COMPILE_FAILURE',
        message: expect.stringMatching(/undefined.*elsewhere/),
      }),
    );
  });

  it('has its reason in an image for AMD', async () => {
    const { kernels } = readImage(await compileImage(source, { ...CUDA, target: 'gfx90a' }));
    expect(Object.fromEntries(kernels.map(({ name, refusal }) => [name, refusal]))).toEqual({
      k: undefined,
      texture: expect.stringMatching(/^kernel\.cu:2: .*textures and surfaces compile only for NVIDIA/),
      parent: expect.stringContaining('Dynamic parallelism'),
      unlinked: expect.stringContaining('elsewhere'),
      assembly: expect.stringContaining('kernel.cu:8'),
      runtime: expect.stringContaining('cudaFree'),
    });
  });

  it('fails the compile if the option kernels names it', async () => {
    const text = '__device__ void absent(); __global__ void k() {} template <int> __global__ void bad() { absent(); }';
    const { message } = await rejectionOf(compileImage(text, { ...PTX, kernels: ['bad<1>'] }));
    expect(message).toMatch(/^bad<1> cannot be built for sm_90: undefined symbol: absent/);
  });
});

it('a shared object is not constructed, as under nvcc', async () => {
  const text = `struct Counter { int n; __device__ Counter() : n(7) {} };
    template <int N> __global__ void k(int *o) {
      static __shared__ Counter counters[N];
      if (threadIdx.x == 0) [=] { counters[1].n = 0; }();
      __syncthreads();
      atomicAdd(&counters[1].n, 1);
      __syncthreads();
      if (threadIdx.x == 0) *o = counters[1].n;
    }`;
  using program = await compile(getDevice(), text, { ...CUDA, kernels: ['k<2>'] });
  const out = new Int32Array(1);
  await offload(program.kernel('k<2>'), [out], { groups: 1, groupSize: 48 });
  expect(out[0]).toBe(48);
});

describe('cuda::barrier and a pipeline', () => {
  const text = `#include <cuda/barrier>
    #include <cuda_pipeline.h>
    __global__ void k(const int *in, int *out) {
      __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
      __shared__ int tile[64];
      int t = threadIdx.x;
      if (t == 0) init(&barrier, 64);
      __syncthreads();
      __pipeline_memcpy_async(tile + t, in + t, 4), __pipeline_commit(), __pipeline_wait_prior(0);
      barrier.arrive_and_wait();
      int other = tile[63 - t];
      barrier.wait(barrier.arrive());
      tile[t] = other;
      barrier.arrive_and_wait();
      out[t] = tile[t ^ 32];
    }`;
  async function expectToRun(source) {
    using program = await compile(getDevice(), source, CUDA);
    const [input, out] = [Int32Array.from({ length: 64 }, (_, index) => index), new Int32Array(64)];
    await offload(program.kernel('k'), [input, out], { groups: 1, groupSize: 64 });
    expect(out).toEqual(input.map((index) => 63 - (index ^ 32)));
  }

  // The toolkit's header for OpenGL needs one that may not be installed.
  itIf(findToolkitHeaders().length > 0, 'it needs the CUDA toolkit')("run with the toolkit's headers", () =>
    expectToRun(`#include <cuda_gl_interop.h>\n${text}`),
  );

  it('run without them, and compile for AMD', async () => {
    process.env.CUDA_PATH = join(folder, 'no-toolkit');
    await expectToRun(text);
    expect(readImage(await compileImage(text, { ...CUDA, target: 'gfx90a' })).kernels).toHaveLength(1);
  });
});

it.each([
  ['CUDA', '#include <vector>\n__global__ void k() {}', "pass { language: 'cuda' }"],
  ['HIP', '#include <hip/hip_runtime.h>', "language: 'cuda'"],
  ['OpenMP', 'void f(int *x) {\n#pragma omp target map(x[:1])\n*x = 1;\n}', 'Build it with compileOpenMP()'],
])('%s that is read as a C kernel says what to do', async (_, text, advice) => {
  expect((await rejectionOf(compileImage(text, { target: 'sm_90' }))).message).toContain(advice);
});
