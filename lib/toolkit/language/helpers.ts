// Calls of helpers: functions that are declared inside a kernel or listed in its `uses`. Each becomes a C function for
// every kind of arguments that it is called with, and the outer variables that it uses become further parameters.
import type * as acorn from 'acorn';
import { bind, variableNamed } from './assignments';
import { atom, call, type Code, declaration, indent, prefix } from './code';
import { Frame, type Translation, type Variable } from './frame';
import { applyStore } from './references';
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

/** Past this many translations of a helper, literals no longer get their own. They could double at each level of calls. */
const MOST_TRANSLATIONS = 64;

/** Arguments that agree in this share a translation. A literal may count by its value, as if it stood in the helper. */
function kindOf(type: Type, byValue: boolean): string {
  if (type.kind === 'record') {
    return `${describe(type)} of (${[...type.members.values()].map((each) => kindOf(each, byValue)).join(', ')})`;
  }
  if (type.kind !== 'number') return signatureOf(type);
  const constant = Object.is(type.constant, -0) ? '-0' : type.constant;
  return [type.precision, type.whole, type.bounded, byValue && constant, type.maybeBoolean, type.maybeUndefined].join(
    ' ',
  );
}

/** The translation of a helper for these arguments. */
function frameFor(translation: Translation, callee: FunctionType, args: Value[], used: boolean): Frame {
  const [definition, parent] = [callee.definition(), translation.frames[callee.parentId]];
  const keyOf = (byValue: boolean): string =>
    [callee.identity, used, ...args.map(({ type }) => kindOf(type, byValue))].join('; ');
  const count = parent.translationCounts.get(definition) ?? 0;
  const key = keyOf(count < MOST_TRANSLATIONS || parent.helpers.has(keyOf(true)));
  if (!parent.helpers.has(key)) {
    parent.helpers.set(key, new Frame(translation, definition, parent, used));
    parent.translationCounts.set(definition, count + 1);
  }
  return parent.helpers.get(key) as Frame;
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
  if (result.members === undefined && !helper.hasEffects) return valueIn(result, () => code, false);
  const { name } = temporaryFor(frame, node, 'returned');
  frame.emit(`${declaration(resultStorageOf(helper), name)} = ${code.text};`);
  const place = (leaf: Variable): Code => atom(result.members ? `${name}.m${leaves.indexOf(leaf)}` : name, 'void');
  // Only in a variable can a reference be told to be stale.
  const holdsReference = leaves.some(({ type }) => type !== undefined && 'access' in type);
  return hold(frame, node, 'result', valueIn(result, place, !holdsReference));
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
  const helper = frameFor(translation, callee, args, used);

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
  // The helper itself has checked its changes against its own stores.
  const stores = [...helper.stores];
  for (const store of stores) if (store.effect === 'changes') applyStore(frame, store);
  for (const store of stores) if (store.effect !== 'changes') applyStore(frame, store);
  return resultOfCall(frame, node, helper, call(helper.cName, [...given, ...captured], 'void'));
}
