// select and reduceByKey. Each is a scan that counts its results so far, which gives each result its place.
import type { ElementType } from '../../core/elements';
import { refuse } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { input, output, struct } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import { helper, type KernelArray, type TypeScriptKernel } from '../language';
import type { AnyFunction } from '../language/uses';
import {
  checkApart,
  checkCountable,
  checkSameLength,
  type ElementArray,
  elementType,
  holdsBigints,
  type NumberOf,
  numeric,
  type NumericArray,
  type NumericType,
  numericType,
  ofOneType,
  type Operand,
  operand,
  type ValueOf,
  type ValueOfType,
} from './arrays';
import { type AlgorithmOptions, run, WHERE } from './call';
import { applying, checkFunction, defineOnce } from './definitions';
import { defineFold, enqueueFold, type Fold, type Sources, totalIn } from './fold';
import {
  checkConvertible,
  checkOperation,
  converterTo,
  type Operation,
  SUMS_IN_32_BITS,
  type Totals,
  totalsFor,
} from './operations';

/** The kernels have written nothing if this refuses. */
function checkRoom({ name, length }: Operand, count: number): void {
  if (count <= length) return;
  throw refuse(
    'OL_ERRC_INVALID_SIZE',
    `${name} has ${length} elements, and there are ${count} results; give more room`,
  );
}

function selectionFor(type: ElementType, keep: AnyFunction): Fold {
  checkFunction(keep, 'the test', '(x) => x > 0');
  return defineOnce(['select', type, keep], () => {
    const apply = applying(keep);
    const read = helper(({ values }: Sources, index: number) => (apply([values[index]], index) ? 1 : 0), {
      uses: () => [apply],
    });
    const write = helper(
      (sources: Sources, to: { destination: KernelArray<number> }, index: number, before: number, count: number) => {
        if (count <= to.destination.length && read(sources, index)) to.destination[before] = sources.values[index];
      },
      { uses: () => [read] },
    );
    return defineFold(
      { totals: SUMS_IN_32_BITS, sources: struct({ values: input(type) }), read, unchecked: false },
      { destinations: struct({ destination: output(type) }), write },
    );
  });
}

/** The kernels that `select` runs for this type and test. */
export function selectKernels<T extends ElementType>(
  type: T,
  keep: (element: ValueOfType<T>, index: number) => unknown,
): TypeScriptKernel[] {
  return [...selectionFor(elementType(type, 'the type'), keep).kernels];
}

/**
 * Copies the elements for which `keep` is true to the start of `destination`, in their order, and resolves to their
 * count. The rest of `destination` stays as it was.
 */
export async function select<Source extends ElementArray>(
  destination: ElementArray,
  source: Source,
  keep: (element: ValueOf<Source>, index: number) => unknown,
  options?: AlgorithmOptions,
): Promise<number> {
  const where = checkOptions(options, WHERE, 'select');
  const [to, from] = ofOneType(operand(destination, 'the destination'), operand(source, 'the source'));
  checkCountable(from);
  checkApart(to, from);
  const fold = selectionFor(from.type, keep);
  if (from.length === 0) return run([to, from], where, () => 0);
  const fetched = await run([to, from], where, (call) => {
    const [sources, destinations] = [{ values: call.input(from) }, { destination: call.inout(to) }];
    return call.fetch(enqueueFold(call, fold, { sources, destinations, initial: 0, exclusive: true }));
  });
  const count = totalIn(fold, fetched);
  checkRoom(to, count);
  return count;
}

/** The total of a range of elements: how many runs start in it, and the total of its last run so far. */
interface Runs {
  readonly starts: number;
  readonly total: number;
}

interface Keyed extends Sources {
  readonly keys: Sources['values'];
}

type Results = Record<'keysOut' | 'totals', KernelArray<number>>;

function totalsOfRuns({ type, encode, decode, combine, dependsOnGrouping: depends }: Totals): Totals<Runs> {
  return {
    type: struct({ starts: 'u32', total: type }),
    encode: helper(({ starts, total }) => ({ starts, total: encode(total) }) as never, { uses: () => [encode] }),
    decode: helper(({ starts, total }: Runs) => ({ starts, total: decode(total) }), { uses: () => [decode] }) as never,
    combine: helper(
      (a, b) => ({ starts: (a.starts + b.starts) >>> 0, total: b.starts > 0 ? b.total : combine(a.total, b.total) }),
      { uses: () => [combine] },
    ),
    dependsOnGrouping:
      depends &&
      helper((a: Runs, b: Runs, c: Runs) => b.starts === 0 && c.starts === 0 && depends(a.total, b.total, c.total), {
        uses: () => [depends],
      }),
    commutes: false,
  };
}

