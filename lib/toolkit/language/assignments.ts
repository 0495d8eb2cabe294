// Assignments, `++` and `--`, and the patterns of declarations.
import type * as acorn from 'acorn';
import { bigintLiteral } from './bigints';
import { asOfNow, expression, logical, operands } from './evaluation';
import { element, member } from './members';
import type { Frame, Variable } from './frame';
import { checkWritable, elementOf, fieldOf, load, type Place } from './memory';
import { binary } from './operators';
import type { Binding } from './scopes';
import { copyOf, store } from './stores';
import { blaming, childrenOf, keyOf, type Node, sourceOf, Unsupported } from './syntax';
import { describe, UNDEFINED } from './types';
import { constant, membersOf, recordValue, staticValue, toNumber, type Value } from './values';
import { declare, hold, read, variableOf, write } from './variables';

/** The left side of an assignment, with its array and index already evaluated. */
interface Target {
  readonly read: () => Value;
  /** Returns the assignment's value, which is right only if `used`. */
  readonly write: (value: Value, used: boolean) => Value;
  /** The same target, safe from side effects to come. */
  readonly held: () => Target;
}

/** The variable that an identifier refers to. */
export function variableNamed(frame: Frame, node: Node): Variable {
  return variableOf(frame, frame.translation.scopes.bindings.get(node) as Binding);
}

function memberTarget(frame: Frame, node: acorn.MemberExpression, parts: Value[]): Target {
  const name = keyOf(node.property, node.computed);
  const [object, index] = parts;
  if (object.type.kind === 'record') {
    throw new Unsupported(
      `${describe(object.type)} is read-only; make a new one, as in point = { ...point, x: 1 }, or use thread.array(type, length)`,
    );
  }
  if (name !== undefined && object.type.kind !== 'struct') {
    throw new Unsupported(`the ${name} of ${describe(object.type)} cannot be assigned; copy it into a variable`);
  }
  const place: Place = name === undefined ? elementOf(frame, node.object, object, index) : fieldOf(object, name);
  checkWritable(place);
  return {
    read: () => load(frame, place),
    write(value, used) {
      // The assignment's value is the one given, not what the element makes of it.
      const given = used ? hold(frame, node, 'given', value) : value;
      store(frame, node, place, given);
      return given;
    },
    held: () =>
      memberTarget(
        frame,
        node,
        parts.map((part, position) => hold(frame, node, `part ${position}`, part)),
      ),
  };
}

function targetOf(frame: Frame, node: Node): Target {
  if (frame.translation.scopes.outside.has(node)) {
    throw new Unsupported('a value from uses is a constant; copy it into a variable that is declared with let');
  }
  if (node.type === 'MemberExpression') {
    const indexed = keyOf(node.property, node.computed) === undefined;
    return memberTarget(frame, node, operands(frame, indexed ? [node.object, node.property] : [node.object]));
  }
  const variable = variableNamed(frame, node);
  const target: Target = {
    read: () => read(frame, variable),
    write(value) {
      write(frame, variable, value);
      return read(frame, variable);
    },
    held: () => target,
  };
  return target;
}

/** The part of a value that one entry of a pattern takes. An entry with a default may ask a record for what it lacks. */
function partFor(frame: Frame, entry: Node, whole: Value, name: string): Value {
  const isMissing = whole.type.kind === 'record' && !whole.type.members.has(name);
  return isMissing && entry.type === 'AssignmentPattern' ? staticValue(UNDEFINED) : member(frame, whole, name);
}

/** A record in which each struct that the pattern is about to store is a copy, since the stores may overwrite it. */
function withCopies(frame: Frame, whole: Value, entries: [name: string, pattern: Node][]): Value {
  if (whole.type.kind !== 'record') return whole;
  const members = new Map(membersOf(whole));
  for (const [name, entry] of entries) {
    const part = members.get(name);
    if (part !== undefined && entry.type === 'MemberExpression') members.set(name, copyOf(frame, entry, part));
  }
  return recordValue(members, whole.type.isTuple);
}

function entriesOf(pattern: acorn.ObjectPattern | acorn.ArrayPattern): [name: string, pattern: Node][] {
  if (pattern.type === 'ArrayPattern')
    return pattern.elements.flatMap((entry, index) => (entry ? [[String(index), entry]] : []));
  return (pattern.properties as acorn.AssignmentProperty[]).map(({ key, computed, value }) => {
    const name = keyOf(key, computed);
    if (name === undefined) throw new Unsupported('a pattern takes fields by name; read elements by their index');
    return [name, value];
  });
}

