// Random programs with halves, warps and printing, against JavaScript.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'node:util';
import { serialize } from 'node:v8';
import { transformSync } from 'esbuild';
import { helper, inout, kernel, output, pack, unpack } from '../../lib';
import { readImage } from '../../lib/image';
import { runScript, scratchFolder, succeeded } from '../support/child';
import { INPUTS, inputsFor, plainThread, Point, READ_INPUTS, RUNS as THREADS } from './program-inputs';
import { OUTSIDE, RESULTS, samplePrograms, textOf } from './programs';

const PROGRAMS = 4;
const ALL_PARAMS = [...Object.values(INPUTS), output('f64'), inout('f16'), inout('bf16')];
const folder = scratchFolder();

/** The body of a function of `helper` that returns the kernel's function and its `uses`. It runs each program in turn. */
function moduleText(programs: string[]) {
  const blocks = programs.map(
    (program, index) => `{
      const at = (i * ${programs.length} + ${index}) * ${RESULTS}, points = thread.array(Point, 2);
      const cells = thread.array('i16', 4), pixels = thread.array('u8', 4), longs = thread.array('i64', 2);
      ${textOf(program)}
    }`,
  );
  return `const Point = ${JSON.stringify(Point)}; ${OUTSIDE.replace('[ORIGIN,', '[Point, ORIGIN,')}
    return [(thread, ${Object.keys(INPUTS)}, results, halves, brains) => {
      const i = thread.globalId.x;
      ${READ_INPUTS} ${blocks.join('\n')}
    }, uses];`;
}

/** An array whose stores convert their value. */
const converting = (convert) =>
  new Proxy([], { set: (array, index, value) => Reflect.set(array, index, convert(value)) });

/** Thread `x`, whose nth warp operation adds to `sent[n]`, and reads what the other lanes put there in the last round. */
function threadOf(x: number, sent: unknown[][]) {
  const lane = x % 32;
  let calls = 0;
  const exchange = (value) => Object.assign((sent[calls++] ??= []), { [x]: value }).slice(x - lane, x - lane + 32);
  const shuffleFrom = (sourceOf) => (value, operand) => {
    const source = sourceOf(operand);
    if (source < 0 || source > 31) return (exchange(value), value);
    return exchange(value)[source] ?? value;
  };
  return {
    ...plainThread(),
    globalId: { x },
    laneId: lane,
    shuffle: shuffleFrom((other) => other),
    shuffleUp: shuffleFrom((count) => lane - count),
    shuffleDown: shuffleFrom((count) => lane + count),
    shuffleXor: shuffleFrom((mask) => lane ^ mask),
    ballot: (vote) => exchange(vote).reduce((bits: number, each, index) => bits + (each ? 2 ** index : 0), 0),
  };
}

/** Runs the threads in turn, round after round, until each has seen the final values of all three warp operations. */
function runAsJavaScript(programs: string[], seed: number) {
  const sent = [];
  const [results, lines] = [new Float64Array(THREADS * PROGRAMS * RESULTS), new Map()];
  const log = (at, p, { x, y }, ...others) =>
    lines.set(at, [at, p, x, y, ...others].map((value) => format(value)).join(' '));
  const [fn] = new Function('helper', 'console', moduleText(programs))(helper, { log });
  for (let round = 0; round < 4; round++) {
    const halves = (['f16', 'bf16'] as const).map((type) =>
      converting((value) => unpack(type, pack(type, [value]))[0]),
    );
    const inputs = inputsFor(seed);
    for (let x = 0; x < THREADS; x++) fn(threadOf(x, sent), ...inputs, results, ...halves);
  }
  return { results, lines };
}

function runOnDevice(text: string, seed: number, driver: string) {
  const halves = () => new Uint16Array(THREADS * PROGRAMS * RESULTS);
  const args = [...inputsFor(seed), new Float64Array(THREADS * PROGRAMS * RESULTS), halves(), halves()];
  writeFileSync(join(folder, 'job'), serialize([ALL_PARAMS, text, args]));
  const script = `
    const { helper, kernel, offload } = require('llvm-offload');
    const [params, text, args] = require('v8').deserialize(require('fs').readFileSync(process.env.JOB));
    const [fn, uses] = new Function('helper', text)(helper);
    await offload(kernel(params, fn, { uses }), args, { threads: ${THREADS}, groupSize: 64 });
    console.log(Array.from(args.at(-3), (value) => require('util').format(value)).join(' '));`;
  const env = { JOB: join(folder, 'job'), LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: driver };
  const printed = succeeded(runScript(script, { env })).stdout.trimEnd().split('\n');
  const results = printed.pop().split(' ').map(Number);
  // A variable has one order of members, whichever record it is given.
  const plain = (line) =>
    line.replace(/{ (.*) }/, (_, members) =>
      members
        .split(', ')
        .sort()
        .join(' ')
        .replace(/[xy]: /g, ''),
    );
  return { results, lines: new Map(printed.map((line) => [parseInt(line), plain(line)])) };
}

describe('random kernels with halves, warps and printing', () => {
  const seeds = Array.from({ length: Number(process.env.WARP_SEEDS ?? 2) }, (_, index) => 1 + index);

  it.each(seeds)('give what JavaScript gives (seed %i; if even, minified and on the AMD driver)', (seed) => {
    const programs = samplePrograms(seed, PROGRAMS, true);
    const text =
      seed % 2 === 0
        ? transformSync(`f = () => {${moduleText(programs)}}`, { minify: true }).code.replace(/^f=/, 'const f=') +
          'return f()'
        : moduleText(programs);
    const [actual, expected] = [
      runOnDevice(text, seed, seed % 2 === 0 ? 'amd' : 'nvidia'),
      runAsJavaScript(programs, seed),
    ];
    for (let run = 0; run < THREADS * PROGRAMS; run++) {
      const [index, thread] = [run % PROGRAMS, Math.floor(run / PROGRAMS)];
      const outcome = ({ results, lines }) => ({
        program: programs[index],
        thread,
        line: lines.get(run * RESULTS),
        results: [...results.slice(run * RESULTS, (run + 1) * RESULTS)],
      });
      expect(outcome(actual)).toEqual(outcome(expected));
    }
  });

  it.each(['sm_90', 'gfx90a'])('compile for %s', async (target) => {
    const [fn, uses] = new Function('helper', moduleText(samplePrograms(1, 2, true)))(helper);
    const image = await kernel(ALL_PARAMS, fn, { uses }).compileImage({ target });
    expect(readImage(image).kernels.map(({ parameters }) => parameters.length)).toEqual([ALL_PARAMS.length]);
  });
});
