import { join } from 'node:path';
import { getDevice } from '../lib';
import { evaluate, runNode } from './support/child';
import { itIf } from './support/kernels';

it('lives on after Workers are terminated in the middle of their work', () => {
  const script = join(__dirname, 'support', 'terminate-workers.js');
  expect(runNode([script, '1', '18'])).toMatchObject({ status: 0, stdout: 'alive after 18\n' });
});

const itOnEmulator = itIf(getDevice().emulated, "it reads the emulator's counters");

/** A script that terminates a Worker once it has run `body`. `arrays()` counts the blocks of 64 MiB that are live. */
const terminateAfter = (body: string) => `
  const { getDevice } = require('llvm-offload');
  const { emulatorCounters } = require('./test/support/counters');
  const gate = getDevice().allocHost('i32', 6);
  gate.data[0] = 0;
  const arrays = () => Math.round(emulatorCounters().liveBytes / 2 ** 26);
  const source = \`(async () => {
    const { compile, getDevice } = require('llvm-offload');
    const device = getDevice();
    const gate = device.wrap(\${gate.address}n, 'i32', 6);
    ${body};
    require('node:worker_threads').parentPort.postMessage('ready');
    for (;;);
  })()\`;
  const worker = new (require('node:worker_threads').Worker)(source, { eval: true });
  await require('node:events').once(worker, 'message');
  const before = arrays();
  await worker.terminate();`;

itOnEmulator("frees a terminated Worker's memory, from both libraries, and nothing twice", () => {
  const body = `
    const { alloc } = require('llvm-offload/openmp');
    const makers = [(n) => device.alloc('u8', n), (n) => device.allocHost('u8', n), (n) => alloc('u8', n)];
    for (const make of makers) make(2 ** 26).dispose();
    globalThis.kept = makers.map((make) => make(2 ** 26))`;
  expect(evaluate(`${terminateAfter(body)} return [before, arrays()];`)).toEqual([3, 0]);
});

itOnEmulator("ends a terminated Worker's mappings and associations", () => {
  const body = `
    const [c, { enterData }] = [require('llvm-offload/c'), require('llvm-offload/openmp')];
    const [mapped, associated] = (globalThis.kept = [new Uint8Array(2 ** 26), new Uint8Array(4096)]);
    enterData({ alloc: [mapped] });
    enterData({ alloc: [mapped] });
    c.omp_target_associate_ptr(associated, c.omp_target_alloc(4096, 0), 4096, 0, 0);
    device.wrap(gate.address + 8n, 'u64', 2).write(BigUint64Array.from(kept, require('./dist/bindings/native').addressOf))`;
  const script = `${terminateAfter(body)}
    const { routines } = require('./dist/bindings/openmp').loadLibomptarget();
    const addresses = [...new BigUint64Array(gate.data.buffer, 8, 2)];
    return [before, arrays(), ...addresses.map((address) => address > 0n && routines.omp_target_is_present(address, 0))];`;
  expect(evaluate(script)).toEqual([1, 0, 0, 0]);
});

itOnEmulator("keeps a terminated Worker's memory for as long as its kernel runs", () => {
  const body = `
    const text = '#include <gpuintrin.h>\\\\n__gpu_kernel void late(volatile int *gate, int *out) { while (!*gate); *out = 1; }';
    const program = await compile(device, text);
    device.createQueue().launch(program.kernel('late'), [gate, device.alloc('i32', 2 ** 24)], { threads: 1 })`;
  const script = `${terminateAfter(body)}
    const whileRunning = arrays();
    gate.data[0] = 1;
    while (arrays() > 0) await new Promise(setImmediate);
    return [before, whileRunning];`;
  expect(evaluate(script)).toEqual([1, 1]);
});
