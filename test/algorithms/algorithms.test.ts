import fc from 'fast-check';
import { getDevice, getDevices, helper, kernel, offload, output, pack, struct, unpack } from '../../lib';
import { philox, random, reduce, scan, scanKernels, sort, sortKernels } from '../../lib/toolkit/algorithms';
import { readImage } from '../../lib/image';
import { trackLeaks } from '../../lib/tools/testing';
import { evaluate } from '../support/child';

// Globals are slow to reach in a jest suite.
const { Math, Number, BigInt } = globalThis;
const { is } = Object;

const device = getDevice();
const SPECIAL = [NaN, 0, -0, Infinity, -Infinity, 5e-324, -1e-45, 1, -1];

/** The examples below add no elements, exactly one tile, and more than one chunk. */
const length = fc.oneof(fc.nat(40), fc.nat(9000));

/** Checks a property of arrays whose elements `element` makes from random numbers in [0, 1). */
function forArrays(Type, element: (next: () => number) => unknown, property: (values) => Promise<void>) {
  const check = (count: number, seed: number) => {
    const next = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
    return property(Type.from({ length: count }, () => element(next)));
  };
  const examples: [number, number][] = [0, 1, 3968, 8064, 64_513].map((count) => [count, count]);
  return fc.assert(fc.asyncProperty(length, fc.nat(), check), { seed: 1, numRuns: 9, examples, endOnFailure: true });
}

const oneOf = (items) => (next) => items[Math.floor(next() * items.length)];
const word = (next) => Math.floor(next() * 2 ** 32);
const long = (next) => (BigInt(word(next)) << 32n) | BigInt(word(next));

/** Jest's own comparison is slow for long arrays. */
function expectSame(actual, expected) {
  const index = expected.findIndex((value, at) => !is(value, actual[at]));
  expect([actual.length, index, actual[index]]).toEqual([expected.length, -1, undefined]);
}

function plainScan(values, combine, { exclusive = false, initial = undefined }) {
  let total = initial;
  return values.map((value) => {
    const before = total;
    total = total === undefined ? value : combine(total, value);
    return exclusive ? before : total;
  });
}

// Composes x -> a * x + b modulo 2^16, with a and b in the halves of a word. It is associative and does not commute.
const MASK = 0xffff;
const compose = helper(
  (f: number, g: number) =>
    ((Math.imul(f >>> 16, g >>> 16) << 16) | ((Math.imul(f & MASK, g >>> 16) + g) & MASK)) >>> 0,
  { uses: () => [MASK] },
);

describe('reduce and scan agree with plain JavaScript', () => {
  const cases = [
    ['sums of bytes, which do not wrap in reduce', Uint8Array, word, 'sum', (a, b) => a + b, 7],
    ['sums of floats, in double precision', Float32Array, (next) => word(next) >> 8, 'sum', (a, b) => a + b, 0.5],
    ['sums of bigints past 64 bits', BigInt64Array, long, 'sum', (a, b) => a + b, -3n],
    [
      'the least of both zeros and a rare NaN',
      Float64Array,
      (next) => (next() < 5e-5 ? NaN : next() < 1e-3 ? -0 : word(next) % 3),
      'min',
      Math.min,
      1,
    ],
    ['a function that does not commute', Uint32Array, (next) => word(next) | 0x10000, compose, compose, 0x30005],
  ] as const;

  it.each(cases)('for %s', (_, Type, element, operation, combine, initial) =>
    forArrays(Type, element, async (values) => {
      expect(await reduce(values, operation, { initial })).toBe(values.reduce((a, b) => combine(a, b), initial));
      if (values.length > 0) expect(await reduce(values, operation)).toBe(values.reduce((a, b) => combine(a, b)));
      for (const options of [{}, { initial }, { initial, exclusive: true }]) {
        const result = new Type(values.length);
        await scan(result, values, operation, options);
        expectSame(result, plainScan(values, combine, options));
      }
    }),
  );

  it('in place on the device, where an exclusive scan starts from what changes nothing', async () => {
    using values = device.from(Uint8Array.of(9, 200, 100, 3));
    await scan(values.subarray(1), values.subarray(1), 'sum', { exclusive: true });
    const least = Float64Array.of(2, 1, 3);
    await scan(least, least, 'min', { exclusive: true });
    expect([[...values.read()], [...least]]).toEqual([
      [9, 0, 200, 44],
      [Infinity, 2, 1],
    ]);
  });

  it('and never give a function anything but totals of elements', async () => {
    const multiples = BigInt64Array.of(4n, 6n, 10n);
    await scan(multiples, multiples, (a, b) => {
      let [divisor, rest] = [a, b];
      while (rest) [divisor, rest] = [rest, divisor % rest];
      return (a / divisor) * b;
    });
    expect([...multiples]).toEqual([4n, 12n, 60n]);
  });

  it('for no elements', async () => {
    const results = [
      reduce(new Uint8Array(0), 'sum'),
      reduce(new Float32Array(0), 'max'),
      reduce(new BigInt64Array(0), 'sum'),
    ];
    expect(await Promise.all(results)).toEqual([0, -Infinity, 0n]);
  });

  it('past 2^31 bytes', async () => {
    using values = device.alloc('u8', 2 ** 31 + 3);
    using queue = device.createQueue();
    queue.fill(values, 3).fill(values.subarray(-1), 5);
    expect(await reduce(values, 'sum', { queue })).toBe(3 * values.length + 2);
  });
});

