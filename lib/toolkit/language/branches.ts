// Choosing between two pieces of code, either of which may have side effects.
import { cast, choice, type Code, type FloatType, indent, infix, prefix } from './code';
import type { Frame } from './frame';
import type { Node } from './syntax';
import { isStatic, join, mayBeInexact, type NumberType, type Type } from './types';
import {
  booleanValue,
  floatTypeFor,
  integerTypeFor,
  membersOf,
  not,
  recordValue,
  staticValue,
  toFloat,
  toIndex,
  type Value,
} from './values';
import { asJoinedNumber, declare, grow, read, stored, temporaryFor, write } from './variables';

/** Emits an `if`, without the branches that are empty. */
export function emitIf(frame: Frame, test: Code, consequent: string[], alternate: string[] = []): void {
  if (consequent.length === 0 && alternate.length === 0) return;
  if (consequent.length === 0) return emitIf(frame, not(test), alternate);
  const otherwise = alternate.length === 0 ? [] : ['} else {', ...indent(alternate)];
  frame.emit(`if (${test.text}) {`, indent(consequent), otherwise, '}');
}

function chooseNumber(test: Code, type: NumberType, branches: Value[]): Value {
  const [a, b] = branches.map(asJoinedNumber);
  const inFloats = (float: FloatType): Code => choice(test, toFloat(a, float), toFloat(b, float));
  if (type.bounded) {
    const width = integerTypeFor(type);
    const exact = mayBeInexact(type) ? inFloats : undefined;
    return { type, exact, code: () => choice(test, cast(a.code(), width), cast(b.code(), width)) };
  }
  // Choosing is not arithmetic, so a branch that is not an f32 keeps its digits until it meets some.
  const rounds = type.precision === 'f32' && [a, b].some((branch) => branch.type.precision !== 'f32' || branch.exact);
  return {
    type,
    exact: rounds ? inFloats : undefined,
    code: () => inFloats(floatTypeFor(type)),
    index: () => choice(test, cast(toIndex(a), 'int64_t'), cast(toIndex(b), 'int64_t')),
  };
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
  if (type.kind === 'boolean') {
    return booleanValue(() => {
      const [first, second] = [a.code(), b.code()];
      if (second.text === '0') return infix(test, '&&', first);
      return first.text === '1' ? infix(test, '||', second) : choice(test, first, second);
    });
  }
  const code = (): Code => choice(test, stored(frame, a, type), stored(frame, b, type));
  return { type, code: type.kind === 'struct' ? () => prefix('*', code()) : code };
}

/** `test ? consequent() : alternate()`. */
export function select(frame: Frame, node: Node, test: Code, consequent: () => Value, alternate: () => Value): Value {
  const [a, b] = [frame.divert(consequent), frame.divert(alternate)];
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