/** As in a `Map`, NaN equals NaN, and 0 equals -0. */
const differ = (a: number, b: number): boolean => a !== b && (a === a || b === b);

function runsFor(keyType: NumericType, valueType: NumericType, operation: unknown, totalType: NumericType): Fold {
  checkOperation(operation);
  return defineOnce(['reduceByKey', keyType, valueType, operation, totalType], () => {
    const bigints = holdsBigints(totalType);
    const convert = converterTo(bigints);
    const read = helper(
      ({ keys, values }: Keyed, index: number): Runs => ({
        starts: index === 0 || differ(keys[index - 1], keys[index]) ? 1 : 0,
        total: convert(values[index]),
      }),
      { uses: () => [differ, convert] },
    );
    const write = helper(
      ({ keys }: Keyed, { keysOut, totals }: Results, index: number, { starts, total }: Runs, whole: Runs): void => {
        if (whole.starts > keysOut.length || whole.starts > totals.length) return;
        if (index + 1 < keys.length && !differ(keys[index], keys[index + 1])) return;
        keysOut[starts - 1] = keys[index];
        totals[starts - 1] = total;
      },
      { uses: () => [differ] },
    );
    return defineFold(
      {
        totals: totalsOfRuns(totalsFor(operation, bigints, valueType, totalType)),
        sources: struct({ keys: input(keyType), values: input(valueType) }),
        read,
        unchecked: typeof operation === 'string',
      },
      { destinations: struct({ keysOut: output(keyType), totals: output(totalType) }), write },
    );
  });
}

/** The kernels that `reduceByKey` runs for these types and this operation. The totals have the values' type by default. */
export function reduceByKeyKernels<Value extends Scalar, Total extends Scalar = Value>(
  keyType: Scalar,
  valueType: Value,
  operation: Operation<ValueOfType<Total>>,
  totalType?: Total,
): TypeScriptKernel[] {
  const [keys, values] = [
    numericType(keyType, 'the type of the keys'),
    numericType(valueType, 'the type of the values'),
  ];
  return [...runsFor(keys, values, operation, numericType(totalType ?? values, 'the type of the totals')).kernels];
}

/**
 * Combines the values of each run of equal keys, as `scan` would. It stores one key and one total for each run, and
 * resolves to the number of runs. Sort the keys first to make one run of each.
 */
export async function reduceByKey<Totals extends NumericArray>(
  keysOut: NumericArray,
  totals: Totals,
  keys: NumericArray,
  values: NumericArray,
  operation: Operation<NumberOf<Totals>>,
  options?: AlgorithmOptions,
): Promise<number> {
  const where = checkOptions(options, WHERE, 'reduceByKey');
  const [keysTo, keysFrom] = ofOneType(
    numeric(operand(keysOut, 'keysOut')),
    numeric(operand(keys, 'the array of keys')),
  );
  const [to, from] = [numeric(operand(totals, 'the array of totals')), numeric(operand(values, 'the array of values'))];
  checkConvertible(to, from);
  checkSameLength(keysFrom, from);
  checkCountable(from);
  checkApart(keysTo, to, keysFrom, from);
  checkApart(to, keysFrom, from);
  const fold = runsFor(keysFrom.type, from.type, operation, to.type);
  const operands = [keysTo, to, keysFrom, from];
  if (from.length === 0) return run(operands, where, () => 0);
  const fetched = await run(operands, where, (call) => {
    const sources = { keys: call.input(keysFrom), values: call.input(from) };
    const destinations = { keysOut: call.inout(keysTo), totals: call.inout(to) };
    return call.fetch(enqueueFold(call, fold, { sources, destinations }));
  });
  const { starts } = totalIn(fold, fetched) as unknown as Runs;
  checkRoom(keysTo, starts);
  checkRoom(to, starts);
  return starts;
}
