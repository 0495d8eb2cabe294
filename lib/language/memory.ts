// Elements of arrays and fields of structs.
import { typeName, type ValueType } from '../core/parameters';
import type { Scalar } from '../core/scalars';
import { C_BIGINT, fromBigint } from './bigints';
import { atom, call, cast, type Code, implicit, integerLiteral, postfix, stringLiteral } from './code';
import type { Frame } from './frame';
import { fieldNames } from './layout';
import { positionOf, textOf } from './quotes';
import { type Node, Unsupported } from './syntax';
import { type Access, type ArrayViewType, describe, integerType, scalarType, type StructViewType } from './types';
import { constant, toBoolean, toFloat, toIndex, toLowBits, toNumber, type Value } from './values';
import { partsOf } from './variables';

/** Somewhere in memory. */
export interface Place {
  readonly type: ValueType;
  readonly access: Access;
  readonly code: () => Code;
}

/** No machine addresses more bytes. */
const LONGEST_ARRAY = 2 ** 48;

/** An array that has no variable of its own. */
export function arrayValue(type: ArrayViewType, data: () => Code, length: () => Code): Value {
  return { type, code: data, parts: () => [data(), length()] };
}

export function load(frame: Frame, { type, access, code }: Place): Value {
  if (typeof type === 'string') {
    const declared = /^[iu](8|16)$/.test(type) ? 'int32_t' : frame.translation.pass.typedefs.nameOf(type);
    const loaded = (): Code => implicit(code(), declared);
    const scalar = scalarType(type);
    return { type: scalar, code: scalar.kind === 'bigint' ? () => cast(loaded(), C_BIGINT) : loaded };
  }
  switch (type.kind) {
    case 'pointer':
      return {
        type: { kind: 'array', element: type.element, access: type.direction === 'input' ? 'input' : 'writable' },
        code,
      };
    case 'array': {
      const { element, length } = type;
      return arrayValue({ kind: 'array', element, access, length }, code, () => integerLiteral(length));
    }
    case 'struct':
      return { type: { kind: 'struct', struct: type, access }, code };
    case 'opaque':
      throw new Unsupported(`nothing is known of ${type.name}; describe it with struct()`);
  }
}

export function lengthOf(array: Value): Value {
  const { length } = array.type as ArrayViewType;
  return length === undefined
    ? { type: integerType(0, LONGEST_ARRAY), code: () => partsOf(array)[1] }
    : constant(length);
}

/** `array[index]`. The node is the array's expression, for the checker's report. */
export function elementOf(frame: Frame, node: Node, array: Value, index: Value): Place {
  const { type } = array;
  if (type.kind !== 'array') throw new Unsupported(`${describe(type)} has no elements; index an array`);
  if (index.type.kind === 'boolean' || (index.type.kind === 'number' && index.type.maybeBoolean)) {
    throw new Unsupported('a boolean is not an index; convert it with Number()');
  }
  const number = index.type.kind === 'bigint' ? fromBigint(index) : toNumber(index);
  const code = (): Code => {
    const [data, length] = partsOf(array);
    const { check, source } = frame.translation;
    let position: Code;
    if (check) {
      const given = number.type.bounded ? number.code() : toFloat(number, 'double');
      const words = [stringLiteral(textOf(source, node)), ...positionOf(source, node)];
      position = call('js_checked_index', [given, length, ...words], 'int64_t');
    } else {
      position = index.type.kind === 'bigint' ? cast(index.code(), 'int64_t') : toIndex(number);
    }
    return postfix(data, `[${position.text}]`, 'void');
  };
  return { type: type.element, access: type.access, code };
}

/** `struct.name`. */
export function fieldOf(value: Value, name: string): Place {
  const { struct, access } = value.type as StructViewType;
  const position = struct.fields.findIndex((field) => field.name === name);
  if (position < 0) {
    const known = struct.fields.map((field) => field.name).join(', ');
    throw new Unsupported(`the struct has no field ${name}; use one of ${known}`);
  }
  const code = (): Code => {
    const [whole, field] = [value.code(), fieldNames(struct)[position]];
    return /^\*\w+$/.test(whole.text)
      ? atom(`${whole.text.slice(1)}->${field}`, 'void')
      : postfix(whole, `.${field}`, 'void');
  };
  return { type: struct.fields[position].type, access, code };
}

/** The type of a place that is about to be written. */
export function writableScalar({ type, access }: Place): Scalar {
  if (access === 'input') {
    throw new Unsupported('it writes to an input, which is read-only; declare the parameter with inout() or output()');
  }
  if (access === 'by value') {
    throw new Unsupported(
      'it writes to a struct passed by value, which is read-only; copy the field into a variable, or pass inout(struct(...))',
    );
  }
  if (typeof type === 'string') return type;
  throw new Unsupported(`a ${typeName(type)} cannot be assigned whole; assign each of its numbers`);
}

/** A value as a typed array of this type would store it. */
export function toElement(frame: Frame, value: Value, type: Scalar): Code {
  if (type === 'bool') return toBoolean(value);
  if (type === 'f32' || type === 'f64') return toFloat(toNumber(value), type === 'f32' ? 'float' : 'double');
  const declared = frame.translation.pass.typedefs.nameOf(type);
  if (type !== 'i64' && type !== 'u64') return cast(toLowBits(toNumber(value)), declared);
  if (value.type.kind === 'bigint') return cast(value.code(), declared);
  throw new Unsupported(
    `an element of type ${type} takes a bigint, as in JavaScript, and this is ${describe(value.type)}; convert it with BigInt()`,
  );
}

export function store(frame: Frame, place: Place, value: Value): void {
  const type = writableScalar(place);
  frame.hasEffects = true;
  frame.emit(`${place.code().text} = ${toElement(frame, value, type).text};`);
}
