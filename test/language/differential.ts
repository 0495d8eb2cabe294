// Random kernels against the same functions as JavaScript. For a long run, with ten programs to a seed:
//
//   npx tsx test/language/differential.ts FIRST_SEED SEEDS
import assert from 'node:assert/strict';
import { transformSync } from 'esbuild';
import { getDevice, helper, inout, kernel, output, unpack } from '../../lib';
import { INPUTS, inputsFor, plainThread, Point, pointArray, READ_INPUTS, RUNS } from './program-inputs';
import { OUTSIDE, RESULTS, samplePrograms, textOf } from './programs';

const PROGRAMS_PER_KERNEL = 10;
const WRITTEN = {
  cells: inout('i16'),
  pixels: inout('u8'),
  longs: inout('i64'),
  points: inout(Point),
  results: output('f64'),
};
const PARAMS = ['u32' as const, 'u32' as const, ...Object.values(INPUTS), ...Object.values(WRITTEN)];

/** The body of a function that returns `[fn, uses]`. A launch of `fn` runs one of the programs on one set of inputs. */
function moduleText(programs: string[], watch = '') {
  const names = [...Object.keys(INPUTS), ...Object.keys(WRITTEN)].join();
  const cases = programs.map((program, index) => `if (which === ${index}) { ${textOf(program, watch)}; return; }`);
  return `${OUTSIDE} return [(thread, which, i, ${names}) => { const at = 0; ${READ_INPUTS} ${cases.join('\n')} }, uses];`;
}

function kernelOf(programs: string[], minify = false) {
  const text = `const make = () => { ${moduleText(programs)} };`;
  const [fn, uses] = new Function('helper', `${transformSync(text, { minify }).code} return make();`)(helper);
  return kernel(PARAMS, fn, { uses });
}

/** The only refusal that a program may get is that of a reference which would differ from JavaScript's. */
function isAccepted(program: string) {
  if (!/points\[[^;]*\] = /.test(program)) return true;
  try {
    return Boolean(kernelOf([program]));
  } catch (error) {
    assert.match(error.message, /may have been given another struct|in two places/);
    return false;
  }
}

/** Runs a program as JavaScript. It notes each bad index, and whether an integer grows past what a kernel must hold. */
function runnerOf(programs: string[]) {
  let notes = { badReads: [] as string[], badWrites: [] as string[], isLarge: false };
  const watch = (value) => {
    notes.isLarge ||= Math.abs(Number(value)) >= (typeof value === 'bigint' ? 2 ** 128 : 2 ** 53);
    return value;
  };
  const watched = (array) => {
    const note = (list: string[], key) => key !== 'length' && !(key in array) && list.push(`index ${key} `);
    return new Proxy(array, {
      get: (_, key) => (note(notes.badReads, key), array[key]),
      set: (_, key, value) => (note(notes.badWrites, key), Reflect.set(array, key, value)),
    });
  };
  const [fn] = new Function('helper', 'watch', moduleText(programs, 'watch'))(helper, watch);
  const thread = { ...plainThread(), array: (type, length) => watched(plainThread().array(type, length)) };
  return (args: unknown[]) => {
    notes = { badReads: [], badWrites: [], isLarge: false };
    const arrays = [
      new Int16Array(4),
      new Uint8ClampedArray(4),
      new BigInt64Array(2),
      pointArray(),
      new Float64Array(RESULTS),
    ];
    try {
      fn(thread, ...args, ...arrays.map(watched));
    } catch (error) {
      return { ...notes, error };
    }
    const values = arrays.map((array) =>
      Array.from<unknown>(array, (each) => (typeof each === 'object' ? { ...each } : each)),
    );
    return { ...notes, values };
  };
}

export const newCounts = () => ({ programs: 0, refused: 0, runs: 0, excused: 0, badIndices: 0 });

/** Throws unless each program of a seed gives JavaScript's answer or names what is wrong. An even seed is minified. */
export async function compare(seed: number, counts: ReturnType<typeof newCounts>) {
  const sampled = samplePrograms(seed, PROGRAMS_PER_KERNEL);
  const programs = sampled.filter(isAccepted);
  counts.programs += programs.length;
  counts.refused += sampled.length - programs.length;
  const device = getDevice();
  const compiled = await kernelOf(programs, seed % 2 === 0).compile(device);
  const [inputs, runAsJavaScript] = [inputsFor(seed), runnerOf(programs)];
  // Each array is the middle third of an allocation, so that a write beside it shows.
  const wholes = [
    device.alloc('i16', 12),
    device.from(new Uint8ClampedArray(12)),
    device.alloc('i64', 6),
    device.alloc(Point, 6),
    device.alloc('f64', 3 * RESULTS),
  ];
  const arrays = [
    ...inputs.map((each) => device.from(each)),
    ...wholes.map((whole) => whole.subarray(whole.length / 3, (2 * whole.length) / 3)),
  ];
  const queue = device.createQueue();

  async function runOnDevice(which: number, i: number) {
    for (const whole of wholes) queue.fill(whole.view('u8'), 0);
    const failure: string | undefined = await queue
      .launch(compiled, [which, i, ...arrays] as never, { threads: 1 })
      .done()
      .then(
        () => undefined,
        (error) => error.message,
      );
    const values = wholes.map((whole) => {
      const all = whole.read();
      const third = all.length / 3;
      if ([...all.subarray(0, third), ...all.subarray(2 * third)].some(Boolean))
        throw new Error(`${programs[which]} wrote out of range`);
      const own = all.slice(third, 2 * third);
      return whole.type === Point ? unpack(Point, own as Uint8Array) : [...own];
    });
    return { failure, values };
  }

  for (const [which, program] of programs.entries()) {
    for (let i = 0; i < RUNS; i++) {
      const expected = runAsJavaScript([which, i, ...inputs]);
      const { failure, values } = await runOnDevice(which, i);
      const bad = [...expected.badReads, ...expected.badWrites];
      const run = { seed, program, i };
      counts.runs++;
      if (failure === undefined) {
        // A read whose value is never used may be left out, with its check.
        assert.deepEqual(
          { ...run, values, badWrites: [] },
          { ...run, values: expected['values'], badWrites: expected.badWrites },
        );
      } else if (expected.isLarge && /has passed (2\^53|128 bits)|grown to Infinity/.test(failure)) {
        counts.excused++;
      } else {
        const index = Number(/index (\S+) is out of range for/.exec(failure)?.[1]);
        const isNamed =
          bad.some((each) => Object.is(Number(each.split(' ')[1]), index + 0)) || (expected.isLarge && bad.length > 0);
        const isRight = /is out of range/.test(failure)
          ? isNamed || (/division by 0/.test(failure) && bad.length > 0)
          : 'error' in expected;
        if (!isRight) assert.fail(`the launch failed wrongly: ${JSON.stringify({ ...run, failure, bad })}`);
        counts.badIndices += Number(bad.length > 0);
      }
    }
  }
  for (const owned of [queue, compiled.program, ...wholes, ...arrays.slice(0, inputs.length)]) owned.dispose();
}

async function main(first: number, count: number) {
  const counts = newCounts();
  for (let seed = first; seed < first + count; seed++) await compare(seed, counts);
  console.log(counts);
}

if (require.main === module) void main(Number(process.argv[2]), Number(process.argv[3]));
