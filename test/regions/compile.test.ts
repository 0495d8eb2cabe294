import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileOpenMP, getDevice, getDevices } from '../../lib';
import * as omp from '../../lib/openmp';
import { evaluate, runScript, scratchFolder, succeeded } from '../support/child';
import { rejectionOf, thrownBy } from '../support/errors';
import { writeFile } from '../toolchain/support';
import { describeOnEmulator, describeWithHostPlugin, HOST_PLUGIN_RUNS } from './support';

const fixture = (name) => pathToFileURL(join(__dirname, 'fixtures', name));
const SOURCE = fixture('regions.c');
const lineOf = (text) =>
  readFileSync(SOURCE, 'utf8')
    .split('\n')
    .findIndex((line) => line.includes(text)) + 1;
const counting = (length) => Int32Array.from({ length }, (_, index) => index);
const folder = scratchFolder();

/** The fixture's functions by name, once a `beforeAll` has compiled it. */
function functionsOn(device: () => number) {
  const functions = {} as Record<string, ReturnType<Awaited<ReturnType<typeof compileOpenMP>>['function']>>;
  beforeAll(async () => {
    const library = await compileOpenMP(SOURCE, { device: device() });
    for (const name of library.functionNames)
      Object.defineProperty(functions, name, { get: () => library.function(name) });
  });
  return functions;
}

function testConstructs(device: () => number) {
  const c = functionsOn(device);

  it('maps typed arrays', () => {
    const y = Float32Array.of(10, 20, 30);
    expect(c.axpy(3, 2, Float32Array.of(1, 2, 3), y)).toBeUndefined();
    expect([...y]).toEqual([12, 24, 36]);
  });

  it('copies both ways when one array is mapped `to` and `from`', () => {
    const values = Int32Array.of(1, 2, 3);
    c.double_into(3, values, values);
    expect([...values]).toEqual([2, 4, 6]);
    c.double_from(3, values, values);
    expect([...values]).toEqual([4, 8, 12]);
    c.sum_into(3, values, values.subarray(2));
    expect([...values, omp.isPresent(values, device())]).toEqual([4, 8, 24, false]);

    omp.enterData({ to: [values] }, { device: device() });
    c.double_into(3, values.fill(0), values);
    c.double_from(3, values, values);
    expect([...values]).toEqual([0, 0, 0]);
    omp.exitData({ from: [values] }, { device: device() });
    expect([...values]).toEqual([16, 32, 96]);
  });

  it.each([false, true])('fails if the device has no memory for a map (in `target data`: %p)', (inDataRegion) => {
    const kept = Int32Array.of(1);
    omp.enterData({ to: [kept] }, { device: device() });
    expect(() => c.map_scratch(2 ** 50, kept, inDataRegion)).toThrow(`device ${device()} is out of memory`);
    c.map_scratch(64, kept, inDataRegion);
    expect(kept[0]).toBe(1);
    omp.exitData({ from: [kept] }, { device: device() });
    expect(kept[0]).toBe(2);
  });

  it('takes a DeviceArray where the source maps, and where it says is_device_ptr', () => {
    using y = omp.alloc('f32', 3, device());
    omp.memcpy(y, Float32Array.of(10, 20, 30));
    c.axpy(2, 2, Float32Array.of(1, 2), y.subarray(1));
    expect([...y.read()]).toEqual([10, 22, 34]);
    using table = omp.alloc('f64', 6, device());
    c.fill_table(2, 3, table);
    expect([...table.read()]).toEqual([0, 1, 2, 100, 101, 102]);
  });

  it('computes on the copy that JavaScript has mapped', () => {
    const y = Float32Array.of(1, 1);
    omp.enterData({ to: [y] }, { device: device() });
    c.axpy(2, 3, Float32Array.of(1, 2), y);
    expect([...y]).toEqual([1, 1]);
    omp.exitData({ from: [y] }, { device: device() });
    expect([...y]).toEqual([4, 7]);
  });

  it('maps a section that begins far into an array', () => {
    const values = new Int32Array(100_000);
    c.set_last(values.length, values);
    expect(values.slice(-2)).toEqual(Int32Array.of(0, 100_000));
  });

  it('reduces, and keeps the last iteration', () => {
    const values = counting(100_000).fill(7, -1);
    expect(c.summarize(values.length, values)).toEqual({ sum: (99_998n * 99_999n) / 2n + 7n, most: 99_998, last: 7 });
  });

  it('visits each index once under every schedule', () => {
    for (const n of [1, 2, 7, 64]) {
      for (const [teams, chunk] of [
        [1, 1],
        [2, 5],
        [3, 2],
        [9, 100],
      ]) {
        const visits = new Int32Array(n);
        c.visit(n, teams, chunk, visits);
        expect([n, teams, chunk, ...visits]).toEqual([n, teams, chunk, ...Array(n).fill(11111)]);
      }
    }
  });

  it('counts atomically', () => {
    const bins = new Int32Array(4);
    c.histogram(100_000, bins);
    expect([...bins]).toEqual([33_334, 33_333, 33_333, 0]);
  });

  it("keeps a declare target variable apart from the host's", () => {
    expect([c.scale_by(0, 5), c.scale_by(7, 5), c.scale_by(0, 3)]).toEqual([10, 35, 21]);
  });

  it('orders nowait regions by depend, and ends a call only when they are over', async () => {
    const expected = [...counting(4)].reduce((value, index) => (value * 3 + index + 1) % 1000003, 1);
    const values = Array.from({ length: 21 }, () => Int32Array.of(1));
    c.chain(values[0], 4);
    await Promise.all(values.slice(1).map((value) => c.chain.async([value, 4])));
    expect(values.map(([value]) => value)).toEqual(Array(21).fill(expected));
  });

  it('runs on a device, unless the source names the host', () => {
    const host = omp.numDevices();
    const devices = [...counting(HOST_PLUGIN_RUNS ? host : getDevices().length)];
    expect([...devices, host].map((each) => c.runs_on_device(each))).toEqual([...devices.map(() => 1), 0]);
  });
}

