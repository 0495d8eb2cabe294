// reduce and scan.
import type { ElementType } from '../../core/elements';
import { OffloadError, refuse, show } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { input, output, struct } from '../../core/parameters';
import { describeRange, storeScalar } from '../../core/scalar-values';
import type { Scalar } from '../../core/scalars';
import { helper, kernel, type KernelArray, type TypeScriptKernel } from '../language';
import type { AnyFunction } from '../language/uses';
import {
  beside,
  checkApartOrSame,
  checkFlag,
  checkSameLength,
  type ElementArray,
  elementType,
  holdsBigints,
  isFloat,
  type NumberOf,
  numeric,
  type NumericArray,
  type NumericType,
  numericType,
  operand,
  type ValueOf,
  type ValueOfType,
} from './arrays';
import { type AlgorithmOptions, run, WHERE } from './call';
import { applying, checkFunction, defineOnce } from './definitions';
import { defineFold, enqueueFold, type Fold, type Folding, type Sources, totalIn } from './fold';
import {
  checkConvertible,
  checkOperation,
  combinerOf,
  converterTo,
  identityOf,
  type Operation,
  totalsFor,
} from './operations';

/** The options of `reduce`. */
export interface ReduceOptions<Value = number> extends AlgorithmOptions {
  /** A value that comes before the first element. */
  readonly initial?: Value;
}

/** The options of `scan`. */
export interface ScanOptions<Value = number> extends ReduceOptions<Value> {
  /** Leaves each element out of its own total, so that the first total is `initial`. */
  readonly exclusive?: boolean;
}

/** The option that makes a value of each element, in the same pass. */
export interface MapOption<Element, Result = number | bigint | boolean> {
  /** Gives the value that is combined in the element's place. */
  readonly map: (element: Element, index: number) => Result;
}

// TypeScript types an operation's parameters before it looks at `map`. So one overload expects totals of the elements'
// own kind, and the next takes the other kind.
type OwnKind<Element> = Element extends bigint ? bigint : number;
type OtherKind<Element> = Element extends bigint ? number : bigint;

/** What `map` may give for totals of this kind. Booleans count as numbers. */
type Mapped<Total> = Total extends number ? number | boolean : Total;

function checkMap(map: unknown): asserts map is AnyFunction | undefined {
  if (map !== undefined) checkFunction(map, 'map', '(x) => x * x');
}

/** A helper that gives the value at an index. */
function readerOf(map: AnyFunction | undefined): Folding['read'] {
  if (map === undefined) return ({ values }, index) => values[index];
  const apply = applying(map);
  return helper(({ values }, index) => apply([values[index]], index), { uses: () => [apply] });
}

/** Whether `map` gives bigints. Only the translator knows, and it lets a kernel store them in no other kind of array. */
function givesBigints(type: ElementType, map: AnyFunction | undefined): boolean {
  const likely = holdsBigints(type);
  if (map === undefined) return likely;
  const read = readerOf(map);
  return defineOnce(['kind', type, map], () => {
    try {
      kernel(
        [input(type as 'f64'), output((likely ? 'i64' : 'f64') as 'f64')],
        (thread, values, results) => void (results[0] = read({ values }, thread.globalId.x)),
        { uses: () => [read] },
      );
      return likely;
    } catch (error) {
      // Any other mistake in the function is refused again when the real kernels are defined.
      if (error instanceof OffloadError) return !likely;
      throw error;
    }
  });
}

/** The kernels of reduce, or with `to` those of a scan into that type. */
function foldFor(type: ElementType, operation: Operation, map?: AnyFunction, to?: NumericType): Fold {
  return defineOnce(['fold', type, operation, map, to], () => {
    const bigints = to === undefined ? givesBigints(type, map) : holdsBigints(to);
    const totals = totalsFor(operation, bigints, map ? undefined : numericType(type, 'without map, the type'), to);
    const [readValue, convert] = [readerOf(map), converterTo(bigints)];
    const folding = {
      totals,
      sources: struct({ values: input(type) }),
      read: helper((sources: Sources, index: number) => convert(readValue(sources, index)), {
        uses: () => [convert, readValue],
      }),
      unchecked: map === undefined && typeof operation === 'string',
    };
    if (to === undefined) return defineFold(folding);
    return defineFold(folding, {
      destinations: struct({ destination: output(to) }),
      write: (_, { destination }: { destination: KernelArray<number> }, index, total) => {
        destination[index] = total;
      },
    });
  });
}

