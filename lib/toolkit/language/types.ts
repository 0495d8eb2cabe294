// What the translator knows about a value. A variable's type only ever grows, by `join`, which is why inference ends.
import { type StructType, typeName, type ValueType } from '../../core/parameters';
import { isHalf } from '../../core/halves';
import type { Scalar } from '../../core/scalars';
import { type FunctionNode, Unsupported } from './syntax';

/**
 * A literal has no precision of its own: it takes that of what it meets. A counter is an f32 that a loop counts with.
 * A double holds it and its sums, because steps would otherwise stop short at 2^24. In all else it acts as an f32.
 */
export type Precision = 'literal' | 'integer' | 'f32' | 'counter' | 'f64';

/** A JavaScript number, with the facts that decide which C type can hold it. */
export interface NumberType {
  readonly kind: 'number';
  readonly precision: Precision;
  /** It has no fraction. NaN and the infinities count. */
  readonly whole: boolean;
  /** A C integer holds it, and `min` and `max` bound it. Otherwise it takes a float or a double. */
  readonly bounded: boolean;
  readonly min: number;
  readonly max: number;
  /** It may be -0, which a C integer holds as 0. */
  readonly negativeZero: boolean;
  readonly constant?: number;
  /** It may be a boolean held as 0 or 1, or undefined held as NaN. Only equality could tell. */
  readonly maybeBoolean?: boolean;
  readonly maybeUndefined?: boolean;
}

/** Whether memory may be written, and if not, why. */
export type Access = 'writable' | 'input' | 'by value' | 'constant';

/** What is known of the memory that something lies in. */
export interface Memory {
  readonly access: Access;
  /** Set where it lies in a private array, which ends with its loop or helper. See `Frame.lifetime`. */
  readonly lifetime?: number;
  /** The parameters and allocations that it may lie in, if those can hold structs or be stored in one. See references.ts. */
  readonly origins?: readonly string[];
}

/** An array in memory. `length` is set where it is a constant. */
export interface ArrayViewType extends Memory {
  readonly kind: 'array';
  readonly element: ValueType;
  readonly length?: number;
}

/** A reference to a struct in memory. */
export interface StructViewType extends Memory {
  readonly kind: 'struct';
  readonly struct: StructType;
}

/** `{ x, y }` or `[a, b]`. It lies in no memory: C has a variable for each member. */
export interface RecordType {
  readonly kind: 'record';
  /** The members of a tuple are named '0', '1' and so on. */
  readonly isTuple: boolean;
  readonly members: ReadonlyMap<string, Type>;
  /** The number of its members, with those of the records inside it. */
  readonly size: number;
  /** 1, and more for each level of records inside it. */
  readonly depth: number;
}

/** A helper, declared inside the kernel or listed in `uses`. */
export interface FunctionType {
  readonly kind: 'function';
  /** Differs between any two functions. */
  readonly identity: string;
  readonly definition: () => FunctionNode;
  /** The id of the frame whose variables it sees. */
  readonly parentId: number;
}

/** These exist only while translating. A builtin is a part of `thread`, `Math` and their like. */
export type StaticType =
  | { readonly kind: 'undefined' }
  | { readonly kind: 'builtin'; readonly path: string }
  | { readonly kind: 'string'; readonly text: string }
  | { readonly kind: 'type'; readonly type: ValueType }
  | FunctionType;

/** The type of any value in a kernel. */
export type Type =
  | NumberType
  | { readonly kind: 'boolean' }
  | { readonly kind: 'bigint' }
  | ArrayViewType
  | StructViewType
  | RecordType
  | StaticType;

/** The type of `true` and `false`. */
export const BOOLEAN = { kind: 'boolean' } as const;
/** The type of bigints. */
export const BIGINT = { kind: 'bigint' } as const;
/** The type of `undefined`. */
export const UNDEFINED = { kind: 'undefined' } as const;

/** The least `int32_t`. */
export const INT32_MIN = -(2 ** 31);
/** The greatest `int32_t`. */
export const INT32_MAX = 2 ** 31 - 1;
/** The greatest `uint32_t`. */
export const UINT32_MAX = 2 ** 32 - 1;

/** True for a type whose values need no C variable. */
export function isStatic(type: Type): type is StaticType {
  return ['undefined', 'builtin', 'string', 'type', 'function'].includes(type.kind);
}

