import { join } from 'node:path';
import { getDevice } from '../../lib';
import { matchers } from '../../lib/tools/testing';
import { ROOT, runNode, succeeded } from '../support/child';

expect.extend(matchers);

(getDevice().emulated ? it : it.skip)('solves a rod split over two devices as one rod (needs the emulator)', () => {
  let rod = Array.from({ length: 16 }, (_, index) => (index === 0 ? 100 : 0) as number);
  const middle = Array.from({ length: 50 }, () => {
    rod = rod.map((cell, i, now) => (i % 15 === 0 ? cell : cell + 0.25 * (now[i - 1] - 2 * cell + now[i + 1])));
    return rod[8];
  });
  const { stdout } = succeeded(runNode(['--import', 'tsx', join(ROOT, 'docs', 'examples', 'solver.mts')]));
  expect(rod[8]).toBeGreaterThan(1);
  expect(stdout.match(/\d+\.\d+/g).map(Number)).toMatchArray([...rod, ...middle], { absolute: 0.001 });
});
