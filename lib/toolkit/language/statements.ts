// Statements. Each variable has its own C name, so C's blocks need not follow JavaScript's.
import type * as acorn from 'acorn';
import { isScalar } from '../../core/scalars';
import { bind, variableNamed } from './assignments';
import { emitIf, select } from './branches';
import { type Code, indent, integerLiteral } from './code';
import { condition, discard, expression } from './evaluation';
import { isLoop, targetOf, unlabelled } from './flow';
import type { Frame, JumpTarget, Variable } from './frame';
import { asStep } from './inference';
import { compare } from './operators';
import { nested } from './nesting';
import { type Binding, NO_STRINGS } from './scopes';
import { blaming, type Node, stringOf, Unsupported } from './syntax';
import { lifetimeOf, type Type, UNDEFINED } from './types';
import { constant, isNumber, staticValue, type Value } from './values';
import { declare, grow, hold, resultOf, resultStorageOf, storedIn, UNASSIGNED, variableOf } from './variables';

type Loop = acorn.ForStatement | acorn.WhileStatement | acorn.DoWhileStatement;

function linesOf(frame: Frame, nodes: Node[]): string[] {
  return frame.divert(() => nodes.forEach((node) => statement(frame, node))).lines;
}

function declareEmpty(frame: Frame, variable: Variable): void {
  const readable = frame.translation.flow.maybeUnassigned.has(variable.binding as Binding);
  declare(frame, variable, readable ? UNASSIGNED : undefined);
}

function declarator(frame: Frame, { id, init }: acorn.VariableDeclarator, isVar: boolean): void {
  if (!init) return isVar ? undefined : declareEmpty(frame, variableNamed(frame, id));
  // esbuild copies each function that is declared in a block to a var, which nothing reads.
  if (isVar && frame.translation.scopes.bindings.get(id)?.used === false) return discard(frame, init);
  const text = stringOf(init);
  if (text !== undefined && !isScalar(text)) throw new Unsupported(NO_STRINGS);
  bind(frame, id, expression(frame, init), !isVar);
}

function declarations(frame: Frame, node: acorn.VariableDeclaration): void {
  for (const each of node.declarations) asStep(frame, each, () => declarator(frame, each, node.kind === 'var'));
}

function holdsFunction(type: Type): boolean {
  return type.kind === 'record' ? [...type.members.values()].some(holdsFunction) : type.kind === 'function';
}

function returnValue(frame: Frame, value: Value): void {
  if (holdsFunction(value.type)) throw new Unsupported('a helper cannot return a function; call it in place');
  if (lifetimeOf(value.type) >= frame.outerLifetime) {
    throw new Unsupported(
      'a private array ends with the helper that made it; return a tuple, or make the array in the caller and pass it in',
    );
  }
  const result = resultOf(frame);
  grow(result, value.type);
  const texts = storedIn(frame, result, value).map(({ text }) => text);
  if (texts.length === 0) frame.emit('return;');
  else frame.emit(`return ${result.members ? `(${resultStorageOf(frame)}){${texts.join(', ')}}` : texts[0]};`);
}

function returnStatement(frame: Frame, argument: Node | null | undefined): void {
  const result = (): Value => (argument ? expression(frame, argument) : staticValue(UNDEFINED));
  if (frame.returnsValue) return asStep(frame, argument ?? frame.node, () => returnValue(frame, result()));
  if (argument) discard(frame, argument);
  frame.emit('return;');
}

/** Statements and a last value as one C expression, for the head of a loop. */
function inline(lines: string[], last?: Code): string {
  if (lines.length === 0) return last?.text ?? '';
  if (last === undefined && lines.every((line) => /^[\w*.>[\]-]+ = .*;$/.test(line))) {
    return lines.map((line) => line.slice(0, -1)).join(', ');
  }
  return `({ ${lines.map((line) => line.trim()).join(' ')}${last ? ` ${last.text};` : ''} })`;
}

function loop(frame: Frame, node: Loop, target: JumpTarget): void {
  const test = (): string => {
    const { lines, result } = frame.divert(() => (node.test ? condition(frame, node.test) : undefined));
    return inline(lines, result);
  };
  const body = (): string[] => {
    const lines = linesOf(frame, [node.body]);
    return indent(target.continueLabel === undefined ? lines : [...lines, `${target.continueLabel}:;`]);
  };
  if (node.type === 'DoWhileStatement') return frame.emit('do {', body(), `} while (${test()});`);
  if (node.type === 'WhileStatement') return frame.emit(`while (${test()}) {`, body(), '}');

  const { init, update } = node;
  const { lines: first } = frame.divert(() => {
    if (init?.type === 'VariableDeclaration') declarations(frame, init);
    else if (init) discard(frame, init);
  });
  const [tested, lines] = [test(), body()];
  const step = inline(frame.divert(() => update && discard(frame, update)).lines);
  const [before, start] = first.length === 1 ? [[], first[0]] : [first, ';'];
  frame.emit(before, `for (${start} ${tested}; ${step}) {`, lines, '}');
}

