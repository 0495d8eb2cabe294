// Variables: their inferred types, and how C holds them.
import { FLAGGED_LENGTH } from '../../core/parameters';
import { atom, cast, type Code, declaration, implicit, infix, integerLiteral, postfix, prefix } from './code';
import type { Frame, Variable } from './frame';
import { noteChange, noteUse } from './inference';
import { withinLimit } from './integers';
import { C_BIGINT } from './layout';
import { afterWrite } from './paths';
import { checkNotStale } from './references';
import type { Binding } from './scopes';
import { type Node, Unsupported } from './syntax';
import {
  type ArrayViewType,
  floatingType,
  haveSameMembers,
  isStatic,
  isWide,
  join,
  lifetimeOf,
  type NumberType,
  type RecordType,
  signatureOf,
  type Type,
  UNDEFINED_AS_NUMBER,
  widen,
} from './types';
import {
  constant,
  floatTypeFor,
  integerTypeFor,
  isNumber,
  membersOf,
  type NumberValue,
  recordValue,
  staticValue,
  toFloat,
  toInteger,
  toNumber,
  type Value,
} from './values';

/** How often a type may grow by just what it must, before its bounds are widened. */
const EXACT_GROWTHS = 2;

/** Undefined acts as NaN in arithmetic, comparisons, tests and stores. */
export const UNASSIGNED: NumberValue = { type: UNDEFINED_AS_NUMBER, code: constant(NaN).code };

/** The variable of a binding, or the temporary with this key, in the frame that owns it. */
export function variableOf(frame: Frame, key: Binding | string): Variable {
  const binding = typeof key === 'string' ? undefined : key;
  let owner = frame;
  while (binding !== undefined && owner.node !== binding.owner) owner = owner.parent as Frame;
  let variable = owner.variables.get(key);
  if (variable === undefined) {
    const { names, variableNames } = frame.translation;
    const name = variableNames.get(key) ?? (binding ? names.fromUser(binding.name) : names.unique('temporary'));
    variableNames.set(key, name);
    owner.variables.set(key, (variable = { name, owner, binding, growths: 0, writes: 0, exact: false }));
  }
  return variable;
}

function growRecord(variable: Variable, type: RecordType): Type {
  if (variable.members === undefined) {
    const { owner, binding } = variable;
    const member = (key: string): Variable => {
      const name = owner.translation.names.fromUser(`${variable.name}_${key}`);
      return { name, owner, binding, record: variable, growths: 0, writes: 0, exact: false };
    };
    variable.members = new Map([...type.members.keys()].map((key) => [key, member(key)]));
  }
  for (const [key, member] of variable.members) grow(member, type.members.get(key) as Type);
  return (variable.type ??= type);
}

/** A variable that changes gathers roundings, so it is more than an f32 if it counts or is stored as an f64. */
function heldIn({ binding, keepsDigits }: Variable, type: NumberType): NumberType {
  if (!binding?.reassigned || (type.precision !== 'f32' && type.precision !== 'counter')) return type;
  if (keepsDigits) return { ...type, precision: 'f64' };
  return binding.isStepped && binding.endsLoop ? { ...type, precision: 'counter' } : type;
}

/** Makes room in a variable's type for values of another. */
export function grow(variable: Variable, given: Type): Type {
  const before = variable.type;
  const type = given.kind === 'number' ? heldIn(variable, given) : given;
  if (type.kind === 'record' && (before === undefined || (before.kind === 'record' && haveSameMembers(before, type)))) {
    return growRecord(variable, type);
  }
  const after = before === undefined ? type : join(before, type, variable.owner.translation.tentative);
  // A double that held an integer for the sake of its -0 cannot stand for a wide one.
  if (after.kind === 'number' && variable.exact && isWide(after))
    return grow(variable, floatingType(after.precision, true));
  if (before === undefined || (before !== after && signatureOf(before) !== signatureOf(after))) {
    variable.type = before !== undefined && ++variable.growths > EXACT_GROWTHS ? widen(before, after) : after;
    noteChange(variable);
  }
  noteUse(variable);
  return variable.type as Type;
}

/** The variables that C declares for this one: itself, the members of a record, or none for a static value. */
export function leavesOf(variable: Variable): Variable[] {
  if (variable.members !== undefined) return [...variable.members.values()].flatMap(leavesOf);
  return variable.type === undefined || isStatic(variable.type) ? [] : [variable];
}

/** The C type that holds values of a type. A struct is held by its address, as JavaScript holds an object. */
export function storageOf(frame: Frame, type: Type, exact = false): string {
  const { typedefs } = frame.translation.pass;
  if (type.kind === 'number') return type.bounded && !exact ? integerTypeFor(type) : floatTypeFor(type);
  if (type.kind === 'array') return typedefs.view(type.element, type.access === 'writable');
  if (type.kind === 'struct') return typedefs.pointerTo(type.struct, type.access === 'writable');
  return type.kind === 'boolean' ? '_Bool' : type.kind === 'bigint' ? C_BIGINT : 'void';
}

