// What the translator takes for granted when it leaves a check out, or keeps a value, must also hold on a GPU.
import { inout, input, offload, struct } from '../../lib';
import { expectSameAsJavaScript, kernelOf } from './support';

const Pair = struct({ x: 'i32', k: 'i32' });

async function ptxOf(params, text: string) {
  const image = await kernelOf(params, text).compileImage({ target: 'sm_90', format: 'ptx' });
  return /^\.visible \.entry[^]*?^}/m.exec(Buffer.from(image).toString())[0];
}

it('keeps what a missing lane gives within the bounds of what is shuffled', async () => {
  const shuffling = kernelOf(
    [inout('i32')],
    `(t, out) => {
      const index = t.shuffleXor(t.laneId + 1e9, 16) - 1e9;
      if (index < out.length) out[index] = 7;
    }`,
  );
  const out = new Int32Array(32);
  await offload(shuffling, [out], { threads: 16, groupSize: 16 });
  expect(out).toContain(7);
});

it('keeps a loop that may never end, since its test stands for a check', async () => {
  const ptx = await ptxOf(
    [inout('i32'), 'u32', 'u32'],
    '(t, out, n, m) => { let i = n; while (i >= out.length) i = m; out[i] = 1; }',
  );
  expect(ptx).toMatch(/^(\$\w+):[^]*\bbra(\.uni)?\s+\1;/m);
});

it('takes any byte but 0 in a bool for true', async () => {
  const reading = kernelOf(
    [input(struct({ on: 'bool' })), inout('i32')],
    '(t, flags, out) => { out[t.globalId.x] = +flags[t.globalId.x].on; }',
  );
  const out = new Int32Array(4);
  await offload(reading, [Uint8Array.of(0, 1, 2, 255), out], { threads: 4 });
  expect([...out]).toEqual([0, 1, 1, 1]);
});

it.each([
  [inout('i32'), 'a[0]'],
  [inout(Pair), 'a[0].x'],
])(
  'reads again after a store into an array of another type, which may be the same memory (%#)',
  async (type, place) => {
    const text = `(t, a, floats, out) => { ${place} = 1; floats[0] = 1; out[0] = ${place}; }`;
    expect(await ptxOf([type, inout('f32'), inout('i32')], text)).toMatch(/\bld\.global/);
  },
);

it('gives undefined where a logical assignment leaves another out, and the old value of a var', () =>
  expectSameAsJavaScript(
    [inout('f64'), 'i32'],
    `(t, out, n) => {
      let x, y, a = n, b = 0;
      a ||= (x = 5);
      out[2] &&= (y = 6);
      out[0] = x;
      out[1] = y;
      for (let k = 3; k < 6; k++) { var [now, before] = [k, now]; out[k] = before; }
    }`,
    () => [new Float64Array(6), 1],
  ));

it('checks an integer that only isNaN looks at', () =>
  expect(
    offload(kernelOf([inout('i32')], '(t, out) => { out[0] = +isNaN(out[99]); }'), [new Int32Array(1)]),
  ).rejects.toThrow('index 99 is out of range'));

it.each([
  ['switch (n) { case 0: const a = out; break; case 1: a[1] = 2; }', 'a is declared in another case'],
  ['for (let i = 0, f = () => i; i < 4; i++) out[i] = f();', 'a function in the head of a loop cannot use i'],
  [
    "for (let last = t.array('i32', 1), k = 0; k < 4; k++) { const next = t.array('i32', 1); next[0] = last[0] + 1; last = next; }",
    'last would outlive this private array',
  ],
  ['[s[0], s[s[0].k]] = [s[s[0].k], s[0]]; s[0].x = 9;', 'in two places'],
  ["[s[0], s[s[0]['k']]] = [s[s[0]['k']], s[0]]; s[1].x = 9;", 'in two places'],
  ['const zero = { x: 0, k: 0 }; s[0] = zero; s[1] = zero; s[0].x++;', 'in two places'],
  ['s[0] = given[0]; s[0].x++;', 'in two places'],
  ['let best; if (n) best = 1; console.log(best);', 'not always a number'],
  ["t.atomicAdd(n > 0 ? t.array('i32', 4) : out, 0, 1);", 'does not work on a private array'],
])('refuses %s', (body, message) => {
  expect(() =>
    kernelOf([inout('i32'), inout(Pair), 'i32', input(Pair)], `(t, out, s, n, given) => { ${body} }`),
  ).toThrow(message);
});

it("takes a function in a loop's head that uses only what never changes", () =>
  expectSameAsJavaScript(
    [inout('i32'), 'i32'],
    '(t, out, n) => { for (let scale = n, f = (v) => v * scale, i = 0; i < 4; i++) out[i] = f(i); }',
    () => [new Int32Array(4), 3],
  ));

it('changes the copies of a record and of an input apart', async () => {
  const copying = kernelOf(
    [input(Pair), inout(Pair)],
    '(t, given, s) => { const one = { x: 1, k: 1 }; s[0] = { ...one }; s[1] = { ...given[0] }; s[0].x++; s[1].k += one.x; }',
  );
  const out = new Int32Array(4);
  await offload(copying, [Int32Array.of(5, 6), out]);
  expect([...out]).toEqual([2, 1, 5, 7]);
});

it('chooses among many structs', async () => {
  const choices = Array.from({ length: 60 }, (_, index) => `s[${index}]`);
  const choosing = kernelOf([input(Pair), inout('i32')], `(t, s, out) => { out[0] = [${choices}][out[0]].k; }`);
  const out = Int32Array.of(41);
  await offload(choosing, [Int32Array.from({ length: 120 }, (_, index) => index), out]);
  expect(out[0]).toBe(83);
});