/** The kernels that `reduce` runs for this type, operation and `map`. */
export function reduceKernels<T extends ElementType>(
  type: T,
  operation: Operation<OwnKind<ValueOfType<T>>>,
  options: MapOption<ValueOfType<T>, Mapped<OwnKind<ValueOfType<T>>>>,
): TypeScriptKernel[];
export function reduceKernels<T extends ElementType>(
  type: T,
  operation: Operation<OtherKind<ValueOfType<T>>>,
  options: MapOption<ValueOfType<T>, Mapped<OtherKind<ValueOfType<T>>>>,
): TypeScriptKernel[];
export function reduceKernels<T extends Scalar>(type: T, operation: Operation<ValueOfType<T>>): TypeScriptKernel[];
export function reduceKernels(type: ElementType, operation: unknown, options?: MapOption<never>): TypeScriptKernel[] {
  const { map } = checkOptions(options, ['map'], 'reduceKernels');
  checkOperation(operation);
  checkMap(map);
  return [...foldFor(elementType(type, 'the type'), operation, map).kernels];
}

/** The kernels that `scan` runs for a destination of this type. The type of the `source` is the same by default. */
export function scanKernels<T extends Scalar, Source extends ElementType = T>(
  type: T,
  operation: Operation<ValueOfType<T>>,
  options?: { readonly source?: Source } & Partial<MapOption<ValueOfType<Source>>>,
): TypeScriptKernel[] {
  const { source = type, map } = checkOptions(options, ['source', 'map'], 'scanKernels');
  checkOperation(operation);
  checkMap(map);
  const to = numericType(type, 'the type');
  return [...foldFor(elementType(source, 'the type of the source'), operation, map, to).kernels];
}

/** `what` says where the kind of the totals comes from. */
function checkInitial(initial: unknown, bigints: boolean, what: string): asserts initial is number | undefined {
  const kind = bigints ? 'bigint' : 'number';
  if (initial !== undefined && typeof initial !== kind) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `initial is ${show(initial)}; for ${what}, give a ${kind}`);
  }
  if (typeof initial === 'bigint' && BigInt.asIntN(128, initial) !== initial) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `initial is ${show(initial)}; a bigint in a kernel has 128 bits at most`);
  }
}

/**
 * Combines all the elements of an array into one value, in their order. Sums and functions compute with doubles or
 * bigints, as JavaScript does, so the result does not wrap to the type of the elements.
 */
