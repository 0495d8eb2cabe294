// JavaScript values to the bytes of an array's elements, and back.
import { checkElementType, type ElementType, type Storage, type StorageOf, storageOf } from './elements';
import { type OffloadError, refuse, show } from './errors';
import { type Half, halfBits, halfValue, isHalf } from './halves';
import { codeForPointer } from './numbers';
import { type ArrayType, sizeOf, type StructType, typeName, type ValueType } from './parameters';
import { describeRange, loadScalar, storeScalar } from './scalar-values';
import { isTypedArray, sameElements, type Scalar, scalarOf, type ScalarValue, type TypedArray } from './scalars';

/** What `pack` takes for one value of type `T`. */
export type Packable<T> = T extends Scalar
  ? ScalarValue<T>
  : T extends ArrayType<infer Element>
    ? ArrayLike<Packable<Element>>
    : T extends StructType<infer Fields>
      ? { readonly [Name in keyof Fields]: Packable<Fields[Name]> }
      : ArrayBufferView;

/** What `unpack` gives for one value of type `T`. */
export type Unpacked<T> = T extends 'i64' | 'u64'
  ? bigint
  : T extends Scalar
    ? ScalarValue<T>
    : T extends ArrayType<infer Element>
      ? Unpacked<Element>[]
      : T extends StructType<infer Fields>
        ? { -readonly [Name in keyof Fields]: Unpacked<Fields[Name]> }
        : Uint8Array;

declare const packedType: unique symbol;

/** What `pack` gives: a typed array that stands for elements of type `T`, here and in its subarrays. */
export type Packed<T extends ElementType> = Storage<T> & { readonly [packedType]?: T };

/** The type that `Array` was packed as, or `Otherwise`. */
export type PackedTypeOf<Array, Otherwise> = typeof packedType extends keyof Array
  ? Extract<Array[typeof packedType], ElementType>
  : Otherwise;

/** By buffer, so that a subarray keeps the type too. */
const packedTypes = new WeakMap<ArrayBufferLike, ElementType>();

/** Notes that a new array holds elements of this type, where its own class cannot say so: halves, bools and structs. */
export function markPacked<T extends ElementType>(array: Storage<T>, type: T): Packed<T> {
  if (scalarOf(array) !== type) packedTypes.set(array.buffer, type);
  return array as Packed<T>;
}

/** The type of a typed array's elements: the one that it was packed as, and otherwise that of its class. */
export function packedTypeOf(array: TypedArray): ElementType {
  const type = packedTypes.get(array.buffer);
  // A view of another class, or of part of a struct, is a wish for the bits.
  if (type === undefined || storageOf(type).name !== array[Symbol.toStringTag]) return scalarOf(array);
  return array.byteOffset % sizeOf(type) === 0 && array.byteLength % sizeOf(type) === 0 ? type : scalarOf(array);
}

/** A value that does not fit its type. The path is put together on the way out, so that good values pay nothing. */
interface Misfit {
  path: string;
  readonly takes: string;
  readonly value: unknown;
}

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || isTypedArray(value);
}

function within(step: string, misfit: Misfit): Misfit {
  return { ...misfit, path: step + misfit.path };
}

function storeList(view: DataView, offset: number, element: ValueType, values: ArrayLike<unknown>): Misfit | null {
  const size = sizeOf(element);
  for (let index = 0, { length } = values; index < length; index++) {
    const misfit = store(view, offset + index * size, element, values[index]);
    if (misfit !== null) return within(`[${index}]`, misfit);
  }
  return null;
}

function store(view: DataView, offset: number, type: ValueType, value: unknown): Misfit | null {
  if (typeof type === 'string') {
    return storeScalar(view, offset, type, value) ? null : { path: '', takes: describeRange(type), value };
  }
  if (type.kind === 'array') {
    if (isList(value) && value.length === type.length) return storeList(view, offset, type.element, value);
    return { path: '', takes: `an array of ${type.length}`, value };
  }
  if (type.kind !== 'struct') {
    const size = sizeOf(type);
    if (!isTypedArray(value) || value.byteLength !== size) return { path: '', takes: `${size} bytes`, value };
    new Uint8Array(view.buffer, offset).set(new Uint8Array(value.buffer, value.byteOffset, size));
    return null;
  }
  if (typeof value !== 'object' || value === null || isList(value)) {
    return { path: '', takes: `an object { ${type.fields.map(({ name }) => name).join(', ')} }`, value };
  }
  for (const field of type.fields) {
    const misfit = store(view, offset + field.offset, field.type, (value as Record<string, unknown>)[field.name]);
    if (misfit !== null) return within(`.${field.name}`, misfit);
  }
  return null;
}

