import { join } from 'node:path';
import { runNode } from './support/child';

it.each([1, 2, 3])("gives the model's result or an OffloadError for 10,000 random calls (seed %d)", (seed) => {
  const script = join(__dirname, 'support', 'random-calls.js');
  const { status, stdout, stderr } = runNode([script, String(seed), '10000']);
  expect([status, stderr]).toEqual([0, expect.not.stringMatching(/Error/)]);
  const { valid, refused } = JSON.parse(stdout);
  expect(Math.min(valid, refused)).toBeGreaterThan(2000);
});

it('gives the results of the order of 10,000 random calls, with no events and few awaits', () => {
  const { status, stdout, stderr } = runNode([join(__dirname, 'support', 'random-order.js'), '1', '10000']);
  expect([status, stderr]).toEqual([0, expect.not.stringMatching(/Error/)]);
  expect(JSON.parse(stdout).blocked).toBeGreaterThan(500);
});
