// The cost of one operation with ten times the usual number of things alive, beside its cost with the usual number.
const openmp = require('llvm-offload/openmp');
const { prepare } = require('./against-c');
const { interleave, timed } = require('./measure');

/** Ten times the things fit the processor's caches less well. A cost that grew with their number would be near 10. */
const FLAT = 1.5;
const USUAL = 4000;

async function compareScaling() {
  const { device, program, queue } = await prepare();
  const saxpy = program.kernel('saxpy');
  const launch = (array) => queue.launch(saxpy, [0, 2, array, array], { threads: 1 });
  const make = (count, makeOne) => Array.from({ length: count }, (_, index) => makeOne(index));
  /** The microseconds that `job` takes for each of `count` operations. */
  const each = async (count, job) => {
    // Collecting what was made beforehand is no cost of the operations.
    globalThis.gc?.();
    return ((await timed(job)) * 1000) / count;
  };
  const whole = device.alloc('f32', 10 * USUAL);
  const jobs = {
    'launch and wait: 40,000 pending beside 4,000': (count) =>
      each(count, () => (queue.call(() => {}), Promise.all(make(count, () => launch(whole).done())))),
    'launch on a view: 40,000 pending views beside 4,000': (count) => {
      const views = make(count, (index) => whole.subarray(index, index + 1));
      return each(count, () => (queue.call(() => {}), views.forEach(launch), queue.done()));
    },
    '`memcpyAsync` in a chain: 40,000 pending beside 4,000': (count) => {
      const [depend, value] = [[openmp.depobj('inout', whole)], new Float32Array(1)];
      const copy = (index) => openmp.memcpyAsync(whole.subarray(index, index + 1), value, { depend });
      return each(count, () => (openmp.task(() => {}, { depend }), make(count, copy), openmp.taskwait()));
    },
    'allocate and dispose: 40,000 live arrays beside 4,000': async (count) => {
      const live = make(count, () => device.alloc('f32', 16));
      const cost = await each(count, () => live.forEach(() => device.alloc('f32', 16).dispose()));
      for (const array of live) array.dispose();
      return cost;
    },
  };
  const rows = [];
  for (const [job, cost] of Object.entries(jobs)) {
    const samples = await interleave(
      7,
      () => cost(10 * USUAL),
      () => cost(USUAL),
    );
    rows.push({ job, unit: 'µs', target: FLAT, ...samples });
  }
  return rows;
}

module.exports = { compareScaling };
