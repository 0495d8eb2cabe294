import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

it.each([1, 2, 3])("gives the model's result or an OffloadError for 10,000 random calls (seed %d)", (seed) => {
  const script = join(__dirname, 'support', 'random-calls.js');
  const { status, stdout, stderr } = spawnSync(process.execPath, [script, String(seed), '10000'], {
    encoding: 'utf8',
    timeout: 100_000,
  });
  // A failed observation on a disposed queue can only show as a warning.
  expect([status, stderr]).toEqual([0, expect.not.stringMatching(/Error|UNREPORTED/)]);
  const { valid, refused } = JSON.parse(stdout);
  expect(Math.min(valid, refused)).toBeGreaterThan(2000);
});
