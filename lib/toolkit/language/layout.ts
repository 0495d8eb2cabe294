// The C types of parameters and of what lies in memory.
import { refuse } from '../../core/errors';
import {
  alignmentOf,
  FLAGGED_LENGTH,
  type ParameterType,
  structOf,
  type StructType,
  typeName,
  type ValueType,
} from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import { declaration } from './code';
import { Names } from './names';

/** No GPU runs more threads in a group. */
export const LARGEST_GROUP = 1024;

/** The C type of each scalar. */
export const C_SCALARS: Record<Scalar, string> = {
  bool: '_Bool',
  i8: 'int8_t',
  u8: 'uint8_t',
  i16: 'int16_t',
  u16: 'uint16_t',
  i32: 'int32_t',
  u32: 'uint32_t',
  i64: 'int64_t',
  u64: 'uint64_t',
  f16: '_Float16',
  bf16: '__bf16',
  f32: 'float',
  f64: 'double',
};

/** The C type of a bigint. */
export const C_BIGINT = 'js_bigint';

/** An array of bool is a Uint8Array to JavaScript, and may hold any byte. */
export function elementType<Element extends ValueType>(element: Element): Element | 'u8' {
  return element === 'bool' ? 'u8' : element;
}

/** A parameter as the emitted kernel takes it: each array in it travels with its length. */
export function withLengths(parameter: ParameterType, position: number): ParameterType {
  const refusal = (reason: string): Error =>
    refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `params[${position}] is ${typeName(parameter)}, which a TypeScript kernel cannot take: ${reason}`,
    );

  function convert(type: ValueType, inMemory: boolean): ValueType {
    if (typeof type === 'string') return type;
    switch (type.kind) {
      case 'opaque':
        throw refusal(`nothing is known of ${type.name}; describe it with scalars, struct() and array()`);
      case 'pointer': {
        if (inMemory) throw refusal("a pointer in an array's elements has no length; store an index in its place");
        const pointer = { ...type, element: elementType(convert(type.element, true)), counted: true };
        return pointer.element === 'u8' && type.direction !== 'input' ? { ...pointer, clamps: true } : pointer;
      }
      case 'array':
        if (alignmentOf(type) !== alignmentOf(type.element)) throw refusal('describe a vector with array()');
        return { ...type, element: convert(type.element, inMemory) };
      case 'struct': {
        const laid = structOf(type.fields.map((field) => [field.name, convert(field.type, inMemory)]));
        const hasMoved = type.fields.some(({ offset }, index) => offset !== laid.fields[index].offset);
        if (inMemory && (laid.size !== type.size || hasMoved)) {
          throw refusal('its layout is not the one that struct() gives; describe it with struct()');
        }
        // A greater alignment lets a GPU load the whole struct at once.
        return inMemory && type.size % type.alignment === 0
          ? { ...laid, alignment: Math.max(type.alignment, laid.alignment) }
          : laid;
      }
    }
  }

  if (typeof parameter !== 'string' && parameter.kind === 'local') {
    return { ...parameter, element: elementType(parameter.element), counted: true };
  }
  return convert(parameter, false);
}

/** The C names of a struct's fields, in order. */
export function fieldNames(struct: StructType): string[] {
  const names = new Names();
  return struct.fields.map(({ name }) => names.fromUser(name));
}

/** Names C types, and collects the typedefs that those names need. */
export class Typedefs {
  readonly lines: string[] = [];
  private readonly known = new Map<string, string>();
  private readonly names = new Names();

  /** The C name of a type. */
  nameOf(type: ParameterType): string {
    if (typeof type === 'string') return C_SCALARS[type];
    switch (type.kind) {
      case 'pointer':
        return this.view(type.element, type.direction !== 'input');
      case 'local':
        return this.define('local_span', 'struct { uint32_t offset, length; }');
      case 'array':
        return this.define('fixed_array', this.nameOf(type.element), `[${type.length}]`);
      case 'struct': {
        const names = fieldNames(type);
        const fields = type.fields.map((field, index) => `${this.nameOf(field.type)} ${names[index]};`);
        const isAligned = type.fields.every((field) => alignmentOf(field.type) < type.alignment);
        const alignment = isAligned ? `, aligned(${type.alignment})` : '';
        return this.define('struct_type', `struct __attribute__((may_alias${alignment})) { ${fields.join(' ')} }`);
      }
      case 'opaque':
        return type.name;
    }
  }

  /** The C type of a pointer to such elements. Arrays of different types may be views of one buffer. */
  pointerTo(element: ValueType, writable: boolean): string {
    const name = this.nameOf(element);
    const isStruct = typeof element !== 'string' && element.kind === 'struct';
    const aliasing = isStruct ? name : this.define(`${name}_element`, `${name} __attribute__((may_alias))`);
    return `${writable ? '' : 'const '}${aliasing} *`;
  }

  /** A pointer and a length. */
  view(element: ValueType, writable: boolean): string {
    const stem = `${typeof element === 'string' ? element : element.kind}_${writable ? 'view' : 'input'}`;
    const length = element === 'u8' && writable ? FLAGGED_LENGTH : 'length';
    return this.define(
      stem,
      `struct { ${declaration(this.pointerTo(element, writable), 'data')}; int64_t ${length}; }`,
    );
  }

  /** A struct of these C types. */
  record(types: string[]): string {
    return this.define(
      'record_type',
      `struct { ${types.map((type, index) => `${declaration(type, `m${index}`)};`).join(' ')} }`,
    );
  }

  private define(stem: string, type: string, suffix = ''): string {
    let name = this.known.get(type + suffix);
    if (name === undefined) {
      this.known.set(type + suffix, (name = this.names.unique(stem)));
      this.lines.push(`typedef ${type} ${name}${suffix};`);
    }
    return name;
  }
}
