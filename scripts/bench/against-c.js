// Each job through the public API and through baseline.c. A row's `target` is the greatest ratio allowed, and its
// `targetOver` the greatest difference.
const { execFileSync } = require('node:child_process');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { getHeapStatistics } = require('node:v8');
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
  const [saxpy, sixteen] = [program.kernel('saxpy'), program.kernel('sixteen')];
  const perLaunch = (milliseconds) => (milliseconds * 1000) / BATCH;
  const inC = (kernel, sets, wait) => perLaunch(c.launches(kernel.handle, sets, x.address, y.address, BATCH, wait));
  const batchOf = (step) => () => {
    const began = performance.now();
    for (let index = 0; index < BATCH; index++) step();
    return perLaunch(performance.now() - began);
  };
  const enqueueing = (step) => held.bind(null, batchOf(step));
  const four = () => queue.launch(saxpy, [1, 2.5, x, y], { groups: 1, groupSize: 1 });
  const many = () =>
    queue.launch(sixteen, [1, 2.5, x, y, 1, 2.5, x, y, 1, 2.5, x, y, 1, 2.5, x, y], { groups: 1, groupSize: 1 });
  let count = 0;
  const changing = () =>
    ++count & 1
      ? queue.launch(saxpy, [0, 2.5, x, y], { groups: 1, groupSize: 1 })
      : queue.launch(saxpy, [1, 3.5, y, x], { groups: 1, groupSize: 2 });
  const arrays = Array.from({ length: 8 }, () => device.alloc('f32', 1));
  const preparedFour = saxpy.prepare([1, 2.5, x, y], { groups: 1, groupSize: 1 });
  const preparedMany = sixteen.prepare(
    [0, 2, 4, 6].flatMap((first) => [1, 2.5, arrays[first], arrays[first + 1]]),
    { groups: 1, groupSize: 1 },
  );
  const bareFour = enqueueing(bareLaunch(queue, saxpy, 1, x, y));
  const bareMany = enqueueing(bareLaunch(queue, sixteen, 4, x, y));
  const awaited = async () => {
    for (let index = 0; index < BATCH; index++) await four().done();
  };
  const [args, size] = [[1, 2.5, x, y], { groups: 1, groupSize: 1 }];
  const garbageOf = (step) => {
    const batch = batchOf(step);
    return () =>
      held(() => {
        const before = getHeapStatistics().used_heap_size;
        batch();
        return Math.max(getHeapStatistics().used_heap_size - before, 0) / BATCH;
      });
  };
  const row = async (job, unit, target, rounds, ours, baseline) => ({
    job,
    unit,
    ...target,
    ...(await interleave(rounds, ours, baseline)),
  });
  return [
    await row(
      'prepared launch, 4 arguments, beside a bare koffi call',
      'µs',
      { target: 1.2 },
      300,
      enqueueing(() => queue.launch(preparedFour)),
      bareFour,
    ),
    await row(
      'prepared launch, 16 arguments, beside a bare koffi call',
      'µs',
      { target: 1.2 },
      300,
      enqueueing(() => queue.launch(preparedMany)),
      bareMany,
    ),
    await row('launch, 4 arguments, beside a bare koffi call', 'µs', { target: 1.5 }, 300, enqueueing(four), bareFour),
    await row(
      'the same with other arrays and another size each time',
      'µs',
      { target: 2 },
      300,
      enqueueing(changing),
      bareFour,
    ),
    await row('launch, 4 arguments, enqueue only', 'µs', { targetOver: 0.5 }, 300, enqueueing(four), () =>
      held(() => inC(saxpy, 1, false)),
    ),
    await row('launch, 16 arguments, enqueue only', 'µs', { targetOver: 1 }, 300, enqueueing(many), () =>
      held(() => inC(sixteen, 4, false)),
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
      'prepared launch and sync()',
      'µs',
      { target: 1.2 },
      200,
      batchOf(() => queue.launch(preparedFour).sync()),
      () => inC(saxpy, 1, true),
    ),
    await row(
      'launch and sync()',
      'µs',
      { target: 1.15 },
      100,
      batchOf(() => four().sync()),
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
    await compareWaiting(device, program, queue),
  ];
}

/** A kernel that fills every core for a few milliseconds. Whatever processor time a wait takes is taken from it. */
async function compareWaiting(device, program, queue) {
  const n = 8 * MIB;
  const [x, y] = [device.from(new Float32Array(n)), device.from(new Float32Array(n))];
  const step = program.kernel('saxpy').prepare([n, 2, x, y], { threads: n });
  const samples = await interleave(
    200,
    () => timed(() => queue.launch(step).done()),
    () => timed(() => queue.launch(step).sync()),
  );
  return { job: 'saxpy of 8M floats and await done(), beside sync()', unit: 'ms', target: 1.05, ...samples };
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
  await add('10,000 small memcpyAsync with a depobj', 1.5, 20, manyCopies, () =>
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
    1.05,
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
