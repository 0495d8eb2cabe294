// Cooperative groups, and the warp's matrix functions.
import { compileImage, offload, pack } from '../../lib';
import { readImage } from '../../lib/image';
import { evaluate } from '../support/child';
import { itIf } from '../support/kernels';
import { expectValues, kernelFor } from './expressions';
import { compileCuda, USES_NVCC } from './nvcc';

const sum = (first, last) => ((first + last) * (last - first + 1)) / 2;
const startOf = (t, size) => t - (t % size);

/** The threads of `t`'s warp that pass the test, in a group of 128. */
const lanesWith = (t, test) => Array.from({ length: 32 }, (_, lane) => startOf(t, 32) + lane).filter(test);
const total = (values) => values.reduce((a, b) => a + b, 0);

const GROUPS = `out += 4096 * blockIdx.x;
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  auto warp = cg::tiled_partition<32>(block);
  auto wide = cg::tiled_partition<64>(block);
  auto third = cg::labeled_partition(warp, t % 3);`;

const EXPRESSIONS = {
  'block.size() + block.thread_rank() + block.group_dim().x + block.group_index().x': (t) => 256 + t,
  'cg::this_grid().thread_rank() + cg::this_grid().size()': (t) => 128 + t,
  // NVIDIA's header needs a cooperative launch even for a grid of one block.
  ...(USES_NVCC ? {} : { '(cg::sync(cg::this_grid()), 1)': () => 1 }),
  'tile.thread_rank() + 10 * tile.meta_group_rank() + 1000 * tile.meta_group_size()': (t) =>
    (t % 8) + 10 * (t >> 3) + 16000,
  'cg::tiled_partition<4>(warp).meta_group_rank()': (t) => (t % 32) >> 2,
  'tile.shfl(t / 3.0, 2)': (t) => (startOf(t, 8) + 2) / 3,
  'tile.shfl_down(make_int3(0, 0, t), 3).z': (t) => (t % 8 < 5 ? t + 3 : t),
  'tile.shfl_up((char)t, 1) + tile.shfl_xor(t, 4)': (t) => (t % 8 ? t - 1 : t) + (t ^ 4),
  'tile.ballot(t % 8 < 2 || t == 15) + 1000 * tile.any(t == 9) + 2000 * tile.all(t != 9)': (t) =>
    t >> 3 === 1 ? 1131 : 2003,
  'tile.match_any(t / 2)': (t) => 3 << (t & 6),
  'cg::reduce(warp, t * 0.5f, cg::plus<float>())': (t) => sum(t & ~31, t | 31) / 2,
  'cg::reduce(tile, t, cg::greater<int>()) + 1000 * cg::reduce(tile, t, cg::less<int>())': (t) =>
    (t | 7) + 1000 * (t & ~7),
  'cg::inclusive_scan(tile, t)': (t) => sum(t & ~7, t),
  'cg::exclusive_scan(warp, t, [](int a, int b) { return a + b; })': (t) => sum(t & ~31, t - 1) + 0,
  'third.size() + 100 * third.thread_rank() + 10000 * third.meta_group_size()': (t) => {
    const lanes = lanesWith(t, (other) => other % 3 === t % 3);
    return lanes.length + 100 * lanes.indexOf(t) + 30000;
  },
  'cg::reduce(third, t, cg::plus<int>())': (t) => total(lanesWith(t, (other) => other % 3 === t % 3)),
  'third.shfl_down(t, 2) + 1000 * third.ballot(third.thread_rank() < 3)': (t) => (t % 32 < 26 ? t + 6 : t) + 7000,
  'cg::exclusive_scan(cg::binary_partition(warp, t & 1), 1)': (t) => (t % 32) >> 1,
  'cg::tiled_partition(third, 4).shfl(t, 0)': (t) => t - 3 * (Math.floor((t % 32) / 3) % 4),
  '({ int value = 0; if (t % 4 == 1) value = cg::coalesced_threads().shfl(t, 2); value; })': (t) =>
    t % 4 === 1 ? startOf(t, 32) + 9 : 0,
  'cg::reduce(wide, t, cg::plus<int>()) + wide.thread_rank()': (t) => sum(t & 64, t | 63) + (t % 64),
  'cg::inclusive_scan(wide, t)': (t) => sum(t & 64, t),
  'cg::exclusive_scan(wide, 1.0) + 100 * wide.shfl(t, 40) + 0.5 * wide.any(t == 100)': (t) =>
    (t % 64) + (t < 64 ? 4000 : 10400.5),
  '({ __shared__ int cells[128]; cells[t] = t; rotate(block, cells) + 1000 * rotate(cg::tiled_partition(block, 16), cells + (t & ~15)); })':
    (t) => ((t + 1) % 128) + 1000 * (startOf(t, 16) + ((t + 1) % 16)),
  '({ __shared__ int from[128], to[128]; from[t] = t; block.sync(); cg::memcpy_async(block, to, from, sizeof to); cg::wait(block); to[127 - t]; })':
    (t) => 127 - t,
};

