import * as api from '../lib';
import { emulatorCounters } from './support/counters';
import { readMemory } from '../bindings/native';
import { inout, input, offload, output } from '../lib';
import { describeEachDevice, failOnLeaks, matchers } from '../lib/tools/testing';
import { itIf, itWithTwoDevices, otherDevice, useProgram } from './support/kernels';

expect.extend(matchers);

describeEachDevice('offload', (device) => {
  const program = useProgram(device);
  const kernel = (name, params?) => program().kernel(name, params);
  const refusal = (message) => ({
    code: 'OL_ERRC_INVALID_ARGUMENT',
    origin: 'validation',
    message: expect.stringMatching(message),
  });
  const isAmd = device.info.platform.backend === 'amdgpu';
  failOnLeaks();

  it('is right in every element of a saxpy over 4M floats', async () => {
    const x = Float32Array.from({ length: 1 << 22 }, (_, i) => i % 1000);
    const y = x.map((_, i) => i % 7);
    const expected = y.map((value, i) => value + 2 * x[i]);
    await offload(kernel('saxpy'), [x.length, 2, x, y], { threads: x.length });
    expect(y).toMatchArray(expected);
  });

  it('never writes an input back, and zeroes what an output leaves unwritten', async () => {
    const [from, to] = [Int32Array.of(1, 2), Int32Array.of(9, 9, 9)];
    await offload(kernel('move'), [2, from, to]);
    expect([...to]).toEqual([2, 3, 9]);
    await offload(kernel('move', ['u32', input('i32'), output('i32')]), [1, from, to]);
    expect([...to]).toEqual([2, 0, 0]);
    await offload(kernel('move', ['u32', input('i32'), input('i32')]), [2, from, to]);
    expect([...to]).toEqual([2, 0, 0]);
  });

  it('behaves as in place for one array twice, and for overlapping views', async () => {
    const values = Int32Array.of(1, 10, 20, 30, 40);
    await offload(kernel('move'), [3, values.subarray(0, 3), values.subarray(1, 4)]);
    expect([...values]).toEqual([1, 2, 3, 4, 40]);
    await offload(kernel('move', ['u32', input('i32'), output('i32')]), [2, values, values]);
    expect([...values]).toEqual([2, 3, 3, 4, 40]);
  });

  it('moves arrays in structs, aligns vectors, and leaves device arrays where they are', async () => {
    const slice = { length: 3, data: Int32Array.of(10, 10, 10) };
    await offload(kernel('indirect'), [slice]);
    const floats = Float32Array.of(0, 1, 2, 3, 4);
    await offload(kernel('vectors'), [floats.subarray(1)], { threads: 1 });
    using resident = device.alloc('i32', 3);
    await offload(kernel('move'), [3, slice.data, resident]);
    expect([slice.data, floats, resident.read()].map(String)).toEqual(['10,11,12', '0,4,3,2,1', '11,12,13']);
  });

  it('takes empty arrays, and pinned ones by their data', async () => {
    await offload(kernel('saxpy'), [0, 2, new Float32Array(0), new Float32Array(0)], { threads: 0 });
    using pinned = device.allocHost('i32', 1);
    pinned.data[0] = 1;
    await offload(kernel('add'), [1, 2, pinned.data], { threads: 1 });
    expect(pinned.data[0]).toBe(3);
  });

  it('keeps the memory behind .data until it has fetched into it', async () => {
    const pinned = device.allocHost('i32', 2);
    pinned.data.set([1, 2]);
    const { allocation } = pinned;
    const { allocator } = allocation;
    const whenFreed = [];
    const free = () => {
      whenFreed.push([...new Int32Array(readMemory(pinned.address, 8).buffer)]);
      allocator.free(allocation);
    };
    Object.assign(allocation, { allocator: { ...allocator, free } });
    const running = offload(kernel('add'), [2, 5, pinned.data], { threads: 2 });
    pinned.dispose();
    await expect(running).resolves.toBeUndefined();
    expect(whenFreed).toEqual([[6, 7]]);
  });

  it('refuses a kernel that reads its position and is given no size', async () => {
    const values = Int32Array.of(1, 2);
    const typeScript = api.kernel([inout('i32')], (thread, x) => {
      x[thread.globalId.x] *= 2;
    });
    for (const call of [offload(kernel('add'), [2, 1, values]), offload(typeScript, [values], { device })]) {
      await expect(call).rejects.toMatchObject({
        code: 'OL_ERRC_INVALID_SIZE',
        message: expect.stringMatching(/no size.*threads/),
      });
    }
    expect([...values]).toEqual([1, 2]);
  });

  it('takes anything that can compile itself', async () => {
    const values = Int32Array.of(1, 2);
    await offload({ compile: async () => kernel('add') }, [2, 1, values], { threads: 2, device });
    expect([...values]).toEqual([2, 3]);
  });

  it('refuses by name what it cannot move', async () => {
    const y = new Float32Array(1);
    await expect(offload(kernel('saxpy'), [1, 2, [1], y])).rejects.toMatchObject(refusal(/parameter x .* got \[ 1 \]/));
    await expect(offload(kernel('saxpy'), [1, 2, new Float64Array(1), y])).rejects.toMatchObject(
      refusal(/f32.*Float64Array/),
    );
    await expect(offload(kernel('slices'), [new BigUint64Array(2)])).rejects.toMatchObject(
      refusal(/parameter all .*hold pointers/),
    );
    await expect(offload(kernel('saxpy'), [1.5, 2, y, y], { threads: 1 })).rejects.toMatchObject(
      refusal(/parameter n /),
    );
    await expect(offload(kernel('nothing'), [], { thread: 5 } as never)).rejects.toMatchObject(refusal(/launch size/));
    await expect(offload(null, [])).rejects.toMatchObject({ code: 'OL_ERRC_INVALID_NULL_HANDLE' });
  });

  itWithTwoDevices()("refuses a device that is not the kernel's", async () => {
    await expect(offload(kernel('nothing'), [], { device: otherDevice(device) })).rejects.toMatchObject({
      code: 'OL_ERRC_INVALID_DEVICE',
    });
  });

  itIf(device.emulated && !isAmd, 'a fault ends this device, or the process')(
    'leaves the host arrays unchanged when the kernel fails',
    async () => {
      const values = Int32Array.of(1);
      await expect(offload(kernel('fault'), [values])).rejects.toMatchObject({ origin: 'runtime' });
      await offload(kernel('add'), [1, 1, values], { threads: 1 });
      expect(values[0]).toBe(2);
    },
  );

  it('overlaps concurrent calls: each of these kernels ends only when the other has begun', async () => {
    using gates = device.allocHost('i32', 2);
    gates.data.fill(0);
    await Promise.all([0, 1].map((own) => offload(kernel('meet'), [gates.unordered(), own])));
    expect([...gates.data]).toEqual([1, 1]);
  });

  itIf(device.emulated, 'only the emulator counts')(
    'moves only the bytes that the types call for, and reuses its memory',
    async () => {
      const values = new Int32Array(30_000);
      const [from, to] = [values.subarray(0, 10_000), values.subarray(10_000)];
      async function moved(direction, args) {
        const before = emulatorCounters();
        await offload(kernel('move', ['u32', input('i32'), direction('i32')]), [1, ...args]);
        const after = emulatorCounters();
        return ['bytesToDevice', 'bytesToHost', 'allocationCalls'].map((name) => after[name] - before[name]);
      }
      // AMD's plugin also allocates pinned buffers for the sizes of ordinary memory that are new to it.
      expect(await moved(inout, [from, to])).toEqual([120_000, 80_000, isAmd ? expect.any(Number) : 2]);
      expect(await moved(output, [from, to])).toEqual([40_000, 80_000, 0]);
      expect(await moved(input, [from, to])).toEqual([120_000, 0, 0]);
      expect(await moved(inout, [to, to])).toEqual([80_000, 80_000, 0]);
      expect(await moved(output, [values.subarray(0, 15_000), values.subarray(5000, 20_000)])).toEqual([
        60_000,
        60_000,
        isAmd ? expect.any(Number) : 0,
      ]);
    },
  );
});
