// Finds the declaration behind each name, and refuses captured variables and syntax that kernels lack.
import type * as acorn from 'acorn';
import { childrenOf, type FunctionNode, isFunction, type Node, Unsupported } from './syntax';

/** One declared name. */
export interface Binding {
  readonly name: string;
  readonly kind: 'const' | 'let' | 'var' | 'parameter' | 'function';
  /** The function whose calls each have their own. */
  readonly owner: FunctionNode;
  /** For a declared function, or the name that a function expression has for itself. */
  readonly definition?: FunctionNode;
  /** It is named somewhere besides its declarations. */
  used: boolean;
  /** It may change after it got its first value. */
  reassigned: boolean;
  /** A helper changes it, and so takes its address. */
  reassignedByHelper: boolean;
}

export interface Scopes {
  /** Holds every identifier that is not one of JavaScript's own globals. */
  readonly bindings: Map<Node, Binding>;
  /** The `var`s of each function. */
  readonly hoisted: Map<FunctionNode, Binding[]>;
}

interface Scope {
  readonly names: Map<string, Binding>;
  readonly owner: FunctionNode;
  readonly outer: Scope | null;
}

/** `__pow` is what esbuild writes for `**` when its target is old. */
const GLOBALS = new Set('Math Number BigInt Boolean Infinity NaN undefined isNaN isFinite __pow'.split(' '));

const NO_OBJECTS = 'a kernel cannot make an object; keep each field in a variable, or pass a struct() parameter';
const NO_ARRAYS = 'a kernel cannot make an array; use variables, thread.shared(type, length), or an array parameter';
const NO_EXCEPTIONS = 'a kernel has no exceptions; write a status into an output array, and return';
const NO_ITERATORS = 'a kernel has no iterators; count with for (let i = 0; i < array.length; i++)';
const NO_SPREAD = 'a kernel cannot spread or gather values with ...; name each one';

export const NO_STRINGS = 'a kernel has no strings; use numbers in their place';

const REFUSED: Partial<Record<Node['type'], string>> = {
  ObjectExpression: NO_OBJECTS,
  ClassDeclaration: NO_OBJECTS,
  ClassExpression: NO_OBJECTS,
  ArrayExpression: NO_ARRAYS,
  ArrayPattern:
    'a kernel cannot take an array apart with [ ]; assign each value by itself, and swap through a variable',
  NewExpression:
    'a kernel cannot make an object or an array with new; use variables, thread.shared(type, length), or a parameter',
  ThrowStatement: NO_EXCEPTIONS,
  TryStatement: NO_EXCEPTIONS,
  ForOfStatement: NO_ITERATORS,
  ForInStatement: NO_ITERATORS,
  SpreadElement: NO_SPREAD,
  RestElement: NO_SPREAD,
  TaggedTemplateExpression: NO_STRINGS,
  ThisExpression: 'a kernel has no this; pass the value as a parameter',
  ChainExpression: 'nothing in a kernel is null, so it has no ?. operator; write . in its place',
  WithStatement: 'a kernel has no with statement; name the fields',
  DebuggerStatement: 'a debugger cannot stop in a kernel; write the values into an output array',
  ImportExpression: 'a kernel cannot import; declare its helpers inside it',
  MetaProperty: 'a kernel cannot reach its module; pass the value as a parameter',
};

function captured(name: string): string {
  if (name === 'console') return 'a kernel has no console; write the values into an output array, and print that';
  return (
    `${name} is captured from outside the kernel, which runs on the device and sees only its own source; ` +
    'pass the value as a parameter, or declare the constant or the function inside the kernel'
  );
}

/** The identifiers that a pattern declares or assigns. */
export function identifiersOf(pattern: Node): acorn.Identifier[] {
  if (pattern.type === 'Identifier') return [pattern];
  if (pattern.type === 'AssignmentPattern') return identifiersOf(pattern.left);
  if (pattern.type !== 'ObjectPattern') return [];
  return pattern.properties.flatMap((property) => (property.type === 'Property' ? identifiersOf(property.value) : []));
}

