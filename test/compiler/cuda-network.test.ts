// A neural network's layers in the style of hand-written CUDA, under the checker, against plain JavaScript.
import { pack, unpack } from '../../lib';
import { evaluate } from '../support/child';

const [ROWS, WIDTH] = [3, 100];

const SOURCE = `
  #include <cooperative_groups.h>
  #include <cuda_bf16.h>
  namespace cg = cooperative_groups;

  template <class T> __global__ void layers(const T *in, float *softmax, T *normalized, int width) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int start = warp.meta_group_rank() * width, end = start + width;
    float most = -INFINITY, sum = 0, squares = 0, total = 0;
    for (int i = start + warp.thread_rank(); i < end; i += 32) {
      float x = __ldg(in + i);
      most = fmaxf(most, x), sum += x, squares += x * x;
    }
    most = cg::reduce(warp, most, cg::greater<float>());
    float mean = cg::reduce(warp, sum, cg::plus<float>()) / width;
    float scale = rsqrtf(cg::reduce(warp, squares, cg::plus<float>()) / width - mean * mean);
    for (int i = start + warp.thread_rank(); i < end; i += 32) total += softmax[i] = __expf((float)in[i] - most);
    for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(~0u, total, step);
    for (int i = start + warp.thread_rank(); i < end; i += 32) {
      softmax[i] /= total;
      normalized[i] = ((float)in[i] - mean) * scale;
    }
  }`;

it('softmax and layer norm of bfloat16 are right, and the checker reports nothing', () => {
  const bits = pack(
    'bf16',
    Array.from({ length: ROWS * WIDTH }, (_, index) => 2 * Math.sin(index * index)),
  );
  const script = `const { compile, getDevice, offload, pack, unpack } = require('llvm-offload');
    const name = 'layers<nv_bfloat16>', input = pack('bf16', [${unpack('bf16', bits)}]);
    const program = await compile(getDevice(), ${JSON.stringify(SOURCE)}, { language: 'cuda', kernels: [name] });
    const [softmax, normalized] = [new Float32Array(input.length), pack('bf16', Array(input.length).fill(0))];
    await offload(program.kernel(name), [input, softmax, normalized, ${WIDTH}], { groups: 1, groupSize: ${32 * ROWS} });
    return [[...softmax], [...unpack('bf16', normalized)]];`;
  const [softmax, normalized] = evaluate(script, { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '1' } });

  const values = [...unpack('bf16', bits)];
  const meanOf = (index, term) => {
    const start = index - (index % WIDTH);
    return values.slice(start, start + WIDTH).reduce((sum, x) => sum + term(x), 0) / WIDTH;
  };
  expect(softmax).toEqual(values.map((x, index) => expect.closeTo(Math.exp(x) / meanOf(index, Math.exp) / WIDTH, 6)));
  const errors = values.map((x, index) => {
    const mean = meanOf(index, (y) => y);
    return Math.abs(normalized[index] - (x - mean) / Math.sqrt(meanOf(index, (y) => (y - mean) ** 2)));
  });
  // Half a step of bfloat16 between 1 and 2, and a little for the floats.
  expect(Math.max(...errors)).toBeLessThan(2 ** -8 + 1e-5);
});