/** An array's pointer and length. */
export function partsOf(array: Value): readonly [data: Code, length: Code] {
  if (array.parts !== undefined) return array.parts();
  const [code, { length }] = [array.code(), array.type as ArrayViewType];
  const counted = mayClamp(array.type)
    ? infix(postfix(code, `.${FLAGGED_LENGTH}`, 'int64_t'), '&', atom('INT64_MAX', 'int64_t'))
    : postfix(code, '.length', 'int64_t');
  return [postfix(code, '.data', 'void *'), length === undefined ? counted : integerLiteral(length)];
}

function mayClamp(type: Type): boolean {
  return type.kind === 'array' && type.element === 'u8' && type.access === 'writable';
}

/** The C that tells whether an array is a `Uint8ClampedArray`. It is undefined where it cannot be one. */
export function clampingOf(array: Value): (() => Code) | undefined {
  if (array.parts !== undefined || !mayClamp(array.type) || (array.type as ArrayViewType).length) return undefined;
  return () => infix(postfix(array.code(), `.${FLAGGED_LENGTH}`, 'int64_t'), '<', integerLiteral(0), '_Bool');
}

/** A value whose type was joined with a number's. */
export function asJoinedNumber(value: Value): NumberValue {
  return value.type.kind === 'undefined' ? UNASSIGNED : toNumber(value);
}

/** An array, a struct, a boolean or a bigint as `storageOf` holds it, for a type that has room for it. */
export function stored(frame: Frame, value: Value, type: Type): Code {
  const storage = storageOf(frame, type);
  if (type.kind === 'struct') {
    const code = value.code();
    return /^\*\w+$/.test(code.text) ? atom(code.text.slice(1), storage) : prefix('&', code, storage);
  }
  if (type.kind !== 'array' || (!value.parts && storageOf(frame, value.type) === storage)) return value.code();
  const [data, length] = partsOf(value);
  return atom(`(${storage}){${data.text}, ${length.text}}`, storage);
}

/** True if a wide variable is computed in plain integers, and so fails at 2^53. See integers.ts. */
function isPlain({ binding, isIndex, rounds }: Variable): boolean {
  return !rounds && (isIndex === true || (binding?.isStepped === true && binding.endsLoop));
}

function storedNumber(variable: Variable, type: NumberType, number: NumberValue): Code {
  if (variable.keepsDigits) number.keepDigits?.();
  if (!type.bounded || variable.exact) return toFloat(number, floatTypeFor(type));
  return implicit(isPlain(variable) ? toInteger(number) : number.code(), integerTypeFor(type));
}

/** A value as the variable holds it: the C for each of `leavesOf(variable)`. */
export function storedIn(frame: Frame, variable: Variable, value: Value): Code[] {
  const { type, members } = variable;
  if (type === undefined || isStatic(type)) return [];
  if (type.kind === 'number') return [storedNumber(variable, type, asJoinedNumber(value))];
  if (members === undefined) return [stored(frame, value, type)];
  return [...members].flatMap(([key, member]) => storedIn(frame, member, membersOf(value).get(key) as Value));
}

/** Notes that more of a variable's value can be seen than was known. */
function demand(variable: Variable, what: 'exact' | 'rounds' | 'isIndex' | 'keepsDigits'): void {
  // Only once every index is known can it be told which variables are computed by their `code`.
  if (variable[what] || (what === 'rounds' && variable.owner.translation.tentative)) return;
  variable[what] = true;
  noteChange(variable);
}

function numberIn(variable: Variable, type: NumberType, held: () => Code): NumberValue {
  if (!type.bounded) return { type, code: held, keepDigits: () => demand(variable, 'keepsDigits') };
  const integer = (): Code => cast(held(), integerTypeFor(type));
  if (!isWide(type)) {
    return { type, code: integer, exact: type.negativeZero ? () => (demand(variable, 'exact'), held()) : undefined };
  }
  return {
    type,
    code: () => (demand(variable, 'rounds'), integer()),
    compared: integer,
    index: () => (
      demand(variable, 'isIndex'),
      isPlain(variable) ? integer() : withinLimit(variable.owner.translation, integer())
    ),
    exact: type.negativeZero ? () => (grow(variable, floatingType(type.precision, true)), held()) : undefined,
  };
}

/** The value of a variable, where `place` gives the C expression that holds each of its leaves. */
export function valueIn(variable: Variable, place: (leaf: Variable) => Code, stable: boolean): Value {
  noteUse(variable);
  // Only code that never runs reads a variable that has no type yet.
  const type = variable.type ?? UNDEFINED_AS_NUMBER;
  if (isStatic(type)) return staticValue(type);
  if (type.kind === 'record') {
    const members = [...(variable.members ?? [])].map(([key, each]) => [key, valueIn(each, place, stable)] as const);
    return recordValue(new Map(members), type.isTuple);
  }
  const code = (): Code => implicit(place(variable), storageOf(variable.owner, type, variable.exact));
  if (type.kind === 'struct') return { type, stable, code: () => prefix('*', code()) };
  return type.kind === 'number' ? { stable, ...numberIn(variable, type, code) } : { type, stable, code };
}

