// Installs the package as users get it, from a tarball and from a git URL, and runs the main job every way they would.
// The git URL installs the last commit, not the working tree.
const { execFileSync } = require('node:child_process');
const { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { delimiter, join } = require('node:path');
const { pathToFileURL } = require('node:url');

const root = join(__dirname, '..');
const scratch = mkdtempSync(join(tmpdir(), 'llvm-offload-package-'));
const tool = (name) => join(root, 'node_modules', '.bin', name);
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });

/** NEWEST_NODE if it is set, else conda-forge's, which micromamba installs. Null where there is neither. */
function newestNode() {
  if (process.env.NEWEST_NODE) return process.env.NEWEST_NODE;
  const prefix = join(root, '.sysroot', 'newest-node');
  if (!existsSync(join(prefix, 'bin', 'node'))) {
    if (!process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, 'micromamba')))) return null;
    run(root, 'micromamba', 'create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', 'nodejs');
  }
  return join(prefix, 'bin', 'node');
}

function writeMainJobs(folder) {
  const module = readFileSync(join(root, 'docs', 'examples', 'main-job.mjs'), 'utf8');
  const body = module.replace(/^import (?:\* as )?(.+) from (.+);$/gm, 'const $1 = require($2);');
  writeFileSync(join(folder, 'job.mjs'), module);
  writeFileSync(join(folder, 'job.cjs'), `(async () => {\n${body}})();\n`);
  writeFileSync(join(folder, 'job.test.js'), `test('the main job', async () => {\n${body}}, 60_000);\n`);
}

/** One suite that uses the whole testing kit. With LEAK set, its test leaks an array and must fail. */
const kitSuite = (runner, setUp, comparison) => `
import { afterEach, beforeEach, describe, it${runner === 'vitest' ? ', expect' : ''} } from '${runner}';
import { assertMatchesArray, describeEachDevice, failOnLeaks, matchers } from 'llvm-offload/testing';
import { alloc, deviceNum, memcpyAsync } from 'llvm-offload/openmp';
${setUp}
describeEachDevice('a copy', (device) => {
  failOnLeaks({ beforeEach, afterEach });
  it('arrives', async () => {
    const array = alloc('f32', 2, deviceNum(device));
    await memcpyAsync(array, Float32Array.of(1, 2.5));
    ${comparison};
    if (!process.env.LEAK) array.dispose();
  });
}, { describe });
`;

/** Runs what must fail, and gives all that it printed. */
function failureOf(action) {
  try {
    action();
  } catch (error) {
    return error.stdout + error.stderr;
  }
  throw new Error(`this should have failed: ${action}`);
}

function expectOutput(what, output, expected) {
  if (!expected.test(output)) throw new Error(`${what} printed:\n${output}`);
}

function checkRunners(folder) {
  writeFileSync(
    join(folder, 'kit.spec.mts'),
    kitSuite('vitest', 'expect.extend(matchers);', 'expect(array).toMatchArray([1, 2.5], { ulps: 1 })') +
      '// @ts-expect-error: the matcher has types\nvoid (() => expect([1]).toMatchArray([1], { ulp: 1 }));\n',
  );
  writeFileSync(join(folder, 'kit.mts'), kitSuite('node:test', '', 'assertMatchesArray(array, [1, 2.5], { ulps: 1 })'));
  const types = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'esnext', '--types', 'node'];
  run(folder, tool('tsc'), ...types, '--outDir', 'built', 'kit.spec.mts', 'kit.mts');
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--no-color', 'kit.spec.mts'];
  const runners = {
    'vitest in forks': [[...vitest, '--pool=forks'], /Tests +[1-9]\d* passed/],
    'vitest in threads': [[...vitest, '--pool=threads'], /Tests +[1-9]\d* passed/],
    'node:test': [['--test', 'built/kit.mjs'], /pass [1-9]/],
  };
  for (const [name, [args, expected]] of Object.entries(runners)) {
    expectOutput(name, run(folder, process.execPath, ...args), expected);
    expectOutput(
      name,
      failureOf(() => run(folder, 'env', 'LEAK=1', process.execPath, ...args)),
      /leaked 1 undisposed/,
    );
  }
  console.log(`ok: the testing kit and its types under ${Object.keys(runners).join(', ')}`);
}

function checkBundles(folder) {
  const bundleAndRun = (extension, ...flags) => {
    const [format, output] = [extension === 'mjs' ? 'esm' : 'cjs', `built/bundle.${extension}`];
    run(
      folder,
      tool('esbuild'),
      `job.${extension}`,
      '--bundle',
      '--platform=node',
      `--format=${format}`,
      `--outfile=${output}`,
      ...flags,
    );
    return run(folder, process.execPath, output);
  };
  for (const extension of ['cjs', 'mjs']) {
    expectOutput('a bundle', bundleAndRun(extension, '--external:llvm-offload'), /as expected/);
    for (const flags of [[], ['--external:koffi']]) {
      expectOutput(
        'a bundle',
        failureOf(() => bundleAndRun(extension, ...flags)),
        /Error: .*Mark llvm-offload as external/,
      );
    }
  }
  console.log('ok: esbuild, with the package external and with the advice to make it so');
}

function checkInstall(name, specifier, nodes) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }\n');
  const tools = name === 'tarball' ? ['jest', 'vitest', '@types/node'] : ['jest'];
  const { devDependencies } = require('../package.json');
  run(
    folder,
    'npm',
    'install',
    '--no-audit',
    '--no-fund',
    specifier,
    ...tools.map((each) => `${each}@${devDependencies[each]}`),
  );
  writeMainJobs(folder);
  const ways = {
    import: [['job.mjs'], /as expected/],
    require: [['job.cjs'], /as expected/],
    jest: [['node_modules/jest/bin/jest.js'], /as expected/],
    command: [['node_modules/.bin/llvm-offload', 'doctor'], /ok +test launch/],
  };
  for (const node of nodes) {
    for (const [way, [args, expected]] of Object.entries(ways)) {
      expectOutput(`${way} from the ${name}`, run(folder, node, ...args), expected);
    }
    console.log(`ok: ${name} on Node ${run(folder, node, '--version').trim()}, by ${Object.keys(ways).join(', ')}`);
  }
  return folder;
}

try {
  const tarball = join(
    scratch,
    run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim().split('\n').at(-1),
  );
  run(root, tool('publint'), 'run', '--strict', tarball);
  run(root, tool('attw'), tarball);
  console.log('ok: publint and are-the-types-wrong');
  const newest = newestNode();
  if (newest === null) console.log('skipped: the newest Node, since there is no micromamba and NEWEST_NODE is not set');
  const nodes = newest === null ? [process.execPath] : [process.execPath, newest];
  const installed = checkInstall('tarball', tarball, nodes);
  checkRunners(installed);
  checkBundles(installed);
  expectOutput(
    'selftest',
    run(installed, 'env', 'LLVM_OFFLOAD_DEVICE=0', 'npx', 'llvm-offload', 'selftest'),
    /passed, 0 failed/,
  );
  console.log('ok: the self-test from the tarball');
  checkInstall('git-url', `git+${pathToFileURL(root)}`, nodes);
} catch (error) {
  console.error(error.message, error.stdout ?? '');
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
