// Finds the fastest tile size for a matrix product on this device. Each size is compiled once, and then cached.
import assert from 'node:assert/strict';
import { compile, getDevice, input, output } from 'llvm-offload';

const SOURCE = `
__global__ void multiply(int n, const float *a, const float *b, float *product) {
  __shared__ float tileA[TILE][TILE], tileB[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    tileA[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    tileB[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += tileA[y][k] * tileB[k][x];
    __syncthreads();
  }
  if (row < n && column < n) product[row * n + column] = sum;
}`;

const N = 200;
const RUNS = 5;
const device = getDevice();

// Small whole numbers, so that every order of adding gives the same floats.
const [hostA, hostB] = [7, 5].map((period) => Float32Array.from({ length: N * N }, (_, index) => index % period));
const expected = hostA.map((_, index) => {
  const [rowStart, column] = [index - (index % N), index % N];
  return hostA.subarray(rowStart, rowStart + N).reduce((sum, value, k) => sum + value * hostB[k * N + column], 0);
});

using queue = device.createQueue();
using a = device.from(hostA);
using b = device.from(hostB);
using product = device.alloc('f32', N * N);

async function measure(tile: number): Promise<number> {
  using program = await compile(device, SOURCE, { language: 'cuda', defines: { TILE: tile } });
  const multiply = program.kernel('multiply', ['i32', input('f32'), input('f32'), output('f32')]);
  const launch = () => queue.launch(multiply, [N, a, b, product], { threads: [N, N], groupSize: [tile, tile] });
  queue.fill(product, NaN);
  using start = launch().record();
  for (let run = 0; run < RUNS; run++) launch();
  using end = queue.record();
  await end.done();
  assert.deepEqual(product.read(), expected);
  return end.millisecondsSince(start) / RUNS;
}

const times: { tile: number; milliseconds: number }[] = [];
for (const tile of [4, 8, 16, 32]) times.push({ tile, milliseconds: await measure(tile) });
for (const { tile, milliseconds } of times) console.log(`Tiles of ${tile}: right, in ${milliseconds.toFixed(4)} ms`);
const [best] = times.sort((first, second) => first.milliseconds - second.milliseconds);
console.log(`Fastest on ${device.name}: ${best.tile}`);
