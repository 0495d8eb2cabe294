import fc from 'fast-check';
import { checkRectangleOverlap, planRectangle, rowOffsets } from '../../lib/core/rectangles';
import { indicesOf, product, rectangles } from '../openmp/random-rectangles';

const CODES = { invalid: 'OL_ERRC_INVALID_ARGUMENT', size: 'OL_ERRC_INVALID_SIZE' } as const;
const plan = (rect, elementSize = 4, byteLength = 2 ** 40) =>
  planRectangle(rect, elementSize, byteLength, byteLength, CODES);

function bytesOf(rect, side: 'dst' | 'src', size: number) {
  const indices = indicesOf(rect.volume, rect[`${side}Offsets`], rect[`${side}Dimensions`]);
  return indices.flatMap((index) => Array.from({ length: size }, (_, byte) => index * size + byte));
}

describe('planRectangle', () => {
  it('covers the bytes that counting gives, in the fewest rows of equal length', () => {
    const property = fc.property(rectangles, fc.constantFrom(1, 3, 4), (rect, size) => {
      const planned = plan(rect, size);
      const rows = Array.from({ length: planned.rowCount }, (_, row) => rowOffsets(planned, row));
      const [to, from] = [bytesOf(rect, 'dst', size), bytesOf(rect, 'src', size)];
      const side = (which) =>
        rows.flatMap((row) => Array.from({ length: planned.rowBytes }, (_, at) => row[which] + at));
      expect([side(0).join(), side(1).join()]).toEqual([to.join(), from.join()]);
      const firstGap = to.findIndex((_, at) => to[at] !== to[0] + at || from[at] !== from[0] + at);
      expect(planned.rowBytes).toBe(firstGap < 0 ? to.length : firstGap);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('makes one row of a whole image, and one row for each line of a tile', () => {
    const image = [512, 512, 4];
    expect(plan({ volume: image, dstDimensions: image, srcDimensions: image })).toMatchObject({
      rowCount: 1,
      rowBytes: 4 << 20,
    });
    const tile = { volume: [8, 16, 4], dstDimensions: [8, 16, 4], srcDimensions: image, srcOffsets: [1, 2, 0] };
    expect(plan(tile)).toMatchObject({ rowCount: 8, rowBytes: 256, sourceStart: 8192 + 32 });
  });

  it('merges outer dimensions where the rows cannot be, and takes any rank', () => {
    const channels = plan({ volume: [5, 6, 3], dstDimensions: [5, 6, 3], srcDimensions: [5, 6, 4] });
    expect(channels.axes).toEqual([{ count: 30, destinationStride: 12, sourceStride: 16 }]);
    const ones = Array(200_000).fill(1);
    expect(plan({ volume: ones, dstDimensions: ones, srcDimensions: ones })).toMatchObject({
      rowCount: 1,
      rowBytes: 4,
    });
  });

  const valid = { volume: [2, 2], dstDimensions: [2, 3], srcDimensions: [3, 2] };
  it.each([
    [null, 'invalid', /rectangle is null/],
    [{ ...valid, volume: undefined }, 'invalid', /volume is undefined/],
    [{ volume: [], dstDimensions: [], srcDimensions: [] }, 'invalid', /volume is empty/],
    [{ ...valid, srcOffsets: [0] }, 'invalid', /srcOffsets has 1 dimensions, but volume has 2/],
    [{ ...valid, srcOfsets: [0, 1] }, 'invalid', /no 'srcOfsets'; it takes volume, .*srcOffsets/],
    [{ ...valid, dstOffset: [0, 1] }, 'invalid', /no 'dstOffset'/],
    [{ ...valid, volume: [2, -1] }, 'size', /volume\[1\] is -1/],
    [{ ...valid, dstOffsets: [0, 0.5] }, 'size', /dstOffsets\[1\] is 0.5/],
    [{ ...valid, srcOffsets: [2n ** 64n - 1n, 0] }, 'size', /srcOffsets\[0\] is 18446744073709551615n/],
    [{ ...valid, dstOffsets: [0, 2] }, 'size', /dstOffsets\[1\] is 2 and volume\[1\] is 2.*dstDimensions\[1\], 3/],
    [{ ...valid, srcDimensions: [4, 2] }, 'size', /make 8 elements .* source has 6/],
    [{ ...valid, dstDimensions: [2 ** 32, 2 ** 32] }, 'size', /destination has 6/],
  ])('refuses %p', (rect, kind, message) => {
    expect(() => plan(rect, 4, 24)).toThrow(
      expect.objectContaining({ code: CODES[kind], message: expect.stringMatching(message) }),
    );
  });
});

describe('checkRectangleOverlap', () => {
  it('refuses exactly the copies that write a byte they read, unless each goes onto itself', () => {
    const verdicts = { apart: 0, itself: 0, refused: 0 };
    const shifts = fc.oneof(fc.constant(0), fc.integer({ min: -40, max: 40 }));
    const property = fc.property(rectangles, fc.boolean(), shifts, (given, sameShape, shift) => {
      fc.pre(product(given.volume) > 0);
      const rect = sameShape ? { ...given, srcDimensions: given.dstDimensions, srcOffsets: given.dstOffsets } : given;
      const written = bytesOf(rect, 'dst', 2);
      const read = bytesOf(rect, 'src', 2).map((byte) => byte + shift);
      const readSet = new Set(read);
      const meets = written.some((byte) => readSet.has(byte));
      const verdict = written.join() === read.join() ? 'itself' : meets ? 'refused' : 'apart';
      verdicts[verdict]++;
      const check = () => checkRectangleOverlap(plan(rect, 2), shift, 'OFFLOAD_FAIL');
      if (verdict === 'refused') expect(check).toThrow(/partly overlap/);
      else expect(check()).toBe(verdict === 'itself');
    });
    fc.assert(property, { seed: 2, numRuns: 1500 });
    expect(Math.min(...Object.values(verdicts))).toBeGreaterThan(200);
  });
});
