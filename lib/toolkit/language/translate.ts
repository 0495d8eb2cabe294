// From a function to a C kernel.
import { type OffloadError, refuse } from '../../core/errors';
import type { LocalType, ParameterType, ValueType } from '../../core/parameters';
import type { Dims } from '../../runtime/launch-size';
import { bind, variableNamed } from './assignments';
import { Checks, explainer, tableOf } from './checks';
import { atom, call, cast, type Code, declaration, indent, infix } from './code';
import { translateExpression } from './expressions';
import { Frame, type Pass, type Translation } from './frame';
import { Functions } from './functions';
import { settle } from './inference';
import { Typedefs } from './layout';
import { Locator } from './locator';
import { arrayValue, load } from './memory';
import { Names } from './names';
import { Quotes } from './quotes';
import { originOfParameter } from './references';
import { UnlistedName } from './scopes';
import { functionBody } from './statements';
import { supportFor } from './support';
import { type FunctionNode, type Node, sourceOf, Unsupported } from './syntax';
import { adviceOnTooling } from './tooling';
import type { AnyFunction, UsesOptions } from './uses';
import { builtinValue, type Value } from './values';
import { grow, partsOf, temporaryFor } from './variables';

/** What `kernel()` was given. */
export interface Definition extends UsesOptions {
  readonly fn: AnyFunction;
  /** As `withLengths` gives them. */
  readonly params: readonly ParameterType[];
  /** The kernel's name in C. */
  readonly name: string;
  readonly groupSize?: Dims;
  readonly unchecked?: boolean;
}

/** A kernel in C. */
export interface Translated {
  readonly source: string;
  readonly readsPosition: boolean;
  readonly needsWholeGroups: boolean;
  /** The names of the C parameters. */
  readonly parameterNames: readonly string[];
  /** A failure in the user's terms, in which the kernel is called `label`. Undefined if it is another kernel's. */
  readonly explain: (message: string, label: string) => string | undefined;
}

/** Each pass carries a guard's bounds one variable further, and a long chain of them must not take as many passes. */
const MOST_PASSES_WITH_GUARDS = 24;

