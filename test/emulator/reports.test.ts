// Failed checks and printf, from the kernel to the promise and the standard output.
import { realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileImage } from '../../lib';
import { readImage } from '../../lib/image';
import { findTool, runProgram } from '../../lib/toolkit/toolchain/tools';
import { evaluate, runScript, scratchFolder, succeeded } from '../support/child';

const folder = scratchFolder();
const SOURCE = pathToFileURL(join(__dirname, 'fixtures', 'reports.cu'));
const PRELUDE = `
  const api = require('llvm-offload'), device = api.getDevice(), queue = device.createQueue();
  const program = await api.compile(device, new URL(${JSON.stringify(SOURCE)})), data = device.alloc('i32', 192);
  const run = (name, args, size = { groups: 1, groupSize: 1 }) => queue.launch(program.kernel(name), args, size).done();
  const outcome = (promise) => promise.then(() => 'resolved', (error) => error.code + ' ' + error.message);`;
const emulating = (vendor, check = '0') => ({
  env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: vendor, LLVM_OFFLOAD_CHECK: check },
});

describe.each(['nvidia', 'amd'])("on %s's driver", (vendor) => {
  it('a failed check rejects with its message, each time, and the device goes on working', () => {
    const results = evaluate(
      `${PRELUDE}
      const size = { groups: 3, groupSize: 64 };
      const convert = api.kernel([api.output('i64'), 'f64'], (thread, out, value) => { out[0] = BigInt(value); });
      return [
        await outcome(run('assertive', [data, 101], size)),
        await outcome(run('assertive', [data, 2], size)),
        await outcome(run('nested', [data])),
        await outcome(api.offload(convert, [new BigInt64Array(1), 0.5])),
        await outcome(run('assertive', [data, -1], size)),
        data.read().every((value, i) => value === i),
      ];`,
      emulating(vendor),
    );
    const failed = (text) =>
      expect.stringMatching(new RegExp(`^OL_ERRC_UNKNOWN .*device-side assert triggered: ${text}`));
    expect(results).toEqual([
      failed(
        String.raw`kernel assertive, thread \(37, 0, 0\) of group \(1, 0, 0\) at .*reports.cu:9: assertion failed: i != wrong$`,
      ),
      failed(String.raw`kernel assertive, thread \(2, 0, 0\) of group \(0, 0, 0\)`),
      failed('kernel nested, .*reports.cu:3: assertion failed: depth < 5$'),
      failed(String.raw`.*BigInt\(\) is given a number that is not an integer$`),
      'resolved',
      true,
    ]);
  });

  it('printf reads a text no further than its precision', () => {
    const script = `${PRELUDE}
      await run('unended', [require('llvm-offload').getDevice().from(new Int8Array(1 << 21).fill(65)).subarray(-3)]);`;
    expect(succeeded(runScript(script, emulating(vendor))).stdout).toBe('AAA AA      |all\n');
  });

  it('printf prints what C would, by the time that the wait ends', () => {
    const script = `${PRELUDE}
      await run('formats', []);
      console.log('waited');
      for (let round = 0; round < 5; round++) await run('lines', [round], { groups: 40, groupSize: 256 });`;
    const { stdout, stderr } = succeeded(runScript(script, emulating(vendor)));
    const lines = stdout.split('\n');
    expect([...lines.splice(0, 4), lines.pop(), stderr]).toEqual([
      '-1     7|ff  |1 -1099511627776 8 x% own|      ab|é|',
      '1 0.500000 1.23e+04 1e-07   4|2.2   |0x10',
      'no values, 100%',
      'waited',
      '',
      '',
    ]);
    // Together these go round AMD's ring, so some record wraps.
    const expected = Array.from({ length: 5 * 10240 }, (_, i) => `${Math.floor(i / 10240)} ${i % 10240} %n`);
    expect(lines.sort().join()).toBe(expected.sort().join());
  });
});

