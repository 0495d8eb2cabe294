// The order in which expressions are evaluated. C leaves the order of operands open, so every side effect becomes a
// statement of its own, and what JavaScript would have evaluated before it is first put into a temporary.
import { emitIf, select } from './branches';
import type { Code } from './code';
import type { Frame } from './frame';
import { asStep } from './inference';
import { blaming, type Node, Unsupported } from './syntax';
import { booleanConstant, booleanValue, not, toBoolean, type Value } from './values';
import { hold } from './variables';

const NO_NULLS = 'nothing in a kernel is null, so it has no ?? operator; compare the index with length first';

/** Evaluates these from left to right. */
export function operands(frame: Frame, nodes: Node[]): Value[] {
  let values: Value[] = [];
  for (const node of nodes) {
    const { lines, result } = frame.divert(() => expression(frame, node));
    if (lines.length > 0) values = values.map((value, index) => hold(frame, nodes[index], 'operand', value));
    frame.emit(lines);
    values.push(result);
  }
  return values;
}

/** `left && right()` or `left || right()`, which give one of their operands. */
export function logical(frame: Frame, node: Node, left: Value, operator: string, right: () => Value): Value {
  if (operator === '??') throw new Unsupported(NO_NULLS);
  const tested = left.type.kind === 'boolean' ? left : hold(frame, node, 'tested', left);
  const kept = (): Value => (left.type.kind === 'boolean' ? booleanConstant(operator === '||') : tested);
  const [consequent, alternate] = operator === '&&' ? [right, kept] : [kept, right];
  return select(frame, node, toBoolean(tested), consequent, alternate);
}

/** Emits an expression's side effects, and returns its value. */
export function expression(frame: Frame, node: Node): Value {
  return blaming(node, () => frame.translation.translateExpression(frame, node, true));
}

/** The same for an expression whose truth alone matters, so that its operands may be of different types. */
export function condition(frame: Frame, node: Node): Code {
  const truthOf = (operand: Node) => (): Value => {
    const code = condition(frame, operand);
    return booleanValue(() => code);
  };
  return blaming(node, () => {
    switch (node.type) {
      case 'LogicalExpression':
        return logical(frame, node, truthOf(node.left)(), node.operator, truthOf(node.right)).code();
      case 'ConditionalExpression':
        return select(
          frame,
          node,
          condition(frame, node.test),
          truthOf(node.consequent),
          truthOf(node.alternate),
        ).code();
      case 'SequenceExpression':
        for (const earlier of node.expressions.slice(0, -1)) discard(frame, earlier);
        return condition(frame, node.expressions.at(-1) as Node);
      default:
        return toBoolean(expression(frame, node));
    }
  });
}

/** Emits only the side effects. A minifier writes most statements as such expressions. */
export function discard(frame: Frame, node: Node): void {
  const linesOf = (branch: Node): string[] => frame.divert(() => discard(frame, branch)).lines;
  blaming(node, () => {
    if (node.type === 'SequenceExpression') {
      for (const part of node.expressions) discard(frame, part);
    } else if (node.type === 'LogicalExpression' && node.operator !== '??') {
      const test = condition(frame, node.left);
      emitIf(frame, node.operator === '&&' ? test : not(test), linesOf(node.right));
    } else if (node.type === 'ConditionalExpression') {
      emitIf(frame, condition(frame, node.test), linesOf(node.consequent), linesOf(node.alternate));
    } else asStep(frame, node, () => frame.translation.translateExpression(frame, node, false));
  });
}
