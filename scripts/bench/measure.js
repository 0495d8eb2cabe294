const WARM_UP_SHARE = 0.2;

/** The milliseconds that `job` takes, with its promise if it returns one. */
async function timed(job) {
  const began = performance.now();
  const result = job();
  if (result instanceof Promise) await result;
  return performance.now() - began;
}

/** Samples of two jobs that each return their own duration, taken in turns, with the first turn alternating. */
async function interleave(rounds, ours, baseline) {
  const { Bench } = await import('tinybench');
  const samples = { ours: [], baseline: [] };
  for (let round = -Math.ceil(rounds * WARM_UP_SHARE); round < rounds; round++) {
    const bench = new Bench({ iterations: 1, time: 0, warmup: false, throws: true });
    const turns = Object.entries({ ours, baseline });
    for (const [name, job] of round % 2 === 0 ? turns : turns.reverse()) {
      bench.add(name, async () => ({ overriddenDuration: await job() }));
    }
    for (const task of await bench.run()) if (round >= 0) samples[task.name].push(task.result.latency.mean);
  }
  return samples;
}

/** The median, and half the distance between the quartiles. */
function summarize(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const quantile = (share) => sorted[Math.round(share * (sorted.length - 1))];
  return { median: quantile(0.5), spread: (quantile(0.75) - quantile(0.25)) / 2, samples: sorted.length };
}

module.exports = { interleave, summarize, timed };
