import { getDevice, pack, unpack } from '../../lib';
import { argsort, sort, topK } from '../../lib/toolkit/algorithms';
import { trackLeaks } from '../../lib/tools/testing';
import { expectSame, forArrays, long, oneOf, plainArgsort, SPECIAL, word } from './support';

const device = getDevice();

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

  it.each(cases)('is stable, either way, for keys of %p and values of %p', (Keys, Values, element) =>
    forArrays(Keys, element, async (given) => {
      const descending = given.length % 2 === 1;
      const [keys, values] = [given.slice(), Values.from(given.keys() as never)];
      await sort(keys, { values, descending });
      expectSame(keys, descending ? given.slice().sort().reverse() : given.slice().sort());
      expectSame(values, plainArgsort(given, descending));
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

const withTies = (next) => (next() < 0.01 ? oneOf(SPECIAL)(next) : Math.round(next() * 200) - 100);

it('argsort is stable, and leaves the keys alone', () =>
  forArrays(Float32Array, withTies, async (keys) => {
    using onDevice = device.from(keys);
    const [indices, descending] = [new Int32Array(keys.length), keys.length % 2 === 1];
    await argsort(indices, onDevice, { descending });
    expectSame(indices, plainArgsort(keys, descending));
    expectSame(onDevice.read(), keys);
  }));

describe('topK', () => {
  it.each([
    [Float32Array, withTies],
    [BigInt64Array, (next) => (next() < 0.9 ? -(2n ** 63n) : long(next))],
  ] as const)('gives the start of argsort for %p', (Type, element) =>
    forArrays(Type, element, async (values, next) => {
      for (const k of [0, 1, 10, Math.floor(next() * values.length), values.length + 1]) {
        const smallest = next() < 0.5;
        const [found, expected] = [await topK(values, k, { smallest }), plainArgsort(values, !smallest).slice(0, k)];
        expectSame(found.indices, expected);
        expectSame(found.values, Type.from(expected.map((index) => values[index]) as never));
      }
    }),
  );

  it('gives halves as their bits', async () => {
    const { values, indices } = await topK(pack('f16', [1, -2, 3]), 2);
    expect([...unpack('f16', values), ...indices]).toEqual([3, 1, 2, 0]);
  });
});
