import { array, inout, input, kernel, offload, output, struct } from '../../lib';
import { expectSameAsJavaScript, kernelOf } from './support';

/** Expects each expression, over every pair of the values as `a` and `b`, to give what JavaScript gives. */
function expectSameResults(
  type: 'i32' | 'u32' | 'f32' | 'f64' | 'i64' | 'u64',
  values: ArrayLike<number | bigint>,
  expressions: string[],
) {
  const stores = expressions.map((text, index) => `out[i * ${expressions.length} + ${index}] = ${text};`).join('\n');
  const threads = values.length ** 2;
  return expectSameAsJavaScript(
    [input(type), output('f64')],
    `(thread, values, out) => {
      const i = thread.globalId.x;
      if (i >= values.length * values.length) return;
      const a = values[i % values.length], b = values[Math.floor(i / values.length)];
      ${stores}
    }`,
    () => [values, new Float64Array(threads * expressions.length)],
    threads,
  );
}

const DOUBLES = [
  0,
  -0,
  0.5,
  -0.5,
  1,
  -1,
  2.5,
  -2.5,
  0.49999999999999994,
  0.1,
  7,
  -33,
  2 ** 31,
  2 ** 32 + 3,
  2 ** 52 + 1,
];
const EXTREMES = [1e20, -(2 ** 75 + 2 ** 30), 1.7e308, 5e-324, 3e-310, 1e-45, 3e38, NaN, Infinity, -Infinity];
const ROUNDINGS = ['floor', 'ceil', 'trunc', 'round', 'abs', 'sign', 'fround', 'clz32'].map(
  (name) => `Math.${name}(a)`,
);
const EXACT = [
  'a % b',
  'a | 0',
  'a >>> 0',
  '~a',
  '-a',
  'a << b',
  'a >> b',
  'a >>> b',
  'a && b',
  'a || b',
  'a < b',
  'a === b',
  '!a',
  'Math.min(a, b)',
  'Math.max(a, b, -1)',
  'Math.imul(a, b)',
  'a > 0.1',
  'a === 0.1',
  'a ? b : 0.1',
  'isNaN(a)',
  'Number.isFinite(a)',
  'Number.isInteger(a)',
  'Number.isSafeInteger(a)',
  ...ROUNDINGS,
];
const INTEGER = [
  'a / b',
  'a + b',
  'a - b',
  'a * b',
  '(a / b) | 0',
  '(a % b) | 0',
  '(a % b) + 1',
  'a % b === 0',
  'a % 7',
  'Math.floor(a / b)',
  'Math.floor(a / 7)',
  'Math.ceil(a / 7)',
  'Math.trunc(a / 7)',
  '2 ** (a % 1100)',
  '(a & 15) ** (b & 7)',
  ...EXACT,
];

