// The work of translating, and the size of the C, grow no faster than the kernel.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inout, output } from '../../lib';
import { evaluate, scratchFolder } from '../support/child';
import { kernelOf } from './support';

it.each([
  '(i / (@)) | 0',
  '(@ % i) | 0',
  '(i % (@ | 0)) * -1',
  'Math.floor(i / (@ | 0))',
  '+isNaN(@)',
  '(@) * i + 1',
  'Math.min(@, i) % 7',
  '(@ > 0 ? a : b)[i]',
  'a[@] += 1',
  'Number(BigInt(@) / 3n)',
])('the C of %s grows linearly with its depth', (step) => {
  const [, shallow, deep] = [0, 8, 16].map((depth) => {
    const nested = Array.from({ length: depth }).reduce<string>((inner) => step.replace('@', `(${inner})`), 'i');
    return kernelOf(['i32', inout('u8'), inout('u8'), output('f64')], `(t, i, a, b, out) => { out[0] = ${nested}; }`)
      .source;
  });
  expect(deep.length).toBeLessThan(3 * shallow.length);
});

it('a helper is not translated again for each constant that calls can double up', () => {
  const helpers = Array.from({ length: 16 }, (_, n) => `const f${n + 1} = (k) => f${n}(2 * k) + f${n}(2 * k + 1);`);
  const { source } = kernelOf(
    [inout('f64')],
    `(t, x) => { const f0 = (k) => x[0] + k; ${helpers.join('')} x[0] = f16(1); }`,
  );
  expect(source.match(/^static double helper/gm).length).toBeLessThan(17 * 70);
});

describe('the work of translating', () => {
  const folder = scratchFolder();
  const each = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join(' ');
  const variables = (count) => `let ${each(count, (n) => `a${n} = 0,`)} a${count} = 0;`;
  const bodies = {
    statements: (count) => each(count, (n) => `let a${n} = x[${n}]; y[0] += a${n}++;`),
    'assignments that widen each other': (count) =>
      `${variables(count)} while (x[0]) { ${each(count, (n) => `a${n} = a${n + 1} + 1;`)} a${count} = x[1]; } y[0] = a0;`,
    'minified assignments': (count) =>
      `${variables(count)} while (x[0]) ${each(count, (n) => `a${n} = a${n + 1},`)} a${count} = x[1];`,
    'assignments that may pass on -0': (count) =>
      `const b0 = -(x[0] | 0); ${each(count, (n) => `const b${n + 1} = b${n};`)} y[0] = 1 / b${count};`,
    guards: (count) =>
      each(count, (n) => `const i${n} = x[${n}] | 0; if (i${n} < 0 || i${n} >= y.length) return; y[i${n}]++;`),
    loops: (count) => each(count, (n) => `for (let k = 0; k < x.length; k++) y[${n}] += x[k];`),
    helpers: (count) => each(count, (n) => `const f${n} = (v) => v + x[${n}]; y[0] = f${n}(y[1]);`),
  };
  let calls: Record<string, number[]>;

  // V8's coverage counts the calls of all functions, which unlike a time is the same in every run.
  beforeAll(() => {
    // The first, smallest kernel takes the cost of loading the translator.
    const texts = Object.entries(bodies).map(([kind, body]) => [kind, [1, 30, 300].map(body)]);
    const script = `
      const session = new (require('node:inspector/promises').Session)();
      session.connect();
      await session.post('Profiler.enable');
      await session.post('Profiler.startPreciseCoverage', { callCount: true });
      const { inout, input, kernel } = require('llvm-offload');
      const calls = {};
      for (const [kind, bodies] of JSON.parse(require('node:fs').readFileSync(process.env.TEXTS, 'utf8'))) {
        for (const body of bodies) {
          kernel([input('f32'), inout('f32')], new Function('thread', 'x', 'y', body));
          const { result } = await session.post('Profiler.takePreciseCoverage');
          const counts = result.flatMap(({ functions }) => functions.map(({ ranges }) => ranges[0].count));
          (calls[kind] ??= []).push(counts.reduce((sum, count) => sum + count));
        }
      }
      return calls;`;
    writeFileSync(join(folder, 'texts.json'), JSON.stringify(texts));
    calls = evaluate(script, { env: { TEXTS: join(folder, 'texts.json') } });
  });

  it.each(Object.keys(bodies))('grows no faster than the number of %s', (kind) => {
    const [, few, many] = calls[kind];
    expect(many / few).toBeGreaterThan(5);
    expect(many / few).toBeLessThan(12);
  });
});
