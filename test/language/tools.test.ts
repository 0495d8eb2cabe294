// The settings of build tools, without source maps, and the types. modules.test.ts runs the sample under each tool.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { ModuleKind, ScriptTarget, transpileModule } from 'typescript';
import { ROOT, runNode, scratchFolder, succeeded } from '../support/child';
import { EXPECTED, SAMPLE } from './sample';

const folder = scratchFolder();
const inFolder = (name: string) => join(folder, name);

beforeAll(() => {
  mkdirSync(inFolder('node_modules'));
  symlinkSync(ROOT, inFolder('node_modules/llvm-offload'));
  writeFileSync(inFolder('package.json'), '{}');
  writeFileSync(inFolder('program.ts'), SAMPLE);
  writeFileSync(
    inFolder('main.ts'),
    "import { run } from './program'; run(2).then((result) => console.log(JSON.stringify(result)));",
  );
});

function node(...args: string[]) {
  return succeeded(runNode(args, { cwd: folder, timeout: 110_000 })).stdout;
}

function expectRight(
  output: string,
  quoted: RegExp = /`const scaled ?= ?z\[0\] ?> ?0 ?&& ?z\[1\] ?> ?factor;`: factor is captured/,
) {
  expect(JSON.parse(output)).toEqual({ y: EXPECTED, refusal: expect.stringMatching(quoted) });
}

const TSC = [
  require.resolve('typescript/bin/tsc'),
  '--strict',
  '--skipLibCheck',
  '--module',
  'node16',
  '--target',
  'es2022',
  '--types',
  'node',
  '--typeRoots',
  join(ROOT, 'node_modules/@types'),
];

describe('a kernel survives', () => {
  it.each([{}, { keepNames: true, minifyIdentifiers: false }, { target: 'es2016' }])(
    'esbuild with minification and %j',
    (options) => {
      const bundle = {
        bundle: true,
        minifySyntax: true,
        minifyWhitespace: true,
        minifyIdentifiers: true,
        platform: 'node',
        packages: 'external',
      } as const;
      buildSync({ entryPoints: [inFolder('main.ts')], outfile: inFolder('bundle.js'), ...bundle, ...options });
      expectRight(node('bundle.js'), /`.*\[1\]>.*`: \w+ is captured/);
    },
  );
});

describe('what a tool may have written is refused, with the setting to change:', () => {
  const refusalOf = (file: string) => runNode([file], { cwd: folder }).stderr;

  it("ES5's loops and default values", () => {
    const compilerOptions = { target: ScriptTarget.ES5, module: ModuleKind.CommonJS };
    writeFileSync(inFolder('old.js'), transpileModule(SAMPLE, { compilerOptions }).outputText);
    expect(refusalOf('old.js')).toMatch(/cannot run.*set its target to ES2018 or later/);
  });

  it("a minifier's name for __name", () => {
    const options = { bundle: true, minify: true, keepNames: true, platform: 'node', packages: 'external' } as const;
    buildSync({ entryPoints: [inFolder('main.ts')], outfile: inFolder('names.js'), ...options });
    expect(refusalOf('names.js')).toMatch(/is captured.*turn off its keepNames/);
  });
});