/** The host plugin's libraries are the quickest to build. */
const quickDevice = () => (HOST_PLUGIN_RUNS ? omp.numDevices() : getDevices().length) - 1;

(HOST_PLUGIN_RUNS ? it.skip : it)('refuses the host plugin (needs a clang that is too old for it)', async () => {
  const device = omp.numDevices() - 1;
  expect((await rejectionOf(compileOpenMP(SOURCE, { device }))).message).toMatch(/install clang \d+/);
  const runsOnDevice = (await compileOpenMP(SOURCE)).function('runs_on_device');
  expect(() => runsOnDevice(device)).toThrow('install the clang');
});

describeOnEmulator("on the emulator's second device", () => testConstructs(() => omp.deviceNum(getDevices()[1])));
describeWithHostPlugin('on a device of the host plugin', () => testConstructs(() => omp.numDevices() - 1));

describe('a function', () => {
  const device = quickDevice;
  const c = functionsOn(device);
  const floats = (length) => new Float32Array(length);

  it('takes structs and small scalars, and returns pointers', () => {
    expect(c.weigh({ weights: [2, 3], values: Float32Array.of(10, 100) }, true, -5)).toBe(-325);
    using values = omp.alloc('f32', 2, device());
    expect([c.step(values), c.step(null)]).toEqual([values.address + 4n, null]);
  });

  it.each([
    [[1, 2, floats(1)], /axpy: the number of arguments is 4 \(n: i32, a: f32, x: input\(f32\), y: inout\(f32\)\)/],
    [[1.5, 2, floats(1), floats(1)], /parameter n \(i32\) takes a whole number/],
    [[1, 2, new Float64Array(1), floats(1)], /parameter x .* takes a typed array or a DeviceArray of f32, or null/],
    [[1, 2, floats(1), [0]], /parameter y .* and got \[ 0 \]/],
  ])('refuses the arguments %p', async (args, message) => {
    const refusal = { code: 'OL_ERRC_INVALID_ARGUMENT', origin: 'validation', message: expect.stringMatching(message) };
    expect(thrownBy(() => c.axpy(...args))).toMatchObject(refusal);
    expect(await rejectionOf(c.axpy.async(args))).toMatchObject(refusal);
  });

  it("refuses a disposed array, and another device's", () => {
    const array = omp.alloc('f32', 1, device() - 1);
    expect(thrownBy(() => c.step(array)).code).toBe('OL_ERRC_INVALID_DEVICE');
    array.dispose();
    expect(() => c.step(array)).toThrow('has been disposed');
  });

  it("has a C program's stack", async () => {
    expect([c.sum_on_stack(), await c.sum_on_stack.async([])]).toEqual([44_999_850_000, 44_999_850_000]);
  });

  it('says why it cannot be called', () => {
    expect(() => c.count).toThrow('count cannot be called from JavaScript: it takes a variable number of arguments');
    expect(() => c.precise).toThrow('its result is long double');
  });

  it.each([
    [
      'more than an array holds',
      () => c.axpy(5, 1, floats(5), floats(4)),
      'maps 20 bytes from byte 0 of an array argument that has 16',
    ],
    ['a negative length', () => c.axpy(-1, 1, floats(1), floats(1)), 'length is negative'],
    ['null', () => c.axpy(1, 1, null, floats(1)), '4 bytes of a null pointer'],
    ['what is not present', () => c.fetch(2, floats(2)), '8 bytes that must be present are not mapped'],
    ['a typed array as is_device_ptr', () => c.fill_table(1, 1, new Float64Array(1)), 'give a DeviceArray'],
    ['arrays that partly overlap', (x = floats(3)) => c.axpy(2, 1, x.subarray(1), x), 'two arrays that partly overlap'],
    ['on no device', () => c.runs_on_device(99), 'there is no device 99'],
  ])('fails, where C would abort, if it maps %s', (_, call, message) => {
    expect(thrownBy(call)).toMatchObject({ code: 'OFFLOAD_FAIL', message: expect.stringContaining(message) });
  });

  it.each([
    [0, 2],
    [2, 4],
    [3, 6],
  ])('fails if it maps an array whose elements %i to %i are mapped', (start, end) => {
    const y = floats(6);
    omp.enterData({ to: [y.subarray(start, end)] }, { device: device() });
    expect(() => c.axpy(6, 1, floats(6), y)).toThrow(
      `\`target\` at regions.c:${lineOf('for simd')}: it maps 24 bytes of which only a part`,
    );
    omp.exitData({ release: [y.subarray(start, end)] }, { device: device() });
  });

  it('leaves a mapping for later calls', () => {
    const y = Float32Array.of(1);
    c.keep(1, y);
    c.axpy(1, 2, Float32Array.of(3), y);
    expect([y[0], omp.isPresent(y, device())]).toEqual([1, true]);
    c.fetch(1, y);
    expect([y[0], omp.isPresent(y, device())]).toEqual([7, false]);
  });

  it('runs off the event loop, after what it depends on and before its dependents', async () => {
    const flag = new Int32Array(1);
    const depend = [omp.depobj('inout', flag)];
    const order = [];
    omp.task(() => order.push('before'), { depend });
    const waited = c.wait_for.async([flag], { depend });
    const after = omp.task(() => order.push(`after ${flag[0]}`), { depend });
    await omp.task(() => {});
    await new Promise(setImmediate);
    Atomics.store(flag, 0, 1);
    await Promise.all([waited, after]);
    expect(order).toEqual(['before', 'after 1']);
  });

  it('may wait for its own tasks inside a JavaScript task that others wait for', async () => {
    const depend = [omp.depobj('inout', {})];
    const results = [omp.task(() => c.where(), { depend }), c.where.async([], { depend })];
    expect(await Promise.all(results)).not.toContain(-1);
  });
});

