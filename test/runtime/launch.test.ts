import { array, compile, inout, input, local, output, struct } from '../../lib';
import { olLaunchKernel } from '../../lib/c';
import { recordOf } from '../../lib/c/handles';
import { describeEachDevice, failOnLeaks, guarded } from '../../lib/tools/testing';
import { expectRefusal } from '../support/errors';
import { hold, itWithTwoDevices, otherDevice, SOURCE, useProgram } from '../support/kernels';

describeEachDevice('a launch', (device) => {
  const program = useProgram(device);
  const queue = device.createQueue();
  const launch = (name, args, size = { threads: 1 }, params?) =>
    queue.launch(program().kernel(name, params), args, size);
  failOnLeaks();

  const LEAST = [false, -128, 0, -32768, 0, -(2 ** 31), 0, -(2n ** 63n), 0n, -3.4028234663852886e38, -Infinity];
  const MOST = [true, 127, 255, 32767, 65535, 2 ** 31 - 1, 2 ** 32 - 1, 2n ** 63n - 1n, 2n ** 64n - 1n, 0.1, NaN];
  const AS_NUMBERS = [1, -1, 1, -1, 1, -1, 1, -(2 ** 53) + 1, 2 ** 53 - 1, -0, 0.1];

  it.each([[LEAST], [MOST], [AS_NUMBERS]])('delivers every scalar type (%#)', (values) => {
    using whole = device.alloc('i64', 9);
    using real = device.alloc('f64', 2);
    launch('scalars', [...values, whole, real]);
    expect([...whole.read()]).toEqual(values.slice(0, 9).map((value) => BigInt.asIntN(64, BigInt(value))));
    expect([...real.read()]).toEqual([Math.fround(values[9] as number), values[10]]);
  });

  it.each([
    [0, [2, 'true', null]],
    [1, [128, -129]],
    [2, [256, -1]],
    [3, [32768, 0.5]],
    [4, [65536, -1]],
    [5, [2 ** 31, NaN, 1n, '1', undefined]],
    [6, [2 ** 32, -1, 1.5]],
    [7, [2n ** 63n, 2 ** 53, 0.5]],
    [8, [2n ** 64n, -1n, -1]],
    [9, [1e39, 1n]],
    [10, ['1', {}]],
  ])('refuses what scalar %d cannot hold', (index, values) => {
    const name = new RegExp(`^scalars: parameter ${'abcdefghijk'[index]} \\(\\w+\\) takes .*, and got `);
    for (const value of values)
      expectRefusal(
        () => launch('scalars', [...MOST.with(index, value as never), null, null]),
        'INVALID_ARGUMENT',
        name,
      );
  });

  it('delivers views, null, and nested structs', () => {
    using out = guarded(device, new Int32Array(3));
    launch('is_null', [null, out.array.subarray(0, 1)]);
    launch('is_null', [out.array, out.array.subarray(1, 2)]);
    launch('deep', [
      {
        first: { tag: 1, value: 20 },
        list: Int16Array.of(300, 0, 4000),
        slice: { length: 50000, data: out.array.subarray(2) },
      },
    ]);
    expect([...out.array.read()]).toEqual([1, 0, 54321]);
    out.check();
  });

  it('names the kernel, the parameter, what it takes and what it got', () => {
    using doubles = device.alloc('f64', 4);
    using floats = device.alloc('f32', 9);
    const refused = (name, args, message) => expectRefusal(() => launch(name, args), 'INVALID_ARGUMENT', message);
    refused('saxpy', [1, 2, doubles, floats], /saxpy: parameter x .*DeviceArray of f32.*got DeviceArray<f64>/);
    refused('saxpy', [1, 2, new Float32Array(1), floats], /parameter x .*offload\(\).*got Float32Array/);
    refused('saxpy', [1, 2, floats], /saxpy: .* 4 \(n: u32, .*got 3/);
    refused('deep', [{ first: { tag: 1 } }], /parameter n\.first\.value .* got undefined/);
    refused('deep', [{ first: { tag: 1, value: 1 }, list: [1, 2] }], /parameter n\.list .* an array of 3/);
    refused('vectors', [floats], /16 bytes each/);
    refused('vectors', [floats.subarray(1)], /multiple of 16 bytes/);
    doubles.dispose();
    refused('between', [1, { tag: 1, value: 1 }, 1, doubles], /parameter out .*disposed/);
  });

  it('refuses an array that a getter disposes on the way', () => {
    const values = device.alloc('i32', 1);
    const size = {
      get threads() {
        return (this.asked = (this.asked ?? 0) + 1) > 1 ? (values.dispose(), 1) : 1;
      },
    };
    Object.defineProperty(size, 'asked', { writable: true });
    expectRefusal(() => launch('add', [1, 1, values], size), 'INVALID_ARGUMENT', /disposed/);
  });

  itWithTwoDevices()("refuses another device's array and queue", () => {
    using foreign = otherDevice(device).alloc('i32', 1);
    using foreignQueue = otherDevice(device).createQueue();
    expectRefusal(() => launch('add', [1, 1, foreign]), 'INVALID_DEVICE', /parameter values/);
    expectRefusal(() => foreignQueue.launch(program().kernel('nothing'), [], { threads: 1 }), 'INVALID_DEVICE');
  });

  it('gives local parameters their own parts of shared memory, after sharedBytes', () => {
    using out = device.alloc('i32', 130);
    const params = [local('i32'), local('i32'), output('i32')];
    launch('two_shared', [64, 64, out], { threads: 64, groupSize: 64, sharedBytes: 6 }, params);
    const values = out.read();
    expect([values[0], values[64], values[128], values[129]]).toEqual([63, 1063, 8, 264]);
    expectRefusal(
      () => launch('two_shared', [64, 1 << 24, out], { threads: 64 }, params),
      'INVALID_SIZE',
      /shared memory/,
    );
  });

  describe('size', () => {
    function shapeOf(size) {
      using out = device.from(new Uint32Array(6));
      launch('shape', [out], size);
      return [...out.read()];
    }

    it('rounds threads up to whole groups', () => {
      expect(shapeOf({ threads: [100, 5], groupSize: [32, 2] })).toEqual([4, 3, 1, 32, 2, 1]);
      expect(shapeOf({ groups: [2, 3, 4], groupSize: [5, 6, 7] })).toEqual([2, 3, 4, 5, 6, 7]);
      expect(shapeOf({ threads: 0 })).toEqual([0, 0, 0, 0, 0, 0]);
    });

    it.each([[[3, 1, 1]], [[5000, 1, 1]], [[100, 100, 1]], [[1, 2000, 1]], [[2, 3, 500]], [[40, 40, 40]]])(
      'picks a group within %j',
      (threads) => {
        const shape = shapeOf({ threads });
        threads.forEach((count, axis) => {
          expect(shape[3 + axis]).toBeLessThanOrEqual(count);
          expect(shape[axis]).toBe(Math.ceil(count / shape[3 + axis]));
        });
      },
    );

    it('tells the group size of a large launch', () => {
      expect(shapeOf({ threads: 5000 })[3]).toBe(program().kernel('shape').optimalGroupSize());
    });

    it('picks groups of 256 whatever the shared memory, and one group of just that many for fewer threads', () => {
      expect(shapeOf({ threads: 5000 })).toEqual([20, 1, 1, 256, 1, 1]);
      expect(shapeOf({ threads: 1000 })).toEqual([4, 1, 1, 256, 1, 1]);
      expect(shapeOf({ threads: 100 })).toEqual([1, 1, 1, 100, 1, 1]);
      expect(shapeOf({ threads: 5000, sharedBytes: 40_000 })[3]).toBe(256);
    });

    it.each([
      [{}, 'INVALID_ARGUMENT'],
      [{ groups: 2 }, 'INVALID_ARGUMENT'],
      [{ threads: 1, groups: 1, groupSize: 1 }, 'INVALID_ARGUMENT'],
      [{ threads: 1, groupsize: 1 }, 'INVALID_ARGUMENT'],
      [5, 'INVALID_ARGUMENT'],
      [null, 'INVALID_NULL_POINTER'],
      [{ threads: -1 }, 'INVALID_SIZE'],
      [{ threads: 1.5 }, 'INVALID_SIZE'],
      [{ threads: [] }, 'INVALID_SIZE'],
      [{ threads: [1, 1, 1, 1] }, 'INVALID_SIZE'],
      [{ threads: 2 ** 50 }, 'INVALID_SIZE'],
      [{ threads: 1, groupSize: 0 }, 'INVALID_SIZE'],
      [{ threads: 1, groupSize: 2048 }, 'INVALID_SIZE'],
      [{ threads: 1, sharedBytes: 2 ** 32 }, 'INVALID_SIZE'],
    ])('refuses %j', (size, code) => expectRefusal(() => launch('nothing', [], size as never), code));
  });

  it('takes a params list only if it agrees with the image', () => {
    const pair = struct({ tag: 'i8', value: 'f64' });
    const slice = struct({ length: 'i32', data: inout('i32') });
    expect(program().kernel('deep', [struct({ first: pair, list: array('i16', 3), slice })]).name).toBe('deep');
    const refused = (name, params, message) =>
      expectRefusal(() => program().kernel(name, params), 'INVALID_ARGUMENT', message);
    refused('saxpy', ['u32'], /1 entries.*4 parameters/);
    refused('saxpy', ['i32', 'f32', input('f32'), inout('f32')], /params\[0\] is i32 .* n is u32/);
    refused('saxpy', ['u32', 'f32', input('f64'), inout('f32')], /params\[2\]/);
    refused('saxpy', ['u32', 'f32', output('f32'), inout('f32')], /params\[2\]/);
    refused('indirect', [struct({ data: inout('i32'), length: 'i32' })], /params\[0\]/);
    refused('saxpy', ['u32', 'float', null, null], /'float', which is not a type/);
  });

  it("reaches a program's globals, and waits for its launches to read them", () => {
    const counter = program().global('counter', 'i32');
    counter.write(Int32Array.of(100));
    launch('count', [2]);
    expect([...counter.read(), ...program().global('table', 'i32').read()]).toEqual([109, 7, 8, 9]);
    expectRefusal(() => program().global('table', 'i32').write(new Int32Array(3)), 'INVALID_ARGUMENT', /const/);
    expectRefusal(() => program().global('counter', 'f32'), 'INVALID_ARGUMENT', /i32.*f32/);
    expectRefusal(() => program().global('saxpy', 'f32'), 'NOT_FOUND', /saxpy is a kernel/);
    expectRefusal(() => program().kernel('saxpi'), 'NOT_FOUND', /it has .*saxpy/);
  });

  it('launches by a params list or by ArgSizes where the image tells no layouts', async () => {
    // The emulator takes no fatbin or SPIR-V, so one of its own images is made to look like those.
    using own = await compile(device, SOURCE);
    Object.assign(recordOf('program', own.handle, 'Program').info, { kernels: null, globals: null });
    using out = device.alloc('i32', 2);
    expectRefusal(
      () => queue.launch(own.kernel('padded'), [1, out, 2], { threads: 1 }),
      'INVALID_ARGUMENT',
      /list them/,
    );
    const padded = own.kernel('padded', ['i8', output('i32'), 'i16']);
    queue.launch(padded, [-1, out, 2], { threads: 1 });
    expect([own.kernelNames, ...out.read()]).toEqual([[], -1, 2]);

    const one = { x: 1, y: 1, z: 1 };
    const values = [Int8Array.of(3), BigUint64Array.of(out.address), Int16Array.of(4)];
    olLaunchKernel(
      queue.handle,
      device.handle,
      padded.handle,
      { Dimensions: 1, NumGroups: one, GroupSize: one },
      null,
      3,
      values,
      [1, 8, 2],
    );
    expect([...out.read()]).toEqual([3, 4]);
    expect(() => own.kernel('absent', [])).toThrow(expect.objectContaining({ code: 'OL_ERRC_NOT_FOUND' }));
  });

  it('keeps a disposed program until its launches are over', async () => {
    const own = await compile(device, SOURCE);
    const [add, counter] = [own.kernel('add'), own.global('counter', 'i32')];
    using values = device.from(Int32Array.of(1));
    using gate = hold(queue, program());
    queue.launch(add, [1, 1, values], { threads: 1 });
    own.dispose();
    expectRefusal(() => queue.launch(add, [1, 1, values], { threads: 1 }), 'INVALID_VALUE', /disposed/);
    expectRefusal(() => counter.read(), 'INVALID_ARGUMENT', /disposed/);
    gate.open();
    expect(values.read()[0]).toBe(2);
  });
});
