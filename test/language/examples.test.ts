import { join } from 'node:path';
import { matchers } from '../../lib/tools/testing';
import { ROOT, runNode, succeeded } from '../support/child';

expect.extend(matchers);

const printedBy = (name: string) =>
  JSON.parse(succeeded(runNode(['--import', 'tsx', join(ROOT, 'docs', 'examples', name)])).stdout);
const range = (length: number) => [...Array(length).keys()];

it('sorts particles into cells, and finds the neighbours that a search of all pairs finds', () => {
  const particles = printedBy('particles.mts');
  const cellOf = ({ position: { x, y } }) => Math.floor(y) * 16 + Math.floor(x);
  expect(particles).toEqual(particles.toSorted((a, b) => cellOf(a) - cellOf(b) || a.id - b.id));
  expect(particles.map(({ id }) => id).sort((a, b) => a - b)).toEqual(range(1000));
  expect(new Set(particles.map(cellOf)).size).toBeGreaterThan(200);
  const near = ({ position: a }) =>
    particles.filter(({ position: b }) => a !== b && Math.hypot(a.x - b.x, a.y - b.y) < 1);
  expect(particles.map(({ neighbours }) => neighbours)).toEqual(particles.map((each) => near(each).length));
});

it('computes attention to the precision of a half', () => {
  const [queries, keys, values, result] = printedBy('attention.mts');
  const sum = (count, term) => range(count).reduce((total, index) => total + term(index), 0);
  const expected = range(48).flatMap((row) => {
    const weights = range(48).map((token) =>
      Math.exp(sum(16, (k) => queries[row * 16 + k] * keys[token * 16 + k]) / 4),
    );
    return range(16).map(
      (k) => sum(48, (token) => weights[token] * values[token * 16 + k]) / sum(48, (token) => weights[token]),
    );
  });
  expect(Math.max(...expected)).toBeGreaterThan(0.5);
  expect(result).toMatchArray(expected, { absolute: 0.001 });
});
