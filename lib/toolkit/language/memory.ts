// Elements of arrays and fields of structs.
import { isHalf } from '../../core/halves';
import type { ValueType } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import { C_BIGINT, fromBigint } from './bigints';
import { atom, bitCast, call, cast, type Code, implicit, integerLiteral, postfix, stringLiteral } from './code';
import type { Frame } from './frame';
import { fieldNames } from './layout';
import { type Node, Unsupported } from './syntax';
import { type Access, type ArrayViewType, describe, integerType, scalarType, type StructViewType } from './types';
import { constant, type NumberValue, toBoolean, toFloat, toIndex, toLowBits, toNumber, type Value } from './values';
import { partsOf } from './variables';

/** Somewhere in memory. */
export interface Place {
  readonly type: ValueType;
  readonly access: Access;
  readonly lifetime?: number;
  readonly code: () => Code;
}

/** No machine addresses more bytes. */
const LONGEST_ARRAY = 2 ** 48;

/** An array that has no variable of its own. */
export function arrayValue(type: ArrayViewType, data: () => Code, length: () => Code): Value {
  return { type, code: data, parts: () => [data(), length()] };
}

/** The value at a place. For a struct or an array it is a reference. */
export function load(frame: Frame, { type, access, lifetime, code }: Place): Value {
  if (isHalf(type)) {
    const float = (): Code =>
      type === 'f16' ? cast(code(), 'float') : call('js_from_bf16', [bitCast(code(), 'uint16_t')], 'float');
    return { type: scalarType(type), code: float };
  }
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
      return arrayValue({ kind: 'array', element, access, length, lifetime }, code, () => integerLiteral(length));
    }
    case 'struct':
      return { type: { kind: 'struct', struct: type, access, lifetime }, code };
    case 'opaque':
      throw new Unsupported(`nothing is known of ${type.name}; describe it with struct()`);
  }
}

/** `array.length`. */
export function lengthOf(array: Value): Value {
  const { length } = array.type as ArrayViewType;
  return length === undefined
    ? { type: integerType(0, LONGEST_ARRAY), code: () => partsOf(array)[1] }
    : constant(length);
}

/** The C for an index. Under the checker it is tested against `length`, and a failure quotes `node`, the array. */
export function positionIn(frame: Frame, node: Node, index: Value, length: () => Code): () => Code {
  if (index.type.kind === 'boolean' || (index.type.kind === 'number' && index.type.maybeBoolean)) {
    throw new Unsupported('a boolean is not an index; convert it with Number()');
  }
  const number = index.type.kind === 'bigint' ? fromBigint(index) : toNumber(index);
  const { check, quotes } = frame.translation;
  return () => {
    if (!check) return index.type.kind === 'bigint' ? cast(index.code(), 'int64_t') : toIndex(number);
    const given = number.type.bounded ? number.code() : toFloat(number, 'double');
    const words = [stringLiteral(quotes.textOf(node)), ...quotes.positionOf(node)];
    return call('js_checked_index', [given, length(), ...words], 'int64_t');
  };
}

/** `array[index]`. The node is the array's expression. */
export function elementOf(frame: Frame, node: Node, array: Value, index: Value): Place {
  const { type } = array;
  if (type.kind !== 'array') throw new Unsupported(`${describe(type)} has no elements; index an array`);
  const position = positionIn(frame, node, index, () => partsOf(array)[1]);
  const code = (): Code => postfix(partsOf(array)[0], `[${position().text}]`, 'void');
  return { type: type.element, access: type.access, lifetime: type.lifetime, code };
}

/** `struct.name`. */
export function fieldOf(value: Value, name: string): Place {
  const { struct, access, lifetime } = value.type as StructViewType;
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
  return { type: struct.fields[position].type, access, lifetime, code };
}

const READ_ONLY: Record<Exclude<Access, 'writable'>, string> = {
  input: 'it writes to an input, which is read-only; declare the parameter with inout() or output()',
  'by value':
    'it writes to a struct passed by value, which is read-only; copy the field into a variable, or pass inout(struct(...))',
  constant: 'it writes to a table from uses, which is read-only; pass the array as an inout() parameter',
};

/** Refuses a place that is read-only. */
export function checkWritable({ access }: Place): void {
  if (access !== 'writable') throw new Unsupported(READ_ONLY[access]);
}

/** A number as a half. A double is first rounded in a way that leaves the second rounding right. */
function toHalf(value: NumberValue, type: 'f16' | 'bf16'): Code {
  const isFloat = value.type.precision === 'f32' && value.exact === undefined;
  const float = isFloat ? toFloat(value, 'float') : call('js_round_to_odd', [toFloat(value, 'double')], 'float');
  return type === 'f16' ? cast(float, '_Float16') : bitCast(call('js_to_bf16', [float], 'uint16_t'), '__bf16');
}

/** A value as a typed array of this type would store it. */
export function toElement(frame: Frame, value: Value, type: Scalar): Code {
  if (type === 'bool') return toBoolean(value);
  if (isHalf(type)) return toHalf(toNumber(value), type);
  if (type === 'f32' || type === 'f64') return toFloat(toNumber(value), type === 'f32' ? 'float' : 'double');
  const declared = frame.translation.pass.typedefs.nameOf(type);
  if (type !== 'i64' && type !== 'u64') return cast(toLowBits(toNumber(value)), declared);
  if (value.type.kind === 'bigint') return cast(value.code(), declared);
  throw new Unsupported(
    `an element of type ${type} takes a bigint, as in JavaScript, and this is ${describe(value.type)}; convert it with BigInt()`,
  );
}
