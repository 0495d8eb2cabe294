// The algorithms on device arrays, beside the best plain JavaScript on typed arrays.
const assert = require('node:assert');
const { getDevice } = require('llvm-offload');
const algorithms = require('llvm-offload/algorithms');
const { interleave, timed } = require('./measure');

const { argsort, gather, histogram, map, matmul, random, reduce, reduceByKey, scan, select, sort, topK } = algorithms;
const LENGTH = 1 << 22;
const SIDE = 512;
const ONE_PASS = 'map, reduce, histogram and gather';
const SORTS = 'sort and argsort';

// Each loop sees only one type of array, as a program's own would.
const plain = {
  map(z, x, y) {
    for (let i = 0; i < z.length; i++) z[i] = 2 * x[i] + y[i];
  },
  reduce(x) {
    let sum = 0;
    for (let i = 0; i < x.length; i++) sum += x[i] * x[i];
    return sum;
  },
  histogram(counts, x) {
    counts.fill(0);
    for (let i = 0; i < x.length; i++) if (x[i] >= 0 && x[i] < 1024) counts[(x[i] * 0.25) | 0]++;
  },
  gather(z, x, indices) {
    for (let i = 0; i < z.length; i++) z[i] = x[indices[i]];
  },
  scan(z, x) {
    let sum = 0;
    for (let i = 0; i < x.length; i++) z[i] = sum += x[i];
  },
  select(z, x) {
    let count = 0;
    for (let i = 0; i < x.length; i++) if (x[i] < 512) z[count++] = x[i];
    return count;
  },
  reduceByKey(keysOut, totals, keys, x) {
    let [count, sum] = [0, 0];
    for (let i = 0; i < x.length; i++) {
      sum += x[i];
      if (i + 1 < x.length && keys[i + 1] === keys[i]) continue;
      keysOut[count] = keys[i];
      totals[count++] = sum;
      sum = 0;
    }
    return count;
  },
  /** Sorting each key with its index as one integer is several times as fast as sorting with a comparison function. */
  argsort(indices, keys) {
    const pairs = new Uint32Array(2 * keys.length);
    for (let i = 0; i < keys.length; i++) [pairs[2 * i], pairs[2 * i + 1]] = [i, keys[i]];
    new BigUint64Array(pairs.buffer).sort();
    for (let i = 0; i < keys.length; i++) indices[i] = pairs[2 * i];
  },
  matmul(c, a, b) {
    c.fill(0);
    for (let i = 0; i < SIDE; i++) {
      for (let k = 0; k < SIDE; k++) {
        const factor = a[i * SIDE + k];
        for (let j = 0; j < SIDE; j++) c[i * SIDE + j] += factor * b[k * SIDE + j];
      }
    }
  },
};

const bins = ({ words }) => words.subarray(0, 256);
const matrices = ({ z, small }) => [z, small, small].map((each) => each.subarray(0, SIDE * SIDE));
const sortCopy = ({ words, keys }) => Promise.all([map(words, [keys], (key) => key), sort(words)]).then(() => {});

/** Both sides of a job get the same arrays, and must give the same value and leave the same in `z` and `words`. */
const JOBS = [
  {
    job: 'map of 4M f32',
    family: ONE_PASS,
    target: 0.75,
    ours: ({ z, x, small }) => map(z, [x, small], (a, b) => 2 * a + b),
    baseline: ({ z, x, small }) => plain.map(z, x, small),
  },
  {
    job: 'reduce with map of 4M f32',
    family: ONE_PASS,
    target: 0.75,
    ours: ({ x }) => reduce(x, 'sum', { map: (a) => a * a }),
    baseline: ({ x }) => plain.reduce(x),
  },
  {
    job: 'histogram of 4M f32 in 256 bins',
    family: ONE_PASS,
    target: 0.75,
    ours: (arrays) => histogram(bins(arrays), arrays.x, { min: 0, max: 1024 }),
    baseline: (arrays) => plain.histogram(bins(arrays), arrays.x),
  },
  {
    job: 'gather of 4M f32 at random',
    family: ONE_PASS,
    target: 0.75,
    ours: ({ z, x, indices }) => gather(z, x, indices),
    baseline: ({ z, x, indices }) => plain.gather(z, x, indices),
  },
  {
    job: 'scan of 4M f32',
    target: 0.9,
    ours: ({ z, x }) => scan(z, x, 'sum'),
    baseline: ({ z, x }) => plain.scan(z, x),
  },
  {
    job: 'select of a random half of 4M f32',
    target: 0.9,
    ours: ({ z, x }) => select(z, x, (a) => a < 512),
    baseline: ({ z, x }) => plain.select(z, x),
  },
  {
    job: 'reduceByKey of 4M f32 in runs of about 8',
    target: 0.9,
    ours: ({ words, z, runs, x }) => reduceByKey(words, z, runs, x, 'sum'),
    baseline: ({ words, z, runs, x }) => plain.reduceByKey(words, z, runs, x),
  },
  {
    job: 'matmul of 512 by 512 f32',
    target: 0.1,
    rounds: 3,
    ours: (arrays) => matmul(...matrices(arrays), { m: SIDE, n: SIDE, k: SIDE }),
    baseline: (arrays) => plain.matmul(...matrices(arrays)),
  },
  {
    job: 'sort of 4M random u32',
    family: SORTS,
    target: 0.5,
    rounds: 3,
    ours: sortCopy,
    baseline: ({ words, keys }) => (words.set(keys), void words.sort()),
  },
  {
    job: 'argsort of 4M random u32',
    family: SORTS,
    target: 0.5,
    rounds: 3,
    ours: ({ words, keys }) => argsort(words, keys),
    baseline: ({ words, keys }) => plain.argsort(words, keys),
  },
];

/** The floats are small whole numbers, which keeps every sum exact. */
function makeArrays() {
  const keys = new Uint32Array(LENGTH).map((_, index) => random(1, index) * 2 ** 32);
  let run = 0;
  return {
    keys,
    indices: keys.map((key) => key >>> 10),
    runs: keys.map((key) => (key >>> 29 === 0 ? ++run : run)),
    x: new Float32Array(keys.map((key) => key & 1023)),
    small: new Float32Array(keys.map((key) => key % 13)),
    z: new Float32Array(LENGTH),
    words: new Uint32Array(LENGTH),
  };
}

/** Times each algorithm and its plain counterpart in turn. The data is on the device already. */
async function compareAlgorithms() {
  const host = makeArrays();
  const arrays = Object.fromEntries(Object.entries(host).map(([name, array]) => [name, getDevice().from(array)]));
  const rows = [];
  const addRow = async (row, rounds, ...sides) =>
    rows.push({ ...row, unit: 'ms', ...(await interleave(rounds, ...sides.map((side) => () => timed(side)))) });
  try {
    for (const { job, family, target, rounds = 11, ours, baseline } of JOBS) {
      assert.equal(await ours(arrays), baseline(host), job);
      for (const name of ['z', 'words']) assert.deepStrictEqual(arrays[name].read(), host[name], job);
      await addRow(
        { job: `${job}, against JavaScript`, family, target },
        rounds,
        () => ours(arrays),
        () => baseline(host),
      );
    }
    assert.deepStrictEqual((await topK(arrays.keys, 10, { smallest: true })).indices, host.words.slice(0, 10));
    await addRow(
      { job: 'topK of 10 of 4M u32, against our sort', target: 0.2 },
      3,
      () => topK(arrays.keys, 10),
      () => sortCopy(arrays),
    );
    return rows;
  } finally {
    for (const array of Object.values(arrays)) array.dispose();
  }
}

module.exports = { compareAlgorithms };
