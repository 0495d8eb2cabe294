// Finds the declaration behind each name, and refuses unlisted outside names and syntax that kernels lack.
import type * as acorn from 'acorn';
import { childrenOf, type FunctionNode, isFunction, type Node, pathOf, stringOf, Unsupported } from './syntax';
import type { Value } from './values';

/** One declared name. */
export interface Binding {
  readonly name: string;
  readonly kind: 'const' | 'let' | 'var' | 'parameter' | 'function';
  /** The function whose calls each have their own. */
  readonly owner: FunctionNode;
  /** For a declared function, or the name that a function expression has for itself. */
  readonly definition?: FunctionNode;
  /** The `case`, or the first part of a `for`, that declares it. */
  part?: Node;
  /** It is named somewhere besides its declarations. */
  used: boolean;
  /** It may change after it got its first value. */
  reassigned: boolean;
  /** A helper changes it, and so takes its address. */
  reassignedByHelper: boolean;
  /** Where in its function's text it is assigned. */
  readonly assignedAt: number[];
  /** Something is added to it or taken from it, as in `i++`, `i -= 2` or `i = i + n`. */
  isStepped: boolean;
  /** The test of a loop compares it, or a sum that it is a term of. One with `++` or `--` counts as such too. */
  endsLoop: boolean;
}

/** What the names in the functions of a kernel refer to. */
export interface Scopes {
  /** Holds every identifier that is not one of JavaScript's own globals. */
  readonly bindings: Map<Node, Binding>;
  /** The `var`s of each function. */
  readonly hoisted: Map<FunctionNode, Binding[]>;
  /** The value of each name, or path of names, that `uses` lists. */
  readonly outside: Map<Node, Value>;
}

interface Scope {
  readonly names: Map<string, Binding>;
  readonly owner: FunctionNode;
  readonly outer: Scope | null;
}

/** `__pow` is what esbuild writes for `**` when its target is old. */
const GLOBALS = new Set('Math Number BigInt Boolean Infinity NaN undefined isNaN isFinite console __pow'.split(' '));

const NO_CLASSES = 'a kernel has no classes; use a record such as { x, y }, and helpers that take it';
const NO_EXCEPTIONS =
  "a kernel has no exceptions to catch; throw new Error('text') fails the launch, and an output array can hold a status";
const NO_ITERATORS = 'a kernel has no iterators; count with for (let i = 0; i < array.length; i++)';

/** The refusal of text where a value is computed or stored. */
export const NO_STRINGS =
  'a kernel has no strings; use numbers in their place. Text can only be passed to a helper, compared or printed';

const REFUSED: Partial<Record<Node['type'], string>> = {
  ClassDeclaration: NO_CLASSES,
  ClassExpression: NO_CLASSES,
  NewExpression:
    'a kernel cannot make an object or an array with new; use variables, a record, or thread.array(type, length)',
  TryStatement: NO_EXCEPTIONS,
  ForOfStatement: NO_ITERATORS,
  ForInStatement: NO_ITERATORS,
  RestElement: 'a kernel cannot gather values with ...; name each one',
  TaggedTemplateExpression: NO_STRINGS,
  ThisExpression: 'a kernel has no this; pass the value as a parameter',
  ChainExpression: 'nothing in a kernel is null, so it has no ?. operator; write . in its place',
  WithStatement: 'a kernel has no with statement; name the fields',
  DebuggerStatement: 'a debugger cannot stop in a kernel; print the values with console.log',
  ImportExpression: 'a kernel cannot import; import at the top of the file, and list the name in uses',
  MetaProperty: 'a kernel cannot reach its module; pass the value as a parameter',
};

/** A name from outside a function that its `uses` does not list. `node` is the whole path, such as `lib_1.lerp`. */
export class UnlistedName extends Unsupported {
  constructor(override readonly node: Node) {
    super('a name is not listed in uses', node);
  }
}

/** The text of `throw new Error('text')`. A minifier leaves out the `new`. */
export function messageThrownBy({ argument }: acorn.ThrowStatement): string | undefined {
  if (argument.type !== 'NewExpression' && argument.type !== 'CallExpression') return undefined;
  const isError = argument.callee.type === 'Identifier' && /^(Range|Type)?Error$/.test(argument.callee.name);
  return isError && argument.arguments.length === 1 ? stringOf(argument.arguments[0]) : undefined;
}

/** The identifiers that a pattern declares or assigns. */
export function identifiersOf(pattern: Node): acorn.Identifier[] {
  if (pattern.type === 'Identifier') return [pattern];
  if (pattern.type === 'AssignmentPattern') return identifiersOf(pattern.left);
  if (pattern.type === 'ArrayPattern')
    return pattern.elements.flatMap((element) => (element ? identifiersOf(element) : []));
  if (pattern.type !== 'ObjectPattern') return [];
  return pattern.properties.flatMap((property) => (property.type === 'Property' ? identifiersOf(property.value) : []));
}

/** The names that an expression joins with nothing but these operators. */
function termsOf(node: Node, operators: RegExp): Node[] {
  if (node.type === 'UpdateExpression' || node.type === 'UnaryExpression') return termsOf(node.argument, operators);
  if (node.type === 'SequenceExpression') return termsOf(node.expressions.at(-1) as Node, operators);
  if (node.type !== 'BinaryExpression' && node.type !== 'LogicalExpression' && node.type !== 'AssignmentExpression')
    return [node];
  return operators.test(node.operator) ? [node.left, node.right].flatMap((side) => termsOf(side, operators)) : [];
}

