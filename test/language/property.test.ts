// A few seeds of the random kernels of differential.ts.
import { compare, newCounts } from './differential';

// These kernels come from no file, and asking the inspector for one takes a second each in a jest worker.
jest.mock('node:inspector', () => ({}));

it("random kernels give JavaScript's answer or name what is wrong, and are seldom excused or refused", async () => {
  const counts = newCounts();
  for (const seed of [1, 2, 3, 4]) await compare(seed, counts);
  expect(counts.excused).toBeLessThan(counts.runs / 100);
  expect(counts.refused).toBeLessThan(counts.programs / 4);
  expect(counts.badIndices).toBeGreaterThan(counts.runs / 100);
});
