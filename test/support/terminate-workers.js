// node test/support/terminate-workers.js COUNT [JOB...]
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
};

async function work(job) {
  // Loading a library is a window that docs/errors.md names.
  if (job === 'openmp') await JOBS.openmp();
  parentPort.postMessage('ready');
  for (;;) await JOBS[job]();
}

async function terminate(count, jobs) {
  for (let round = 0; round < count; round++) {
    const worker = new Worker(__filename, { workerData: jobs[round % jobs.length] });
    await once(worker, 'message');
    // No particular moment is wanted, and the first rounds of each job come as early as they can.
    if (round >= count / 2) await sleep(Math.random() * 10);
    await worker.terminate();
  }
  for (const job of Object.values(JOBS)) await job();
  await queue.fill(array, 7).done();
  assert.deepEqual(array.read(), new Int32Array(64).fill(7));
  console.log(`alive after ${count}`);
}

const [count, ...named] = process.argv.slice(2);
void (isMainThread ? terminate(Number(count), named.length > 0 ? named : Object.keys(JOBS)) : work(workerData));
