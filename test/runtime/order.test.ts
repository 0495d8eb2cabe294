// Work on an array happens in the order of the calls, whichever queue or function it goes through.
import { inout, input, kernel, offload, pack, struct } from '../../lib';
import * as c from '../../lib/c';
import { describeEachDevice, failOnLeaks } from '../../lib/tools/testing';
import { gate, track } from '../schedule/support';
import { expectRefusal } from '../support/errors';
import { hold, itIf, useProgram } from '../support/kernels';

const ONE = { threads: 1 };
const Pair = struct({ index: 'i32', value: 'i32' });
const newSetter = () =>
  kernel([Pair, inout('i32')], (thread, pair, values) => {
    values[pair.index + thread.globalId.x] = pair.value;
  });
const total = kernel([input('f32'), inout('f32')], (thread, values, result) => {
  const partial = thread.shared('f32', 256);
  const [i, t] = [thread.globalId.x, thread.localId.x];
  if (i < values.length) partial[t] = values[i];
  for (let half = 128; half > 0; half >>= 1) {
    thread.barrier();
    if (t < half) partial[t] += partial[t + half];
  }
  if (t === 0) thread.atomicAdd(result, 0, partial[0]);
  if (i === 0) result[1] = thread.groupSize.x;
});
const beyond = kernel([inout('i32')], (_, values) => {
  values[values.length] = 1;
});

