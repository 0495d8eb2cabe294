// Takes out of a function what build tools put into it, where the tool's own name for its helper shows that it did.
// What a minifier has renamed cannot be told from the user's code, and is refused like any name that is not listed.
import { identifiersOf } from './scopes';
import { childrenOf, isFunction, isNode, type Node, sourceOf, stringOf } from './syntax';

/** Whether an identifier is a tool's helper of this name, and not something that the user declares or lists. */
function isHelper(node: Node, name: RegExp, declared: Set<string>): boolean {
  return node.type === 'Identifier' && name.test(node.name) && !declared.has(node.name);
}

/** `cov_1a2b().s[3]++` or `cov_1a2b().b[0][1]++`, which istanbul plants for jest, nyc and vitest. */
function isCounter(node: Node, declared: Set<string>): boolean {
  if (node.type !== 'UpdateExpression' || node.operator !== '++') return false;
  let table: Node = node.argument;
  while (table.type === 'MemberExpression' && table.computed) table = table.object;
  if (table.type !== 'MemberExpression' || table.property.type !== 'Identifier') return false;
  const { object, property } = table;
  const owner = object.type === 'CallExpression' && object.arguments.length === 0 ? object.callee : object;
  return ['s', 'f', 'b'].includes(property.name) && isHelper(owner, /^cov_\w+$/, declared);
}

/** The first argument of a call that looks like `__name(fn, "name")`, which esbuild writes under tsx and `keepNames`. */
function namedIn(node: Node): Node | undefined {
  if (node.type !== 'CallExpression' || node.arguments.length !== 2) return undefined;
  const [subject, name] = node.arguments;
  return stringOf(name) !== undefined && (isFunction(subject) || subject.type === 'Identifier') ? subject : undefined;
}

/** What tools write for an old target: `var`, `void 0`, `arguments`, and calls of helpers such as `__assign`. */
const OLD_CODE = /\b(var|void 0|arguments)\b|\b(?!__name)_\w+\(/;

/** The setting to change, if a build tool may have written a node that is refused. `parent` is the node around it. */
export function adviceOnTooling(node: Node, parent: Node | undefined): string | undefined {
  if (parent?.type === 'CallExpression' && parent.callee === node && namedIn(parent) !== undefined) {
    return 'If a minifier wrote this call to keep the name of a function, turn off its keepNames or its minifyIdentifiers';
  }
  if (!OLD_CODE.test(sourceOf(node).text)) return undefined;
  return "If a build tool wrote this, set its target to ES2018 or later (Babel's targets, swc's jsc.target)";
}

/** Undoes what the tools did to the tree, in place. A name that is `listed` in `uses` is the user's own. */
export function removeTooling(root: Node, listed: ReadonlyMap<string, unknown>): void {
  const declared = new Set(listed.keys());
  const collect = (node: Node): void => {
    const id = node.type === 'VariableDeclarator' || node.type === 'FunctionDeclaration' ? node.id : null;
    if (id?.type === 'Identifier') declared.add(id.name);
    if (isFunction(node)) for (const { name } of node.params.flatMap(identifiersOf)) declared.add(name);
    childrenOf(node).forEach(collect);
  };
  collect(root);

  const clean = (node: Node): Node => {
    const fields = node as unknown as Record<string, unknown>;
    for (const [key, child] of Object.entries(fields)) {
      if (isNode(child)) fields[key] = clean(child);
      else if (Array.isArray(child))
        fields[key] = (child as unknown[]).map((item) => (isNode(item) ? clean(item) : item));
    }
    if (node.type === 'SequenceExpression') {
      const kept = node.expressions.filter((expression) => !isCounter(expression, declared));
      if (kept.length <= 1) return kept[0] ?? node.expressions[0];
      node.expressions = kept;
    }
    if (node.type === 'ExpressionStatement' && isCounter(node.expression, declared)) {
      return { type: 'EmptyStatement', start: node.start, end: node.end, loc: node.loc };
    }
    const keepsName = node.type === 'CallExpression' && isHelper(node.callee, /^__name\d*$/, declared);
    return (keepsName ? namedIn(node) : undefined) ?? node;
  };
  clean(root);
}

/** What tsc, esbuild and vitest call a module, where they turn an imported `name` into `module.name`. */
const MODULE = String.raw`(?:exports|[a-z][\w$]*_\d+|import_[\w$]+|__vi(?:te_ssr)?_import_\d+__)`;

/** A path such as `lib_1.lerp` as the user most likely wrote it. */
export function withoutModule(path: string[]): string[] {
  return path.length > 1 && new RegExp(`^${MODULE}$`).test(path[0]) ? path.slice(1) : path;
}

const COMMENT = String.raw`(?:/\* (?:istanbul ignore \w+|@__PURE__) \*/\s*)`;
const COUNTER = String.raw`cov_\w+(?:\(\))?\.[sfb](?:\[\d+\])+\+\+`;

/** Source text without the counters and the modules' names, for a message. */
export function withoutTooling(text: string): string {
  let rest = text.replace(new RegExp(String.raw`\s*${COMMENT}+`, 'g'), ' ').replace(new RegExp(`${COUNTER};`, 'g'), '');
  for (let match; (match = new RegExp(String.raw`\(\s*${COUNTER},\s*`).exec(rest)) !== null;) {
    const start = match.index + match[0].length;
    let end = start;
    for (let depth = 0; end < rest.length && (depth > 0 || rest[end] !== ')'); end++) {
      depth += Number(rest[end] === '(') - Number(rest[end] === ')');
    }
    rest = rest.slice(0, match.index) + rest.slice(start, end) + rest.slice(end + 1);
  }
  return rest
    .replace(new RegExp(String.raw`${COUNTER},\s*`, 'g'), '')
    .replace(new RegExp(String.raw`\(0, ?${MODULE}\.([\w$]+)\)`, 'g'), '$1');
}
