// Reading a part of a value, whatever its kind.
import { choose } from './branches';
import { builtinMember } from './builtins';
import { infix, integerLiteral } from './code';
import type { Frame } from './frame';
import { elementOf, fieldOf, lengthOf, load, positionIn } from './memory';
import { nested } from './nesting';
import { type Node, Unsupported } from './syntax';
import { describe, integerType, join } from './types';
import { constant, membersOf, type Value } from './values';
import { hold } from './variables';

/** `object.name`. */
export function member(frame: Frame, object: Value, name: string): Value {
  const { type } = object;
  if (type.kind === 'builtin') return builtinMember(frame, type.path, name);
  if (type.kind === 'struct') return load(frame, fieldOf(object, name));
  if (type.kind === 'record') {
    const found = type.isTuple && name === 'length' ? constant(type.members.size) : membersOf(object).get(name);
    if (found !== undefined) return found;
    throw new Unsupported(`${describe(type)} has no member ${name}; use one that it has`);
  }
  if (type.kind !== 'array')
    throw new Unsupported(`${describe(type)} has no ${name} in a kernel; use operators and Math`);
  if (name === 'length') return lengthOf(object);
  throw new Unsupported(`an array in a kernel has elements and a length, but no ${name}; loop over its elements`);
}

/** `object[index]`, of an array or a tuple. `node` is the object's expression. */
export function element(frame: Frame, node: Node, object: Value, index: Value): Value {
  if (index.type.kind === 'string') return member(frame, object, index.type.text);
  const isTuple = object.type.kind === 'record' && object.type.isTuple && object.type.members.size > 0;
  if (!isTuple) return load(frame, elementOf(frame, node, object, index, true));
  const known = index.type.kind === 'number' ? membersOf(object).get(String(index.type.constant)) : undefined;
  if (known !== undefined) return known;
  // A tuple lies in no memory, so an index that varies chooses among its members.
  const members = [...membersOf(object).values()];
  const code = positionIn(frame, node, index, constant(members.length));
  const position = hold(frame, node, 'position', { type: integerType(0, members.length - 1), code });
  const chooseFrom = (first: number): Value => {
    if (first === members.length - 1) return members[first];
    const rest = nested(() => chooseFrom(first + 1));
    const type = join(members[first].type, rest.type, frame.translation.tentative);
    return choose(frame, infix(position.code(), '==', integerLiteral(first), '_Bool'), type, members[first], rest);
  };
  return chooseFrom(0);
}

/** The named members of a record or a struct. It is undefined for any other value. */
export function fieldsOf(frame: Frame, value: Value): ReadonlyMap<string, Value> | undefined {
  const { type } = value;
  if (type.kind === 'record') return type.isTuple ? undefined : membersOf(value);
  if (type.kind !== 'struct') return undefined;
  return new Map(type.struct.fields.map(({ name }) => [name, member(frame, value, name)]));
}

/** The elements of a tuple, or of an array whose length is a constant. It is undefined for any other value. */
export function elementsOf(frame: Frame, node: Node, value: Value): Value[] | undefined {
  const { type } = value;
  if (type.kind === 'record') return type.isTuple ? [...membersOf(value).values()] : undefined;
  if (type.kind !== 'array' || type.length === undefined) return undefined;
  return Array.from({ length: type.length }, (_, index) => element(frame, node, value, constant(index)));
}
