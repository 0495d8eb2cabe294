import fc from 'fast-check';
import { planRegions } from '../../lib/core/regions';

const bytesOf = (ranges) =>
  ranges.flatMap(({ start, end }) => Array.from({ length: end - start }, (_, i) => start + i));
const sorted = (bytes) => [...bytes].sort((a: number, b: number) => a - b);

it('moves each byte at most once each way, as a byte-by-byte model says', () => {
  const use = fc
    .tuple(
      fc.nat(20),
      fc.integer({ min: 1, max: 6 }),
      fc.constantFrom(1, 2, 4),
      fc.constantFrom('input', 'output', 'inout'),
    )
    .map(([index, length, alignment, direction]) => ({
      start: index * alignment,
      end: (index + length) * alignment,
      alignment,
      direction,
    }));
  const agreesWithModel = (uses) => {
    const regions = planRegions(uses);
    const sent = new Set(bytesOf(uses.filter((each) => each.direction !== 'output')));
    const fetched = new Set(bytesOf(uses.filter((each) => each.direction !== 'input')));
    const planned = (name) => bytesOf(regions.flatMap((region) => region[name]));
    expect(planned('uploads')).toEqual(sorted(sent));
    expect(planned('downloads')).toEqual(sorted(fetched));
    expect(planned('zeroed')).toEqual(sorted(fetched).filter((byte) => !sent.has(byte)));
    for (const { origin, members } of regions)
      for (const each of members) expect((each.start - origin) % each.alignment).toBe(0);
  };
  fc.assert(fc.property(fc.array(use, { maxLength: 6 }), agreesWithModel), { seed: 1, numRuns: 300 });
});
