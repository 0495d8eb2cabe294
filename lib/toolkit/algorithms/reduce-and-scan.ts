// reduce and scan. The device finds the total of each chunk, and the host combines those few.
import { refuse, show } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { describeRange, storeScalar } from '../../core/scalar-values';
import { sameElements, SCALARS } from '../../core/scalars';
import type { TypeScriptKernel } from '../language';
import { usesOf } from '../language/uses';
import { DeviceArray, type SourceFor } from '../../runtime/device-array';
import {
  type AlgorithmOptions,
  checkFlag,
  checkNumericType,
  type NumberOf,
  type NumericArray,
  type NumericType,
  numericTypeOf,
  overlapOf,
  runWhere,
  type Workspace,
} from './arrays';
import { defineFold, type Fold } from './fold-kernels';
import { checkOperation, holdsBigints, identityOf, isFloat, type Operation } from './operations';
import { divide } from './tiles';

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

// Defining a kernel translates it, so each is defined once. An arrow function in a call is a new object every time, and
// is known by its text, unless it uses outside values.
const foldsByText = new Map<string, Fold>();
const foldsByHelper = new WeakMap<object, Map<string, Fold>>();

/** The kernels of an algorithm, defined at their first use. */
export function foldFor(algorithm: 'reduce' | 'scan', type: NumericType, operation: Operation): Fold {
  let folds = foldsByText;
  if (typeof operation === 'function' && usesOf(operation) !== undefined) {
    foldsByHelper.set(operation, (folds = foldsByHelper.get(operation) ?? new Map<string, Fold>()));
  }
  const key = `${algorithm} ${type} ${String(operation)}`;
  if (!folds.has(key)) folds.set(key, defineFold(algorithm, type, operation));
  return folds.get(key) as Fold;
}

function kernelsOf(algorithm: 'reduce' | 'scan', type: NumericType, operation: unknown): TypeScriptKernel[] {
  checkNumericType(type, 'the type');
  checkOperation(operation);
  const { reduceChunks, scanChunks } = foldFor(algorithm, type, operation);
  return scanChunks ? [reduceChunks, scanChunks] : [reduceChunks];
}

/** The kernels that `reduce` runs for this type and operation. Export them from a module for `llvm-offload precompile`. */
export function reduceKernels<T extends NumericType>(
  type: T,
  operation: Operation<NumberOf<DeviceArray<T>>>,
): TypeScriptKernel[] {
  return kernelsOf('reduce', type, operation);
}

/** The kernels that `scan` runs for this type and operation. Export them from a module for `llvm-offload precompile`. */
export function scanKernels<T extends NumericType>(
  type: T,
  operation: Operation<NumberOf<DeviceArray<T>>>,
): TypeScriptKernel[] {
  return kernelsOf('scan', type, operation);
}

function checkInitial(initial: unknown, type: NumericType): asserts initial is number | undefined {
  const kind = holdsBigints(type) ? 'bigint' : 'number';
  if (initial === undefined || typeof initial === kind) return;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `initial is ${show(initial)}; for an array of ${type}, give a ${kind}`);
}

/** `initial`, followed by the total up to the end of each chunk. */
async function runningTotals(
  workspace: Workspace,
  fold: Fold,
  source: DeviceArray,
  initial?: number,
): Promise<(number | undefined)[]> {
  const { tiling, totals, combine, reduceChunks } = fold;
  const { size, chunkLength } = divide(source.length, tiling);
  const results = workspace.alloc(totals.type as 'f64', size.groups * totals.width);
  const fetched = new SCALARS[results.type].Array(results.length);
  const compiled = await reduceChunks.compile(workspace.device);
  await workspace.queue.launch(compiled, [source, chunkLength, results], size).copy(fetched, results).done();
  const running = [initial];
  for (let chunk = 0; chunk < size.groups; chunk++) {
    const [before, total] = [running[chunk], totals.load(fetched, chunk)];
    running.push(before === undefined ? total : combine(before, total));
  }
  return running;
}

/**
 * Combines all the elements of an array into one value, in their order. Sums and functions compute with doubles or
 * bigints, as JavaScript does, so the result does not wrap to the type of the elements.
 */
