// Kernels in TypeScript, each beside the same kernel written by hand in C.
const { compile, getDevice, helper, inout, input, kernel, output, pack, struct } = require('llvm-offload');
const { interleave, timed } = require('./measure');

const TARGET = 1.3;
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
}

static const float WEIGHTS[5] = {1, 4, 6, 4, 1};
__gpu_kernel void table(unsigned n, const float *x, float *y) {
  unsigned i = GLOBAL_X;
  if (i + 4 >= n) return;
  float sum = 0;
  for (int k = 0; k < 5; k++) sum += WEIGHTS[k] * x[i + k];
  y[i] = sum;
}

typedef struct { float x, y, z; } Vector;
typedef struct { Vector position, velocity; } Body;
__gpu_kernel void structs(unsigned n, float step, const Body *from, Body *to) {
  unsigned i = GLOBAL_X;
  if (i >= n) return;
  Vector p = from[i].position, v = from[i].velocity;
  to[i] = (Body){{p.x + step * v.x, p.y + step * v.y, p.z + step * v.z}, v};
}

__gpu_kernel void privateArray(unsigned n, const unsigned char *bytes, unsigned *y) {
  unsigned i = GLOBAL_X, counts[16] = {};
  if (i >= n / 16) return;
  for (int k = 0; k < 16; k++) counts[bytes[i * 16 + k] & 15]++;
  y[i] = counts[i & 15];
}

__gpu_kernel void halves(unsigned n, float a, const _Float16 *x, _Float16 *y) {
  unsigned i = GLOBAL_X;
  if (i < n) y[i] += a * x[i];
}

__gpu_kernel void warps(unsigned n, const float *x, unsigned *y) {
  unsigned i = GLOBAL_X, lane = __gpu_lane_id();
  float sum = i < n ? x[i] : 0;
  for (unsigned mask = 16; mask > 0; mask >>= 1) sum += __gpu_shuffle_idx_f32(~0ul >> (64 - __gpu_num_lanes()), lane ^ mask, sum, __gpu_num_lanes());
  if (lane % 32 == 0) y[i / 32] = __builtin_bit_cast(unsigned, sum);
}`;

const WEIGHTS = Float32Array.of(1, 4, 6, 4, 1);
const Vector = struct({ x: 'f32', y: 'f32', z: 'f32' });
const Body = struct({ position: Vector, velocity: Vector });
const advanced = (p, v, step) => ({ x: p.x + step * v.x, y: p.y + step * v.y, z: p.z + step * v.z });
const weighted = helper(
  (x, first) => {
    let sum = 0;
    for (let k = 0; k < WEIGHTS.length; k++) sum += WEIGHTS[k] * x[first + k];
    return sum;
  },
  { uses: () => [WEIGHTS] },
);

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
  table: kernel(
    [input('f32'), output('f32')],
    (thread, x, y) => {
      const i = thread.globalId.x;
      if (i + 4 < x.length) y[i] = weighted(x, i);
    },
    { uses: () => [weighted] },
  ),
  structs: kernel(
    ['f32', input(Body), output(Body)],
    (thread, step, from, to) => {
      const i = thread.globalId.x;
      if (i >= from.length) return;
      const { position, velocity } = from[i];
      to[i] = { position: advanced(position, velocity, step), velocity };
    },
    { uses: () => [advanced] },
  ),
  privateArray: kernel([input('u8'), output('u32')], (thread, bytes, y) => {
    const [i, counts] = [thread.globalId.x, thread.array('u32', 16)];
    if (i >= y.length) return;
    for (let k = 0; k < 16; k++) counts[bytes[i * 16 + k] & 15]++;
    y[i] = counts[i & 15];
  }),
  halves: kernel(['f32', input('f16'), inout('f16')], (thread, a, x, y) => {
    const i = thread.globalId.x;
    if (i < y.length) y[i] += a * x[i];
  }),
  warps: kernel([input('f32'), output('u32')], (thread, x, y) => {
    const i = thread.globalId.x;
    let sum = i < x.length ? x[i] : 0;
    for (let mask = 16; mask > 0; mask >>= 1) sum += thread.shuffleXor(sum, mask);
    if (thread.laneId === 0) y[i >>> 5] = thread.floatBits(sum);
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
  const part = (divisor) => ({ ...line, threads: count / divisor });
  const halves = zeros('f16', count);
  halves.write(pack('f16', x.read()));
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
    { name: 'table', title: 'helper with a table, 4M', length: count, args: [x, zeros('f32', count)], size: line },
    {
      name: 'structs',
      title: 'records and structs, 512K',
      length: count / 8,
      args: [2, keep(device.wrap(x.address, Body, count / 8)), zeros(Body, count / 8)],
      size: part(8),
    },
    {
      name: 'privateArray',
      title: 'private array, 256K',
      length: count,
      args: [bytes, zeros('u32', count / 16)],
      size: part(16),
    },
    { name: 'halves', title: 'saxpy in halves, 4M', length: count, args: [2, halves, zeros('f16', count)], size: line },
    {
      name: 'warps',
      title: 'warp sums, 256K',
      length: count,
      args: [x, zeros('u32', count / 16 / 32)],
      size: part(16),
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
        const result = device.wrap(args.at(-1).address, 'u8', args.at(-1).byteLength);
        queue.fill(result, 0).launch(side.kernel, side.args, size).sync();
        return Buffer.from(result.read().buffer);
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
