import fc from 'fast-check';
import {
  alloc,
  depobj,
  memcpy,
  memcpyAsync,
  memcpyRect,
  memcpyRectAsync,
  memset,
  memsetAsync,
  numDevices,
  task,
  taskwait,
} from '../../lib/openmp';
import { indicesOf, product, rectangles } from './random-rectangles';
import { counting, DEVICES, gate, refusal, staysPending } from './support';

describe.each(DEVICES)('on %s', (_, device) => {
  function holding(values: Int32Array, where = device()) {
    const array = alloc('i32', values.length, where);
    memcpy(array, values);
    return array;
  }

  it('copies random rectangles of rank 1 to 6 as plain indexing does', async () => {
    const routes = fc.constantFrom('up', 'down', 'across');
    const property = fc.asyncProperty(rectangles, routes, fc.boolean(), async (rect, route, blocking) => {
      const values = counting(product(rect.srcDimensions), 1);
      const expected = new Int32Array(product(rect.dstDimensions)).fill(-1);
      using remoteSource = holding(values);
      using remoteDestination = holding(expected, route === 'across' ? (device() + 1) % numDevices() : device());
      const source = route === 'up' ? values : remoteSource;
      const destination = route === 'down' ? expected.slice() : remoteDestination;

      await (blocking ? memcpyRect : memcpyRectAsync)(destination, source, rect);
      const from = indicesOf(rect.volume, rect.srcOffsets, rect.srcDimensions);
      indicesOf(rect.volume, rect.dstOffsets, rect.dstDimensions).forEach(
        (to, at) => (expected[to] = values[from[at]]),
      );
      expect((route === 'down' ? (destination as Int32Array) : remoteDestination.read()).join()).toBe(expected.join());
    });
    await fc.assert(property, { seed: 3, numRuns: 250 });
  });

  it('settles only when all the bytes have arrived', async () => {
    const source = counting(4 << 20, 1);
    const back = new Int32Array(source.length);
    using array = alloc('i32', source.length, device());
    await memcpyAsync(array, source);
    await memcpyAsync(back, array);
    expect(back.at(-1)).toBe(4 << 20);
    expect(Buffer.from(back.buffer).equals(Buffer.from(source.buffer))).toBe(true);
  });

  it('copies one column of an array to another, and refuses only elements that partly overlap', async () => {
    using array = holding(counting(9));
    const shape = { dstDimensions: [3, 3], srcDimensions: [3, 3] };
    await memcpyRectAsync(array, array, { ...shape, volume: [3, 1], dstOffsets: [0, 2] });
    await memcpyAsync(array.subarray(0, 1), array.subarray(1, 2));
    const overlapping = memcpyRectAsync(array, array, { ...shape, volume: [3, 2], dstOffsets: [0, 1] });
    await expect(overlapping).rejects.toEqual(refusal(/partly overlap/));
    expect(() => memcpy(array.subarray(1), array.subarray(0, -1))).toThrow(refusal(/32 bytes long and 4 bytes apart/));
    expect([...array.read()]).toEqual([1, 1, 0, 3, 4, 3, 6, 7, 6]);
  });

  it('sets bytes', async () => {
    using array = holding(counting(4));
    await memsetAsync(array.subarray(1, 3), 1);
    memset(array.subarray(3), -1);
    expect([...array.read()]).toEqual([0, 0x01010101, 0x01010101, -1]);
  });

  it('sets bytes from any address to any other, and no more', async () => {
    using array = alloc('u8', 16, device());
    for (let begin = 0; begin < 5; begin++) {
      for (let end = begin; end < 14; end++) {
        memset(array, 0);
        await ((begin + end) % 2 ? memset : memsetAsync)(array.subarray(begin, end), 7);
        expect(array.read()).toEqual(new Uint8Array(16).fill(7, begin, end));
      }
    }
  });

  it.each([
    ['copy', (array, options) => memcpyAsync(array, new Int32Array(0), options)],
    ['memset', (array, options) => memsetAsync(array, 0, options)],
    [
      'rectangle',
      (array, options) =>
        memcpyRectAsync(array, array, { volume: [0], dstDimensions: [0], srcDimensions: [0] }, options),
    ],
  ])('keeps the place of an empty %s in the order', async (_, submit) => {
    const [held, next] = [gate(), depobj('out', {})];
    submit(alloc('i32', 0, device()), { depend: [...held.depend, next] });
    const follower = task(() => 'ran', { depend: [next] });
    expect(await staysPending(follower)).toBe(true);
    held.open();
    expect(await follower).toBe('ran');
  });

  it('lets the caller change the rectangle and the list, and dispose arrays and depobjs, while copies are pending', async () => {
    const [array, back, held] = [holding(counting(6, 1)), new Int32Array(4), gate()];
    const rect = {
      volume: [2, 2],
      dstDimensions: [2, 2],
      srcDimensions: [2, 3],
      dstOffsets: [0, 0],
      srcOffsets: [0, 1],
    };
    const copy = memcpyRectAsync(back, array, rect, { depend: held.depend });
    for (const list of Object.values(rect)) list.fill(1000);
    held.depend[0].update('in');
    held.depend.pop().dispose();
    array.dispose();
    // A block that had been freed would be handed out again here.
    using other = holding(new Int32Array(6));
    expect(other.address).not.toBe(array.address);
    expect(await staysPending(copy)).toBe(true);
    held.open();
    await copy;
    expect([...back]).toEqual([2, 3, 5, 6]);
  });

  it('makes a blocking copy wait for earlier ones, and refuses it behind a task', async () => {
    using array = holding(counting(2, 1));
    const back = new Int32Array(2);
    memcpyAsync(array, counting(2, 4));
    memcpy(back, array);
    const held = gate(depobj('out', array));
    memcpyAsync(array, counting(2, 8), { depend: held.depend });
    try {
      expect(() => memcpy(back, array)).toThrow(refusal(/needs the event loop/));
    } finally {
      held.open();
    }
    await taskwait();
    expect([...back, ...array.read()]).toEqual([4, 5, 8, 9]);
  });
});

