import { format } from 'node:util';
import fc from 'fast-check';
import { array, helper, inout, input, kernel, local, offload, output, pack, struct, unpack } from '../../lib';
import { readImage } from '../../lib/image';
import { runScript, succeeded } from '../support/child';
import { expectSameAsJavaScript, kernelOf } from './support';

const refused = (text: RegExp) =>
  expect.objectContaining({ name: 'OffloadError', message: expect.stringMatching(text) });

describe('uses', () => {
  it('takes every kind of value, and reads each once, when the kernel is defined', async () => {
    let scale = 2;
    const { sqrt } = Math;
    const [flag, big, type, weights] = [true, -(2n ** 70n), 'u8' as const, Float32Array.of(0.1, 0.5)];
    const [longs, rows] = [
      BigInt64Array.of(-1n, 5n),
      [
        [1, 2],
        [3, 2 ** 32 - 1],
      ],
    ];
    const scaled = helper((value: number, unit: string) => value * (unit === 'mm' ? 1000 : scale), {
      uses: () => [scale],
    });
    const settings = { inner: { offset: 7, scaled } };
    const reader = kernel(
      [output('f64')],
      (thread, out) => {
        const bytes = thread.array(type, settings.inner.offset);
        bytes[0] = 257;
        const [first] = rows[0];
        out[0] = scaled(3, 'mm') + settings.inner.scaled(3, 'm') + scale;
        out[1] = flag ? Number(big + longs[thread.globalId.x]) + bytes[0] : 0;
        out[2] = weights[thread.globalId.x] + 0;
        out[3] = sqrt(out.length) + first + bytes.length + bytes[0] + rows[1][1];
      },
      { uses: () => [scale, sqrt, flag, big, type, weights, longs, rows, scaled, settings] },
    );
    [scale, weights[0], settings.inner.offset] = [100, 100, 100];
    const out = new Float64Array(4);
    await offload(reader, [out], { threads: 1, groupSize: 1 });
    expect([...out]).toEqual([3008, -(2 ** 70), Math.fround(0.1), 2 + 1 + 7 + 1 + 2 ** 32 - 1]);
    expect(scaled(3, 'm')).toBe(300);
  });
});

describe('records, tuples and private arrays', () => {
  it('behave as JavaScript objects do', () =>
    expectSameAsJavaScript(
      [inout('f64'), inout('i64')],
      `(thread, x, big) => {
        const shift = ({ by = 1, at: [a, , c = 9] }) => ({ sum: a + c + by, rest: { data: x, big: big[0] } });
        let state = { count: 0, last: [0, 0] };
        const push = (value) => { state = { count: state.count + 1, last: [state.last[1], value] }; };
        const before = state;
        for (let k = 0; k < 3; k++) push(x[k]);
        let chosen;
        if (x[0] > 0) chosen = shift({ at: [1, 2] });
        else chosen = shift({ at: [x[0], 2, 3], by: 0.5 });
        const { sum, rest: { data, big: first } } = chosen;
        [data[0], data[1], big[1]] = [data[1], data[0], first + 1n];
        const all = [...state.last, sum, before.count];
        for (let k = 1; k <= all.length; k++) x[2 + k] = all[k - 1];
      }`,
      () => [Float64Array.of(1, 2, 3, 0, 0, 0, 0), BigInt64Array.of(5n, 0n)],
    ));

  const Body = struct({ at: struct({ x: 'f32', y: 'f16' }), id: 'u64', taps: array('i16', 2), alive: 'bool' });
  const body = (n: number) => ({ at: { x: n, y: n + 0.5 }, id: BigInt(n), taps: [n, 0 - n], alive: n % 2 === 1 });
  const mover = kernel(
    [input(Body), inout(Body), local('bf16'), 'f16', 'bf16'],
    (thread, from, to, scratch, half, brain) => {
      const [shared, own] = [thread.shared(Body, 3), thread.array(Body, 2)];
      const _untouched = thread.shared('f32', 8);
      [to[0], to[1]] = [to[1], to[0]];
      to[2] = shared[2];
      own[1] = shared[0] = from[0];
      to[3] = { ...own[1], at: { y: half, x: brain + scratch[1] } };
      to[4].at = { x: to[4].at.y, y: to[4].at.x };
      to[4].taps = [to[4].taps[1], to[4].taps[0]];
      let [now, next] = [thread.array('i32', 2), thread.array('i32', 2)];
      for (let round = 0; round < 3; round++) {
        const fresh = thread.array('i32', 2);
        next[0] = now[0] + ++fresh[round & 1];
        [now, next] = [next, now];
      }
      to[4].id = thread.shuffle(BigInt(now[0]) << 40n, 0);
    },
    { uses: () => [Body] },
  );

  it('copy structs whole, and start as zeros each time', async () => {
    const to = pack(Body, [0, 1, 2, 3, 4].map(body));
    await offload(mover, [pack(Body, [body(7)]), to, 2, 2049, 259]);
    expect(unpack(Body, to)).toEqual([
      body(1),
      body(0),
      { at: { x: 0, y: 0 }, id: 0n, taps: [0, 0], alive: false },
      { ...body(7), at: { x: 260, y: 2048 } },
      { ...body(4), at: { x: 4.5, y: 4 }, id: 3n << 40n, taps: [-4, 4] },
    ]);
  });

  it.each(['sm_90', 'gfx90a'])('compile for %s', async (target) => {
    expect(readImage(await mover.compileImage({ target })).kernels).toHaveLength(1);
  });

  it.each(['{ x: 1 }', '{ x: 1, y: 2, z: 3 }', '[1, 2]', '1'])('refuse to store %s as a struct of x and y', (value) => {
    expect(() => kernelOf([inout(Body)], `(thread, to) => { to[0].at = ${value}; }`)).toThrow(
      refused(/cannot be stored as a struct\({ x: f32, y: f16 }\)/),
    );
  });
});

