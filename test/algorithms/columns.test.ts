import { getDevice, helper, pack, struct, unpack } from '../../lib';
import { gather, histogram, map, reduceByKey, scatter, select } from '../../lib/toolkit/algorithms';
import { expectSame, forArrays, long, oneOf, SPECIAL, word } from './support';

// Globals are slow to reach in a jest suite.
const { Math, Number, BigInt } = globalThis;

const device = getDevice();
const Point = struct({ x: 'f32', id: 'u64' });
const points = [1, -2, 3].map((x, index) => ({ x, id: BigInt(index) }));

describe('map', () => {
  it('takes sources of any types, gives the index last, and converts as a store does', () =>
    forArrays(BigInt64Array, long, async (longs, next) => {
      const doubles = Float64Array.from(longs.keys(), () => next() * 1e6);
      const halves = pack(
        'f16',
        Array.from(longs.keys(), (index) => index % 9),
      );
      const fn = (big: bigint, double: number, half: number, index: number) => Number(big % 7n) + double * half - index;
      const result = new Int16Array(longs.length);
      await map(result, [longs, doubles, halves], fn);
      expectSame(
        result,
        result.map((_, index) => fn(longs[index], doubles[index], index % 9, index)),
      );
    }));

  it('takes no source, works in place, and gives a function of Math no index', async () => {
    using values = device.alloc('f32', 3);
    void map(values, [], (index) => 0 - index);
    await map(values, [values, Float32Array.of(-5, -5, -1.5)], Math.max);
    expect([...values.read()]).toEqual([0, -1, -1.5]);
  });

  it('reads and stores structs, and clamps', async () => {
    const [moved, pixels] = [pack(Point, points), new Uint8ClampedArray(3)];
    await map(moved, [moved], (point) => ({ ...point, x: point.x * 100 }));
    await map(pixels, [moved], ({ x }) => x);
    expect([unpack(Point, moved)[2], ...pixels]).toEqual([{ x: 300, id: 2n }, 100, 0, 255]);
  });

  it("checks the indices of its function's tables, and then leaves a typed array as it was", async () => {
    const TABLE = [5, 6];
    const lookUp = helper((code: number) => TABLE[code], { uses: () => [TABLE] });
    const codes = Uint8Array.of(1, 2);
    await expect(map(codes, [codes], lookUp)).rejects.toThrow(/index 2 is out of range/);
    expect([...codes]).toEqual([1, 2]);
  });
});

describe('select', () => {
  const keep = (x: number, index: number) => x > 0.5 || index % 1000 < 10;

  it('keeps the order, and leaves the rest of the destination alone', () =>
    forArrays(
      Float32Array,
      (next) => next(),
      async (values) => {
        const [result, kept] = [values.map(() => -1), values.filter(keep)];
        expect(await select(result, values, keep)).toBe(kept.length);
        expectSame(
          result,
          values.map((_, index) => kept[index] ?? -1),
        );
      },
    ));

  it('needs room only for what it keeps, and writes nothing without that', async () => {
    using room = device.from(pack(Point, points.slice(1)));
    const positive = ({ x }) => x > 0;
    await expect(select(room.subarray(1), pack(Point, points), positive)).rejects.toThrow(/1 elements.*2 results/);
    expect(unpack(Point, room.read())).toEqual(points.slice(1));
    expect(await select(room, pack(Point, points), positive)).toBe(2);
    expect(unpack(Point, room.read())).toEqual([points[0], points[2]]);
  });
});