describeOnEmulator('on the emulator', () => {
  const c = functionsOn(() => omp.deviceNum(getDevices()[1]));

  it("runs on getDevice() by default, and on the library's device in nowait regions too", async () => {
    const where = (await compileOpenMP(SOURCE)).function('where');
    expect([where(), c.where(), await c.where.async([])]).toEqual([omp.deviceNum(getDevice()), 1, 1]);
  });

  it('runs a nowait region while the function goes on', () => {
    using flags = getDevices()[1].alloc('i32', 1, { memory: 'managed' });
    flags.data[0] = 0;
    c.handshake(flags);
    expect(flags.data[0]).toBe(1);
  });

  it.each([0, 1])('rejects only the call whose region faults, and then works again (in a lock: %i)', async (late) => {
    const value = Int32Array.of(1);
    const [faulty, sound] = [c.poke.async([8, late]), c.chain.async([value, 1])];
    const place = `poke: \`target\` at regions.c:${lineOf('num_teams(2)')}: an illegal memory access`;
    expect(await rejectionOf(faulty)).toMatchObject({
      code: 'OFFLOAD_FAIL',
      origin: 'runtime',
      message: expect.stringContaining(place),
    });
    await sound;
    expect([value[0], c.poke(0, 0)]).toEqual([4, 2]);
  });

  it('throws for a failed assertion', () => {
    expect(() => c.expect_positive(0)).toThrow(`regions.c:${lineOf('assert(value')}: assertion failed: value > 0`);
  });

  it('checks regions, puts them on the timeline, and compiles again only when a header changes', () => {
    const [header, trace] = ['count.h', 'trace.json'].map((name) => join(folder, name));
    writeFileSync(header, '#define COUNT 4');
    const source = `#include "count.h"
      void fill(int *values) {
        #pragma omp target data map(values[:4])
        #pragma omp target teams distribute parallel for
        for (int i = 0; i < COUNT; i++)
          values[i] = i;
      }`;
    const script = `
      const compile = async () => (await require('llvm-offload').compileOpenMP(${JSON.stringify(source)}, { includeDirs: [${JSON.stringify(folder)}] })).function('fill');
      const values = new Int32Array(4);
      await compile();
      (await compile())(values);
      require('node:fs').writeFileSync(${JSON.stringify(header)}, '#define COUNT 5');
      return [[...values], await (await compile()).async([values]).catch((error) => error.message)];`;
    const [values, failure] = evaluate(script, { env: { LLVM_OFFLOAD_CHECK: '1', LLVM_OFFLOAD_TRACE: trace } });
    expect(values).toEqual([0, 1, 2, 3]);
    expect(failure).toMatch(/library\.c:6\b.*: out of bounds: write of 4 bytes .* 0 bytes past the end/);

    const bars = JSON.parse(readFileSync(trace, 'utf8')).filter(({ ph }) => ph === 'X');
    expect(bars.filter(({ cat }) => cat === 'compile').map(({ args }) => args.cached)).toEqual([false, true, false]);
    const directives = bars.filter(({ name }) => name.startsWith('target')).slice(0, 3);
    const names = ['target enter data library.c:3', 'target library.c:4', 'target exit data library.c:3'];
    expect(directives.map(({ name }) => name)).toEqual(names);
    const call = bars.find(({ name }) => name === 'fill');
    const slack = 100;
    expect(directives[0].ts).toBeGreaterThan(call.ts - slack);
    expect(directives[2].ts + directives[2].dur).toBeLessThan(call.ts + call.dur + slack);
  });

  it('works in a Worker, and lets the process exit during a call', () => {
    const compile = `require('llvm-offload').compileOpenMP(new URL('${SOURCE}'))`;
    const script = `
      const { Worker } = require('node:worker_threads');
      const worker = new Worker(\`${compile}.then((library) => console.log(library.function('where')()))\`, { eval: true });
      await require('node:events').once(worker, 'exit');
      const [chain, value] = [(await ${compile}).function('chain'), Int32Array.of(1)];
      chain.async([value, 1000]);
      while (Atomics.load(value, 0) === 1) await new Promise(setImmediate);
      process.exit(0);`;
    const { stdout, stderr } = succeeded(runScript(script, { env: { LLVM_OFFLOAD_DEVICE: 'emulator' } }));
    expect([stdout, stderr]).toEqual(['0\n', '']);
  });
});

