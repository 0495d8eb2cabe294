import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { reduceKernels } from '../../lib/toolkit/algorithms';
import { ROOT, runNode, scratchFolder, succeeded } from '../support/child';

const folder = scratchFolder();
const images = join(folder, 'my images');
const precompile = (...args: string[]) =>
  runNode([join(ROOT, 'dist/lib/tools/cli/index.js'), 'precompile', ...args], { cwd: folder });

/** Runs the kernels on a host that has neither a compiler nor a cache. */
const serve = (env = {}) =>
  runNode(['main.mjs'], {
    cwd: folder,
    env: {
      LLVM_OFFLOAD_DEVICE: 'emulator',
      LLVM_OFFLOAD_IMAGES: images,
      LLVM_OFFLOAD_CLANG: join(folder, 'no-clang'),
      LLVM_OFFLOAD_CACHE: join(folder, 'empty-cache'),
      ...env,
    },
  });

let written;

beforeAll(() => {
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/llvm-offload'));
  writeFileSync(
    join(folder, 'kernels.mjs'),
    `import { inout, kernel } from 'llvm-offload';
    import { reduceKernels } from 'llvm-offload/algorithms';
    const FACTOR = Number(process.env.FACTOR ?? 3);
    export const scale = kernel([inout('u8')], (thread, x) => (x[0] *= FACTOR), { uses: () => [FACTOR] });
    export const others = { sum: reduceKernels('u8', 'sum'), again: scale, unrelated: new Map() };`,
  );
  writeFileSync(
    join(folder, 'main.mjs'),
    `import { offload } from 'llvm-offload';
    import { reduce } from 'llvm-offload/algorithms';
    import { scale } from './kernels.mjs';
    const x = Uint8Array.of(2, 1);
    await offload(scale, [x]);
    console.log(await reduce(x, 'sum'));`,
  );
  writeFileSync(join(folder, 'none.cjs'), 'exports.answer = 42;');
  written = JSON.parse(
    succeeded(precompile('kernels.mjs', '-t', 'gfx90a', '--target', 'emulator', '-o', images, '--json')).stdout,
  ).images;
});

it('writes each exported kernel for each target', () => {
  const names = ['scale', ...reduceKernels('u8', 'sum').map((_, index) => `others.sum.${index}`)];
  const expected = names.flatMap((name) => [`${name} emulator`, `${name} gfx90a`]);
  expect(written.map(({ kernel, target }) => `${kernel} ${target}`).sort()).toEqual(expected.sort());
  expect(readdirSync(images).filter((name) => name.endsWith('.image'))).toHaveLength(expected.length);
});

it('lets a host without clang run them', () => expect(succeeded(serve()).stdout).toBe('7\n'));

it('never uses the image of a kernel whose constant has changed', () => {
  expect(serve({ FACTOR: '4' })).toMatchObject({
    stdout: '',
    stderr: expect.stringMatching(/no current image of kernel for emulator; run llvm-offload precompile again/),
  });
});

it('passes over a damaged image', () => {
  const { file } = written.find(({ kernel, target }) => kernel === 'scale' && target === 'emulator');
  const whole = readFileSync(file);
  writeFileSync(file, whole.subarray(0, -1));
  const { stderr } = serve();
  writeFileSync(file, whole);
  expect(stderr).toMatch(/no current image/);
});

it.each([
  [['kernels.mjs', '-o', 'out'], 2, /needs a target/],
  [['kernels.mjs', '-t', 'sm_90'], 2, /needs a folder/],
  [['missing.mjs', '-t', 'sm_90', '-o', 'out'], 1, /cannot read missing.mjs/],
  [['none.cjs', '-t', 'sm_90', '-o', 'out'], 1, /exports no TypeScript kernel/],
  [['kernels.mjs', '-t', 'voodoo', '-o', 'out'], 1, /the target is 'voodoo'/],
])('refuses %j', (args, status, message) => {
  expect(precompile(...args)).toMatchObject({ status, stderr: expect.stringMatching(message) });
});