describe('gather and scatter', () => {
  it('agree with a loop, for few and for many equal indices', () =>
    forArrays(Uint32Array, word, async (values, next) => {
      for (const length of [3, values.length + 1, 100_000]) {
        const indices = Int32Array.from(values, () => next() * length);
        const [scattered, expected] = [0, 0].map(() => new Uint32Array(length).fill(7));
        indices.forEach((index, position) => (expected[index] = values[position]));
        const gathered = new Uint32Array(values.length);
        await scatter(scattered, values, indices);
        await gather(gathered, expected, indices);
        expectSame(scattered, expected);
        expectSame(
          gathered,
          values.map((_, position) => expected[indices[position]]),
        );
      }
    }));

  it('move structs by bigints', async () => {
    const result = pack(Point, points);
    await gather(result, pack(Point, points), BigUint64Array.of(2n, 2n, 0n));
    expect(unpack(Point, result)).toEqual([points[2], points[2], points[0]]);
  });

  it.each([-1, 2])('reject the index %d, and leave a typed array as it was', async (bad) => {
    const [result, source, indices] = [Float32Array.of(7, 7), Float32Array.of(1, 2), Int32Array.of(0, bad)];
    await expect(gather(result, source, indices)).rejects.toThrow(`index ${bad} is out of range for source`);
    await expect(scatter(result, source, indices)).rejects.toThrow(`index ${bad} is out of range for destination`);
    expect([...result]).toEqual([7, 7]);
  });
});

describe('histogram', () => {
  const element = (next) => (next() < 0.1 ? oneOf(SPECIAL)(next) : Math.round(next() * 60) - 5);

  it.each([1, 49, 5000])('counts in %d bins, with each edge in the bin that it starts', (bins) =>
    forArrays(Float32Array, element, async (values) => {
      const [counts, expected] = [new Uint32Array(bins).fill(9), new Uint32Array(bins)];
      const inside = values.filter((value) => value >= 0 && value < 49);
      for (const value of inside) expected[Number((BigInt(Math.trunc(value)) * BigInt(bins)) / 49n)]++;
      await histogram(counts, values, { min: 0, max: 49 });
      expectSame(counts, expected);
    }),
  );

  it('is exact for bigints, and stores counts of any type', async () => {
    const counts = new Float64Array(2);
    await histogram(counts, BigUint64Array.of(2n ** 63n - 1n, 2n ** 63n, 2n ** 64n - 1n), { min: 0n, max: 2n ** 64n });
    expect([...counts]).toEqual([1, 2]);
  });
});

describe('reduceByKey', () => {
  const concatenate = (a: bigint, b: bigint) => BigInt.asIntN(64, a < 0n ? a : b);

  it.each([
    ['sums', Float64Array, (next) => word(next) >> 8, 'sum', (a, b) => a + b],
    ['a function of bigints that does not commute', BigInt64Array, long, concatenate, concatenate],
  ] as const)('agrees with a loop for %s, over short and long runs', (_, Type, element, operation, combine) =>
    forArrays(Type, element, async (values, next) => {
      for (const chance of [0.5, 0.0003]) {
        let key = 0;
        const keys = Float32Array.from(values.keys(), () => (next() < chance ? (key = oneOf([1, 2, NaN])(next)) : key));
        const runs = [];
        keys.forEach((each, index) => {
          if (Object.is(each, keys[index - 1])) runs.at(-1)[1] = combine(runs.at(-1)[1], values[index]);
          else runs.push([each, values[index]]);
        });
        const [keysOut, totals] = [new Float32Array(runs.length), new Type(runs.length)];
        expect(await reduceByKey(keysOut, totals, keys, values, operation as never)).toBe(runs.length);
        expectSame(
          keysOut,
          runs.map(([each]) => each),
        );
        expectSame(
          totals,
          runs.map(([, total]) => total),
        );
      }
    }),
  );

  it('writes nothing without room for every run', async () => {
    const [keysOut, totals] = [Float32Array.of(7, 7), Float64Array.of(7)];
    const call = reduceByKey(keysOut, totals, Float32Array.of(1, 2), Float64Array.of(1, 2), 'sum');
    await expect(call).rejects.toThrow(/totals has 1 elements, and there are 2 results/);
    expect([...keysOut, ...totals]).toEqual([7, 7, 7]);
  });
});