describe('compileOpenMP', () => {
  const failureOf = (source, options = {}) => rejectionOf(compileOpenMP(source, { device: quickDevice(), ...options }));

  it.each([
    [{ language: 'cuda' }, "give 'c' or 'c++'"],
    [{ devices: 0 }, "compileOpenMP() has no option 'devices'"],
    [{ device: 99 }, 'device is 99'],
    [{ device: 'gpu' }, 'a Device'],
  ])('refuses %p', async (options, message) => {
    expect((await failureOf('', options)).message).toContain(message);
  });

  it("gives clang's errors, and says when the source looks like C++", async () => {
    const error = await failureOf('\ntemplate <int N> void f() {}');
    expect(error.code).toBe('OL_ERRC_COMPILE_FAILURE');
    expect(error.message).toMatch(/library\.c:2:1: error[^]*pass \{ language: 'c\+\+' \}/);
  });

  it('refuses unified shared memory, which would change every mapping in the process', async () => {
    const error = await failureOf(
      '#pragma omp requires unified_shared_memory\nvoid f(void) {\n#pragma omp target\n{}\n}',
    );
    expect(error).toMatchObject({ code: 'OL_ERRC_UNSUPPORTED', message: expect.stringContaining('map the data') });
  });

  it('reads a file with a BOM and CRLF, from a folder with an odd name', async () => {
    const source = '\ufeffint next(int n) {\r\n#pragma omp target map(n)\r\nn++;\r\nreturn n;\r\n}';
    const url = pathToFileURL(writeFile(join(folder, 'a b;é', 'next.c'), source));
    expect((await compileOpenMP(url, { device: quickDevice() })).function('next')(1)).toBe(2);
  });

  it('names a function that nothing defines', async () => {
    const error = await failureOf('void missing(void); void f(void) { missing(); }');
    expect(error).toMatchObject({ code: 'OL_ERRC_LINK_FAILURE', message: expect.stringContaining('missing') });
  });

  it('refuses OMP_TARGET_OFFLOAD=disabled rather than run on the host', () => {
    const script = `return require('llvm-offload').compileOpenMP('').catch((error) => error.message);`;
    expect(evaluate(script, { env: { OMP_TARGET_OFFLOAD: 'disabled' } })).toContain('OMP_TARGET_OFFLOAD');
  });
});
