// Parsing a function's source, and finding the way around its tree.
import type * as acorn from 'acorn';
import { OffloadError } from '../core/errors';
import { LimitedParser, nested } from './nesting';

export type Node = acorn.AnyNode;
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

/** A function's tree, and the text that its positions refer to. */
export interface Source {
  readonly text: string;
  readonly root: FunctionNode;
}

export function isNode(value: unknown): value is Node {
  return typeof value === 'object' && value !== null && typeof (value as Node).type === 'string';
}

export function isFunction(node: Node): node is FunctionNode {
  return (
    node.type === 'ArrowFunctionExpression' || node.type === 'FunctionExpression' || node.type === 'FunctionDeclaration'
  );
}

/** The nodes directly below this one, in the order of the source. */
export function childrenOf(node: Node): Node[] {
  return (Object.values(node) as unknown[])
    .flat()
    .filter(isNode)
    .sort((first, second) => first.start - second.start);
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

/** Parses what `Function.prototype.toString` gives. It is null for a class, and for a native or bound function. */
export function parseFunction(functionText: string): Source | null {
  // A method's text, `name(a) { ... }`, is an expression only inside an object.
  for (const text of [`(${functionText})`, `({${functionText}})`]) {
    let program: acorn.Program;
    try {
      program = LimitedParser.parse(text, {
        ecmaVersion: 'latest',
        allowImportExportEverywhere: true,
        checkPrivateFields: false,
      });
    } catch (error) {
      if (error instanceof OffloadError) throw error;
      continue;
    }
    const { expression } = program.body[0] as acorn.ExpressionStatement;
    const root =
      expression.type === 'ObjectExpression' ? (expression.properties[0] as acorn.Property).value : expression;
    checkNesting(root);
    return isFunction(root) ? { text, root } : null;
  }
  return null;
}
