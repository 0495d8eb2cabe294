// Choosing between two pieces of code, either of which may have side effects.
import { cast, choice, type Code, type FloatType, indent, infix, prefix } from './code';
import type { Frame } from './frame';
import { assuming, merge, type Test } from './paths';
import type { Node } from './syntax';
import { isStatic, isWide, join, type NumberType, type Type } from './types';
import {
  booleanValue,
  floatTypeFor,
  hasInteger,
  integerTypeFor,
  keepingDigitsOf,
  membersOf,
  not,
  type NumberValue,
  recordValue,
  staticValue,
  toFloat,
  toInteger,
  type Value,
} from './values';
import { asJoinedNumber, declare, grow, read, stored, temporaryFor, write } from './variables';

/** Emits an `if`, without the branches that are empty. */
function emitIf(frame: Frame, test: Code, consequent: string[], alternate: string[] = []): void {
  if (consequent.length === 0 && alternate.length === 0) return;
  if (consequent.length === 0) return emitIf(frame, not(test), alternate);
  const otherwise = alternate.length === 0 ? [] : ['} else {', ...indent(alternate)];
  frame.emit(`if (${test.text}) {`, indent(consequent), otherwise, '}');
}

/** Translates the two outcomes of a test, and hands back the statements and the result of each. */
function fork<Result>(
  frame: Frame,
  test: Test,
  consequent: () => Result,
  alternate: () => Result,
): { lines: string[]; result: Result }[] {
  const [ifTrue, ifFalse] = [assuming(frame.path, test.ifTrue), assuming(frame.path, test.ifFalse)];
  frame.path = ifTrue;
  const first = frame.divert(consequent);
  const afterFirst = frame.path;
  frame.path = ifFalse;
  const second = frame.divert(alternate);
  frame.path = merge(afterFirst, frame.path);
  return [first, second];
}

/** Emits an `if` of the statements that the two functions emit. */
export function branch(
  frame: Frame,
  test: Test,
  consequent: () => unknown,
  alternate = (): unknown => undefined,
): void {
  const [first, second] = fork(frame, test, consequent, alternate);
  emitIf(frame, test, first.lines, second.lines);
}

function chooseNumber(test: Code, type: NumberType, branches: Value[]): Value {
  const [a, b] = branches.map(asJoinedNumber);
  const inFloats = (float: FloatType): Code => choice(test, toFloat(a, float), toFloat(b, float));
  const inIntegers = (form: (value: NumberValue) => Code, width: string) => (): Code =>
    choice(test, cast(form(a), width), cast(form(b), width));
  const index = hasInteger(a) && hasInteger(b) ? inIntegers(toInteger, 'int64_t') : undefined;
  if (type.bounded) {
    const code = inIntegers((value) => value.code(), integerTypeFor(type));
    return { type, code, exact: type.negativeZero ? inFloats : undefined, index: isWide(type) ? index : undefined };
  }
  // Choosing is not arithmetic, so a branch that is not an f32 keeps its digits until it meets some.
  const rounds = type.precision === 'f32' && [a, b].some((branch) => branch.type.precision !== 'f32' || branch.exact);
  return {
    type,
    exact: rounds ? inFloats : undefined,
    code: () => inFloats(floatTypeFor(type)),
    index,
    keepDigits: keepingDigitsOf([a, b]),
  };
}

function chooseTest(test: Test, first: Test, second: Test): Test {
  const both = (outcome: 'ifTrue' | 'ifFalse', other: Test): Test['ifTrue'] => [
    ...(test[outcome] ?? []),
    ...(other[outcome] ?? []),
  ];
  if (second.text === '0') return { ...infix(test, '&&', first), ifTrue: both('ifTrue', first) };
  if (first.text === '1') return { ...infix(test, '||', second), ifFalse: both('ifFalse', second) };
  return choice(test, first, second);
}

/** `test ? a : b` of two values whose joined type is `type`. For a record, `test` is evaluated for each member. */
export function choose(frame: Frame, test: Code, type: Type, a: Value, b: Value): Value {
  if (isStatic(type)) return staticValue(type);
  if (type.kind === 'record') {
    const chosen = (name: string, memberType: Type): Value =>
      choose(frame, test, memberType, membersOf(a).get(name) as Value, membersOf(b).get(name) as Value);
    return recordValue(new Map([...type.members].map(([name, each]) => [name, chosen(name, each)])), type.isTuple);
  }
  if (type.kind === 'number') return chooseNumber(test, type, [a, b]);
  if (type.kind === 'boolean') return booleanValue(() => chooseTest(test, a.code(), b.code()));
  const code = (): Code => choice(test, stored(frame, a, type), stored(frame, b, type));
  return { type, code: type.kind === 'struct' ? () => prefix('*', code()) : code };
}

/** `test ? consequent() : alternate()`. */
export function select(frame: Frame, node: Node, test: Test, consequent: () => Value, alternate: () => Value): Value {
  const [a, b] = fork(frame, test, consequent, alternate);
  const type = join(a.result.type, b.result.type, frame.translation.tentative);
  if (isStatic(type)) {
    emitIf(frame, test, a.lines, b.lines);
    return staticValue(type);
  }
  if (a.lines.length + b.lines.length === 0 && type.kind !== 'record')
    return choose(frame, test, type, a.result, b.result);
  const chosen = temporaryFor(frame, node, 'chosen');
  grow(chosen, type);
  declare(frame, chosen);
  const [first, second] = [a, b].map(({ lines, result }) => [
    ...lines,
    ...frame.divert(() => write(frame, chosen, result)).lines,
  ]);
  emitIf(frame, test, first, second);
  return read(frame, chosen);
}
