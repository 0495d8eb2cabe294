// What a device array may hold: a scalar type, or a struct without pointers.
import { type ErrorCode, refuse, show } from './errors';
import { isValueType, type StructType, type ValueType } from './parameters';
import { checkScalar, sameElements, type Scalar, SCALARS, type UnsharedArrays } from './scalars';

/** The type of an array's elements: a scalar such as `'f32'`, or a `struct()` without pointers. */
export type ElementType = Scalar | StructType;

/** The scalar type of the typed array that holds elements of type `T` on the host. Structs are held as bytes. */
export type StorageOf<T extends ElementType> = T extends Scalar ? T : 'u8';

function hasPointer(type: ValueType): boolean {
  if (typeof type === 'string') return false;
  if (type.kind === 'struct') return type.fields.some((field) => hasPointer(field.type));
  return type.kind === 'array' ? hasPointer(type.element) : type.kind === 'pointer';
}

/** Refuses anything but a scalar type or a struct without pointers. */
export function checkElementType(type: unknown, code: ErrorCode = 'OL_ERRC_INVALID_ARGUMENT'): void {
  if (typeof type === 'string' || !isValueType(type) || (type as StructType).kind !== 'struct') {
    return checkScalar(type, code);
  }
  if (hasPointer(type)) throw refuse(code, `${show(type)} has a pointer, so no array can hold it; store an index`);
  if ((type as StructType).size === 0) throw refuse(code, `${show(type)} has no bytes, so no array can hold it`);
}

/** The constructor of the typed array that holds elements of this type on the host. */
export function storageOf<T extends ElementType>(type: T): (typeof SCALARS)[StorageOf<T>]['Array'] {
  return SCALARS[(typeof type === 'string' ? type : 'u8') as StorageOf<T>].Array;
}

/** The typed array that holds elements of type `T` on the host. */
export type Storage<T extends ElementType> = UnsharedArrays[StorageOf<T>];

/** True if two types have the same fields, by name, type and offset. The names of the structs themselves don't count. */
export function sameLayout(first: ValueType, second: ValueType): boolean {
  if (first === second) return true;
  if (typeof first === 'string' || typeof second === 'string') return false;
  if (first.kind === 'array' && second.kind === 'array') {
    return first.length === second.length && sameLayout(first.element, second.element);
  }
  if (first.kind === 'opaque' && second.kind === 'opaque') return first.size === second.size;
  if (first.kind !== 'struct' || second.kind !== 'struct') return false;
  return (
    first.size === second.size &&
    first.fields.length === second.fields.length &&
    first.fields.every(({ name, offset, type }, index) => {
      const other = second.fields[index];
      return name === other.name && offset === other.offset && sameLayout(type, other.type);
    })
  );
}

/** True if an array of one type may be copied to an array of the other. Bytes may stand for any struct. */
export function canCopyElements(first: ElementType, second: ElementType): boolean {
  if (typeof first === 'string' && typeof second === 'string') return sameElements(first, second);
  return first === 'u8' || second === 'u8' || sameLayout(first, second);
}
