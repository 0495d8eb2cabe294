// The kernels that the emulator and PoCL are compared on. One text is compiled as both languages.
const COUNT = 4 * 1024 * 1024;
const SIDE = 512;

const KERNELS = `
KERNEL void saxpy(unsigned n, float a, GLOBAL const float *x, GLOBAL float *y) {
  unsigned i = GROUP(0) * GROUP_SIZE(0) + THREAD(0);
  if (i < n) y[i] += a * x[i];
}

KERNEL void reduce(unsigned n, GLOBAL const float *x, GLOBAL float *sums) {
  SHARED float partial[256];
  unsigned t = THREAD(0), i = GROUP(0) * GROUP_SIZE(0) + t;
  partial[t] = i < n ? x[i] : 0;
  BARRIER;
  for (unsigned step = GROUP_SIZE(0) / 2; step > 0; step /= 2) {
    if (t < step) partial[t] += partial[t + step];
    BARRIER;
  }
  if (t == 0) sums[GROUP(0)] = partial[0];
}

KERNEL void multiply(unsigned n, GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *c) {
  SHARED float tileA[16][16];
  SHARED float tileB[16][16];
  unsigned x = THREAD(0), y = THREAD(1), column = GROUP(0) * 16 + x, row = GROUP(1) * 16 + y;
  float sum = 0;
  for (unsigned start = 0; start < n; start += 16) {
    tileA[y][x] = a[row * n + start + x];
    tileB[y][x] = b[(start + y) * n + column];
    BARRIER;
    for (int k = 0; k < 16; k++) sum += tileA[y][k] * tileB[k][x];
    BARRIER;
  }
  c[row * n + column] = sum;
}

KERNEL void stencil(unsigned n, GLOBAL const float *from, GLOBAL float *to) {
  unsigned x = GROUP(0) * GROUP_SIZE(0) + THREAD(0), y = GROUP(1) * GROUP_SIZE(1) + THREAD(1);
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  int i = y * n + x, row = n;
  to[i] = 0.25f * (from[i - 1] + from[i + 1] + from[i - row] + from[i + row]);
}

KERNEL void histogram(unsigned n, GLOBAL const unsigned char *bytes, GLOBAL unsigned *bins) {
  SHARED unsigned counts[256];
  unsigned t = THREAD(0), i = GROUP(0) * GROUP_SIZE(0) + t;
  counts[t] = 0;
  BARRIER;
  if (i < n) ATOMIC_ADD(&counts[bytes[i]], 1);
  BARRIER;
  ATOMIC_ADD(&bins[t], counts[t]);
}

KERNEL void stridedHistogram(unsigned n, GLOBAL const unsigned char *bytes, GLOBAL unsigned *bins) {
  SHARED unsigned counts[256];
  unsigned t = THREAD(0);
  counts[t] = 0;
  BARRIER;
  for (unsigned i = GROUP(0) * GROUP_SIZE(0) + t; i < n; i += GROUP_COUNT(0) * GROUP_SIZE(0))
    ATOMIC_ADD(&counts[bytes[i]], 1);
  BARRIER;
  ATOMIC_ADD(&bins[t], counts[t]);
}`;

const C_SOURCE = `#include <gpuintrin.h>
#define KERNEL __gpu_kernel
#define GLOBAL
#define SHARED static __gpu_local __attribute__((loader_uninitialized))
#define BARRIER __gpu_sync_threads()
#define THREAD __gpu_thread_id
#define GROUP __gpu_block_id
#define GROUP_SIZE __gpu_num_threads
#define GROUP_COUNT __gpu_num_blocks
#define ATOMIC_ADD(pointer, value) __atomic_fetch_add(pointer, value, __ATOMIC_RELAXED)
${KERNELS}`;

const OPENCL_SOURCE = `
#define KERNEL __kernel
#define GLOBAL __global
#define SHARED __local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD get_local_id
#define GROUP get_group_id
#define GROUP_SIZE get_local_size
#define GROUP_COUNT get_num_groups
#define ATOMIC_ADD atomic_add
${KERNELS}`;

/** Small whole numbers keep every sum exact, so the two sides must agree to the bit. */
const numbers = (length) => new Float32Array(length).map((_, i) => (i * 7) % 5);

const bytes = () => new Uint8Array(COUNT).map((_, i) => Math.imul(i, 0x9e3779b1) >>> 24);

const histogram = (job, kernel, threads) => ({
  job,
  kernel,
  threads: [threads],
  groupSize: [256],
  scalars: [Uint32Array.of(COUNT)],
  arrays: () => [bytes(), new Uint32Array(256)],
});

/** `scalars` come first among the arguments, then `arrays`, of which the last is the result. */
const JOBS = [
  {
    job: 'saxpy, 4M floats',
    kernel: 'saxpy',
    threads: [COUNT],
    groupSize: [256],
    scalars: [Uint32Array.of(COUNT), Float32Array.of(2)],
    arrays: () => [numbers(COUNT), numbers(COUNT)],
  },
  {
    job: 'tree reduction, 4M floats, groups of 256',
    kernel: 'reduce',
    threads: [COUNT],
    groupSize: [256],
    scalars: [Uint32Array.of(COUNT)],
    arrays: () => [numbers(COUNT), new Float32Array(COUNT / 256)],
  },
  {
    job: 'matrix product, 512x512, tiles of 16',
    kernel: 'multiply',
    threads: [SIDE, SIDE],
    groupSize: [16, 16],
    scalars: [Uint32Array.of(SIDE)],
    arrays: () => [numbers(SIDE * SIDE), numbers(SIDE * SIDE), new Float32Array(SIDE * SIDE)],
  },
  {
    job: 'stencil, 2048x2048',
    kernel: 'stencil',
    threads: [2048, 2048],
    groupSize: [16, 16],
    scalars: [Uint32Array.of(2048)],
    arrays: () => [numbers(COUNT), new Float32Array(COUNT)],
  },
  histogram('histogram in shared memory, 4M, a thread a byte', 'histogram', COUNT),
  histogram('histogram in shared memory, 4M, 64 groups stride', 'stridedHistogram', 64 * 256),
];

module.exports = { C_SOURCE, JOBS, OPENCL_SOURCE };
