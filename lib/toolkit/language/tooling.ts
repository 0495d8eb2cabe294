// Takes out of a function what build tools put into it. Minifiers rename their helpers, so these go by shape.
import { childrenOf, type FunctionNode, isFunction, isNode, type Node, stringOf } from './syntax';

/** `cov_1a2b().s[3]++` or `cov_1a2b().b[0][1]++`, which istanbul plants for jest, nyc and vitest. */
function isCounter(node: Node, declared: Set<string>): boolean {
  if (node.type !== 'UpdateExpression' || node.operator !== '++') return false;
  let table: Node = node.argument;
  while (table.type === 'MemberExpression' && table.computed) table = table.object;
  if (table.type !== 'MemberExpression' || table.property.type !== 'Identifier') return false;
  if (!['s', 'f', 'b'].includes(table.property.name)) return false;
  const { object } = table;
  if (object.type === 'Identifier') return object.name.startsWith('cov_') && !declared.has(object.name);
  if (object.type !== 'CallExpression' || object.arguments.length > 0) return false;
  return object.callee.type === 'Identifier' && !declared.has(object.callee.name);
}

const NAME_HELPER = /^__name\d*$/;

/** The function in `__name(fn, "name")`, which esbuild writes under tsx and `keepNames`. */
function namedFunction(
  node: Node,
  declared: Set<string>,
  functions: Set<string>,
  mayBeRenamed: boolean,
): Node | undefined {
  if (node.type !== 'CallExpression' || node.callee.type !== 'Identifier' || declared.has(node.callee.name)) return;
  const [subject, name] = node.arguments;
  if (node.arguments.length !== 2 || !/^[\p{ID_Continue}$]+$/u.test(stringOf(name) ?? '')) return;
  // A minifier leaves a short name in place of __name, and no space after the comma.
  const isMinified = mayBeRenamed && node.callee.name.length <= 3 && name.start === subject.end + 1;
  if (!isMinified && !NAME_HELPER.test(node.callee.name)) return;
  return isFunction(subject) || (subject.type === 'Identifier' && functions.has(subject.name)) ? subject : undefined;
}

/** Turns `if (a === void 0) { a = 1; }`, which tsc writes for ES5, back into the parameter `a = 1`. */
function restoreDefaults({ params, body }: FunctionNode): void {
  if (body.type !== 'BlockStatement') return;
  const isPresent = (node: Node): boolean => node.type !== 'EmptyStatement';
  for (const statement of body.body.filter(isPresent)) {
    if (statement.type !== 'IfStatement' || statement.consequent.type !== 'BlockStatement') return;
    const { test, start, end, loc } = statement;
    const [only, ...others] = statement.consequent.body.filter(isPresent);
    if (test.type !== 'BinaryExpression' || test.operator !== '===' || others.length > 0) return;
    if (test.right.type !== 'UnaryExpression' || test.right.operator !== 'void') return;
    if (only?.type !== 'ExpressionStatement' || only.expression.type !== 'AssignmentExpression') return;
    const { left, operator, right } = only.expression;
    const isTarget = (node: Node): boolean =>
      node.type === 'Identifier' && left.type === 'Identifier' && node.name === left.name;
    const position = params.findIndex(isTarget);
    const otherwise = statement.alternate?.type === 'BlockStatement' ? statement.alternate.body : [statement.alternate];
    if (position < 0 || operator !== '=' || !isTarget(test.left) || otherwise.some((node) => node && isPresent(node)))
      return;
    params[position] = { type: 'AssignmentPattern', left: params[position], right, start, end, loc };
    body.body.splice(body.body.indexOf(statement), 1);
  }
}

/** Undoes what the tools did to the tree, in place. A name that is `listed` in `uses` is the user's own. */
export function removeTooling(root: Node, listed: ReadonlyMap<string, unknown>): void {
  const declared = new Set(listed.keys());
  const functions = new Set<string>();
  let mayBeRenamed = true;
  const collect = (node: Node): void => {
    if (node.type === 'Identifier' && NAME_HELPER.test(node.name)) mayBeRenamed = false;
    const id = node.type === 'VariableDeclarator' || node.type === 'FunctionDeclaration' ? node.id : null;
    if (id?.type === 'Identifier') declared.add(id.name);
    const value = node.type === 'VariableDeclarator' ? node.init : node;
    if (id?.type === 'Identifier' && value && isFunction(value)) functions.add(id.name);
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
    if (isFunction(node)) restoreDefaults(node);
    if (node.type === 'SequenceExpression') {
      const kept = node.expressions.filter((expression) => !isCounter(expression, declared));
      if (kept.length <= 1) return kept[0] ?? node.expressions[0];
      node.expressions = kept;
    }
    if (node.type === 'ExpressionStatement' && isCounter(node.expression, declared)) {
      return { type: 'EmptyStatement', start: node.start, end: node.end, loc: node.loc };
    }
    return namedFunction(node, declared, functions, mayBeRenamed) ?? node;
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
