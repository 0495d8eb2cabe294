import { helper, inout, input, kernel, output, struct } from '../../lib';
import { kernelOf } from './support';

// These kernels come from no file, and asking the inspector for one takes a second each in a jest worker.
jest.mock('node:inspector', () => ({}));

const PARAMS = [input('f32'), inout('i32'), struct({ n: 'u32', data: input('u8') }), inout('i64'), inout('f32')];

const refused = (text: RegExp) =>
  expect.objectContaining({ name: 'OffloadError', message: expect.stringMatching(text) });

function refusalOf(body: string) {
  try {
    kernelOf(PARAMS, `(thread, x, y, options, big, z) => { const i = thread.globalId.x;\n${body} }`);
  } catch (error) {
    return error;
  }
}

describe('kernel', () => {
  // The statement that must be quoted stands between bars.
  it.each([
    ['|y[i] = scale * 2;|', /scale is captured from outside the kernel.*pass the value as a parameter/],
    ['const unused = () => { |return outer();| };', /outer is captured/],
    ['|console.error(i);|', /no console.error; use console.log/],
    ['|console.log(x);|', /an array of f32 cannot be printed/],
    ["|console.log(thread.array('u8', 200));|", /the limit is 4096; print several lines/],
    ['|y[0] = Date.now();|', /a kernel has no Date/],
    ['const point = { x: 1 }; |point.x = 2;|', /record { x } is read-only; make a new one/],
    ['const point = { x: 1 }; |y[0] = point.z;|', /record { x } has no member z/],
    ['let point = { x: 1 }; |point = { y: 1 };|', /both a record { x } and a record { y }/],
    ['|const point = { get x() { return 1; } };|', /plain names and values/],
    ['const list = [1, 2]; |list[0] = 2;|', /tuple of 2 is read-only/],
    ['const list = [1, 2]; |y[0] = list[2];|', /tuple of 2 has no member 2/],
    ['|const [first] = i;|', /a number has no elements/],
    ['|const [first, ...others] = [1, 2];|', /cannot gather/],
    ['|y[0] = Math.max(...x);|', /only a tuple or an array of constant length can be spread/],
    ["|thread.array('f32', i);|", /length of a private array must be a constant/],
    ["|thread.array('f64', 1e6);|", /private array is 1000000; give a whole number from 1 to 16382/],
    [
      "const make = () => { |return { made: thread.array('f32', 2) };| }; z[0] = make().made[0];",
      /ends with the helper/,
    ],
    ["let last = z; while (i) { |last = thread.array('f32', 2);| }", /last would outlive this private array/],
    ["let kept = z; const make = () => { |kept = thread.array('f32', 2);| }; make();", /kept would outlive/],
    ["|thread.atomicAdd(thread.shared('f16', 2), 0, 1);|", /does not work on halves/],
    ['|thread.shuffle(x, 0);|', /an array of f32 cannot be shuffled/],
    ["|y[0] = scaled(i, 'mm');|", /scaled is captured.*add { uses: \(\) => \[scaled\] }/],
    ["function f() {} |y[0] = g(f, 'mm');|", /g is captured/],
    ["|y[0] = at(i,'mm');|", /at is captured/],
    ["|y[0] = apply(() => 1, 'mm');|", /apply is captured/],
    ['function f() {} __name(f,"f"); |g(f,"mm");|', /g is captured/],
    ['function f() {} |run(f,"twice");|', /run is captured.*turn off its keepNames/],
    ['|n().s[0]++;|', /n is captured/],
    ['|const pair = _slicedToArray(x, 2);|', /_slicedToArray is captured.*target to ES2018/],
    ['|table(i).s[0]++;|', /table is captured/],
    ['|const list = new Float32Array(4);|', /with new; use variables/],
    ["|const text = 'a';|", /no strings; use numbers/],
    ['|y[0] = `${i}`;|', /no strings/],
    ['|y[0] = null;|', /no null; use a number/],
    ['function f(n) { |return n < 2 ? 1 : f(n - 1);| } y[0] = f(i);', /no recursion; write it as a loop/],
    ['const f = (n) => g(n); function g(n) { |return f(n);| } f(i);', /no recursion/],
    ['if (i > 0) { |x[i] = 1;| }', /writes to an input.*inout\(\) or output\(\)/],
    ['const alias = i > 0 ? z : x; |alias[0]++;|', /writes to an input/],
    ['const clear = (array) => { |array[0] = 0;| }; clear(z); clear(x);', /writes to an input/],
    ['|thread.atomicAdd(options.data, 0, 1);|', /writes to an input/],
    ['|options.n = 1;|', /struct passed by value.*copy the field/],
    ['|y[0] = options.m;|', /no field m; use one of n, data/],
    ['|y.length = 0;|', /length of an array of i32 cannot be assigned/],
    ['|y.fill(0);|', /no fill; loop over its elements/],
    ['|for (const value of x)| y[0] += value;', /no iterators; count with for/],
    ['|while (x[i] ?? 0)| { y[0]++; }', /no \?\? operator/],
    ['|if (x[i] === undefined)| return;', /cannot test for undefined; compare an index with length/],
    ['|throw 1;|', /no exceptions/],
    ['|y[0] = Math.random();|', /no Math.random; pass random numbers/],
    ['|y[0] = Math.atan2(1);|', /takes 2 arguments, not 1/],
    ['|y[0] = thread.id;|', /no thread.id; use one of globalId, localId/],
    ['|y[0] = thread.globalId;|', /this is thread.globalId; take a member/],
    ['|y[0] = x;|', /this is an array of f32; take one element/],
    ['|big[0] = big[1] + 1;|', /cannot mix a bigint.*1n/],
    ['|big[0] = i;|', /takes a bigint.*BigInt\(\)/],
    ['let v = x; |v = y;|', /both an array of f32 and an array of i32/],
    ['const v = i > 1 && i; |y[0] = v === 0;|', /not always a number/],
    ['|y[0] = late;| const late = 1;', /late is used before its declaration/],
    ['|i = 1;|', /i cannot be assigned; declare a variable with let/],
    ["|thread.shared('f32', options.n);|", /must be a constant.*local\(\)/],
    ["|thread.shared('f32', 0);|", /length of a shared array is 0/],
    ["|thread.shared('float', 4);|", /takes a type in quotes/],
    ['|thread.atomicXor(z, 0, 1);|', /works on integers, not on f32/],
    ['|const f = async () => 1;|', /cannot be async/],
  ])('refuses %s', (marked, advice) => {
    const error = refusalOf(marked.replaceAll('|', ''));
    expect(error).toMatchObject({
      code: 'OL_ERRC_COMPILE_FAILURE',
      origin: 'validation',
      message: expect.stringMatching(advice),
    });
    expect(error.message).toContain(`\`${marked.split('|')[1]}\``);
  });

  it.each([
    ['doubles 28 times', 28, (inner) => `{ a: ${inner}, b: ${inner} }`],
    ['is 2,000 deep', 2000, (inner) => `[${inner}]`],
  ])('refuses a record that %s', (_, count, around) => {
    const lines = Array.from({ length: count }, (_, n) => `const r${n + 1} = ${around(`r${n}`)};`);
    expect(refusalOf(`const r0 = x[0]; ${lines.join(' ')}`).message).toMatch(/limit of 4096 members and 64 levels/);
  });

  it('quotes the offending part of a very long statement', () => {
    expect(refusalOf(`${'y[0]++, '.repeat(60)} y[1] = missing, y[2] = 0;`).message).toContain('`y[1] = missing`');
  });

  const around = (open, inner, close) => (count) => `${open.repeat(count)}${inner}${close.repeat(count)}`;
  const chainOfHelpers = (count) =>
    Array.from({ length: count }, (_, i) => `function f${i}(a) { return ${i ? `f${i - 1}(a)` : 'a'}; }`).join('') +
    `z[0] = f${count - 1}(x[0]);`;
  const nestings = {
    terms: (count) => `z[0] = ${around('x[0] + ', '1', '')(count)};`,
    parentheses: (count) => `z[0] = ${around('(', '1', ')')(count)};`,
    signs: (count) => `z[0] = ${around('- ', 'x[0]', '')(count)};`,
    indices: (count) => `z[0] = ${around('x[', '0', ']')(count)};`,
    'else ifs': around('if (x[0] > 1) z[0] = 1; else ', 'z[0] = 2;', ''),
    loops: around('while (z[0] > 1) {', 'z[0]--;', '}'),
    'arguments of Math.max': (count) => `z[0] = Math.max(${'x[0], '.repeat(count)} 1);`,
    'computed cases': (count) => `switch (x[0]) { ${'case x[1]: '.repeat(count)} z[0] = 1; }`,
    helpers: chainOfHelpers,
  };

  it.each(Object.keys(nestings))('takes 50 nested %s, and refuses 300 and 1,000', (kind) => {
    for (const count of [300, 1000]) {
      expect(refusalOf(nestings[kind](count))).toMatchObject({
        code: 'OL_ERRC_COMPILE_FAILURE',
        message: expect.stringMatching(/nested too deeply.*256 levels.*split/),
      });
    }
    expect(refusalOf(nestings[kind](50))).toBeUndefined();
  });

  it.each([
    ['terms', nestings.terms(20_000)],
    ['fields', `z[0] = x${'.a'.repeat(20_000)};`],
    ['helpers', chainOfHelpers(5000)],
  ])('refuses more %s than the stack could hold', (_, body) => {
    expect(refusalOf(body).message).toMatch(/nested too deeply/);
  });

  it('refuses what is not a list of types and a function with a source', () => {
    expect(() => kernel(['float'] as never, () => {})).toThrow(refused(/params\[0\] is 'float'/));
    expect(() => kernel([], 'x' as never)).toThrow(refused(/give a function/));
    expect(() => kernel([], (() => {}).bind(null))).toThrow(refused(/bound or native/));
    expect(() => kernelOf([], 'class {}')).toThrow(refused(/a class/));
    expect(() => kernelOf(['f32'], '(thread, a, b) => {}')).toThrow(
      refused(/takes 2 parameters after thread, but params lists 1/),
    );
    expect(() => kernel([input(input('f32'))], () => {})).toThrow(
      refused(/params\[0\].*has no length; store an index/),
    );
  });
});

