// What earlier work, its failures and its ends must not do to later calls.
import { getDevice, kernel, offload, output } from '../../lib';
import { evaluate } from '../support/child';

const device = getDevice();
const store = kernel([output('i32'), 'i32'], (thread, out, index) => {
  if (out.length > 0) out[index] = 1;
});

beforeAll(() => store.compile(device));

it('fails each read of failed work, however many failures no wait has reported', async () => {
  using queue = device.createQueue();
  using array = device.zeros('i32', 4);
  for (let index = 4; index < 1200; index++) {
    queue.launch(store, [array, index], { threads: 1 });
    expect(() => array.read()).toThrow(`index ${index} is out of range`);
  }
  await expect(queue.done()).rejects.toThrow('index 4 is out of range');
  await queue.done();
});

it("does not give a host function's failed offload() to its next, empty one", async () => {
  using queue = device.createQueue();
  const failure = jest.fn();
  await queue
    .call(async () => {
      await offload(store, [new Int32Array(1), 5], { threads: 1 }).catch(failure);
      await offload(store, [new Int32Array(0), 0], { threads: 0 });
    })
    .done();
  expect(failure).toHaveBeenCalledTimes(1);
});

it('refuses a read of an array that an onDispose disposes while the read waits', () => {
  using queue = device.createQueue();
  const whole = device.allocHost('i32', 1 << 22);
  const part = device.wrap(whole.address, 'i32', 4, { onDispose: () => whole.dispose() });
  queue.launch(store, [part, 0], { threads: 1 });
  part.dispose();
  expect(() => whole.read()).toThrow('an array was disposed during the call');
});

it("keeps the program that a caller's own compile() made until its launch is issued", () => {
  const script = `const { compile, getDevice, output } = require('llvm-offload');
    const device = getDevice(), queue = device.createQueue(), array = device.zeros('i32', 1), params = [output('i32')];
    const source = '#include <gpuintrin.h>\\n__gpu_kernel void seven(int *out) { *out = 7; }';
    let markCompiled;
    const compiled = new Promise((resolve) => (markCompiled = resolve));
    const own = { params, compile: () => compile(device, source).then((program) => program.kernel('seven', params)).finally(markCompiled) };
    queue.call(async () => {
      await compiled;
      for (let round = 0; round < 4; round++) await new Promise((resolve) => (gc(), setTimeout(resolve)));
    });
    await queue.launch(own, [array], { threads: 1 }).done();
    return array.read()[0];`;
  expect(evaluate(script, { flags: ['--expose-gc'] })).toBe(7);
});
