// Finds where undefined can arise: variables read before they are assigned, and functions that run off their end.
import { nested } from './nesting';
import { type Binding, identifiersOf, type Scopes } from './scopes';
import { childrenOf, type FunctionNode, isFunction, type Node } from './syntax';

/** The variables that may be read while undefined, and the functions that may end without a `return`. */
export interface Flow {
  readonly maybeUnassigned: Set<Binding>;
  readonly reachesEnd: Set<FunctionNode>;
}

/** The variables that are assigned on every way to a point, with one bit for each. It is null where no way leads. */
type Assigned = bigint | null;

interface Exit {
  readonly node: Node;
  readonly labels: string[];
  broken: Assigned;
  continued: Assigned;
}

function meet(first: Assigned, second: Assigned): Assigned {
  if (first === null || second === null) return first ?? second;
  return first & second;
}

/** True for `for`, `while` and `do`. */
export function isLoop(node: Node): boolean {
  return node.type === 'ForStatement' || node.type === 'WhileStatement' || node.type === 'DoWhileStatement';
}

/** The statement beneath a run of labels, and their names. */
export function unlabelled(node: Node): { body: Node; labels: string[] } {
  const labels: string[] = [];
  let body = node;
  for (; body.type === 'LabeledStatement'; body = body.body) labels.push(body.label.name);
  return { body, labels };
}

/** The statement that a `break` or a `continue` refers to, among those around it. */
export function targetOf<Target extends { node: Node; labels: string[] }>(
  jump: Extract<Node, { type: 'BreakStatement' | 'ContinueStatement' }>,
  targets: readonly Target[],
): Target {
  return targets.findLast(({ node, labels }) => {
    if (jump.label) return labels.includes(jump.label.name);
    return isLoop(node) || (jump.type === 'BreakStatement' && node.type === 'SwitchStatement');
  }) as Target;
}

/** The expressions within a pattern: its default values, and the elements that it assigns. */
function readsIn(pattern: Node): Node[] {
  if (pattern.type === 'MemberExpression') return [pattern];
  if (pattern.type === 'AssignmentPattern') return [...readsIn(pattern.left), pattern.right];
  return pattern.type === 'Property' ? readsIn(pattern.value) : childrenOf(pattern).flatMap(readsIn);
}

function isAlwaysTrue(test: Node | null | undefined): boolean {
  if (test?.type === 'UnaryExpression' && test.operator === '!') {
    return test.argument.type === 'Literal' && !test.argument.value;
  }
  return !test || (test.type === 'Literal' && Boolean(test.value));
}

