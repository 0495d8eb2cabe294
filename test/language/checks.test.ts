// A kernel gives JavaScript's answer or an error, and damages no memory.
import { execFileSync } from 'node:child_process';
import { realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { compile, compileImage, getDevice, inout, input, kernel, offload, output, struct } from '../../lib';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { evaluate, runScript, scratchFolder, succeeded } from '../support/child';
import { rejectionOf } from '../support/errors';
import { expectSameAsJavaScript, kernelOf } from './support';

const folder = scratchFolder();
const failureOf = async (promise) => (await rejectionOf(promise)).message as string;
const ptxOf = async (each) => Buffer.from(await each.compileImage({ target: 'sm_90', format: 'ptx' })).toString();

describe('a bad index', () => {
  it('rejects with the index, the length, the thread and the line, and changes no memory', async () => {
    const line = Number(/:(\d+):\d+\)?\n/.exec(new Error().stack)[1]);
    const fill = kernel([inout('i32')], (thread, y) => {
      y[thread.globalId.x] = 7;
    });
    using whole = getDevice().zeros('i32', 2048);
    const message = await failureOf(offload(fill, [whole.subarray(0, 100)], { threads: 101 }));
    expect(message).toContain(
      `kernel ${__filename}:${line + 1}, thread (100, 0, 0) of group (0, 0, 0) at \`y[thread.globalId.x] = 7;\` in ` +
        `${__filename}:${line + 2}: index 100 is out of range for y, whose length is 100`,
    );
    expect(await failureOf(offload(fill, [whole.subarray(0, 100)], { threads: 2000 }))).toMatch(/index \d+ is out/);
    expect(whole.read().subarray(100).some(Boolean)).toBe(false);
    await offload(fill, [whole], { threads: 2048 });
    expect(whole.read().every((value) => value === 7)).toBe(true);
    expect(await failureOf(offload(fill, [1 as never], { threads: 1 }))).toMatch(
      `${__filename}:${line + 1}: parameter y`,
    );
  });

  it.each(['nvidia', 'amd'])(
    "of each kind is named on %s's driver, though other threads wait for the thread",
    (vendor) => {
      const script = `
      const { inout, kernel, offload } = require('llvm-offload');
      const faulty = kernel(['i32', 'f64', 'i32', inout('f32')], (thread, which, at, zero, a) => {
        const tile = thread.shared('f32', 64), t = thread.localId.x;
        if (t === 3 && which === 0) tile[0] = a[at];
        if (t === 3 && which === 1) a[t % zero] = 1;
        if (t === 3 && which === 2) a[t * at] = 1;
        if (t === 3 && which === 3) a[t / 2] = 1;
        if (t === 3 && which === 4) thread.atomicAdd(tile, zero - 1, 1);
        if (t === 3 && which === 5) throw new RangeError('100% wrong');
        thread.barrier();
        tile[t] = thread.shuffle(t, 3);
      });
      const messages = [];
      for (const [which, at] of [[0, 4], [0, 0.1], [0, NaN], [1, 0], [2, 2 ** 40], [3, 0], [4, 0], [5, 0], [0, 3]]) {
        const outcome = offload(faulty, [which, at, 0, new Float32Array(4)], { threads: 64, groupSize: 64 });
        messages.push(await outcome.then(() => 'fine', ({ message }) => /thread .3, 0, 0.*\`(?: in .*?)?: (.*)/.exec(message)[1]));
      }
      return messages;`;
      expect(evaluate(script, { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: vendor } })).toEqual([
        'index 4 is out of range for a, whose length is 4',
        'index 0.1 is out of range for a, whose length is 4',
        'index NaN is out of range for a, whose length is 4',
        'index NaN is out of range: it comes from a division by 0',
        `index ${3 * 2 ** 40} is out of range for a, whose length is 4`,
        'index 1.5 is out of range for a, whose length is 4',
        'index -1 is out of range for tile, whose length is 64',
        '100% wrong',
        'fine',
      ]);
    },
  );
});

