// The order in which expressions are evaluated. C leaves the order of operands open, so every side effect becomes a
// statement of its own, and what JavaScript would have evaluated before it is first put into a temporary.
import { branch, select } from './branches';
import type { Frame } from './frame';
import { asStep } from './inference';
import type { Test } from './paths';
import { blaming, type Node, Unsupported } from './syntax';
import { booleanConstant, booleanValue, not, toBoolean, type Value } from './values';
import { hold } from './variables';

const NO_NULLS = 'nothing in a kernel is null, so it has no ?? operator; compare the index with length first';

/** Returns a function that runs `work` as of now, for statements that will be placed before those translated next. */
export function asOfNow(frame: Frame): <Result>(work: () => Result) => Result {
  const { path, translation } = frame;
  const { clock } = translation;
  return (work) => {
    const later = [frame.path, translation.clock] as const;
    [frame.path, translation.clock] = [path, clock];
    const result = work();
    [frame.path, translation.clock] = later;
    return result;
  };
}

/** Evaluates these from left to right. */
export function operands(frame: Frame, nodes: Node[]): Value[] {
  let values: Value[] = [];
  for (const node of nodes) {
    const earlier = asOfNow(frame);
    const { lines, result } = frame.divert(() => expression(frame, node));
    if (lines.length > 0)
      values = earlier(() => values.map((value, index) => hold(frame, nodes[index], 'operand', value)));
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
export function condition(frame: Frame, node: Node): Test {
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
  const discarding = (part: Node) => (): void => discard(frame, part);
  blaming(node, () => {
    if (node.type === 'SequenceExpression') {
      for (const part of node.expressions) discard(frame, part);
    } else if (node.type === 'LogicalExpression' && node.operator !== '??') {
      const test = condition(frame, node.left);
      branch(frame, node.operator === '&&' ? test : not(test), discarding(node.right));
    } else if (node.type === 'ConditionalExpression') {
      branch(frame, condition(frame, node.test), discarding(node.consequent), discarding(node.alternate));
    } else asStep(frame, node, () => frame.translation.translateExpression(frame, node, false));
  });
}
