// Each job through the public API and through baseline.c. A row's `target` is the greatest ratio allowed, and its
// `targetOver` the greatest difference.
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { getHeapStatistics } = require('node:v8');
const { compile, getDevice, offload } = require('llvm-offload');
const openmp = require('llvm-offload/openmp');
const { loadBaseline } = require('./baseline');
const { interleave, timed } = require('./measure');

/** Fewer than the 1,024 pending launches at which NVIDIA's driver starts to block. */
const BATCH = 500;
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
    const result = job();
    gate.data[0] = 1;
    queue.sync();
    return result;
  };
  return { device, program, queue, held };
}

async function compareLaunches() {
  const { device, program, queue, held } = await prepare();
  const c = loadBaseline(queue);
  const [x, y] = [device.from(new Float32Array(1)), device.from(new Float32Array(1))];
  const [saxpy, sixteen] = [program.kernel('saxpy'), program.kernel('sixteen')];
  const perLaunch = (milliseconds) => (milliseconds * 1000) / BATCH;
  const inC = (kernel, sets, wait) => perLaunch(c.launches(kernel.handle, sets, x.address, y.address, BATCH, wait));
  const batch = (step) => {
    const began = performance.now();
    for (let index = 0; index < BATCH; index++) step();
    return perLaunch(performance.now() - began);
  };
  const four = () => queue.launch(saxpy, [1, 2.5, x, y], { groups: 1, groupSize: 1 });
  const many = () =>
    queue.launch(sixteen, [1, 2.5, x, y, 1, 2.5, x, y, 1, 2.5, x, y, 1, 2.5, x, y], { groups: 1, groupSize: 1 });
  const awaited = async () => {
    for (let index = 0; index < BATCH; index++) await four().done();
  };
  const [args, size] = [[1, 2.5, x, y], { groups: 1, groupSize: 1 }];
  const garbageOf = (step) => () =>
    held(() => {
      const before = getHeapStatistics().used_heap_size;
      batch(step);
      return Math.max(getHeapStatistics().used_heap_size - before, 0) / BATCH;
    });
  const row = async (job, unit, target, rounds, ours, baseline) => ({
    job,
    unit,
    ...target,
    ...(await interleave(rounds, ours, baseline)),
  });
  return [
    await row(
      'launch, 4 arguments, enqueue only',
      'µs',
      { targetOver: 0.5 },
      300,
      () => held(() => batch(four)),
      () => held(() => inC(saxpy, 1, false)),
    ),
    await row(
      'launch, 16 arguments, enqueue only',
      'µs',
      { targetOver: 1 },
      300,
      () => held(() => batch(many)),
      () => held(() => inC(sixteen, 4, false)),
    ),
    await row(
      'garbage per launch, beside an empty loop',
      'B',
      { targetOver: 1 },
      200,
      garbageOf(() => queue.launch(saxpy, args, size)),
      garbageOf(() => {}),
    ),
    await row(
      'launch and sync()',
      'µs',
      { target: 1.15 },
      100,
      () => batch(() => four().sync()),
      () => inC(saxpy, 1, true),
    ),
    await row(
      'launch and await done()',
      'µs',
      { targetOver: 20 },
      100,
      async () => perLaunch(await timed(awaited)),
      () => inC(saxpy, 1, true),
    ),
  ];
}

async function compareCopies() {
  const { device, program, queue } = await prepare();
  const c = loadBaseline(queue);
  const rows = [];
  const add = async (job, target, rounds, ours, baseline) =>
    rows.push({ job, unit: 'ms', target, ...(await interleave(rounds, () => timed(ours), baseline)) });
  const pointerOf = (array) => array.address ?? array;

  const onDevice = device.from(new Float32Array(16 * MIB).fill(1));
  const pageable = new Float32Array(onDevice.length).fill(1);
  const pinned = device.allocHost('f32', onDevice.length);
  pinned.data.fill(1);
  for (const [memory, host] of Object.entries({ pinned, 'not pinned': pageable })) {
    for (const upload of [true, false]) {
      const [to, from] = upload ? [onDevice, host] : [host, onDevice];
      const args = [pointerOf(to), pointerOf(from), onDevice.byteLength, upload];
      const job = `64 MiB ${upload ? 'to' : 'from'} the device, ${memory}`;
      await add(
        `${job}, queued`,
        1 / 0.95,
        150,
        () => queue.copy(to, from).done(),
        () => c.queuedCopy(...args),
      );
      await add(
        `${job}, OpenMP`,
        1 / 0.95,
        150,
        () => openmp.memcpyAsync(to, from),
        () => c.openmpCopies(...args, 1),
      );
    }
  }

  const [small, smallHost] = [onDevice.subarray(0, 16), pageable.subarray(0, 16)];
  const depend = [openmp.depobj('inout', small)];
  const manyCopies = () => {
    for (let index = 0; index < 10_000; index++) openmp.memcpyAsync(small, smallHost, { depend });
    return openmp.taskwait();
  };
  await add('10,000 small memcpyAsync with a depobj', 3, 20, manyCopies, () =>
    c.openmpCopies(small.address, smallHost, 64, true, 10_000),
  );

  for (const [job, target, rounds, volume, dimensions] of [
    ['rectangle 512x512x4, whole rows', 1 / 50, 15, [512, 512, 4], [512, 512, 4]],
    ['rectangle 16384x256 of 16384x512, not mergeable', 1.1, 40, [16384, 256], [16384, 512]],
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

  const n = 4 * MIB;
  const saxpy = program.kernel('saxpy');
  const [x, y] = [pageable.subarray(0, n), pageable.subarray(n, 2 * n)];
  const [deviceX, deviceY] = [device.from(x), device.from(y)];
  await add(
    'offload() of saxpy, 4M floats',
    1.1,
    100,
    () => offload(saxpy, [n, 2, x, y], { threads: n }),
    () => c.saxpy(saxpy.handle, n, saxpy.optimalGroupSize(), x, y, deviceX.address, deviceY.address),
  );
  return rows;
}

async function compareStartUp() {
  const run = (...args) => timed(() => execFileSync(process.execPath, args, { stdio: 'pipe' }));
  const samples = await interleave(
    20,
    () => run(join(__dirname, 'first-result.mjs')),
    () => run('-e', '0'),
  );
  return [{ job: 'import to the first result, beside bare Node', unit: 'ms', targetOver: 150, ...samples }];
}

module.exports = { compareCopies, compareLaunches, compareStartUp, prepare };