export async function reduce<Values extends NumericArray>(
  values: Values,
  operation: Operation<NumberOf<Values>>,
  options?: ReduceOptions<NumberOf<Values>>,
): Promise<NumberOf<Values>>;
export async function reduce(
  values: NumericArray,
  operation: unknown,
  options?: ReduceOptions<unknown>,
): Promise<number | bigint> {
  const { initial, ...where } = checkOptions(options, ['initial', 'device', 'queue'], 'reduce');
  const type = numericTypeOf(values, 'the array');
  checkOperation(operation);
  checkInitial(initial, type);
  if (values.length === 0) {
    // As in JavaScript, the least of no numbers is Infinity. There is no such bigint.
    const result =
      initial ?? (holdsBigints(type) ? (operation === 'sum' ? 0n : undefined) : identityOf(operation, 'f64'));
    if (result !== undefined) return runWhere([values], where, () => Promise.resolve(result));
    throw refuse('OL_ERRC_INVALID_SIZE', 'the array is empty, so this operation has no result; give { initial }');
  }
  const fold = foldFor('reduce', type, operation);
  return runWhere([values], where, async (workspace) => {
    const running = await runningTotals(workspace, fold, workspace.send(values, type), initial);
    return running.at(-1) as number;
  });
}

/** The type of a scan's two arrays, or a refusal. A `Uint16Array` beside an array of halves holds halves too. */
function typeOfScan(destination: NumericArray, source: NumericArray): NumericType {
  const [to, from] = [numericTypeOf(destination, 'the destination'), numericTypeOf(source, 'the source')];
  const [type, other] = from === 'u16' ? [to, source] : [from, destination];
  if (to !== from && (!sameElements(to, from) || other instanceof DeviceArray)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the destination holds ${to} and the source holds ${from}; give one type`);
  }
  if (destination.length !== source.length) {
    throw refuse(
      'OL_ERRC_INVALID_SIZE',
      `the destination has ${destination.length} elements and the source has ${source.length}; give the same length`,
    );
  }
  if (overlapOf(destination, source) !== 'partial') return type;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    'the destination overlaps a part of the source; give the same array, or another',
  );
}

/**
 * Sets each element of `destination` to the total of the elements of `source` up to its own, converted as a store
 * converts it. The two have one type and one length, and may be the same array.
 */
export async function scan<Values extends NumericArray>(
  destination: Values,
  source: NumericArray & SourceFor<Values>,
  operation: Operation<NumberOf<Values>>,
  options?: ScanOptions<NumberOf<Values>>,
): Promise<void>;
export async function scan(
  destination: NumericArray,
  source: NumericArray,
  operation: unknown,
  options?: ScanOptions<unknown>,
): Promise<void> {
  const {
    exclusive = false,
    initial: given,
    ...where
  } = checkOptions(options, ['exclusive', 'initial', 'device', 'queue'], 'scan');
  const type = typeOfScan(destination, source);
  checkOperation(operation);
  checkFlag(exclusive, 'exclusive');
  const initial = given === undefined && exclusive ? identityOf(operation, type) : given;
  checkInitial(initial, type);
  if (exclusive && initial === undefined) {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      'an exclusive scan with a function needs its first total; give { initial }',
    );
  }
  const keepsIntegers = typeof operation === 'string' && !isFloat(type);
  if (keepsIntegers && initial !== undefined && !storeScalar(new DataView(new ArrayBuffer(8)), 0, type, initial)) {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `initial is ${show(initial)}; an array of ${type} takes ${describeRange(type)}`,
    );
  }
  if (source.length === 0) return runWhere([destination, source], where, () => Promise.resolve());
  const fold = foldFor('scan', type, operation);
  const { tiling, totals, scanChunks } = fold;
  return runWhere([destination, source], where, async (workspace) => {
    const { size, chunkLength } = divide(source.length, tiling);
    const from = workspace.send(source, type);
    const to =
      destination instanceof DeviceArray ? destination : from === source ? workspace.alloc(type, from.length) : from;
    const [compiled, running] = await Promise.all([
      (scanChunks as TypeScriptKernel).compile(workspace.device),
      size.groups === 1 ? [initial] : runningTotals(workspace, fold, from, initial),
    ]);
    const carries = new SCALARS[totals.type as 'f64'].Array(size.groups * totals.width);
    for (const [chunk, carry] of running.slice(0, size.groups).entries())
      if (carry !== undefined) totals.store(carries, chunk, carry);
    const sent = workspace.send(carries, totals.type as NumericType);
    workspace.queue.launch(compiled, [from, chunkLength, sent, initial !== undefined, exclusive, to], size);
    await workspace.deliver([destination, to]);
  });
}