function newPass(statement: Node): Pass {
  return {
    statement,
    checks: new Checks(),
    overlaps: new Map(),
    typedefs: new Typedefs(),
    shared: new Map(),
    functions: [],
    functionNames: new Map(),
    globalNames: new Names(),
    steps: new Map(),
    outdated: new Set(),
    changed: false,
    readsPosition: false,
    synchronizes: false,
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
  const isPointer = typeof type !== 'string' && type.kind === 'pointer';
  const origins = isPointer ? [originOfParameter(position, type.direction === 'input')] : undefined;
  const value = isLocal
    ? localArray(frame, type, name)
    : load(frame, { type: type as ValueType, access: 'by value', origins, code: () => atom(name, 'void') });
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
  const fixed = [...frame.translation.pass.shared.values()].flat();
  const lines = fixed.map(({ name }) => `js_clear_aligned(${name});`);
  for (const [position, type] of params.entries()) {
    if (typeof type === 'string' || type.kind !== 'local') continue;
    lines.push(`${call('js_clear', [...partsOf(localArray(frame, type, names[position]))], 'void').text};`);
  }
  if (lines.length === 0) return [];
  frame.translation.pass.synchronizes = true;
  return [...lines, 'js_barrier();'];
}

/** What the translation has taken for granted of a launch. */
function checkLaunch({ node, translation: { groupSize, pass } }: Frame, names: string[]): string[] {
  const lines = [...pass.overlaps.values()].map(({ positions, check }) => {
    const ranges = positions
      .map((position) => names[position])
      .map((name) => `${name}.data, ${name}.length * sizeof *${name}.data`);
    return `js_check_apart(${ranges.join(', ')}, ${check.text});`;
  });
  if (groupSize === undefined) return lines;
  const differs = groupSize.map((size, axis) => `__gpu_num_threads_${'xyz'[axis]}() != ${size}`).join(' | ');
  const check = pass.checks.of(
    node,
    `the kernel declares a groupSize of [${groupSize.join(', ')}], and the launch has another`,
  );
  return [`if (${differs}) js_fail(${check.text}, 0, 0);`, ...lines];
}

function translatePass(frame: Frame, { params, name }: Definition): { code: string; names: string[] } {
  const pass = (frame.translation.pass = newPass(frame.node));
  const [thread, ...patterns] = frame.node.params;
  frame.translation.calling = [frame.node];
  let names: string[] = [];
  const lines = functionBody(frame, () => {
    if (thread !== undefined) bind(frame, thread, builtinValue('thread'), true);
    names = params.map((type, position) => bindParameter(frame, type, patterns[position], position));
  });
  const parameters = params.map((type, position) => declaration(pass.typedefs.nameOf(type), names[position]));
  const shared = [...pass.shared.values()]
    .flat()
    .map(
      ({ name, cType, length }) =>
        `static __gpu_local ${cType} ${name}[${length}] __attribute__((loader_uninitialized, aligned(16)));`,
    );
  const kernel = [
    `__gpu_kernel void ${name}(${parameters.join(', ') || 'void'}) {`,
    ...indent([...checkLaunch(frame, names), ...clearShared(frame, params, names), ...lines]),
    '}',
  ];
  const parts = [pass.typedefs.lines.join('\n'), shared.join('\n'), ...pass.functions, kernel.join('\n')];
  return { code: parts.filter((part) => part !== '').join('\n\n'), names };
}

/** Translates one kernel, with or without checks. Its functions and outside values are read only the first time. */
export class Translator {
  private readonly functions = new Functions();
  private root: FunctionNode | undefined;

  constructor(private readonly definition: Definition) {}

  /** For the `check`er the C names the user's files, and is never unchecked. Otherwise it depends on no path. */
  translate(check: boolean): Translated {
    const locator = new Locator();
    try {
      return this.inferAndWrite(check, new Quotes(check ? locator : undefined));
    } catch (error) {
      throw error instanceof Unsupported ? this.refusalFor(error, new Quotes(locator)) : error;
    } finally {
      locator.close();
    }
  }

  private inferAndWrite(check: boolean, quotes: Quotes): Translated {
    const { fn, uses, params, groupSize, unchecked } = this.definition;
    const { scopes, flow, tables } = this.functions;
    const root = (this.root ??= this.functions.load(fn, uses, 'the function given to kernel()'));
    if (root.params.length > params.length + 1) {
      throw new Unsupported(
        `the function takes ${root.params.length - 1} parameters after thread, but params lists ${params.length}; give each one a type`,
        root,
      );
    }
    const translation: Translation = {
      quotes,
      scopes,
      flow,
      checksIndices: check || !unchecked,
      namesPlaces: check,
      groupSize: groupSize === undefined ? undefined : [0, 1, 2].map((axis) => [groupSize].flat()[axis] ?? 1),
      trustsGuards: true,
      stores: new Map(),
      clock: 0,
      names: new Names(),
      variableNames: new Map(),
      calling: [],
      tentative: true,
      frames: [],
      translateExpression,
      pass: newPass(root),
    };
    const frame = new Frame(translation, root, null, false);
    for (let count = 1; ; count++) {
      translation.trustsGuards = count <= MOST_PASSES_WITH_GUARDS;
      const { code, names } = translatePass(frame, this.definition);
      const { pass, tentative } = translation;
      if (pass.changed) settle(pass);
      else if (tentative) translation.tentative = false;
      else if (pass.staleReference !== undefined) throw pass.staleReference;
      else {
        const checks = pass.checks.reported(quotes);
        return {
          source: `${supportFor(code, [...tables.values(), tableOf(checks)])}\n\n${code}\n`,
          readsPosition: pass.readsPosition,
          needsWholeGroups: pass.synchronizes,
          parameterNames: names,
          explain: explainer(this.definition.name, checks),
        };
      }
    }
  }

  private refusalFor(error: Unsupported, quotes: Quotes): OffloadError {
    const node = error.node ?? this.root;
    if (node === undefined) {
      return refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `${error.message}; pass a plain function, as in (thread, x) => { ... }`,
      );
    }
    const cause = error instanceof UnlistedName ? this.adviceToList(node, quotes) : error.message;
    const advice = adviceOnTooling(node, quotes.parentOf(node));
    const problem = advice === undefined ? cause : `${cause}. ${advice}`;
    const message = `the kernel cannot run \`${quotes.statementOf(node)}\`: ${problem}`;
    const place = quotes.fileAndLineOf(node);
    return refuse('OL_ERRC_COMPILE_FAILURE', place === undefined ? message : `${place}: ${message}`);
  }

  /** Says which line to add for a name that is not listed. */
  private adviceToList(node: Node, quotes: Quotes): string {
    const name = quotes.nameOf(node);
    if (/^[A-Z][a-z]|^JSON$/.test(name) && name in globalThis)
      return `a kernel has no ${name}; use numbers, arrays and Math`;
    const { fn, root } = sourceOf(node);
    const listed = this.functions.lists.get(root);
    const line = `{ uses: () => [${[...(listed ?? []).map((entry) => quotes.textOf(entry)), name].join(', ')}] }`;
    const isKernel = fn === this.definition.fn;
    let advice = isKernel ? `add ${line} after the function` : `define the function as helper(..., ${line})`;
    if (listed !== undefined) advice = `list it, as in ${line}`;
    return `${name} is captured from outside the ${isKernel ? 'kernel' : 'helper'}; ${advice}, or pass the value as a parameter`;
  }
}
