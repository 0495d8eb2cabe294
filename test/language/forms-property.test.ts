// Random programs with records, structs, private arrays, halves, warps, printing and `uses`, against JavaScript.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'node:util';
import { serialize } from 'node:v8';
import { transformSync } from 'esbuild';
import { helper, inout, kernel, pack, struct, unpack } from '../../lib';
import { readImage } from '../../lib/image';
import { runScript, scratchFolder, succeeded } from '../support/child';
import { argumentsFor, kernelText, OUTSIDE, PARAMS, RESULTS, samplePrograms, THREADS } from './programs';

const PROGRAMS = 4;
const Point = struct({ x: 'i32', y: 'f64' });
const ALL_PARAMS = [...PARAMS, inout(Point), inout('f16'), inout('bf16')];
const folder = scratchFolder();

/** The body of a function of `helper` and `watch` that returns the kernel's function and its `uses`. */
const moduleText = (programs: string[], watch = '') =>
  `${OUTSIDE} return [${kernelText(programs, watch, true)}, uses];`;

/** An array whose stores convert their value. */
const converting = (convert) =>
  new Proxy([], { set: (array, index, value) => Reflect.set(array, index, convert(value)) });

/** An array of `Point`s, in which a store copies the fields. */
function pointArray() {
  const point = () =>
    new Proxy(
      { x: 0, y: 0 },
      { set: (fields, name, value) => Reflect.set(fields, name, name === 'x' ? value | 0 : +value) },
    );
  const points = Array.from({ length: 2 * THREADS }, point);
  return new Proxy(points, { set: (array, index, value) => Boolean(Object.assign(array[index], { ...value })) });
}

/** Thread `x`, whose nth warp operation adds to `sent[n]`, and reads what the other lanes put there in the last round. */
function threadOf(x: number, sent: unknown[][], noteShuffle: (program: number, source: number) => void) {
  const lane = x % 32;
  let calls = 0;
  const exchange = (value) => Object.assign((sent[calls++] ??= []), { [x]: value }).slice(x - lane, x - lane + 32);
  const shuffleFrom = (sourceOf) => (value, operand) => {
    const source = sourceOf(operand);
    if (source < 0 || source > 31) return (exchange(value), value);
    noteShuffle(Math.floor(calls / 3), x - lane + source);
    return exchange(value)[source] ?? value;
  };
  const [floats, words] = ((buffer) => [new Float32Array(buffer), new Uint32Array(buffer)])(new ArrayBuffer(4));
  return {
    globalId: { x },
    laneId: lane,
    array: (type, length) => new { f64: Float64Array, i8: Int8Array, u32: Uint32Array }[type](length),
    shuffle: shuffleFrom((other) => other),
    shuffleUp: shuffleFrom((count) => lane - count),
    shuffleDown: shuffleFrom((count) => lane + count),
    shuffleXor: shuffleFrom((mask) => lane ^ mask),
    ballot: (vote) => exchange(vote).reduce((bits: number, each, index) => bits + (each ? 2 ** index : 0), 0),
    floatBits: (value) => ((floats[0] = value), words[0]),
    bitsFloat: (bits) => ((words[0] = bits), floats[0]),
  };
}

/** Runs the threads in turn, round after round, until each has seen the final values of all three warp operations. */
function runAsJavaScript(programs: string[], seed: number) {
  const sent = [];
  let [args, lines, excused] = [[], new Map(), new Set<number>()];
  const watch = (at, value) => (
    Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 106 && excused.add(at),
    value
  );
  const log = (at, p, { x, y }, ...others) =>
    lines.set(at, [at, p, x, y, ...others].map((value) => format(value)).join(' '));
  const [fn] = new Function('helper', 'watch', 'console', moduleText(programs, 'watch'))(helper, watch, { log });
  for (let round = 0; round < 4; round++) {
    const halves = (['f16', 'bf16'] as const).map((type) =>
      converting((value) => unpack(type, pack(type, [value]))[0]),
    );
    const excusedBefore = excused;
    [args, lines, excused] = [argumentsFor(seed), new Map(), new Set()];
    for (let x = 0; x < THREADS; x++) {
      // A lane whose integers passed 2^53, where a kernel keeps more digits, hands those to the lanes that read from it.
      const at = (thread, program) => (thread * PROGRAMS + program) * RESULTS;
      const noteShuffle = (program, source) => excusedBefore.has(at(source, program)) && excused.add(at(x, program));
      fn(threadOf(x, sent, noteShuffle), ...args, pointArray(), ...halves);
    }
  }
  return { results: args[6], lines, excused };
}

function runOnDevice(text: string, seed: number, driver: string) {
  const halves = () => new Uint16Array(THREADS * PROGRAMS * RESULTS);
  const args = [...argumentsFor(seed), new Uint8Array(2 * THREADS * Point.size), halves(), halves()];
  writeFileSync(join(folder, 'job'), serialize([ALL_PARAMS, text, args]));
  const script = `
    const { helper, kernel, offload } = require('llvm-offload');
    const [params, text, args] = require('v8').deserialize(require('fs').readFileSync(process.env.JOB));
    const [fn, uses] = new Function('helper', text)(helper);
    await offload(kernel(params, fn, { uses }), args, { threads: ${THREADS}, groupSize: 64 });
    console.log(Array.from(args[6], (value) => require('util').format(value)).join(' '));`;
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

describe('random kernels with records, structs, private arrays, halves, warps and printing', () => {
  const seeds = Array.from({ length: Number(process.env.KERNEL_SEEDS ?? 2) }, (_, index) => 1 + index);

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
    let compared = 0;
    for (let run = 0; run < THREADS * PROGRAMS; run++) {
      const [index, thread] = [run % PROGRAMS, Math.floor(run / PROGRAMS)];
      if (expected.excused.has(run * RESULTS)) continue;
      const outcome = ({ results, lines }) => ({
        program: programs[index],
        thread,
        line: lines.get(run * RESULTS),
        results: [...results.slice(run * RESULTS, (run + 1) * RESULTS)],
      });
      expect(outcome(actual)).toEqual(outcome(expected));
      compared++;
    }
    expect(compared).toBeGreaterThan((THREADS * PROGRAMS) / 2);
  });

  it.each(['sm_90', 'gfx90a'])('compile for %s', async (target) => {
    const [fn, uses] = new Function('helper', moduleText(samplePrograms(1, 2, true)))(helper);
    const image = await kernel(ALL_PARAMS, fn, { uses }).compileImage({ target });
    expect(readImage(image).kernels.map(({ parameters }) => parameters.length)).toEqual([ALL_PARAMS.length]);
  });
});
