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

function checkInstall(name, specifier, nodes) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }\n');
  const { jest } = require('../package.json').devDependencies;
  run(folder, 'npm', 'install', '--no-audit', '--no-fund', specifier, `jest@${jest}`);
  writeMainJobs(folder);
  const ways = {
    import: [['job.mjs'], /as expected/],
    require: [['job.cjs'], /as expected/],
    jest: [['node_modules/jest/bin/jest.js'], /as expected/],
    command: [['node_modules/.bin/llvm-offload', 'doctor'], /ok +test launch/],
  };
  for (const node of nodes) {
    for (const [way, [args, expected]] of Object.entries(ways)) {
      const output = run(folder, node, ...args);
      if (!expected.test(output)) throw new Error(`${way} from the ${name} printed:\n${output}`);
    }
    console.log(`ok: ${name} on Node ${run(folder, node, '--version').trim()}, by ${Object.keys(ways).join(', ')}`);
  }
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
  checkInstall('tarball', tarball, nodes);
  checkInstall('git-url', `git+${pathToFileURL(root)}`, nodes);
} catch (error) {
  console.error(error.message, error.stdout ?? '');
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
