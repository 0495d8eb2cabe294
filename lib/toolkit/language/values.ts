// A translated expression, and JavaScript's conversions of it.
//
// Its C is written only when it is asked for, and in the form that is needed there. So `a * b` is an integer product in
// an index, and a product of doubles where its -0 could be seen.
import { atom, call, cast, type Code, floatLiteral, type FloatType, infix, integerLiteral, prefix } from './code';
import { Unsupported } from './syntax';
import {
  BOOLEAN,
  BOOLEAN_AS_NUMBER,
  constantType,
  describe,
  fits,
  INT32_MAX,
  INT32_MIN,
  type NumberType,
  type StaticType,
  type Type,
  UINT32_MAX,
} from './types';

/** An expression whose side effects have been emitted already. */
export interface Value<Of extends Type = Type> {
  readonly type: Of;
  /** A C integer for a bounded number, and a float or a double for any other. For a struct it is the struct itself. */
  readonly code: () => Code;
  /** No later side effect can change it. */
  readonly stable?: boolean;
  /** JavaScript's value, where converting `code` would lose something of it. */
  readonly exact?: (type: FloatType) => Code;
  /** A C integer that need be right only if the value is a valid index. */
  readonly index?: () => Code;
  /** A quicker way to the value's `| 0`. */
  readonly int32?: () => Code;
  /** The two bounded numbers whose quotient it is. */
  readonly quotient?: readonly [NumberValue, NumberValue];
  /** An array's pointer and length, where it has no variable of its own. */
  readonly parts?: () => readonly [data: Code, length: Code];
  /** The members of a record or a tuple, which has no `code` of its own. */
  readonly members?: ReadonlyMap<string, Value>;
}

/** A value that is a number. */
export type NumberValue = Value<NumberType>;

/** True for a value that is a number. */
export function isNumber(value: Value): value is NumberValue {
  return value.type.kind === 'number';
}

/** A value that exists only while translating. */
export function staticValue(type: StaticType): Value {
  return { type, stable: true, code: () => atom('0', 'int32_t') };
}

/** A part of `thread`, `Math` and their like, such as `thread.globalId`. */
export function builtinValue(path: string): Value {
  return staticValue({ kind: 'builtin', path });
}

const RECORD_LIMITS = { size: 4096, depth: 64 };

/** A record or a tuple of these values. */
export function recordValue(members: ReadonlyMap<string, Value>, isTuple: boolean): Value {
  const types = new Map([...members].map(([name, { type }]) => [name, type]));
  const inner = [...types.values()].filter((type) => type.kind === 'record');
  const size = inner.reduce((sum, type) => sum + type.size, types.size);
  const depth = inner.reduce((most, type) => Math.max(most, type.depth), 0) + 1;
  if (size > RECORD_LIMITS.size || depth > RECORD_LIMITS.depth) {
    throw new Unsupported(
      `a record or a tuple has a limit of ${RECORD_LIMITS.size} members and ${RECORD_LIMITS.depth} levels, counting those inside it; use arrays for more`,
    );
  }
  const stable = [...members.values()].every((member) => member.stable);
  return {
    type: { kind: 'record', isTuple, members: types, size, depth },
    members,
    stable,
    code: () => atom('0', 'int32_t'),
  };
}

/** The members of a value whose type is a record. */
export function membersOf(record: Value): ReadonlyMap<string, Value> {
  return record.members as ReadonlyMap<string, Value>;
}

/** A boolean that this C computes. */
export function booleanValue(code: () => Code): Value {
  return { type: BOOLEAN, code };
}

/** A number that is known while translating. */
export function constant(value: number): NumberValue {
  const type = constantType(value);
  return { type, stable: true, code: () => (type.bounded ? integerLiteral(value) : floatLiteral(value, 'double')) };
}

/** The narrowest C integer for a bounded number. */
export function integerTypeFor(type: NumberType): string {
  return fits(type, INT32_MIN, INT32_MAX) ? 'int32_t' : fits(type, 0, UINT32_MAX) ? 'uint32_t' : 'int64_t';
}

/** The C type for a number that no C integer can hold. */
export function floatTypeFor(type: NumberType): FloatType {
  return type.precision === 'f32' ? 'float' : 'double';
}

/** JavaScript's conversion to a number, or a refusal where that is surely a mistake. */
export function toNumber(value: Value): NumberValue {
  if (isNumber(value)) {
    const { maybeBoolean, maybeUndefined, ...type } = value.type;
    return maybeBoolean || maybeUndefined ? { ...value, type } : value;
  }
  if (value.type.kind === 'boolean') return { type: BOOLEAN_AS_NUMBER, code: () => cast(value.code(), 'int32_t') };
  const advice: Partial<Record<Type['kind'], string>> = {
    bigint: 'convert it with Number(), or the other side with BigInt()',
    array: 'take one element, as in array[i]',
    struct: 'take one of its fields',
    record: 'take one of its members',
    string: 'a kernel has no strings; use numbers in their place',
    function: 'call it',
    undefined: 'give the variable a value first, or make the helper return one',
  };
  throw new Unsupported(
    `a number is needed, and this is ${describe(value.type)}; ${advice[value.type.kind] ?? 'take a member of it, or call it'}`,
  );
}

/** The number as a `float` or a `double`, with its -0 intact. */
export function toFloat(value: NumberValue, type: FloatType): Code {
  if (value.type.constant !== undefined) {
    const code = value.code();
    // A named constant keeps its name.
    const named = /^[a-z]\w*$/i.test(code.text) && !value.type.negativeZero;
    return named ? cast(code, type) : floatLiteral(value.type.constant, type);
  }
  return cast(value.exact?.(type) ?? value.code(), type);
}

/** A C integer that equals the number wherever that is a valid index. */
export function toIndex(value: NumberValue): Code {
  return value.index?.() ?? (value.type.bounded ? value.code() : cast(value.code(), 'int64_t'));
}

/** A C integer whose low 32 bits are those of the value's `| 0`. */
export function toLowBits(value: NumberValue): Code {
  if (value.type.bounded) return value.code();
  if (value.type.constant !== undefined) return integerLiteral(value.type.constant | 0);
  if (value.int32 !== undefined) return value.int32();
  const code = value.exact?.('double') ?? value.code();
  return call(code.type === 'float' ? 'js_to_int32f' : 'js_to_int32', [code], 'int32_t');
}

/** C that is true where JavaScript counts the value as true. */
export function toBoolean(value: Value): Code {
  const { kind } = value.type;
  if (kind === 'boolean') return value.code();
  const zero = integerLiteral(0);
  if (isNumber(value) && !value.type.bounded) {
    const code = value.exact?.('double') ?? value.code();
    return call('__builtin_islessgreater', [code, zero], '_Bool');
  }
  if (kind === 'number' || kind === 'bigint') return infix(value.code(), '!=', zero, '_Bool');
  if (kind === 'undefined') return atom('0', '_Bool');
  throw new Unsupported(`${describe(value.type)} is always true; test a number, such as an element or a length`);
}

/** The negation of a C condition. */
export function not(code: Code): Code {
  return prefix('!', code, '_Bool');
}

/** `true` or `false`. */
export function booleanConstant(value: boolean): Value {
  return { type: BOOLEAN, stable: true, code: () => atom(value ? '1' : '0', '_Bool') };
}
