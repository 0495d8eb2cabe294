import { spawnSync } from 'node:child_process';
import { getDevice, pack } from '../../lib';
import { matmul, matmulKernels } from '../../lib/toolkit/algorithms';
import { expectSame, generator } from './support';

const { Math } = globalThis;

/** Whole numbers, so that every sum is exact. */
function problem({ m, n, k, batch = 1, transposeA = false, transposeB = false }) {
  const next = generator(m + n + k);
  const [a, b] = [m, n].map((side) => Array.from({ length: batch * side * k }, () => Math.floor(next() * 15) - 7));
  const product = Array.from({ length: batch * m * n }, (_, index) => {
    const [matrix, row, column] = [Math.floor(index / (m * n)), Math.floor(index / n) % m, index % n];
    let sum = 0;
    for (let step = 0; step < k; step++) {
      const left = a[matrix * m * k + (transposeA ? step * m + row : row * k + step)];
      sum += left * b[matrix * k * n + (transposeB ? column * k + step : step * n + column)];
    }
    return sum;
  });
  return { a, b, product };
}

const SHAPES = [
  { m: 0, n: 3, k: 2 },
  { m: 2, n: 3, k: 0 },
  { m: 1, n: 1, k: 1 },
  { m: 129, n: 131, k: 17 },
  { m: 144, n: 16, k: 48, batch: 3 },
  { m: 5, n: 260, k: 6, batch: 2 },
];

it.each([
  ['f32', 'f32'],
  ['f32', 'f16'],
  ['i32', 'i8'],
  ['i64', 'i64'],
] as const)('gives a product of %s for factors of %s, of any shape and either way round', async (to, from) => {
  for (const shape of SHAPES) {
    for (const turns of [0, 1, 2, 3]) {
      const options = { ...shape, transposeA: turns % 2 === 1, transposeB: turns > 1 };
      const { a, b, product } = problem(options);
      const c = pack(
        to,
        product.map(() => 99),
      );
      await matmul(c, pack(from, a), pack(from, b), options);
      expectSame(c, pack(to, product));
    }
  }
});

it('takes views that are not aligned, and touches nothing beside them', async () => {
  const shape = { m: 4, n: 4, k: 4 };
  const { a, b, product } = problem(shape);
  using all = getDevice().from(Float32Array.from([NaN, ...a, ...b, ...product.map(() => NaN), NaN]));
  await matmul(all.subarray(33, 49), all.subarray(1, 17), all.subarray(17, 33), shape);
  expect([...all.read()]).toEqual([NaN, ...a, ...b, ...product, NaN]);
});

it('sums halves in f32, and rounds once at the end', async () => {
  const [ones, c] = [pack('f16', Array(3000).fill(1)), pack('f16', [0])];
  await matmul(c, ones, ones, { m: 1, n: 1, k: 3000 });
  expect([...c]).toEqual([...pack('f16', [3000])]);
});

describe('for NVIDIA', () => {
  const ptxOf = async (type) =>
    Buffer.from(await matmulKernels(type)[0].compileImage({ target: 'sm_90', format: 'ptx' })).toString();

  it('loads 16 bytes at once, fuses its products, and keeps nothing in local memory', async () => {
    const ptx = await ptxOf('f32');
    expect(ptx).toMatch(/ld\.global(\.nc)?\.(v4\.[bf]32|v2\.b64)/);
    expect(ptx).toMatch(/fma\.rn\.f32/);
    expect(ptx).not.toMatch(/\.local/);
  });

  const hasPtxas = spawnSync('ptxas', ['--version']).status === 0;
  (hasPtxas ? it : it.skip).each(['f32', 'f64'])('spills no register for %s (needs ptxas)', async (type) => {
    const args = ['-v', '-arch=sm_90', '-o', '/dev/null', '--input-as-string', await ptxOf(type)];
    const { stderr } = spawnSync('ptxas', args, { encoding: 'utf8' });
    expect(stderr).toMatch(/properties for matmul\w*\s+0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads/);
  });
});