/** Gives a value to the names in a pattern, declaring them or not. */
export function bind(frame: Frame, pattern: Node, value: Value, declares: boolean): void {
  blaming(pattern, () => {
    if (pattern.type === 'AssignmentPattern') {
      if (value.type.kind === 'number' && value.type.maybeUndefined) {
        throw new Unsupported('this value is undefined only sometimes; give it a first value in place of a default');
      }
      bind(frame, pattern.left, value.type.kind === 'undefined' ? expression(frame, pattern.right) : value, declares);
    } else if (pattern.type === 'ObjectPattern' || pattern.type === 'ArrayPattern') {
      const entries = entriesOf(pattern);
      const whole = withCopies(frame, hold(frame, pattern, 'object', value), entries);
      if (pattern.type === 'ArrayPattern' && whole.type.kind !== 'array' && whole.type.kind !== 'record') {
        throw new Unsupported(`${describe(whole.type)} has no elements; take a tuple or an array apart with [ ]`);
      }
      const takesElements = pattern.type === 'ArrayPattern' && whole.type.kind === 'array';
      for (const [name, entry] of entries) {
        const part = takesElements
          ? element(frame, pattern, whole, constant(Number(name)))
          : partFor(frame, entry, whole, name);
        bind(frame, entry, part, declares);
      }
    } else if (declares) declare(frame, variableNamed(frame, pattern), value);
    else targetOf(frame, pattern).write(value, false);
  });
}

/** True for `[a[i], a[j]] = [a[j], a[i]]`, which leaves no struct in two places. */
function isExchange({ left, right }: acorn.AssignmentExpression): boolean {
  if (left.type !== 'ArrayPattern' || right.type !== 'ArrayExpression' || left.elements.length !== 2) return false;
  const isPlain = (node: Node): boolean =>
    /^(Identifier|Literal|(Member|Binary|Unary)Expression)$/.test(node.type) && childrenOf(node).every(isPlain);
  // The first store may change a field by which the second place is found.
  const hasIndex = (node: Node): boolean =>
    node.type === 'MemberExpression' && (node.computed || hasIndex(node.object));
  const readsField = (node: Node): boolean =>
    (node.type === 'MemberExpression' && hasIndex(node.object)) || childrenOf(node).some(readsField);
  const hasFixedIndices = (node: Node): boolean =>
    node.type !== 'MemberExpression' || (!readsField(node.property) && hasFixedIndices(node.object));
  const textOf = (node: Node | null): string | undefined =>
    node?.type === 'MemberExpression' && isPlain(node) && hasFixedIndices(node)
      ? sourceOf(node).text.slice(node.start, node.end)
      : undefined;
  const sources = right.elements.map(textOf).reverse();
  return left.elements.map(textOf).every((text, index) => text !== undefined && text === sources[index]);
}

/** A tuple whose references count as lying nowhere else once they are stored. */
function asUnshared(tuple: Value): Value {
  const unshared = (value: Value): Value =>
    'access' in value.type ? { ...value, type: { ...value.type, origins: [] } } : value;
  return recordValue(new Map([...membersOf(tuple)].map(([name, value]) => [name, unshared(value)])), true);
}

/** `target = value`, or any other assignment operator. */
export function assign(frame: Frame, node: acorn.AssignmentExpression, used: boolean): Value {
  if (node.left.type === 'ObjectPattern' || node.left.type === 'ArrayPattern') {
    const object = hold(frame, node, 'object', expression(frame, node.right));
    bind(frame, node.left, isExchange(node) ? asUnshared(object) : object, false);
    return object;
  }
  const operator = node.operator.slice(0, -1);
  let target = targetOf(frame, node.left);
  if (operator === '&&' || operator === '||' || operator === '??') {
    const held = target.held();
    return logical(frame, node, held.read(), operator, () => held.write(expression(frame, node.right), true));
  }
  const earlier = asOfNow(frame);
  const right = frame.divert(() => expression(frame, node.right));
  const old = earlier(() => {
    if (right.lines.length > 0) target = target.held();
    if (operator === '') return undefined;
    return right.lines.length > 0 ? hold(frame, node, 'old', target.read()) : target.read();
  });
  frame.emit(right.lines);
  return target.write(old === undefined ? right.result : binary(frame, node, old, operator, right.result), used);
}

/** `++` or `--`, before or after its target. */
export function update(frame: Frame, node: acorn.UpdateExpression, used: boolean): Value {
  const target = targetOf(frame, node.argument);
  const current = target.read();
  const isBigint = current.type.kind === 'bigint';
  let old = isBigint ? current : toNumber(current);
  if (used && !node.prefix) old = hold(frame, node, 'old', old);
  const changed = binary(frame, node, old, node.operator[0], isBigint ? bigintLiteral(1n) : constant(1));
  const result = target.write(changed, used && node.prefix);
  return node.prefix ? (isBigint ? result : toNumber(result)) : old;
}