describe('the types', () => {
  it('come from the parameter list and refuse misuse, and what tsc writes runs', () => {
    writeFileSync(
      inFolder('types.ts'),
      `import { array, getDevice, helper, inout, input, kernel, local, offload, output, type ReadonlyKernelArray, type Scalar, struct } from 'llvm-offload';
      import { reduce, scan, sort } from 'llvm-offload/algorithms';
      type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
      const point = struct({ x: 'f32', taps: array('u64', 2) });
      const options = struct({ on: 'bool', data: inout('i32'), point });
      kernel(['u64', input('f32'), output('i64'), options, local('u32'), inout(point), input(point), output('bool')], (thread, n, x, big, o, scratch, points, fixed, flags) => {
        const tile = thread.shared('u64', 4);
        const exact: Same<[typeof n, (typeof x)[0], (typeof big)[0], typeof o.on, (typeof o.point.taps)[0], (typeof tile)[0], (typeof scratch)[0]], [bigint, number, bigint, boolean, bigint, bigint, number]> = true;
        o.data[0] = thread.atomicAdd(scratch, 0, 1) + thread.atomicLoad(x, 0);
        points[0].taps[1] = thread.atomicMax(big, 0, n);
        flags[0] = x[0] > 0;
        // @ts-expect-error an input is read-only
        x[0] = 1;
        // @ts-expect-error so are its structs
        fixed[0].x = 1;
        // @ts-expect-error and to atomics too
        thread.atomicAdd(x, 0, 1);
        // @ts-expect-error a struct by value is read-only
        o.point.x = 1;
        // @ts-expect-error an i64 takes a bigint
        big[0] = 1;
        // @ts-expect-error an array has no methods
        o.data.fill(0);
        // @ts-expect-error no such type
        thread.shared('float', 4);
      });
      const Body = struct({ at: struct({ x: 'f32', y: 'f16' }), id: 'u64', taps: array('i32', 2) });
      const total = helper((values: ReadonlyKernelArray<number>) => values[0] + values[1], { uses: () => [] });
      total([1, 2]) satisfies number;
      kernel([input(Body), output(Body), inout('bf16')], (thread, from, to, halves) => {
        const own = thread.array(Body, 2), wide = thread.array('i64', 2);
        to[0] = own[0] = from[0];
        to[1] = { ...from[1], at: { x: total(halves), y: thread.laneId }, taps: [1, 2] };
        let moved = thread.shuffle(1, 0);
        moved = thread.shuffleUp({ a: wide[0], b: 1 }, 1).b + thread.ballot(true) + thread.bitsFloat(thread.floatBits(1));
        wide[1] = thread.shuffleXor(own[1].id, 1);
        // @ts-expect-error no such field
        own[0].at.z = 1;
        // @ts-expect-error a missing field
        to[0] = { at: from[0].at, id: 1n };
        // @ts-expect-error a field of the wrong type
        to[0] = { ...from[0], id: 1 };
        // @ts-expect-error an input's inner array is read-only
        from[0].taps[0] = 1;
        // @ts-expect-error a half takes a number
        halves[0] = wide[0];
      }, { uses: () => [Body, total] });
      // @ts-expect-error uses is a function
      helper(total, { uses: [total] });
      const copyOf = <T extends Scalar>(type: T) => kernel([input(type), output(type)], (thread, x, y) => (y[0] = x[x.length - 1]));
      const scaleOf = <T extends 'f16' | 'f32'>(type: T) =>
        kernel([input(type), output(type)], (thread, x, y) => (y[0] = thread.shared(type, 1)[0] + 2 * x[0]), { uses: () => [type] });
      offload(scaleOf('f32'), [new Float32Array(1), new Float32Array(1)]);
      // @ts-expect-error a wrong element type
      offload(copyOf('i64'), [new Float32Array(1), new BigInt64Array(1)]);
      reduce(new BigInt64Array(1), (a, b) => a * b, { initial: 1n }) satisfies Promise<bigint>;
      reduce(getDevice().alloc('f16', 1), 'max') satisfies Promise<number>;
      scan(getDevice().alloc('u32', 1), new Uint32Array(1), (a, b) => a ^ b);
      scan(new Float32Array(1), new Uint32Array(1), 'sum');
      // @ts-expect-error no such operation
      reduce(new Float32Array(1), 'mean');
      // @ts-expect-error structs have no order
      sort(getDevice().alloc(Body, 1));
      // @ts-expect-error more parameters than types
      kernel(['f32'], (thread, a, b) => {});
      const scale = kernel(['f32', inout('f32')], (thread, a, y) => (y[0] *= a));
      offload(scale, [2, new Float32Array(1)]);
      // @ts-expect-error a wrong element type
      offload(scale, [2, new Float64Array(1)]);
      // @ts-expect-error a missing argument
      offload(scale, [2]);
      scale.compile(getDevice()).then((compiled) => {
        getDevice().createQueue().launch(compiled, [2, getDevice().alloc('f32', 1)], { threads: 1 });
        // @ts-expect-error a wrong element type
        getDevice().createQueue().launch(compiled, [2, getDevice().alloc('i32', 1)], { threads: 1 });
      });`,
    );
    expect(node(...TSC, '--outDir', 'built', 'types.ts', 'main.ts')).toBe('');
    expectRight(node('built/main.js'));
  });
});
