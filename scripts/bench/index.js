// npm run bench [-- [--json FILE] [GROUP...]]
const { writeFileSync } = require('node:fs');
const { availableParallelism, cpus } = require('node:os');
const { parseArgs } = require('node:util');
const { getDevice } = require('llvm-offload');
const { installationFor } = require('../../dist/bindings/runtimes');
const { summarize } = require('./measure');

const GROUPS = {
  launches: () => require('./against-c').compareLaunches(),
  copies: () => require('./against-c').compareCopies(),
  rectangles: () => require('./rectangles').compareRectangles(),
  start: () => require('./against-c').compareStartUp(),
  scaling: () => require('./scaling').compareScaling(),
  typescript: () => require('./typescript-kernels').compareWithC(),
  openmp: () => require('./openmp').compareOpenMP(),
  regions: () => require('./regions').compareRegions(),
  algorithms: () => require('./algorithms').compareAlgorithms(),
  javascript: () =>
    getDevice().emulated ? require('./pocl').compareWithJavaScript() : { skipped: 'the device is a GPU' },
  pocl: () => (getDevice().emulated ? require('./pocl').compareWithPocl() : { skipped: 'the device is a GPU' }),
};

const figure = (value) => String(Number(value.toPrecision(3)));

function judge(group, { job, unit, target, targetOver, ...samples }) {
  const [ours, baseline] = [summarize(samples.ours), summarize(samples.baseline)];
  // Round by round, so that the machine's slower and faster spells cancel out.
  const paired = (compare) =>
    summarize(samples.ours.map((each, round) => compare(each, samples.baseline[round]))).median;
  const [ratio, difference] = [paired((a, b) => a / b), paired((a, b) => a - b)];
  const met = target === undefined ? difference <= targetOver : ratio <= target;
  return { group, job, unit, ours, baseline, ratio, difference, target, targetOver, met };
}

function tableRow({ job, unit, ours, baseline, ratio, difference, target, targetOver, met }) {
  const time = ({ median, spread }) => `${figure(median)} ± ${figure(spread)} ${unit}`;
  const [result, limit] =
    target === undefined
      ? [`${difference < 0 ? '' : '+'}${figure(difference)} ${unit} (${figure(ratio)}×)`, `+${targetOver} ${unit}`]
      : [`${figure(ratio)}×`, `${figure(target)}×`];
  return `| ${[job, time(ours), time(baseline), result, limit, met ? 'yes' : 'NO'].join(' | ')} |`;
}

async function main() {
  const { values, positionals } = parseArgs({ options: { json: { type: 'string' } }, allowPositionals: true });
  const unknown = positionals.find((name) => !Object.hasOwn(GROUPS, name));
  if (unknown !== undefined)
    throw new Error(`there is no group '${unknown}'; there are ${Object.keys(GROUPS).join(', ')}`);
  const setting = {
    device: getDevice().name,
    emulated: getDevice().emulated,
    llvm: installationFor('liboffload').release,
    node: process.version,
    processor: `${cpus()[0].model}, ${availableParallelism()} cores`,
  };
  console.log(`${setting.device}; LLVM ${setting.llvm}; Node ${setting.node}; ${setting.processor}\n`);
  console.log('| job | ours | baseline | result | at most | met |\n| --- | --- | --- | --- | --- | --- |');
  const results = [];
  for (const group of positionals.length > 0 ? positionals : Object.keys(GROUPS)) {
    globalThis.gc?.();
    const rows = await GROUPS[group]();
    const judged = rows.skipped ? [{ group, skipped: rows.skipped }] : rows.map((row) => judge(group, row));
    for (const row of judged)
      console.log(row.skipped ? `| ${group}: skipped, ${row.skipped} | | | | | |` : tableRow(row));
    results.push(...judged);
  }
  const json = JSON.stringify({ ...setting, results });
  if (values.json === undefined) console.log(`\n${json}`);
  else writeFileSync(values.json, `${json}\n`);
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
