// Whether the parameter types that a caller declares can describe those that an image has.
import { isHalf } from './halves';
import {
  type ParameterType,
  type PointerType,
  sizeOf,
  struct,
  type StructType,
  typeName,
  type ValueType,
} from './parameters';
import { sameElements } from './scalars';
import type { Parameter } from './signature';

/** True if `actual` says nothing against `declared`. Halves were once opaque, so lists give other types for them. */
function isOpenTo(declared: ParameterType, actual: ValueType): boolean {
  if (isHalf(actual)) return !isHalf(declared) || declared === actual;
  return typeof actual !== 'string' && actual.kind === 'opaque';
}

function pointersAgree(declared: PointerType, actual: PointerType): boolean {
  if (actual.direction === 'input' && declared.direction !== 'input') return false;
  const [element, actualElement] = [declared.element, actual.element];
  if (isOpenTo(element, actualElement)) return true;
  if (typeof actualElement === 'string') return typeof element === 'string' && sameElements(element, actualElement);
  // A pointer to a struct, a vector or void takes any array, so it may be declared with the scalars that it will get.
  return typeof element === 'string' || agrees(element, actualElement);
}

function structsAgree({ fields }: StructType, actual: StructType): boolean {
  // Fields may be renamed, but a name that both know must mean the same field, or values would be swapped silently.
  const isMoved = (name: string, index: number): boolean =>
    actual.fields[index].name !== name && actual.fields.some((field) => field.name === name);
  return (
    fields.length === actual.fields.length &&
    fields.every(
      ({ name, type, offset }, index) =>
        offset === actual.fields[index].offset && agrees(type, actual.fields[index].type) && !isMoved(name, index),
    )
  );
}

function agrees(declared: ParameterType, actual: ValueType): boolean {
  if (sizeOf(declared) !== sizeOf(actual)) return false;
  if (isOpenTo(declared, actual)) return true;
  if (typeof declared === 'string') return declared === actual;
  if (declared.kind === 'opaque') return true;
  if (declared.kind === 'local') {
    return declared.counted
      ? agrees(struct({ offset: 'u32', length: 'u32' }), actual)
      : actual === 'u32' || actual === 'i32';
  }
  if (typeof actual === 'string') return false;
  if (declared.kind === 'pointer') {
    if (declared.counted) return agrees(struct({ data: { ...declared, counted: false }, length: 'i64' }), actual);
    return actual.kind === 'pointer' && pointersAgree(declared, actual);
  }
  if (declared.kind === 'struct') return actual.kind === 'struct' && structsAgree(declared, actual);
  return actual.kind === 'array' && declared.length === actual.length && agrees(declared.element, actual.element);
}

/** Like `typeName`, with the offset of each field, and the size and alignment of each struct. */
function layoutName(type: ParameterType): string {
  if (typeof type === 'string') return type;
  if (type.kind === 'pointer') return `${type.direction}(${layoutName(type.element)})`;
  if (type.kind === 'array') return `array(${layoutName(type.element)}, ${type.length}; ${sizeOf(type)} bytes)`;
  if (type.kind !== 'struct') return typeName(type);
  const fields = type.fields.map((field) => `${field.name}: ${layoutName(field.type)} at byte ${field.offset}`);
  return `struct({ ${fields.join(', ')} }; ${type.size} bytes, aligned to ${type.alignment})`;
}

/** What is wrong with a `params` list, or null if nothing is. */
export function findDisagreement(declared: readonly ParameterType[], actual: readonly Parameter[]): string | null {
  if (declared.length !== actual.length) {
    const list = actual.map(({ name, type }) => `${name}: ${typeName(type)}`).join(', ');
    return `params has ${declared.length} entries, and the kernel has ${actual.length} parameters (${list})`;
  }
  const index = actual.findIndex(({ type }, at) => !agrees(declared[at], type));
  if (index < 0) return null;
  const { name, type, size } = actual[index];
  // Structs whose fields have the same types, whatever their names, can differ only in where those lie.
  const shapeOf = (each: ParameterType): string => typeName(each).replace(/\b(input|output|inout)\(|[^ ]+: /g, '');
  const nameOf = shapeOf(declared[index]) === shapeOf(type) ? layoutName : typeName;
  return (
    `params[${index}] is ${nameOf(declared[index])} (${sizeOf(declared[index])} bytes), ` +
    `and the kernel's parameter ${name} is ${nameOf(type)} (${size} bytes)`
  );
}
