import { evaluate, runScript } from '../support/child';
import { EMULATED, itOn23, PRELUDE } from '../support/kernels';

const C_PRELUDE = `
  const c = require('llvm-offload/c');
  const codeOf = (call) => { try { call(); return 'ok'; } catch (error) { return error.code; } };
  const first = () => { let found; c.olIterateDevices((each) => ((found = each), false)); return found; };`;

it('needs olInit first, counts its calls, and starts again after a shutdown', () => {
  const log = evaluate(`${C_PRELUDE}
    const log = [codeOf(first), codeOf(c.olShutDown)];
    for (let round = 0; round < 3; round++) {
      c.olInit(null); c.olInit(c.OL_INIT_ARGS_INIT);
      const device = first(), queue = c.olCreateQueue(device), pointer = c.olMemAlloc(first(), c.OL_ALLOC_TYPE_HOST, 1 << 20);
      const view = c.view(pointer, 'u8', 4), event = c.olCreateEvent(queue, 0);
      c.olShutDown();
      c.olMemFill(queue, pointer, 1, Uint8Array.of(round), 1 << 20);
      c.olShutDown();
      const stopped = codeOf(() => c.olSyncQueue(queue));
      c.olInit();
      log.push([view.length, stopped, codeOf(() => c.olCreateQueue(device)), codeOf(() => c.olSyncQueue(queue)), codeOf(() => c.olSyncEvent(event)), codeOf(() => c.olMemFree(pointer))].join());
      c.olShutDown();
    }
    return log;`);
  const round =
    '0,OL_ERRC_UNINITIALIZED,OL_ERRC_INVALID_DEVICE,OL_ERRC_INVALID_QUEUE,OL_ERRC_INVALID_EVENT,OL_ERRC_INVALID_ARGUMENT';
  expect(log).toEqual(['OL_ERRC_UNINITIALIZED', 'OL_ERRC_UNINITIALIZED', round, round, round]);
});

it("lets no user's shutdown break another's", () => {
  const result = evaluate(`${C_PRELUDE}
    c.olInit();
    const array = require('llvm-offload').getDevice().from(Int32Array.of(1, 2));
    c.olShutDown();
    const unmatched = codeOf(c.olShutDown);
    for (const path of Object.keys(require.cache)) if (path.includes('/dist/')) delete require.cache[path];
    const second = require('llvm-offload/c');
    second.olInit(); second.olShutDown();
    return [unmatched, ...array.read()];`);
  expect(result).toEqual(['OL_ERRC_UNINITIALIZED', 1, 2]);
});

it('refuses a shutdown that would wait for a host function, and changes nothing', () => {
  const result = evaluate(`${C_PRELUDE}
    c.olInit();
    const queue = c.olCreateQueue(first());
    const called = new Promise((resolve) => c.olLaunchHostFunction(queue, resolve));
    const early = codeOf(c.olShutDown);
    await called;
    await new Promise(setImmediate);
    return [early, codeOf(c.olShutDown)];`);
  expect(result).toEqual(['OL_ERRC_INVALID_QUEUE', 'ok']);
});

itOn23('starts only the platforms that it is asked for', () => {
  const backends = evaluate(`${C_PRELUDE}
    c.olInit({ Platforms: [c.OL_PLATFORM_BACKEND_HOST] });
    const backends = new Set();
    c.olIterateDevices((each) => backends.add(c.olGetPlatformInfo(c.olGetDeviceInfo(each, c.OL_DEVICE_INFO_PLATFORM), c.OL_PLATFORM_INFO_BACKEND)));
    return [...backends];`);
  expect(backends).toEqual([4]);
});

describe('at exit', () => {
  const ENDLESS = `${PRELUDE}
    const queue = device.createQueue(), gate = device.allocHost('i32', 1);
    gate.data[0] = 0;
    queue.launch(program.kernel('hold'), [gate], { threads: 1 }).call(() => console.log('called'));
    queue.copy(new Int32Array(1), gate).done();`;

  it('pending work keeps the process alive', () => {
    const result = runScript(`${ENDLESS} setTimeout(() => (gate.data[0] = 1), 50).unref();`, EMULATED);
    expect(result).toMatchObject({ status: 0, stdout: 'called\n', stderr: '' });
  });

  it('process.exit does not wait for an endless kernel, a host function or a wait', () => {
    expect(runScript(`${ENDLESS} setTimeout(() => process.exit(7), 5);`, EMULATED)).toMatchObject({
      status: 7,
      stdout: '',
      stderr: '',
    });
  });

  it('a host function that can never end does not keep it alive', () => {
    const script = `${PRELUDE}
      const [first, second] = [device.createQueue(), device.createQueue()];
      second.waitFor(first.call(() => new Promise(() => {})).record()).call(() => console.log('called')).done();`;
    expect(runScript(script, EMULATED)).toMatchObject({ status: 0, stdout: '', stderr: '' });
  });
});