it('runs a kernel that never touches its shared array', async () => {
  const out = new Float32Array(1);
  await offload(kernelOf([output('f32')], "(thread, out) => { const tile = thread.shared('f32', 8); out[0] = 1; }"), [
    out,
  ]);
  expect(out[0]).toBe(1);
});

it('rounds a double to a half once', async () => {
  const [f16, bf16] = [new Uint16Array(4), new Uint16Array(4)];
  const round = kernelOf(
    [input('f64'), output('f16'), output('bf16')],
    '(thread, x, a, b) => { const i = thread.localId.x; a[i] = b[i] = x[i]; }',
  );
  await offload(round, [Float64Array.of(2049 + 1e-9, 257 + 1e-9, 2051 - 1e-9, 1e300), f16, bf16], {
    groups: 1,
    groupSize: 4,
  });
  expect([...unpack('f16', f16), ...unpack('bf16', bf16)]).toEqual([
    2050,
    257,
    2050,
    Infinity,
    2048,
    258,
    2048,
    Infinity,
  ]);
});

it('prints text as it is, and each number as JavaScript does', () => {
  const edges = [
    0,
    -0,
    NaN,
    -Infinity,
    0.1,
    1e21,
    1e-7,
    1e-6,
    123e18,
    1e23,
    5e-324,
    1e-323,
    2 ** 53,
    2 ** -1022,
    2 ** 1000,
    Number.MAX_VALUE,
  ];
  const numbers = [
    ...edges,
    ...fc.sample(fc.noBias(fc.double()), { seed: 1, numRuns: 150 }),
    ...fc.sample(fc.noBias(fc.float()), { seed: 2, numRuns: 150 }),
  ];
  const { stdout } = succeeded(
    runScript(String.raw`
      const { input, kernel, offload } = require('llvm-offload');
      const printer = kernel([input('f64')], (thread, x) => {
        console.log('100%d "größe" \\n ??/', x.length > 0, -(2n ** 100n), [1, { a: false }], ${'`${x[4]}!`'});
        console.log();
        for (let i = 0; i < x.length; i++) console.log(x[i]);
      });
      await offload(printer, [Float64Array.of(${numbers.map((value) => format(value))})]);`),
  );
  expect(stdout.split('\n')).toEqual([
    `100%d "größe" \\n ??/ true ${-(2n ** 100n)} [ 1, { a: false } ] 0.1!`,
    '',
    ...numbers.map((value) => format(value)),
    '',
  ]);
});

it('says whether a kernel reads which thread it is', () => {
  const texts = ['(t) => t.groupSize.x + t.numGroups.x', '({ globalId }) => globalId.y', '(t) => ((u) => u.laneId)(t)'];
  expect(texts.map((text) => kernelOf([], text).readsPosition)).toEqual([false, true, true]);
});
