import fc from 'fast-check';
import { OUTSIDE, PlaceList } from '../../lib/schedule/places';

const at = (sequence: number) => ({ sequence, within: OUTSIDE });

it('finds the last entry before any place, whatever was added and removed', () => {
  const steps = fc.array(fc.tuple(fc.nat(20), fc.nat(21)), { maxLength: 60, size: 'max' });
  const property = fc.property(steps, (list) => {
    const [places, links] = [new PlaceList(), new Map()];
    for (const [toggled, sought] of list) {
      if (links.has(toggled)) places.remove(links.get(toggled));
      if (!links.delete(toggled)) links.set(toggled, places.add(at(toggled)));
      const expected = Math.max(-1, ...[...links.keys()].filter((sequence) => sequence < sought));
      expect(places.lastBefore(at(sought))?.item.sequence ?? -1).toBe(expected);
    }
  });
  fc.assert(property, { seed: 1 });
});

it('makes few comparisons for each entry, at the end and in a row in the middle by turns', () => {
  const [places, count] = [new PlaceList(), 2000];
  let reads = 0;
  const counted = (sequence: number) => Object.defineProperty(at(0), 'sequence', { get: () => (reads++, sequence) });
  places.add(counted(0));
  for (let index = 1; index <= count; index++) {
    for (const sequence of [count + index, index]) places.lastBefore(places.add(counted(sequence)).item);
  }
  expect(reads).toBeGreaterThan(count);
  expect(reads).toBeLessThan(60 * count);
});
