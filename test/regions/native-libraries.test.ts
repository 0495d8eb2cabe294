// A library that was built the usual way, for the host plugin alone, in one process with this package.
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { dirname, join } from 'node:path';
import { hasGpu } from '../../bindings/choose-driver';
import { installationFor } from '../../bindings/runtimes';
import { compileImage } from '../../lib';
import { libomptargetHeader } from '../../lib/emulator/native-libraries';
import { runTool } from '../../lib/toolkit/toolchain/tools';
import { evaluate, runScript, scratchFolder, succeeded } from '../support/child';
import { itIf } from '../support/kernels';
import { standInDriver } from '../support/stand-in-driver';
import { describeWithHostPlugin } from './support';

const folder = scratchFolder();
const library = join(folder, 'usual.node');
const env = { LLVM_OFFLOAD_DEVICE: 'emulator' };

const USUAL_FLAGS = [
  '-O1',
  '-fPIC',
  '-shared',
  '-fopenmp',
  `-fopenmp-targets=${machine()}-pc-linux-gnu`,
  `-L${folder}`,
];

beforeAll(async () => {
  // Only so that a clang of another release links the libomptarget under test.
  symlinkSync(installationFor('libomptarget').libomptarget, join(folder, 'libomptarget.so'));
  await runTool('clang', [...USUAL_FLAGS, '-c', join(__dirname, 'fixtures', 'usual.c')], { cwd: folder });
  await runTool('clang', [...USUAL_FLAGS, 'usual.o', '-o', library], { cwd: folder });
});

const PRELUDE = `
  const offload = require('llvm-offload');
  const omp = require('llvm-offload/openmp');
  function load() {
    const library = require('koffi').load(${JSON.stringify(library)});
    return {
      countDevices: library.func('int count_devices()'),
      isPresent: library.func('int is_present(void *, int)'),
      copyTo: library.func('void *copy_to(int, void *, int)'),
      doubleAll: library.func('int double_all(void *, int)'),
      addOffset: library.func('int add_offset(int, void *, int, int)'),
      squareLater: library.func('void square_later(void *, int, void *)'),
    };
  }`;

describeWithHostPlugin('loaded after the package has started', () => {
  let seen;
  beforeAll(() => {
    seen = evaluate(
      `${PRELUDE}
      const seen = { ours: omp.numDevices() };
      const c = load();
      seen.theirs = c.countDevices();

      const plain = Int32Array.of(1, 2, 3);
      seen.plain = [c.doubleAll(plain, 3), ...plain];

      seen.copies = [0, 1, 2].map((device) => {
        const copy = new Int32Array(3);
        omp.memcpy(copy, omp.wrap(c.copyTo(device, Int32Array.of(7, 8, device), 3), 'i32', 3, device));
        return [...copy];
      });

      const mapped = Int32Array.of(1, 2, 3);
      omp.enterData({ to: [mapped] });
      c.doubleAll(mapped, 3);
      seen.mapped = { present: [c.isPresent(mapped, 0), c.isPresent(mapped, 1)], before: [...mapped] };
      omp.exitData({ from: [mapped] });
      seen.mapped.after = [...mapped];

      seen.variables = [[0, 0], [0, 0], [1, 10], [5, 0], [0, 0]].map(([device, offset]) => {
        const values = Int32Array.of(0, 0, 1000);
        return [c.addOffset(device, values, 3, offset), ...values];
      });

      const [later, copy] = [Int32Array.of(0, 0), new Int32Array(2)];
      const token = omp.depobj('inout', later);
      let open;
      const gate = new Promise((resolve) => (open = resolve));
      omp.task(() => gate.then(() => later.set([3, 4])), { depend: [token] });
      c.squareLater(later, 2, token.handle);
      const copied = omp.memcpyAsync(copy, later, { depend: [token] });
      open();
      await copied;
      seen.ordered = [...copy];

      const { Worker } = require('node:worker_threads');
      const worker = new Worker("require('llvm-offload/openmp').alloc('u8', 1, 1)", { eval: true });
      await require('node:events').once(worker, 'exit');
      const ours = await offload.compileOpenMP(\`int answer(void) {
        int value;
        #pragma omp target map(from: value)
        value = 42;
        return value;
      }\`);
      seen.together = [ours.function('answer')(), c.doubleAll(plain, 3), ...plain];
      return seen;`,
      { env },
    );
  });

  it('sees our devices', () => expect([seen.ours, seen.theirs]).toEqual([6, 6]));

  it('runs a plain target region on a device', () => expect(seen.plain).toEqual([1, 2, 4, 6]));

  it('copies to memory that wrap takes', () => {
    expect(seen.copies).toEqual([0, 1, 2].map((device) => [7, 8, device]));
  });

  it('computes on the copy that we have mapped', () => {
    expect(seen.mapped).toEqual({ present: [1, 0], before: [1, 2, 3], after: [2, 4, 6] });
  });

  it("keeps each device's declare target variables apart", () => {
    const offsets = [100, 101, 10, 100, 102];
    expect(seen.variables).toEqual(offsets.map((offset) => [offset + 1, 0, offset + 1, offset + 1001]));
  });

  it('orders a target nowait by a depobj of ours', () => expect(seen.ordered).toEqual([9, 16]));

  it('still works beside a Worker, and a library with code for the emulator', () => {
    expect(seen.together).toEqual([42, 1, 4, 8, 12]);
  });
});

