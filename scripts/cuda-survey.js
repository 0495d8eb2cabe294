// Tries every CUDA and HIP source under some folders, and prints which compile for a GPU, which load on the emulator, and
// why the rest don't. A file counts only if none of its kernels is refused.
//
//   node scripts/cuda-survey.js [-I FOLDER]... [--target sm_90] [--results FILE] (FOLDER | FILE)...
//
// A source is a .cu or .hip file, or a .cpp file that has a kernel. --results keeps the outcomes in a JSON file, and a
// later run then tries only the failures again.
const { existsSync, readdirSync, readFileSync, statSync, writeFileSync } = require('node:fs');
const { resolve } = require('node:path');
const { pathToFileURL } = require('node:url');
const { parseArgs } = require('node:util');

const { values: options, positionals: paths } = parseArgs({
  allowPositionals: true,
  options: {
    include: { type: 'string', short: 'I', multiple: true, default: [] },
    target: { type: 'string', multiple: true, default: ['sm_90', 'emulator'] },
    results: { type: 'string' },
  },
});

process.env.LLVM_OFFLOAD_DEVICE = 'emulator';
const { compileImage, getDevice } = require('../dist/lib');
const { readImage } = require('../dist/lib/image');

/** The line of a compiler's output that names the cause. */
function causeIn(output) {
  const lines = output.trim().split('\n');
  return lines.find((line) => /\b(error|fatal)\b *:/.test(line)) ?? lines[0];
}

/** How many kernels were built and refused, and the first failure if there is one. */
async function attempt(file, target) {
  const image = await compileImage(pathToFileURL(file), { target, language: 'cuda', includeDirs: options.include });
  const { kernels } = readImage(image);
  const refused = kernels.filter(({ refusal }) => refusal !== undefined);
  if (target === 'emulator') {
    const program = getDevice().loadProgram(image);
    for (const kernel of kernels) if (!refused.includes(kernel)) program.kernel(kernel.symbol);
    program.dispose();
  }
  const failure = refused.length > 0 ? causeIn(refused[0].refusal) : undefined;
  return { built: kernels.length - refused.length, refused: refused.length, failure };
}

function sourcesIn(path) {
  if (statSync(path).isFile()) return [resolve(path)];
  const hasKernel = (file) => readFileSync(file, 'utf8').includes('__global__');
  return readdirSync(path, { recursive: true })
    .map((name) => resolve(path, name))
    .filter((file) => /\.(cu|hip)$/.test(file) || (file.endsWith('.cpp') && hasKernel(file)));
}

function describe({ built, refused, failure }) {
  if (built === undefined) return failure;
  return refused > 0 ? `${built} kernels, and ${refused} refused: ${failure}` : `${built} kernels`;
}

function printRate(target, outcomes) {
  const whole = outcomes.filter(({ failure }) => failure === undefined);
  const [empty, partly] = [whole.filter(({ built }) => built === 0), outcomes.filter(({ refused }) => refused > 0)];
  const percent = ((100 * whole.length) / outcomes.length).toFixed(1);
  console.log(
    `${target}: ${whole.length} of ${outcomes.length} (${percent}%), of which ${empty.length} have no kernel; ` +
      `${partly.length} more with some kernels refused`,
  );
}

async function main() {
  const files = paths.flatMap(sourcesIn).sort();
  if (files.length === 0) throw new Error('give one or more sources, or folders that hold some');
  const results = options.results && existsSync(options.results) ? JSON.parse(readFileSync(options.results)) : {};
  for (const file of files) {
    console.log(file);
    const outcomes = (results[file] ??= {});
    for (const target of options.target) {
      if (outcomes[target] === undefined || outcomes[target].failure !== undefined) {
        outcomes[target] = await attempt(file, target).catch((error) => ({ failure: causeIn(error.message) }));
      }
      console.log(`  ${target}: ${describe(outcomes[target])}`);
    }
    if (options.results) writeFileSync(options.results, JSON.stringify(results, null, 1));
  }
  console.log();
  for (const target of options.target) {
    printRate(
      target,
      files.map((file) => results[file][target]),
    );
  }
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