describe('a check', () => {
  const countChecks = (body: string, options = {}) =>
    kernel(
      [inout('f32')],
      new Function('thread', 'a', `let i = thread.globalId.x; ${body}`) as never,
      options,
    ).source.split('_INTEGER_INDEX},').length - 1;

  it.each([
    ['if (i < a.length) a[i] = 1;', 0],
    ['if (i >= a.length) return; a[i] = 1;', 0],
    ['for (; i < a.length; i += 64) a[i] = 1;', 0],
    ["const own = thread.array('f32', 16); for (let k = 0; k < 4; k++) own[k * 4 + (i & 3)]++;", 0],
    ['if (i <= a.length) a[i] = 1;', 1],
    ['if (i < a.length && i++) a[i] = 1;', 1],
    ['if (i < a.length) while (a.length > 1) { a[i] = 1; i++; }', 1],
    ['const next = () => i++; if (i < a.length) next(), a[i] = 1;', 1],
    ['if (--i < a.length) a[i] = 1;', 1],
  ])('is left out where a guard proves it: %s has %i', (body, count) => expect(countChecks(body)).toBe(count));

  it('is left out for a declared group size, which the kernel then insists on', async () => {
    const body = "thread.shared('f32', 64)[thread.localId.x] = 1;";
    expect([countChecks(body), countChecks(body, { groupSize: 64 })]).toEqual([1, 0]);
    const declared = kernel([], (thread) => void (thread.shared('f32', 64)[thread.localId.x] = 1), { groupSize: 64 });
    const { program } = await declared.compile(getDevice());
    const bare = offload(program.kernel(declared.name, declared.params), [], { groups: 1, groupSize: 128 });
    expect(await failureOf(bare)).toContain('declares a groupSize of [64, 1, 1]');
  });

  const saxpy = (thread, width, x, y) => {
    const i = thread.globalId.x;
    if (i < y.length) y[i] += width * x[i];
  };
  const stencil = (thread, width, x, y) => {
    const i = thread.globalId.y * width + thread.globalId.x;
    y[i] = 0.2 * (x[i] + x[i - 1] + x[i + 1] + x[i - width] + x[i + width]);
  };

  it.each([saxpy, stencil])('adds no load and no stack frame on sm_90, and unchecked has none: %p', async (fn) => {
    const [checked, unchecked] = await Promise.all(
      [false, true].map((off) => ptxOf(kernel(['i32', input('f32'), inout('f32')], fn, { unchecked: off }))),
    );
    const loadsIn = (ptx: string) => /^\.visible \.entry[^]*?^}/m.exec(ptx)[0].match(/\bld\.(?!param)/g).length;
    expect(loadsIn(checked)).toBe(loadsIn(unchecked));
    expect(checked).not.toMatch(/\.local|\.f64/);
    expect([checked, unchecked].map((ptx) => ptx.includes('__offload_reports'))).toEqual([true, false]);
  });

  it.each(['gfx90a', 'gfx1100'])('leaves a kernel its own stack size on %s', async (target) => {
    const inC = `#include <assert.h>\n#include <gpuintrin.h>
      __gpu_kernel void k(int *x) { volatile int own[8192]; assert(*x >= 0); own[*x] = 1; *x = own[x[1]]; }`;
    const largest = kernelOf(
      [inout('i32')],
      "(t, x) => { const own = t.array('u8', 131000); own[x[0]] = 1; x[0] = own[x[1]]; }",
    );
    for (const image of await Promise.all([compileImage(inC, { target }), largest.compileImage({ target })])) {
      writeFileSync(join(folder, 'image'), image);
      const readelf = join(dirname(realpathSync(findTool('opt'))), 'llvm-readelf');
      const notes = execFileSync(readelf, ['--notes', join(folder, 'image')], { encoding: 'utf8' });
      expect(notes).toMatch(/uses_dynamic_stack: false/);
      expect(Number(/private_segment_fixed_size: (\d+)/.exec(notes)[1])).toBeGreaterThanOrEqual(32768);
    }
  });
});

