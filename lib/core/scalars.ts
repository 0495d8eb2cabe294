import { types } from 'node:util';
import { type ErrorCode, refuse, show } from './errors';

/** The typed array that holds each scalar type. */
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
  f32: Float32Array;
  f64: Float64Array;
}

/** The type of an array's element or of a kernel's by-value parameter. */
export type Scalar = keyof TypedArrays;

/** Host memory whose elements are of type `T`. Pixels in a `Uint8ClampedArray` count as `u8`. */
export type TypedArray<T extends Scalar = Scalar> = TypedArrays[T] | (T extends 'u8' ? Uint8ClampedArray : never);

/** The scalar type of a typed array's elements. */
export type ScalarOf<A> = A extends Uint8Array | Uint8ClampedArray
  ? 'u8'
  : { [T in Scalar]: A extends TypedArrays[T] ? T : never }[Scalar];

/** What JavaScript may give for one value of type `T`. */
export type ScalarValue<T extends Scalar> = T extends 'bool'
  ? boolean
  : T extends 'i64' | 'u64'
    ? bigint | number
    : number;

interface ArrayConstructorOf<T extends Scalar> {
  new (length: number): TypedArrays[T];
  new (buffer: ArrayBuffer, byteOffset?: number, length?: number): TypedArrays[T];
}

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
  f32: { size: 4, Array: Float32Array },
  f64: { size: 8, Array: Float64Array },
};

// By name, because a typed array from another jest suite or vm context fails instanceof.
const SCALAR_BY_ARRAY_NAME = new Map<string, Scalar>([
  ...(Object.keys(SCALARS) as Scalar[]).map((type): [string, Scalar] => [SCALARS[type].Array.name, type]),
  ['Uint8ClampedArray', 'u8'],
]);

export function isScalar(value: unknown): value is Scalar {
  return typeof value === 'string' && Object.hasOwn(SCALARS, value);
}

export function checkScalar(value: unknown, code: ErrorCode = 'OL_ERRC_INVALID_ARGUMENT'): void {
  if (!isScalar(value)) {
    throw refuse(code, `${show(value)} is not an element type; use one of ${Object.keys(SCALARS).join(', ')}`);
  }
}

export function isTypedArray(value: unknown): value is TypedArray {
  return types.isTypedArray(value) && SCALAR_BY_ARRAY_NAME.has(value[Symbol.toStringTag]);
}

export function scalarOf(array: TypedArray): Scalar {
  return SCALAR_BY_ARRAY_NAME.get(array[Symbol.toStringTag]) as Scalar;
}

/** Whether arrays of these types may stand for each other. JavaScript has no array of bool, so u8 serves. */
export function sameElements(first: Scalar, second: Scalar): boolean {
  return first === second || (first === 'bool' && second === 'u8') || (first === 'u8' && second === 'bool');
}
