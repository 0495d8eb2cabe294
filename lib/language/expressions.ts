// What each kind of expression means.
import type * as acorn from 'acorn';
import { assign, update } from './assignments';
import { bigintLiteral } from './bigints';
import { select } from './branches';
import { callThread, globalValue, sharedArray } from './builtins';
import { condition, discard, expression, logical, operands } from './evaluation';
import type { Frame } from './frame';
import { callHelper } from './helpers';
import { callGlobal, checkCount, isGlobalFunction } from './math';
import { elementOf, load } from './memory';
import { member } from './members';
import { binary, unary } from './operators';
import { positionOf } from './quotes';
import { NO_STRINGS } from './scopes';
import { isFunction, keyOf, type Node, Unsupported } from './syntax';
import { describe, UNDEFINED } from './types';
import { booleanConstant, booleanValue, constant, not, staticValue, type Value } from './values';
import { read, variableOf } from './variables';

function identifier(frame: Frame, node: acorn.Identifier): Value {
  const binding = frame.translation.scopes.bindings.get(node);
  if (binding === undefined) return globalValue(node.name);
  if (binding.definition === undefined) return read(frame, variableOf(frame, binding));
  let parent = frame;
  while (parent.node !== binding.owner) parent = parent.parent as Frame;
  return staticValue({ kind: 'function', node: binding.definition, parentId: parent.id });
}

function literal({ value }: acorn.Literal): Value {
  if (typeof value === 'number') return constant(value);
  if (typeof value === 'boolean') return booleanConstant(value);
  if (typeof value === 'bigint') return bigintLiteral(value);
  throw new Unsupported(value === null ? 'a kernel has no null; use a number such as -1 or NaN' : NO_STRINGS);
}

function callExpression(frame: Frame, node: acorn.CallExpression, used: boolean): Value {
  const { type } = expression(frame, node.callee);
  if (type.kind === 'function') return callHelper(frame, node, type, operands(frame, node.arguments), used);
  if (type.kind !== 'builtin') throw new Unsupported(`${describe(type)} cannot be called; call a helper, or Math`);
  if (type.path === 'thread.shared') {
    checkCount(type.path, node.arguments, 2);
    return sharedArray(frame, node, expression(frame, node.arguments[1]));
  }
  const args = operands(frame, node.arguments);
  if (!isGlobalFunction(type.path)) return callThread(frame, node, type.path, args, used);
  const { tentative, source } = frame.translation;
  return callGlobal(type.path, args, tentative, () => positionOf(source, node));
}

function unaryExpression(frame: Frame, { operator, argument }: acorn.UnaryExpression): Value {
  if (operator === 'typeof' || operator === 'delete') {
    throw new Unsupported(`a kernel has no ${operator}, because its types and fields are fixed; leave it out`);
  }
  if (operator === 'void') {
    discard(frame, argument);
    return staticValue(UNDEFINED);
  }
  if (operator !== '!') return unary(operator, expression(frame, argument));
  const test = condition(frame, argument);
  return booleanValue(() => not(test));
}

/** Emits an expression's side effects and returns its value, which need only be right if it is `used`. */
export function translateExpression(frame: Frame, node: Node, used: boolean): Value {
  if (isFunction(node)) return staticValue({ kind: 'function', node, parentId: frame.id });
  switch (node.type) {
    case 'Identifier':
      return identifier(frame, node);
    case 'Literal':
      return literal(node);
    case 'MemberExpression': {
      const name = keyOf(node.property, node.computed);
      if (name !== undefined) return member(frame, expression(frame, node.object), name);
      const [array, index] = operands(frame, [node.object, node.property]);
      return load(frame, elementOf(frame, node.object, array, index));
    }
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
