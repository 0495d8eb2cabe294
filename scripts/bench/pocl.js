// The emulator's speed beside PoCL's, on the same kernels, in turns. It needs the build in dist/.
const { fork } = require('node:child_process');
const { join } = require('node:path');
const { interleave } = require('./measure');
const { JOBS } = require('./pocl-jobs');

const SAMPLES = 21;

function startSide(name) {
  const env = { ...process.env, LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '0', LLVM_OFFLOAD_TRACE: '' };
  const child = fork(join(__dirname, 'pocl-side.js'), [name], { env, execArgv: [] });
  const ended = new Promise((resolve) => child.once('exit', (code, signal) => resolve(signal ?? code)));
  const answer = () =>
    new Promise((resolve, reject) => {
      child.once('message', resolve);
      ended.then((how) => reject(new Error(`the ${name} side of the comparison ended with ${how}`)));
    });
  return {
    answer,
    ask(index, wants) {
      child.send({ index, wants });
      return answer();
    },
    stop: () => child.kill(),
  };
}

/** A row for each job, with `target` the greatest allowed ratio of ours to PoCL's; or why there are none. */
async function compareWithPocl() {
  const [pocl, emulator] = [startSide('pocl'), startSide('emulator')];
  try {
    const [hasPocl] = await Promise.all([pocl.answer(), emulator.answer()]);
    if (!hasPocl) return { skipped: 'PoCL is not installed (Debian: apt install pocl-opencl-icd ocl-icd-libopencl1)' };
    const rows = [];
    for (const [index, { job, target }] of JOBS.entries()) {
      const samples = await interleave(SAMPLES, ...[emulator, pocl].map((side) => () => side.ask(index, 'sample')));
      if ((await emulator.ask(index, 'digest')) !== (await pocl.ask(index, 'digest'))) {
        throw new Error(`${job}: the emulator and PoCL computed different results`);
      }
      rows.push({ job, unit: 'ms', target, ...samples });
    }
    return rows;
  } finally {
    pocl.stop();
    emulator.stop();
  }
}

module.exports = { compareWithPocl };
