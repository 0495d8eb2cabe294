// Tries every .cu file under some folders, and prints which compile for a GPU, which load on the emulator, and why the
// rest don't. Where nvcc is installed, the rates count only the files that it accepts.
//
//   node scripts/cuda-survey.js [-I FOLDER]... [--target sm_90] [--results FILE] FOLDER...
//
// --results keeps the outcomes in a JSON file. A later run takes nvcc's verdicts and our successes from there, and
// tries only our failures again.
const { spawnSync } = require('node:child_process');
const { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { resolve } = require('node:path');
const { pathToFileURL } = require('node:url');
const { parseArgs } = require('node:util');

const { values: options, positionals: folders } = parseArgs({
  allowPositionals: true,
  options: {
    include: { type: 'string', short: 'I', multiple: true, default: [] },
    target: { type: 'string', default: 'sm_90' },
    results: { type: 'string' },
  },
});

process.env.LLVM_OFFLOAD_DEVICE = 'emulator';
const { compile, compileImage, getDevice } = require('../dist/lib');

/** The line of a compiler's output that names the cause. */
function causeIn(output) {
  const lines = output.trim().split('\n');
  return lines.find((line) => /\b(error|fatal)\b *:/.test(line)) ?? lines[0];
}

/** Each of these gives `{ failure }` or `{}`, and the emulator's also counts the kernels. */
const ATTEMPTS = {
  async nvcc(file) {
    const output = resolve(tmpdir(), `cuda-survey-${process.pid}.ptx`);
    const flags = ['-arch=sm_90', '-ptx', '-fdevice-syntax-only', ...options.include.map((folder) => `-I${folder}`)];
    const { error, status, stderr } = spawnSync('nvcc', [...flags, file, '-o', output], { encoding: 'utf8' });
    rmSync(output, { force: true });
    if (error) return { isAbsent: true };
    return status === 0 ? {} : { failure: causeIn(stderr) };
  },
  async [options.target](file) {
    await compileImage(pathToFileURL(file), { target: options.target, includeDirs: options.include });
    return {};
  },
  async emulator(file) {
    const program = await compile(getDevice(), pathToFileURL(file), { includeDirs: options.include });
    const kernels = program.kernelNames.map((name) => program.kernel(name)).length;
    program.dispose();
    return { kernels };
  },
};

/** Fills in the outcomes of one file that are missing or were our failures. */
async function survey(file, outcomes) {
  for (const [name, attempt] of Object.entries(ATTEMPTS)) {
    const isSettled = name in outcomes && (name === 'nvcc' || !outcomes[name].failure);
    if (!isSettled) outcomes[name] = await attempt(file).catch((error) => ({ failure: causeIn(error.message) }));
    if (outcomes.nvcc.failure)
      return console.log(`${file}\n  left out, since nvcc refuses it: ${outcomes.nvcc.failure}`);
  }
  const { [options.target]: gpu, emulator } = outcomes;
  console.log(`${file}\n  ${options.target}: ${gpu.failure ?? 'compiles'}`);
  console.log(`  emulator: ${emulator.failure ?? `loads ${emulator.kernels} kernels`}`);
}

function printRates(all) {
  const counted = all.filter(({ nvcc }) => !nvcc.failure);
  const rate = (name) => {
    const count = counted.filter((outcomes) => !outcomes[name].failure).length;
    return `${count} (${((100 * count) / (counted.length || 1)).toFixed(1)}%)`;
  };
  const hasNvcc = !all.some(({ nvcc }) => nvcc.isAbsent);
  console.log(`\n${all.length} files${hasNvcc ? `, of which nvcc accepts ${counted.length}` : '; nvcc was not found'}`);
  console.log(`${rate(options.target)} compile for ${options.target}`);
  console.log(`${rate('emulator')} load on the emulator`);
  console.log(`${counted.filter(({ emulator }) => emulator.kernels === 0).length} of those that load have no kernel`);
}

async function main() {
  const files = folders
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => resolve(folder, name)))
    .filter((file) => file.endsWith('.cu'))
    .sort();
  if (files.length === 0) throw new Error('give one or more folders that hold .cu files');
  const results = options.results && existsSync(options.results) ? JSON.parse(readFileSync(options.results)) : {};
  for (const file of files) {
    await survey(file, (results[file] ??= {}));
    if (options.results) writeFileSync(options.results, JSON.stringify(results, null, 1));
  }
  printRates(files.map((file) => results[file]));
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
