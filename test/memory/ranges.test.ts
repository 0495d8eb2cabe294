import fc from 'fast-check';
import { Slabs } from '../../lib/liboffload/slabs';
import { DisjointRanges, endOf } from '../../lib/memory/address-index';

const overlap = (first, second) => first.base < endOf(second) && second.base < endOf(first);

it('finds the lowest overlapping range as a linear search does, across many pages', () => {
  const ranges = new DisjointRanges();
  let model = [];
  const steps = fc.sample(fc.tuple(fc.nat(2 ** 30), fc.nat(20), fc.nat(9)), { seed: 1, numRuns: 3000, unbiased: true });
  for (const [start, extra, choice] of steps) {
    const range = { base: BigInt(start % 50_000), byteLength: extra + 1 };
    const [expected] = model.filter((other) => overlap(other, range)).sort((a, b) => Number(a.base - b.base));
    expect(ranges.firstOverlapping(range)).toBe(expected);
    if (expected === undefined) {
      ranges.add(range);
      model.push(range);
    } else if (choice < 3) {
      ranges.delete(expected);
      model = model.filter((other) => other !== expected);
    }
  }
  expect(model.length).toBeGreaterThan(1024);
  model.forEach((range) => ranges.delete(range));
  expect(ranges.firstOverlapping({ base: 0n, byteLength: 60_000 })).toBeUndefined();
});

it('cuts slabs into aligned parts that never overlap, and frees each slab with its last part', () => {
  const sizes = fc.constantFrom(1, 256, 257, 5000, 65_536);
  const holds = (steps) => {
    const live = new Map();
    let next = 0n;
    const slabs = new Slabs({
      allocate: (byteLength) => (live.set((next += 1n << 24n), { base: next, byteLength }), next),
      free: (base) => expect(live.delete(base)).toBe(true),
    });
    const parts = [];
    for (const [byteLength, frees, index] of steps) {
      if (frees === 0 && parts.length > 0) parts.splice(index % parts.length, 1)[0].free();
      const { address, free } = slabs.take(byteLength);
      const part = { base: address, byteLength, free };
      const isInSlab = [...live.values()].some((slab) => slab.base <= address && endOf(part) <= endOf(slab));
      expect([address % 256n, isInSlab, parts.some((other) => overlap(other, part))]).toEqual([0n, true, false]);
      parts.push(part);
    }
    parts.forEach((part) => part.free());
    expect(live.size).toBe(0);
  };
  const steps = fc.array(fc.tuple(sizes, fc.nat(2), fc.nat()), { maxLength: 400, size: 'max' });
  fc.assert(fc.property(steps, holds), { seed: 1, numRuns: 10 });
});
