// Five kernels in TypeScript, each beside the same kernel written by hand in C.
const { compile, getDevice, inout, input, kernel, output } = require('llvm-offload');
const { interleave, timed } = require('./measure');

const TARGET = 1.2;
const SAMPLES = 31;

const TWINS = `
#include <gpuintrin.h>
#define SHARED(type, name, length) static __gpu_local type name[length] __attribute__((loader_uninitialized))
#define GLOBAL_X (__gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x())
#define GLOBAL_Y (__gpu_block_id_y() * __gpu_num_threads_y() + __gpu_thread_id_y())

__gpu_kernel void saxpy(unsigned n, float a, const float *x, float *y) {
  unsigned i = GLOBAL_X;
  if (i < n) y[i] += a * x[i];
}

__gpu_kernel void stencil(int width, int height, const float *source, float *result) {
  int x = GLOBAL_X, y = GLOBAL_Y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  int i = y * width + x;
  result[i] = 0.2f * (source[i] + source[i - 1] + source[i + 1] + source[i - width] + source[i + width]);
}

__gpu_kernel void histogram(unsigned n, const unsigned char *bytes, unsigned *bins) {
  unsigned i = GLOBAL_X;
  if (i < n) __scoped_atomic_fetch_add(&bins[bytes[i]], 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

__gpu_kernel void reduction(unsigned n, const float *x, float *sums) {
  SHARED(float, partial, 256);
  unsigned i = GLOBAL_X, t = __gpu_thread_id_x();
  partial[t] = i < n ? x[i] : 0;
  __gpu_sync_threads();
  for (unsigned half = __gpu_num_threads_x() >> 1; half > 0; half >>= 1) {
    if (t < half) partial[t] += partial[t + half];
    __gpu_sync_threads();
  }
  if (t == 0) sums[__gpu_block_id_x()] = partial[0];
}

__gpu_kernel void product(int n, const float *a, const float *b, float *c) {
  SHARED(float, tileA, 256);
  SHARED(float, tileB, 256);
  int x = __gpu_thread_id_x(), y = __gpu_thread_id_y(), column = GLOBAL_X, row = GLOBAL_Y;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    tileA[y * 16 + x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    tileB[y * 16 + x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __gpu_sync_threads();
    for (int k = 0; k < 16; k++) sum += tileA[y * 16 + k] * tileB[k * 16 + x];
    __gpu_sync_threads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}`;

const kernels = {
  saxpy: kernel(['f32', input('f32'), inout('f32')], (thread, a, x, y) => {
    const i = thread.globalId.x;
    if (i < y.length) y[i] += a * x[i];
  }),
  stencil: kernel(['i32', 'i32', input('f32'), output('f32')], (thread, width, height, source, result) => {
    const { x, y } = thread.globalId;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    const i = y * width + x;
    result[i] = 0.2 * (source[i] + source[i - 1] + source[i + 1] + source[i - width] + source[i + width]);
  }),
  histogram: kernel([input('u8'), inout('u32')], (thread, bytes, bins) => {
    const i = thread.globalId.x;
    if (i < bytes.length) thread.atomicAdd(bins, bytes[i], 1);
  }),
  reduction: kernel([input('f32'), output('f32')], (thread, x, sums) => {
    const partial = thread.shared('f32', 256);
    const i = thread.globalId.x;
    const t = thread.localId.x;
    partial[t] = i < x.length ? x[i] : 0;
    thread.barrier();
    for (let half = thread.groupSize.x >> 1; half > 0; half >>= 1) {
      if (t < half) partial[t] += partial[t + half];
      thread.barrier();
    }
    if (t === 0) sums[thread.groupId.x] = partial[0];
  }),
  product: kernel(['i32', input('f32'), input('f32'), output('f32')], (thread, n, a, b, c) => {
    const tileA = thread.shared('f32', 256);
    const tileB = thread.shared('f32', 256);
    const { x, y } = thread.localId;
    const { x: column, y: row } = thread.globalId;
    let sum = 0;
    for (let start = 0; start < n; start += 16) {
      tileA[y * 16 + x] = row < n && start + x < n ? a[row * n + start + x] : 0;
      tileB[y * 16 + x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
      thread.barrier();
      for (let k = 0; k < 16; k++) sum += tileA[y * 16 + k] * tileB[k * 16 + x];
      thread.barrier();
    }
    if (row < n && column < n) c[row * n + column] = sum;
  }),
};

/** Each job's `length` goes only to the C twin, which cannot ask its arrays. Its last argument is its result. */
function jobsOn(device, owned) {
  const keep = (array) => (owned.push(array), array);
  const count = 1 << 22;
  // Small whole numbers keep every sum exact, so the twins' results must be equal though C may fuse operations.
  const floats = (length) => keep(device.from(Float32Array.from({ length }, (_, index) => (index * 7) % 13)));
  const bytes = keep(
    device.from(Uint8Array.from({ length: count }, (_, index) => Math.imul(index, 0x9e3779b1) >>> 24)),
  );
  const line = { threads: count, groupSize: 256 };
  const square = (side) => ({ threads: [side, side], groupSize: [16, 16] });
  const [x, matrix] = [floats(count), floats(512 * 512)];
  const zeros = (type, length) => keep(device.alloc(type, length));
  return [
    { name: 'saxpy', title: 'saxpy, 4M', length: count, args: [2, x, zeros('f32', count)], size: line },
    { name: 'stencil', title: 'stencil, 2048x2048', args: [2048, 2048, x, zeros('f32', count)], size: square(2048) },
    { name: 'histogram', title: 'histogram, 4M', length: count, args: [bytes, zeros('u32', 256)], size: line },
    { name: 'reduction', title: 'tree reduction, 4M', length: count, args: [x, zeros('f32', count / 256)], size: line },
    {
      name: 'product',
      title: 'tiled matrix product, 512x512',
      args: [512, matrix, matrix, zeros('f32', 512 * 512)],
      size: square(512),
    },
  ];
}

/** Times each kernel and its twin in turn, from the launch to the end of the wait. */
async function compareWithC() {
  const device = getDevice();
  const twins = await compile(device, TWINS);
  const queue = device.createQueue();
  const owned = [twins, queue];
  const rows = [];
  try {
    for (const { name, title, length, args, size } of jobsOn(device, owned)) {
      const sides = [
        { kernel: await kernels[name].compile(device), args },
        { kernel: twins.kernel(name), args: length === undefined ? args : [length, ...args] },
      ];
      const [ours, theirs] = sides.map((side) => {
        queue.fill(args.at(-1), 0).launch(side.kernel, side.args, size).sync();
        return Buffer.from(args.at(-1).read().buffer);
      });
      if (!ours.equals(theirs))
        throw new Error(`${title}: the TypeScript kernel and its C twin give different results`);
      const jobs = sides.map((side) => () => timed(() => queue.launch(side.kernel, side.args, size).sync()));
      rows.push({ job: `TypeScript ${title}`, unit: 'ms', target: TARGET, ...(await interleave(SAMPLES, ...jobs)) });
    }
  } finally {
    for (const resource of owned) resource.dispose();
  }
  return rows;
}

module.exports = { compareWithC };
