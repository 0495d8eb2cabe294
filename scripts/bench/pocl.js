// The emulator's speed beside PoCL's on the same kernels, in turns. It needs the build in dist/.
const { fork } = require('node:child_process');
const { join } = require('node:path');
const { interleave, summarize } = require('./measure');
const { JOBS } = require('./pocl-jobs');

const SAMPLES = 15;

function startSide(name, extra) {
  const env = {
    ...process.env,
    LLVM_OFFLOAD_DEVICE: 'emulator',
    LLVM_OFFLOAD_CHECK: '0',
    LLVM_OFFLOAD_TRACE: '',
    ...extra,
  };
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

/** Times jobs on the emulator and on PoCL in turns, once they have given the same result. */
async function compareAll(env) {
  const [other, emulator] = [startSide('pocl', env), startSide('emulator')];
  try {
    const [isInstalled] = await Promise.all([other.answer(), emulator.answer()]);
    const rows = [];
    for (const each of isInstalled ? JOBS : []) {
      const index = JOBS.indexOf(each);
      if ((await emulator.ask(index, 'digest')) !== (await other.ask(index, 'digest'))) {
        throw new Error(`${each.job}: the emulator and PoCL computed different results`);
      }
      const samples = await interleave(SAMPLES, ...[emulator, other].map((side) => () => side.ask(index, 'sample')));
      rows.push({ job: each.job, unit: 'ms', ...samples });
    }
    return rows;
  } finally {
    other.stop();
    emulator.stop();
  }
}

/**
 * A row for each job beside the faster PoCL, or why there are none. Besides the system's PoCL, it tries the one under
 * POCL_PREFIX, such as an environment that `micromamba create -p FOLDER -c conda-forge pocl` made.
 */
async function compareWithPocl() {
  const { POCL_PREFIX: prefix } = process.env;
  const runs = [await compareAll()];
  if (prefix) runs.push(await compareAll({ OCL_ICD_VENDORS: join(prefix, 'etc', 'OpenCL', 'vendors') }));
  const [first, second = first] = runs.filter((rows) => rows.length > 0);
  if (!first) return { skipped: 'PoCL is not installed (Debian: apt install pocl-opencl-icd ocl-icd-libopencl1)' };
  const timeOf = ({ baseline }) => summarize(baseline).median;
  return first.map((row, index) => ({ ...(timeOf(row) <= timeOf(second[index]) ? row : second[index]), target: 1.25 }));
}

module.exports = { compareWithPocl };