describeEachDevice('the order of work', (device) => {
  const program = useProgram(device);
  const add = (queue, array, amount) =>
    queue.launch(program().kernel('add'), [array.length, amount, array], { threads: array.length });
  const move = (queue, to, from) => queue.launch(program().kernel('move'), [to.length, from, to], ONE);
  /** True if a promise is still pending after the poller has looked at every queue several times. */
  async function isPending(promise) {
    const tracked = track(promise);
    using probe = device.createQueue();
    for (let round = 0; round < 5; round++) await probe.call(() => {}).done();
    return tracked.state === 'pending';
  }
  /** Two ways to keep a queue's later work from running: in the driver, and in the package. */
  const GATES = [
    ['a kernel', (queue) => hold(queue, program())],
    [
      'a host function',
      (queue) => {
        const { open, opened } = gate();
        queue.call(() => opened);
        return { open, [Symbol.dispose]: open };
      },
    ],
  ] as const;
  failOnLeaks();

  describe.each(GATES)('behind %s', (name, close) => {
    const mayShareRing = name === 'a kernel' && device.info.platform.backend === 'amdgpu';
    const itOverlaps = itIf(!mayShareRing, "AMD's plugin may put other queues behind that kernel, in one ring");

    it('holds back other queues and offload(), on each kind of conflict', async () => {
      using first = device.createQueue();
      using second = device.createQueue();
      using third = device.createQueue();
      using written = device.from(Int32Array.of(1));
      using read = device.from(Int32Array.of(10));
      using closed = close(first);
      move(first, written, read);
      const [copied, moved] = [new Int32Array(1), new Int32Array(1)];
      const waits = [
        second.copy(copied, written).done(),
        third.fill(read, 50).done(),
        offload(program().kernel('move'), [1, written, moved]),
      ];
      expect(await isPending(Promise.race(waits))).toBe(true);
      closed.open();
      await Promise.all(waits);
      expect([...copied, ...moved, ...read.read()]).toEqual([11, 12, 50]);
    });

    itOverlaps("lets readers, views that don't meet and unordered views pass", async () => {
      using first = device.createQueue();
      using second = device.createQueue();
      using shared = device.alloc('i32', 1);
      using halves = device.zeros('i32', 2);
      const [left, right] = [halves.subarray(0, 1), halves.subarray(1)];
      // What the others must wait for lies before the gate, and what they need not behind it.
      first.fill(shared, 4);
      using closed = close(first);
      const held = move(first, left, shared).done();
      await move(second, right, shared).done();
      const [moved, seen] = [new Int32Array(1), new Int32Array(2)];
      await offload(program().kernel('move'), [1, shared, moved]);
      await second.copy(seen, halves.unordered()).done();
      expect([...moved, ...right.read(), ...shared.read(), ...seen, await isPending(held)]).toEqual([
        5,
        5,
        4,
        0,
        5,
        true,
      ]);
      closed.open();
      await held;
      expect([...halves.read()]).toEqual([5, 5]);
    });

    itOverlaps("lets one lane of a pipeline copy and compute while the other's frame is held", async () => {
      async function lane(queue, frame) {
        using pinned = device.allocHost('i32', 1);
        using pixels = device.alloc('i32', 1);
        pinned.data[0] = frame;
        await add(queue.copy(pixels, pinned), pixels, 1).copy(pinned, pixels).done();
        return pinned.data[0];
      }
      using first = device.createQueue();
      using second = device.createQueue();
      // NVIDIA's driver blocks when memory is freed on a busy device, so the second lane's is kept.
      using pinned = device.allocHost('i32', 1);
      using pixels = device.alloc('i32', 1);
      using closed = close(first);
      const held = lane(first, 10);
      pinned.data[0] = 20;
      await add(second.copy(pixels, pinned), pixels, 1).copy(pinned, pixels).done();
      expect([pinned.data[0], await isPending(held)]).toEqual([21, true]);
      closed.open();
      expect(await held).toBe(11);
    });

    itOverlaps('does not order the C names among themselves', async () => {
      using first = device.createQueue();
      using second = device.createQueue();
      using array = device.zeros('i32', 1);
      using closed = close(first);
      c.olMemFill(first.handle, array.address, 4, Int32Array.of(1), 4);
      c.olMemFill(second.handle, array.address, 4, Int32Array.of(2), 4);
      await second.done();
      closed.open();
      await first.done();
      expect(array.read()[0]).toBe(1);
    });
  });

  it.each(['idle', 'busy'])('reads a typed array in the call that sends it, on a queue that is %s', async (state) => {
    using queue = device.createQueue();
    using array = device.zeros('i32', 3);
    using column = device.zeros('i32', 2);
    using closed = state === 'busy' ? hold(queue, program()) : null;
    const [stage, grid] = [new Int32Array(1), Int32Array.of(1, 2, 3, 4)];
    for (stage[0] = 1; stage[0] <= 3; stage[0]++) queue.copy(array.subarray(stage[0] - 1, stage[0]), stage);
    queue.copyRect(column, grid, { volume: [2, 1], dstDimensions: [2, 1], srcDimensions: [2, 2], srcOffsets: [0, 1] });
    grid.fill(0);
    closed?.open();
    expect([...array.read(), ...column.read()]).toEqual([1, 2, 3, 2, 4]);
  });

  it('reads a typed array in its turn if a copy or a host function may write it first', async () => {
    using first = device.createQueue();
    using second = device.createQueue();
    using source = device.from(Int32Array.of(7));
    using result = device.zeros('i32', 2);
    const [relay, stage] = [new Int32Array(1), new Int32Array(1)];
    first.copy(relay, source);
    second.copy(result.subarray(0, 1), relay);
    const twice = [1, 2].map(() => offload(program().kernel('add'), [1, 10, relay], ONE));
    second.call(() => (stage[0] = 8)).copy(result.subarray(1), stage);
    await Promise.all([second.done(), ...twice]);
    expect([...result.read(), ...relay]).toEqual([7, 8, 27]);
  });

  it.each(['offload', 'a queue'])(
    "takes each call's own struct and size, while %s compiles the kernel",
    async (way) => {
      using queue = device.createQueue();
      const array = device.zeros('i32', 7);
      const [setter, pair, threads] = [newSetter(), { index: 0, value: 0 }, [0] as [number]];
      const calls = [1, 2, 3].map((count) => {
        [pair.index, pair.value, threads[0]] = [(count * (count - 1)) / 2, count, count];
        return way === 'offload'
          ? offload(setter, [pair, array], { threads })
          : queue.launch(setter, [pair, array], { threads });
      });
      expectRefusal(() => array.read(), 'INVALID_QUEUE', /compile/);
      expectRefusal(() => queue.launch(setter, [pair, 5 as never], ONE), 'INVALID_ARGUMENT', /parameter values/);
      const result = new Int32Array(7);
      queue.copy(result, array);
      array.dispose();
      await Promise.all([...calls, queue.done()]);
      expect([...result]).toEqual([1, 2, 2, 3, 3, 3, 0]);
    },
  );

  it("puts a host function's work in that function's place", async () => {
    using first = device.createQueue();
    using second = device.createQueue();
    using array = device.from(Int32Array.of(1));
    const seen = [];
    first.call(async () => {
      seen.push(array.read()[0]);
      await add(second, array, 10).done();
      await offload(program().kernel('add'), [1, 100, array], ONE);
      add(first, array, 1000);
      seen.push(array.read()[0]);
    });
    first.fill(array, 2);
    await add(second, array, 5).done();
    expect([...seen, array.read()[0]]).toEqual([1, 1111, 7]);
  });

  it('fails what hands the results of failed work to the host, until a caller has got the failure', async () => {
    using first = device.createQueue();
    using second = device.createQueue();
    using array = device.from(Int32Array.of(1));
    using derived = device.alloc('i32', 1);
    const untouched = Int32Array.of(9);
    first.launch(beyond, [array], ONE);
    const results = await Promise.allSettled([
      move(second, derived, array).done(),
      second.copy(new Int32Array(1), derived).done(),
      offload(program().kernel('move'), [1, derived, untouched]),
      first.done(),
    ]);
    const failure = results[3].reason;
    expect([failure.message, ...results.map(({ reason }) => reason)]).toEqual([
      expect.stringMatching(/index/),
      ...[undefined, failure, failure, failure],
    ]);
    expect([...untouched, ...derived.read()]).toEqual([9, 2]);
  });

  it.each([100, 300, 768, 1000])('gives a kernel with barriers whole groups of 256, for %d threads', async (length) => {
    const result = new Float32Array(2);
    await offload(total, [new Float32Array(length).fill(1), result], { threads: length, device });
    expect([...result]).toEqual([length, 256]);
  });

  it('makes zeros, views of other types, and arrays of a given type', () => {
    using zeros = device.zeros(Pair, 3);
    using halves = device.from(pack('f16', [1, -2]));
    using brains = device.from(Uint16Array.of(0x3f80), 'bf16');
    using pairs = device.from(Uint8Array.of(1, 0, 0, 0, 2, 0, 0, 0), Pair);
    expect([halves.type, brains.type, pairs.length, zeros.view('i32').read()]).toEqual([
      'f16',
      'bf16',
      1,
      new Int32Array(6),
    ]);
    pairs.view('i32').subarray(1).write(Int32Array.of(258));
    expect([...pairs.read(), ...halves.view('u32').read()]).toEqual([1, 0, 0, 0, 2, 1, 0, 0, 0xc0003c00]);
    expectRefusal(() => brains.view('f32'), 'INVALID_SIZE', /2 bytes, no whole number of f32/);
    expectRefusal(() => pairs.view('u8').subarray(1, 5).view('i32'), 'INVALID_ARGUMENT', /multiple of 4 bytes/);
    expectRefusal(() => device.from(Float32Array.of(1), 'i32'), 'INVALID_ARGUMENT', /does not convert/);
    expectRefusal(() => device.from(pack('f16', [1]), 'bf16'), 'INVALID_ARGUMENT', /does not convert/);
  });

  it('refuses a timing that is no boolean', () => {
    using queue = device.createQueue();
    expectRefusal(() => queue.record({ timing: 'no' as never }), 'INVALID_ARGUMENT', /timing is/);
  });
});
