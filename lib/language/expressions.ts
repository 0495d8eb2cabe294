// Expressions. C leaves the order of operands open, so every side effect becomes a statement of its own, and what
// JavaScript would have evaluated before it is first put into a temporary.
import type * as acorn from 'acorn';
import { assign, update } from './assignments';
import { bigintLiteral } from './bigints';
import { emitIf, select } from './branches';
import { builtinMember, callThread, globalValue, sharedArray } from './builtins';
import type { Code } from './code';
import type { Frame } from './frame';
import { callHelper } from './helpers';
import { callGlobal, checkCount, isGlobalFunction } from './math';
import { elementOf, fieldOf, lengthOf, load } from './memory';
import { binary, unary } from './operators';
import { positionOf } from './quotes';
import { NO_STRINGS } from './scopes';
import { blaming, isFunction, keyOf, type Node, Unsupported } from './syntax';
import { describe, UNDEFINED } from './types';
import { booleanConstant, booleanValue, constant, not, staticValue, toBoolean, type Value } from './values';
import { hold, read, variableOf } from './variables';

const NO_NULLS = 'nothing in a kernel is null, so it has no ?? operator; compare the index with length first';

/** Evaluates these from left to right. */
export function operands(frame: Frame, nodes: Node[]): Value[] {
  let values: Value[] = [];
  for (const node of nodes) {
    const { lines, result } = frame.divert(() => expression(frame, node));
    if (lines.length > 0) values = values.map((value, index) => hold(frame, nodes[index], 'operand', value));
    frame.emit(...lines);
    values.push(result);
  }
  return values;
}

/** `object.name`. */
export function member(frame: Frame, object: Value, name: string): Value {
  const { type } = object;
  if (type.kind === 'builtin') return builtinMember(type.path, name);
  if (type.kind === 'struct') return load(frame, fieldOf(object, name));
  if (type.kind !== 'array')
    throw new Unsupported(`${describe(type)} has no ${name} in a kernel; use operators and Math`);
  if (name === 'length') return lengthOf(object);
  throw new Unsupported(`an array in a kernel has elements and a length, but no ${name}; loop over its elements`);
}

function identifier(frame: Frame, node: acorn.Identifier): Value {
  const binding = frame.translation.scopes.bindings.get(node);
  if (binding === undefined) return globalValue(node.name);
  if (binding.definition === undefined) return read(frame, variableOf(frame, binding));
  let parent = frame;
  while (parent.node !== binding.owner) parent = parent.parent as Frame;
  return staticValue({ kind: 'function', node: binding.definition, parent });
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

/** `left && right()` or `left || right()`, which give one of their operands. */
export function logical(frame: Frame, node: Node, left: Value, operator: string, right: () => Value): Value {
  if (operator === '??') throw new Unsupported(NO_NULLS);
  const tested = left.type.kind === 'boolean' ? left : hold(frame, node, 'tested', left);
  const kept = (): Value => (left.type.kind === 'boolean' ? booleanConstant(operator === '||') : tested);
  const [consequent, alternate] = operator === '&&' ? [right, kept] : [kept, right];
  return select(frame, node, toBoolean(tested), consequent, alternate);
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

function translate(frame: Frame, node: Node): Value {
  if (isFunction(node)) return staticValue({ kind: 'function', node, parent: frame });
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
      return callExpression(frame, node, true);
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
      return assign(frame, node, true);
    case 'UpdateExpression':
      return update(frame, node, true);
    case 'SequenceExpression':
      for (const earlier of node.expressions.slice(0, -1)) discard(frame, earlier);
      return expression(frame, node.expressions.at(-1) as Node);
    case 'TemplateLiteral':
      throw new Unsupported(NO_STRINGS);
    default:
      throw new Unsupported(`a kernel has no ${node.type}; write it with numbers, arrays and helpers`);
  }
}

/** Emits an expression's side effects, and returns its value. */
export function expression(frame: Frame, node: Node): Value {
  return blaming(node, () => translate(frame, node));
}

/** The same for an expression whose truth alone matters, so that its operands may be of different types. */
export function condition(frame: Frame, node: Node): Code {
  const truthOf = (operand: Node) => (): Value => {
    const code = condition(frame, operand);
    return booleanValue(() => code);
  };
  return blaming(node, () => {
    switch (node.type) {
      case 'LogicalExpression':
        return logical(frame, node, truthOf(node.left)(), node.operator, truthOf(node.right)).code();
      case 'ConditionalExpression':
        return select(
          frame,
          node,
          condition(frame, node.test),
          truthOf(node.consequent),
          truthOf(node.alternate),
        ).code();
      case 'SequenceExpression':
        for (const earlier of node.expressions.slice(0, -1)) discard(frame, earlier);
        return condition(frame, node.expressions.at(-1) as Node);
      default:
        return toBoolean(expression(frame, node));
    }
  });
}

/** Emits only the side effects. A minifier writes most statements as such expressions. */
export function discard(frame: Frame, node: Node): void {
  const linesOf = (branch: Node): string[] => frame.divert(() => discard(frame, branch)).lines;
  blaming(node, () => {
    if (node.type === 'SequenceExpression') {
      for (const part of node.expressions) discard(frame, part);
    } else if (node.type === 'LogicalExpression' && node.operator !== '??') {
      const test = condition(frame, node.left);
      emitIf(frame, node.operator === '&&' ? test : not(test), linesOf(node.right));
    } else if (node.type === 'ConditionalExpression') {
      emitIf(frame, condition(frame, node.test), linesOf(node.consequent), linesOf(node.alternate));
    } else if (node.type === 'AssignmentExpression') assign(frame, node, false);
    else if (node.type === 'UpdateExpression') update(frame, node, false);
    else if (node.type === 'CallExpression') callExpression(frame, node, false);
    else expression(frame, node);
  });
}