/** Reads a value in C's layout. A pointer gives a bigint, or null. */
export function loadValue(view: DataView, offset: number, type: ValueType): unknown {
  if (typeof type === 'string') return loadScalar(view, offset, type);
  if (type.kind === 'pointer') return view.getBigUint64(offset, true) || null;
  if (type.kind === 'array') return loadList(view, offset, type.element, type.length);
  if (type.kind !== 'struct') return new Uint8Array(view.buffer, view.byteOffset + offset, sizeOf(type)).slice();
  return Object.fromEntries(
    type.fields.map((field) => [field.name, loadValue(view, offset + field.offset, field.type)]),
  );
}

function loadList(view: DataView, offset: number, element: ValueType, length: number): unknown[] {
  const size = sizeOf(element);
  return Array.from({ length }, (_, index) => loadValue(view, offset + index * size, element));
}

function refuseMisfit({ path, takes, value }: Misfit): OffloadError {
  return refuse('OL_ERRC_INVALID_ARGUMENT', `pack(): values${path} is ${show(value)}; give ${takes}`);
}

/**
 * Turns values into the typed array that a device array of this type is written from. Halves become their bits in a
 * `Uint16Array`, rounded to nearest even, and to infinity if they are too large. Structs become a `Uint8Array` in C's
 * layout, with zeros for padding. The result and its subarrays keep the type, for `device.from` and the algorithms.
 *
 * @example
 * const Particle = struct({ x: 'f32', id: 'u32' });
 * const bytes = pack(Particle, [{ x: 1, id: 7 }]);
 * const bits = pack('f16', [1.5, 2]);
 */
export function pack<T extends ElementType>(type: T, values: ArrayLike<Packable<T>>): Packed<T> {
  checkElementType(type);
  if (!isList(values)) throw refuse(codeForPointer(values), `pack() got ${show(values)}; give an array of values`);
  const buffer = new ArrayBuffer(values.length * sizeOf(type));
  if (isHalf(type)) {
    const bits = new Uint16Array(buffer);
    for (let index = 0; index < bits.length; index++) {
      const value: unknown = values[index];
      if (typeof value !== 'number') throw refuseMisfit({ path: `[${index}]`, takes: 'a number', value });
      bits[index] = halfBits(type, value);
    }
  } else {
    const misfit = storeList(new DataView(buffer), 0, type, values);
    if (misfit !== null) throw refuseMisfit(misfit);
  }
  return markPacked(new (storageOf(type))(buffer), type);
}

/**
 * Undoes `pack`: the bits of halves become a `Float32Array`, and the bytes of structs an array of objects.
 *
 * @example
 * const [first, second] = unpack('f16', Uint16Array.of(0x3e00, 0x4000)); // 1.5 and 2
 */
export function unpack<T extends Half>(type: T, bits: TypedArray<T>): Float32Array;
export function unpack<T extends ElementType>(type: T, data: TypedArray<StorageOf<T>>): Unpacked<T>[];
export function unpack(type: ElementType, data: TypedArray): Float32Array | unknown[] {
  checkElementType(type);
  if (!isTypedArray(data) || !sameElements(typeof type === 'string' ? type : 'u8', scalarOf(data))) {
    throw refuse(codeForPointer(data), `unpack() got ${show(data)}; give a ${storageOf(type).name}, as read() returns`);
  }
  const length = data.byteLength / sizeOf(type);
  if (!Number.isInteger(length)) {
    const each = `${typeName(type)}, which has ${sizeOf(type)}`;
    throw refuse(
      'OL_ERRC_INVALID_SIZE',
      `unpack() got ${data.byteLength} bytes, and that is no whole number of ${each}`,
    );
  }
  // A detached array is empty, and no view of it can be made.
  const view = length === 0 ? new DataView(new ArrayBuffer(0)) : new DataView(data.buffer, data.byteOffset);
  if (!isHalf(type)) return loadList(view, 0, type, length);
  const values = new Float32Array(length);
  for (let index = 0; index < length; index++) values[index] = halfValue(type, view.getUint16(2 * index, true));
  return values;
}
