import { copyFileSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasGpu } from '../../bindings/choose-driver';
import { saveDriver } from '../../lib/emulator';
import { runToolSync } from '../../lib/toolkit/toolchain/tools';
import { evaluate, runNode, runScript, scratchFolder } from '../support/child';
import { itIf, RELEASE } from '../support/kernels';
import { standInDriver } from '../support/stand-in-driver';

const folder = scratchFolder();
const itWithoutGpu = itIf(!hasGpu(), 'this machine has a GPU');
const UNSET = { LLVM_OFFLOAD_DEVICE: '' };
const NO_COMPILER = { LLVM_OFFLOAD_CLANG: join(folder, 'no-clang'), LLVM_OFFLOAD_CACHE: join(folder, 'cold') };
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
  expect(maps).not.toMatch(/koffi|libLLVM|libomp|libcuda|libhsa/);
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
  const env = { ...NO_COMPILER, LLVM_OFFLOAD_DEVICE: 'emulator' };
  expect(failureOf('api.getDevice()', env)).toEqual(['OL_ERRC_HOST_TOOL_NOT_FOUND', expect.stringMatching(/install/i)]);
});

it('needs no compiler for a driver that was saved among the images', () => {
  const images = join(folder, 'saved images');
  mkdirSync(images);
  saveDriver(images);
  const env = { ...NO_COMPILER, LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_IMAGES: images };
  expect(evaluate("return require('llvm-offload').getDevice().emulated", { env })).toBe(true);
});

it.each([0, 1])('names CUDA_VISIBLE_DEVICES when GPU %i cannot make a context, and OpenMP uses the other', (full) => {
  const script = `const omp = require('llvm-offload/openmp');
    const copy = () => {
      const array = omp.alloc('i32', 2, 0);
      omp.memcpy(array, Int32Array.of(4, 5));
      return [require('llvm-offload/c').omp_get_uid_from_device(0).at(-1), ...array.read()];
    };
    return [copy, require('llvm-offload/c').olInit, require('llvm-offload').getDevices].map((call) => {
      try { return call(); } catch (error) { return error.message; }
    });`;
  const env = {
    LLVM_OFFLOAD_DEVICE: 'emulator',
    LLVM_OFFLOAD_EMULATE: '',
    LLVM_OFFLOAD_EMULATE_FULL_DEVICE: `${full}`,
  };
  const hint = expect.stringMatching(new RegExp(`GPU ${full} cannot make a context: out of mem.*CUDA_VISIBLE_DEVICES`));
  expect(evaluate(script, { env })).toEqual([RELEASE < 24 ? [`${1 - full}`, 4, 5] : hint, hint, hint]);
});

it('does not take the emulator for a GPU once it has the name libcuda.so.1', () => {
  const script = `const { getDevice } = require('llvm-offload');
    getDevice('emulator');
    require('koffi').load('libcuda.so.1');
    return require('./dist/bindings/choose-driver').hasGpu();`;
  expect(evaluate(script, { env: { ...UNSET, LLVM_OFFLOAD_EMULATE: '' } })).toBe(false);
});

