// Kernels that the emulator runs from PTX, beside the same kernels from their source.
const { isDeepStrictEqual } = require('node:util');
const { compileImage, getDevice } = require('llvm-offload');
const { interleave, timed } = require('./measure');
const { C_SOURCE, JOBS } = require('./pocl-jobs');

const SAMPLES = 15;
const BUILDS = [{ target: 'sm_90', format: 'ptx' }, { target: 'emulator' }];

/** A row for each of the kernels that PoCL is compared on. */
async function comparePtxWithSource() {
  const device = getDevice();
  const images = await Promise.all(BUILDS.map((options) => compileImage(C_SOURCE, options)));
  const [programs, queue, rows] = [images.map((image) => device.loadProgram(image)), device.createQueue(), []];
  for (const { job, kernel, scalars, arrays, threads, groupSize } of JOBS) {
    const sides = programs.map((program) => {
      const own = arrays().map((array) => device.from(array));
      const args = [...scalars.map(([value]) => value), ...own];
      return { own, run: () => queue.launch(program.kernel(kernel), args, { threads, groupSize }).sync() };
    });
    const samples = await interleave(
      SAMPLES,
      () => timed(sides[0].run),
      () => timed(sides[1].run),
    );
    const [fromPtx, fromSource] = sides.map(({ own }) => own.at(-1).read());
    if (!isDeepStrictEqual(fromPtx, fromSource)) throw new Error(`${job}: PTX and source computed different results`);
    for (const array of sides.flatMap(({ own }) => own)) array.dispose();
    rows.push({ job, unit: 'ms', target: 3, ...samples });
  }
  for (const each of [queue, ...programs]) each.dispose();
  return rows;
}

module.exports = { comparePtxWithSource };