describe('Workers', () => {
  const worker = (body) =>
    JSON.stringify(`(async () => { ${PRELUDE} const { parentPort } = require('node:worker_threads'); ${body} })()`);
  const BUSY = `
    const queue = device.createQueue(), host = new Int32Array(1 << 22), array = device.alloc('i32', host.length);
    const pinned = device.allocHost('i32', host.length);
    const round = () => queue.copy(array, host).launch(program.kernel('add'), [host.length, 1, array], { threads: host.length })
      .copy(pinned, array).call(() => {}).copy(host, array).record();
    round(); round();`;

  it.each([
    ['end with work in flight', BUSY, ''],
    ['exit with work in flight', `${BUSY} process.exit()`, ''],
    [
      'are terminated with work in flight',
      `${BUSY} parentPort.postMessage(0); for (;;) await round().done();`,
      "worker.once('message', () => setTimeout(() => worker.terminate(), 3 * round));",
    ],
  ])('may %s, and the process goes on', (_, body, afterStart) => {
    const result = evaluate(`
      const { Worker } = require('node:worker_threads');
      for (let round = 0; round < 6; round++) {
        const worker = new Worker(${worker(body)}, { eval: true });
        ${afterStart}
        await require('node:events').once(worker, 'exit');
      }
      ${PRELUDE}
      const values = Int32Array.of(1, 2);
      await offload(program.kernel('add'), [2, 5, values], { threads: 2 });
      return [...values];`);
    expect(result).toEqual([6, 7]);
  });

  it('still have their arrays in their own exit listeners', () => {
    const body = `const [array, pinned] = [device.from(Int32Array.of(5)), device.allocHost('i32', 1)];
      const other = require('llvm-offload/openmp').alloc('i32', 1);
      pinned.data[0] = 6;
      other.write(Int32Array.of(7));
      process.on('exit', () => parentPort.postMessage([array.read()[0], pinned.data[0], other.read()[0]]));`;
    const script = `const worker = new (require('node:worker_threads').Worker)(${worker(body)}, { eval: true });
      return (await require('node:events').once(worker, 'message'))[0];`;
    expect(evaluate(script)).toEqual([5, 6, 7]);
  });

  it.each(['end', 'are terminated'])('unload their programs when they %s', (how) => {
    const body = `const source = '#include <gpuintrin.h>\\nchar big[64 << 20]; __gpu_kernel void get(char *x) { *x = big[*x]; }';
      globalThis.kept = await require('llvm-offload').compile(require('llvm-offload').getDevice(1), source);
      parentPort.postMessage(kept.global('big', 'i8').address);
      if (${how !== 'end'}) setInterval(() => {}, 1000);`;
    const script = `const { once } = require('node:events');
      const worker = new (require('node:worker_threads').Worker)(${worker(body)}, { eval: true }), ended = once(worker, 'exit');
      const [address] = await once(worker, 'message');
      if (${how !== 'end'}) worker.terminate();
      await ended;
      const mappings = require('node:fs').readFileSync('/proc/self/maps', 'utf8').matchAll(/^(\\w+)-(\\w+) rw/gm);
      const middle = address + (32n << 20n);
      return [...mappings].some(([, start, end]) => BigInt('0x' + start) <= middle && middle < BigInt('0x' + end));`;
    expect(evaluate(script, EMULATED)).toBe(false);
  });

  it("keep their memory for their programs' destructors", () => {
    const body = `globalThis.kept = await require('llvm-offload').compile(device, \`#include <gpuintrin.h>
      #include <stdio.h>
      __attribute__((destructor)) static void end(void) { printf("%s", ""); }
      __gpu_kernel void empty(void) {}\`);`;
    const script = `await require('node:events').once(new (require('node:worker_threads').Worker)(${worker(body)}, { eval: true }), 'exit');
      return require('llvm-offload').getDevice().from(Int32Array.of(5)).read()[0];`;
    expect(evaluate(script, { env: { ...EMULATED.env, LLVM_OFFLOAD_EMULATE_STICKY_FAULTS: '1' } })).toBe(5);
  });

  it('give their memory back when they end', () => {
    const script = `
      require('llvm-offload').getDevice();
      const live = () => require('./test/support/counters').emulatorCounters().liveBytes;
      const before = live();
      const worker = new (require('node:worker_threads').Worker)(${worker("globalThis.kept = device.alloc('u8', 1 << 24);")}, { eval: true });
      await require('node:events').once(worker, 'exit');
      return live() - before;`;
    expect(evaluate(script, EMULATED)).toBeLessThan(1 << 20);
  });
});