describe('a buffer that is detached while its copy is pending', () => {
  it.each(['inout', 'mutexinoutset'] as const)('fails the copy and the taskwait, under %s', async (kind) => {
    const [source, token] = [counting(64), {}];
    const held = gate(depobj('out', token));
    const copy = memcpyAsync(new Int32Array(64), source, { depend: [depobj(kind, token)] });
    const moved = structuredClone(source, { transfer: [source.buffer] });
    const all = taskwait();
    held.open();
    const failure = {
      code: 'OFFLOAD_FAIL',
      origin: 'runtime',
      message: expect.stringMatching(/source's buffer was detached/),
    };
    await Promise.all([copy, all].map((promise) => expect(promise).rejects.toMatchObject(failure)));
    expect(moved[63]).toBe(63);
  });

  it('fails the copy when a WebAssembly memory grows', async () => {
    const [memory, held] = [new WebAssembly.Memory({ initial: 1 }), gate()];
    const copy = memcpyAsync(new Int32Array(memory.buffer, 0, 4), counting(4), { depend: held.depend });
    memory.grow(1);
    held.open();
    await expect(copy).rejects.toThrow(/destination's buffer was detached/);
    expect(memory.buffer.byteLength).toBe(2 << 16);
  });
});

describe('refusals', () => {
  const disposed = (thing) => (thing.dispose(), thing);
  const detached = (array) => (structuredClone(array, { transfer: [array.buffer] }), array);
  const resizable = () => new Int32Array(new ArrayBuffer(16, { maxByteLength: 32 }));

  it.each<[RegExp, (array) => Promise<unknown>]>([
    [/the source is null/, (array) => memcpyAsync(array, null)],
    [/the destination is undefined/, (array) => memcpyAsync(undefined, array)],
    [/the source is \[ 1, 2, 3, 4 \]/, (array) => memcpyAsync(array, [1, 2, 3, 4])],
    [/4 elements and the source has 5/, (array) => memcpyAsync(array, counting(5))],
    [/holds i32 and the source holds f32/, (array) => memcpyAsync(array, new Float32Array(4))],
    [/source has been disposed/, (array) => memcpyAsync(array, disposed(alloc('i32', 4)))],
    [/source is a detached array/, (array) => memcpyAsync(array, detached(counting(4)))],
    [/resizable/, (array) => memcpyAsync(array, resizable())],
    [/depend\[0\] has been disposed/, (array) => memsetAsync(array, 0, { depend: [disposed(depobj('in', array))] })],
    [/depend\[0\] is Int32Array\(1\)/, (array) => memsetAsync(array, 0, { depend: [counting(1)] })],
    [/depend is Depobj\(in/, (array) => memsetAsync(array, 0, { depend: depobj('in', array) })],
    [/depends/, (array) => memsetAsync(array, 0, { depends: [] })],
    [/the options are \[ Depobj/, (array) => memsetAsync(array, 0, [depobj('in', array)])],
    [/the value is 256/, (array) => memsetAsync(array, 256)],
    [/the value is 1.5/, (array) => memsetAsync(array, 1.5)],
    [/the task is 7/, () => task(7)],
    [
      /make 6 elements .* destination has 4/,
      (array) => memcpyRectAsync(array, counting(6), { volume: [1, 1], dstDimensions: [2, 3], srcDimensions: [2, 3] }),
    ],
  ])('rejects with %s and changes nothing', async (message, call) => {
    using array = alloc('i32', 4);
    array.write(counting(4, 5));
    await expect(call(array)).rejects.toEqual(refusal(message));
    await taskwait();
    expect([...array.read()]).toEqual([5, 6, 7, 8]);
  });

  it.each<[RegExp, () => unknown]>([
    [/'f128' is not an element type/, () => alloc('f128', 1)],
    [/the length is -1/, () => alloc('u8', -1)],
    [/deviceNum is 99; the devices are 0 to/, () => alloc('u8', 1, 99)],
    [/deviceNum is -2/, () => alloc('u8', 0, -2)],
    [/'read' is no dependence kind/, () => depobj('read', {})],
    [/cannot depend on 5/, () => depobj('in', 5)],
    [/address to depend on is 0x0/, () => depobj('in', 0n)],
    [/address to depend on is 0xffffffffffffffff/, () => depobj('in', 2n ** 64n - 1n)],
    [/array to depend on has been disposed/, () => depobj('in', disposed(alloc('u8', 1)))],
    [/depobj has been disposed/, () => disposed(depobj('in', {})).update('out')],
  ])('throws %s', (message, call) => expect(call).toThrow(refusal(message)));
});
