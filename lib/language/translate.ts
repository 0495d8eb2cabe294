// From a function's source text to a C kernel.
import { refuse } from '../core/errors';
import type { LocalType, ParameterType, ValueType } from '../core/parameters';
import { bind, variableNamed } from './assignments';
import { THREAD } from './builtins';
import { atom, call, cast, type Code, declaration, indent, infix } from './code';
import { translateExpression } from './expressions';
import { analyzeFlow } from './flow';
import { Frame, type Pass, type Translation } from './frame';
import { Typedefs } from './layout';
import { arrayValue, load } from './memory';
import { Names } from './names';
import { quote } from './quotes';
import { resolveScopes } from './scopes';
import { functionBody } from './statements';
import { supportFor } from './support';
import { type Node, parseFunction, type Source, Unsupported } from './syntax';
import { removeTooling } from './tooling';
import type { Value } from './values';
import { grow, partsOf, temporaryFor } from './variables';

export interface TranslationOptions {
  /** The kernel's name in C. */
  readonly name: string;
  /** Whether to check every index. */
  readonly check: boolean;
}

function newPass(): Pass {
  return {
    typedefs: new Typedefs(),
    shared: new Map(),
    functions: [],
    functionNames: new Map(),
    globalNames: new Names(),
    changed: false,
  };
}

function localArray(frame: Frame, { element }: LocalType, name: string): Value {
  const start = infix(atom('(char *)js_dynamic_shared', 'char *'), '+', atom(`${name}.offset`, 'uint32_t'));
  const data = (): Code => cast(start, frame.translation.pass.typedefs.pointerTo(element, true));
  return arrayValue({ kind: 'array', element, access: 'writable' }, data, () => atom(`${name}.length`, 'uint32_t'));
}

/** Binds one of the function's parameters to the C kernel's, and returns that one's name. */
function bindParameter(frame: Frame, type: ParameterType, pattern: Node | undefined, position: number): string {
  if (pattern === undefined) return `unused_parameter_${position}`;
  const variable = pattern.type === 'Identifier' ? variableNamed(frame, pattern) : undefined;
  const isLocal = typeof type !== 'string' && type.kind === 'local';
  const direct = variable !== undefined && !variable.binding?.reassigned && !isLocal;
  let name = direct ? variable.name : temporaryFor(frame, pattern, 'parameter').name;
  // A refused launch names the C parameter, so that keeps the user's name within it.
  if (!direct && variable !== undefined) name = `${variable.name}_parameter`;
  const value = isLocal
    ? localArray(frame, type, name)
    : load(frame, { type: type as ValueType, access: 'by value', code: () => atom(name, 'void') });
  if (direct) {
    grow(variable, value.type);
    variable.parameter = { ...value, stable: true };
    variable.declaredIn = frame.translation.pass;
  } else {
    bind(frame, pattern, { ...value, stable: true }, true);
  }
  return name;
}

/** Shared memory starts as zeros, like every array in JavaScript. */
function clearShared(frame: Frame, params: readonly ParameterType[], names: string[]): string[] {
  const { shared, typedefs } = frame.translation.pass;
  const lines = [...shared.values()].map(
    ({ name, element, length }) => `js_clear_${element}((${typedefs.pointerTo(element, true)})${name}, ${length});`,
  );
  for (const [position, type] of params.entries()) {
    if (typeof type === 'string' || type.kind !== 'local') continue;
    lines.push(
      `${call(`js_clear_${type.element}`, [...partsOf(localArray(frame, type, names[position]))], 'void').text};`,
    );
  }
  return lines.length === 0 ? [] : [...lines, 'js_barrier();'];
}

function translatePass(frame: Frame, params: readonly ParameterType[], name: string): string {
  const pass = (frame.translation.pass = newPass());
  const [thread, ...patterns] = frame.node.params;
  frame.restart();
  const { lines, result: names } = frame.divert(() => {
    if (thread !== undefined) bind(frame, thread, THREAD, true);
    const bound = params.map((type, position) => bindParameter(frame, type, patterns[position], position));
    functionBody(frame);
    return bound;
  });
  const parameters = params.map((type, position) => declaration(pass.typedefs.nameOf(type), names[position]));
  const shared = [...pass.shared.values()].map(
    ({ name, element, length }) =>
      `static __gpu_local ${pass.typedefs.nameOf(element)} ${name}[${length}] __attribute__((loader_uninitialized));`,
  );
  const kernel = [
    `__gpu_kernel void ${name}(${parameters.join(', ') || 'void'}) {`,
    ...indent([...clearShared(frame, params, names), ...lines]),
    '}',
  ];
  return [pass.typedefs.lines.join('\n'), shared.join('\n'), ...pass.functions, kernel.join('\n')]
    .filter((part) => part !== '')
    .join('\n\n');
}

function translateSource(
  source: Source,
  params: readonly ParameterType[],
  { name, check }: TranslationOptions,
): string {
  const { root } = source;
  removeTooling(root);
  const scopes = resolveScopes(root);
  if (root.params.length > params.length + 1) {
    throw new Unsupported(
      `the function takes ${root.params.length - 1} parameters after thread, but params lists ${params.length}; give each one a type`,
      root,
    );
  }
  const translation: Translation = {
    source,
    scopes,
    flow: analyzeFlow(root, scopes),
    check,
    names: new Names(),
    variableNames: new Map(),
    calling: [root],
    tentative: true,
    frames: [],
    translateExpression,
    pass: newPass(),
  };
  const frame = new Frame(translation, root, null, false);
  for (;;) {
    const code = translatePass(frame, params, name);
    if (translation.pass.changed) continue;
    if (!translation.tentative) return `${supportFor(code)}\n\n${code}\n`;
    translation.tentative = false;
  }
}

/** The C for a function's text. `params` are as `withLengths` gives them. */
export function translate(functionText: string, params: readonly ParameterType[], options: TranslationOptions): string {
  const source = parseFunction(functionText);
  if (source === null) {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      'kernel() reads the source of its function, and a class or a bound or native function has none to read; ' +
        'pass the function itself, as in (thread, x) => { ... }',
    );
  }
  try {
    return translateSource(source, params, options);
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    const statement = quote(source, error.node ?? source.root);
    throw refuse('OL_ERRC_COMPILE_FAILURE', `the kernel cannot run \`${statement}\`: ${error.message}`);
  }
}
