// A target region from compileOpenMP, beside the same loop launched as a kernel. Both work on memory of the device.
const { compileOpenMP } = require('llvm-offload');
const { prepare } = require('./against-c');
const { interleave, timed } = require('./measure');

const LENGTH = 4 * 2 ** 20;
const SOURCE = `
  void saxpy(int n, float a, const float *x, float *y) {
    #pragma omp target teams distribute parallel for is_device_ptr(x, y)
    for (int i = 0; i < n; i++) y[i] += a * x[i];
  }`;

async function compareRegions() {
  const { device, program, queue } = await prepare();
  let library;
  try {
    library = await compileOpenMP(SOURCE, { device });
  } catch (error) {
    if (!['OL_ERRC_HOST_TOOL_NOT_FOUND', 'OL_ERRC_UNSUPPORTED'].includes(error.code)) throw error;
    return { skipped: 'target regions cannot be built for this device' };
  }
  const [region, kernel] = [library.function('saxpy'), program.kernel('saxpy')];
  const arrays = [1, 2].map((value) => device.from(new Float32Array(LENGTH).fill(value)));
  const args = [LENGTH, 2, ...arrays];
  const samples = await interleave(
    200,
    () => timed(() => region(...args)),
    () => timed(() => queue.launch(kernel, args, { threads: LENGTH }).sync()),
  );
  arrays.forEach((array) => array.dispose());
  return [{ job: 'saxpy of 4M floats as a target region, beside a kernel', unit: 'ms', ...samples }];
}

module.exports = { compareRegions };
