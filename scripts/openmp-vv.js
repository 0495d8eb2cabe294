// Runs tests of the OpenMP Validation and Verification suite through compileOpenMP on the emulator, and each also as
// a program that plain clang builds for the host plugin. It fails if fewer than 95% of the latter's passes pass.
//
//   node scripts/openmp-vv.js FOLDER [PATTERN]
//
// FOLDER is a checkout of https://github.com/OpenMP-Validation-and-Verification/OpenMP_VV. PATTERN is a regular
// expression for the paths of the C and C++ tests to run, from its tests/ folder. Run `npm run build` first.
const { spawnSync } = require('node:child_process');
const { mkdtempSync, readdirSync, rmSync } = require('node:fs');
const { machine, tmpdir } = require('node:os');
const { join, resolve } = require('node:path');
const { installationFor } = require('../dist/bindings/runtimes');
const { findTool } = require('../dist/lib/toolkit/toolchain/tools');

const DEFAULT_PATTERN =
  '^4\\.5/target(_data|_enter_data|_update|_teams_distribute)?/.*\\.c$|^5\\.1/target/test_target_memcpy.*_async.*\\.c$';
const TIMEOUT_MILLISECONDS = 120_000;

const THROUGH_PACKAGE = `
  const [path, headers] = process.argv.slice(1);
  require('llvm-offload')
    .compileOpenMP(require('node:url').pathToFileURL(path), { includeDirs: [headers] })
    .then((library) => {
      const main = library.function('main');
      process.exitCode = main(...main.parameters.map(({ type }) => (type === 'i32' ? 0 : null))) === 0 ? 0 : 1;
    })
    .catch((error) => {
      console.error(error.message);
      process.exitCode = 1;
    });`;

/** Runs a program, and returns why it failed, or null. A test that says it ran on the host has failed. */
function failureOf(program, args, env = {}) {
  const options = { cwd: join(__dirname, '..'), env: { ...process.env, ...env }, timeout: TIMEOUT_MILLISECONDS };
  const { status, signal, stdout, stderr } = spawnSync(program, args, { ...options, encoding: 'utf8' });
  if (status === 0 && !/Test (failed|skipped|passed on the host)/.test(stdout)) return null;
  const lines = `${stderr}${stdout}`.trim().split('\n');
  return signal ?? lines.find((line) => /error/i.test(line)) ?? lines.at(-1);
}

function underPlainClang(path, headers, program) {
  const flags = ['-O2', '-fopenmp', `-fopenmp-targets=${machine()}-pc-linux-gnu`, '-I', headers, '-lm'];
  if (path.endsWith('.cpp')) flags.push('--driver-mode=g++');
  const env = { LD_LIBRARY_PATH: installationFor('libomptarget').libraryFolder };
  return failureOf(findTool('clang'), [path, ...flags, '-o', program]) ?? failureOf(program, [], env);
}

const [folder, pattern = DEFAULT_PATTERN] = process.argv.slice(2);
if (folder === undefined) {
  console.error('usage: node scripts/openmp-vv.js FOLDER [PATTERN]');
  process.exit(2);
}
const [testFolder, headers] = ['tests', 'ompvv'].map((name) => resolve(folder, name));
const tests = readdirSync(testFolder, { recursive: true })
  .filter((name) => /\.c(pp)?$/.test(name) && new RegExp(pattern).test(name))
  .sort();
const scratch = mkdtempSync(join(tmpdir(), 'openmp-vv-'));
const results = tests.map((name) => {
  const path = join(testFolder, name);
  const plain = underPlainClang(path, headers, join(scratch, 'test'));
  const ours = failureOf(process.execPath, ['-e', THROUGH_PACKAGE, path, headers], { LLVM_OFFLOAD_DEVICE: 'emulator' });
  console.log(`${ours === null ? 'pass' : 'FAIL'}  ${name}`);
  if (ours !== null) console.log(`        emulator: ${ours}`);
  if (plain !== null) console.log(`        plain clang: ${plain}`);
  return { plain: plain === null, ours: ours === null };
});
rmSync(scratch, { recursive: true });

const count = (isCounted) => results.filter(isCounted).length;
const [plain, both] = [count((each) => each.plain), count((each) => each.plain && each.ours)];
console.log(
  `\n${tests.length} tests: ${plain} pass under plain clang, and ${count((each) => each.ours)} on the emulator.`,
);
console.log(`Of the former, the emulator passes ${both} (${((100 * both) / plain).toFixed(1)}%).`);
process.exitCode = both / plain >= 0.95 ? 0 : 1;
