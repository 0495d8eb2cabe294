// Turns the bits of a key of any type into an unsigned integer, so that the order of those is the order of the keys.
import { sizeOf, struct, type StructType } from '../../core/parameters';
import { helper } from '../language';
import type { NumericType, Word } from './arrays';

/** Says how, so that one kernel serves all types of a width, and both directions. For 64 bits these are bigints. */
export interface KeyOrder {
  /** The bits to invert in every key, and those to invert once more in a key whose top bit is set. */
  readonly flip: number;
  readonly flipIfNegative: number;
  /** A key whose bits below the top one exceed this is NaN, and sorts as `nan`. */
  readonly infinity: number;
  readonly nan: number;
}

/** The parameter that takes a `KeyOrder`. */
export function orderParameter(word: Word): StructType<Record<keyof KeyOrder, 'u32'>> {
  const bits = word as 'u32';
  return struct({ flip: bits, flipIfNegative: bits, infinity: bits, nan: bits });
}

const INFINITY_BITS: Partial<Record<NumericType, bigint>> = {
  f16: 0x7c00n,
  bf16: 0x7f80n,
  f32: 0x7f800000n,
  f64: 0x7ffn << 52n,
};

/** The order of a typed array's own sort, or its reverse. */
export function orderOf(type: NumericType, descending: boolean): KeyOrder {
  const bits = BigInt(8 * sizeOf(type));
  const [topBit, allBits] = [1n << (bits - 1n), (1n << bits) - 1n];
  const infinity = INFINITY_BITS[type];
  const [signFlip, reversal] = [type.startsWith('u') ? 0n : topBit, descending ? allBits : 0n];
  const asKey = (value: bigint): number => (bits === 64n ? (value as never) : Number(value));
  return {
    flip: asKey(signFlip ^ reversal),
    // Among negative floats, the greater bits are the lesser number.
    flipIfNegative: asKey(infinity === undefined ? 0n : topBit - 1n),
    infinity: asKey(infinity ?? allBits),
    nan: asKey(allBits ^ reversal),
  };
}

/** A helper that gives the rank of a key's bits: that unsigned integer. For `u64` both are bigints. */
export function rankerOf(word: Word): (key: number, order: KeyOrder) => number {
  if (word === 'u64') {
    return ((key: bigint, { flip, flipIfNegative, infinity, nan }: Record<keyof KeyOrder, bigint>) =>
      BigInt.asUintN(63, key) > infinity ? nan : key ^ flip ^ (key >> 63n ? flipIfNegative : 0n)) as never;
  }
  const topBit = 8 * sizeOf(word) - 1;
  return helper(
    (key, { flip, flipIfNegative, infinity, nan }) =>
      (key & (2 ** topBit - 1)) > infinity ? nan : (key ^ flip ^ (-(key >>> topBit) & flipIfNegative)) >>> 0,
    { uses: () => [topBit] },
  );
}
