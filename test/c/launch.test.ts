import { compileImage, getDevice } from '../../lib';
import * as c from '../../lib/c';
import { describeEachDevice } from '../../lib/tools/testing';
import { expectRefusal } from '../support/errors';
import { itOn22, itOn23, itWithTwoDevices, otherDevice, SOURCE } from '../support/kernels';

const size = (x = 1, DynSharedMemory = 0) => ({
  Dimensions: 1,
  NumGroups: { x: 1, y: 1, z: 1 },
  GroupSize: { x, y: 1, z: 1 },
  DynSharedMemory,
});
const pointer = (array) => BigUint64Array.of(array.address);

describeEachDevice('olLaunchKernel', (object) => {
  const device = object.handle;
  let image, program, queue;
  const kernel = (name) => c.olGetSymbol(program, name, c.OL_SYMBOL_KIND_KERNEL);
  function launch(name, values, launchSize = size()) {
    const sizes = values.map((value) => value.byteLength);
    c.olLaunchKernel(queue, device, kernel(name), launchSize, null, values.length, values, sizes);
    c.olSyncQueue(queue);
  }

  beforeAll(async () => {
    image = await compileImage(SOURCE, { target: object.target });
    program = c.olCreateProgram(device, image, image.length);
    queue = c.olCreateQueue(device);
  });

  it('delivers a char, a pointer and a short', () => {
    using out = object.alloc('i32', 2);
    launch('padded', [Int8Array.of(-3), pointer(out), Int16Array.of(300)]);
    expect([...out.read()]).toEqual([-3, 300]);
  });

  it('delivers a struct between scalars', () => {
    using out = object.alloc('f64', 4);
    const pair = new DataView(new ArrayBuffer(16));
    pair.setInt8(0, 2);
    pair.setFloat64(8, 2.5, true);
    launch('between', [Int8Array.of(1), pair, Int16Array.of(4), pointer(out)]);
    expect([...out.read()]).toEqual([1, 2, 2.5, 4]);
  });

  it('delivers a struct that holds a pointer', () => {
    using out = object.from(Int32Array.of(10, 10, 10));
    launch('indirect', [BigUint64Array.of(3n, out.address)]);
    expect([...out.read()]).toEqual([10, 11, 12]);
  });

  it('launches with no arguments, given as null or as empty lists', () => {
    expect(c.olLaunchKernel(queue, device, kernel('nothing'), size(), null, 0, null, null)).toBeUndefined();
    expect(launch('nothing', [])).toBeUndefined();
  });

  it('keeps two shared arrays in one block apart', () => {
    using out = object.alloc('i32', 130);
    launch('two_shared', [Uint32Array.of(0), Uint32Array.of(256), pointer(out)], size(64, 512));
    const reversed = Array.from({ length: 64 }, (_, i) => 63 - i);
    expect([...out.read()]).toEqual([...reversed, ...reversed.map((i) => 1000 + i), 0, 256]);
  });

  it('has finished when a call with a null queue returns', () => {
    using out = object.alloc('i32', 2, { memory: 'managed' });
    c.olLaunchKernel(
      null,
      device,
      kernel('padded'),
      size(),
      null,
      3,
      [Int8Array.of(1), pointer(out), Int16Array.of(2)],
      [1, 8, 2],
    );
    expect([...out.data]).toEqual([1, 2]);
  });

  it('reads a global that a kernel has written', () => {
    launch('count', [Int32Array.of(1)]);
    const counter = c.olGetSymbol(program, 'counter', c.OL_SYMBOL_KIND_GLOBAL_VARIABLE);
    expect(c.olGetSymbolInfo(counter, c.OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE)).toBe(4);
    const address = c.olGetSymbolInfo(counter, c.OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS);
    expect([...object.wrap(address, 'i32', 1).read()]).toEqual([13]);
  });

  describe('refuses', () => {
    const values = () => [Int8Array.of(1), BigUint64Array.of(0n), Int16Array.of(2)];
    const withArguments = (count, pointers, sizes) => () =>
      c.olLaunchKernel(queue, device, kernel('padded'), size(), null, count, pointers, sizes);
    const withSize = (change) => () =>
      c.olLaunchKernel(queue, device, kernel('nothing'), { ...size(), ...change }, null, 0, null, null);

    it.each([
      ['null ArgSizes', 3, values(), null],
      ['null ArgPtrs', 3, null, [1, 8, 2]],
      ['null ArgPtrs with no arguments', 0, null, []],
      ['a count with both null', 3, null, null],
      ['too few', 2, values(), [1, 8, 2]],
      ['more than the lists have', 4, values(), [1, 8, 2]],
      ["a size that is not the kernel's", 3, values(), [1, 4, 2]],
      ['a value that is too short', 3, values().with(2, Int8Array.of(1)), [1, 8, 2]],
      ['a number for a value', 3, values().with(0, 1 as never), [1, 8, 2]],
      ['a made-up pointer', 3, values().with(1, BigUint64Array.of(0x1000n)), [1, 8, 2]],
    ])('%s', (_, count, pointers, sizes) => expectRefusal(withArguments(count, pointers, sizes), 'INVALID_ARGUMENT'));

    it.each([
      { GroupSize: { x: 0, y: 1, z: 1 } },
      { GroupSize: { x: 1025, y: 1, z: 1 } },
      { GroupSize: { x: 64, y: 64, z: 1 } },
      { GroupSize: { x: 1.5, y: 1, z: 1 } },
      { NumGroups: { x: 0, y: 1, z: 1 } },
      { NumGroups: { x: 2 ** 32 + 1, y: 1, z: 1 } },
      { NumGroups: { x: -1, y: 1, z: 1 } },
      { NumGroups: { x: 1, y: 1 } },
      { DynSharedMemory: 2 ** 32 },
      { Dimensions: 4 },
    ])('the size %j', (change) => expectRefusal(withSize(change), 'INVALID_SIZE'));

    it('null handles, a null size, and a variable for the kernel', () => {
      const variable = c.olGetSymbol(program, 'counter', c.OL_SYMBOL_KIND_GLOBAL_VARIABLE);
      expectRefusal(
        () => c.olLaunchKernel(queue, null, kernel('nothing'), size(), null, 0, null, null),
        'INVALID_NULL_HANDLE',
      );
      expectRefusal(() => c.olLaunchKernel(queue, device, null, size(), null, 0, null, null), 'INVALID_NULL_HANDLE');
      expectRefusal(
        () => c.olLaunchKernel(queue, device, kernel('nothing'), null, null, 0, null, null),
        'INVALID_NULL_POINTER',
      );
      expectRefusal(() => c.olLaunchKernel(queue, device, variable, size(), null, 0, null, null), 'SYMBOL_KIND');
    });

    itWithTwoDevices()("another device's queue, kernel or memory", () => {
      const other = otherDevice(object);
      using foreignQueue = other.createQueue();
      using foreignArray = other.alloc('i32', 2);
      const on = (where, whose) => () => c.olLaunchKernel(where, whose, kernel('nothing'), size(), null, 0, null, null);
      expectRefusal(on(foreignQueue.handle, device), 'INVALID_DEVICE', /the queue belongs to/);
      expectRefusal(on(foreignQueue.handle, other.handle), 'INVALID_DEVICE', /the kernel nothing belongs to/);
      expectRefusal(withArguments(3, values().with(1, pointer(foreignArray)), [1, 8, 2]), 'INVALID_DEVICE');
    });

    it('a kernel whose program has been destroyed', () => {
      const own = c.olCreateProgram(device, image, image.length);
      const stale = c.olGetSymbol(own, 'nothing', c.OL_SYMBOL_KIND_KERNEL);
      c.olDestroyProgram(own);
      expectRefusal(
        () => c.olLaunchKernel(queue, device, stale, size(), null, 0, null, null),
        'INVALID_VALUE',
        /destroyed/,
      );
    });
  });

  it('judges images', () => {
    const judge = (bytes) => c.olIsValidBinary(device, bytes, bytes.length);
    expect([image, image.subarray(0, 500), Buffer.from('BC\xc0\xde', 'latin1')].map(judge)).toEqual([
      true,
      false,
      false,
    ]);
    expectRefusal(() => c.olCreateProgram(device, image, 500), 'INVALID_BINARY');
    expectRefusal(() => c.olCreateProgram(device, image, image.length + 1), 'INVALID_SIZE');
  });

  it("tells the occupancy, or on AMD passes on the plugin's word that it cannot", () => {
    const ask = () => c.olCalculateOptimalOccupancy(device, kernel('saxpy'), 0);
    if (object.info.platform.backend === 'amdgpu') return expect(ask).toThrow(/not yet implemented/);
    const best = ask();
    expect(best).toBeGreaterThanOrEqual(32);
    expect(best).toBeLessThanOrEqual(getDevice().info.maxWorkGroupSize);
  });

  const cooperative = [{ type: c.OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, data: true }, c.OL_KERNEL_LAUNCH_PROP_END];

  itOn22('names the release that has cooperative launches', () => {
    expectRefusal(
      () => c.olLaunchKernel(null, device, kernel('nothing'), size(), cooperative, 0, null, null),
      'UNSUPPORTED',
      /LLVM 23/,
    );
  });

  itOn23('passes a cooperative launch to the driver, which does it or says that it cannot', () => {
    using out = object.from(Int32Array.of(0, 0));
    const values = [Int8Array.of(1), pointer(out), Int16Array.of(2)];
    const run = () => {
      expect(c.olGetKernelMaxCooperativeGroupCount(device, kernel('padded'), size())).toBeGreaterThan(0);
      c.olLaunchKernel(null, device, kernel('padded'), size(), cooperative, 3, values, [1, 8, 2]);
      return [...out.read()];
    };
    if (object.info.cooperativeLaunchSupport) expect(run()).toEqual([1, 2]);
    else expect(run).toThrow(/cooperative/i);
  });
});
