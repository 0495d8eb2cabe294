// The kernel of matmul. A group computes one square of the product, and takes its two factors through shared memory in
// slices along k. A thread keeps 8 by 8 sums in registers, so that each value that it reads there is used 8 times.
import { array, input, output, sizeOf, struct, type StructType } from '../../core/parameters';
import {
  helper,
  kernel,
  type KernelArray,
  type ReadonlyKernelArray,
  type Thread,
  type TypeScriptKernel,
} from '../language';
import { holdsBigints, isFloat, type NumericType } from './arrays';

/** The rows and the columns of a group's square. */
export const SIDE = 128;
/** 16 by 16 threads. */
export const GROUP_SIZE = 256;
/** How far a slice reaches along k. */
const DEPTH = 16;
/** The distance between a slice's rows in shared memory. The gap spreads a column over the banks. */
const STRIDE = SIDE + 4;
/** What a GPU loads in one instruction. */
export const VECTOR_BYTES = 16;

/** The type as which elements are loaded 16 bytes at a time. */
export function vectorOf(type: NumericType): StructType {
  return { ...struct({ items: array(type, VECTOR_BYTES / sizeOf(type)) }), alignment: VECTOR_BYTES };
}

/** A batch of matrices, each of `side` by k elements or the transpose of that. */
interface Factor {
  readonly elements: ReadonlyKernelArray<number>;
  /** The same memory, if every row starts at a multiple of 16 bytes. Otherwise it is empty. */
  readonly vectors: ReadonlyKernelArray<{ items: number[] }>;
  readonly side: number;
  /** True if k runs along the rows in memory. */
  readonly hasRowsOfK: boolean;
}

// Tuples, because they are sure to stay in registers.
type Four<T = number> = readonly [T, T, T, T];
type LoadSlice = (thread: Thread, slice: KernelArray<number>, factor: Factor, k: number, place: number[]) => void;
type MultiplyAdd = (thread: Thread, a: number, b: number, sum: number) => number;

function multiplyAddFor(sumType: NumericType): MultiplyAdd {
  if (isFloat(sumType)) return (thread, a, b, sum) => thread.fma(a, b, sum);
  if (!holdsBigints(sumType)) return (_, a, b, sum) => (Math.imul(a, b) + sum) | 0;
  return ((_: Thread, a: bigint, b: bigint, sum: bigint) => BigInt.asIntN(64, a * b + sum)) as never;
}

/** A helper that copies a slice of one matrix to shared memory, with a row for each k, and zeros beyond its edges. */
function sliceLoaderFor(type: NumericType): LoadSlice {
  const [element, Vector, width] = [type as 'f32', vectorOf(type), VECTOR_BYTES / sizeOf(type)];
  return helper(
    (
      thread: Thread,
      slice: KernelArray<number>,
      factor: Factor,
      k: number,
      [matrix, first, firstK]: number[],
    ): void => {
      const { elements, vectors, side, hasRowsOfK } = factor;
      const [rows, columns, top, left] = hasRowsOfK ? [side, k, first, firstK] : [k, side, firstK, first];
      const zero = thread.array(element, 1)[0];
      for (let round = 0; round < Math.ceil((SIDE * DEPTH) / width / GROUP_SIZE); round++) {
        const at = ((round * GROUP_SIZE + thread.localId.x) * width) & 0xffff;
        if (at >= SIDE * DEPTH) return;
        const [row, column] = hasRowsOfK ? [Math.floor(at / DEPTH), at % DEPTH] : [Math.floor(at / SIDE), at % SIDE];
        const store = (valueAt: (i: number) => number): void => {
          if (hasRowsOfK) for (let i = 0; i < width; i++) slice[(column + i) * STRIDE + row] = valueAt(i);
          else for (let i = 0; i < width; i++) slice[row * STRIDE + column + i] = valueAt(i);
        };
        const [line, x, isInside] = [matrix * rows + top + row, left + column, top + row < rows];
        const held = thread.array(Vector, 1) as KernelArray<Factor['vectors'][0]>;
        if (vectors.length > 0 && isInside && x < columns) {
          held[0] = vectors[line * Math.floor(columns / width) + Math.floor(x / width)];
          store((i) => held[0].items[i]);
        } else {
          store((i) => (isInside && x + i < columns ? elements[line * columns + x + i] : zero));
        }
      }
    },
    { uses: () => [element, Vector, width, SIDE, DEPTH, STRIDE, GROUP_SIZE] },
  );
}

