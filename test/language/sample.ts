// A program with each form that some build tool rewrites.

/** A module whose `run(2)` launches one kernel, and defines another that is refused. */
export const SAMPLE = `
import { inout, input, kernel, offload, struct } from 'llvm-offload';

const steps = { 'plus-one': (value: number) => value + 1 };

const sample = kernel([struct({ limit: 'i32', on: 'bool' }), input('f64'), inout('f64')], (thread, { limit, on }, x, y) => {
  const { x: i } = thread.globalId;
  if (i >= y.length) return;
  const seen = thread.shared('i32', 2 * 2);
  const inner = { 'minus-one': (value: number) => value - 1 };
  const square = (value: number, offset = 1): number => value ** 2 + offset;
  function record(value: number): void {
    if (value < 0) return;
    y[i] += value;
  }
  let least = Infinity;
  let found: boolean = false;
  let chosen: number;
  search: for (let k = 0; k < x.length; k++) {
    function distance() {
      return Math.abs(x[k] - i);
    }
    switch (k % 3) {
      case 0:
        continue search;
      case 1:
        found = true;
      default:
        least = Math.min(least, distance());
    }
    if (k >= limit && on) break;
  }
  if (found && least < 1) chosen = square(least);
  else chosen = -1;
  record(chosen);
  record(steps['plus-one'](inner['minus-one'](i > 1 || !on ? 100 : 1000)));
  y[i] += seen[i]! as number;
}, { uses: () => [steps] });

export async function run(factor: number) {
  const y = new Float64Array(4);
  await offload(sample, [{ limit: 2, on: true }, Float64Array.of(0, 1.5, 2.25, 3), y], { threads: 4 });
  try {
    kernel([inout('f64')], (thread, z) => {
      const scaled = z[0] > 0 && z[1] > factor;
      z[0] = Number(scaled);
    });
  } catch (error) {
    return { y: Array.from(y), refusal: (error as Error).message };
  }
  throw new Error('a captured variable was accepted');
}`;

/** What `run(2)` leaves in `y`. */
export const EXPECTED = [1000, 1001.25, 101.0625, 101.5625];