/** Adds to `flow` what holds of a function and of those inside it. */
export function analyzeFlow(root: FunctionNode, { bindings }: Scopes, flow: Flow): void {
  const bits = new Map<Binding, bigint>();
  const summaries = new Map<FunctionNode, Set<Binding>>();
  const startsEmpty = new Set<Binding>();

  function bitOf(binding: Binding): bigint {
    if (!bits.has(binding)) bits.set(binding, BigInt(bits.size));
    return 1n << (bits.get(binding) as bigint);
  }

  /** False for a variable that has a value from its declaration on, and so needs no bit. */
  const mayStartEmpty = (binding: Binding): boolean => binding.kind === 'var' || binding.kind === 'let';

  /** The variables of outer functions that this one reads without having assigned them. */
  function needsOf(owner: FunctionNode): Set<Binding> {
    const known = summaries.get(owner);
    if (known !== undefined) return known;
    const needs = new Set<Binding>();
    summaries.set(owner, needs);
    const exits: Exit[] = [];

    function read(binding: Binding, state: Assigned): void {
      if (binding.definition !== undefined) for (const need of [...needsOf(binding.definition)]) read(need, state);
      else if (state === null || !mayStartEmpty(binding) || (state & bitOf(binding)) !== 0n) return;
      else if (binding.owner !== owner) needs.add(binding);
      else if (binding.kind === 'var' || startsEmpty.has(binding)) flow.maybeUnassigned.add(binding);
    }

    function assign(target: Node, state: Assigned): Assigned {
      for (const part of readsIn(target)) visit(part, state);
      const assigned = identifiersOf(target).map((identifier) => bindings.get(identifier) as Binding);
      return state === null ? null : assigned.filter(mayStartEmpty).reduce((all, each) => all | bitOf(each), state);
    }

    function breakable(node: Node, before: Assigned, labels: string[]): Assigned {
      const exit: Exit = { node, labels, broken: null, continued: null };
      exits.push(exit);
      let after: Assigned;
      if (node.type === 'ForStatement' || node.type === 'WhileStatement') {
        const tested = visit(node.test, node.type === 'ForStatement' ? visit(node.init, before) : before);
        const repeated = meet(visit(node.body, tested), exit.continued);
        if (node.type === 'ForStatement') visit(node.update, repeated);
        after = isAlwaysTrue(node.test) ? null : tested;
      } else if (node.type === 'DoWhileStatement') {
        const tested = visit(node.test, meet(visit(node.body, before), exit.continued));
        after = isAlwaysTrue(node.test) ? null : tested;
      } else if (node.type === 'SwitchStatement') {
        const chosen = visit(node.discriminant, before);
        after = null;
        for (const { test, consequent } of node.cases) {
          after = consequent.reduce((state, next) => visit(next, state), meet(after, visit(test, chosen)));
        }
        if (node.cases.every(({ test }) => test)) after = meet(after, chosen);
      } else {
        after = visit(node, before);
      }
      exits.pop();
      return meet(after, exit.broken);
    }

    function visit(node: Node | null | undefined, state: Assigned): Assigned {
      return !node || node.type === 'FunctionDeclaration' ? state : nested(() => assignedAfter(node, state));
    }

    /** After an operator that may leave out its right side. */
    function afterEither({ left, right }: { left: Node; right: Node }, state: Assigned): Assigned {
      const tested = visit(left, state);
      return meet(tested, visit(right, tested));
    }

    function assignedAfter(node: Node, state: Assigned): Assigned {
      if (isFunction(node)) {
        for (const need of [...needsOf(node)]) read(need, state);
        return state;
      }
      if (isLoop(node) || node.type === 'SwitchStatement') return breakable(node, state, []);
      switch (node.type) {
        case 'Identifier': {
          const binding = bindings.get(node);
          if (binding !== undefined) read(binding, state);
          return state;
        }
        case 'VariableDeclarator': {
          if (node.init) return assign(node.id, visit(node.init, state));
          const binding = bindings.get(node.id) as Binding;
          if (binding.kind === 'let') startsEmpty.add(binding);
          return state;
        }
        case 'AssignmentExpression':
          if (node.operator === '||=' || node.operator === '&&=') return afterEither(node, state);
          if (node.left.type === 'MemberExpression') break;
          return assign(node.left, visit(node.right, node.operator === '=' ? state : visit(node.left, state)));
        case 'LogicalExpression':
          return afterEither(node, state);
        case 'IfStatement':
        case 'ConditionalExpression': {
          const tested = visit(node.test, state);
          return meet(visit(node.consequent, tested), visit(node.alternate, tested));
        }
        case 'LabeledStatement': {
          const { body, labels } = unlabelled(node);
          return breakable(body, state, labels);
        }
        case 'BreakStatement':
        case 'ContinueStatement': {
          const exit = targetOf(node, exits);
          const way = node.type === 'BreakStatement' ? 'broken' : 'continued';
          exit[way] = meet(exit[way], state);
          return null;
        }
        case 'ThrowStatement':
        case 'ReturnStatement':
          visit(node.argument, state);
          return null;
      }
      return childrenOf(node).reduce((before, child) => visit(child, before), state);
    }

    for (const parameter of owner.params) visit(parameter, 0n);
    const end = visit(owner.body, 0n);
    if (end !== null && owner.body.type === 'BlockStatement') flow.reachesEnd.add(owner);
    return needs;
  }

  needsOf(root);
}
