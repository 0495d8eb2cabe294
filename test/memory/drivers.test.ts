// What real drivers do to memory, copies and fills. The emulator's two faces behave in the same ways.
import { evaluate } from '../support/child';

const MIB = 1 << 20;
const run = (env, body) =>
  evaluate(
    `const { compile, getDevice, getDevices } = require('llvm-offload');
    const { emulatorCounters } = require('./test/support/counters');
    const device = getDevice(), queue = device.createQueue(), MIB = ${MIB};
    const program = await compile(device, \`#include <gpuintrin.h>
      __gpu_kernel void hold(volatile int *gate) { gate[1] = 1; while (gate[0] == 0) {} }\`);
    const gate = device.allocHost('i32', 2);
    gate.data.fill(0);
    ${body}`,
    { env: { LLVM_OFFLOAD_DEVICE: 'emulator', ...env }, timeout: 60_000 },
  );

describe("under AMD's plugin", () => {
  let seen;
  // One process serves all of these. An enqueue that blocked would never return, since the gate opens after it.
  beforeAll(() => {
    seen = run(
      { LLVM_OFFLOAD_EMULATE: 'amd' },
      `const live = () => emulatorCounters().liveBytes;
      const big = device.alloc('u8', 64 * MIB), withBig = live();
      big.dispose();
      const returned = withBig - live();

      const values = Int32Array.from({ length: MIB }, (_, index) => index);
      const source = device.from(values), own = device.alloc('i32', MIB), peer = getDevices()[1].alloc('i32', MIB);
      const reals = device.alloc('f64', 4 * MIB), bytes = device.alloc('u8', 32 * MIB + 1);
      queue.launch(program.kernel('hold'), [gate], { threads: 1 });
      const before = live();
      queue.fill(reals, Math.PI).fill(bytes, 7);
      const pinnedForFills = live() - before;
      queue.copy(own, source).copy(peer, source);
      gate.data[0] = 1;
      await queue.done();
      const copied = [own, peer].map((array) => array.read().every((value, index) => value === index));
      const filled = [reals.read().every((value) => value === Math.PI), bytes.read().every((value) => value === 7)];

      const huge = device.alloc('f64', 9 * MIB), hugeCopy = device.alloc('f64', 9 * MIB);
      await queue.fill(huge, 0.1).copy(hugeCopy, huge).done();
      return { returned, pinnedForFills, copied, filled, batched: hugeCopy.read().every((value) => value === 0.1) };`,
    );
  });

  it('dispose gives a large array back to the driver', () => {
    expect(seen.returned).toBe(64 * MIB);
  });

  it('a large copy between device arrays is enqueued behind a running kernel', () => {
    expect(seen.copied).toEqual([true, true]);
  });

  it('a fill with 8 bytes, or of an odd length, is not built on the host', () => {
    expect(seen.filled).toEqual([true, true]);
    expect(seen.pinnedForFills).toBeLessThan(MIB);
  });

  it('a fill and a copy of too many pieces for one step arrive whole', () => {
    expect(seen.batched).toBe(true);
  });
});

it("touches a managed array's .data while a kernel runs, on a system without concurrent access", () => {
  const result = run(
    { LLVM_OFFLOAD_EMULATE: 'nvidia', LLVM_OFFLOAD_EMULATE_NO_CONCURRENT_MANAGED: '1' },
    `const managed = device.alloc('i32', MIB, { memory: 'managed' });
    queue.launch(program.kernel('hold'), [gate], { threads: 1 });
    while (gate.data[1] === 0) await new Promise(setImmediate);
    managed.data[5] = 9;
    gate.data[0] = 1;
    await queue.fill(managed.subarray(0, 2), 3).done();
    // The emulator cannot fault as such a system does, so this asks the library what the memory really is.
    const c = require('llvm-offload/c');
    const isPinned = c.olGetMemInfo(managed.address, c.OL_MEM_INFO_TYPE) === c.OL_ALLOC_TYPE_HOST;
    return [managed.memory, isPinned, ...managed.subarray(1, 2).read(), managed.read()[5]];`,
  );
  expect(result).toEqual(['managed', true, 3, 9]);
});
