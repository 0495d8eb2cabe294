import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { hasGpu } from '../../lib/emulator/choose-driver';
import { driverFlags, driverSources } from '../../lib/emulator/driver';
import { findTool } from '../../lib/toolchain/tools';
import { evaluate, runScript, scratchFolder } from '../support/child';
import { itIf } from '../support/kernels';

const folder = scratchFolder();
const itWithoutGpu = itIf(!hasGpu(), 'this machine has a GPU');
const UNSET = { LLVM_OFFLOAD_DEVICE: '' };
const failureOf = (call: string, env) =>
  evaluate(
    `const api = require('llvm-offload'); try { ${call} } catch (error) { return [error.code, error.message]; }`,
    { env },
  );

it('loads no native library on import', () => {
  const maps = evaluate(`
    for (const entry of ['', '/c', '/openmp', '/testing']) require('llvm-offload' + entry);
    return require('node:fs').readFileSync('/proc/self/maps', 'utf8');`);
  expect(maps).toMatch(/libc\.so/);
  expect(maps).not.toMatch(/koffi|libLLVM|libomp|libcuda/);
});

itWithoutGpu('falls back to the emulator with one warning, however many parts start, and exits by itself', () => {
  const { status, stdout, stderr } = runScript(
    `require('llvm-offload/openmp').numDevices();
    require('llvm-offload/c').olInit();
    require('llvm-offload').getDevice().createQueue();
    new (require('node:worker_threads').Worker)("require('llvm-offload').getDevice()", { eval: true });
    console.log(require('llvm-offload').getDevices().map((device) => device.emulated).join());`,
    { env: UNSET },
  );
  expect([status, stdout]).toEqual([0, 'true,true\n']);
  expect(stderr.split('\n').filter((line) => line !== '' && !line.startsWith('(Use `node'))).toEqual([
    expect.stringContaining('found no GPU'),
  ]);
});

it.each([
  ['the setting', 'getDevice()', { LLVM_OFFLOAD_DEVICE: 'emulator' }],
  ['the argument', "getDevice('emulator')", UNSET],
])('does not warn when %s asks for the emulator', (_, call, env) => {
  expect(runScript(`console.log(require('llvm-offload').${call}.target)`, { env })).toMatchObject({
    stdout: 'emulator\n',
    stderr: '',
  });
});

itWithoutGpu('never emulates when a GPU is asked for, and says why there is none', () => {
  const noGpu = ['OL_ERRC_NOT_FOUND', expect.stringMatching(/no GPU:\n {2}NVIDIA: /)];
  expect(failureOf('api.getDevice()', { LLVM_OFFLOAD_DEVICE: 'gpu' })).toEqual(noGpu);
  expect(failureOf('api.getDevice(0)', { LLVM_OFFLOAD_DEVICE: 'gpu' })).toEqual(noGpu);
  expect(failureOf("api.getDevice('emulator')", { LLVM_OFFLOAD_DEVICE: 'gpu' })[1]).toMatch(/forbids/);
  const fallBack = `const { getDevice } = require('llvm-offload'); try { getDevice('gpu') } catch { return getDevice().emulated }`;
  expect(evaluate(fallBack, { env: UNSET })).toBe(true);
});

itWithoutGpu('takes an index from the setting, and refuses what is none', () => {
  const second = `const api = require('llvm-offload'); return api.getDevice() === api.getDevices()[1]`;
  expect(evaluate(second, { env: { LLVM_OFFLOAD_DEVICE: '1' } })).toBe(true);
  expect(failureOf('api.getDevice(2)', UNSET)).toEqual(['OL_ERRC_INVALID_DEVICE', expect.stringContaining('0 to 1')]);
  expect(failureOf('api.getDevice()', { LLVM_OFFLOAD_DEVICE: 'cuda' })[1]).toMatch(/LLVM_OFFLOAD_DEVICE is 'cuda'/);
});

it('says what to install when the emulator cannot be built', () => {
  const env = {
    LLVM_OFFLOAD_DEVICE: 'emulator',
    LLVM_OFFLOAD_CLANG: join(folder, 'no-clang'),
    LLVM_OFFLOAD_CACHE: join(folder, 'cold'),
  };
  expect(failureOf('api.getDevice()', env)).toEqual(['OL_ERRC_HOST_TOOL_NOT_FOUND', expect.stringMatching(/install/i)]);
});

it('finds a driver that is installed only as libcuda.so.1, without a compiler', () => {
  // Our driver stands in for NVIDIA's: under that name, and without the symbol that marks the emulator.
  mkdirSync(join(folder, 'driver'));
  const flags = ['-DllvmOffloadEmulator=unmarked', '-fPIC', '-shared', '-Wl,-soname,libcuda.so.1'];
  execFileSync(findTool('clang'), [...driverFlags(), ...flags, ...driverSources(), '-o', join(folder, 'built')]);
  copyFileSync(join(folder, 'built'), join(folder, 'driver', 'libcuda.so.1'));
  const { stdout, stderr } = runScript(
    `const device = require('llvm-offload').getDevice('gpu');
    console.log(device.emulated, device.target, device.from(Int32Array.of(4, 5)).read().join(), require('llvm-offload/openmp').deviceNum(device));`,
    { env: { ...UNSET, LD_LIBRARY_PATH: join(folder, 'driver'), LLVM_OFFLOAD_CLANG: join(folder, 'no-clang') } },
  );
  expect([stdout, stderr]).toEqual(['false sm_90 4,5 0\n', '']);
});
