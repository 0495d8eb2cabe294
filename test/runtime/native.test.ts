// What the package shares with other native code, and the launches and failures that only NVIDIA's driver has.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { runTool } from '../../lib/toolkit/toolchain/tools';
import { evaluate, ROOT, runNode, runScript, scratchFolder } from '../support/child';
import { PRELUDE } from '../support/kernels';

const folder = scratchFolder();
const library = join(folder, 'library.so');
const on = (vendor, env = {}) => ({
  env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: vendor, ...env },
  flags: ['--expose-gc'],
});

const HELPERS = `${PRELUDE}
  const seen = {}, queue = device.createQueue(), other = device.createQueue();
  const add = (on, amount, array) => on.launch(program.kernel('add'), [array.length, amount, array], { threads: array.length });
  const newGate = () => { const gate = device.allocHost('i32', 1); gate.data[0] = 0; return gate; };
  const describe = (error) => error.code + ': ' + error.message;
  const thrown = (call) => { try { call(); return 'nothing'; } catch (error) { return describe(error); } };
  const collect = async () => { for (let round = 0; round < 5; round++) { await new Promise(setImmediate); gc(); } };`;

beforeAll(async () => {
  // Like cuBLAS's users, it is linked against a stub of the driver, which is not there when it is loaded.
  const stub = join(folder, 'stub.so');
  await runTool('clang', ['-shared', '-x', 'c', '/dev/null', '-Wl,-soname,libcuda.so.1', '-o', stub]);
  const source = join(__dirname, 'fixtures', 'library.c');
  await runTool('clang', ['-shared', '-fPIC', source, '-Wl,--no-as-needed', stub, '-o', library]);
});

describe('beside a C library', () => {
  let seen;
  beforeAll(() => {
    seen = evaluate(
      `${HELPERS}
      const native = require('koffi').load(${JSON.stringify(library)});
      const isCurrent = native.func('int is_current(void *, void *)'), release = native.func('const char *release(void *)');
      const copy = native.func('int copy(void *, void *, void *, size_t, void *)');
      const make = native.func('uintptr_t make(void *, size_t, uint32_t)');
      const copier = (to, from, gate) => ({ stream }) => copy(stream, to.address, from.address, to.byteLength, gate?.address ?? null);

      let context;
      getDevices()[1].alloc('u8', 1 << 20).dispose();
      seen.handles = [queue.native((handles) => {
        context = handles.context;
        seen.isCurrent = isCurrent(handles.stream, context);
      }) === queue, typeof context];

      const [source, target, gate] = [device.from(Int32Array.of(1, 2)), device.zeros('i32', 2), newGate()];
      add(other, 10, source);
      queue.native(copier(target, source, gate), { reads: [source], writes: [target] });
      add(add(other, 100, source), 1000, target);
      source.dispose();
      const reused = device.from(Int32Array.of(-1, -1));
      gate.data[0] = 1;
      seen.ordered = [...target.read(), ...reused.read()];

      seen.turns = [];
      queue.call(() => seen.turns.push('call')).native(() => seen.turns.push('native'));
      seen.turns.push('enqueued');
      await queue.done();

      const inner = newGate();
      queue.native((handles) => {
        add(add(queue, 5, target), 50, reused);
        add(other, 500, target);
        seen.blocking = thrown(() => target.read());
        copier(target, reused, inner)(handles);
      }, { reads: [reused], writes: [target] });
      inner.data[0] = 1;
      seen.nested = [...target.read()];

      const failure = (fn) => queue.native(fn).done().then(() => 'resolved', (error) => error.message);
      seen.failures = [await failure(() => { throw new Error('no handle'); }), await failure(async () => {}), await failure(() => 0)];
      seen.refusals = [[null], [() => {}, { reads: target }], [() => {}, { writes: [new Int32Array(1)] }],
        [() => {}, { reads: [source] }], [() => {}, { read: [] }]].map((args) => thrown(() => queue.native(...args)));

      const address = BigInt(make(context, 2, 7)), held = newGate();
      seen.freed = [];
      const foreign = device.wrap(address, 'i32', 2, { onDispose: () => seen.freed.push(release(address)) });
      queue.launch(program.kernel('hold'), [held], { threads: 1 }).copy(target, foreign);
      foreign.dispose();
      foreign.dispose();
      seen.freed.push('disposed');
      held.data[0] = 1;
      await queue.done();
      seen.freed.push(...target.read());

      seen.collected = 0;
      device.wrap(BigInt(make(context, 2, 7)), 'i32', 2, { onDispose: () => seen.collected++ });
      device.wrap(8n, 'i32', 0, { onDispose: () => seen.collected++ }).dispose();
      const view = device.wrap(device.from(Int32Array.of(3, 4)).address + 4n, 'i32', 1);
      await collect();
      seen.kept = [view.read()[0]];
      const whole = device.from(Int32Array.of(5, 6));
      const part = device.wrap(whole.address + 4n, 'i32', 1, { onDispose: () => seen.kept.push('disposed') });
      add(queue, 1, whole);
      whole.dispose();
      device.from(Int32Array.of(0, 0));
      seen.kept.push(part.read()[0]);
      seen.late = thrown(() => device.wrap(whole.address, 'i32', 1));
      part.dispose();
      return seen;`,
      on('nvidia'),
    );
  });

  it("native() gives the queue's stream, with its context current", () =>
    expect([...seen.handles, seen.isCurrent]).toEqual([true, 'bigint', 1]));

  it('native work is ordered with other queues on its arrays, and keeps them', () =>
    expect(seen.ordered).toEqual([1011, 1012, -1, -1]));

  it("its function is called in the queue's order", () => expect(seen.turns).toEqual(['enqueued', 'call', 'native']));

  it('what that function submits comes after it, and it cannot block for itself', () =>
    expect([seen.nested, seen.blocking]).toEqual([[504, 504], expect.stringMatching(/INVALID_QUEUE: .*only enqueue/)]));

  it("that function's failure reaches the wait", () =>
    expect(seen.failures).toEqual(['no handle', expect.stringContaining('returned a promise'), 'resolved']));

  it('native() refuses what is no function, or no list of live device arrays', () => {
    const patterns = [
      /give a function/,
      /give a list/,
      /writes\[0\] is Int32Array/,
      /reads\[0\] has been disposed/,
      /read/,
    ];
    expect(seen.refusals).toEqual(patterns.map((pattern) => expect.stringMatching(pattern)));
  });

  it('onDispose is called once, after the last use', () =>
    expect(seen.freed).toEqual(['disposed', 'CUDA_SUCCESS', 7, 7]));

  it('onDispose is called for an array that is dropped, or empty', () => expect(seen.collected).toBe(2));

  it("wrapping one of the package's arrays keeps its memory, or is refused once it is disposed", () =>
    expect([seen.kept, seen.late]).toEqual([[4, 7, 'disposed'], expect.stringContaining('has been disposed')]));
});

