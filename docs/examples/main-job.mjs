// Uploads with omp_target_memcpy_async, runs a kernel with olLaunchKernel, and fetches a tile with
// omp_target_memcpy_rect_async. One depobj orders the three.
import assert from 'node:assert/strict';
import { compile, getDevice } from 'llvm-offload';
import * as openmp from 'llvm-offload/openmp';

const SIDE = 512;
const device = getDevice();
const program = await compile(
  device,
  `#include <gpuintrin.h>
  __gpu_kernel void scale(unsigned n, float factor, float *values) {
    unsigned i = __gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x();
    if (i < n) values[i] *= factor;
  }`,
);

const matrix = Float32Array.from({ length: SIDE * SIDE }, (_, index) => index);
const tile = new Float32Array(2 * 3);
const onDevice = openmp.alloc('f32', matrix.length, openmp.deviceNum(device));
const queue = device.createQueue();
const depend = [openmp.depobj('inout', onDevice)];

openmp.memcpyAsync(onDevice, matrix, { depend });
openmp.task(
  () => queue.launch(program.kernel('scale'), [matrix.length, 2, onDevice], { threads: matrix.length }).done(),
  {
    depend,
  },
);
openmp.memcpyRectAsync(
  tile,
  onDevice,
  { volume: [2, 3], dstDimensions: [2, 3], srcDimensions: [SIDE, SIDE], srcOffsets: [100, 200] },
  { depend },
);
await openmp.taskwait();

const expected = [100, 101].flatMap((row) => [200, 201, 202].map((column) => 2 * matrix[row * SIDE + column]));
assert.deepEqual([...tile], expected);
console.log(`${device.name}: the tile is ${tile.join(' ')}, as expected`);
