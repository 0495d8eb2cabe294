// The binding and its two hooks: without the folders behind them, and with a compiler that has not run yet.
import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { hasGpu } from '../bindings/choose-driver';
import { saveDriver } from '../lib/emulator';
import { evaluate, ROOT, scratchFolder } from './support/child';
import { itIf } from './support/kernels';
import { standInDriver } from './support/stand-in-driver';

const folder = scratchFolder();
const itWithoutGpu = itIf(!hasGpu(), 'this machine has a GPU');

/** `column(queue)` sends every second element, and `isRight()` checks and clears them. */
const COLUMN = `
  const values = Int32Array.from({ length: 2000 }, (_, index) => index), array = device.from(new Int32Array(2000));
  const rect = { volume: [1000, 1], dstDimensions: [1000, 2], srcDimensions: [1000, 2] };
  const column = (queue = device.createQueue()) => queue.copyRect(array, values, rect);
  const isRight = () => {
    const found = array.read();
    array.write(new Int32Array(2000));
    return found.every((value, index) => value === (index % 2 ? 0 : index));
  };`;

describe('a build without the emulator, the toolkit and the tools', () => {
  const cwd = join(folder, 'binding');
  beforeAll(() => {
    const filter = (path: string) => !/dist.lib.(emulator|toolkit|tools)$/.test(path);
    cpSync(join(ROOT, 'dist'), join(cwd, 'dist'), { recursive: true, filter });
    cpSync(join(ROOT, 'package.json'), join(cwd, 'package.json'));
    symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  });

  itWithoutGpu("has memory, queues, rectangles, OpenMP and the C names on a vendor's driver", () => {
    const script = `const omp = require('llvm-offload/openmp'), c = require('llvm-offload/c');
      const device = require('./dist/lib/runtime/device').getDevice(), back = new Int32Array(3);
      ${COLUMN}
      await column().done();
      await omp.memcpyAsync(back, array.subarray(2, 5));
      return [device.emulated, [...back], isRight(), c.olGetDeviceInfo(device.handle, c.OL_DEVICE_INFO_VENDOR)];`;
    const env = standInDriver(join(folder, 'driver'), 'nvidia');
    expect(evaluate(script, { cwd, env })).toEqual([false, [2, 0, 4], true, 'NVIDIA']);
  });

  itWithoutGpu("copies on the host's devices where there is no GPU, and says what kernels would need", () => {
    const script = `const omp = require('llvm-offload/openmp'), array = omp.alloc('i32', 2);
      omp.memcpy(array, Int32Array.of(4, 5));
      try { require('./dist/lib/runtime/device').getDevice(); } catch (error) { return [...array.read(), error.message]; }`;
    const refusal = expect.stringContaining('has no emulator');
    expect(evaluate(script, { cwd, env: { LLVM_OFFLOAD_DEVICE: '' } })).toEqual([4, 5, refusal]);
  });
});

it('loads neither the emulator nor the toolchain when the package is imported', () => {
  const loaded = evaluate(`require('llvm-offload'); return Object.keys(require.cache);`);
  expect(loaded).toContainEqual(expect.stringMatching(/lib.runtime.queue/));
  expect(loaded.filter((path) => /lib.(emulator|tools|toolkit.(toolchain|ir))\b/.test(path))).toEqual([]);
});

describe("the rectangles' kernel", () => {
  const COUNTED = `const device = require('llvm-offload').getDevice(), warnings = [];
    const { emulatorCounters } = require('./test/support/counters'), { hooks } = require('./dist/lib/core/hooks');
    process.on('warning', ({ code, message }) => warnings.push(code + ': ' + message));
    ${COLUMN}
    const outcome = () => [isRight(), emulatorCounters().launches];`;
  const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'nvidia' };

  it('is compiled beside the event loop: an awaited copy waits for it, and a blocking one goes without', () => {
    const images = join(folder, 'images');
    mkdirSync(images);
    saveDriver(images);
    const script = `${COUNTED}
      column().sync();
      const blocking = outcome();
      await column().done();
      const awaited = outcome();
      column().sync();
      return [blocking, awaited, outcome(), warnings];`;
    const cold = {
      LLVM_OFFLOAD_DEVICE: 'emulator',
      LLVM_OFFLOAD_CACHE: join(folder, 'cold'),
      LLVM_OFFLOAD_IMAGES: images,
    };
    expect(evaluate(script, { env: cold })).toEqual([[true, 0], [true, 1], [true, 2], []]);
  });

  it('says once why it cannot be had, and the rows go one by one', () => {
    const script = `${COUNTED}
      process.env.LLVM_OFFLOAD_CLANG = ${JSON.stringify(join(folder, 'missing'))};
      for (const round of [1, 2]) await column().done();
      await new Promise(setImmediate);
      return [outcome(), warnings];`;
    expect(evaluate(script, { env })).toEqual([
      [true, 0],
      [expect.stringMatching(/^LLVM_OFFLOAD_ROW_BY_ROW: .*missing/)],
    ]);
  });

  it('is compiled to PTX when its cubin is refused', () => {
    // The hook's first answer is an image for a real GPU, which the emulator refuses.
    const script = `${COUNTED}
      const real = hooks.compiler(), formats = [];
      const compileImage = async (source, { target, format }) => {
        formats.push(format ?? 'best');
        return format ? real.compileImage(source, { target }) : require('node:fs').readFileSync('test/image/released/sm_90.cubin');
      };
      hooks.compiler = () => ({ findCachedImage() {}, compileImage });
      await column().done();
      return [outcome(), formats, warnings];`;
    expect(evaluate(script, { env })).toEqual([[true, 1], ['best', 'ptx'], []]);
  });
});
