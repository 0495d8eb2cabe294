// The user's own words, for refusals and for the checker's reports.
import { stringLiteral } from './code';
import type { Locator } from './locator';
import { childrenOf, isFunction, type Node, pathOf, sourceOf } from './syntax';
import { withoutModule, withoutTooling } from './tooling';

const LONGEST = 200;
/** Text that is longer than this will not fit even without its indentation and coverage counters. */
const LONGEST_WITH_TOOLING = 20 * LONGEST;

function tidy(text: string): string {
  return withoutTooling(text)
    .replace(/\s+/g, ' ')
    .replace(/([([]) | ([)\];,])/g, '$1$2')
    .trim();
}

function isStatement(node: Node): boolean {
  return node.type.endsWith('Statement') || node.type.endsWith('Declaration');
}

/** True for a statement, but not for the declaration in the head of a loop. */
function isQuotedWhole(node: Node, parent: Node): boolean {
  if (node.type === 'VariableDeclaration') return !parent.type.startsWith('For');
  return node.type === 'SwitchCase' || isStatement(node);
}

/** Where the part of a statement that holds no other statement begins and ends. */
function headOf(node: Node): [number, number] {
  if (node.type === 'DoWhileStatement') return [node.body.end, node.end];
  if (node.type === 'IfStatement') return [node.start, node.consequent.start];
  if (node.type === 'SwitchStatement') return [node.start, node.cases[0]?.start ?? node.end];
  if (node.type === 'SwitchCase') return [node.start, node.consequent[0]?.start ?? node.end];
  if (node.type.startsWith('For') || node.type === 'WhileStatement' || isFunction(node)) {
    const { body } = node as { body: Node };
    if (isStatement(body)) return [node.start, body.start];
  }
  return [node.start, node.end];
}

/** Quotes the nodes of one translation. With a locator it also names the user's files, and follows source maps. */
export class Quotes {
  private readonly parents = new Map<Node, Node>();
  private readonly statements = new Map<Node, string>();

  constructor(private readonly locator?: Locator) {}

  /** A node's own text, on one line. */
  textOf(node: Node): string {
    const path = pathOf(node);
    const text = path
      ? [this.nameOf(node), ...withoutModule(path).slice(1)].join('.')
      : tidy(sourceOf(node).text.slice(node.start, node.end));
    return text.length > LONGEST ? `${text.slice(0, LONGEST)}...` : text;
  }

  /** The first name of a path such as `a.b`, as the user spelled it. */
  nameOf(node: Node): string {
    return this.locator?.originOf(node)?.name ?? withoutModule(pathOf(node) as string[])[0];
  }

  /** The statement that a node is part of, on one line. Where a source map leads to it, it is the user's own line. */
  statementOf(node: Node): string {
    if (!this.statements.has(node)) this.statements.set(node, this.findStatement(node));
    return this.statements.get(node) as string;
  }

  private findStatement(node: Node): string {
    const original = this.locator?.originOf(node)?.text?.trim();
    if (original && original.length <= LONGEST) return original;
    const { text } = sourceOf(node);
    const path = [node];
    for (let outer; (outer = this.parentOf(path[0])) !== undefined && !isQuotedWhole(path[0], outer);)
      path.unshift(outer);
    const tidied = ([start, end]: [number, number]): string | undefined => {
      const part = end - start > LONGEST_WITH_TOOLING ? undefined : tidy(text.slice(start, end));
      return part !== undefined && part.length <= LONGEST ? part : undefined;
    };
    // A minifier joins many statements into one, so the largest part that fits stands in for it.
    const ranges = path.map((part, depth): [number, number] => (depth === 0 ? headOf(part) : [part.start, part.end]));
    return ranges.reduce<string | undefined>((found, range) => found ?? tidied(range), undefined) ?? this.textOf(node);
  }

  /** `file:line`, or undefined where they are not known. */
  fileAndLineOf(node: Node): string | undefined {
    const origin = this.locator?.originOf(node);
    return origin && `${origin.file}:${origin.line}`;
  }

  /** The statement, with its file and line if they are known. */
  placeOf(node: Node): string {
    const place = this.fileAndLineOf(node);
    return `\`${this.statementOf(node)}\`${place === undefined ? '' : ` in ${place}`}`;
  }

  /** Makes C's debug information say `placeOf`. Without a file, the line counts within the function. */
  lineDirectiveOf(node: Node): string {
    const origin = this.locator?.originOf(node);
    const file = `\`${this.statementOf(node)}\`${origin ? ` in ${origin.file}` : ''}`;
    return `#line ${origin?.line ?? node.loc?.start.line ?? 1} ${stringLiteral(file).text}`;
  }

  /** The node directly around one. */
  parentOf(node: Node): Node | undefined {
    const index = (parent: Node): void => {
      for (const child of childrenOf(parent)) {
        this.parents.set(child, parent);
        index(child);
      }
    };
    const { root } = sourceOf(node);
    if (!this.parents.has(root.body)) index(root);
    return this.parents.get(node);
  }
}
