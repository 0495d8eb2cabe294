// What each kind of expression means.
import type * as acorn from 'acorn';
import { assign, update } from './assignments';
import { bigintLiteral } from './bigints';
import { select } from './branches';
import { callThread, globalValue } from './builtins';
import { condition, discard, expression, logical, operands } from './evaluation';
import type { Frame } from './frame';
import { callHelper } from './helpers';
import { callGlobal, isGlobalFunction } from './math';
import { element, elementsOf, fieldsOf, member } from './members';
import { binary, unary } from './operators';
import { print } from './printing';
import { NO_STRINGS } from './scopes';
import { type FunctionNode, isFunction, keyOf, type Node, stringOf, Unsupported } from './syntax';
import { describe, UNDEFINED } from './types';
import {
  booleanConstant,
  booleanValue,
  constant,
  membersOf,
  not,
  recordValue,
  staticValue,
  type Value,
} from './values';
import { hold, read, variableOf } from './variables';

function functionValue(node: FunctionNode, parent: Frame): Value {
  const identity = `${node.start} in ${parent.id}`;
  return staticValue({ kind: 'function', identity, definition: () => node, parentId: parent.id });
}

function identifier(frame: Frame, node: acorn.Identifier): Value {
  const binding = frame.translation.scopes.bindings.get(node);
  if (binding === undefined) return globalValue(node.name);
  if (binding.definition === undefined) return read(frame, variableOf(frame, binding));
  let parent = frame;
  while (parent.node !== binding.owner) parent = parent.parent as Frame;
  return functionValue(binding.definition, parent);
}

function literal({ value }: acorn.Literal): Value {
  if (typeof value === 'number') return constant(value);
  if (typeof value === 'boolean') return booleanConstant(value);
  if (typeof value === 'bigint') return bigintLiteral(value);
  throw new Unsupported(value === null ? 'a kernel has no null; use a number such as -1 or NaN' : NO_STRINGS);
}

/** `{ x, y, ...other }`. Each member is evaluated now, so that nothing can change the record afterwards. */
function record(frame: Frame, node: acorn.ObjectExpression): Value {
  const members = new Map<string, Value>();
  for (const property of node.properties) {
    if (property.type === 'SpreadElement') {
      const value = expression(frame, property.argument);
      const fields = fieldsOf(frame, value);
      if (!fields) throw new Unsupported(`${describe(value.type)} cannot be spread here; spread a record or a struct`);
      for (const [name, field] of fields) members.set(name, hold(frame, property, `member ${name}`, field));
    } else {
      const name = keyOf(property.key, property.computed);
      if (name === undefined || name === '__proto__' || property.kind !== 'init') {
        throw new Unsupported('a record takes plain names and values; write { name: value }');
      }
      members.set(name, hold(frame, property, 'member', expression(frame, property.value)));
    }
  }
  return { isLiteral: true, ...recordValue(members, false) };
}

/** `[a, b, ...other]`, evaluated like a record. */
function tuple(frame: Frame, items: (Node | null)[]): Value {
  const members = items.flatMap((item) => {
    if (item === null) return [staticValue(UNDEFINED)];
    if (item.type !== 'SpreadElement') return [hold(frame, item, 'member', expression(frame, item))];
    const elements = elementsOf(frame, item.argument, expression(frame, item.argument));
    if (!elements)
      throw new Unsupported('only a tuple or an array of constant length can be spread here; write a loop');
    return elements.map((each, index) => hold(frame, item, `member ${index}`, each));
  });
  return { isLiteral: true, ...recordValue(new Map(members.map((each, index) => [String(index), each])), true) };
}

function argumentsOf(frame: Frame, { arguments: items }: acorn.CallExpression): Value[] {
  const spreads = items.some(({ type }) => type === 'SpreadElement');
  return spreads ? [...membersOf(tuple(frame, items)).values()] : operands(frame, items);
}

function callExpression(frame: Frame, node: acorn.CallExpression, used: boolean): Value {
  const { type } = expression(frame, node.callee);
  if (type.kind === 'function') return callHelper(frame, node, type, argumentsOf(frame, node), used);
  if (type.kind !== 'builtin') throw new Unsupported(`${describe(type)} cannot be called; call a helper, or Math`);
  if (type.path === 'console.log') return print(frame, node);
  const args = argumentsOf(frame, node);
  if (!isGlobalFunction(type.path)) return callThread(frame, node, type.path, args, used);
  return callGlobal(frame, node, type.path, args);
}

function unaryExpression(frame: Frame, node: acorn.UnaryExpression): Value {
  const { operator, argument } = node;
  if (operator === 'typeof' || operator === 'delete') {
    throw new Unsupported(`a kernel has no ${operator}, because its types and fields are fixed; leave it out`);
  }
  if (operator === 'void') {
    discard(frame, argument);
    return staticValue(UNDEFINED);
  }
  if (operator !== '!') return unary(frame, node, operator, expression(frame, argument));
  const test = condition(frame, argument);
  return booleanValue(() => not(test));
}

/** Emits an expression's side effects and returns its value, which need only be right if it is `used`. */
export function translateExpression(frame: Frame, node: Node, used: boolean): Value {
  const listed = frame.translation.scopes.outside.get(node);
  if (listed !== undefined) return listed;
  if (isFunction(node)) return functionValue(node, frame);
  const text = stringOf(node);
  if (text !== undefined) return staticValue({ kind: 'string', text });
  switch (node.type) {
    case 'Identifier':
      return identifier(frame, node);
    case 'Literal':
      return literal(node);
    case 'MemberExpression': {
      const name = keyOf(node.property, node.computed);
      if (name !== undefined) return member(frame, expression(frame, node.object), name);
      const [array, index] = operands(frame, [node.object, node.property]);
      const { property } = node;
      if (array.type.kind === 'record' && property.type === 'Literal')
        return member(frame, array, String(property.value));
      return element(frame, node.object, array, index);
    }
    case 'ObjectExpression':
      return record(frame, node);
    case 'ArrayExpression':
      return tuple(frame, node.elements);
    case 'SpreadElement':
      throw new Unsupported('console.log cannot take values that are spread; name each one, or print the tuple');
    case 'CallExpression':
      return callExpression(frame, node, used);
    case 'UnaryExpression':
      return unaryExpression(frame, node);
    case 'BinaryExpression': {
      const [left, right] = operands(frame, [node.left, node.right]);
      return binary(frame, node, left, node.operator, right);
    }
    case 'LogicalExpression':
      return logical(frame, node, expression(frame, node.left), node.operator, () => expression(frame, node.right));
    case 'ConditionalExpression': {
      const [consequent, alternate] = [node.consequent, node.alternate].map(
        (branch) => () => expression(frame, branch),
      );
      return select(frame, node, condition(frame, node.test), consequent, alternate);
    }
    case 'AssignmentExpression':
      return assign(frame, node, used);
    case 'UpdateExpression':
      return update(frame, node, used);
    case 'SequenceExpression':
      for (const earlier of node.expressions.slice(0, -1)) discard(frame, earlier);
      return expression(frame, node.expressions.at(-1) as Node);
    case 'TemplateLiteral':
      throw new Unsupported(NO_STRINGS);
    default:
      throw new Unsupported(`a kernel has no ${node.type}; write it with numbers, arrays and helpers`);
  }
}