/** The integers from `min` to `max`. */
export function integerType(min: number, max: number, facts: Partial<NumberType> = {}): NumberType {
  return { kind: 'number', precision: 'integer', whole: true, bounded: true, min, max, negativeZero: false, ...facts };
}

/** Any number at all of this precision. */
export function floatingType(precision: Precision, whole = precision === 'integer'): NumberType {
  return integerType(-Infinity, Infinity, { precision, whole, bounded: false });
}

/** The type of one number that is known while translating. */
export function constantType(constant: number): NumberType {
  if (!Number.isSafeInteger(constant)) {
    return { ...floatingType('literal', Number.isInteger(constant) || !Number.isFinite(constant)), constant };
  }
  const facts = { precision: 'literal', negativeZero: Object.is(constant, -0), constant } as const;
  return integerType(constant + 0, constant + 0, facts);
}

/** A boolean after conversion to 0 or 1. */
export const BOOLEAN_AS_NUMBER = integerType(0, 1, { precision: 'literal' });

/** `undefined` in a variable that also holds numbers, where NaN stands for it. */
export const UNDEFINED_AS_NUMBER: NumberType = { ...floatingType('literal', true), maybeUndefined: true };

/** The type of what is read from a parameter or an element. A half reads as an `f32`. */
export function scalarType(scalar: Scalar): Type {
  if (scalar === 'bool') return BOOLEAN;
  if (scalar === 'i64' || scalar === 'u64') return BIGINT;
  if (scalar === 'f32' || scalar === 'f64') return floatingType(scalar);
  if (isHalf(scalar)) return floatingType('f32');
  const count = 2 ** Number(scalar.slice(1));
  return scalar.startsWith('u') ? integerType(0, count - 1) : integerType(-count / 2, count / 2 - 1);
}

/** True if every value of the type is an exact integer from `min` to `max`. */
export function fits(type: NumberType, min: number, max: number): boolean {
  return type.bounded && type.min >= min && type.max <= max;
}