it('makes what onDispose throws an uncaught exception', () => {
  const script = `require('llvm-offload').getDevice().wrap(4096n, 'u8', 1, { onDispose() { throw new Error('not freed'); } }).dispose();`;
  expect(runScript(script, on('nvidia'))).toMatchObject({ status: 1, stderr: expect.stringContaining('not freed') });
});

const ROTATE = `#include <cooperative_groups.h>
  __device__ int calls;
  extern "C" __global__ void rotate(int *values, int rounds) {
    auto grid = cooperative_groups::this_grid();
    int rank = grid.thread_rank();
    if (rank == 0) calls++;
    for (int round = 0; round < rounds; round++) {
      int next = values[(rank + 67) % grid.size()];
      grid.sync();
      values[rank] = next;
      grid.sync();
    }
  }`;

const COOPERATIVE = `${HELPERS}
  const own = await compile(device, ${JSON.stringify(ROTATE)}, { language: 'cuda' }), rotate = own.kernel('rotate');
  const size = (groups, more) => ({ groups, groupSize: 64, cooperative: true, ...more });
  const managed = device.alloc('i32', 3, { memory: 'managed' });
  managed.data.fill(1);
  await add(queue.prefetch(managed, 'device'), 2, managed).prefetch(managed.subarray(1), 'host').prefetch(managed.subarray(0, 0), 'host').done();
  seen.prefetched = [...managed.data];
  seen.prefetchRefusals = [[device.alloc('i32', 1), 'device'], [managed, 'gpu']].map((args) => thrown(() => queue.prefetch(...args)));
  seen.tooLarge = thrown(() => queue.launch(rotate, [null, 0], size(1 << 20)));`;

const expectPrefetch = ({ prefetched, prefetchRefusals }) =>
  expect([prefetched, prefetchRefusals]).toEqual([
    [3, 3, 3],
    [expect.stringContaining('only managed'), expect.stringContaining("give 'device' or 'host'")],
  ]);

