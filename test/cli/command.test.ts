import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getDevices } from '../../lib';
import { hasGpu } from '../../bindings/choose-driver';
import { evaluate, ROOT, runNode, scratchFolder } from '../support/child';
import { itIf, RELEASE } from '../support/kernels';

const folder = scratchFolder();
const SOURCE = '#include <gpuintrin.h>\n__gpu_kernel void set(int *out, short by) { *out = VALUE + by; }\n';
writeFileSync(join(folder, 'my kernel é.c'), SOURCE);

function run(args: string[], env = {}) {
  const command = join(ROOT, require('../../package.json').bin['llvm-offload']);
  const result = runNode([command, ...args], { cwd: folder, env });
  return { ...result, json: () => JSON.parse(result.stdout) };
}

const findings = (result) => Object.fromEntries(result.json().checks.map((check) => [check.name, check]));

it('has help for itself and for each command', () => {
  expect(run(['--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/doctor[^]*devices[^]*compile FILE[^]*inspect IMAGE/),
  });
  expect(run(['compile', '-h'])).toMatchObject({ status: 0, stdout: expect.stringContaining('--target') });
  expect(run(['--version']).stdout.trim()).toBe(require('../../package.json').version);
});

it.each([
  [[]],
  [['fly']],
  [['constructor']],
  [['devices', '--fast']],
  [['inspect']],
  [['doctor', 'x']],
  [['compile', 'a.c', '--target']],
])('exits with 2 for %j', (args) =>
  expect(run(args)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining('--help') }),
);

it('lists the devices', () => {
  expect(run(['devices', '--json']).json()).toMatchObject(
    getDevices().map(({ name, target }, index) => ({ index, name, target })),
  );
});

it('finds a working installation healthy', () => {
  const result = run(['doctor', '--json']);
  expect([result.status, result.json().ok]).toEqual([0, true]);
  expect(findings(result)).toMatchObject({
    liboffload: { detail: expect.stringContaining(`LLVM ${RELEASE}`) },
    'test launch': { status: 'ok' },
    'test copy': { status: 'ok' },
  });
});

it('gives the fix for a missing library and a missing compiler', () => {
  const result = run(['doctor', '--json'], { LLVM_OFFLOAD_PREFIX: folder, LLVM_OFFLOAD_CLANG: join(folder, 'clang') });
  expect(result.status).toBe(1);
  expect(findings(result)).toMatchObject({
    liboffload: { status: 'failed', detail: expect.stringContaining('apt install') },
    compiler: { status: 'failed', detail: expect.stringMatching(/install/i) },
    'test launch': { status: 'skipped' },
  });
});

itIf(!hasGpu(), 'this machine has a GPU')('says why there is no GPU when one is demanded', () => {
  expect(run(['doctor'], { LLVM_OFFLOAD_DEVICE: 'gpu' })).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/failed +devices +found no GPU/),
  });
});

it('compiles an image that loads and runs', () => {
  const { output } = run(['compile', 'my kernel é.c', '-D', 'VALUE=40', '--json']).json();
  const result = evaluate(`
    const { getDevice, offload } = require('llvm-offload'), out = new Int32Array(1);
    const image = require('node:fs').readFileSync(${JSON.stringify(join(folder, output))});
    await offload(getDevice().loadProgram(image).kernel('set'), [out, 2]);
    return out[0];`);
  expect(result).toBe(42);
});

it.each(['sm_90', 'gfx90a'])('compiles for %s, and inspects the result', (target) => {
  expect(run(['compile', 'my kernel é.c', '--target', target, '-DVALUE', '-o', 'image']).status).toBe(0);
  expect(run(['inspect', 'image']).stdout).toMatch(
    new RegExp(
      `for ${target}\nkernel set\n  out: inout\\(i32\\)  \\(offset 0, size 8\\)\n  by: i16  \\(offset 8, size 2\\)`,
    ),
  );
});

it('instantiates the templates that it is asked for, and says which kernels it left out', () => {
  const source = `template <int N> __global__ void put(int *out) { *out = N; }
    __global__ void odd() { asm volatile("wgmma.fence.sync.aligned;"); }`;
  writeFileSync(join(folder, 'two.cu'), source);
  const { stdout } = run(['compile', 'two.cu', '-t', 'emulator', '--kernel', 'put<3>', '-o', 'two']);
  expect(stdout).toMatch(/with put<3>\nleft out odd: .*wgmma/s);
  expect(run(['inspect', 'two']).stdout).toMatch(/^(?=.*kernel put<3>)(?=.*left out odd: )/s);
});

it('reports failures with their codes, and never overwrites the source', () => {
  const codeOf = (...args) => [run([...args, '--json'])].map((result) => [result.status, result.json().error.code])[0];
  expect(codeOf('compile', 'my kernel é.c', '-t', 'sm_90')).toEqual([1, 'OL_ERRC_COMPILE_FAILURE']);
  expect(codeOf('inspect', 'my kernel é.c')).toEqual([1, 'OL_ERRC_INVALID_BINARY']);
  expect(codeOf('inspect', 'absent')).toEqual([1, 'OL_ERRC_HOST_IO']);
  expect(codeOf('compile', 'my kernel é.c', '-t', 'sm_90', '-DVALUE', '-o', './my kernel é.c')).toEqual([2, 'USAGE']);
  expect(readFileSync(join(folder, 'my kernel é.c'), 'utf8')).toBe(SOURCE);
});

it.each(['inspect', 'report'])('%s stops reading a device that never ends', (name) => {
  expect(run([name, '/dev/zero'])).toMatchObject({ status: 1, stderr: expect.stringContaining('limit of 64 MiB') });
});

describe('report', () => {
  const lane = (tid, name) => ({ ph: 'M', name: 'thread_name', tid, args: { name } });
  const bar = (tid, cat, name, ts, dur, bytes?) => ({ ph: 'X', tid, cat, name, ts, dur, args: { bytes } });
  const events = [
    lane(1, 'queue 0'),
    lane(2, 'queue 0'),
    lane(3, 'OpenMP'),
    bar(1, 'copy', 'up', 1000, 1000, 4e6),
    bar(1, 'copy', 'up', 9000, 3000, 4e6),
    bar(2, 'launch', 'a\nb', 1500, 1500),
    bar(1, 'wait', 'wait', 3000, 5000),
    bar(3, 'openmp', 'task', 0, 500),
  ];
  const report = (text, ...flags) => (writeFileSync(join(folder, 't.json'), text), run(['report', 't.json', ...flags]));

  it('sums each operation, and counts overlapping work once and waits as idle', () => {
    const { operations, queues } = report(
      `\ufeff${JSON.stringify(events, null, 1).replaceAll('\n', '\r\n')}`,
      '--json',
    ).json();
    expect(operations.map(Object.values)).toEqual([
      ['wait', 'wait', 1, 5, 0, null],
      ['copy', 'up', 2, 4, 8e6, 2],
      ['launch', 'a\nb', 1, 1.5, 0, null],
      ['openmp', 'task', 1, 0.5, 0, null],
    ]);
    expect(queues).toEqual([{ name: 'queue 0', busyMilliseconds: 5, idleMilliseconds: 6 }]);
    expect(report(JSON.stringify({ traceEvents: events })).stdout).toMatch(
      /2 +4.000 +2.000 +2.00 +copy: up\n.*launch: a%0Ab\n/,
    );
  });

  it.each(['', '{}', '[null]', '[{"ph":"X"}]'])('says that %j is no timeline', (text) => {
    expect(report(text)).toMatchObject({ status: 1, stderr: expect.stringContaining('t.json is not a timeline') });
  });
});
