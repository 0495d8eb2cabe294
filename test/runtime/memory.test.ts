import { getDevice } from '../../lib';
import { SCALARS } from '../../lib/core/scalars';
import { describeEachDevice, failOnLeaks } from '../../lib/tools/testing';
import { evaluate } from '../support/child';
import { expectRefusal, thrownBy } from '../support/errors';
import { EMULATED, hold, itIf, otherDevice, PRELUDE, useProgram } from '../support/kernels';

const count = (length, from = 0) => Int32Array.from({ length }, (_, index) => from + index);

describeEachDevice('memory', (device) => {
  const program = useProgram(device);
  failOnLeaks();

  it.each(Object.keys(SCALARS))('holds %s', (type) => {
    const values = SCALARS[type].Array.from(/64/.test(type) && type !== 'f64' ? [1n, 0n, 1n] : [1, 0, 1]);
    using array = device.alloc(type as never, 3);
    array.write(values as never);
    expect([array.read(), array.byteLength]).toEqual([values, values.byteLength]);
  });

  const places = {
    typed: () => Object.assign(new Int32Array(8), { [Symbol.dispose]() {} }),
    device: () => device.alloc('i32', 8),
    managed: () => device.alloc('i32', 8, { memory: 'managed' }),
    pinned: () => device.allocHost('i32', 8),
    ...(otherDevice(device) && { peer: () => otherDevice(device).alloc('i32', 8) }),
  };
  const pairs = Object.keys(places).flatMap((to) => Object.keys(places).map((from) => [to, from]));

  it.each(pairs)('is copied to %s from %s: whole, through views, as a rectangle, and blocking', async (to, from) => {
    using queue = device.createQueue();
    using destination = places[to]();
    using source = places[from]();
    const seen = [0, 1, 2].map(() => new Int32Array(8));
    queue.copy(source, count(8, 1)).copy(destination, source).copy(seen[0], destination);
    queue.copy(destination.subarray(0, 2), source.subarray(-2)).copy(seen[1], destination);
    const rect = {
      volume: [2, 2],
      dstDimensions: [2, 4],
      srcDimensions: [4, 2],
      dstOffsets: [0, 1],
      srcOffsets: [2, 0],
    };
    await queue
      .copy(destination, new Int32Array(8))
      .copyRect(destination, source, rect)
      .copy(seen[2], destination)
      .done();
    expect(seen.map(String)).toEqual(['1,2,3,4,5,6,7,8', '7,8,3,4,5,6,7,8', '0,5,6,0,0,7,8,0']);
    if (to === 'typed') return;
    destination.subarray(4).write(source.subarray(0, 4));
    expect(String(destination.read())).toBe('0,5,6,0,1,2,3,4');
  });

  it.each(['typed', 'device', 'managed', 'pinned'])('is filled in %s memory', async (place) => {
    using queue = device.createQueue();
    using array = places[place]();
    const seen = new Int32Array(8);
    await queue.fill(array, -1).fill(array.subarray(1, 6), 0x01020304).copy(seen, array).done();
    expect([...seen]).toEqual([-1, ...Array(5).fill(0x01020304), -1, -1]);
  });

  it('is filled from any start, for any short length', () => {
    using queue = device.createQueue();
    using bytes = device.alloc('u8', 16);
    for (let start = 0; start < 4; start++) {
      for (let end = start + 1; end <= start + 8; end++) {
        queue.fill(bytes, 0).fill(bytes.subarray(start, end), 7);
        expect(bytes.read()).toEqual(new Uint8Array(16).fill(7, start, end));
      }
    }
  });

  it('is filled with 64-bit values, and with none that do not fit', () => {
    using queue = device.createQueue();
    using reals = device.alloc('f64', 3);
    using words = device.alloc('u64', 2);
    queue.fill(reals, Math.PI).fill(words, 2n ** 64n - 2n);
    expect([...reals.read(), ...words.read()]).toEqual([Math.PI, Math.PI, Math.PI, 2n ** 64n - 2n, 2n ** 64n - 2n]);
    expectRefusal(() => queue.fill(words, -1), 'INVALID_ARGUMENT', /u64 takes .* got -1/);
  });

  it('is copied in slices when it is large', async () => {
    const values = count(10_000_001);
    const back = new Int32Array(values.length);
    using queue = device.createQueue();
    using array = device.alloc('i32', values.length);
    await queue.copy(array, values).copy(back, array).done();
    expect(Buffer.from(back.buffer).equals(Buffer.from(values.buffer))).toBe(true);
  });

  it('refuses unequal lengths and types, and views out of range, with both values', () => {
    using array = device.alloc('i32', 4);
    using queue = device.createQueue();
    expectRefusal(() => array.write(new Int32Array(5)), 'INVALID_SIZE', /4 elements.*5/);
    expectRefusal(() => array.read(new Int32Array(3)), 'INVALID_SIZE', /3 elements.*4/);
    expectRefusal(() => queue.copy(array, new Float32Array(4) as never), 'INVALID_ARGUMENT', /i32.*f32/);
    expectRefusal(() => queue.copy(array, [1, 2, 3, 4] as never), 'INVALID_ARGUMENT');
    expectRefusal(() => queue.copy(array.subarray(0, 3), array.subarray(1)), 'INVALID_ARGUMENT', /partly overlap/);
    for (const range of [[0, 5], [3, 2], [-5], [0.5], [NaN], [5], ['1'], [1n], [Symbol()]]) {
      expectRefusal(() => array.subarray(...(range as never[])), 'INVALID_SIZE', /4 elements/);
    }
    expectRefusal(() => device.alloc('f8' as never, 1), 'INVALID_ARGUMENT', /'f8' is not an element type/);
    expectRefusal(() => device.alloc('i32', -1), 'INVALID_SIZE');
    expectRefusal(() => device.alloc('i32', 1, { memroy: 'managed' } as never), 'INVALID_ARGUMENT', /memroy/);
    expect(() => Object.assign(array, { length: 100 })).toThrow(/read only/);
  });

  it('may be empty', async () => {
    using array = device.from(new Float32Array(0));
    using queue = device.createQueue();
    await queue.fill(array, 1).copy(new Float32Array(0), array).done();
    expect(array.read()).toHaveLength(0);
  });

  it('refuses buffers that could shrink, or have gone', () => {
    using array = device.alloc('u8', 4);
    const gone = new Uint8Array(4);
    structuredClone(gone, { transfer: [gone.buffer] });
    expectRefusal(
      () => array.write(new Uint8Array(new ArrayBuffer(4, { maxByteLength: 8 }))),
      'INVALID_ARGUMENT',
      /resizable/,
    );
    expectRefusal(() => device.from(gone), 'INVALID_ARGUMENT', /transferred/);
  });

  it('fails the wait when a buffer is transferred in flight', async () => {
    using queue = device.createQueue();
    using array = device.alloc('u8', 1 << 16);
    using gate = hold(queue, program());
    const host = new Uint8Array(array.length);
    queue.copy(host, array);
    structuredClone(host, { transfer: [host.buffer] });
    gate.open();
    await expect(queue.done()).rejects.toMatchObject({ message: expect.stringContaining('transferred') });
  });

  it('is not handed out again while queued work uses it', async () => {
    using queue = device.createQueue();
    using gate = hold(queue, program());
    using result = device.allocHost('i32', 4);
    const early = device.from(count(4));
    queue.copy(result, early);
    early.dispose();
    early.dispose();
    using late = device.from(count(4, 100));
    gate.open();
    await queue.done();
    expect([late.address === early.address, ...result.data]).toEqual([false, 0, 1, 2, 3]);
    expectRefusal(() => early.read(), 'INVALID_ARGUMENT', /disposed/);
  });

  it('is read after the work of every queue on it, and of no other', () => {
    using array = device.from(count(4));
    using first = device.createQueue();
    using second = device.createQueue();
    using busy = device.createQueue();
    using _gate = hold(busy, program());
    first.launch(program().kernel('add'), [2, 10, array], { threads: 2 });
    second.copy(array.subarray(2), count(2, 50));
    expect([...array.read()]).toEqual([10, 11, 50, 51]);
  });

  it("empties .data, and every view of it, on disposal; a view's disposal frees nothing", () => {
    const pinned = device.allocHost('i32', 4);
    const views = [pinned.data, pinned.data.subarray(1), pinned.subarray(2).data];
    pinned.subarray(1).dispose();
    views[2][0] = 9;
    expect(pinned.read()[2]).toBe(9);
    pinned.dispose();
    expect([...views, pinned.data].map((view) => view.length)).toEqual([0, 0, 0, 0]);
    expectRefusal(() => device.from(views[0]), 'INVALID_ARGUMENT', /disposed/);
  });

  it('is registered, and wrapped', () => {
    const host = count(4);
    using registration = device.register(host);
    using array = device.from(host);
    expect(registration.handle).toEqual(expect.any(BigInt));
    device.wrap(array.address + 8n, 'u32', 2).dispose();
    expect([...device.wrap(array.address + 8n, 'u32', 2).read()]).toEqual([2, 3]);
    expectRefusal(() => device.wrap(array.address + 8n, 'u32', 3), 'INVALID_SIZE');
    expectRefusal(() => device.wrap(12 as never, 'u32', 3), 'INVALID_ARGUMENT');
  });

  it('counts the live arrays when it runs out', () => {
    using _array = device.alloc('u8', 1000);
    expect(thrownBy(() => device.alloc('u8', 2 ** 50))).toMatchObject({
      code: 'OL_ERRC_OUT_OF_RESOURCES',
      message: expect.stringContaining('1 live array holds 1000 bytes'),
    });
  });

  itIf(device.info.globalMemSize > 5 * 2 ** 30, 'the device has less than 5 GiB')('reaches past 4 GiB', async () => {
    const far = 2 ** 32 + 5;
    using array = device.alloc('u8', far + 10);
    using queue = device.createQueue();
    queue.fill(array.subarray(0, 8), 1).fill(array.subarray(far - 1, far + 2), 7);
    await queue.launch(program().kernel('poke'), [array, far], { threads: 1 }).done();
    expect([...array.subarray(far - 1, far + 2).read(), array.subarray(5, 6).read()[0]]).toEqual([7, 8, 7, 1]);
  });
});

