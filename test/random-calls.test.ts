import { join } from 'node:path';
import { runNode } from './support/child';

it.each([1, 2, 3])("gives the model's result or an OffloadError for 10,000 random calls (seed %d)", (seed) => {
  const script = join(__dirname, 'support', 'random-calls.js');
  const { status, stdout, stderr } = runNode([script, String(seed), '10000']);
  // A failed observation on a disposed queue can only show as a warning.
  expect([status, stderr]).toEqual([0, expect.not.stringMatching(/Error|UNREPORTED/)]);
  const { valid, refused } = JSON.parse(stdout);
  expect(Math.min(valid, refused)).toBeGreaterThan(2000);
});
