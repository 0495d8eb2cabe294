import { types } from 'node:util';
import { type ErrorCode, refuse, show } from './errors';

// The declarations of every entry point reach this file.
export type {} from './ambient';

/** The typed array that holds each scalar type. Halves are held as their bits; see `pack` and `unpack`. */
export interface TypedArrays {
  bool: Uint8Array;
  i8: Int8Array;
  u8: Uint8Array;
  i16: Int16Array;
  u16: Uint16Array;
  i32: Int32Array;
  u32: Uint32Array;
  i64: BigInt64Array;
  u64: BigUint64Array;
  f16: Uint16Array;
  bf16: Uint16Array;
  f32: Float32Array;
  f64: Float64Array;
}

/** The type of an array's element or of a kernel's by-value parameter. */
export type Scalar = keyof TypedArrays;

/**
 * The same over a plain `ArrayBuffer`, which `Blob` and `Response` ask for. Naming the result of `slice` says so in a
 * way that TypeScript before 5.7 can read too.
 */
export type UnsharedArrays = { [T in Scalar]: ReturnType<TypedArrays[T]['slice']> };

/** The engine's `Float16Array`, where the TypeScript libraries in use declare one. */
type EngineHalves = typeof globalThis extends { Float16Array: { prototype: infer Array } } ? Array : never;

/** Host memory whose elements are of type `T`. A `Uint8ClampedArray` counts as `u8`, and a `Float16Array` as `f16`. */
export type TypedArray<T extends Scalar = Scalar> =
  TypedArrays[T] | (T extends 'u8' ? Uint8ClampedArray : T extends 'f16' ? EngineHalves : never);

/** The scalar type of a typed array's elements. */
export type ScalarOf<A> = A extends Uint8Array | Uint8ClampedArray
  ? 'u8'
  : A extends Uint16Array
    ? 'u16'
    : A extends EngineHalves
      ? 'f16'
      : { [T in Scalar]: A extends TypedArrays[T] ? T : never }[Scalar];

/** What JavaScript may give for one value of type `T`. */
export type ScalarValue<T extends Scalar> = T extends 'bool'
  ? boolean
  : T extends 'i64' | 'u64'
    ? bigint | number
    : number;

interface ArrayConstructorOf<T extends Scalar> {
  new (length: number): UnsharedArrays[T];
  new (buffer: ArrayBuffer, byteOffset?: number, length?: number): UnsharedArrays[T];
}

/** Each scalar type's size in bytes, and the constructor of its typed array. */
export const SCALARS: { readonly [T in Scalar]: { readonly size: number; readonly Array: ArrayConstructorOf<T> } } = {
  bool: { size: 1, Array: Uint8Array },
  i8: { size: 1, Array: Int8Array },
  u8: { size: 1, Array: Uint8Array },
  i16: { size: 2, Array: Int16Array },
  u16: { size: 2, Array: Uint16Array },
  i32: { size: 4, Array: Int32Array },
  u32: { size: 4, Array: Uint32Array },
  i64: { size: 8, Array: BigInt64Array },
  u64: { size: 8, Array: BigUint64Array },
  f16: { size: 2, Array: Uint16Array },
  bf16: { size: 2, Array: Uint16Array },
  f32: { size: 4, Array: Float32Array },
  f64: { size: 8, Array: Float64Array },
};

// By name, because a typed array from another jest suite or vm context fails instanceof.
const SCALAR_BY_ARRAY_NAME = new Map<string, Scalar>([
  ...(Object.keys(SCALARS) as Scalar[]).map((type): [string, Scalar] => [SCALARS[type].Array.name, type]),
  ['Uint16Array', 'u16'],
  ['Uint8ClampedArray', 'u8'],
  ['Float16Array', 'f16'],
]);

/** True for the name of a scalar type. */
export function isScalar(value: unknown): value is Scalar {
  return typeof value === 'string' && Object.hasOwn(SCALARS, value);
}

/** Refuses anything but the name of a scalar type. */
export function checkScalar(value: unknown, code: ErrorCode = 'OL_ERRC_INVALID_ARGUMENT'): void {
  if (!isScalar(value)) {
    throw refuse(code, `${show(value)} is not an element type; use one of ${Object.keys(SCALARS).join(', ')}`);
  }
}

/** True for a typed array, from this or any other vm context. */
export function isTypedArray(value: unknown): value is TypedArray {
  return types.isTypedArray(value) && SCALAR_BY_ARRAY_NAME.has(value[Symbol.toStringTag]);
}

/** The type of a typed array's elements. */
export function scalarOf(array: TypedArray): Scalar {
  return SCALAR_BY_ARRAY_NAME.get(array[Symbol.toStringTag]) as Scalar;
}

/** The unsigned integers that stand in for the types which JavaScript has no typed array of. */
const STAND_INS: Partial<Record<Scalar, Scalar>> = { bool: 'u8', f16: 'u16', bf16: 'u16' };

/** True if arrays of these types may stand for each other. */
export function sameElements(first: Scalar, second: Scalar): boolean {
  return first === second || STAND_INS[first] === second || STAND_INS[second] === first;
}