describeWithHostPlugin('loaded at another moment', () => {
  it('works as an addon, when only liboffload has been started', () => {
    const script = `${PRELUDE}
    const device = offload.getDevice();
    const fromAddon = require(${JSON.stringify(library)});
    return [fromAddon, omp.deviceNum(device), ...omp.alloc('u8', 1).read().fill(9)];`;
    expect(evaluate(script, { env })).toEqual([6142, 0, 9]);
  });

  it('works when it is loaded first, and what cannot then work says what to do', () => {
    const script = `${PRELUDE}
    const c = load();
    const values = Int32Array.of(1, 2);
    omp.enterData({ to: [values] });
    c.doubleAll(values, 2);
    omp.exitData({ from: [values] });
    const queued = offload.getDevice().from(values).read();
    const refusal = await offload.compileOpenMP('void f(void) {}').catch((error) => error.message);
    return [c.countDevices(), omp.numDevices(), [...queued], refusal];`;
    const advice = expect.stringMatching(/call numDevices\(\).* before loading/);
    expect(evaluate(script, { env })).toEqual([4, 4, [2, 4], advice]);
  });
});

describeWithHostPlugin('with code for another GPU too', () => {
  const itWithoutGpu = itIf(!hasGpu(), 'this machine has a GPU');

  /** A cubin's header is all that the plugin reads of one that it will not load. */
  function cubinFor(capability: number) {
    const header = Buffer.alloc(64);
    header.set([0x7f, ...Buffer.from('ELF'), 2, 1, 1, 51, 7]);
    header.writeUInt16LE(2, 16); // an executable
    header.writeUInt16LE(190, 18); // for CUDA
    header.writeUInt32LE(0x400 | capability, 48);
    return header;
  }

  async function runWithImage(target: string, settings: object) {
    const image = target.startsWith('sm_') ? cubinFor(Number(target.slice(3))) : await compileImage('', { target });
    writeFileSync(join(folder, 'gpu.image'), image);
    const sources = [join(__dirname, 'fixtures', 'gpu-image.c'), 'usual.o', `-I${dirname(libomptargetHeader())}`];
    await runTool('clang', [...USUAL_FLAGS, ...sources, '-o', `${target}.so`], { cwd: folder });
    const script = `require('llvm-offload/openmp').numDevices();
      const values = Int32Array.of(1, 2);
      require('koffi').load(${JSON.stringify(join(folder, `${target}.so`))}).func('int double_all(void *, int)')(values, 2);
      console.log(...values);`;
    const { stdout, stderr } = succeeded(runScript(script, { env: { ...env, ...settings } }));
    return [stdout, stderr];
  }

  for (const [vendor, target] of [
    ['nvidia', 'sm_80'],
    ['amd', 'gfx90a'],
  ] as const) {
    itWithoutGpu(`runs on the CPU with a warning, if the GPU cannot run ${target}`, async () => {
      const driver = standInDriver(join(folder, vendor), vendor);
      expect(await runWithImage(target, driver)).toEqual([
        '2 4\n',
        expect.stringContaining('has no code for device 0'),
      ]);
    });
  }

  it('runs on the emulator, which cannot load a real cubin of its own generation', async () => {
    expect(await runWithImage('sm_90', { LLVM_OFFLOAD_EMULATE: 'nvidia' })).toEqual(['2 4\n', '']);
  });

  itWithoutGpu('is not prepared for by plain copies on a GPU', () => {
    const script = `const omp = require('llvm-offload/openmp');
      const isLoaded = () => require('node:fs').readFileSync('/proc/self/maps', 'utf8').includes('interposer');
      await omp.memcpyAsync(omp.alloc('i32', 2), Int32Array.of(1, 2));
      return [isLoaded(), omp.numDevices(), isLoaded()];`;
    expect(evaluate(script, { env: standInDriver(join(folder, 'nvidia'), 'nvidia') })).toEqual([false, 6, true]);
  });
});

const OLDER = '/usr/lib/llvm-19/lib/libomptarget.so.19.1';
const hasOlder = existsSync(OLDER) && installationFor('libomptarget').release === 22;

(hasOlder ? it : it.skip)('names a second libomptarget (needs LLVM 19 beside 22)', async () => {
  const [source, stranger] = ['stranger.c', 'stranger.so'].map((name) => join(folder, name));
  const constructor = `void __tgt_register_lib(void *); long nothing[4];
    __attribute__((constructor)) void start(void) { __tgt_register_lib(nothing); }`;
  writeFileSync(source, constructor);
  await runTool('clang', ['-fPIC', '-shared', source, OLDER, '-Wl,-rpath,/usr/lib/llvm-19/lib', '-o', stranger]);
  const script = `${PRELUDE}
    omp.numDevices();
    require('koffi').load(${JSON.stringify(stranger)});
    try { omp.wrap(4096n, 'u8', 1); } catch (error) { console.log(error.message); }`;
  const { stdout, stderr } = succeeded(runScript(script, { env }));
  expect(stderr).toMatch(/stranger\.so has loaded a second libomptarget, \S+\.19\.1, beside \S+\.22\.1/);
  expect(stdout).toContain(`a second libomptarget, ${OLDER}`);
});