describe('sort', () => {
  const cases = [
    [
      Float32Array,
      Uint32Array,
      (next) => (next() < 0.3 ? oneOf(SPECIAL)(next) : (next() - 0.5) * 2 ** (60 * next() - 30)),
    ],
    [Uint32Array, Float32Array, (next) => word(next) >>> (32 * next())],
    [Float64Array, Float64Array, (next) => (next() < 0.3 ? oneOf(SPECIAL)(next) : next() - 0.5)],
    [BigInt64Array, Float64Array, (next) => (next() < 0.3 ? -1n : long(next))],
    [Int16Array, Uint32Array, word],
  ] as const;

  /** The order of a typed array's own sort. */
  const rank = (key) => (Number.isNaN(key) ? 2 : is(key, -0) ? 0 : 1);
  const compare = (a, b) => (a < b ? -1 : a > b ? 1 : rank(a) - rank(b));

  it.each(cases)('is stable, either way, for keys of %p and values of %p', (Keys, Values, element) =>
    forArrays(Keys, element, async (given) => {
      const descending = given.length % 2 === 1;
      const [keys, values] = [given.slice(), Values.from(given.keys() as never)];
      const order = Array.from(values).sort((a, b) =>
        descending ? compare(given[b], given[a]) : compare(given[a], given[b]),
      );
      await sort(keys, { values, descending });
      expectSame(keys, descending ? given.slice().sort().reverse() : given.slice().sort());
      expectSame(values, order);
    }),
  );

  it('orders halves as numbers, and touches nothing beside a view', async () => {
    using halves = device.alloc('bf16', 7);
    halves.write(pack('bf16', [9, NaN, 2, 0, -3, -0, -9]));
    await sort(halves.subarray(1, -1));
    expect([...unpack('bf16', halves.read())]).toEqual([9, -3, -0, 0, 2, NaN, -9]);
  });

  it("holds its place in a queue's order without being awaited, and leaks nothing", async () => {
    using keys = device.alloc('u32', 3);
    using queue = device.createQueue();
    const tracker = trackLeaks();
    const seen = new Uint32Array(3);
    let open;
    const gate = new Promise((resolve) => (open = resolve));
    queue.call(() => gate).copy(keys, Uint32Array.of(3, 1, 2));
    const sorted = sort(keys, { queue });
    queue.copy(seen, keys);
    open();
    await Promise.all([sorted, queue.done()]);
    expect([...seen]).toEqual([1, 2, 3]);
    expect(() => tracker.check()).not.toThrow();
  });
});

