// Parsing a function's source, and finding the way around its tree.
import type * as acorn from 'acorn';
import { OffloadError } from '../../core/errors';
import { LimitedParser, nested } from './nesting';

/** Any node of a function's syntax tree. */
export type Node = acorn.AnyNode;
/** A function of any syntax. */
export type FunctionNode = acorn.FunctionDeclaration | acorn.FunctionExpression | acorn.ArrowFunctionExpression;

/** Something that a kernel cannot do. The message says what to do instead. */
export class Unsupported extends Error {
  constructor(
    message: string,
    public node?: Node,
  ) {
    super(message);
  }
}

/** Runs `work`, and blames `node` for whatever it finds unsupported without saying where. */
export function blaming<Result>(node: Node, work: () => Result): Result {
  try {
    return nested(work);
  } catch (error) {
    if (error instanceof Unsupported) error.node ??= node;
    throw error;
  }
}

/** A function, its tree, and the text that the tree's positions refer to. */
export interface Source {
  readonly fn: object;
  readonly text: string;
  /** Where the function's own text begins in `text`. */
  readonly offset: number;
  readonly root: FunctionNode;
}

/** The function that a node was parsed from. */
export function sourceOf(node: Node): Source {
  return node.loc?.source as unknown as Source;
}

/** True for a node, as against the other fields of one. */
export function isNode(value: unknown): value is Node {
  return typeof value === 'object' && value !== null && typeof (value as Node).type === 'string';
}

/** True for a function of any syntax. */
export function isFunction(node: Node): node is FunctionNode {
  return (
    node.type === 'ArrowFunctionExpression' || node.type === 'FunctionExpression' || node.type === 'FunctionDeclaration'
  );
}

/** The nodes directly below this one, in the order of the source. */
export function childrenOf(node: Node): Node[] {
  const children: Node[] = [];
  for (const field of Object.values(node) as unknown[]) {
    if (isNode(field)) children.push(field);
    else if (Array.isArray(field)) for (const item of field) if (isNode(item)) children.push(item);
  }
  return children.sort((first, second) => first.start - second.start);
}

/** The text of a string written in quotes or backticks, which a minifier exchanges freely. */
export function stringOf(node: Node | undefined): string | undefined {
  if (node?.type === 'Literal' && typeof node.value === 'string') return node.value;
  if (node?.type === 'TemplateLiteral' && node.expressions.length === 0)
    return node.quasis[0].value.cooked ?? undefined;
  return undefined;
}

/** The name in `a.name`, `a['name']` or `{ name: b }`. It is undefined for an index. */
export function keyOf(key: Node, computed: boolean): string | undefined {
  return !computed && key.type === 'Identifier' ? key.name : stringOf(key);
}

/** The parser reads a chain such as `a.b.c` in a loop, but its tree is as deep as it is long. */
function checkNesting(node: Node): void {
  nested(() => childrenOf(node).forEach(checkNesting));
}

/** The names in `a` or `a.b.c`. It is undefined for any other expression. */
export function pathOf(node: Node): string[] | undefined {
  if (node.type === 'Identifier') return [node.name];
  const name = node.type === 'MemberExpression' ? keyOf(node.property, node.computed) : undefined;
  const path = node.type === 'MemberExpression' && name !== undefined ? pathOf(node.object) : undefined;
  return path && [...path, name as string];
}

/** Parses a function's own text. It is null for a class, and for a native or bound function. */
export function parseFunction(fn: object): Source | null {
  // A method's text, `name(a) { ... }`, is an expression only inside an object.
  for (const [open, close] of [
    ['(', ')'],
    ['({', '})'],
  ]) {
    const text = open + Function.prototype.toString.call(fn) + close;
    const source = { fn, text, offset: open.length };
    let program: acorn.Program;
    try {
      program = LimitedParser.parse(text, {
        ecmaVersion: 'latest',
        allowImportExportEverywhere: true,
        checkPrivateFields: false,
        locations: true,
        // acorn puts this into each node's location without looking at it.
        sourceFile: source as unknown as string,
      });
    } catch (error) {
      if (error instanceof OffloadError) throw error;
      continue;
    }
    const { expression } = program.body[0] as acorn.ExpressionStatement;
    const root =
      expression.type === 'ObjectExpression' ? (expression.properties[0] as acorn.Property).value : expression;
    checkNesting(root);
    return isFunction(root) ? Object.assign(source, { root }) : null;
  }
  return null;
}
