// Each job through the public API and through baseline.c. A row's `target` is the greatest ratio allowed.
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { compile, getDevice, offload } = require('llvm-offload');
const openmp = require('llvm-offload/openmp');
const { bareLaunch, loadBaseline } = require('./baseline');
const { interleave, timed } = require('./measure');

/** Fewer than the pending launches at which a queue starts to defer them, so that the driver never blocks. */
const batchFor = (device) => (device.info.platform.backend === 'amdgpu' ? 75 : 500);
const MIB = 2 ** 20;

async function prepare() {
  const device = getDevice();
  const program = await compile(device, pathToFileURL(join(__dirname, 'kernels.c')));
  const queue = device.createQueue();
  const gate = device.allocHost('i32', 1);
  /** Runs `job` while a kernel keeps the queue from starting anything, so that only enqueueing is measured. */
  const held = (job) => {
    gate.data[0] = 0;
    queue.launch(program.kernel('hold'), [gate], { threads: 1 });
    try {
      return job();
    } finally {
      gate.data[0] = 1;
      queue.sync();
    }
  };
  return { device, program, queue, held };
}

async function compareLaunches() {
  const { device, program, queue, held } = await prepare();
  const c = loadBaseline(queue);
  const BATCH = batchFor(device);
  const [x, y] = [device.from(new Float32Array(1)), device.from(new Float32Array(1))];
  const saxpy = program.kernel('saxpy');
  const perLaunch = (milliseconds) => (milliseconds * 1000) / BATCH;
  const enqueueing = (step) => () =>
    held(() => {
      const began = performance.now();
      for (let index = 0; index < BATCH; index++) step();
      return perLaunch(performance.now() - began);
    });
  const launch = () => queue.launch(saxpy, [1, 2.5, x, y], { groups: 1, groupSize: 1 });
  const prepared = saxpy.prepare([1, 2.5, x, y], { groups: 1, groupSize: 1 });
  const bare = enqueueing(bareLaunch(queue, saxpy, x, y));
  const awaited = async () => {
    for (let index = 0; index < BATCH; index++) await launch().done();
  };
  const row = async (job, target, rounds, ours, baseline) => ({
    job,
    unit: 'µs',
    target,
    ...(await interleave(rounds, ours, baseline)),
  });
  return [
    await row('launch, beside a bare koffi call', 1.6, 300, enqueueing(launch), bare),
    await row(
      'prepared launch, beside a bare koffi call',
      1.25,
      300,
      enqueueing(() => queue.launch(prepared)),
      bare,
    ),
    await row(
      'launch and `await done()`, beside C',
      undefined,
      100,
      async () => perLaunch(await timed(awaited)),
      () => perLaunch(c.launchAndWait(saxpy.handle, x.address, y.address, BATCH)),
    ),
  ];
}

async function compareCopies() {
  const { device, program, queue } = await prepare();
  const c = loadBaseline(queue);
  const rows = [];
  const add = async (job, target, rounds, ours, baseline, family) =>
    rows.push({ job, family, unit: 'ms', target, ...(await interleave(rounds, () => timed(ours), baseline)) });

  const onDevice = device.from(new Float32Array(16 * MIB).fill(1));
  const pageable = new Float32Array(onDevice.length).fill(1);
  const pinned = device.allocHost('f32', onDevice.length);
  pinned.data.fill(1);
  for (const [memory, host, target] of [
    ['pinned', pinned, 1.05],
    ['ordinary', pageable, undefined],
  ]) {
    for (const upload of [true, false]) {
      const [to, from] = upload ? [onDevice, host] : [host, onDevice];
      const args = [to.address ?? to, from.address ?? from, onDevice.byteLength, upload];
      const [way, family] = [upload ? 'upload' : 'download', `copy 64 MiB of ${memory} memory, beside C`];
      await add(
        `queued ${way}`,
        target,
        100,
        () => queue.copy(to, from).done(),
        () => c.queuedCopy(...args),
        family,
      );
      await add(
        `OpenMP ${way}`,
        target,
        100,
        () => openmp.memcpyAsync(to, from),
        () => c.openmpCopy(...args),
        family,
      );
    }
  }

  // A download waits for the rectangles' kernel to be compiled.
  const column = { volume: [64, 1], dstDimensions: [64, 2], srcDimensions: [64, 2] };
  await queue.copyRect(pageable, onDevice, column).done();
  for (const [job, target, rounds, volume, dimensions] of [
    ['copy 512x512 whole rows of 4 floats, beside C', 1 / 50, 15, [512, 512, 4], [512, 512, 4]],
    ['copy a column of 262,144 floats, beside C', 1 / 20, 9, [262_144, 1], [262_144, 32]],
  ]) {
    const rect = { volume, dstDimensions: dimensions, srcDimensions: dimensions };
    const sizes = [volume, dimensions].map((list) => BigUint64Array.from(list, BigInt));
    await add(
      job,
      target,
      rounds,
      () => openmp.memcpyRectAsync(onDevice, pageable, rect),
      () => c.openmpRectangle(onDevice.address, pageable, volume.length, ...sizes),
    );
  }

  const [n, groupSize] = [4 * MIB, 256];
  const saxpy = program.kernel('saxpy');
  const [x, y] = [pageable.subarray(0, n), pageable.subarray(n, 2 * n)];
  const [deviceX, deviceY] = [device.from(x), device.from(y)];
  await add(
    '`offload()` of saxpy, 4M floats, beside C',
    1.05,
    100,
    () => offload(saxpy, [n, 2, x, y], { threads: n, groupSize }),
    () => c.saxpy(saxpy.handle, n, groupSize, x, y, deviceX.address, deviceY.address),
  );
  for (const array of [onDevice, pinned, deviceX, deviceY]) array.dispose();
  return rows;
}

async function compareStartUp() {
  // Reading extra certificates would lengthen both sides alike, and so flatter the ratio.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  const run = (...args) => timed(() => execFileSync(process.execPath, args, { env, stdio: 'pipe' }));
  const samples = await interleave(
    20,
    () => run(join(__dirname, 'first-result.mjs')),
    () => run('-e', '0'),
  );
  return [{ job: 'import to the first result, beside bare Node', unit: 'ms', target: 2.2, ...samples }];
}

module.exports = { compareCopies, compareLaunches, compareStartUp, prepare };
