import { compileImage } from '../../lib/toolkit/compiler';
import { typeName } from '../../lib/core/parameters';
import { readImage } from '../../lib/image';
import { rejectionOf } from '../support/errors';

const HEADER = '#include <gpuintrin.h>\n';

// Each is a parameter, the type that it must get, and that type's size.
const C_CASES = [
  ['Real x', 'f32', 4],
  ['READ_ONLY(short) x', 'input(i16)', 8],
  ['Reals x', 'input(f32)', 8],
  ['float *const x', 'inout(f32)', 8],
  ['const volatile long *restrict x', 'input(i64)', 8],
  ['const unsigned x[16]', 'input(u32)', 8],
  ['const double x[][3]', 'input(array(f64, 3))', 8],
  ['const float **x', 'inout(input(f32))', 8],
  ['const void *x', 'input(void)', 8],
  ['__gpu_global const int *x', 'input(i32)', 8],
  ['_Atomic int *x', 'inout(i32)', 8],
  ['struct Unknown *x', 'inout(Unknown)', 8],
  ['void (*x)(int)', 'function pointer', 8],
  ['bool x', 'bool', 1],
  ['enum Sign x', 'i32', 4],
  ['enum Small x', 'u8', 1],
  ['_Float16 x', 'f16', 2],
  ['const _Float16 *x', 'input(f16)', 8],
  ['__bf16 *x', 'inout(bf16)', 8],
  ['struct __half x', 'struct({ own: u16 })', 2],
  ['_Complex float x', '_Complex', 8],
  ['Float3 x', 'array(f32, 3)', 16],
  ['const Float3 *x', 'input(array(f32, 3))', 8],
  ['union Word x', 'union Word', 8],
  ['struct Bits x', 'struct Bits', 4],
  ['struct Packed x', 'struct({ c: i8, i: i32 })', 5],
  ['struct Single x', 'struct({ only: f64 })', 8],
  ['struct Nested x', 'struct({ inner: i16, grid: array(array(u8, 3), 2), word: union Word })', 16],
  ['struct Node x', 'struct({ next: inout(struct({ next: inout(struct Node), value: i32 })), value: i32 })', 16],
  ['const struct Flexible *x', 'input(struct({ length: i32 }))', 8],
] as const;

const C_TYPES = `${HEADER}
  typedef float Real;
  typedef const Real *Reals;
  #define READ_ONLY(type) const type *
  typedef float Float3 __attribute__((ext_vector_type(3)));
  enum Sign { MINUS = -1, PLUS = 1 };
  enum Small : unsigned char { ONE };
  union Word { int i; double d; };
  struct Unknown;
  struct Bits { int a : 3, b : 5; };
  struct __attribute__((packed)) Packed { char c; int i; };
  struct __half { unsigned short own; };
  struct Single { double only; };
  struct Nested { struct { short inner; }; unsigned char grid[2][3]; union Word word; };
  struct Node { struct Node *next; int value; };
  struct Flexible { int length; float data[]; };
  // __gpu_kernel void commented(int x) {}
  #if 0
  __gpu_kernel void disabled(int x) {}
  #endif
  const char *text = "__gpu_kernel void quoted(int x) {}";
  void helper(int x) {}`;

const CUDA_CASES = [
  ['const int &x', 'input(i32)', 8],
  ['float &x', 'inout(f32)', 8],
  ['const float4 *__restrict__ x', 'input(struct({ x: f32, y: f32, z: f32, w: f32 }))', 8],
  ['int2 x', 'struct({ x: i32, y: i32 })', 8],
  ['size_t x', 'u64', 8],
  ['half x', 'f16', 2],
  ['const __nv_bfloat16 *x', 'input(bf16)', 8],
  ['__half2 x', 'struct({ x: f16, y: f16 })', 4],
  ['Mode x', 'i16', 2],
  ['Empty x', 'struct({  })', 1],
  ['Derived x', 'struct({ base: i8, own: f32 })', 8],
  ['Hiding x', 'struct Hiding', 2],
  ['Span<const double> x', 'struct({ data: input(f64), length: i32 })', 16],
  ['Virtual *x', 'inout(struct Virtual)', 8],
] as const;

const CUDA_TYPES = `
  #include <cuda_bf16.h>
  enum class Mode : short { FAST };
  struct Empty {};
  struct Base { char base; };
  struct Derived : Empty, Base { static int shared; float own; __device__ void method(); };
  struct Hiding : Base { char base; };
  template <class T> class Span { T *data; int length; public: __device__ Span(); };
  struct Virtual { __device__ virtual void method(); };`;