describe('operators', () => {
  it('give what JavaScript gives for i32', () =>
    expectSameResults(
      'i32',
      Int32Array.of(0, 1, -1, 2, -4, 7, -7, 31, 32, 33, 65536, 2 ** 31 - 1, -(2 ** 31)),
      INTEGER,
    ));

  it('give what JavaScript gives for u32', () =>
    expectSameResults('u32', Uint32Array.of(0, 1, 2, 7, 33, 65536, 2 ** 31, 4e9, 2 ** 32 - 1), INTEGER));

  it('give what JavaScript gives for f64, with no product fused into a sum', () =>
    expectSameResults('f64', Float64Array.of(...DOUBLES, ...EXTREMES), [
      ...EXACT,
      'a / b',
      'a * b - 0.010000000000000002',
      'a ** 2',
      'Math.sqrt(a)',
    ]));

  it('give what JavaScript gives for f32, where they do not round', () =>
    expectSameResults('f32', Float32Array.of(...DOUBLES, ...EXTREMES), EXACT));

  it.each(['i64', 'u64'] as const)('give what JavaScript gives for %s', (type) => {
    const values = (type === 'i64' ? BigInt64Array : BigUint64Array).of(
      0n,
      1n,
      -1n,
      3n,
      -7n,
      2n ** 53n + 1n,
      2n ** 63n - 1n,
      -(2n ** 63n),
    );
    const bigints = [
      'a + b',
      'a - b',
      '-a',
      '~a',
      'a & b',
      'a ^ -b',
      'a >> (b & 255n)',
      'a << (b % 60n)',
      'b ? a / b : 0n',
      'b ? -a % b : 0n',
      '(a * (b >> 2n)) % 1000000007n',
      '(a * (b >> 2n)) / 0x1234567890abcdef01n',
      'BigInt.asIntN(8, a)',
      'BigInt.asUintN(64, a * b)',
      '(a & 7n) ** (b & 15n)',
      'BigInt(Number(a) * 4096)',
    ];
    const others = [
      'a < b',
      'a - b < 0n',
      'a > 2.5',
      'a == 9007199254740992',
      '9007199254740992 < a',
      'a === 1',
      'a >= NaN',
      '!a',
    ];
    return expectSameResults(type, values, [
      ...bigints.flatMap((text) => [`Number(${text})`, `Number((${text}) & 0xffffn)`]),
      ...others,
    ]);
  });

  it('store into each kind of array as a typed array does', () => {
    const values = Float64Array.of(...DOUBLES, ...EXTREMES, 255.9, 256, -129, 70000);
    const arrays = [Int8Array, Uint8Array, Int16Array, Uint16Array, Int32Array, Uint32Array, Float32Array, Uint8Array];
    return expectSameAsJavaScript(
      [
        input('f64'),
        ...(['i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'f32', 'bool'] as const).map((type) => output(type)),
        output('u64'),
      ],
      `(thread, x, a, b, c, d, e, f, g, flags, big) => {
        const i = thread.globalId.x;
        if (i >= x.length) return;
        a[i] = b[i] = c[i] = d[i] = e[i] = f[i] = g[i] = x[i];
        flags[i] = x[i] > 1;
        big[i] = BigInt(e[i]) * 0x100000001b3n;
        big[i]--;
      }`,
      () => [values, ...arrays.map((Type) => new Type(values.length)), new BigUint64Array(values.length)],
      values.length,
    );
  });
});

describe('single precision', () => {
  it('holds for arithmetic on f32 values, and on literals beside them', async () => {
    const single = kernel([input('f32'), 'u32', output('f64')], (_, x, n, out) => {
      const tenth = 0.1;
      const scale = (value: number, factor: number) => value * (1 - factor);
      let sum = 0;
      for (let k = 0; k < x.length; k++) sum = sum / n + x[k];
      out[0] = x[0] * x[0] - x[1];
      out[1] = x[0] * tenth * Math.PI;
      out[2] = Math.fround(sum);
      out[3] = scale(x[0], 0.1) + scale(x[0], 0.2);
    });
    const x = Float32Array.of(1 + 2 ** -12, 1 + 2 ** -11, 0.3);
    const out = new Float64Array(4);
    await offload(single, [x, 3, out]);
    const f = Math.fround;
    const sum = x.reduce((total, value) => f(f(total / 3) + value), 0);
    expect([...out]).toEqual([0, f(f(x[0] * f(0.1)) * f(Math.PI)), sum, f(f(x[0] * f(0.9)) + f(x[0] * f(0.8)))]);
  });

  const same = (body: string, x: Float32Array) =>
    expectSameAsJavaScript([input('f32'), output('f64')], `(thread, x, out) => { ${body} }`, () => [
      x,
      new Float64Array(4),
    ]);

  it('does not hold for a variable that is stored as an f64, by whatever way', async () => {
    const [, out] = await same(
      `let sum = 0, other = 0;
      const total = () => { let own = 0; for (let k = 0; k < x.length; k++) own += x[k]; return { own }; };
      for (let k = 0; k < x.length; k++) sum += x[k], other -= x[k];
      const mean = Math.abs(other) / x.length;
      out[0] = sum; out[1] = mean; out[2] = total().own;`,
      new Float32Array(1e6).fill(0.1),
    );
    expect(out[0]).toBeCloseTo(100000.0015, 4);
  });

  it('does not keep a loop from ending', async () => {
    const [, out] = await same(
      `for (let i = x[0]; i < 16777300; i++) out[0]++;
      for (let i = x[0]; 16777300 > i + 1; i = i + x[1]) out[1]++;
      let left = x[0] + 100;
      do out[2]++; while ((left -= 1) > x[0]);`,
      Float32Array.of(16777200, 0.5),
    );
    expect([...(out as Float64Array)]).toEqual([100, 198, 100, 0]);
  });
});

describe('statements', () => {
  const same = (body: string) =>
    expectSameAsJavaScript([inout('i32'), output('f64')], `(thread, x, out) => { ${body} }`, () => [
      Int32Array.of(3, -1, 4, 0, 5, 9),
      new Float64Array(24),
    ]);

  it('run side effects from left to right', () =>
    same(`let i = 0, n = 0;
      const next = () => x[i++];
      out[n++] = next() - next() * next();
      out[n++] = i + (i = 1) + i++ + i;
      x[i++] += x[--i] = 7;
      x[x[3]] = x[3] = 2;
      out[n++] = x[0] + ((x[0] = 10), x[0]);
      out[n++] = (x[1] = 2.75) + x[1];
      out[n++] = (i > 100 && next()) || (x[5] &&= i);
      x[x[3]]++; x[4] ||= next();
      for (; x[4]-- > 0 && next() !== 100; i = 0, x[0] += i > 0 ? next() : 1) out[n++] = i;`));

  it('fall through cases, and leave labelled loops and blocks', () =>
    same(`let n = 0;
      outer: for (let i = 0; i < x.length; i++) {
        switch (x[i]) {
          case 3: out[n++] = 1;
          default: const seen = x[i]; out[n++] = seen;
          case 0: out[n++] = 3; break;
          case -1: continue;
          case 9: break outer;
          case 3:
        }
        inner: { if (i & 1) break inner; for (;;) continue outer; }
        switch (true) { case x[i] / 2 > 1: out[n++] = 5; break; case x[i] === 0: out[n++] = 6; }
      }`));

  it('keep shadowed, hoisted and unassigned variables apart', () =>
    same(`const a = x[0];
      { const a = x[1]; { let a = x[2]; a /= 8; out[0] = a; } out[1] = a; }
      out[2] = twice(a);
      function twice(a, times = 2) { return a * times; }
      let previous;
      for (var k = 0; k < 3; k++) { out[3 + k] = previous + 1; previous = x[k]; }
      if (a < 0) var never = 1;
      out[6] = never; out[7] = k;
      const maybe = (v) => { if (v > 0) return v; };
      out[8] = maybe(x[0]); out[9] = maybe(x[1]);
      let factorial = 1;
      for (let k = 1; k <= 25; k++) factorial *= k;
      out[10] = factorial;`));

  it('give helpers arrays, functions and outer variables', () =>
    same(`let calls = 0;
      const { max, PI } = Math;
      const fold = (array, combine) => {
        let total = array[0];
        const step = (k) => { calls++; total = combine(total, array[k]); };
        for (let k = 1; k < array.length; k++) step(k);
        return total;
      };
      out[0] = fold(x, max);
      out[1] = fold(x, (a, b) => a + b / PI);
      out[2] = fold(out, (a, b) => a + b);
      out[3] = calls;
      const pick = (flag) => (flag ? x : x);
      pick(calls > 1)[0] = (() => calls * 2)();`));

  it('take names that C reserves, or that are not ASCII', () =>
    same(`const int = 1, float = 2, double = 3, asm = 4, NAN = 5, M_PI = 6, __x = 7, $ = 8, größe = 9, 長さ = 10, 𝑥 = 11;
      const js_add = 12, temporary = 13, uint32_t = 14, kernel = 15, grosse = 16, bool = 17, SUPPORT = 18, sin = 19;
      const register = (unsigned, Math) => unsigned * Math;
      goto: for (;;) for (;;) break goto;
      out[0] = int + float + double + asm + NAN + M_PI + __x + $ + größe + 長さ + 𝑥 + x[0];
      out[1] = register(js_add, temporary) + uint32_t + kernel + grosse + bool + SUPPORT + sin + x[0]++;`));
});

describe('structs', () => {
  const grid = struct({
    flag: 'bool',
    cells: inout('i32'),
    int: 'i8',
    größe: struct({ weights: array(array('f64', 2), 2), big: 'u64' }),
    source: input('i32'),
  });

  it('arrive by value, with their arrays and the lengths of their pointers', async () => {
    const text = `({ globalId: { x: i } }, grid, { int: offset, größe }) => {
      const { cells, größe: { weights } } = grid;
      const total = (part) => part.weights[1][0] + Number(part.big);
      let from = grid.source;
      if (i === 2) from = cells;
      if (i < cells.length && grid.flag) cells[i] = from[i] * weights[0][1] + offset + total(größe) + from.length * weights.length;
    }`;
    const value = (cells: Int32Array) => ({
      flag: true,
      cells,
      int: -3,
      größe: {
        weights: [
          [1, 2],
          [3, 4],
        ],
        big: 100n,
      },
      source: Int32Array.of(1, 2, 3, 4),
    });
    const cells = Int32Array.of(0, 0, 50);
    await offload(kernelOf([grid, grid], text), [value(cells), value(new Int32Array(1))], { threads: 3 });
    expect([...cells]).toEqual([110, 112, 206]);
  });

  it('are references where they are the elements of an array', async () => {
    const move = kernel([inout(struct({ position: array('f32', 2), speed: 'f32' }))], (thread, particles) => {
      if (thread.globalId.x >= particles.length) return;
      const particle = particles[thread.globalId.x];
      particles[thread.globalId.x].speed *= 2;
      particle.position[1] += particle.speed;
    });
    const data = Float32Array.of(1, 2, 3, 4, 5, 6);
    await offload(move, [data], { threads: 2 });
    expect([...data]).toEqual([1, 8, 6, 4, 17, 12]);
  });
});

describe("Math's library functions", () => {
  const names = 'sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log2 log10 log1p cbrt'.split(
    ' ',
  );
  const calls = [
    ...names.map((name) => `Math.${name}(a)`),
    'Math.atan2(a, 2)',
    'Math.hypot(a, 3, 4)',
    'a ** 1.5',
    'Math.pow(1, a)',
  ];

  it.each([
    ['f32', Float32Array, 1e-6],
    ['f64', Float64Array, 1e-14],
  ] as const)('agree with JavaScript to the last few bits of %s', async (type, Type, tolerance) => {
    const x = Type.of(0.25, -0.75, 1.5, Infinity, NaN);
    const stores = calls.map((call, index) => `out[i * ${calls.length} + ${index}] = ${call};`).join('');
    const math = kernelOf(
      [input(type), output('f64')],
      `(thread, x, out) => { const i = thread.globalId.x, a = x[i]; ${stores} }`,
    );
    const out = new Float64Array(x.length * calls.length);
    await offload(math, [x, out], { groups: 1, groupSize: x.length });
    const expected = [...x].flatMap((a) => calls.map((call) => new Function('a', `return ${call}`)(a)));
    const near = [...out].map((value, index) =>
      Math.abs(value / expected[index] - 1) < tolerance ? expected[index] : value,
    );
    expect(near).toEqual(expected);
  });
});