describe('random', () => {
  // The known answers for philox4x32 with 10 rounds, as its authors publish them with Random123.
  it.each([
    [
      [0, 0, 0, 0],
      [0, 0],
      [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
    ],
    [Array(4).fill(0xffffffff), Array(2).fill(0xffffffff), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]],
    [
      [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
      [0xa4093822, 0x299f31d0],
      [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ],
  ])("gives Philox's test vector %#", (counter, key, words) => expect(philox(counter, key)).toEqual(words));

  it('takes 53 bits of each argument, and gives the same in a kernel', async () => {
    const fill = kernel(
      ['f64', output('f64')],
      (thread, seed, out) => (out[thread.globalId.x] = random(seed, thread.globalId.x * (2 ** 31 + 1))),
      { uses: () => [random] },
    );
    const out = new Float64Array(64);
    await offload(fill, [2 ** 53 - 1, out], { groups: 1, groupSize: 64 });
    expect(out).toEqual(out.map((_, index) => random(2 ** 53 - 1, index * (2 ** 31 + 1))));
    expect(out[2]).toBe(philox([2, 1, 0, 0], [0xffffffff, 0x1fffff])[0] / 2 ** 32);
  });
});

describe('the algorithms', () => {
  const floats = new Float32Array(4);
  const onDevice = (type, then) => {
    const array = device.alloc(type, 4);
    return then(array).finally(() => array.dispose());
  };

  it.each([
    [() => reduce([1, 2] as never, 'sum'), /the array is \[ 1, 2 \]; give a DeviceArray or a typed array/],
    [() => reduce(floats, 'mean' as never), /the operation is 'mean'/],
    [() => reduce(floats, 'sum', { initial: 1n as never }), /for an array of f32, give a number/],
    [() => reduce(floats, 'sum', { start: 1 } as never), /no option 'start'/],
    [() => reduce(floats, 'sum', { queue: {} as never }), /the queue is/],
    [() => reduce(new Float32Array(0), (a, b) => a * b), /empty.*give { initial }/],
    [() => reduce(floats, (a, b) => a * b * MASK), /MASK is captured from outside the helper/],
    [() => scan(floats, new Int32Array(4) as never, 'sum'), /holds f32 and the source holds i32/],
    [() => scan(floats, new Float32Array(3), 'sum'), /4 elements and the source has 3/],
    [() => scan(floats.subarray(1), floats.subarray(0, 3), 'sum'), /overlaps a part of the source/],
    [() => scan(floats, floats, (a, b) => a * b, { exclusive: true }), /needs its first total/],
    [() => scan(new Uint8Array(1), new Uint8Array(1), 'min', { initial: 256 }), /from 0 to 255/],
    [() => sort(floats, { values: new Float32Array(3) }), /4 keys and 3 values/],
    [() => sort(floats, { values: floats }), /share memory/],
    [() => sort(floats, { descending: 1 as never }), /descending is 1/],
    [() => onDevice(struct({ x: 'f32' }), sort), /holds struct.*integers or floats/],
    [() => onDevice('bool', sort), /holds bool/],
    [() => onDevice('f32', (array) => (array.dispose(), sort(array))), /has been disposed/],
  ])('refuse %s', (call, message) =>
    expect(call()).rejects.toMatchObject({
      name: 'OffloadError',
      origin: 'validation',
      message: expect.stringMatching(message),
    }),
  );

  it('work on the device that holds the data, and refuse another', async () => {
    const last = getDevices().at(-1);
    using values = last.from(Uint8Array.of(1, 2));
    expect(await reduce(values, 'sum')).toBe(3);
    for (const other of getDevices().slice(0, -1)) {
      await expect(reduce(values, 'sum', { device: other })).rejects.toMatchObject({ code: 'OL_ERRC_INVALID_DEVICE' });
    }
  });

  it.each(['sm_90', 'gfx90a'])('compile for %s', async (target) => {
    for (const each of [scanKernels('f16', 'max')[0], ...sortKernels('f32')]) {
      expect(readImage(await each.compileImage({ target })).kernels).toHaveLength(1);
    }
  });

  it("run on AMD's driver, with no race or stray index that the checker can find", () => {
    const script = `
      const { sort } = require('llvm-offload/algorithms');
      const keys = Uint8Array.from({ length: 33 * 256 }, (_, index) => index * 77);
      await sort(keys);
      return keys.every((key, index) => key === (index * 256 / keys.length | 0));`;
    const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'amd', LLVM_OFFLOAD_CHECK: '1' };
    expect(evaluate(script, { env })).toBe(true);
  });
});