describe("on AMD's driver", () => {
  it('rejects both queues when two kernels of a program fail before either is waited for', () => {
    const script = `${PRELUDE}
      const other = device.createQueue(), size = { groups: 1, groupSize: 1 }, gate = device.allocHost('i32', 3);
      gate.data.fill(0);
      for (const each of [queue, other]) each.launch(program.kernel('waits'), [gate], size);
      queue.launch(program.kernel('assertive'), [data, 0], size).launch(program.kernel('wild'), [gate, 1], size);
      other.launch(program.kernel('nested'), [data], size).launch(program.kernel('wild'), [gate, 2], size);
      gate.data[0] = 1;
      while (gate.data.includes(0));
      return Promise.all([outcome(queue.done()), outcome(other.done())]);`;
    const rejected = expect.stringContaining('the first of several failures');
    expect(evaluate(script, emulating('amd'))).toEqual([rejected, rejected]);
  });

  it('says how many calls of printf a full ring has lost, and prints again afterwards', () => {
    const script = `${PRELUDE}
      await run('lines', [0], { groups: 200, groupSize: 256 });
      await run('lines', [1]);`;
    const { stdout, stderr } = succeeded(runScript(script, emulating('amd')));
    const lost = Number(/(\d+) calls of printf were lost/.exec(stderr)[1]);
    expect(stdout.match(/^0 \d+ %n$/gm)).toHaveLength(200 * 256 - lost);
    expect(stdout.endsWith('\n1 0 %n\n')).toBe(true);
  });

  it('a wild access ends the process, as on hardware, and says where it was', () => {
    const { signal, stderr } = runScript(`${PRELUDE} await run('wild', [null, 3]);`, emulating('amd'));
    expect(stderr).toMatch(/emulator: an illegal memory access.*kernel wild, .* at 0xc, through a null pointer/);
    expect(signal).toBe('SIGABRT');
  });

  it("the checker's finding rejects instead, and it finds nothing in printing or in a failed check", () => {
    const script = `${PRELUDE}
      const size = { groups: 3, groupSize: 64 };
      const results = [await outcome(run('wild', [data, 192])), await outcome(run('lines', [0], size))];
      return [...results, await outcome(run('assertive', [data, 0], size))];`;
    expect(evaluate(script, emulating('amd', '1'))).toEqual([
      expect.stringMatching(/kernel wild, .*reports.cu:16: out of bounds: write of 4 bytes/),
      'resolved',
      expect.stringMatching(/assertion failed: i != wrong$/),
    ]);
  });
});

describe('for a real GPU', () => {
  async function disassemble(source, options) {
    const path = join(folder, 'image');
    const image = await compileImage(source, options);
    writeFileSync(path, image);
    const objdump = join(dirname(realpathSync(findTool('opt'))), 'llvm-objdump');
    return { image, code: (await runProgram(objdump, ['-d', '--dynamic-syms', path])).stdout };
  }
  const IN_C = `#include <assert.h>
    #include <gpuintrin.h>
    #include <stdio.h>
    __gpu_kernel void check(int value) { assert(value > 0); printf("%d %s %f\\n", value, "text", 0.5); }`;

  it.each([
    ['gfx90a', SOURCE],
    ['gfx1100', IN_C],
  ])('%s code has a report block and a ring that the host can find, and users do not see', async (target, source) => {
    const { image, code } = await disassemble(source, { target });
    expect(
      code
        .match(/ g .* __offload_\w+/g)
        .map((line) => line.split(' ').at(-1))
        .sort(),
    ).toEqual(['__offload_output', '__offload_reports']);
    expect(readImage(image).globals).toEqual([]);
  });

  it.each([
    ['sm_90', SOURCE],
    ['sm_50', IN_C],
  ])('%s code writes its report, makes it visible to the host, and ends the thread', async (target, source) => {
    const ptx = Buffer.from(await compileImage(source, { target, format: 'ptx' })).toString();
    expect(ptx).toMatch(/^\.visible \.global .* __offload_reports/m);
    expect(ptx).toMatch(/atom\S*\.cas[^]*(membar|fence\.\w+)\.sys/);
    expect(ptx).toMatch(/call[^;]*__offload_write_report[^;]*;[^;]*\bexit;/);
  });

  it('a program that neither checks nor prints has neither', async () => {
    for (const target of ['gfx90a', 'sm_90']) {
      const image = await compileImage('__global__ void quiet(int *data) { *data = 1; }', { target, language: 'cuda' });
      expect(Buffer.from(image).includes('__offload_')).toBe(false);
    }
  });

  it.each([
    [
      'c',
      '#include <gpuintrin.h>\n__gpu_kernel void add(double *sum) { __scoped_atomic_fetch_add(sum, 1.0, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); }',
    ],
    ['cuda', '__global__ void add(double *sum) { atomicAdd(sum, 1.0); }'],
  ])("AMD's atomics in %s avoid the instructions that managed and pinned memory ignore", async (language, source) => {
    const { code } = await disassemble(source, { target: 'gfx90a', language });
    expect(code).toMatch(/atomic_cmpswap/);
    expect(code).not.toMatch(/atomic_add_f64/);
  });
});
