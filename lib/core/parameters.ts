// The types of kernel parameters, as plain data that survives JSON, laid out as C does on every supported GPU.
import { refuse, show } from './errors';
import { isCount } from './numbers';
import { checkScalar, isScalar, type Scalar, SCALARS } from './scalars';

/** Which way `offload` moves the data behind a pointer. */
export type Direction = 'input' | 'output' | 'inout';

/** A pointer to device-visible memory. */
export interface PointerType<Element extends ValueType = ValueType, Way extends Direction = Direction> {
  readonly kind: 'pointer';
  readonly direction: Way;
  readonly element: Element;
  /** The kernel takes `struct { T *data; int64_t length; }`, and the launch fills in the array's length. */
  readonly counted?: boolean;
  /** @internal The kernel calls that length `FLAGGED_LENGTH`, and its top bit is set for a `Uint8ClampedArray`. */
  readonly clamps?: boolean;
}

/** @internal The name by which an image shows that it knows of `clamps`. */
export const FLAGGED_LENGTH = 'length_and_clamping';

/** One member of a struct. */
export interface Field {
  readonly name: string;
  readonly type: ValueType;
  /** In bytes from the struct's start. */
  readonly offset: number;
}

/** A C struct. */
export interface StructType<Fields = unknown> {
  readonly kind: 'struct';
  readonly name?: string;
  readonly fields: readonly Field[];
  readonly size: number;
  readonly alignment: number;
  /** Never present: it carries the fields' static types. */
  readonly fieldTypes?: Fields;
}

/** A fixed-length array inside a struct, or a vector. */
export interface ArrayType<Element extends ValueType = ValueType> {
  readonly kind: 'array';
  readonly element: Element;
  readonly length: number;
  /** Where it exceeds the element's, as a vector's does. The size is then rounded up to it. */
  readonly alignment?: number;
}

/** Bytes whose meaning is not known: a union, `void` (size 1), a parameter of an image built elsewhere. */
export interface OpaqueType {
  readonly kind: 'opaque';
  /** As the source or the image spells it. */
  readonly name: string;
  readonly size: number;
  readonly alignment: number;
}

/** A part of the group's dynamic shared memory: the caller gives a length, the kernel gets a u32 byte offset. */
export interface LocalType<Element extends Scalar = Scalar> {
  readonly kind: 'local';
  readonly element: Element;
  /** The kernel takes `struct { uint32_t offset, length; }`. */
  readonly counted?: boolean;
}

/** Anything that can be a struct's field or lie behind a pointer. */
export type ValueType = Scalar | PointerType | StructType | ArrayType | OpaqueType;

/** The type of one kernel parameter. */
export type ParameterType = ValueType | LocalType;

/** The first multiple of `alignment` from `offset` on. */
export function alignUp(offset: number, alignment: number): number {
  return Math.ceil(offset / alignment) * alignment;
}

/** C's `alignof`. */
export function alignmentOf(type: ParameterType): number {
  if (typeof type === 'string') return SCALARS[type].size;
  if (type.kind === 'pointer') return 8;
  if (type.kind === 'local') return 4;
  return type.kind === 'array' ? (type.alignment ?? alignmentOf(type.element)) : type.alignment;
}

/** C's `sizeof`. */
export function sizeOf(type: ParameterType): number {
  if (typeof type === 'string') return SCALARS[type].size;
  if (type.kind === 'pointer' || type.kind === 'local') return alignmentOf(type) * (type.counted ? 2 : 1);
  return type.kind === 'array' ? alignUp(type.length * sizeOf(type.element), alignmentOf(type)) : type.size;
}

/** Where C puts each of these, in order. `end` is the last one's end, without padding. */
export function layOut(members: readonly ParameterType[]): { offsets: number[]; end: number } {
  let end = 0;
  const offsets = members.map((type) => {
    const offset = alignUp(end, alignmentOf(type));
    end = offset + sizeOf(type);
    return offset;
  });
  return { offsets, end };
}

/** A type as a message shows it, in the spelling of a `params` list. */
export function typeName(type: ParameterType): string {
  if (typeof type === 'string') return type;
  switch (type.kind) {
    case 'pointer':
      return `${type.direction}(${typeName(type.element)})`;
    case 'local':
      return `local(${type.element})`;
    case 'array':
      return `array(${typeName(type.element)}, ${type.length})`;
    case 'struct':
      return `struct({ ${type.fields.map((field) => `${field.name}: ${typeName(field.type)}`).join(', ')} })`;
    case 'opaque':
      return type.name;
  }
}

/** The limits of a type, and of a kernel's parameter list. */
export const TYPE_LIMITS = {
  /** How deep structs, arrays and pointers may nest. */
  depth: 64,
  /** The fields of one type, counting those of a nested struct again wherever it is used. */
  fields: 65_536,
  /** The bytes of a kernel's arguments together. No NVIDIA GPU takes more. */
  argumentBytes: 32_764,
  /** The parameters of one kernel. */
  parameters: 8191,
} as const;

