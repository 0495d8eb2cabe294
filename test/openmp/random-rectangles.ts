import fc from 'fast-check';

const margin = fc.oneof(
  { weight: 3, arbitrary: fc.constant(0) },
  { weight: 2, arbitrary: fc.integer({ min: 1, max: 2 }) },
);
const extent = fc.oneof(
  { weight: 1, arbitrary: fc.constant(0) },
  { weight: 40, arbitrary: fc.integer({ min: 1, max: 3 }) },
);

/** Of rank 1 to 6. Margins are often 0, so that many dimensions can be merged. */
export const rectangles = fc
  .array(fc.tuple(extent, margin, margin, margin, margin), { minLength: 1, maxLength: 6 })
  .map((axes) => ({
    volume: axes.map(([size]) => size),
    dstOffsets: axes.map(([, before]) => before),
    dstDimensions: axes.map(([size, before, after]) => size + before + after),
    srcOffsets: axes.map(([, , , before]) => before),
    srcDimensions: axes.map(([size, , , before, after]) => size + before + after),
  }));

export const product = (numbers: number[]) => numbers.reduce((result, each) => result * each, 1);

/** The index of each element of a block, in order, by plain counting. */
export function indicesOf(volume: number[], offsets: number[], dimensions: number[]) {
  let indices = [0];
  volume.forEach((size, axis) => {
    const steps = Array.from({ length: size }, (_, step) => offsets[axis] + step);
    indices = indices.flatMap((index) => steps.map((step) => index * dimensions[axis] + step));
  });
  return indices;
}
