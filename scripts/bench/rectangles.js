// Rectangles of short rows beside libomptarget's own routine, and how long a large copy holds the event loop up.
const { getDevice } = require('llvm-offload');
const openmp = require('llvm-offload/openmp');
const { emulatorCounters } = require('../../dist/bindings/emulator');
const { loadLibomptarget } = require('../../dist/bindings/openmp');
const { interleave, timed } = require('./measure');

const SIDE = 256;
const GRID = [SIDE, SIDE, SIDE];
const MOST_DRIVER_CALLS = 64;

function driverCalls(job) {
  const before = emulatorCounters();
  job();
  const after = emulatorCounters();
  return after.copyCalls + after.launches - before.copyCalls - before.launches;
}

/** The longest time between two turns of the event loop while `job` runs. */
async function longestPause(job) {
  let [longest, last, isOver] = [0, performance.now(), false];
  const running = job().then(() => (isOver = true));
  while (!isOver) {
    await new Promise(setImmediate);
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  }
  await running;
  return longest;
}

async function compareRectangles() {
  const device = getDevice();
  const queue = device.createQueue();
  const host = new Float32Array(4 * SIDE ** 3).fill(1);
  const array = device.from(host);
  const number = openmp.deviceNum(device);
  const { routines } = loadLibomptarget();
  const numbers = [number, routines.omp_get_num_devices()];
  /** The same copy through our `memcpyRect`, and as one call of the C routine. */
  const jobs = (volume, dimensions, upload) => {
    const [to, from] = upload ? [array, host] : [host, array];
    const rect = { volume, dstDimensions: dimensions, srcDimensions: dimensions };
    const zeros = volume.map(() => 0);
    const lists = [volume, zeros, zeros, dimensions, dimensions].map((list) => BigUint64Array.from(list, BigInt));
    const args = [to.address ?? to, from.address ?? from, 4, volume.length, ...lists];
    const devices = upload ? numbers : numbers.toReversed();
    return [() => openmp.memcpyRect(to, from, rect), () => routines.omp_target_memcpy_rect(...args, ...devices)];
  };

  const rows = [];
  for (const upload of [true, false]) {
    for (const [name, target, rounds, volume, dimensions] of [
      ['a column of 262,144 floats, 128 bytes apart', 1 / 20, 7, [262_144, 1], [262_144, 32]],
      ["a 256³ grid's contiguous face", 1.05, 200, [1, SIDE, SIDE], GRID],
      ["a 256³ grid's face of rows", 1.05, 200, [SIDE, 1, SIDE], GRID],
      ["a 256³ grid's face of single elements", 1 / 20, 15, [SIDE, SIDE, 1], GRID],
    ]) {
      const [ours, inC] = jobs(volume, dimensions, upload).map((job) => () => timed(job));
      const job = `${name}, ${upload ? 'to' : 'from'} the device`;
      rows.push({ job, unit: 'ms', target, ...(await interleave(rounds, ours, inC)) });
    }
  }
  if (device.emulated) {
    const [ours, baseline] = jobs([16_384, 1023], [16_384, 1024], true).map((job) => [driverCalls(job)]);
    const job = 'driver calls for 64 MiB in rows just under 4 KiB';
    rows.push({ job, unit: 'calls', target: MOST_DRIVER_CALLS / baseline[0], ours, baseline });
  }
  const idle = () => new Promise((resolve) => setTimeout(resolve, 30));
  for (const [way, to, from] of [
    ['to', array, host],
    ['from', host, array],
  ]) {
    const pauses = await interleave(
      10,
      () => longestPause(() => queue.copy(to, from).done()),
      () => longestPause(idle),
    );
    const job = `longest pause of the event loop, 256 MiB ${way} the device, beside an idle loop`;
    rows.push({ job, unit: 'ms', targetOver: 3, ...pauses });
  }
  array.dispose();
  return rows;
}

module.exports = { compareRectangles };
