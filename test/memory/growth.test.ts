import { evaluate } from '../support/child';
import { EMULATED } from '../support/kernels';

const START = `const c = require('llvm-offload/c'), device = require('llvm-offload').getDevice();`;
const run = (body) => evaluate(`${START}\n${body}`, { ...EMULATED, flags: ['--expose-gc'] });

it('gives very many small arrays few allocations of the library, and each its own bytes', () => {
  const result = run(`
    const { functions } = device.record.library, { olMemAlloc, olMemFree } = functions;
    let live = 0;
    functions.olMemAlloc = (...args) => (live++, olMemAlloc(...args));
    functions.olMemFree = (...args) => (live--, olMemFree(...args));
    const arrays = Array.from({ length: 20_000 }, (_, i) => device.alloc('i32', 1 + (i % 200)));
    const most = live, last = arrays.slice(-1000);
    last.forEach((array, i) => array.write(new Int32Array(array.length).fill(i)));
    const areApart = last.every((array, i) => array.read().every((value) => value === i));
    const { address, byteLength } = last[500];
    const info = [c.OL_MEM_INFO_BASE, c.OL_MEM_INFO_SIZE].map((query) => c.olGetMemInfo(address + 4n, query));
    arrays.forEach((array) => array.dispose());
    return [most < 8300, areApart, info[0] === address, Number(info[1]) === byteLength, live];`);
  expect(result).toEqual([true, true, true, true, 0]);
});

it('keeps nothing of arrays whose .data was read, within one turn of the event loop', () => {
  const growth = run(`
    const heapAfter = (count) => {
      for (let i = 0; i < count; i++) {
        const array = device.allocHost('u8', 64);
        array.data[0] = 1;
        array.dispose();
      }
      gc();
      return process.memoryUsage().heapUsed;
    };
    const warm = heapAfter(1000);
    return heapAfter(10_000) - warm;`);
  expect(growth).toBeLessThan(2 << 20);
});

it('empties a .data from an earlier turn of the event loop', () => {
  const lengths = run(`
    const array = device.allocHost('u8', 64), views = [array.data, array.subarray(1).data];
    await new Promise(setImmediate);
    views.push(array.subarray(2).data);
    array.dispose();
    return views.map((view) => view.length);`);
  expect(lengths).toEqual([0, 0, 0]);
});

it('leaves nothing registered with the driver when a Worker is terminated', () => {
  const result = run(`
    const { Worker } = require('node:worker_threads'), { once } = require('node:events');
    const shared = new SharedArrayBuffer(1 << 16);
    const worker = new Worker(
      \`${START}
      const { parentPort, workerData } = require('node:worker_threads');
      globalThis.kept = device.register(new Uint8Array(workerData, 0, 4096));
      parentPort.on('message', () => {}).postMessage('registered');\`,
      { eval: true, workerData: shared },
    );
    await once(worker, 'message');
    await worker.terminate();
    // The library itself is asked, since the package would also get past what was left behind.
    const rest = new Uint8Array(shared, 2048, 8192), { functions } = device.record.library;
    return functions.olMemRegister(device.handle, rest, rest.length, 1, new BigUint64Array(1)) === null;`);
  expect(result).toBe(true);
});

it('registers memory over what an earlier copy of the package left registered', () => {
  const result = run(`
    const bytes = new Uint8Array(1 << 16);
    globalThis.kept = device.register(bytes.subarray(0, 4096));
    for (const path of Object.keys(require.cache)) if (!path.includes('node_modules')) delete require.cache[path];
    const registration = require('llvm-offload').getDevice().register(bytes.subarray(2048));
    registration.dispose();
    return registration.handle - kept.handle === 2048n;`);
  expect(result).toBe(true);
});

it('refuses a second free of a large allocation after another of its size was made', () => {
  const code = run(`
    const { allocateAtNewAddress, freeIntoQuarantine } = require('./dist/lib/memory/quarantine');
    const { Allocation, locationOf } = require('./dist/lib/memory/allocations');
    // The emulator does not hand an address out again at once. This allocator does, as GPUs' drivers do.
    const unused = [1n << 40n, 2n << 40n], allocator = { freedBy: 'free', free: ({ base }) => unused.unshift(base) };
    const allocate = () => new Allocation(unused.shift(), 1 << 24, 'device', locationOf('test', 'test'), allocator);
    const first = allocateAtNewAddress(allocate);
    freeIntoQuarantine(first);
    const second = allocateAtNewAddress(allocate);
    try { c.olMemFree(first.base); } catch (error) { return [error.message, second.released, unused.length]; }`);
  expect(code).toEqual([expect.stringContaining('no live allocation'), false, 1]);
});