it('wraps memory that other native code owns, and never frees it', () => {
  const { functions } = require('../../bindings/liboffload').loadLiboffload();
  const foreign = new BigUint64Array(1);
  functions.olMemAlloc(getDevice().handle, 1, 16, foreign);
  const wrapped = getDevice().wrap(foreign[0], 'i32', 4);
  wrapped.write(count(4));
  wrapped.dispose();
  using again = getDevice().wrap(foreign[0], 'i32', 4);
  expect([...again.read(), functions.olMemFree(foreign[0])]).toEqual([0, 1, 2, 3, null]);
});

describe('lifetimes', () => {
  const run = (body) =>
    evaluate(
      `${PRELUDE}
      const live = () => require('./test/support/counters').emulatorCounters().liveBytes;
      const collect = async () => { for (let i = 0; i < 5; i++) { await new Promise((r) => setTimeout(r, 5)); gc(); } };
      ${body}`,
      { ...EMULATED, flags: ['--expose-gc'] },
    );

  it('frees what is dropped, but not while a view, .data or a kernel is held', () => {
    const result = run(`
      const MiB = 1 << 20, before = live();
      const [view, data, kernel] = await (async () => {
        for (let i = 0; i < 8; i++) device.alloc('u8', 16 * MiB);
        const own = await compile(device, '#include <gpuintrin.h>\\n__gpu_kernel void one(unsigned char *p) { *p = 1; }');
        return [device.alloc('u8', MiB).subarray(0, 1), device.allocHost('u8', MiB).data, own.kernel('one')];
      })();
      await collect();
      await offload(kernel, [view]);
      data[5] = 2;
      return [live() - before < 4 * MiB, view.read()[0], data[5]];`);
    expect(result).toEqual([true, 1, 2]);
  });

  it('keeps a dropped host array alive until its upload is over', () => {
    const result = run(`
      const queue = device.createQueue(), array = device.alloc('i32', 1 << 20);
      queue.call(collect).copy(array, new Int32Array(1 << 20).fill(7));
      await queue.done();
      return array.read().every((value) => value === 7);`);
    expect(result).toBe(true);
  });

  it('releases what is disposed before an allocation fails', () => {
    const result = run(`
      const length = Math.floor(device.info.globalMemSize * 0.6);
      const queue = device.createQueue(), busy = device.alloc('i32', 1 << 24), first = device.alloc('u8', length);
      for (let i = 0; i < 20; i++) queue.fill(busy, i);
      queue.fill(first.subarray(0, 1), 1);
      first.dispose();
      return device.alloc('u8', length).length === length;`);
    expect(result).toBe(true);
  });

  it('stays flat over rounds of allocate, launch and dispose', () => {
    const growth = run(`
      const queue = device.createQueue(), add = program.kernel('add');
      const rounds = async (count) => {
        for (let i = 0; i < count; i++) {
          const array = device.alloc('i32', 16);
          queue.launch(add, [16, 1, array], { threads: 16 });
          array.dispose();
        }
        // V8 gives pages back on another thread, some time after a collection.
        await collect();
        return process.memoryUsage.rss();
      };
      const warm = await rounds(50_000);
      return await rounds(${Number(process.env.SOAK_ROUNDS ?? 150_000)}) - warm;`);
    expect(growth).toBeLessThan(8 << 20);
  });
});