const fourAt = (slice: KernelArray<number>, at: number): Four => [
  slice[at],
  slice[at + 1],
  slice[at + 2],
  slice[at + 3],
];

/** Takes `[c, a, b, k]`, with one group for each square of each product. */
export function defineMatmul(resultType: NumericType, type: NumericType): TypeScriptKernel {
  const narrow = isFloat(type) ? 'f32' : 'i32';
  const sumType = (sizeOf(type) === 8 ? type : narrow) as 'f32';
  const [multiplyAdd, loadSlice] = [multiplyAddFor(sumType), sliceLoaderFor(type)];
  const Factor = struct({ elements: input(type), vectors: input(vectorOf(type)), side: 'u32', hasRowsOfK: 'bool' });
  return kernel(
    [output(resultType as 'f32'), Factor as never, Factor as never, 'u32'],
    function matmul(thread, c, a: Factor, b: Factor, k) {
      const sliceA = thread.shared(sumType, DEPTH * STRIDE);
      const sliceB = thread.shared(sumType, DEPTH * STRIDE);
      const [m, n] = [a.side, b.side];
      const [down, across] = [Math.max(Math.ceil(m / SIDE), 1), Math.max(Math.ceil(n / SIDE), 1)];
      const band = Math.floor(thread.groupId.x / across);
      const [matrix, top, left] = [Math.floor(band / down), (band % down) * SIDE, (thread.groupId.x % across) * SIDE];
      // A thread has 4 by 4 sums in each quarter of the square, so that a warp reads neighbouring values of a slice.
      const [y, x, half] = [4 * (thread.localId.x >> 4), 4 * (thread.localId.x & 15), SIDE / 2];

      const addRow = (sums: Four, value: number, row: Four): Four => [
        multiplyAdd(thread, value, row[0], sums[0]),
        multiplyAdd(thread, value, row[1], sums[1]),
        multiplyAdd(thread, value, row[2], sums[2]),
        multiplyAdd(thread, value, row[3], sums[3]),
      ];
      const addProduct = (sums: Four<Four>, column: Four, row: Four): Four<Four> => [
        addRow(sums[0], column[0], row),
        addRow(sums[1], column[1], row),
        addRow(sums[2], column[2], row),
        addRow(sums[3], column[3], row),
      ];

      const zero = thread.array(sumType, 1)[0];
      const zeroRow: Four = [zero, zero, zero, zero];
      const zeros: Four<Four> = [zeroRow, zeroRow, zeroRow, zeroRow];
      let [upperLeft, upperRight, lowerLeft, lowerRight] = [zeros, zeros, zeros, zeros];
      for (let firstK = 0; firstK < k; firstK += DEPTH) {
        loadSlice(thread, sliceA, a, k, [matrix, top, firstK]);
        loadSlice(thread, sliceB, b, k, [matrix, left, firstK]);
        thread.barrier();
        for (let step = 0; step < DEPTH; step++) {
          const at = (step & (DEPTH - 1)) * STRIDE;
          const [upper, lower] = [fourAt(sliceA, at + y), fourAt(sliceA, at + y + half)];
          const [leftward, rightward] = [fourAt(sliceB, at + x), fourAt(sliceB, at + x + half)];
          upperLeft = addProduct(upperLeft, upper, leftward);
          upperRight = addProduct(upperRight, upper, rightward);
          lowerLeft = addProduct(lowerLeft, lower, leftward);
          lowerRight = addProduct(lowerRight, lower, rightward);
        }
        thread.barrier();
      }

      const storeRow = (sums: Four, row: number, column: number): void => {
        if (row >= m) return;
        const at = (matrix * m + row) * n + column;
        if (column < n) c[at] = sums[0];
        if (column + 1 < n) c[at + 1] = sums[1];
        if (column + 2 < n) c[at + 2] = sums[2];
        if (column + 3 < n) c[at + 3] = sums[3];
      };
      const store = (sums: Four<Four>, row: number, column: number): void => {
        storeRow(sums[0], row, column);
        storeRow(sums[1], row + 1, column);
        storeRow(sums[2], row + 2, column);
        storeRow(sums[3], row + 3, column);
      };
      store(upperLeft, top + y, left + x);
      store(upperRight, top + y, left + x + half);
      store(lowerLeft, top + y + half, left + x);
      store(lowerRight, top + y + half, left + x + half);
    },
    {
      uses: () => [sumType, SIDE, DEPTH, STRIDE, multiplyAdd, loadSlice, fourAt],
      groupSize: GROUP_SIZE,
      unchecked: true,
    },
  );
}
