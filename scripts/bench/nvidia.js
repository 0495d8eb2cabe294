// The algorithms beside NVIDIA's own libraries, which join the same queue through `queue.native`. Events time both
// sides, and their results must be equal.
const assert = require('node:assert');
const { execFileSync, spawnSync } = require('node:child_process');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const koffi = require('koffi');
const { getDevice, helper } = require('llvm-offload');
const { map, matmul, random, reduce, scan, sort } = require('llvm-offload/algorithms');
const { interleave } = require('./measure');

const ROUNDS = 15;
const CUBLAS_FILES = ['libcublas.so', 'libcublas.so.13', 'libcublas.so.12'];

const randomWord = helper((index) => random(1, index) * 2 ** 32, { uses: () => [random] });
const check = (status, what) => assert.equal(status, 0, `${what} failed with status ${status}`);

/** Calls `work` with a queue and a function that allocates, and disposes of both afterwards. */
async function withQueue(work) {
  const [queue, arrays] = [getDevice().createQueue(), []];
  try {
    return await work(queue, (type, length) => arrays[arrays.push(queue.device.alloc(type, length)) - 1]);
  } finally {
    for (const each of [...arrays, queue]) each.dispose();
  }
}

/** The milliseconds that the device takes for what `enqueue` puts on the queue. */
async function timeOn(queue, enqueue) {
  const start = queue.record();
  const result = enqueue();
  const end = queue.record();
  await Promise.all([result, queue.done()]);
  const milliseconds = end.millisecondsSince(start);
  for (const event of [start, end]) event.dispose();
  return milliseconds;
}

function assertSame(ours, theirs, job) {
  const [first, second] = [ours, theirs].map((array) => Buffer.from(array.read().buffer));
  assert(first.equals(second), `${job}: the two results differ`);
}

function buildCub(target) {
  const folder = mkdtempSync(join(tmpdir(), 'llvm-offload-bench-'));
  const output = join(folder, 'cub.so');
  try {
    const flags = ['-O3', `-arch=${target}`, '-shared', '-Xcompiler', '-fPIC'];
    execFileSync('nvcc', [...flags, join(__dirname, 'cub.cu'), '-o', output]);
    return koffi.load(output);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Times reduce, scan and sort beside CUB's. */
function compareWithCub(length = 1 << 26) {
  if (spawnSync('nvcc', ['--version']).status !== 0) return { skipped: 'nvcc is not on the PATH' };
  const cub = buildCub(getDevice().target);
  return withQueue(async (queue, alloc) => {
    const [keys, bytes, ours, theirs] = Array.from({ length: 4 }, () => alloc('u32', length));
    const total = alloc('u64', 1);
    await Promise.all([map(keys, [], randomWord), map(bytes, [keys], (key) => key & 0xff)]);

    const compare = async (name, source, result, runOurs) => {
      const run = cub.func(`int ${name}(void *, void *, void *, void *, int, void *)`);
      const size = new BigUint64Array(1);
      const enqueue = (scratch, stream) =>
        check(run(scratch, size, source.address, result.address, length, stream), `CUB's ${name}`);
      await queue.native(({ stream }) => enqueue(null, stream)).done();
      const scratch = alloc('u8', Number(size[0]));
      const uses = { reads: [source], writes: [result, scratch] };
      const samples = await interleave(
        ROUNDS,
        // Our sort works in place, so it gets its keys back before the clock starts.
        () => timeOn(queue.copy(ours, keys), runOurs),
        () => timeOn(queue, () => queue.native(({ stream }) => enqueue(scratch.address, stream), uses)),
      );
      return { job: `${name} of ${length / 2 ** 20}M u32, against CUB`, unit: 'ms', target: 1.25, ...samples };
    };

    const rows = [await compare('reduce', bytes, total, () => reduce(bytes, 'sum', { queue }))];
    assert.equal(await reduce(bytes, 'sum'), Number(total.read()[0]));
    rows.push(await compare('scan', keys, theirs, () => scan(ours, keys, 'sum', { queue })));
    assertSame(ours, theirs, 'scan');
    rows.push(await compare('sort', keys, theirs, () => sort(ours, { queue })));
    assertSame(ours, theirs, 'sort');
    return rows;
  });
}

function loadCublas() {
  for (const file of CUBLAS_FILES) {
    try {
      return koffi.load(file);
    } catch {
      // Another name may be there.
    }
  }
  return undefined;
}

/** Times matmul beside cuBLAS's sgemm, which by default uses no tensor cores either. */
function compareWithCublas(side = 4096) {
  const cublas = loadCublas();
  if (cublas === undefined) return { skipped: `none of ${CUBLAS_FILES.join(', ')} can be loaded` };
  const create = cublas.func('int cublasCreate_v2(void *)');
  const destroy = cublas.func('int cublasDestroy_v2(void *)');
  const setStream = cublas.func('int cublasSetStream_v2(void *, void *)');
  const sgemm = cublas.func(
    'int cublasSgemm_v2(void *, int, int, int, int, int, float *, void *, int, void *, int, float *, void *, int)',
  );
  return withQueue(async (queue, alloc) => {
    const [a, b, ours, theirs] = Array.from({ length: 4 }, () => alloc('f32', side * side));
    // Small whole numbers keep every sum exact.
    await Promise.all([map(a, [], (index) => index % 13), map(b, [], (index) => index % 11)]);
    const handle = new BigUint64Array(1);
    await queue.native(() => check(create(handle), 'cublasCreate')).done();
    const multiply = ({ stream }) => {
      check(setStream(handle[0], stream), 'cublasSetStream');
      // cuBLAS reads columns, so it gets the two factors swapped.
      const factors = [b.address, side, a.address, side];
      check(sgemm(handle[0], 0, 0, side, side, side, [1], ...factors, [0], theirs.address, side), 'cublasSgemm');
    };
    const samples = await interleave(
      ROUNDS,
      () => timeOn(queue, () => matmul(ours, a, b, { m: side, n: side, k: side, queue })),
      () => timeOn(queue, () => queue.native(multiply, { reads: [a, b], writes: [theirs] })),
    );
    await queue.native(() => check(destroy(handle[0]), 'cublasDestroy')).done();
    assertSame(ours, theirs, 'matmul');
    return [{ job: `matmul of ${side} by ${side} f32, against cuBLAS`, unit: 'ms', target: 1.6, ...samples }];
  });
}

module.exports = { compareWithCub, compareWithCublas };