describe('uses', () => {
  const withValue = (value) => () => kernel([output('f32')], (_, out) => (out[0] = value(1)), { uses: () => [value] });
  const loop: Record<string, unknown> = {};
  loop.inner = { loop };
  const doubled = Array.from({ length: 40 }).reduce((inner) => ({ a: inner, b: inner }), {});
  const recursive = helper((n: number) => (n > 0 ? recursive(n - 1) : 0), { uses: () => [recursive] });
  const table = [1, 2];

  it.each([
    ['nothing', undefined, /value is undefined when the kernel is defined/],
    ['an instance', { cache: new Map() }, /value.cache is an instance of Map; uses takes/],
    ['a cycle', loop, /value.inner.loop contains itself/],
    ['2^40 members', doubled, /limit of 4096 members/],
    ['a long table', new Uint8Array(65537), /65537 elements.*limit is 65536; pass it as an input/],
    ['a bound function', ((n) => n).bind(null), /value is a class, or a bound or native function/],
    ['recursion', recursive, /no recursion/],
    [
      'a plain function that needs uses',
      (n) => table[n],
      /table is captured from outside the helper.*helper\(\.\.\., { uses: \(\) => \[table\] }\)/,
    ],
    ['a short list', helper((n) => table[n] + loop, { uses: () => [table] }), /uses: \(\) => \[table, loop\]/],
    ['a write to a table', helper((n) => table[n]++, { uses: () => [table] }), /table from uses, which is read-only/],
    ['a list that is computed', helper((n) => n, { uses: () => [...table] }), /uses must list each name in brackets/],
  ])('refuses %s', (_, value, message) => expect(withValue(value)).toThrow(refused(message)));

  it('refuses options that are not a function that lists', () => {
    expect(() => kernel([], () => {}, { uses: [1] as never })).toThrow(
      refused(/give a function that returns the list/),
    );
    expect(() => helper(() => {}, { use: () => [] } as never)).toThrow(refused(/helper\(\) has no option 'use'/));
    expect(() => helper(1 as never)).toThrow(refused(/helper\(\) got 1/));
  });
});