/** Notes what a node shows of the variables that loops count with. */
function noteCounters(node: Node, bindings: Scopes['bindings']): void {
  const termsIn = (part: Node, operators: RegExp): Binding[] =>
    termsOf(part, operators).flatMap((term) => bindings.get(term) ?? []);
  if (node.type === 'ForStatement' || node.type === 'WhileStatement' || node.type === 'DoWhileStatement') {
    for (const binding of node.test ? termsIn(node.test, /^([-+<>]=?|[=!]==?|&&|\|\|)$/) : []) binding.endsLoop = true;
  } else if (node.type === 'UpdateExpression') {
    const binding = bindings.get(node.argument);
    if (binding !== undefined) binding.isStepped = binding.endsLoop = true;
  } else if (node.type === 'AssignmentExpression') {
    const binding = bindings.get(node.left);
    if (binding === undefined) return;
    binding.isStepped ||= /^[-+]=$/.test(node.operator) || termsIn(node.right, /^[-+]$/).includes(binding);
  }
}

/** Notes the `part` of the names that these statements declare in a scope. */
function markPart(part: Node, statements: Node[], { names }: Scope): void {
  const declared = statements.flatMap((node) => {
    if (node.type === 'VariableDeclaration') return node.declarations.flatMap(({ id }) => identifiersOf(id));
    return node.type === 'FunctionDeclaration' && node.id ? [node.id] : [];
  });
  for (const binding of declared.flatMap(({ name }) => names.get(name) ?? [])) binding.part = part;
}

/** Refuses the two uses in which a name is not the one C variable that it seems to be. */
function checkUse(binding: Binding, use: Node, owner: FunctionNode): void {
  const { name, part } = binding;
  if (part === undefined) return;
  const isInPart = use.start >= part.start && use.end <= part.end;
  if (part.type === 'SwitchCase' && !isInPart) {
    throw new Unsupported(
      `${name} is declared in another case, which may not have run; declare it before the switch`,
      use,
    );
  }
  // JavaScript gives each round a copy of the variable, and such a function keeps the first.
  if (part.type !== 'SwitchCase' && isInPart && binding.reassigned && owner !== binding.owner) {
    throw new Unsupported(`a function in the head of a loop cannot use ${name}; declare the function in the body`, use);
  }
}

/** Adds the names of a function to `scopes`. `listed` holds the values of its `uses`, by their spelling. */
export function resolveScopes(root: FunctionNode, listed: ReadonlyMap<string, Value>, scopes: Scopes): void {
  const { bindings, hoisted, outside } = scopes;
  const uses: Parameters<typeof checkUse>[] = [];

  function declare(scope: Scope, name: string, kind: Binding['kind'], definition?: FunctionNode): Binding {
    const facts = {
      used: false,
      reassigned: false,
      reassignedByHelper: false,
      assignedAt: [],
      isStepped: false,
      endsLoop: false,
    };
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
    if (scope === null) return undefined;
    const binding = scope.names.get(node.name) ?? resolve(node, scope.outer);
    if (binding !== undefined) bindings.set(node, binding);
    return binding;
  }

  /** Resolves a path such as `a.b.c`, of which `uses` may list any beginning. */
  function resolvePath(whole: Node, path: string[], scope: Scope): void {
    const parts = [whole];
    while (parts[0].type === 'MemberExpression') parts.unshift(parts[0].object);
    const binding = resolve(parts[0] as acorn.Identifier, scope);
    if (binding !== undefined) {
      binding.used = true;
      return void uses.push([binding, whole, scope.owner]);
    }
    for (let count = path.length; count > 0; count--) {
      const value = listed.get(path.slice(0, count).join('.'));
      if (value !== undefined) return void outside.set(parts[count - 1], value);
    }
    if (!GLOBALS.has(path[0])) throw new UnlistedName(whole);
  }

  function noteAssignment(target: Node, scope: Scope): void {
    for (const identifier of identifiersOf(target)) {
      const binding = bindings.get(identifier);
      if (binding === undefined || binding.kind === 'const' || binding.kind === 'function') {
        throw new Unsupported(`${identifier.name} cannot be assigned; declare a variable with let`, identifier);
      }
      binding.reassigned = true;
      binding.assignedAt.push(identifier.start);
      binding.reassignedByHelper ||= binding.owner !== scope.owner;
    }
  }

  function visit(node: Node, scope: Scope): void {
    const refusal = REFUSED[node.type];
    if (refusal !== undefined) throw new Unsupported(refusal, node);
    if (isFunction(node)) return visitFunction(node, scope);
    const path = pathOf(node);
    if (path !== undefined) return resolvePath(node, path, scope);
    let inner = scope;
    let children = childrenOf(node);
    switch (node.type) {
      case 'VariableDeclarator':
        if (node.id.type !== 'Identifier') break;
        resolve(node.id, scope);
        children = node.init ? [node.init] : [];
        break;
      case 'ThrowStatement':
        if (messageThrownBy(node) === undefined) throw new Unsupported(NO_EXCEPTIONS, node);
        return;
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
        if (node.type === 'ForStatement' && node.init) markPart(node.init, [node.init], inner);
        break;
      case 'SwitchStatement':
        visit(node.discriminant, scope);
        children = node.cases;
        inner = enter(
          scope,
          node.cases.flatMap(({ consequent }) => consequent),
        );
        for (const each of node.cases) markPart(each, each.consequent, inner);
        break;
    }
    for (const child of children) visit(child, inner);
    if (node.type === 'AssignmentExpression') noteAssignment(node.left, scope);
    if (node.type === 'UpdateExpression') noteAssignment(node.argument, scope);
    if (node.type === 'VariableDeclarator') {
      for (const identifier of identifiersOf(node.id)) bindings.get(identifier)?.assignedAt.push(identifier.start);
    }
    noteCounters(node, bindings);
  }

  visitFunction(root, null);
  for (const use of uses) checkUse(...use);
}
