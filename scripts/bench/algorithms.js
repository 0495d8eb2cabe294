// reduce, scan and sort on device arrays, beside plain JavaScript on typed arrays.
const assert = require('node:assert');
const { getDevice } = require('llvm-offload');
const { random, reduce, scan, sort } = require('llvm-offload/algorithms');
const { interleave, timed } = require('./measure');

const LENGTH = 1 << 22;

/** Loops that see only one type of array, as a program's own would. The name makes each type's text differ. */
const plainLoops = (type) =>
  new Function(`return { // ${type}
    plainSum(x) { let sum = 0; for (let i = 0; i < x.length; i++) sum += x[i]; return sum; },
    plainScan(y, x) { let sum = 0; for (let i = 0; i < x.length; i++) y[i] = sum += x[i]; },
  }`)();

async function rowsFor(type, Type, device) {
  const { plainSum, plainScan } = plainLoops(type);
  // Small whole numbers keep every sum exact, so that the results can be compared.
  const small = Type.from({ length: LENGTH }, (_, index) => (index * 7) % 13);
  const keys = Type.from({ length: LENGTH }, (_, index) => (random(1, index) - 0.5) * 2 ** 32);
  const [source, result, expected] = [device.from(small), device.alloc(type, LENGTH), new Type(LENGTH)];
  const row = async (job, target, rounds, ours, baseline) => ({
    job: `${job} of 4M ${type}, against JavaScript`,
    unit: 'ms',
    target,
    ...(await interleave(rounds, ours, baseline)),
  });
  try {
    assert.equal(await reduce(source, 'sum'), plainSum(small));
    const rows = [
      await row(
        'reduce',
        1,
        21,
        () => timed(() => reduce(source, 'sum')),
        () => timed(() => plainSum(small)),
      ),
      await row(
        'scan',
        1,
        21,
        () => timed(() => scan(result, source, 'sum')),
        () => timed(() => plainScan(expected, small)),
      ),
    ];
    assert.deepStrictEqual(result.read(), expected);
    const sortOnDevice = () => (result.write(keys), timed(() => sort(result)));
    const sortOnHost = () => (expected.set(keys), timed(() => expected.sort()));
    rows.push(await row('sort', 0.5, 3, sortOnDevice, sortOnHost));
    assert.deepStrictEqual(result.read(), expected);
    return rows;
  } finally {
    source.dispose();
    result.dispose();
  }
}

/** Times each algorithm and its plain counterpart in turn. The data is on the device already. */
async function compareAlgorithms() {
  const device = getDevice();
  return [...(await rowsFor('f32', Float32Array, device)), ...(await rowsFor('i32', Int32Array, device))];
}

module.exports = { compareAlgorithms };