/** True for an integer that may lie past 2^53, where JavaScript rounds. See integers.ts. */
export function isWide(type: NumberType): boolean {
  return type.bounded && !fits(type, Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
}

/** True if 0 lies within the type's bounds. */
export function mayBeZero(type: NumberType): boolean {
  return type.min <= 0 && type.max >= 0;
}

/**
 * The precision of a number computed from others. In the tentative stage, a result that would be f64 only for want
 * of an f32 stays a literal, so that `let sum = 0` finds its f32 wherever in the source that is added.
 */
export function precisionOf(operands: NumberType[], whole: boolean, tentative: boolean): Precision {
  const widest = (['f64', 'counter', 'f32'] as const).find((each) => operands.some((type) => type.precision === each));
  return widest ?? (whole ? 'integer' : tentative ? 'literal' : 'f64');
}

function joinNumbers(first: NumberType, second: NumberType, tentative: boolean): NumberType {
  const whole = first.whole && second.whole;
  const literal = first.precision === 'literal' && second.precision === 'literal';
  const bounded = first.bounded && second.bounded;
  return integerType(Math.min(first.min, second.min), Math.max(first.max, second.max), {
    precision: literal ? 'literal' : precisionOf([first, second], whole, tentative),
    whole,
    bounded,
    negativeZero: bounded && (first.negativeZero || second.negativeZero),
    constant: literal && Object.is(first.constant, second.constant) ? first.constant : undefined,
    maybeBoolean: first.maybeBoolean || second.maybeBoolean,
    maybeUndefined: first.maybeUndefined || second.maybeUndefined,
  });
}

function asNumberType(type: Type): NumberType | undefined {
  if (type.kind === 'boolean') return { ...BOOLEAN_AS_NUMBER, maybeBoolean: true };
  if (type.kind === 'undefined') return UNDEFINED_AS_NUMBER;
  return type.kind === 'number' ? type : undefined;
}

/** A type in a message's words. */
export function describe(type: Type): string {
  if (type.kind === 'array') return `an array of ${typeName(type.element)}`;
  if (type.kind === 'struct') return `a ${typeName(type.struct)}`;
  if (type.kind === 'builtin') return type.path;
  if (type.kind === 'record') {
    return type.isTuple ? `a tuple of ${type.members.size}` : `a record { ${[...type.members.keys()].join(', ')} }`;
  }
  if (type.kind === 'number' && type.maybeUndefined) return 'undefined';
  return type.kind === 'undefined' ? 'undefined' : `a ${type.kind}`;
}

/** Equal for types that say the same. */
export function signatureOf(type: Type): string {
  if (type.kind === 'function') return `function ${type.identity}`;
  if (type.kind === 'string') return JSON.stringify(type.text);
  if (type.kind === 'type') return typeName(type.type);
  if (type.kind === 'record') return `${describe(type)} of (${[...type.members.values()].map(signatureOf).join(', ')})`;
  if ('access' in type) {
    return [type.access, describe(type), type.lifetime, type.origins, type.kind === 'array' && type.length].join(' ');
  }
  if (type.kind !== 'number') return describe(type);
  const { precision, min, max, constant, whole, bounded, negativeZero, maybeBoolean, maybeUndefined } = type;
  return `${precision} ${min} ${max} ${constant} ${whole} ${bounded} ${negativeZero} ${!maybeBoolean} ${!maybeUndefined}`;
}

/** True for two records or tuples with the same members, in any order. */
export function haveSameMembers(first: RecordType, second: RecordType): boolean {
  const names = [...first.members.keys()];
  return (
    first.isTuple === second.isTuple &&
    names.length === second.members.size &&
    names.every((name) => second.members.has(name))
  );
}

/** The greatest `lifetime` of the private arrays that a value refers to, which is that of the first to end. 0 for none. */
export function lifetimeOf(type: Type): number {
  if (type.kind === 'record') return Math.max(0, ...[...type.members.values()].map(lifetimeOf));
  return 'access' in type ? (type.lifetime ?? 0) : 0;
}

/** The type of something that may hold either. */
export function join(first: Type, second: Type, tentative: boolean): Type {
  if (first.kind !== 'number' && signatureOf(first) === signatureOf(second)) return first;
  const [firstNumber, secondNumber] = [first, second].map(asNumberType);
  if (firstNumber && secondNumber) return joinNumbers(firstNumber, secondNumber, tentative);
  if (first.kind === 'record' && second.kind === 'record' && haveSameMembers(first, second)) {
    const joined = (name: string, type: Type): Type => join(type, second.members.get(name) as Type, tentative);
    return { ...first, members: new Map([...first.members].map(([name, type]) => [name, joined(name, type)])) };
  }
  if ('access' in first && 'access' in second && describe(first) === describe(second)) {
    const access = first.access === 'writable' ? second.access : first.access;
    const lifetime = Math.max(lifetimeOf(first), lifetimeOf(second)) || undefined;
    const origins = [...new Set([...(first.origins ?? []), ...(second.origins ?? [])])].sort();
    if (first.kind === 'struct' || second.kind === 'struct') return { ...first, access, lifetime, origins };
    const length = first.length === second.length ? first.length : undefined;
    return { ...first, access, lifetime, origins, length };
  }
  const kinds = [first.kind, second.kind];
  let advice = 'use a separate variable or branch for each';
  if (firstNumber?.maybeUndefined || secondNumber?.maybeUndefined)
    advice = 'give the variable a first value, or return a value on every path';
  else if (kinds.includes('bigint')) advice = 'write bigint literals as 0n, or convert with BigInt() or Number()';
  const other = describe(first) === describe(second) ? 'another' : describe(second);
  throw new Unsupported(`one value cannot be both ${describe(first)} and ${other}; ${advice}`);
}

/** The last of each leaves room for a step past any length or position. */
const ROUND_BOUNDS = { lower: [0, INT32_MIN, -(2 ** 50)], upper: [INT32_MAX, UINT32_MAX, 2 ** 50] };

/** Moves the bounds that grew out to the next round ones, so that a loop's counter settles in a few steps. */
export function widen(before: Type, after: Type): Type {
  if (before.kind !== 'number' || after.kind !== 'number') return after;
  const { lower, upper } = ROUND_BOUNDS;
  const min = after.min < before.min ? (lower.find((bound) => bound <= after.min) ?? -Infinity) : after.min;
  const max = after.max > before.max ? (upper.find((bound) => bound >= after.max) ?? Infinity) : after.max;
  return { ...after, min, max };
}