/** What C's switch tests, and the label of each case. A label is null where C's switch can never choose the case. */
function switchLabels(frame: Frame, node: acorn.SwitchStatement): [Code, (Code | null)[]] {
  const subject = hold(frame, node, 'subject', expression(frame, node.discriminant));
  const tests = node.cases.map(({ test }) => test && frame.divert(() => expression(frame, test)));
  const constants = tests.map((test) => {
    const type = test?.lines.length === 0 ? test.result.type : undefined;
    return type?.kind === 'number' && type.bounded ? type.constant : undefined;
  });
  const allConstant = tests.every((test, index) => !test || constants[index] !== undefined);
  if (allConstant && isNumber(subject) && subject.type.bounded && !subject.type.maybeBoolean) {
    const { min, max } = subject.type;
    const reachable = (value: number, index: number): boolean =>
      value >= min && value <= max && constants.indexOf(value) === index;
    const labels = constants.map((value, index) => (value !== undefined && reachable(value, index) ? value : null));
    return [subject.code(), labels.map((value) => (value === null ? null : integerLiteral(value)))];
  }
  // Otherwise the tests run in turn, and C switches on the position of the first that matches.
  const positionFrom = (index: number): Value => {
    if (index === tests.length) return constant(-1);
    const test = tests[index];
    if (!test) return positionFrom(index + 1);
    frame.emit(test.lines);
    const matches = blaming(node.cases[index], () => compare(subject, '===', test.result));
    return select(
      frame,
      node.cases[index],
      matches,
      () => constant(index),
      () => nested(() => positionFrom(index + 1)),
    );
  };
  return [positionFrom(0).code(), tests.map((_, index) => integerLiteral(index))];
}

function switchStatement(frame: Frame, node: acorn.SwitchStatement): void {
  const [subject, labels] = switchLabels(frame, node);
  frame.emit(`switch (${subject.text}) {`);
  for (const [index, { test, consequent }] of node.cases.entries()) {
    const label = test ? labels[index] && `case ${labels[index].text}` : 'default';
    if (label) frame.emit(`${label}:`);
    frame.emit(indent(linesOf(frame, consequent)));
  }
  frame.emit('}');
}

function breakable(frame: Frame, node: Node, labels: string[]): void {
  const target: JumpTarget = { node, labels };
  const outer = frame.targets;
  frame.targets = [...outer, target];
  if (isLoop(node)) loop(frame, node as Loop, target);
  else if (node.type === 'SwitchStatement') switchStatement(frame, node);
  else statement(frame, node);
  frame.targets = outer;
  if (target.breakLabel !== undefined) frame.emit(`${target.breakLabel}:;`);
}

function jump(frame: Frame, node: acorn.BreakStatement | acorn.ContinueStatement): void {
  const word = node.type === 'BreakStatement' ? 'break' : 'continue';
  const target = targetOf(node, frame.targets);
  if (target === targetOf({ ...node, label: null }, frame.targets)) return frame.emit(`${word};`);
  frame.emit(`goto ${(target[`${word}Label`] ??= `${word}_${++frame.labelCount}`)};`);
}

function translate(frame: Frame, node: Node): void {
  if (isLoop(node) || node.type === 'SwitchStatement') return breakable(frame, node, []);
  switch (node.type) {
    case 'VariableDeclaration':
      return declarations(frame, node);
    case 'ExpressionStatement':
      return node.directive === undefined ? discard(frame, node.expression) : undefined;
    case 'IfStatement': {
      const test = condition(frame, node.test);
      return emitIf(
        frame,
        test,
        linesOf(frame, [node.consequent]),
        linesOf(frame, node.alternate ? [node.alternate] : []),
      );
    }
    case 'LabeledStatement': {
      const { body, labels } = unlabelled(node);
      return breakable(frame, body, labels);
    }
    case 'BreakStatement':
    case 'ContinueStatement':
      return jump(frame, node);
    case 'ReturnStatement':
      return returnStatement(frame, node.argument);
    default:
      throw new Unsupported(`a kernel has no ${node.type}; write it with if, for, while and switch`);
  }
}

/** The checker finds the place of a race in the debug information. */
function markPosition(frame: Frame, node: Node): void {
  const { check, quotes } = frame.translation;
  if (!check) return;
  const [file, line] = quotes.positionOf(node);
  frame.emit(`#line ${line.text} ${file.text}`);
}

function statement(frame: Frame, node: Node): void {
  if (node.type === 'EmptyStatement' || node.type === 'FunctionDeclaration') return;
  if (node.type === 'BlockStatement') return nested(() => node.body.forEach((inner) => statement(frame, inner)));
  markPosition(frame, node);
  blaming(node, () => translate(frame, node));
}

function bodyStatements(frame: Frame): void {
  const { scopes, flow } = frame.translation;
  const { body } = frame.node;
  for (const binding of scopes.hoisted.get(frame.node) ?? []) declareEmpty(frame, variableOf(frame, binding));
  if (body.type === 'BlockStatement') {
    statement(frame, body);
    if (frame.returnsValue && flow.reachesEnd.has(frame.node)) blaming(frame.node, () => returnStatement(frame, null));
  } else {
    markPosition(frame, body);
    blaming(body, () => (frame.returnsValue ? returnStatement(frame, body) : discard(frame, body)));
  }
}

/** The lines of a function's C body. `bindParameters` runs first. */
export function functionBody(frame: Frame, bindParameters: () => void): string[] {
  frame.restart();
  const { lines } = frame.divert(() => {
    bindParameters();
    bodyStatements(frame);
  });
  // These stand first, because an array must outlast the C block in which the expression that makes it is evaluated.
  return [...frame.privateArrays.map(({ cType, name, length }) => `${cType} ${name}[${length}];`), ...lines];
}
