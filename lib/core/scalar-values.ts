// JavaScript values as C scalars. Nothing wraps, truncates or overflows: what does not fit is refused.
import { halfBits, halfValue } from './halves';
import { type Scalar, SCALARS } from './scalars';

const WORD = 2 ** 32;

function storeWide(view: DataView, offset: number, signed: boolean, value: unknown): boolean {
  if (typeof value === 'bigint') {
    view.setBigUint64(offset, value, true);
    return signed ? value >= I64_LEAST && value <= I64_MOST : value >= 0n && value <= U64_MOST;
  }
  if (!Number.isSafeInteger(value) || (!signed && (value as number) < 0)) return false;
  view.setInt32(offset, (value as number) | 0, true);
  view.setInt32(offset + 4, Math.floor((value as number) / WORD), true);
  return true;
}

const [I64_LEAST, I64_MOST, U64_MOST] = [-(2n ** 63n), 2n ** 63n - 1n, 2n ** 64n - 1n];

/** Stores `value` and returns true if it is one of the type's values. Otherwise the bytes there are undefined. */
export function storeScalar(view: DataView, offset: number, type: Scalar, value: unknown): boolean {
  if (type === 'i64' || type === 'u64') return storeWide(view, offset, type === 'i64', value);
  if (type === 'bool') {
    view.setUint8(offset, value ? 1 : 0);
    return typeof value === 'boolean' || value === 0 || value === 1;
  }
  if (typeof value !== 'number') return false;
  switch (type) {
    case 'f32':
      view.setFloat32(offset, value, true);
      return Number.isFinite(Math.fround(value)) || !Number.isFinite(value);
    case 'f64':
      view.setFloat64(offset, value, true);
      return true;
    case 'f16':
    case 'bf16': {
      const bits = halfBits(type, value);
      view.setUint16(offset, bits, true);
      return Number.isFinite(halfValue(type, bits)) || !Number.isFinite(value);
    }
    case 'i32':
      view.setInt32(offset, value, true);
      return (value | 0) === value;
    case 'u32':
      view.setUint32(offset, value, true);
      return value >>> 0 === value;
    case 'i16':
      view.setInt16(offset, value, true);
      return (value << 16) >> 16 === value;
    case 'u16':
      view.setUint16(offset, value, true);
      return (value & 0xffff) === value;
    case 'i8':
      view.setInt8(offset, value);
      return (value << 24) >> 24 === value;
    case 'u8':
      view.setUint8(offset, value);
      return (value & 0xff) === value;
  }
}

const GETTERS = {
  i8: 'getInt8',
  u8: 'getUint8',
  i16: 'getInt16',
  u16: 'getUint16',
  i32: 'getInt32',
  u32: 'getUint32',
  i64: 'getBigInt64',
  u64: 'getBigUint64',
  f32: 'getFloat32',
  f64: 'getFloat64',
} as const;

/** Reads a scalar. A 64-bit integer gives a bigint. */
export function loadScalar(view: DataView, offset: number, type: Scalar): number | bigint | boolean {
  if (type === 'bool') return view.getUint8(offset) !== 0;
  if (type === 'f16' || type === 'bf16') return halfValue(type, view.getUint16(offset, true));
  return view[GETTERS[type]](offset, true);
}

/** The values of a type, for a message. */
export function describeRange(type: Scalar): string {
  if (type === 'bool') return 'true or false';
  if (type === 'f64') return 'a number';
  if (type === 'f16') return 'a number within ±65504';
  if (type === 'f32' || type === 'bf16') return 'a number within ±3.4e38';
  const bits = BigInt(8 * SCALARS[type].size);
  const [least, end] = type.startsWith('i') ? [-(2n ** (bits - 1n)), 2n ** (bits - 1n)] : [0n, 2n ** bits];
  return `${bits === 64n ? 'a bigint or a safe integer' : 'a whole number'} from ${least} to ${end - 1n}`;
}