describe.each(['emulator', 'sm_90', 'gfx90a'])('on %s', (target) => {
  const read = async (source, language) => readImage(await compileImage(source, { target, language }));

  it.each([
    ['c', '__gpu_kernel', C_TYPES, C_CASES],
    ['cuda', '__global__', CUDA_TYPES, CUDA_CASES],
  ])('each parameter in %s gets its type', async (language, keyword, types, cases) => {
    const kernels = cases.map(([parameter], index) => `${keyword} void k${index}(char first, ${parameter}) {}`);
    const info = await read([types, ...kernels].join('\n'), language);
    const found = new Map(info.kernels.map(({ name, parameters }) => [name, parameters[1]]));
    expect(found.size).toBe(cases.length);
    const describe = ([parameter], index) => {
      const { name, type, size } = found.get(`k${index}`);
      return [name === 'x' && parameter, typeName(type), size];
    };
    expect(cases.map(describe)).toEqual(cases);
  });

  it('a signature tells whether the kernel reads its position', async () => {
    const { kernels } = await read(
      `#include <assert.h>
       __device__ __noinline__ int place() { return blockIdx.y; }
       __device__ int (*table[])() = {place};
       __global__ void index(int *o) { o[threadIdx.x] = 1; }
       __global__ void size(int *o) { *o = blockDim.x; }
       __global__ void count(int *o) { *o = gridDim.z; }
       __global__ void calls(int *o) { *o = place(); }
       __global__ void indirect(int *o) { *o = table[*o](); }
       __global__ void assembly(int *o) {
       #ifdef __AMDGPU__
         *o = threadIdx.y;
       #else
         asm("mov.u32 %0, %%tid.y;" : "=r"(*o));
       #endif
       }
       __global__ void plain(int *o) { *o = 1; }
       __global__ void reports(int *o) { assert(*o); printf("%%tid %d", *o); }`,
      'cuda',
    );
    const namesWith = (value) => kernels.filter((each) => each.readsPosition === value).map(({ name }) => name);
    expect(namesWith(true)).toEqual(['index', 'size', 'count', 'calls', 'indirect', 'assembly']);
    expect(namesWith(false)).toEqual(['plain', 'reports']);
  });

  it('kernels and variables have the names of the source', async () => {
    const { kernels, globals } = await read(
      `template <class T> struct Box { T value; };
       namespace blas {
         __device__ int counter;
         __constant__ float weights[3];
         extern __device__ const short limit = 7;
         template <class T, int N> __global__ void __launch_bounds__(N) scale(T *größe, int) {}
         template __global__ void scale<Box<Box<float>>, 64>(Box<Box<float>> *, int);
         extern "C" __global__ void plain() { __shared__ int tile[4]; }
       }
       template <class T> __global__ void launched(T) {}
       void host() { launched<<<1, 1>>>(1.0); }
       __global__ void fill(int *) {}
       __global__ void fill(float *) {}`,
      'cuda',
    );
    const scale = 'blas::scale<Box<Box<float>>, 64>';
    const names = [scale, 'fill(float *)', 'fill(int *)', 'launched<double>', 'plain'];
    expect(kernels.map(({ name }) => name).sort()).toEqual(names);
    expect(kernels.find(({ name }) => name === scale)).toMatchObject({
      maxGroupSize: 64,
      parameters: [{ name: 'größe' }, { name: 'arg1' }],
    });
    expect(globals.map(({ name, type, readOnly }) => [name, typeName(type), readOnly]).sort()).toEqual([
      ['blas::counter', 'i32', undefined],
      ['blas::limit', 'i16', true],
      ['blas::weights', 'array(f32, 3)', undefined],
    ]);
  });
});

it.each([
  ['struct {} x', 'is an empty struct'],
  ['__gpu_local float *x', 'points to shared or private memory'],
  ['__gpu_constant float *x', 'points to constant memory'],
  ['_BitInt(24) x', 'is an integer of an unusual width'],
  ['struct { _Alignas(32) int i; } x', 'is aligned to 32 bytes'],
])('refuses the parameter %s, with its line', async (parameter, problem) => {
  const error = await rejectionOf(compileImage(`${HEADER}\n__gpu_kernel void k(${parameter}) {}`, { target: 'sm_90' }));
  expect(error.code).toBe('OL_ERRC_COMPILE_FAILURE');
  expect(error.message).toContain(`kernel.c:3: error: the parameter x of the kernel k ${problem}`);
});

const chain = (levels, members) =>
  Array.from({ length: levels }, (_, level) => `struct S${level + 1} { struct S${level} ${members}; };`).join(' ');

it.each([
  ['nested 65 deep', chain(65, 'a'), 'struct S65 x', 'x of the kernel k is nested deeper than the limit of 64 levels'],
  ['nested 2,000 deep', chain(2000, 'a'), 'struct S2000 x', 'x of the kernel k is nested deeper than the limit of 64'],
  ['doubling 28 deep', chain(28, 'a, b'), 'struct S28 *x', 'x of the kernel k has more than the limit of 65536 fields'],
  [
    'of 40 MB',
    'struct Big { char a[40000000]; };',
    'struct Big x',
    '40000000 bytes of arguments, and the limit is 32764',
  ],
  [
    '10,000 in number',
    '',
    Array.from({ length: 10000 }, (_, n) => `char p${n}`),
    '10000 parameters, and the limit is 8191',
  ],
])('refuses parameters %s, and states the limit', async (_, types, parameters, problem) => {
  const source = `${HEADER}struct S0 { char a; }; ${types}\n__gpu_kernel void k(${parameters}) {}`;
  const error = await rejectionOf(compileImage(source, { target: 'emulator' }));
  expect([error.code, error.message]).toEqual(['OL_ERRC_COMPILE_FAILURE', expect.stringContaining(problem)]);
  expect(error.message).toMatch(/^kernel\.c:3: error: /);
});

it('gives a variable whose type is beyond the limits no type', async () => {
  const source = `${HEADER}struct S0 { char a; }; ${chain(17, 'a, b')} struct S17 table; __gpu_kernel void k(void) {}`;
  const { globals } = readImage(await compileImage(source, { target: 'sm_90', format: 'ptx' }));
  expect(globals).toEqual([{ name: 'table', symbol: 'table' }]);
});