export function resolveScopes(root: FunctionNode): Scopes {
  const bindings = new Map<Node, Binding>();
  const hoisted = new Map<FunctionNode, Binding[]>();

  function declare(scope: Scope, name: string, kind: Binding['kind'], definition?: FunctionNode): Binding {
    const facts = { used: false, reassigned: false, reassignedByHelper: false };
    const binding = { name, kind, owner: scope.owner, definition, ...facts };
    scope.names.set(name, binding);
    return binding;
  }

  function hoist(node: Node, scope: Scope, initialized: Set<string>): void {
    if (isFunction(node)) return;
    if (node.type === 'VariableDeclaration' && node.kind === 'var') {
      for (const { name } of node.declarations.flatMap(({ id }) => identifiersOf(id))) {
        if (initialized.has(name)) (scope.names.get(name) as Binding).reassigned = true;
        else hoisted.get(scope.owner)?.push(declare(scope, name, 'var'));
        initialized.add(name);
      }
    }
    for (const child of childrenOf(node)) hoist(child, scope, initialized);
  }

  function enter(outer: Scope, statements: Node[]): Scope {
    const scope = { names: new Map<string, Binding>(), owner: outer.owner, outer };
    for (const node of statements) {
      if (node.type === 'FunctionDeclaration' && node.id) declare(scope, node.id.name, 'function', node);
      if (node.type !== 'VariableDeclaration' || node.kind === 'var') continue;
      if (node.kind !== 'let' && node.kind !== 'const') {
        throw new Unsupported('a kernel has nothing to dispose; declare it with const', node);
      }
      for (const { name } of node.declarations.flatMap(({ id }) => identifiersOf(id))) declare(scope, name, node.kind);
    }
    return scope;
  }

  function visitFunction(node: FunctionNode, outer: Scope | null): void {
    if (node.async || node.generator) {
      throw new Unsupported('a kernel cannot be async or a generator, nor can its helpers; use a plain function', node);
    }
    const ownName = { names: new Map<string, Binding>(), owner: outer?.owner ?? node, outer };
    if (node.id && node.type === 'FunctionExpression') declare(ownName, node.id.name, 'function', node);
    const scope = { names: new Map<string, Binding>(), owner: node, outer: ownName };
    for (const { name } of node.params.flatMap(identifiersOf)) declare(scope, name, 'parameter');
    for (const parameter of node.params) visit(parameter, scope);
    hoisted.set(node, []);
    hoist(node.body, scope, new Set(scope.names.keys()));
    visit(node.body, scope);
  }

  function resolve(node: acorn.Identifier, scope: Scope | null): Binding | undefined {
    if (scope === null) {
      if (GLOBALS.has(node.name)) return undefined;
      throw new Unsupported(captured(node.name), node);
    }
    const binding = scope.names.get(node.name) ?? resolve(node, scope.outer);
    if (binding !== undefined) bindings.set(node, binding);
    return binding;
  }

  function noteAssignment(target: Node, scope: Scope): void {
    for (const identifier of identifiersOf(target)) {
      const binding = bindings.get(identifier);
      if (binding === undefined || binding.kind === 'const' || binding.kind === 'function') {
        throw new Unsupported(`${identifier.name} cannot be assigned; declare a variable with let`, identifier);
      }
      binding.reassigned = true;
      binding.reassignedByHelper ||= binding.owner !== scope.owner;
    }
  }

  function visit(node: Node, scope: Scope): void {
    const refusal = REFUSED[node.type];
    if (refusal !== undefined) throw new Unsupported(refusal, node);
    if (isFunction(node)) return visitFunction(node, scope);
    let inner = scope;
    let children = childrenOf(node);
    switch (node.type) {
      case 'Identifier': {
        const binding = resolve(node, scope);
        if (binding !== undefined) binding.used = true;
        return;
      }
      case 'VariableDeclarator':
        if (node.id.type !== 'Identifier') break;
        resolve(node.id, scope);
        children = node.init ? [node.init] : [];
        break;
      case 'BreakStatement':
      case 'ContinueStatement':
        return;
      case 'LabeledStatement':
        return visit(node.body, scope);
      case 'MemberExpression':
        if (!node.computed) children = [node.object];
        break;
      case 'Property':
        if (!node.computed) children = [node.value];
        break;
      case 'BlockStatement':
      case 'ForStatement':
        inner = enter(scope, children);
        break;
      case 'SwitchStatement':
        visit(node.discriminant, scope);
        children = node.cases;
        inner = enter(
          scope,
          node.cases.flatMap(({ consequent }) => consequent),
        );
        break;
    }
    for (const child of children) visit(child, inner);
    if (node.type === 'AssignmentExpression') noteAssignment(node.left, scope);
    if (node.type === 'UpdateExpression') noteAssignment(node.argument, scope);
  }

  visitFunction(root, null);
  return { bindings, hoisted };
}