export function reduce<Values extends NumericArray>(
  values: Values,
  operation: Operation<NumberOf<Values>>,
  options?: ReduceOptions<NumberOf<Values>>,
): Promise<NumberOf<Values>>;
export function reduce<Values extends ElementArray>(
  values: Values,
  operation: Operation<OwnKind<ValueOf<Values>>>,
  options: ReduceOptions<OwnKind<ValueOf<Values>>> & MapOption<ValueOf<Values>, Mapped<OwnKind<ValueOf<Values>>>>,
): Promise<OwnKind<ValueOf<Values>>>;
export function reduce<Values extends ElementArray>(
  values: Values,
  operation: Operation<OtherKind<ValueOf<Values>>>,
  options: ReduceOptions<OtherKind<ValueOf<Values>>> & MapOption<ValueOf<Values>, Mapped<OtherKind<ValueOf<Values>>>>,
): Promise<OtherKind<ValueOf<Values>>>;
export async function reduce(
  array: ElementArray,
  operation: unknown,
  options?: ReduceOptions<unknown> & Partial<MapOption<never>>,
): Promise<number | bigint> {
  const { initial, map, ...where } = checkOptions(options, ['initial', 'map', ...WHERE], 'reduce');
  checkOperation(operation);
  checkMap(map);
  const values = operand(array, 'the array');
  const { type } = map ? values : numeric(values);
  const bigints = givesBigints(type, map);
  checkInitial(initial, bigints, map ? 'what map gives' : `an array of ${type as Scalar}`);
  const fold = foldFor(type, operation, map);
  if (values.length === 0) {
    // As in JavaScript, the least of no numbers is Infinity. There is no such bigint.
    const result = initial ?? (bigints ? (operation === 'sum' ? 0n : undefined) : identityOf(operation, 'f64'));
    if (result !== undefined) return run([values], where, () => result);
    throw refuse('OL_ERRC_INVALID_SIZE', 'the array is empty, so this operation has no result; give { initial }');
  }
  // The totals of 'min' and 'max' have the elements' type, which may not hold `initial`. It joins them on the host.
  const [onDevice, onHost] = typeof operation === 'function' ? [initial, undefined] : [undefined, initial];
  const fetched = await run([values], where, (call) =>
    call.fetch(enqueueFold(call, fold, { sources: { values: call.input(values) }, initial: onDevice })),
  );
  const total = totalIn(fold, fetched);
  return onHost === undefined ? total : combinerOf(operation, bigints)(onHost, total);
}

/** The value that a scan into this type starts with, as its totals can hold it, or a refusal. */
function startOfScan(initial: unknown, operation: Operation, type: NumericType, { totals }: Fold): number | undefined {
  checkInitial(initial, holdsBigints(type), `an array of ${type}`);
  if (initial === undefined || typeof operation === 'function') return initial;
  if (isFloat(type)) return totals.type === 'f32' ? Math.fround(initial) : initial;
  if (storeScalar(new DataView(new ArrayBuffer(8)), 0, type, initial)) {
    // Adding 0 wraps it as the sums are wrapped.
    return operation === 'sum' ? totals.combine(initial, identityOf(operation, type) as number) : initial;
  }
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `initial is ${show(initial)}; an array of ${type} takes ${describeRange(type)}`,
  );
}

/**
 * Sets each element of `destination` to the total of the elements of `source` up to its own, converted as a store
 * converts it. The two have one length, and may be the same array. Totals are bigints if the destination holds those.
 */
export function scan<Destination extends NumericArray, Source extends ElementArray>(
  destination: Destination,
  source: Source,
  operation: Operation<NumberOf<Destination>>,
  options?: ScanOptions<NumberOf<Destination>> & Partial<MapOption<ValueOf<Source>>>,
): Promise<void>;
export async function scan(
  destination: NumericArray,
  source: ElementArray,
  operation: unknown,
  options?: ScanOptions<unknown> & Partial<MapOption<never>>,
): Promise<void> {
  const names = ['exclusive', 'initial', 'map', ...WHERE];
  const { exclusive, initial: given, map, ...where } = checkOptions(options, names, 'scan');
  checkOperation(operation);
  checkMap(map);
  checkFlag(exclusive, 'exclusive');
  let [to, from] = [numeric(operand(destination, 'the destination')), operand(source, 'the source')];
  if (map === undefined) {
    [to, from] = [beside(to, from), beside(from, to)];
    checkConvertible(to, numeric(from));
  }
  checkSameLength(to, from);
  checkApartOrSame(to, from);
  const fold = foldFor(from.type, operation, map, to.type);
  const first = given === undefined && exclusive ? identityOf(operation, to.type) : given;
  const initial = startOfScan(first, operation, to.type, fold);
  if (exclusive && initial === undefined) {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      'an exclusive scan with a function needs its first total; give { initial }',
    );
  }
  await run([to, from], where, (call) => {
    if (from.length === 0) return;
    const [sources, destinations] = [{ values: call.input(from) }, { destination: call.output(to) }];
    enqueueFold(call, fold, { sources, destinations, initial, exclusive });
  });
}
