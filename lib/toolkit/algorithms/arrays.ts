// The arrays that the algorithms take: their static types, and the checks of their elements, lengths and overlaps.
import { type ElementType, sameLayout } from '../../core/elements';
import { refuse, show } from '../../core/errors';
import { isHalf } from '../../core/halves';
import { type PackedTypeOf, packedTypeOf } from '../../core/packing';
import { sizeOf, typeName } from '../../core/parameters';
import { isScalar, isTypedArray, type Scalar, type TypedArray } from '../../core/scalars';
import type { Span } from '../../memory/spans';
import { type DeviceArray, type ElementOf, spanOf } from '../../runtime/device-array';
import type { KernelValue } from '../language';

/** An integer or floating-point type. */
export type NumericType = Exclude<Scalar, 'bool'>;

/** A device array or a typed array of integers or floats. An array of `bool` counts as one of `u8`. */
export type NumericArray = DeviceArray | TypedArray;

/** The same, or an array of structs. */
export type ElementArray = DeviceArray<ElementType> | TypedArray;

/** The type of an array's elements, with what `pack` noted. */
export type TypeOf<Values> = PackedTypeOf<Values, ElementOf<Values>>;

/** What a function is given for an element of type `T`: a number, a bigint or a struct. */
export type ValueOfType<T> = T extends 'bool' ? number : T extends ElementType ? KernelValue<T> : never;

/** What a function is given for an element of this array. */
export type ValueOf<Values> = ValueOfType<TypeOf<Values>>;

/** What an array's elements read as: bigints for 64-bit integers, and otherwise numbers. */
export type NumberOf<Values> = Values extends unknown ? Extract<ValueOf<Values>, number | bigint> : never;

/** An array that has been checked. */
export interface Operand<T extends ElementType = ElementType> {
  readonly array: ElementArray;
  /** What a message calls it. */
  readonly name: string;
  readonly type: T;
  readonly length: number;
  readonly span: Span;
}

/** The types as which elements are moved where only their bits matter. */
export type Word = 'u8' | 'u16' | 'u32' | 'u64';

/** Most algorithms count elements in 32 bits. */
const MOST_COUNTED = 2 ** 32 - 1;

/** True for the types whose elements are bigints. */
export function holdsBigints(type: ElementType): boolean {
  return type === 'i64' || type === 'u64';
}

/** True for the floating-point types. */
export function isFloat(type: ElementType): boolean {
  return type === 'f32' || type === 'f64' || isHalf(type);
}

/** The least and the greatest value of an integer type. */
export function rangeOf(type: NumericType): [least: bigint, greatest: bigint] {
  const count = 2n ** BigInt(8 * sizeOf(type));
  return type.startsWith('i') ? [-count / 2n, count / 2n - 1n] : [0n, count - 1n];
}

/** The unsigned integers that are as wide as this type. */
export function wordOf(type: Scalar): Word {
  return `u${8 * sizeOf(type)}` as Word;
}

/** A type as the kernels see it, or a refusal of anything but a scalar type. */
export function numericType(type: unknown, what: string): NumericType {
  if (isScalar(type)) return type === 'bool' ? 'u8' : type;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${what} is ${show(type)}; give an integer or float type, such as 'f32'`);
}

/** The same, but a struct passes too. `input()` checks that. */
export function elementType(type: ElementType, what: string): ElementType {
  return typeof type === 'object' && type?.kind === 'struct' ? type : numericType(type, what);
}

/** Checks an array of any elements. */
export function operand(array: ElementArray, name: string): Operand {
  const span = spanOf(array, name);
  const type = elementType(isTypedArray(array) ? packedTypeOf(array) : array.type, name);
  return { array, name, type, length: span.byteLength / sizeOf(type), span };
}

/** Refuses an array of structs. */
export function numeric(checked: Operand): Operand<NumericType> {
  if (typeof checked.type === 'string') return checked as Operand<NumericType>;
  const { name, type } = checked;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} holds ${typeName(type)}; give an array of integers or floats`);
}

/** Checks an array of indices. */
export function indexOperand(array: ElementArray): Operand<NumericType> {
  const indices = numeric(operand(array, 'the array of indices'));
  if (!isFloat(indices.type)) return indices;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${indices.name} holds ${indices.type}; give an array of integers`);
}

/** As in a copy, a plain `Uint16Array` beside an array of halves holds halves too. */
export function beside<T extends ElementType>(own: Operand<T>, other: Operand): Operand<T> {
  return own.type === 'u16' && isTypedArray(own.array) && isHalf(other.type) ? { ...own, type: other.type as T } : own;
}

/** Two arrays that must hold one type, or a refusal. */
export function ofOneType<T extends ElementType>(first: Operand<T>, second: Operand<T>): [Operand<T>, Operand<T>] {
  const [a, b] = [beside(first, second), beside(second, first)];
  if (sameLayout(a.type, b.type)) return [a, b];
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `${a.name} holds ${typeName(a.type)} and ${b.name} holds ${typeName(b.type)}; give one type`,
  );
}

/** Refuses two arrays of different lengths. */
export function checkSameLength(first: Operand, second: Operand): void {
  if (first.length === second.length) return;
  throw refuse(
    'OL_ERRC_INVALID_SIZE',
    `${first.name} has ${first.length} elements and ${second.name} has ${second.length}; give the same length`,
  );
}

/** Refuses an array whose elements cannot be counted in 32 bits. */
export function checkCountable({ name, length }: Operand): void {
  if (length <= MOST_COUNTED) return;
  throw refuse('OL_ERRC_INVALID_SIZE', `${name} has ${length} elements, and the limit is ${MOST_COUNTED}`);
}

function overlap({ span: a }: Operand, { span: b }: Operand): boolean {
  const isBefore = (first: Span, second: Span): boolean => first.address + BigInt(first.byteLength) <= second.address;
  return a.byteLength > 0 && b.byteLength > 0 && !isBefore(a, b) && !isBefore(b, a);
}

/** Refuses an array that is to be written and shares memory with one of the others. */
export function checkApart(written: Operand, ...others: Operand[]): void {
  const other = others.find((each) => overlap(written, each));
  if (other === undefined) return;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${written.name} overlaps ${other.name}; give arrays that share no memory`);
}

/** The same for arrays of one length, where each element may lie just on the one that it is computed from. */
export function checkApartOrSame(written: Operand, source: Operand): void {
  const [a, b] = [written.span, source.span];
  if (!overlap(written, source) || (a.address === b.address && a.byteLength === b.byteLength)) return;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `${written.name} overlaps a part of ${source.name}; give the same array, or another`,
  );
}

/** Refuses an option that is given and is not a boolean. */
export function checkFlag(value: unknown, name: string): void {
  if (value === undefined || typeof value === 'boolean') return;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(value)}; give true or false`);
}
