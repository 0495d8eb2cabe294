import { transformSync } from 'esbuild';
import fc from 'fast-check';
import { inout, input, offload, output } from '../../lib';
import { kernelText, RESULTS, samplePrograms } from './programs';
import { functionOf, kernelOf, runAsJavaScript } from './support';

const THREADS = 64;
const PROGRAMS_PER_KERNEL = 8;
const PARAMS = [input('i32'), input('u32'), input('i8'), input('f64'), input('f32'), inout('i16'), output('f64')];

function argumentsFor(seed: number) {
  const sample = (arbitrary: fc.Arbitrary<number>, count: number) =>
    fc.sample(arbitrary, { seed: seed++, numRuns: count });
  const integer = fc.oneof(fc.integer({ min: -4, max: 4 }), fc.integer({ min: -70, max: 70 }), fc.integer());
  const special = fc.constantFrom(
    0,
    -0,
    NaN,
    Infinity,
    -Infinity,
    0.49999999999999994,
    2 ** 32 + 5,
    -(2 ** 70) - 2 ** 20,
  );
  const halves = fc.integer({ min: -9, max: 9 }).map((value) => value / 2);
  const double = fc.oneof(special, halves, fc.double({ min: -1e6, max: 1e6 }), fc.double());
  return [
    Int32Array.from(sample(integer, 2 * THREADS)),
    Uint32Array.from(sample(integer, THREADS)),
    Int8Array.from(sample(integer, THREADS)),
    Float64Array.from(sample(double, 2 * THREADS)),
    Float32Array.from(sample(double, THREADS)),
    new Int16Array(4 * THREADS),
    new Float64Array(THREADS * PROGRAMS_PER_KERNEL * RESULTS),
  ];
}

/** The places in the results of the runs in which an integer passed 2^53, where a kernel keeps more digits. */
function runsPastSafeIntegers(programs: string[], seed: number) {
  const runs = new Set<number>();
  const watch = (at: number, value: number) => {
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 106) runs.add(at);
    return value;
  };
  const watched = functionOf(`(watch) => ${kernelText(programs, 'watch')}`)(watch as never);
  runAsJavaScript(watched as never, argumentsFor(seed), THREADS);
  return runs;
}

function minified(text: string) {
  return transformSync(`f = ${text}`, { minify: true }).code.slice('f='.length);
}

describe('random kernels', () => {
  const seeds = Array.from({ length: Number(process.env.KERNEL_SEEDS ?? 8) }, (_, index) => 1 + index);

  it.each(seeds)('give what the same function gives as JavaScript (seed %i, minified if even)', async (seed) => {
    const programs = samplePrograms(seed, PROGRAMS_PER_KERNEL);
    const text = seed % 2 === 0 ? minified(kernelText(programs)) : kernelText(programs);
    const [actual, expected] = [argumentsFor(seed), argumentsFor(seed)];
    runAsJavaScript(functionOf(text), expected, THREADS);
    await offload(kernelOf(PARAMS, text), actual, { threads: THREADS });

    const excused = runsPastSafeIntegers(programs, seed);
    expect(excused.size).toBeLessThan((THREADS * PROGRAMS_PER_KERNEL) / 2);
    for (let run = 0; run < THREADS * PROGRAMS_PER_KERNEL; run++) {
      const at = run * RESULTS;
      if (excused.has(at)) continue;
      const [program, thread] = [programs[run % PROGRAMS_PER_KERNEL], Math.floor(run / PROGRAMS_PER_KERNEL)];
      const outcome = (args: typeof actual) => ({ program, thread, results: [...args[6].subarray(at, at + RESULTS)] });
      expect(outcome(actual)).toEqual(outcome(expected));
    }
  });
});