/** Walks untrusted data as a type. It stops at the limits, so a struct that doubles at each level costs little. */
function examine(root: unknown): 'valid' | 'invalid' | 'too deep' | 'too many fields' {
  const isAlignment = (alignment: unknown): boolean => isCount(alignment) && alignment > 0;
  let [fields, deepest] = [0, 0];
  const isValid = (value: unknown, depth: number): boolean => {
    if (typeof value !== 'object' || value === null) return isScalar(value);
    deepest = Math.max(deepest, depth);
    if (depth > TYPE_LIMITS.depth) return false;
    const type = value as Exclude<ValueType, Scalar>;
    switch (type.kind) {
      case 'pointer':
        return ['input', 'output', 'inout'].includes(type.direction) && isValid(type.element, depth + 1);
      case 'array':
        return isCount(type.length) && isAlignment(type.alignment ?? 1) && isValid(type.element, depth + 1);
      case 'opaque':
        return typeof type.name === 'string' && isCount(type.size) && isAlignment(type.alignment);
      case 'struct': {
        const fits = (field: Field | null): boolean =>
          ++fields <= TYPE_LIMITS.fields &&
          typeof field?.name === 'string' &&
          isCount(field.offset) &&
          isValid(field.type, depth + 1) &&
          field.offset + sizeOf(field.type) <= type.size;
        return (
          isCount(type.size) && isAlignment(type.alignment) && Array.isArray(type.fields) && type.fields.every(fits)
        );
      }
      default:
        return false;
    }
  };
  if (isValid(root, 0)) return 'valid';
  return deepest > TYPE_LIMITS.depth ? 'too deep' : fields > TYPE_LIMITS.fields ? 'too many fields' : 'invalid';
}

/** True if untrusted data is a whole, consistent type within the limits: nothing in it lies outside its size. */
export function isValueType(value: unknown): value is ValueType {
  return examine(value) === 'valid';
}

/** Refuses anything but a type within the limits. `what` names it in the message. */
export function checkValueType(type: unknown, what: string): void {
  switch (examine(type)) {
    case 'too deep':
      throw refuse('OL_ERRC_INVALID_SIZE', `${what} is nested deeper than the limit of ${TYPE_LIMITS.depth} levels`);
    case 'too many fields':
      throw refuse(
        'OL_ERRC_INVALID_SIZE',
        `${what} has more than the limit of ${TYPE_LIMITS.fields} fields, counting those of the structs inside it`,
      );
    case 'invalid':
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `${what} is ${show(type)}, which is not a type; use a scalar such as 'f32', or input(), output(), inout(), struct() or array()`,
      );
  }
}

/** Refuses a parameter list that no GPU would take. `what` names the kernel or the list in the message. */
export function checkParameterLimits(types: readonly ParameterType[], what: string): void {
  const { parameters, argumentBytes } = TYPE_LIMITS;
  if (types.length > parameters) {
    throw refuse('OL_ERRC_INVALID_SIZE', `${what} has ${types.length} parameters, and the limit is ${parameters}`);
  }
  const { end } = layOut(types);
  if (end <= argumentBytes) return;
  throw refuse(
    'OL_ERRC_INVALID_SIZE',
    `${what} takes ${end} bytes of arguments, and the limit is ${argumentBytes}; pass large data by pointer`,
  );
}

/** Refuses anything but a list of parameter types within the limits. */
export function checkParameterTypes(params: unknown): asserts params is readonly ParameterType[] {
  if (!Array.isArray(params)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `params is ${show(params)}; give a list such as ['u32', input('f32')]`);
  }
  for (const [index, type] of (params as (LocalType | undefined)[]).entries()) {
    if (type?.kind === 'local') checkScalar(type.element);
    else checkValueType(type, `params[${index}]`);
  }
  checkParameterLimits(params as ParameterType[], 'params');
}

function pointer<Element extends ValueType, Way extends Direction>(
  direction: Way,
  element: Element,
): PointerType<Element, Way> {
  checkValueType(element, `the element of ${direction}()`);
  return Object.freeze({ kind: 'pointer', direction, element });
}

/** A pointer that the kernel only reads: `offload` sends the array and never writes it back. */
export function input<const Element extends ValueType>(element: Element): PointerType<Element, 'input'> {
  return pointer('input', element);
}

/** A pointer that the kernel only writes: `offload` fetches the array, with zero wherever nothing was written. */
export function output<const Element extends ValueType>(element: Element): PointerType<Element, 'output'> {
  return pointer('output', element);
}

/** A pointer that the kernel reads and writes: `offload` sends the array and fetches it again. */
export function inout<const Element extends ValueType>(element: Element): PointerType<Element, 'inout'> {
  return pointer('inout', element);
}

/** Dynamic shared memory. The argument is a length in elements, and the kernel gets a u32 byte offset. */
export function local<Element extends Scalar>(element: Element): LocalType<Element> {
  checkScalar(element);
  return Object.freeze({ kind: 'local', element });
}

/** A struct's field that is an array of `length` elements. */
export function array<const Element extends ValueType>(element: Element, length: number): ArrayType<Element> {
  checkValueType(element, 'the element of array()');
  if (!isCount(length) || length === 0) {
    throw refuse('OL_ERRC_INVALID_SIZE', `the length of array() is ${show(length)}; give a whole number from 1`);
  }
  return Object.freeze({ kind: 'array', element, length });
}

/** A struct with these fields, in this order and in C's layout. Its argument is an object with the same names. */
export function struct<const Fields extends Record<string, ValueType>>(fields: Fields): StructType<Fields> {
  const entries = typeof fields === 'object' && fields !== null ? Object.entries(fields) : [];
  if (entries.length === 0 || Array.isArray(fields)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `struct() got ${show(fields)}; give its fields, such as { x: 'f32' }`);
  }
  for (const [name, type] of entries) checkValueType(type, `the field ${name}`);
  const type = structOf(entries);
  checkValueType(type, 'the struct');
  return Object.freeze(type) as StructType<Fields>;
}

/** Lays out fields that have been checked. */
export function structOf(entries: readonly (readonly [name: string, type: ValueType])[]): StructType {
  const members = entries.map(([, type]) => type);
  const { offsets, end } = layOut(members);
  const alignment = members.reduce((most, type) => Math.max(most, alignmentOf(type)), 1);
  return {
    kind: 'struct',
    fields: entries.map(([name, type], index) => ({ name, type, offset: offsets[index] })),
    size: alignUp(end, alignment),
    alignment,
  };
}
