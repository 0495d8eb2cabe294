// sort: for each digit, count the keys of each chunk, scan the counts, and scatter.
import { refuse } from '../../core/errors';
import { checkOptions } from '../../core/options';
import { SCALARS } from '../../core/scalars';
import type { TypeScriptKernel } from '../language';
import type { DeviceArray } from '../../runtime/device-array';
import {
  type AlgorithmOptions,
  checkFlag,
  checkNumericType,
  type NumericArray,
  type NumericType,
  numericTypeOf,
  overlapOf,
  runWhere,
} from './arrays';
import { foldFor } from './reduce-and-scan';
import { defineCount, defineScatter, type Digit, DIGIT_BITS, RADIX, TILING, type Word } from './sort-kernels';
import { divide } from './tiles';

/** The options of `sort`. */
export interface SortOptions extends AlgorithmOptions {
  /** An array of the same length and of any numeric type, whose elements move with their keys. */
  readonly values?: NumericArray;
  /** Puts the greatest key first. Equal keys still keep their order. */
  readonly descending?: boolean;
}

/** Places are counted in 32 bits. */
const MOST_KEYS = 2 ** 32 - 1;

const INFINITY_BITS: Partial<Record<NumericType, bigint>> = {
  f16: 0x7c00n,
  bf16: 0x7f80n,
  f32: 0x7f800000n,
  f64: 0x7ffn << 52n,
};

// Defining a kernel translates it, so each is defined once.
const defined = new Map<string, TypeScriptKernel>();

function once(key: string, define: () => TypeScriptKernel): TypeScriptKernel {
  if (!defined.has(key)) defined.set(key, define());
  return defined.get(key) as TypeScriptKernel;
}

function wordOf(type: NumericType): Word {
  return `u${8 * SCALARS[type].size}` as Word;
}

/** The kernels that `sort` runs for keys and values of these types. Export them from a module for `llvm-offload precompile`. */
export function sortKernels(keyType: NumericType, valueType: NumericType = 'u32'): TypeScriptKernel[] {
  checkNumericType(keyType, 'the type of the keys');
  checkNumericType(valueType, 'the type of the values');
  const [keyWord, valueWord] = [wordOf(keyType), wordOf(valueType)];
  return [
    once(keyWord, () => defineCount(keyWord)),
    foldFor('scan', 'u32', 'sum').scanChunks as TypeScriptKernel,
    once(`${keyWord} ${valueWord}`, () => defineScatter(keyWord, valueWord)),
  ];
}

/** The digit of each pass, from the lowest up. */
function digitsOf(type: NumericType, descending: boolean): Digit[] {
  const bits = 8 * SCALARS[type].size;
  const [topBit, allBits] = [1n << BigInt(bits - 1), (1n << BigInt(bits)) - 1n];
  const infinity = INFINITY_BITS[type];
  const [signFlip, reversal] = [type.startsWith('u') ? 0n : topBit, descending ? allBits : 0n];
  return Array.from({ length: Math.ceil(bits / DIGIT_BITS) }, (_, pass) => ({
    flip: signFlip ^ reversal,
    // Among negative floats, the greater bits are the lesser number.
    flipIfNegative: infinity === undefined ? 0n : topBit - 1n,
    infinity: infinity ?? allBits,
    nan: allBits ^ reversal,
    shift: pass * DIGIT_BITS,
  }));
}

function checkValues(values: NumericArray, keys: NumericArray): void {
  if (values.length !== keys.length) {
    throw refuse(
      'OL_ERRC_INVALID_SIZE',
      `there are ${keys.length} keys and ${values.length} values; give one value for each key`,
    );
  }
  if (overlapOf(values, keys) !== 'none') {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', 'the values share memory with the keys; give an array of their own');
  }
}

/** Sorts an array in place. Equal keys keep their order. As in a typed array's own sort, -0 is below 0 and NaN is greatest. */
export async function sort(keys: NumericArray, options?: SortOptions): Promise<void> {
  const {
    values,
    descending = false,
    ...where
  } = checkOptions(options, ['values', 'descending', 'device', 'queue'], 'sort');
  const arrays = values === undefined ? [keys] : [keys, values];
  const types = arrays.map((array, index) =>
    numericTypeOf(array, index === 0 ? 'the array of keys' : 'the array of values'),
  );
  if (values !== undefined) checkValues(values, keys);
  checkFlag(descending, 'descending');
  const { length } = keys;
  if (length > MOST_KEYS)
    throw refuse('OL_ERRC_INVALID_SIZE', `there are ${length} keys, and the limit is ${MOST_KEYS}`);
  return runWhere(arrays, where, async (workspace) => {
    if (length < 2) return;
    const { device, queue } = workspace;
    const sent = arrays.map((array, index) => workspace.send(array, types[index]));
    const [count, scan, scatter] = await Promise.all(
      sortKernels(types[0], types[1]).map((each) => each.compile(device)),
    );
    const { size, chunkLength } = divide(length, TILING);
    const [offsets, zero] = [workspace.alloc('u32', RADIX * size.groups), workspace.alloc('u32', 1)];
    const oneGroup = { groups: 1, groupSize: foldFor('scan', 'u32', 'sum').tiling.groupSize };
    const words = sent.map((array, index): DeviceArray => device.wrap(array.address, wordOf(types[index]), length));
    let [from, to] = [words, words.map(({ type }) => workspace.alloc(type, length))];
    queue.fill(zero, 0);
    for (const digit of digitsOf(types[0], descending)) {
      queue
        .launch(count, [from[0], chunkLength, digit, offsets], size)
        .launch(scan, [offsets, offsets.length, zero, true, true, offsets], oneGroup)
        .launch(scatter, [from[0], from[1] ?? null, chunkLength, digit, offsets, to[0], to[1] ?? null], size);
      [from, to] = [to, from];
    }
    if (from !== words) words.forEach((array, index) => queue.copy(array, from[index]));
    await workspace.deliver(...arrays.map((array, index): [NumericArray, DeviceArray] => [array, sent[index]]));
  });
}
