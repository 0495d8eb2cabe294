// A jest suite for a kernel. It runs on every GPU of the machine, or else on the emulator.
const { compile, offload } = require('llvm-offload');
const { describeEachDevice, failOnLeaks, guarded, matchers } = require('llvm-offload/testing');

expect.extend(matchers);

const SOURCE = `#include <gpuintrin.h>
__gpu_kernel void normalize(unsigned n, float mean, float deviation, float *values) {
  unsigned i = __gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x();
  if (i < n) values[i] = (values[i] - mean) / deviation;
}`;

describeEachDevice('normalize', (device) => {
  let program;
  beforeAll(async () => {
    program = await compile(device, SOURCE);
  }, 60_000);
  afterAll(() => program.dispose());
  failOnLeaks();

  it('agrees with JavaScript to within one unit in the last place', async () => {
    const values = Float32Array.from({ length: 1000 }, (_, index) => index);
    const expected = Array.from(values, (value) => (value - 500) / 3);
    await offload(program.kernel('normalize'), [values.length, 500, 3, values], { threads: values.length });
    expect(values).toMatchArray(expected, { ulps: 1 });
  });

  it.each([1, 255, 257])('stays inside an array of %d, which is no multiple of the group', async (length) => {
    const guard = guarded(device, new Float32Array(length).fill(5));
    await offload(program.kernel('normalize'), [length, 1, 2, guard.array], { threads: length, groupSize: 256 });
    expect(guard.array).toMatchArray(new Array(length).fill(2));
    guard.check();
    guard.dispose();
  });
});
