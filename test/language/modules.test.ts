// The sample, and helpers from another module and from a package, under each tool, and the places that errors name.
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { spawnSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { ModuleKind, ScriptTarget, transpileModule } from 'typescript';
import { ROOT, runNode, scratchFolder, succeeded } from '../support/child';
import { itIf } from '../support/kernels';
import { EXPECTED, SAMPLE } from './sample';

const CURVES = `import { helper } from 'llvm-offload';
import { lerp } from 'easing';

interface Unused {
  shiftsTheLines: true;
}
export const TOP: number = 10;
export const WEIGHTS = Float64Array.of(1, 0.5);
export const ease = helper((t: number) => lerp(0, TOP, t * t), { uses: () => [lerp, TOP] });
export function weigh(value: number, index: number): { weighted: number } {
  return { weighted: value * WEIGHTS[index] };
}
helper(weigh, { uses: () => [WEIGHTS] });
export const forgetful = (value: number): number =>
  value * TOP;
`;

const PROGRAM = `import { inout, kernel, offload } from 'llvm-offload';
import { random } from 'llvm-offload/algorithms';
import * as curves from './curves.ts';
import { ease, forgetful, TOP } from './curves.ts';

type Unused = {
  shiftsTheLines: true;
};
const messageOf = async (work: () => unknown) => {
  try {
    await work();
  } catch (error) {
    return (error as Error).message;
  }
};

export async function run(type: 'f64') {
  const sample = kernel(['i32', inout(type)], (thread, index, values) => {
    const scratch = thread.array(type, TOP);
    const { weighted } = curves.weigh(ease(values[0]), index);
    scratch[index] = weighted + random(0, 0);
    values[0] = scratch[index];
  }, { uses: () => [ease, curves.weigh, random, TOP, type] });
  const values = Float64Array.of(0.5);
  await offload(sample, [1, values]);
  return {
    answers: [values[0], curves.weigh(ease(0.5), 1).weighted + random(0, 0)],
    checked: await messageOf(() => offload(sample, [2, values])),
    unlisted: await messageOf(() => kernel([inout('f64')], (thread, values) => {
      values[0] = TOP + ease(values[0]);
    }, { uses: () => [TOP] })),
    inHelper: await messageOf(() => kernel([], () => forgetful(1), { uses: () => [forgetful] })),
  };
}
`;

const SAVE = "Promise.all([run('f64'), runSample(2)]).then((all) => writeFileSync('result.json', JSON.stringify(all)))";
const IMPORTS = `import { writeFileSync } from 'node:fs';
import { run } from './program.ts';
import { run as runSample } from './sample.ts';
`;
const PACKAGE = `const { helper } = require('llvm-offload');
const difference = (a, b) => b - a;
exports.lerp = helper((a, b, t) => a + difference(a, b) * t, { uses: () => [difference] });`;

const scratch = realpathSync(scratchFolder());
const env = { LLVM_OFFLOAD_DEVICE: 'emulator' };
const newestNode = process.env.NEWEST_NODE ?? (process.features['typescript'] ? process.execPath : '');

/** A project in a folder with a space in its name, whose files have the line ends of Windows. */
function project(name: string, type: 'module' | 'commonjs', extension = '.ts') {
  const folder = join(scratch, `my ${name}`);
  const files = {
    'package.json': JSON.stringify({ type }),
    'node_modules/easing/index.js': PACKAGE,
    'node_modules/easing/package.json': '{ "main": "index.js" }',
    'curves.ts': CURVES,
    'program.ts': PROGRAM,
    'sample.ts': SAMPLE,
    'main.ts': IMPORTS + SAVE,
    'main.test.ts': `${IMPORTS}test('runs', () => ${SAVE}, 100_000);`,
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text.replaceAll(".ts'", `${extension}'`).replaceAll('\n', '\r\n'));
  }
  symlinkSync(ROOT, join(folder, 'node_modules/llvm-offload'));
  return folder;
}

