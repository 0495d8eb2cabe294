import { transformSync } from 'esbuild';
import { offload } from '../../lib';
import { argumentsFor, kernelText, PARAMS, PROGRAMS_PER_KERNEL, RESULTS, samplePrograms, THREADS } from './programs';
import { functionOf, kernelOf, runAsJavaScript } from './support';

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
