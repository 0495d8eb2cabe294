import { getDevice, pack, struct } from '../../lib';
import * as c from '../../lib/c';
import { hasGpu } from '../../bindings/choose-driver';
import * as openmp from '../../lib/openmp';
import { compareArrays, guarded, matchers, trackLeaks } from '../../lib/tools/testing';
import { evaluate } from '../support/child';
import { expectRefusal } from '../support/errors';
import { EMULATED, itIf } from '../support/kernels';

expect.extend(matchers);
const device = getDevice();

describe('comparing arrays', () => {
  it.each([
    [Float32Array.of(1), [1 + 2 ** -23], { ulps: 1 }, true],
    [Float32Array.of(1), [1 + 2 ** -22], { ulps: 1 }, false],
    [Float64Array.of(1), [1 + 2 ** -23], { ulps: 1 }, false],
    [Float64Array.of(-Number.MIN_VALUE), [Number.MIN_VALUE], { ulps: 2 }, true],
    [Float32Array.of(0.1, NaN, -0, Infinity), [0.1, NaN, 0, Infinity], undefined, true],
    [Float32Array.of(NaN), [1], { absolute: Infinity }, false],
    [Float32Array.of(Infinity), [3.4028234663852886e38], { ulps: 5 }, false],
    [Float64Array.of(100), [101], { relative: 0.01 }, true],
    [Float64Array.of(100), [102], { relative: 0.01, absolute: 1 }, false],
    [Int32Array.of(5), [6], { ulps: 1 }, true],
    [BigInt64Array.of(2n ** 60n), [2n ** 60n + 1n], undefined, false],
    [BigInt64Array.of(3n), [3], undefined, true],
    [Int32Array.of(1), [1, 2], undefined, false],
  ])('%p beside %p within %p: %p', (actual, expected, tolerance, pass) => {
    expect(compareArrays(actual, expected, tolerance).pass).toBe(pass);
  });

  it.each([[[[1, 2]]], [[null]], [['']], [Array(1)]])('refuses %j, whose elements are no numbers', (elements) => {
    expectRefusal(() => compareArrays([NaN], elements), 'INVALID_ARGUMENT', /element 0 of the expected value/);
  });

  it('reads device arrays, and shows the first differences', () => {
    using array = device.from(new Float32Array(100).fill(1));
    expect(array).toMatchArray(Array(100).fill(1));
    expect(() => expect(array).toMatchArray(Array(100).fill(1).fill(1.5, 40))).toThrow(
      /60 of 100 elements do not match:\n {2}\[40\] is 1, expected 1.5 \(off by 0.5, 4194304 ULPs\)[^]*\[47\].*\n {2}\.\.\.$/,
    );
    expectRefusal(() => compareArrays(array, array, { ulp: 1 } as never), 'INVALID_ARGUMENT', /no option 'ulp'/);
  });
});

it('compares and guards what pack() and read() gave as the type that it holds', () => {
  const halves = pack('f16', [1, 2]);
  using array = getDevice().from(halves);
  const pairs = [
    [array, array.read()],
    [array, halves],
    [array.read(), [1, 2]],
    [halves, [1, 2.0001]],
    [halves, [1, 3]],
  ];
  expect(pairs.map(([actual, expected]) => compareArrays(actual, expected).pass)).toEqual([
    true,
    true,
    true,
    true,
    false,
  ]);
  const Pair = struct({ x: 'i32', y: 'i32' });
  using guardedHalves = guarded(getDevice(), halves);
  using guardedPairs = guarded(getDevice(), pack(Pair, [{ x: 1, y: 2 }]));
  expect([guardedHalves.array.type, guardedPairs.array.type, guardedPairs.array.length]).toEqual(['f16', Pair, 1]);
});

it('guards an array whose length is a bigint', () => {
  using guard = guarded(device, 'i32', 10n as never);
  expect([guard.array.length, guard.array.byteLength]).toEqual([10, 40]);
});

it('finds writes on either side of a guarded array', () => {
  using guard = guarded(device, 'i32', 10);
  guard.array.write(new Int32Array(10));
  guard.check();
  device.wrap(guard.array.address + 40n, 'i32', 2).write(new Int32Array(2));
  expect(() => guard.check()).toThrow(/10 i32: 8 bytes past its end, at indexes 10 to 11$/);
  device.wrap(guard.array.address - 4n, 'i32', 1).write(new Int32Array(1));
  expect(() => guard.check()).toThrow(/4 bytes before its start, at index -1, and/);
});

it('lists what leaked from every entry point, and nothing older or disposed', () => {
  using _older = device.alloc('u8', 1);
  const tracker = trackLeaks();
  device.alloc('u8', 2).dispose();
  const [array, queue] = [openmp.alloc('u8', 3), c.olCreateQueue(device.handle)];
  expect(() => tracker.check()).toThrow(
    /^leaked 2 undisposed:\n {2}3 bytes of device memory on .*\n {2}a queue on .*$/,
  );
  array.dispose();
  c.olDestroyQueue(queue);
});

it('counts what the garbage collector freed as leaked', () => {
  const script = `
    const device = require('llvm-offload').getDevice(), tracker = require('llvm-offload/testing').trackLeaks();
    const { allocation } = device.alloc('u8', 5);
    while (!allocation.released) { await new Promise(setImmediate); gc(); }
    try { tracker.check(); } catch (error) { return error.message; }`;
  expect(evaluate(script, { flags: ['--expose-gc'] })).toMatch(/5 bytes/);
});

describe('describeEachDevice', () => {
  const script = `
    const titles = [];
    globalThis.describe = (title, body) => (titles.push(title), body());
    try { require('llvm-offload/testing').describeEachDevice('sum', (device) => titles.push(device.emulated)); } catch (error) { return error.code; }
    return titles;`;

  it('describes each device', () => {
    expect(evaluate(script, EMULATED)).toEqual([
      expect.stringMatching(/^sum on device 0/),
      true,
      expect.stringMatching(/^sum on device 1/),
      true,
    ]);
  });

  it('describes only the device whose index is set', () => {
    expect(evaluate(script, { env: { LLVM_OFFLOAD_DEVICE: '0' } })).toHaveLength(2);
  });

  itIf(!hasGpu(), 'this machine has a GPU')('fails when a GPU is demanded and missing', () => {
    expect(evaluate(script, { env: { LLVM_OFFLOAD_DEVICE: 'gpu' } })).toBe('OL_ERRC_NOT_FOUND');
  });
});
