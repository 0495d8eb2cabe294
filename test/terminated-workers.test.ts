import { join } from 'node:path';
import { runNode } from './support/child';

// The job `data` is left out: it has the small window that docs/errors.md describes.
it('lives on after Workers are terminated in the middle of their work', () => {
  const script = join(__dirname, 'support', 'terminate-workers.js');
  expect(runNode([script, '16', 'record', 'copy', 'register', 'openmp'])).toMatchObject({
    status: 0,
    stdout: 'alive after 16\n',
  });
});
