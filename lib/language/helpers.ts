// Functions declared inside a kernel. Each becomes a C function for every kind of arguments that it is called with,
// and the outer variables that it uses become further parameters.
import type * as acorn from 'acorn';
import { bind, variableNamed } from './assignments';
import { call, type Code, declaration, indent, prefix } from './code';
import { Frame, type Variable } from './frame';
import { functionBody } from './statements';
import { type Node, Unsupported } from './syntax';
import { isStatic, signatureOf, type StaticType, type Type, UNDEFINED } from './types';
import { staticValue, type Value } from './values';
import { grow, hold, placeOf, read, resultOf, storageOf, stored, temporaryFor, valueIn } from './variables';

type FunctionType = Extract<StaticType, { kind: 'function' }>;

/** Arguments that agree in this share a translation. A literal counts by its value, as if it stood in the helper. */
function kindOf(type: Type): string {
  if (type.kind !== 'number') return signatureOf(type);
  const constant = Object.is(type.constant, -0) ? '-0' : type.constant;
  return [type.precision, type.whole, type.bounded, constant, type.maybeBoolean, type.maybeUndefined].join(' ');
}

/** The C parameter that receives an argument: the user's own variable, unless a pattern takes it apart. */
function receiverOf(helper: Frame, pattern: Node): Variable {
  return pattern.type === 'Identifier' ? variableNamed(helper, pattern) : temporaryFor(helper, pattern, 'argument');
}

function declarationOf(helper: Frame, variable: Variable): string {
  const storage = storageOf(helper, variable.type ?? UNDEFINED, variable.exact);
  const byAddress = variable.owner !== helper && variable.binding?.reassignedByHelper === true;
  return declaration(byAddress ? declaration(storage, '*') : storage, variable.name);
}

function translateHelper(helper: Frame, name: string, args: Value[], receivers: (Variable | null)[]): void {
  const { pass, calling } = helper.translation;
  helper.restart();
  calling.push(helper.node);
  const { lines } = helper.divert(() => {
    for (const [index, pattern] of helper.node.params.entries()) {
      const receiver = receivers[index];
      if (receiver !== null) receiver.declaredIn = pass;
      if (receiver?.binding !== undefined) continue;
      bind(helper, pattern, receiver ? read(helper, receiver) : (args[index] ?? staticValue(UNDEFINED)), true);
    }
    functionBody(helper);
  });
  calling.pop();

  const variables = [...receivers.filter((receiver) => receiver !== null), ...helper.captures];
  const parameters = variables.map((variable) => declarationOf(helper, variable)).join(', ') || 'void';
  const { type = UNDEFINED, exact } = resultOf(helper);
  const definition = (cName: string): string =>
    [`static ${declaration(storageOf(helper, type, exact), cName)}(${parameters}) {`, ...indent(lines), '}'].join('\n');
  const text = definition('');
  if (!pass.functionNames.has(text)) {
    const cName = pass.globalNames.unique(`helper_${name.replace(/[^A-Za-z0-9]/g, '') || 'function'}`);
    pass.functionNames.set(text, cName);
    pass.functions.push(definition(cName));
  }
  helper.cName = pass.functionNames.get(text) as string;
}

export function callHelper(
  frame: Frame,
  node: acorn.CallExpression,
  callee: FunctionType,
  args: Value[],
  used: boolean,
): Value {
  const { translation } = frame;
  const name = node.callee.type === 'Identifier' ? node.callee.name : 'function';
  if (translation.calling.includes(callee.node)) {
    throw new Unsupported(`${name} is called from within itself, and a kernel has no recursion; write it as a loop`);
  }
  const key = [callee.node.start, used, ...args.map(({ type }) => kindOf(type))].join('; ');
  const parent = translation.frames[callee.parentId];
  const helper = parent.helpers.get(key) ?? new Frame(translation, callee.node, parent, used);
  parent.helpers.set(key, helper);

  const receivers = callee.node.params.map((pattern, index) => {
    if (index >= args.length || isStatic(args[index].type)) return null;
    const receiver = receiverOf(helper, pattern);
    grow(receiver, args[index].type);
    return receiver;
  });
  if (helper.translatedIn !== translation.pass) translateHelper(helper, name, args, receivers);

  const passed = (value: Value, { type, exact }: Variable): Code => stored(frame, value, type as Type, exact);
  const code = call(
    helper.cName,
    [
      ...receivers.flatMap((receiver, index) => (receiver === null ? [] : [passed(args[index], receiver)])),
      ...[...helper.captures].map((variable) =>
        variable.binding?.reassignedByHelper
          ? prefix('&', placeOf(frame, variable))
          : passed(read(frame, variable), variable),
      ),
    ],
    'void',
  );
  frame.hasEffects ||= helper.hasEffects;
  const result = resultOf(helper);
  if (result.type === undefined || isStatic(result.type)) {
    frame.emit(`${code.text};`);
    return staticValue(result.type ?? UNDEFINED);
  }
  const value = valueIn(result, () => code, false);
  return helper.hasEffects ? hold(frame, node, 'result', value) : value;
}
