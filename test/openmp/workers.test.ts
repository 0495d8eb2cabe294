import { evaluate } from '../support/child';
import { PRELUDE, QUIET } from './support';

/** Runs a script in which `start(body, data)` gives a Worker whose async body has `omp`, `workerData` and `post`. */
function withWorkers(script: string) {
  const preamble = `${PRELUDE}
    const { once } = require('node:events');
    const start = (body, workerData) => new (require('node:worker_threads').Worker)(
      ${JSON.stringify(PRELUDE)} + \`
      const { parentPort, workerData } = require('node:worker_threads');
      const post = (value) => parentPort.postMessage(value);
      (\${body})().then(post);\`, { eval: true, workerData });
    const resultOf = async (worker) => (await Promise.all([once(worker, 'message'), once(worker, 'exit')]))[0][0];
    const copyHere = async (value) => {
      const back = new Int32Array(1);
      await omp.memcpyAsync(back, Int32Array.of(value));
      return back[0];
    };`;
  return evaluate(preamble + script, QUIET);
}

/** A chain of both headline copies, a task and the C names, which gives [n + 2, n + 6, 0]. */
const CHAIN = `async () => {
  const c = require('llvm-offload/c');
  const [array, values, back] = [omp.alloc('i32', 4), Int32Array.of(0, 1, 2, 3), new Int32Array(3).fill(-1)];
  const options = { depend: [omp.depobj('inout', array)] };
  omp.memcpyAsync(array, values.map((value) => 2 * value), options);
  omp.task(async () => (await new Promise(setImmediate), array.write(array.read().map((x) => x + workerData))), options);
  omp.memcpyRectAsync(back, array, { volume: [2, 1], dstDimensions: [2, 1], srcDimensions: [2, 2], srcOffsets: [0, 1] }, options);
  c.omp_target_memset_async(array.address, 0, 4, omp.defaultDevice(), 1, options.depend);
  omp.memcpyAsync(back.subarray(2), array.subarray(0, 1), options);
  await omp.taskwait();
  return [...back];
}`;

// WORKERS=50 gives the long form.
const COUNT = Number(process.env.WORKERS ?? 4);

it.each(['Workers', 'the main thread'])('orders copies and tasks in Workers, when %s start the library', (first) => {
  const script = `
    if (${first !== 'Workers'}) await omp.task(() => {});
    const run = (n) => resultOf(start(${CHAIN}, n));
    const results = await Promise.all(Array.from({ length: ${COUNT} }, (_, n) => run(n)));
    const between = await copyHere(1);
    for (let n = 0; n < ${COUNT}; n++) results.push(await run(${COUNT} + n));
    return [results, between, await copyHere(2)];`;
  const expected = Array.from({ length: 2 * COUNT }, (_, n) => [n + 2, n + 6, 0]);
  expect(withWorkers(script)).toEqual([expected, 1, 2]);
});

it("copies in a Worker that a task of the main thread awaits, into the main thread's array by its address", () => {
  const script = `
    const array = omp.alloc('i32', 2);
    const options = { depend: [omp.depobj('inout', array)] };
    const fill = async () => omp.memcpyAsync(omp.wrap(workerData, 'i32', 2), Int32Array.of(8, 9));
    const back = new Int32Array(2);
    omp.task(() => resultOf(start(fill, array.address)), options);
    await omp.memcpyAsync(back, array, options);
    return [...back];`;
  expect(withWorkers(script)).toEqual([8, 9]);
});

it.each(['worker.terminate()', 'process.exit()'])(
  'outlives Workers that end by %s amid copies, and runs nothing that waited for their tasks',
  (ending) => {
    const script = `
      const shared = new Int32Array(new SharedArrayBuffer(4));
      const busy = async () => {
        const [array, stuck, chain] = [omp.alloc('u8', 4 << 20), [omp.depobj('out', {})], [omp.depobj('out', {})]];
        for (let index = 0; index < 8; index++) omp.memcpyAsync(new Uint8Array(4 << 20), array, { depend: chain });
        omp.task(never, { depend: stuck });
        omp.memcpyAsync(workerData, Int32Array.of(1), { depend: stuck });
        post('busy');
        if (${ending === 'process.exit()'}) process.exit();
        for (;;) await omp.memcpyAsync(new Uint8Array(4 << 20), array);
      };
      for (let round = 0; round < ${COUNT / 2}; round++) {
        const worker = start(busy, shared);
        const exited = once(worker, 'exit');
        await once(worker, 'message');
        if (${ending !== 'process.exit()'}) worker.terminate();
        await exited;
      }
      return [await copyHere(5), shared[0]];`;
    expect(withWorkers(script)).toEqual([5, 0]);
  },
);
