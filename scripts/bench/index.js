// npm run bench [-- [--all] [--json FILE] [--write] [GROUP...]]
// A group gives rows of { job, unit, ours, baseline, target?, family? }, or { skipped: reason }. The rows of a family
// are shown as one, the worst, unless --all is given. --write puts the table into docs/performance.md.
const { readFileSync, writeFileSync } = require('node:fs');
const { availableParallelism, cpus } = require('node:os');
const { join } = require('node:path');
const { parseArgs } = require('node:util');
const { getDevice } = require('llvm-offload');
const { installationFor } = require('../../dist/bindings/runtimes');
const { summarize } = require('./measure');

const inFamily = (family, rows) => (rows.skipped ? rows : rows.map((row) => ({ family, ...row })));
const onEmulator = (group) => () => (getDevice().emulated ? group() : { skipped: 'the device is a GPU' });
const onNvidia = (group) => () =>
  !getDevice().emulated && getDevice().target.startsWith('sm_') ? group() : { skipped: 'it needs an NVIDIA GPU' };

const GROUPS = {
  launches: () => require('./against-c').compareLaunches(),
  copies: () => require('./against-c').compareCopies(),
  start: () => require('./against-c').compareStartUp(),
  scaling: () => require('./scaling').compareScaling(),
  typescript: async () =>
    inFamily('a TypeScript kernel, beside its twin in C', await require('./typescript-kernels').compareWithC()),
  regions: () => require('./regions').compareRegions(),
  algorithms: () => require('./algorithms').compareAlgorithms(),
  ptx: onEmulator(async () =>
    inFamily('a kernel on the emulator from PTX, beside its source', await require('./ptx').comparePtxWithSource()),
  ),
  cub: onNvidia(() => require('./nvidia').compareWithCub()),
  cublas: onNvidia(() => require('./nvidia').compareWithCublas()),
  pocl: onEmulator(async () =>
    inFamily('a kernel on the emulator, beside PoCL', await require('./pocl').compareWithPocl()),
  ),
};

const figure = (value) => String(Number(value.toPrecision(3)));
const times = (ratio) => (ratio < 0.1 ? `1/${figure(1 / ratio)}` : `${ratio.toFixed(2)}×`);

function judge(group, { ours, baseline, ...row }) {
  // Round by round, so that the machine's slower and faster spells cancel out.
  const ratio = summarize(ours.map((each, round) => each / baseline[round])).median;
  const met = row.target === undefined || ratio <= row.target;
  return { group, ...row, ours: summarize(ours), baseline: summarize(baseline), ratio, met };
}

/** The rows, with each family's replaced by its worst, which also tells the family's median. */
function worstOfEachFamily(rows) {
  return rows.flatMap((row) => {
    if (row.family === undefined) return row;
    const members = rows.filter(({ family }) => family === row.family);
    if (row !== members.toSorted((a, b) => b.ratio - a.ratio)[0]) return [];
    const median = times(summarize(members.map(({ ratio }) => ratio)).median);
    return { ...row, job: `worst of ${members.length} (${row.job}; the median is ${median})` };
  });
}

function tableRow({ group, skipped, job, family, unit, ours, baseline, ratio, target, met }) {
  if (skipped) return `| ${group} | skipped: ${skipped} | | | | |`;
  const [ourTime, theirTime] = [ours, baseline].map(({ median }) => `${figure(median)} ${unit}`);
  const result = met ? times(ratio) : `**${times(ratio)}**`;
  const name = family ? `${family}: ${job}` : job;
  return `| ${[group, name, ourTime, theirTime, result, target === undefined ? '' : times(target)].join(' | ')} |`;
}

async function writeIntoManual(lines) {
  const page = join(__dirname, '..', '..', 'docs', 'performance.md');
  const between = /(?<=<!-- figures -->\n)[^]*(?=<!-- end of figures -->)/;
  const text = readFileSync(page, 'utf8').replace(between, () => `\n${lines.join('\n')}\n\n`);
  writeFileSync(page, await require('prettier').format(text, { filepath: page }));
}

async function main() {
  const options = { all: { type: 'boolean' }, json: { type: 'string' }, write: { type: 'boolean' } };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const unknown = positionals.find((name) => !Object.hasOwn(GROUPS, name));
  if (unknown !== undefined) {
    throw new Error(`there is no group '${unknown}'; there are ${Object.keys(GROUPS).join(', ')}`);
  }
  if (values.write && positionals.length > 0) throw new Error('--write replaces the whole table, so name no group');
  const setting =
    `${getDevice().name}; LLVM ${installationFor('liboffload').release}; Node ${process.version}; ` +
    `${cpus()[0].model}, ${availableParallelism()} cores.`;
  const [lines, results] = [[], []];
  const print = (line) => (lines.push(line), console.log(line));
  print(`${setting}\n\n| group | job | ours | baseline | ratio | at most |\n| --- | --- | --- | --- | --- | --- |`);
  for (const group of positionals.length > 0 ? positionals : Object.keys(GROUPS)) {
    globalThis.gc?.();
    const rows = await GROUPS[group]();
    const judged = rows.skipped ? [{ group, skipped: rows.skipped }] : rows.map((row) => judge(group, row));
    for (const row of values.all ? judged : worstOfEachFamily(judged)) print(tableRow(row));
    results.push(...judged);
  }
  if (values.json !== undefined) writeFileSync(values.json, `${JSON.stringify({ setting, results })}\n`);
  if (values.write) await writeIntoManual(lines);
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