describe('there is no silent difference', () => {
  it('in helpers that return a constant, in large integers, or in clamped arrays', async () => {
    const text = `(thread, n, big, out, pixels, bytes) => {
      const fail = () => { out[0]++; return NaN; }, put = (i, v) => (out[i] = v);
      out[1] = fail() + fail();
      out[3] = put(2, 1.5);
      const least = n[0] * 4294967296, product = n[1] * n[1];
      out[4] = (least / -1) | 0;
      out[5] = product % 1000000007;
      out[6] = (product + 1) >>> 0;
      const a = big[0];
      big[1] = (a * a) % 1000003n;
      big[2] = (a * a) >> 64n;
      let hash = a;
      for (let k = 0; k < 5; k++) { hash *= 0xbf58476d1ce4e5b9n * a; hash &= 0xffffffffffffffffn; hash ^= hash >> 31n; }
      big[3] = hash * a * a;
      const brighten = (p) => { for (let i = 0; i < p.length; i++) p[i] = p[i] * 1.5 - 20; };
      brighten(pixels), brighten(bytes);
    }`;
    const params = [input('i32'), inout('u64'), output('f64'), inout('u8'), inout('u8')];
    const [, big, out, pixels] = await expectSameAsJavaScript(params, text, () => [
      Int32Array.of(-(2 ** 31), 2 ** 31 - 1),
      BigUint64Array.of(2n ** 64n - 1n, 0n, 0n, 0n),
      new Float64Array(7),
      Uint8ClampedArray.of(200, 10, 15, 17),
      Uint8Array.of(200, 10),
    ]);
    expect([big[1], out[0], out[2], pixels[0], pixels[1]]).toEqual([301656n, 2, 1.5, 255, 0]);
  });

  it('in a clamped array on the device, in a view of one, or behind a pointer in a struct', async () => {
    const brighten = kernelOf(
      [inout('u8'), struct({ pixels: inout('u8') })],
      '(thread, p, { pixels }) => { for (let i = 0; i < p.length; i++) p[i] = p[i] * 1.5 - 20, pixels[i] += 100; }',
    );
    using onDevice = getDevice().from(Uint8ClampedArray.of(200, 200, 10));
    const pixels = Uint8ClampedArray.of(200, 10);
    await offload(brighten, [onDevice.subarray(1), { pixels }]);
    expect([...onDevice.read(), ...pixels]).toEqual([200, 255, 0, 255, 110]);
  });

  it('but a failure, where an integer outgrows what holds it', async () => {
    const grow = kernel(['u64', 'u32', inout('f64')], (_, a, n, out) => {
      out[0] = Number(a * a * a);
      out[n * n - (n * n - 1)] = 1;
    });
    expect(await failureOf(offload(grow, [2n ** 63n, 1, new Float64Array(2)]))).toMatch(/has passed 128 bits.*asUintN/);
    expect(await failureOf(offload(grow, [1n, 4e9, new Float64Array(2)]))).toContain('has passed 2^53');
  });
});

describe('a reference to a struct', () => {
  const Item = struct({ key: 'i32', at: struct({ x: 'i32' }) });
  const define = (body: string) => kernelOf([inout(Item), inout(Item), 'i32'], `(thread, s, other, i) => { ${body} }`);
  const SORT = `for (let k = 1; k < s.length; k++) {
    const kept = KEEP; let j = k;
    for (; j > 0 && s[j - 1].key > kept.key; j--) s[j] = s[j - 1];
    s[j] = kept;
  }`;

  it.each([
    SORT.replace('KEEP', 's[k]'),
    'const kept = s[0]; s[0] = s[1]; s[1] = kept;',
    'var pair = [s[1], s[0]]; s[0] = pair[0]; s[1] = pair[1];',
    'const { at } = s[i]; s[0] = s[1]; other[0].key = at.x;',
    'const p = s[0]; for (let k = 0; k < i; k++) { other[k].key = p.key; s[k] = { key: k, at: { x: 0 } }; }',
    'const put = () => { s[0] = s[1]; return 1; }; s[i].key = put();',
    'const use = (p) => { s[0] = s[1]; return p.key; }; other[0].key = use(s[0]);',
    'const first = () => ({ p: s[0] }); const { p } = first(); s[i] = s[1]; other[0].key = p.key;',
  ])('is refused if its place may have been replaced: %s', (body) => {
    expect(() => define(body)).toThrow(/may have been given another struct.*\{ \.\.\.array\[i\] \}/);
  });

  it.each(['s[0] = s[1]; s[i].key++;', 'other[0] = { ...s[0] }; s[0].at.x++;'])(
    'is refused if it is changed while JavaScript has it in two places: %s',
    (body) => expect(() => define(body)).toThrow(/in two places; store a copy/),
  );

  it('works as a copy, in an exchange, and on the ways that replace nothing', async () => {
    const s = Int32Array.of(3, 30, 2, 20, 1, 10);
    const body = `const p = s[i];
      if (p.key < 0) { s[i] = s[0]; return; }
      p.key++;
      [s[i], s[1]] = [s[1], s[i]];
      s[i].key += 10;
      ${SORT.replace('KEEP', '{ key: s[k].key, at: { ...s[k].at } }')}`;
    await offload(define(body), [s, null, 0]);
    expect([...s]).toEqual([1, 10, 4, 30, 12, 20]);
  });

  it.each([
    's[i].key;',
    'const [a, b, , , , c] = s;',
    'const key = () => s[i].key; other[0].key = (key() % (i - 5)) | 0;',
  ])('fails out of range, as JavaScript throws, though its value is not needed: %s', async (body) => {
    const outcome = offload(define(body), [new Int32Array(4), new Int32Array(4), 5]);
    expect(await failureOf(outcome)).toMatch(/index 5 is out of range for .*, whose length is 2/);
  });

  it('fails the launch if two arguments turn out to be one array', async () => {
    const move = define('const p = s[0]; other[0] = { key: 5, at: { x: 0 } }; other[1].key = p.key;');
    const [s, other] = [Int32Array.of(1, 0, 0, 0), new Int32Array(4)];
    await offload(move, [s, other, 0]);
    expect([...other]).toEqual([5, 0, 1, 0]);
    expect(await failureOf(offload(move, [s, s, 0]))).toContain('args[0] and args[1] overlap');
  });
});

