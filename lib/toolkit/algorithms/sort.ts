// sort and argsort: for each digit, count the keys of each chunk, scan the counts, and scatter.
import { refuse } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { sizeOf } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import type { TypeScriptKernel } from '../language';
import {
  checkApart,
  checkCountable,
  checkFlag,
  checkSameLength,
  holdsBigints,
  indexOperand,
  numeric,
  type NumericArray,
  type NumericType,
  numericType,
  operand,
  rangeOf,
  wordOf,
} from './arrays';
import { type AlgorithmOptions, bitsOf, type Call, type OnDevice, run, WHERE } from './call';
import { defineOnce } from './definitions';
import { defineScanRows, sizeForRows } from './fold';
import { orderOf } from './key-order';
import { enqueueMap, mapKernel } from './map';
import { converterTo, SUMS_IN_32_BITS } from './operations';
import { defineCount, defineScatter, DIGIT_BITS, RADIX, TILING } from './sort-kernels';
import { divide } from './tiles';

/** The options of `argsort`. */
export interface ArgsortOptions extends AlgorithmOptions {
  /** Puts the greatest key first. Equal keys still keep their order. */
  readonly descending?: boolean;
}

/** The options of `sort`. */
export interface SortOptions extends ArgsortOptions {
  /** An array of the same length and of any numeric type, whose elements move with their keys. */
  readonly values?: NumericArray;
}

/** The kernels that `sort` runs for keys and values of these types. */
export function sortKernels(keyType: Scalar, valueType: Scalar = 'u32'): TypeScriptKernel[] {
  const keyWord = wordOf(numericType(keyType, 'the type of the keys'));
  const valueWord = wordOf(numericType(valueType, 'the type of the values'));
  return [
    defineOnce(['count digits', keyWord], () => defineCount(keyWord)),
    defineOnce(['scan digits'], () => defineScanRows(SUMS_IN_32_BITS, true)),
    defineOnce(['scatter digits', keyWord, valueWord], () => defineScatter(keyWord, valueWord)),
  ];
}

/** Enqueues a sort of `[keys]` or `[keys, values]`. With `bits`, the keys differ only in that many low bits. */
export function enqueueSort(
  call: Call,
  arrays: OnDevice[],
  descending = false,
  bits = 8 * sizeOf(arrays[0].type),
): void {
  const [keyType, valueType] = arrays.map(({ type }) => numericType(type, 'the type'));
  const [count, scan, scatter] = sortKernels(keyType, valueType);
  const { length } = arrays[0];
  if (length < 2) return;
  const { size, tilesPerChunk } = divide(length, TILING);
  const [order, rows] = [orderOf(keyType, descending), call.scratch('u32', RADIX * (size.groups + 1))];
  const words = arrays.map(bitsOf);
  let [from, to] = [words, words.map(({ type }) => call.scratch(type, length))];
  for (let shift = 0; shift < bits; shift += DIGIT_BITS) {
    call.launch(count, [from[0], tilesPerChunk, order, shift, rows], size);
    call.launch(scan, [rows, size.groups + 1, true], sizeForRows(SUMS_IN_32_BITS, RADIX));
    call.launch(scatter, [from[0], from[1] ?? null, tilesPerChunk, order, shift, rows, to[0], to[1] ?? null], size);
    [from, to] = [to, from];
  }
  if (from !== words) words.forEach((array, index) => call.copy(array, from[index]));
}

/** Sorts an array in place. Equal keys keep their order. As in a typed array's own sort, -0 is below 0 and NaN is greatest. */
export async function sort(keys: NumericArray, options?: SortOptions): Promise<void> {
  const { values, descending, ...where } = checkOptions(options, ['values', 'descending', ...WHERE], 'sort');
  checkFlag(descending, 'descending');
  const operands = [numeric(operand(keys, 'the array of keys'))];
  checkCountable(operands[0]);
  if (values !== undefined) {
    operands.push(numeric(operand(values, 'the array of values')));
    checkSameLength(operands[0], operands[1]);
    checkApart(operands[1], operands[0]);
  }
  await run(operands, where, (call) => {
    const arrays = operands.map((each) => call.inout(each));
    enqueueSort(call, arrays, descending);
  });
}

/** The kernel that sets each element to its index. */
function numberingOf(type: NumericType): TypeScriptKernel {
  return mapKernel(type, [], converterTo(holdsBigints(type)));
}

/** The kernels that `argsort` runs for indices and keys of these types. */
export function argsortKernels(indexType: Scalar, keyType: Scalar): TypeScriptKernel[] {
  return [numberingOf(numericType(indexType, 'the type of the indices')), ...sortKernels(keyType, indexType)];
}

/** Sets `indices` to the positions of the keys in the order of `sort`, and leaves the keys alone. */
export async function argsort(indices: NumericArray, keys: NumericArray, options?: ArgsortOptions): Promise<void> {
  const { descending, ...where } = checkOptions(options, ['descending', ...WHERE], 'argsort');
  checkFlag(descending, 'descending');
  const [to, from] = [indexOperand(indices), numeric(operand(keys, 'the array of keys'))];
  checkSameLength(to, from);
  checkCountable(from);
  checkApart(to, from);
  if (to.length - 1 > rangeOf(to.type)[1]) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${to.name} holds ${to.type}, too narrow for ${to.length} keys; give u32`);
  }
  await run([to, from], where, (call) => {
    const [positions, copy] = [call.output(to), call.copy(call.scratch(from.type, from.length), from.array)];
    enqueueMap(call, numberingOf(to.type), positions, []);
    enqueueSort(call, [copy, positions], descending);
  });
}
