import { getDevice, helper, pack, struct } from '../../lib';
import { reduce, scan } from '../../lib/toolkit/algorithms';
import { expectSame, forArrays, generator, long, word } from './support';

// Globals are slow to reach in a jest suite.
const { Math, BigInt } = globalThis;

const device = getDevice();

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
    const products = Float64Array.of(4, 6, 10);
    await scan(products, products, (a, b) => {
      if (a < 4 || b < 4) throw new RangeError('this is no total');
      return a * b;
    });
    expect([...products]).toEqual([4, 24, 240]);
  });

  it('where a chunk has several tiles', async () => {
    const values = new Uint32Array(2_000_003).map((_, index) => Math.imul(index, 0x9e3779b1) | 0x10000);
    const [result, expected] = [new Uint32Array(values.length), plainScan(values, compose, {})];
    await scan(result, values, compose);
    expectSame(result, expected);
    expect(await reduce(values, compose)).toBe(expected.at(-1));
  });

  it('with map, which may give another kind of number, or take structs', async () => {
    const square = (x: number, index: number) => BigInt(x) * BigInt(x) + BigInt(index);
    expect(await reduce(Uint32Array.of(2 ** 32 - 1, 3), 'sum', { map: square })).toBe((2n ** 32n - 1n) ** 2n + 10n);
    const pairs = [-1, 2, 3].map((weight) => ({ id: 7n, weight }));
    const weighed = pack(struct({ id: 'u64', weight: 'f32' }), pairs);
    const counts = new Uint8Array(3);
    await scan(counts, weighed, 'sum', { map: ({ weight }) => weight > 0 });
    expect([...counts]).toEqual([0, 1, 2]);
  });

  it('from one type into another', async () => {
    const [starts, clamped] = [new BigInt64Array(3), new Uint8ClampedArray(3)];
    await scan(starts, Int32Array.of(2 ** 31 - 1, 2 ** 31 - 1, 5), 'sum', { exclusive: true, initial: -1n });
    await scan(clamped, Uint8Array.of(200, 100, 1), 'sum');
    expect([...starts, ...clamped]).toEqual([-1n, 2n ** 31n - 2n, 2n ** 32n - 3n, 200, 255, 255]);
  });

  it('for halves from pack(), and an initial value that they cannot hold', async () => {
    const halves = pack('f16', [1, -2, 3]);
    using onDevice = device.from(halves);
    const results = [reduce(halves, 'max'), reduce(onDevice, 'max'), reduce(halves, 'max', { initial: 1e300 })];
    expect(await Promise.all(results)).toEqual([3, 3, 1e300]);
  });

  it('for no elements', async () => {
    const results = [
      reduce(new Uint8Array(0), 'sum'),
      reduce(new Float32Array(0), 'max'),
      reduce(new BigInt64Array(0), 'sum'),
    ];
    expect(await Promise.all(results)).toEqual([0, -Infinity, 0n]);
  });

  const unlessChecked = process.env.LLVM_OFFLOAD_CHECK ? it.skip : it;
  unlessChecked('past 2^31 bytes (too slow under the checker)', async () => {
    using values = device.alloc('u8', 2 ** 31 + 3);
    using queue = device.createQueue();
    queue.fill(values, 3).fill(values.subarray(-1), 5);
    expect(await reduce(values, 'sum', { queue })).toBe(3 * values.length + 2);
  });
});

describe('a function', () => {
  const sumOfSquares = (a: number, b: number) => a + b * b;
  const sparse = new Float64Array(50_000);
  sparse[31_337] = 2;

  it.each([
    ['three elements', Float64Array.of(2, 2, 2), 0],
    ['two elements and the initial value', Float64Array.of(2, 2), 0],
    ['one element among zeros', sparse, undefined],
  ])('that is not associative on %s is refused', async (_, values, initial) => {
    await expect(reduce(values, sumOfSquares, { initial })).rejects.toThrow(/not associative.*map/);
  });

  it('that is associative but for rounding and overflow is not refused', async () => {
    const next = generator(1);
    const values = Float64Array.from({ length: 20_000 }, () => (next() - 0.5) * 2 ** (200 * next()));
    const [exact, greatest] = [values.reduce((sum, each) => sum + BigInt(Math.round(each)), 0n), 2 ** 199];
    expect(Math.abs((await reduce(values, (a, b) => a + b)) - Number(exact))).toBeLessThan(greatest * 1e-12);
    expect(await reduce(Float64Array.of(1e308, 1e308, -1e308, 1), (a, b) => a + b)).toBe(Infinity);
  });

  it('keeps the outside values of its first call, in all of the work', async () => {
    let bonus = 0;
    const add = helper((a: number, b: number) => a + b + bonus, { uses: () => [bonus] });
    const ones = new Float64Array(100_000).fill(1);
    const first = reduce(ones, add);
    bonus = 1;
    expect([await first, await reduce(ones, add)]).toEqual([100_000, 100_000]);
  });
});