describe('a cooperative launch', () => {
  let seen;
  beforeAll(() => {
    seen = evaluate(
      `${COOPERATIVE}
      const most = (seen.most = Number(/at most (\\d+) groups/.exec(seen.tooLarge)[1])), length = 64 * most;
      const values = device.from(Int32Array.from({ length }, (_, index) => index));
      seen.oneMore = thrown(() => queue.launch(rotate, [values, 1], size(most + 1)));
      seen.withShared = thrown(() => queue.launch(rotate, [values, 1], size(most, { sharedBytes: 100 << 10 })));
      seen.notBoolean = thrown(() => queue.launch(rotate, [values, 1], size(1, { cooperative: 'yes' })));
      // The host function defers the first launch, which must stay cooperative although the second is not.
      queue.call(() => {}).launch(rotate, [values, 7], size(most)).launch(rotate, [values, 0], size(1, { cooperative: false }));
      queue.launch(rotate.prepare([values, 2], size([most / 2, 2])));
      await offload(rotate, [values, 1], { threads: length, groupSize: 64, cooperative: true });
      seen.isRotated = values.read().every((value, index) => value === (index + 670) % length);
      seen.calls = own.global('calls', 'i32').read()[0];
      seen.ordinary = await offload(rotate, [values, 1], { groups: 2, groupSize: 64 }).catch(describe);
      return seen;`,
      on('nvidia'),
    );
  });

  it('lets all groups meet, with the variables of the same program', () =>
    expect([seen.most >= 8, seen.isRotated, seen.calls]).toEqual([true, true, 4]));

  it('is refused past the most groups that fit, which shared memory lowers', () => {
    expect(seen.oneMore).toMatch(
      `OL_ERRC_INVALID_SIZE: rotate: a cooperative launch can have at most ${seen.most} groups`,
    );
    expect(seen.withShared).toMatch(`at most ${seen.most / 4} groups`);
    expect(seen.notBoolean).toMatch(/^OL_ERRC_INVALID_ARGUMENT/);
  });

  it('is named when grid.sync() lacks it', () => expect(seen.ordinary).toMatch('cooperative: true'));

  it('stands beside a prefetch, which moves only managed memory', () => expectPrefetch(seen));
});

it("refuses native() and a cooperative launch on AMD's driver, and takes a prefetch", () => {
  const seen = evaluate(`${COOPERATIVE} seen.native = thrown(() => queue.native(() => {})); return seen;`, on('amd'));
  expect([seen.native, seen.tooLarge]).toEqual(Array(2).fill(expect.stringMatching(/^OL_ERRC_UNSUPPORTED: .*NVIDIA/)));
  expectPrefetch(seen);
});

describe('a device', () => {
  const FAULTY = `#include <gpuintrin.h>
    #include <assert.h>
    __gpu_kernel void check(int value) { assert(value); }
    __gpu_kernel void crash(int *nowhere) { *nowhere = 1; }`;
  const START = `${HELPERS}
    const faulty = await compile(device, ${JSON.stringify(FAULTY)}), array = device.zeros('i32', 1);
    const fails = (name, value) => queue.launch(faulty.kernel(name), [value], { threads: 1 }).done().catch((error) => error);`;
  const sticky = on('nvidia', { LLVM_OFFLOAD_EMULATE_STICKY_FAULTS: '1' });

  it('is lost by a fault and not by a failed check, and its later calls fail with that fault as their cause', () => {
    const script = `${START}
      seen.afterCheck = [(await fails('check', 0)).message, device.isLost, await Promise.race([device.lost, 'pending'])];
      const fault = await fails('crash', null);
      seen.afterFault = [fault.message, (await device.lost) === fault, device.isLost, getDevices()[1].isLost];
      const calls = [() => device.alloc('u8', 1), () => device.createQueue(), () => array.read(), () => add(other, 1, array),
        () => array.write(Int32Array.of(1)), () => other.fill(array, 1), () => other.record(), () => other.native(() => {}),
        () => offload(program.kernel('add'), [1, 1, new Int32Array(1)], { threads: 1 }), () => compile(device, ${JSON.stringify(FAULTY)})];
      const outcomes = await Promise.allSettled(calls.map(async (call) => call()));
      seen.later = outcomes.map(({ reason }) => [reason?.code, reason?.cause === fault]);
      for (const each of [array, faulty, queue, other]) each.dispose();
      seen.other = getDevices()[1].from(Int32Array.of(9)).read()[0];
      return seen;`;
    expect(evaluate(script, sticky)).toEqual({
      afterCheck: [expect.stringContaining('assertion failed'), false, 'pending'],
      afterFault: [expect.stringContaining('illegal memory access'), true, true, false],
      later: Array(10).fill(['OL_ERRC_BACKEND_FAILURE', true]),
      other: 9,
    });
  });

  it("that is lost is replaced by the manual's server", () => {
    const [, example] = /^```ts\n([^]*?)^```$/m.exec(readFileSync(join(ROOT, 'docs/errors.md'), 'utf8'));
    mkdirSync(join(folder, 'node_modules'));
    symlinkSync(ROOT, join(folder, 'node_modules', 'llvm-offload'));
    writeFileSync(join(folder, 'server.mjs'), ts.transpile(example, { target: ts.ScriptTarget.ES2022 }));
    for (const { env } of [sticky, on('amd')]) {
      const result = runNode(['server.mjs'], { cwd: folder, env });
      expect(result).toMatchObject({ status: 0, stdout: 'the device was lost\n7\n' });
    }
  });

  it("is found lost after another thread's fault", () => {
    const inWorker = `(async () => { ${START} await fails('crash', null); })()`;
    const script = `const device = require('llvm-offload').getDevice(), before = device.isLost;
      await require('node:events').once(new (require('node:worker_threads').Worker)(${JSON.stringify(inWorker)}, { eval: true }), 'exit');
      return [before, device.isLost, (await device.lost).name];`;
    expect(evaluate(script, sticky)).toEqual([false, true, 'OffloadError']);
  });
});
