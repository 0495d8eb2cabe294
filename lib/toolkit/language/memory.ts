// Elements of arrays and fields of structs.
import { isHalf } from '../../core/halves';
import type { ValueType } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';
import { bigintOf, fromBigint, lowBitsOf } from './bigints';
import { atom, bitCast, call, cast, choice, type Code, implicit, infix, integerLiteral, postfix } from './code';
import type { Frame } from './frame';
import { fieldNames } from './layout';
import { INNER_POINTER, nameOf, noteStore, originsAt } from './references';
import { type Node, pathOf, Unsupported } from './syntax';
import {
  type Access,
  type ArrayViewType,
  describe,
  fits,
  integerType,
  type Memory,
  scalarType,
  type StructViewType,
} from './types';
import {
  booleanValue,
  constant,
  hasInteger,
  isNumber,
  type NumberValue,
  toBoolean,
  toCompared,
  toFloat,
  toInteger,
  toLowBits,
  toNumber,
  type Value,
} from './values';
import { clampingOf, hold, partsOf } from './variables';

/** Somewhere in memory. */
export interface Place extends Memory {
  readonly type: ValueType;
  readonly code: () => Code;
  /** The struct or the array that it is a part of. */
  readonly container?: ArrayViewType | StructViewType;
  /** For a byte of an argument, the C that tells whether that is a `Uint8ClampedArray`. */
  readonly clamps?: () => Code;
}

/** No machine addresses more bytes. */
const LONGEST_ARRAY = 2 ** 48;

/** An array that has no variable of its own. */
export function arrayValue(type: ArrayViewType, data: () => Code, length: () => Code): Value {
  return { type, code: data, parts: () => [data(), length()] };
}

/** The value at a place. For a struct or an array it is a reference. */
export function load(frame: Frame, { type, access, lifetime, origins, code }: Place): Value {
  if (isHalf(type)) {
    const float = (): Code =>
      type === 'f16' ? cast(code(), 'float') : call('js_from_bf16', [bitCast(code(), 'uint16_t')], 'float');
    return { type: scalarType(type), code: float };
  }
  // Its byte may hold anything, and C would trust it to be 0 or 1.
  if (type === 'bool') return booleanValue(() => infix(bitCast(code(), 'uint8_t'), '!=', integerLiteral(0), '_Bool'));
  if (typeof type === 'string') {
    const declared = /^[iu](8|16)$/.test(type) ? 'int32_t' : frame.translation.pass.typedefs.nameOf(type);
    const loaded = (): Code => implicit(code(), declared);
    const scalar = scalarType(type);
    return scalar.kind === 'bigint' ? bigintOf(loaded) : { type: scalar, code: loaded };
  }
  switch (type.kind) {
    case 'pointer': {
      const { element, direction } = type;
      const within = typeof element === 'string' ? undefined : (origins ?? [INNER_POINTER]);
      return {
        type: { kind: 'array', element, access: direction === 'input' ? 'input' : 'writable', origins: within },
        code,
      };
    }
    case 'array': {
      const { element, length } = type;
      return arrayValue({ kind: 'array', element, access, length, lifetime, origins }, code, () =>
        integerLiteral(length),
      );
    }
    case 'struct':
      return { type: { kind: 'struct', struct: type, access, lifetime, origins }, code };
    case 'opaque':
      throw new Unsupported(`nothing is known of ${type.name}; describe it with struct()`);
  }
}

/** `array.length`. */
export function lengthOf(array: Value): NumberValue {
  const { length } = array.type as ArrayViewType;
  if (length !== undefined) return constant(length);
  const code = (): Code => partsOf(array)[1];
  return { type: integerType(0, LONGEST_ARRAY), code, lengthText: array.stable ? code().text : undefined };
}

/** True if the types, or a guard, show that an index is in range. */
function isInRange({ type, below }: NumberValue, { type: length, lengthText }: NumberValue): boolean {
  return fits(type, 0, length.min - 1) || (type.min >= 0 && below?.includes(lengthText as string) === true);
}