/** A variable as the code of `frame` spells it. */
export function placeOf(frame: Frame, variable: Variable): Code {
  const name = atom(variable.name, 'void');
  if (variable.owner === frame) return name;
  frame.captures.add(variable);
  return variable.binding?.reassignedByHelper ? prefix('*', name) : name;
}

function checkDeclared(variable: Variable): void {
  if (variable.record !== undefined || variable.declaredIn === variable.owner.translation.pass) return;
  throw new Unsupported(`${variable.binding?.name} is used before its declaration; move the declaration up`);
}

/** An integer variable's value, within the bounds that guards have shown. */
function guarded(frame: Frame, variable: Variable, value: NumberValue): NumberValue {
  if (!value.type.bounded || variable.binding?.reassignedByHelper || !frame.translation.trustsGuards) return value;
  const bounds = frame.path.bounds.get(variable);
  if (bounds === undefined) return { variable, ...value };
  const [min, max] = [Math.max(bounds.min, value.type.min), Math.min(bounds.max, value.type.max)];
  const type = min <= max ? { ...value.type, min, max } : value.type;
  const forms = isWide(value.type) && !isWide(type) ? { code: value.compared ?? value.code, index: undefined } : {};
  return { ...value, ...forms, type, variable, below: bounds.below };
}

/** A `var` changes whenever a loop comes back to its declaration. */
function mayChange({ binding }: Variable): boolean {
  return binding !== undefined && (binding.reassigned || binding.kind === 'var');
}

/** The value that a variable has now. */
export function read(frame: Frame, variable: Variable): Value {
  checkDeclared(variable);
  const place = (leaf: Variable): Code => (checkNotStale(frame, leaf, variable.declaredAt), placeOf(frame, leaf));
  const isOwnParameter = variable.parameter !== undefined && variable.owner === frame;
  const value = isOwnParameter ? (variable.parameter as Value) : valueIn(variable, place, !mayChange(variable));
  return isNumber(value) ? guarded(frame, variable, value) : value;
}

/** Assigns a variable. */
export function write(frame: Frame, variable: Variable, value: Value): void {
  checkDeclared(variable);
  if (variable.binding !== undefined && lifetimeOf(value.type) > (variable.lifetime ?? 0)) {
    throw new Unsupported(
      `${variable.binding.name} would outlive this private array, which ends with the round of its loop or with its helper; call thread.array further out`,
    );
  }
  grow(variable, value.type);
  const codes = storedIn(frame, variable, value);
  frame.hasEffects ||= variable.owner !== frame && codes.length > 0;
  frame.path = afterWrite(frame.path, variable);
  frame.emit(leavesOf(variable).map((leaf, index) => `${placeOf(frame, leaf).text} = ${codes[index].text};`));
}

/** Declares a variable in C. Without a value, it is one that is assigned before it is read. */
export function declare(frame: Frame, variable: Variable, first?: Value): void {
  const changes = mayChange(variable);
  const value = first?.type.kind === 'undefined' && changes ? UNASSIGNED : first;
  if (value !== undefined) grow(variable, value.type);
  variable.declaredIn = frame.translation.pass;
  variable.lifetime = frame.lifetime;
  const codes = value && storedIn(frame, variable, value);
  frame.path = afterWrite(frame.path, variable);
  variable.declaredAt = frame.translation.clock;
  for (const [index, { name, type, exact }] of leavesOf(variable).entries()) {
    const declared = declaration(storageOf(frame, type as Type, exact), name);
    const qualifier = changes || type?.kind === 'struct' ? '' : 'const ';
    frame.emit(codes === undefined ? `${declared};` : `${qualifier}${declared} = ${codes[index].text};`);
  }
}

/** The temporary that plays `role` for a node. */
export function temporaryFor(frame: Frame, node: Node, role: string): Variable {
  return variableOf(frame, `${node.start} ${node.end} ${role}`);
}

/** Evaluates a value now, so that side effects to come cannot change it. */
export function hold(frame: Frame, node: Node, role: string, value: Value): Value {
  if (value.stable) return value;
  const variable = temporaryFor(frame, node, role);
  declare(frame, variable, value);
  return read(frame, variable);
}

/** The variable that stands for what a helper returns. */
export function resultOf(frame: Frame): Variable {
  return temporaryFor(frame, frame.node, 'result');
}

/** The C type that a helper returns. For a record it is a struct whose fields are named m0, m1 and so on. */
export function resultStorageOf(frame: Frame): string {
  const result = resultOf(frame);
  const storages = leavesOf(result).map(({ type, exact }) => storageOf(frame, type as Type, exact));
  if (storages.length === 0) return 'void';
  return result.members ? frame.translation.pass.typedefs.record(storages) : storages[0];
}
