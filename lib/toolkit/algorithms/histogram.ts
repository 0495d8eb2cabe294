// histogram. Where the bins are few, each group counts its chunk in shared memory, and adds to the result at its end.
import { refuse, show } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { inout, input, local } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import { kernel, type TypeScriptKernel } from '../language';
import {
  checkApart,
  checkCountable,
  holdsBigints,
  numeric,
  type NumericArray,
  type NumericType,
  numericType,
  operand,
  rangeOf,
} from './arrays';
import { type AlgorithmOptions, bitsOf, run, WHERE } from './call';
import { defineOnce } from './definitions';
import { enqueueMap, mapKernel } from './map';
import { converterTo } from './operations';
import { divide, forEachCoalesced, forEachTile } from './tiles';

/** The options of `histogram`. */
export interface HistogramOptions<Bound = number> extends AlgorithmOptions {
  /** Where the first bin starts. */
  readonly min: Bound;
  /** Where the last bin ends. It is itself outside. */
  readonly max: Bound;
}

const TILING = { groupSize: 256, runLength: 8 };
const MOST_SHARED_BINS = 4096;

/** Gives a value's bin, or `bins` for none. Dividing last keeps a value on the edge of a bin exactly there. */
type BinOf = (value: number, min: number, bound: number, bins: number) => number;

const binOfNumber: BinOf = (value, min, max, bins) => {
  const bin = Math.min((((value - min) * bins) / (max - min)) >>> 0, bins - 1);
  return value >= min && value < max ? bin : bins;
};

// It takes the last value inside, because the one after that may not fit 64 bits.
const binOfBigint = ((value: bigint, min: bigint, last: bigint, bins: number) =>
  value >= min && value <= last ? Number(((value - min) * BigInt(bins)) / (last - min + 1n)) >>> 0 : bins) as never;

/** Takes `[values, tilesPerChunk, min, bound, sharedBins, counts]`, and adds to the counts. */
function defineCount(type: NumericType): TypeScriptKernel {
  const [boundType, binOf] = holdsBigints(type) ? [type as 'f64', binOfBigint as BinOf] : ['f64' as const, binOfNumber];
  return kernel(
    [input(type as 'f64'), 'u32', boundType, boundType, local('u32'), inout('u32')],
    function histogram(thread, values, tilesPerChunk, min, bound, own, counts) {
      const bins = counts.length >>> 0;
      forEachTile(thread, TILING, values.length, tilesPerChunk, (start, count) => {
        forEachCoalesced(thread, TILING, count, (index) => {
          const bin = binOf(values[start + index], min, bound, bins);
          if (bin < own.length) thread.atomicAdd(own, bin, 1);
          else if (bin < bins) thread.atomicAdd(counts, bin, 1);
        });
      });
      thread.barrier();
      for (let bin = thread.localId.x; bin < own.length; bin += TILING.groupSize) {
        if (own[bin] > 0) thread.atomicAdd(counts, bin, own[bin]);
      }
    },
    { uses: () => [TILING, forEachTile, forEachCoalesced, binOf], groupSize: TILING.groupSize, unchecked: true },
  );
}

/** The kernels that `histogram` runs for counts and values of these types. */
export function histogramKernels(countType: Scalar, valueType: Scalar): TypeScriptKernel[] {
  const [to, from] = [
    numericType(countType, 'the type of the counts'),
    numericType(valueType, 'the type of the values'),
  ];
  const count = defineOnce(['histogram', from], () => defineCount(from));
  return to === 'u32' || to === 'i32' ? [count] : [count, mapKernel(to, ['u32'], converterTo(holdsBigints(to)))];
}

/** The two bounds as the kernel takes them, or a refusal. */
function boundsFor(type: NumericType, min: unknown, max: unknown, bins: number): unknown[] {
  let takes = 'numbers that are finite, also in their difference times the number of bins';
  if (holdsBigints(type)) {
    const [least, greatest] = rangeOf(type);
    const [first, end] = [min, max].map((bound) => (Number.isInteger(bound) ? BigInt(bound as number) : bound));
    const areWhole = typeof first === 'bigint' && typeof end === 'bigint';
    if (areWhole && least <= first && first < end && end - 1n <= greatest) return [first, end - 1n];
    takes = `integers from ${least} to ${greatest + 1n}`;
  } else if (typeof min === 'number' && typeof max === 'number' && min < max && Number.isFinite((max - min) * bins)) {
    return [min, max];
  }
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `min is ${show(min)} and max is ${show(max)}; for values of ${type} give ${takes}, with min below max`,
  );
}

/** Sets `counts` to the numbers of values in `counts.length` equal bins from `min` up to `max`. Others are not counted. */
export async function histogram(
  counts: NumericArray,
  values: NumericArray,
  options: HistogramOptions<number | bigint>,
): Promise<void> {
  const { min, max, ...where } = checkOptions(options, ['min', 'max', ...WHERE], 'histogram');
  const [to, from] = [numeric(operand(counts, 'the array of counts')), numeric(operand(values, 'the array of values'))];
  const bounds = boundsFor(from.type, min, max, to.length);
  checkCountable(to);
  checkCountable(from);
  checkApart(to, from);
  const [count, convert] = histogramKernels(to.type, from.type);
  await run([to, from], where, (call) => {
    if (to.length === 0) return;
    const result = call.output(to);
    const words = call.clear(convert ? call.scratch('u32', to.length) : bitsOf(result));
    if (from.length > 0) {
      const { size, tilesPerChunk } = divide(from.length, TILING);
      const sharedBins = to.length <= MOST_SHARED_BINS ? to.length : 0;
      call.launch(count, [call.input(from), tilesPerChunk, ...bounds, sharedBins, words], size);
    }
    if (convert) enqueueMap(call, convert, result, [words]);
  });
}