describe("a vendor's driver", () => {
  const USE_GPU = `const device = require('llvm-offload').getDevice('gpu');
    console.log(device.emulated, device.target, device.from(Int32Array.of(4, 5)).read().join(), require('llvm-offload/openmp').deviceNum(device));`;
  /** What each way to start gives, in one process, and then what asking for the emulator does. */
  const outcomes = (env) =>
    evaluate(
      `const { getDevice } = require('llvm-offload');
      const starts = [getDevice, () => getDevice('gpu'), require('llvm-offload/c').olInit,
        require('llvm-offload/openmp').numDevices, () => getDevice('emulator').target];
      return starts.map((start) => { try { return start(); } catch (error) { return error.message; } });`,
      { env },
    );
  const findings = (env) => {
    const { checks } = JSON.parse(runNode(['dist/lib/tools/cli/index.js', 'doctor', '--json'], { env }).stdout);
    return Object.fromEntries(checks.map(({ name, status, detail }) => [name, `${status}: ${detail}`]));
  };

  itWithoutGpu('is found where it is installed only as libcuda.so.1, without a compiler', () => {
    const env = { ...standInDriver(join(folder, 'nvidia'), 'nvidia'), ...NO_COMPILER };
    expect(runScript(USE_GPU, { env })).toMatchObject({ stdout: 'false sm_90 4,5 0\n', stderr: '' });
  });

  itWithoutGpu("is found in ROCm's folder, off the loader's path and without /dev/kfd", () => {
    const root = join(folder, 'rocm 7');
    const env = { ...standInDriver(join(root, 'lib'), 'amd'), LD_LIBRARY_PATH: '', ROCM_PATH: root, ...NO_COMPILER };
    expect(runScript(USE_GPU, { env })).toMatchObject({ stdout: 'false gfx1100 4,5 0\n', stderr: '' });
  });

  itWithoutGpu('gets the libraries beside it that it would open by name', () => {
    const lib = join(folder, 'wsl', 'lib');
    const env = { ...standInDriver(lib, 'amd'), LD_LIBRARY_PATH: '', ROCM_PATH: join(lib, '..') };
    copyFileSync(join(lib, 'libhsa-runtime64.so.1'), join(lib, 'libdxcore.so'));
    const script = `require('./dist/bindings/gpu-drivers').probeDrivers();
      return require('node:fs').readFileSync('/proc/self/maps', 'utf8');`;
    expect(evaluate(script, { env })).toContain(join(lib, 'libdxcore.so'));
  });

  itWithoutGpu('is named when it is there and cannot be loaded', () => {
    const root = join(folder, 'broken');
    mkdirSync(join(root, 'lib'), { recursive: true });
    writeFileSync(join(root, 'lib', 'libhsa-runtime64.so.1'), 'no library');
    expect(failureOf('api.getDevice()', { LLVM_OFFLOAD_DEVICE: 'gpu', ROCM_PATH: root })[1]).toContain(
      `AMD: ${root}/lib/libhsa-runtime64.so.1 cannot be loaded`,
    );
  });

  itWithoutGpu('is an error when it is too old for LLVM, unless the emulator is asked for', () => {
    const env = standInDriver(join(folder, 'old'), 'nvidia', ['cuFuncGetParamInfo', 'cuLaunchKernelEx']);
    // With this link, merely asking whether libcuda.so is loaded would give the old driver that name for good.
    symlinkSync('libcuda.so.1', join(folder, 'old', 'libcuda.so'));
    const cause = /too old for LLVM \d+, which needs cu\w+; update it to 5[25]0 or later/;
    expect(outcomes(env)).toEqual([...Array(4).fill(expect.stringMatching(cause)), 'emulator']);
    const found = findings(env);
    expect(found['NVIDIA driver']).toMatch(/^note: a GPU is present but not used: /);
    expect(found['NVIDIA driver']).toMatch(cause);
    expect(found.devices).toMatch(/^failed: .*cannot be used/);
  });

  /** A driver whose `cuInit` gives this status. */
  function failingDriver(status: number) {
    const path = join(folder, `status ${status}`);
    mkdirSync(path);
    const source = `int cuInit(unsigned flags) { return ${status}; }
      int cuGetErrorString(int status, const char **text) { *text = "the driver's own words"; return 0; }`;
    writeFileSync(join(path, 'driver.c'), source);
    runToolSync('clang', ['-shared', '-fPIC', join(path, 'driver.c'), '-o', join(path, 'libcuda.so.1')]);
    return { ...UNSET, LD_LIBRARY_PATH: path };
  }

  itWithoutGpu('is an error when it does not match the kernel module, with its reason and the fix', () => {
    const reason = /^this machine has a GPU that .*803 \(the driver's own words\).*restart.*DEVICE=emulator/s;
    expect(outcomes(failingDriver(803))).toEqual([...Array(4).fill(expect.stringMatching(reason)), 'emulator']);
  });

  itWithoutGpu.each([
    ["the toolkit's stub", 34],
    ['without a GPU', 100],
  ])('gives way to the emulator when it is %s', (_, status) => {
    const script = "console.log(require('llvm-offload').getDevice().emulated)";
    const result = runScript(script, { env: failingDriver(status) });
    expect(result).toMatchObject({ stdout: 'true\n', stderr: expect.stringContaining('found no GPU') });
  });

  itWithoutGpu('copies for OpenMP without the emulator, the toolkit or the interposer', () => {
    const script = `const omp = require('llvm-offload/openmp'), array = omp.alloc('i32', 2);
      await omp.memcpyAsync(array, Int32Array.of(4, 5));
      const loaded = Object.keys(require.cache).filter((path) => /dist.lib.(emulator|toolkit|tools)/.test(path));
      return [[...array.read()], loaded, require('node:fs').readFileSync('/proc/self/maps', 'utf8').includes('interposer')];`;
    expect(evaluate(script, { env: standInDriver(join(folder, 'plain'), 'nvidia') })).toEqual([[4, 5], [], false]);
  });

  itWithoutGpu("gives way to the emulator when it is Intel's, and LLVM has no plugin for it", () => {
    const path = join(folder, 'intel');
    mkdirSync(path);
    writeFileSync(join(path, 'loader.c'), 'unsigned zeInit(unsigned flags) { return 0; }');
    runToolSync('clang', ['-shared', '-fPIC', join(path, 'loader.c'), '-o', join(path, 'libze_loader.so.1')]);
    const script = `const api = require('llvm-offload');
      const { liboffload } = require('./dist/bindings/runtimes').installationFor('liboffload');
      if (require('node:fs').readFileSync(liboffload).includes('zeDriverGet')) return 'has the plugin';
      return api.getDevice().emulated && require('./dist/bindings/gpu-drivers').probeDrivers()[2].problem;`;
    expect(evaluate(script, { env: { ...UNSET, LD_LIBRARY_PATH: path } })).toMatch(
      /^has the plugin$|has no plugin for Intel's GPUs; install a build of LLVM 23/,
    );
  });
});
