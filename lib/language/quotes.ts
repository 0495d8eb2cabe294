// The user's own words, for refusals and for the checker's reports.
import { type Code, integerLiteral, stringLiteral } from './code';
import { childrenOf, isFunction, type Node, type Source } from './syntax';
import { withoutTooling } from './tooling';

const LONGEST = 200;

function tidy(text: string): string {
  return withoutTooling(text)
    .replace(/\s+/g, ' ')
    .replace(/([([]) | ([)\];,])/g, '$1$2')
    .trim();
}

function isStatement(node: Node): boolean {
  return node.type.endsWith('Statement') || node.type.endsWith('Declaration');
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

/** A node's own text, on one line. */
export function textOf(source: Source, node: Node): string {
  const text = tidy(source.text.slice(node.start, node.end));
  return text.length > LONGEST ? `${text.slice(0, LONGEST)}...` : text;
}

/** The statement that a node is part of, on one line. */
export function quote(source: Source, node: Node): string {
  const path: Node[] = [];
  for (let inner: Node | undefined = source.root; inner !== undefined;) {
    path.push(inner);
    inner =
      inner === node ? undefined : childrenOf(inner).find(({ start, end }) => start <= node.start && node.end <= end);
  }
  const depth = path.findLastIndex(
    (outer, index) =>
      index === 0 ||
      outer.type === 'SwitchCase' ||
      (isStatement(outer) && !(outer.type === 'VariableDeclaration' && path[index - 1].type.startsWith('For'))),
  );
  const whole = tidy(source.text.slice(...headOf(path[depth])));
  if (whole.length <= LONGEST) return whole;
  // A minifier joins many statements into one, so the largest part that fits stands in for it.
  const part = path.slice(depth + 1).find(({ start, end }) => tidy(source.text.slice(start, end)).length <= LONGEST);
  return textOf(source, part ?? node);
}

/** Every pass of a translation asks again, and quoting walks the tree. */
const positions = new WeakMap<Node, [file: Code, line: Code]>();

/** Where a failure on the device is reported: the statement in place of a file's name, and its line in the function. */
export function positionOf(source: Source, node: Node): [file: Code, line: Code] {
  if (!positions.has(node)) {
    const line = source.text.slice(0, node.start).split('\n').length;
    positions.set(node, [stringLiteral(`\`${quote(source, node)}\``), integerLiteral(line)]);
  }
  return positions.get(node) as [Code, Code];
}
