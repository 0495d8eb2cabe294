// Calls of helpers: functions that are declared inside a kernel or listed in its `uses`. Each becomes a C function for
// every kind of arguments that it is called with, and the outer variables that it uses become further parameters.
import type * as acorn from 'acorn';
import { bind, variableNamed } from './assignments';
import { atom, call, type Code, declaration, indent, prefix } from './code';
import { Frame, type Variable } from './frame';
import { functionBody } from './statements';
import { type Node, pathOf, Unsupported } from './syntax';
import { describe, type FunctionType, isStatic, signatureOf, type Type, UNDEFINED } from './types';
import { staticValue, type Value } from './values';
import {
  grow,
  hold,
  leavesOf,
  placeOf,
  read,
  resultOf,
  resultStorageOf,
  storageOf,
  storedIn,
  temporaryFor,
  valueIn,
} from './variables';

/** Arguments that agree in this share a translation. A literal counts by its value, as if it stood in the helper. */
function kindOf(type: Type): string {
  if (type.kind === 'record') return `${describe(type)} of (${[...type.members.values()].map(kindOf).join(', ')})`;
  if (type.kind !== 'number') return signatureOf(type);
  const constant = Object.is(type.constant, -0) ? '-0' : type.constant;
  return [type.precision, type.whole, type.bounded, constant, type.maybeBoolean, type.maybeUndefined].join(' ');
}

/** The variable that receives an argument: the user's own, unless a pattern takes the argument apart. */
function receiverOf(helper: Frame, pattern: Node): Variable {
  return pattern.type === 'Identifier' ? variableNamed(helper, pattern) : temporaryFor(helper, pattern, 'argument');
}

function declarationOf(helper: Frame, variable: Variable): string {
  const storage = storageOf(helper, variable.type ?? UNDEFINED, variable.exact);
  const byAddress = variable.owner !== helper && variable.binding?.reassignedByHelper === true;
  return declaration(byAddress ? declaration(storage, '*') : storage, variable.name);
}

function translateHelper(helper: Frame, name: string, args: Value[], receivers: (Variable | null)[]): void {
  const { translation } = helper;
  const { pass, calling } = translation;
  translation.calling = [...calling, helper.node];
  const lines = functionBody(helper, () => {
    for (const [index, pattern] of helper.node.params.entries()) {
      const receiver = receivers[index];
      if (receiver !== null) [receiver.declaredIn, receiver.lifetime] = [pass, helper.lifetime];
      if (receiver?.binding !== undefined) continue;
      bind(helper, pattern, receiver ? read(helper, receiver) : (args[index] ?? staticValue(UNDEFINED)), true);
    }
  });
  translation.calling = calling;

  const variables = [...receivers.flatMap((receiver) => (receiver ? leavesOf(receiver) : [])), ...helper.captures];
  const parameters = variables.map((variable) => declarationOf(helper, variable)).join(', ') || 'void';
  const definition = (cName: string): string =>
    [`static ${declaration(resultStorageOf(helper), cName)}(${parameters}) {`, ...indent(lines), '}'].join('\n');
  const text = definition('');
  if (!pass.functionNames.has(text)) {
    const cName = pass.globalNames.unique(`helper_${name.replace(/[^A-Za-z0-9]/g, '') || 'function'}`);
    pass.functionNames.set(text, cName);
    pass.functions.push(definition(cName));
  }
  helper.cName = pass.functionNames.get(text) as string;
}

/** What a call gives. Unless the helper has side effects or returns a record, it is made where its value is used. */
function resultOfCall(frame: Frame, node: Node, helper: Frame, code: Code): Value {
  const result = resultOf(helper);
  const leaves = leavesOf(result);
  if (leaves.length === 0) {
    frame.emit(`${code.text};`);
    return result.type === undefined ? staticValue(UNDEFINED) : valueIn(result, () => code, true);
  }
  if (result.members === undefined) {
    const value = valueIn(result, () => code, false);
    return helper.hasEffects ? hold(frame, node, 'result', value) : value;
  }
  const { name } = temporaryFor(frame, node, 'returned');
  frame.emit(`const ${resultStorageOf(helper)} ${name} = ${code.text};`);
  return valueIn(result, (leaf) => atom(`${name}.m${leaves.indexOf(leaf)}`, 'void'), true);
}

/** Calls a helper with arguments that have been evaluated. */
export function callHelper(
  frame: Frame,
  node: acorn.CallExpression,
  callee: FunctionType,
  args: Value[],
  used: boolean,
): Value {
  const { translation } = frame;
  // Tools write the call of an imported function as (0, module.name)(...).
  const called = node.callee.type === 'SequenceExpression' ? (node.callee.expressions.at(-1) as Node) : node.callee;
  const name = pathOf(called)?.at(-1) ?? 'function';
  const definition = callee.definition();
  if (translation.calling.includes(definition)) {
    throw new Unsupported(`${name} is called from within itself, and a kernel has no recursion; write it as a loop`);
  }
  const key = [callee.identity, used, ...args.map(({ type }) => kindOf(type))].join('; ');
  const parent = translation.frames[callee.parentId];
  const helper = parent.helpers.get(key) ?? new Frame(translation, definition, parent, used);
  parent.helpers.set(key, helper);

  const receivers = definition.params.map((pattern, index) => {
    if (index >= args.length || isStatic(args[index].type)) return null;
    const receiver = receiverOf(helper, pattern);
    grow(receiver, args[index].type);
    return receiver;
  });
  if (helper.translatedIn !== translation.pass) translateHelper(helper, name, args, receivers);

  const given = receivers.flatMap((receiver, index) => (receiver ? storedIn(frame, receiver, args[index]) : []));
  const captured = [...helper.captures].flatMap((variable) =>
    variable.binding?.reassignedByHelper
      ? [prefix('&', placeOf(frame, variable))]
      : storedIn(frame, variable, read(frame, variable)),
  );
  frame.hasEffects ||= helper.hasEffects;
  return resultOfCall(frame, node, helper, call(helper.cName, [...given, ...captured], 'void'));
}