const SOURCE = `
  #include <cooperative_groups.h>
  #include <cooperative_groups/memcpy_async.h>
  #include <cooperative_groups/reduce.h>
  #include <cooperative_groups/scan.h>
  #include <mma.h>
  namespace cg = cooperative_groups;
  using namespace nvcuda;

  __device__ int rotate(cg::thread_group group, const int *cells) {
    group.sync();
    return cells[(group.thread_rank() + 1) % group.size()];
  }
  ${kernelFor('groups', EXPRESSIONS, GROUPS)}

  template <class Layout, class Sum> __global__ void multiply(const half *a, const half *b, const float *c, float *d) {
    __shared__ __align__(32) Sum shared[256];
    for (int i = threadIdx.x; i < 256; i += 32) shared[i] = c[i];
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> first;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, Layout> second;
    wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sum;
    wmma::load_matrix_sync(first, a, 24);
    wmma::load_matrix_sync(second, b, 16);
    wmma::load_matrix_sync(sum, shared, 16, wmma::mem_row_major);
    wmma::mma_sync(sum, first, second, sum);
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] += Sum(1);
    wmma::store_matrix_sync(shared, sum, 16, wmma::mem_col_major);
    for (int i = threadIdx.x; i < 256; i += 32) d[i] = shared[i];
  }
  template __global__ void multiply<wmma::row_major, float>(const half *, const half *, const float *, float *);
  template __global__ void multiply<wmma::col_major, half>(const half *, const half *, const float *, float *);`;

describe('on the device', () => {
  let program;
  beforeAll(async () => void (program = await compileCuda(SOURCE)));
  afterAll(() => program?.dispose());

  it('blocks, tiles and coalesced groups give each thread its value', () =>
    expectValues(program, 'groups', EXPRESSIONS, 128));

  it.each([
    ['row_major, float', (k, column) => 16 * k + column],
    ['col_major, __half', (k, column) => 16 * column + k],
  ])('wmma multiplies with <%s>', async (types, positionInB) => {
    const numbers = (length, modulus) => Array.from({ length }, (_, index) => ((index * index + index) % modulus) - 5);
    const [a, b, c, d] = [numbers(16 * 24, 11), numbers(256, 13), numbers(256, 17), new Float32Array(256)];
    const args = [pack('f16', a), pack('f16', b), Float32Array.from(c), d];
    await offload(program.kernel(`multiply<nvcuda::wmma::${types}>`), args, { groups: 1, groupSize: 32 });
    const entry = (row, column) =>
      total(Array.from({ length: 16 }, (_, k) => a[24 * row + k] * b[positionInB(k, column)])) +
      c[16 * row + column] +
      1;
    expect([...d]).toEqual(c.map((_, index) => entry(index % 16, index >> 4)));
  });
});

itIf(!USES_NVCC, 'it is about our own header')(
  'the checker finds no fault in them, and a barrier across the grid fails by name',
  () => {
    const script = `const { compile, getDevice, offload } = require('llvm-offload');
    const program = await compile(getDevice(), ${JSON.stringify(SOURCE)}, { language: 'cuda' });
    const [halves, floats] = [new Uint16Array(384), new Float32Array(256)];
    await offload(program.kernel(program.kernelNames.at(-1)), [halves, halves, floats, floats.slice()], { groups: 1, groupSize: 32 });
    const run = (groups) => offload(program.kernel('groups'), [new Float64Array(8192)], { groups, groupSize: 128 });
    await run(1);
    return run(2).catch((error) => error.message);`;
    const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '1' };
    expect(evaluate(script, { env })).toContain('grid.sync() across several blocks needs a cooperative launch');
  },
);

it.each(['sm_75', 'gfx90a'])('all of that compiles for %s, with no toolkit', async (target) => {
  const image = await compileImage(`#undef __OFFLOAD_TOOLKIT\n${SOURCE}`, { target, language: 'cuda' });
  expect(readImage(image).kernels).toHaveLength(3);
});
