// A translated expression, and JavaScript's conversions of it.
//
// Its C is written only when it is asked for, and in the form that is needed there. So `a * b` is an integer product in
// an index, and a product of doubles where its -0 could be seen.
import { atom, call, cast, type Code, floatLiteral, type FloatType, infix, integerLiteral, prefix } from './code';
import type { Guarded, Test } from './paths';
import { Unsupported } from './syntax';
import {
  BOOLEAN,
  BOOLEAN_AS_NUMBER,
  constantType,
  describe,
  fits,
  INT32_MAX,
  INT32_MIN,
  isWide,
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
  /** A record or a tuple that is written out right here, so that nothing else names it. */
  readonly isLiteral?: boolean;
  /** JavaScript's value, where converting `code` would lose something of it. */
  readonly exact?: (type: FloatType) => Code;
  /** A plain C integer, for a whole number. It fails the launch where the number is not finite or is past 2^53. */
  readonly index?: (isIndex?: boolean) => Code;
  /** A C integer that compares as the number does. Unlike `code` it does not ask a variable to round. */
  readonly compared?: () => Code;
  /** Tells the variables that the number is computed from that it is stored as an f64. */
  readonly keepDigits?: () => void;
  /** The variable whose present value it is, if guards can bound that. */
  readonly variable?: Guarded;
  /** The C for the lengths that a guard has shown it to be less than. */
  readonly below?: readonly string[];
  /** For the length of an array that is always the same one, its C. */
  readonly lengthText?: string;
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
    if (!value.type.maybeBoolean && !value.type.maybeUndefined) return value;
    return { ...value, type: { ...value.type, maybeBoolean: false, maybeUndefined: false } };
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
  if (value.exact !== undefined) return cast(value.exact(type), type);
  return isWide(value.type) ? call(`js_wide_to_${type}`, [value.code()], type) : cast(value.code(), type);
}

/** The `keepDigits` of a number that is computed from these. */
export function keepingDigitsOf(operands: readonly Value[]): () => void {
  return () => operands.forEach((operand) => operand.keepDigits?.());
}

/** A bounded number as a C integer that compares as it does. */
export function toCompared(value: NumberValue): Code {
  return (value.compared ?? value.code)();
}

/** True if `toInteger` takes the number. */
export function hasInteger(value: NumberValue): boolean {
  return value.type.bounded || value.index !== undefined;
}

/** The number as a plain C integer. One that `isIndex` may pass 2^53, since it is about to be checked anyway. */
export function toInteger(value: NumberValue, isIndex = false): Code {
  return value.index?.(isIndex) ?? value.code();
}

/** A C integer whose low 32 bits are those of the value's `| 0`. */
export function toLowBits(value: NumberValue): Code {
  if (isWide(value.type)) return call('js_wide_to_int32', [value.code()], 'int32_t');
  if (value.type.bounded) return value.code();
  if (value.type.constant !== undefined) return integerLiteral(value.type.constant | 0);
  if (value.int32 !== undefined) return value.int32();
  const code = value.exact?.('double') ?? value.code();
  return call(code.type === 'float' ? 'js_to_int32f' : 'js_to_int32', [code], 'int32_t');
}

/** C that is true where JavaScript counts the value as true. */
export function toBoolean(value: Value): Test {
  const { kind } = value.type;
  if (kind === 'boolean') return value.code();
  const zero = integerLiteral(0);
  if (isNumber(value) && !value.type.bounded) {
    const code = value.exact?.('double') ?? value.code();
    return call('__builtin_islessgreater', [code, zero], '_Bool');
  }
  if (isNumber(value)) return infix(toCompared(value), '!=', zero, '_Bool');
  if (kind === 'bigint') return call('js_bigint_is_true', [value.code()], '_Bool');
  if (kind === 'undefined') return atom('0', '_Bool');
  throw new Unsupported(`${describe(value.type)} is always true; test a number, such as an element or a length`);
}

/** The negation of a C condition. */
export function not(test: Test): Test {
  return { ...prefix('!', test, '_Bool'), ifTrue: test.ifFalse, ifFalse: test.ifTrue };
}

/** `true` or `false`. */
export function booleanConstant(value: boolean): Value {
  return { type: BOOLEAN, stable: true, code: () => atom(value ? '1' : '0', '_Bool') };
}
