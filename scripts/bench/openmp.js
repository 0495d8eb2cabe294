// The mapping table beside C, and what the helper threads cost while they have nothing to do.
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const openmp = require('llvm-offload/openmp');
const { openLibrary } = require('../../dist/bindings/native');
const { installationFor } = require('../../dist/bindings/runtimes');
const { runToolSync } = require('../../dist/lib/toolkit/toolchain/tools');
const { interleave, timed } = require('./measure');

const PAIRS = 1000;
const IDLE_MILLISECONDS = 200;

function loadEnterAndExit() {
  const folder = mkdtempSync(join(tmpdir(), 'llvm-offload-bench-'));
  const output = join(folder, 'openmp.so');
  const inputs = [join(__dirname, 'openmp.c'), installationFor('libomptarget').libomptarget];
  runToolSync('clang', ['-O2', '-fPIC', '-shared', '-fuse-ld=lld', ...inputs, '-o', output]);
  const job = openLibrary(output).bind('double enterAndExit(void *, int64_t, int, int)');
  rmSync(folder, { recursive: true });
  return job;
}

async function compareMapping() {
  const device = openmp.defaultDevice();
  const enterAndExit = loadEnterAndExit();
  const array = new Float32Array(256);
  const ours = () => {
    for (let index = 0; index < PAIRS; index++) {
      openmp.enterData({ to: [array] });
      openmp.exitData({ from: [array] });
    }
  };
  // The milliseconds of a thousand pairs, halved, are the microseconds of one call.
  const measure = () =>
    interleave(
      60,
      async () => (await timed(ours)) / 2,
      () => enterAndExit(array, array.byteLength, device, PAIRS) / 2,
    );
  const row = (job, samples) => ({
    job: `enterData or exitData of 1 KiB ${job}`,
    unit: 'µs',
    targetOver: 2,
    ...samples,
  });
  const absent = row('that allocates, copies and frees', await measure());
  const present = row('that is present', await openmp.targetData({ to: [array] }, measure));
  return [absent, present];
}

async function compareIdling() {
  const array = openmp.alloc('u8', 8);
  const options = { depend: [openmp.depobj('inout', array)] };
  const samples = { ours: [], baseline: [] };
  for (let round = 0; round < 5; round++) {
    openmp.task(() => sleep(IDLE_MILLISECONDS), options);
    for (let index = 0; index < 100; index++) openmp.memsetAsync(array, 0, options);
    const before = process.cpuUsage();
    samples.baseline.push(await timed(openmp.taskwait));
    const { user, system } = process.cpuUsage(before);
    samples.ours.push((user + system) / 1000);
  }
  array.dispose();
  return { job: 'CPU time while copies wait for a task, beside the time waited', unit: 'ms', target: 0.1, ...samples };
}

async function compareOpenMP() {
  return [...(await compareMapping()), await compareIdling()];
}

module.exports = { compareOpenMP };