it('a declared struct that differs from C only in its alignment is shown with its layout', async () => {
  using program = await compile(
    getDevice(),
    '#include <gpuintrin.h>\nstruct __attribute__((aligned(16))) P { float x, y, z; };\n__gpu_kernel void k(struct P *p) {}',
  );
  expect(() => program.kernel('k', [inout(struct({ x: 'f32', y: 'f32', z: 'f32' }))])).toThrow(
    /12 bytes, aligned to 4.*16 bytes, aligned to 16/,
  );
});

it('an image that release 0.1.0 made of a kernel runs with its params of today, and is told no false length', () => {
  const script = `
    const { getDevice, inout, input, kernel, local, offload, struct } = require('llvm-offload');
    const { name, params } = kernel(['f32', input('f32'), inout('u8'), struct({ p: inout('u8') }), local('f32')], (t, a, x, y, s, l) => {
      const i = t.globalId.x;
      if (i < y.length) { l[i] = a * x[i]; y[i] = l[i]; s.p[i] = y.length + s.p.length; }
    });
    const program = getDevice().loadProgram(require('node:fs').readFileSync('test/language/released.ptx'));
    const [y, p] = [new Uint8ClampedArray(2), new Uint8ClampedArray(3)];
    await offload(program.kernel(name, params), [2, Float32Array.of(1, 100), y, { p }, 2], { threads: 2 });
    return [...y, ...p];`;
  const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'nvidia' };
  expect(evaluate(script, { env })).toEqual([2, 200, 5, 5, 0]);
});

it('a pointer to halves takes no array of another type', async () => {
  const source = '#include <cuda_fp16.h>\nextern "C" __global__ void k(const __half *x, _Float16 *y) {}';
  using program = await compile(getDevice(), source, { language: 'cuda' });
  const launch = (x, y) => offload(program.kernel('k'), [x, y], { threads: 1 });
  expect(await failureOf(launch(new Float32Array(2), null))).toMatch(/parameter x .* of f16.*got Float32Array/);
  expect(await failureOf(launch(null, new Float64Array(2)))).toMatch(/parameter y .* of f16.*got Float64Array/);
  await launch(new Uint16Array(2), new Uint16Array(2));
});

it("prints 51,200 lines on NVIDIA's driver, and says how many of more are lost", () => {
  const script = `
    const { kernel, offload } = require('llvm-offload');
    const print = kernel(['u32'], (thread, round) => console.log(round, 'is the round of this line, from thread', thread.globalId.x));
    await offload(print, [0], { threads: 51200 });
    await offload(print, [1], { threads: 204800 });`;
  const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'nvidia' };
  const { stdout, stderr } = succeeded(runScript(script, { env }));
  const lost = Number(/(\d+) calls of printf were lost/.exec(stderr)[1]);
  expect([stdout.match(/^0 is/gm).length, stdout.match(/^1 is/gm).length + lost]).toEqual([51200, 204800]);
});