/** The C for an index, which is checked against `length`. A failure quotes `node`, the array. */
export function positionIn(frame: Frame, node: Node, index: Value, length: NumberValue): () => Code {
  if (index.type.kind === 'boolean' || (index.type.kind === 'number' && index.type.maybeBoolean)) {
    throw new Unsupported('a boolean is not an index; convert it with Number()');
  }
  const number = index.type.kind === 'bigint' ? fromBigint(index) : toNumber(index);
  const { checksIndices, pass } = frame.translation;
  return () => {
    if (!hasInteger(number)) {
      const float = number.exact?.('double') ?? number.code();
      if (!checksIndices) return cast(float, 'int64_t');
      const name = float.type === 'float' ? 'js_index_of_float' : 'js_index_of_double';
      return call(name, [float, length.code(), pass.checks.ofIndex(node, 'DOUBLE')], 'int64_t');
    }
    const integer = toInteger(number, true);
    if (!checksIndices || isInRange(number, length)) return integer;
    const name = number.type.min >= 0 ? 'js_index_below' : 'js_index';
    return call(name, [integer, length.code(), pass.checks.ofIndex(node, 'INTEGER')], 'int64_t');
  };
}

/** JavaScript throws at a member of a missing element, so this index is checked at once, whether or not it is used. */
function positionOfObject(frame: Frame, node: Node, index: Value, length: NumberValue): () => Code {
  const code = positionIn(frame, node, index, length);
  if (!frame.translation.checksIndices || (isNumber(index) && isInRange(index, length))) return code;
  frame.hasEffects = true;
  // A pattern takes several elements by one node.
  const role = node.type === 'ArrayPattern' ? `position ${toNumber(index).type.constant}` : 'position';
  return hold(frame, node, role, { type: integerType(0, LONGEST_ARRAY), code }).code;
}

/** `array[index]`. The node is the array's expression. */
export function elementOf(frame: Frame, node: Node, given: Value, index: Value, isRead = false): Place {
  const { type } = given;
  if (type.kind !== 'array') throw new Unsupported(`${describe(type)} has no elements; index an array`);
  // Both its address and its length are needed, and it must not be computed twice.
  const array = type.length === undefined && pathOf(node) === undefined ? hold(frame, node, 'array', given) : given;
  const isObject = isRead && typeof type.element !== 'string';
  const position = (isObject ? positionOfObject : positionIn)(frame, node, index, lengthOf(array));
  const code = (): Code => postfix(partsOf(array)[0], `[${position().text}]`, 'void');
  const { element, access, lifetime } = type;
  const origins = originsAt(type.origins, index.type);
  return { type: element, access, lifetime, origins, code, container: type, clamps: clampingOf(array) };
}

/** `struct.name`. */
export function fieldOf(value: Value, name: string): Place {
  const container = value.type as StructViewType;
  const { struct, access, lifetime, origins } = container;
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
  return { type: struct.fields[position].type, access, lifetime, origins, code, container };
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

/** Notes that a place is written. */
export function noteChangeOf(frame: Frame, { container, origins }: Place): void {
  frame.hasEffects = true;
  if (container !== undefined) noteStore(frame, 'changes', nameOf(container), origins);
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
  if (type === 'f64') value.keepDigits?.();
  if (type === 'f32' || type === 'f64') return toFloat(toNumber(value), type === 'f32' ? 'float' : 'double');
  const declared = frame.translation.pass.typedefs.nameOf(type);
  if (type !== 'i64' && type !== 'u64') return cast(toLowBits(toNumber(value)), declared);
  if (value.type.kind === 'bigint') return cast(lowBitsOf(value), declared);
  throw new Unsupported(
    `an element of type ${type} takes a bigint, as in JavaScript, and this is ${describe(value.type)}; convert it with BigInt()`,
  );
}

/** A value as a place of a scalar type would store it. */
export function toPlace(frame: Frame, value: Value, { type, clamps }: Place): Code {
  const plain = toElement(frame, value, type as Scalar);
  if (clamps === undefined || fits(toNumber(value).type, 0, 255)) return plain;
  const number = toNumber(value);
  const given = number.type.bounded ? toCompared(number) : (number.exact?.('double') ?? number.code());
  const name = number.type.bounded ? 'js_clamp_integer' : given.type === 'float' ? 'js_clampf' : 'js_clamp';
  return choice(clamps(), call(name, [given], 'uint8_t'), plain);
}
