// node test/support/terminate-workers.js SEED COUNT [JOB...]
// Terminates Workers at random moments of their work, and then checks that the main thread can still work.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { isMainThread, parentPort, Worker, workerData } = require('node:worker_threads');
const { getDevice } = require('llvm-offload');
const openmp = require('llvm-offload/openmp');

const device = getDevice();
const queue = device.createQueue();
const array = device.alloc('i32', 64);

const JOBS = {
  record: () => queue.fill(array, 1).record().done(),
  copy: () => queue.copy(array, new Int32Array(64)).done(),
  register: () => device.register(new Uint8Array(4096)),
  openmp: () => openmp.memcpyAsync(array, new Int32Array(64), { depend: [openmp.depobj('inout', array)] }),
  data: () => queue.copy(array, device.allocHost('i32', 64).data).done(),
  // With no wait in it, this one is nearly always interrupted inside a native call.
  views: () => {
    const pinned = device.allocHost('i32', 64);
    pinned.data.fill(1);
    pinned.dispose();
  },
};

async function work(job) {
  // koffi itself aborts if it is interrupted while it declares a library's functions.
  if (job === 'openmp') await JOBS.openmp();
  parentPort.postMessage('ready');
  for (;;) await JOBS[job]();
}

async function terminate(seed, count, jobs) {
  const fc = require('fast-check');
  const delays = fc.sample(fc.noBias(fc.nat(10)), { seed, numRuns: count });
  for (const [round, milliseconds] of delays.entries()) {
    const worker = new Worker(__filename, { workerData: jobs[round % jobs.length] });
    await once(worker, 'message');
    // The first rounds of each job come as early as they can.
    if (round >= count / 2) await sleep(milliseconds);
    await worker.terminate();
  }
  for (const job of Object.values(JOBS)) await job();
  await queue.fill(array, 7).done();
  assert.deepEqual(array.read(), new Int32Array(64).fill(7));
  console.log(`alive after ${count}`);
}

const [seed, count, ...named] = process.argv.slice(2);
const jobs = named.length > 0 ? named : Object.keys(JOBS);
void (isMainThread ? terminate(Number(seed), Number(count), jobs) : work(workerData));
