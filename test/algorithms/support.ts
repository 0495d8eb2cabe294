import fc from 'fast-check';

// Globals are slow to reach in a jest suite.
const { Math, Number, BigInt } = globalThis;
const { is } = Object;

export const SPECIAL = [NaN, 0, -0, Infinity, -Infinity, 5e-324, -1e-45, 1, -1];

/** Random numbers in [0, 1). */
export const generator = (seed: number) => () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;

export const oneOf = (items) => (next) => items[Math.floor(next() * items.length)];
export const word = (next) => Math.floor(next() * 2 ** 32);
export const long = (next) => (BigInt(word(next)) << 32n) | BigInt(word(next));

/** Checks a property of arrays whose elements `element` makes. `ALGORITHM_RUNS` asks for more of them. */
export function forArrays(Type, element: (next: () => number) => unknown, property: (values, next) => Promise<void>) {
  const check = (count: number, seed: number) => {
    const next = generator(seed);
    const values = Type.from({ length: count }, () => element(next));
    return property(values, next);
  };
  // No elements, one, exactly a tile of each size, and several chunks.
  const examples: [number, number][] = [0, 1, 1920, 8064, 20_001].map((count) => [count, count]);
  const numRuns = Number(process.env.ALGORITHM_RUNS ?? 9);
  const length = fc.oneof(fc.nat(40), fc.nat(9000));
  return fc.assert(fc.asyncProperty(length, fc.nat(), check), { seed: 1, numRuns, examples, endOnFailure: true });
}

/** Jest's own comparison is slow for long arrays. */
export function expectSame(actual, expected) {
  const index = expected.findIndex((value, at) => !is(value, actual[at]));
  expect([actual.length, index, actual[index]]).toEqual([expected.length, -1, expected[index]]);
}

const rank = (key) => (Number.isNaN(key) ? 2 : is(key, -0) ? 0 : 1);
const compare = (a, b) => (a < b ? -1 : a > b ? 1 : rank(a) - rank(b));

/** The indices of the keys in the order of a typed array's own sort. */
export function plainArgsort(keys, descending: boolean): number[] {
  const indices = Array.from<number>(keys.keys());
  return indices.sort((a, b) => (descending ? compare(keys[b], keys[a]) : compare(keys[a], keys[b])));
}