function expectRight(folder: string, ...args: string[]) {
  if (args.length > 0) succeeded(runNode(args, { cwd: folder, env }));
  const [{ answers, checked, unlisted, inHelper }, sample] = JSON.parse(
    readFileSync(join(folder, 'result.json'), 'utf8'),
  );
  expect(sample).toEqual({ y: EXPECTED, refusal: expect.stringContaining('z[1] > factor;`: factor is captured') });
  expect(answers).toEqual([1.25 + 0x6627e8d5 / 2 ** 32, answers[0]]);
  expect(checked).toContain(`\`return { weighted: value * WEIGHTS[index] };\` in ${join(folder, 'curves.ts')}:11`);
  expect(checked).toContain('index 2 is out of range for WEIGHTS, whose length is 2');
  expect(unlisted).toContain(
    `${join(folder, 'program.ts')}:30: the kernel cannot run \`values[0] = TOP + ease(values[0]);\`: ease is`,
  );
  expect(unlisted).toContain('{ uses: () => [TOP, ease] }');
  expect(inHelper).toContain(`${join(folder, 'curves.ts')}:15: `);
  expect(inHelper).toContain('helper(..., { uses: () => [TOP] })');
}

describe('helpers from other modules work, and errors name the file, the line and the name as written, under', () => {
  it.each(['commonjs', 'module'] as const)('tsc, with the package type %s', (type) => {
    const folder = project(`tsc ${type}`, type, '.js');
    const module = type === 'module' ? ModuleKind.ES2022 : ModuleKind.CommonJS;
    for (const name of ['curves', 'program', 'sample', 'main']) {
      const { outputText, sourceMapText } = transpileModule(readFileSync(join(folder, `${name}.ts`), 'utf8'), {
        fileName: `${name}.ts`,
        compilerOptions: { target: ScriptTarget.ES2022, module, sourceMap: true, esModuleInterop: true },
      });
      writeFileSync(join(folder, `${name}.js`), outputText);
      writeFileSync(join(folder, `${name}.js.map`), sourceMapText);
    }
    expectRight(folder, 'main.js');
  });

  it.each(['commonjs', 'module'] as const)('tsx, with the package type %s', (type) => {
    expectRight(project(`tsx ${type}`, type), require.resolve('tsx/cli'), 'main.ts');
  });

  it("esbuild's minifier", () => {
    const folder = project('esbuild', 'commonjs');
    const options = { bundle: true, minify: true, sourcemap: true, platform: 'node' } as const;
    buildSync({
      absWorkingDir: folder,
      entryPoints: ['main.ts'],
      outdir: 'out',
      external: ['llvm-offload'],
      ...options,
    });
    expectRight(folder, 'out/main.js');
  });

  it('ts-jest with coverage', () => {
    const folder = project('jest', 'commonjs', '');
    const tsconfig = { target: 'es2022', module: 'commonjs', isolatedModules: true };
    const transform = { '\\.ts$': [require.resolve('ts-jest'), { tsconfig }] };
    const config = JSON.stringify({
      rootDir: folder,
      cacheDirectory: join(folder, 'cache'),
      transform,
      coverageReporters: ['json-summary'],
    });
    expectRight(folder, require.resolve('jest/bin/jest'), '--runInBand', '--coverage', '--config', config);
    const summary = JSON.parse(readFileSync(join(folder, 'coverage/coverage-summary.json'), 'utf8'));
    expect(summary[join(folder, 'sample.ts')].statements.total).toBeGreaterThan(30);
  });

  it('vitest', () => {
    const vitest = join(dirname(require.resolve('vitest/package.json')), 'vitest.mjs');
    const folder = project('vitest', 'module');
    // An installed package lies in node_modules, where vitest leaves it alone. This one is only linked there.
    const config = { test: { globals: true, server: { deps: { external: [join(ROOT, 'dist')] } } } };
    writeFileSync(join(folder, 'vitest.config.js'), `export default ${JSON.stringify(config)};`);
    expectRight(folder, vitest, 'run');
  });

  itIf(existsSync(newestNode), 'it needs Node 22.18 or later, or NEWEST_NODE')("Node's own type stripping", () => {
    const folder = project('node', 'module');
    const { status, stderr } = spawnSync(newestNode, ['main.ts'], {
      cwd: folder,
      env: { ...process.env, ...env },
      encoding: 'utf8',
    });
    expect([status, status === 0 ? '' : stderr]).toEqual([0, '']);
    expectRight(folder);
  });
});
