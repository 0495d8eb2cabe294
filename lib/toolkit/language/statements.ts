// Statements. Each variable has its own C name, so C's blocks need not follow JavaScript's.
import type * as acorn from 'acorn';
import { isScalar } from '../../core/scalars';
import { bind, variableNamed } from './assignments';
import { branch, select } from './branches';
import { type Code, indent, integerLiteral } from './code';
import { condition, discard, expression } from './evaluation';
import { isLoop, targetOf, unlabelled } from './flow';
import type { Frame, JumpTarget, Variable } from './frame';
import { asStep } from './inference';
import { compare } from './operators';
import { nested } from './nesting';
import { assuming, intoLoop, merge, NOWHERE, type Test } from './paths';
import { beginRound, endRound } from './references';
import { type Binding, messageThrownBy, NO_STRINGS } from './scopes';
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
  if (frame.returnsValue) {
    asStep(frame, argument ?? frame.node, () => returnValue(frame, result()));
  } else {
    if (argument) discard(frame, argument);
    frame.emit('return;');
  }
  frame.path = NOWHERE;
}

function throwStatement(frame: Frame, node: acorn.ThrowStatement): void {
  frame.emit(`js_fail(${frame.translation.pass.checks.of(node, messageThrownBy(node) as string).text}, 0, 0);`);
  frame.hasEffects = true;
  frame.path = NOWHERE;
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
    const { lines, result } = frame.divert((): Test | undefined =>
      node.test ? condition(frame, node.test) : undefined,
    );
    if (result !== undefined) target.broken = merge(target.broken, assuming(frame.path, result.ifFalse));
    frame.path = assuming(frame.path, result?.ifTrue);
    return inline(lines, result);
  };
  const body = (): string[] => {
    const lines = linesOf(frame, [node.body]);
    frame.path = merge(frame.path, target.continued);
    return indent(target.continueLabel === undefined ? lines : [...lines, `${target.continueLabel}:;`]);
  };
  const { init, update } = node.type === 'ForStatement' ? node : { init: null, update: null };
  // What the head declares outlives each round.
  const inLoop = frame.targets;
  frame.targets = inLoop.slice(0, -1);
  const { lines: first } = frame.divert(() => {
    if (init?.type === 'VariableDeclaration') declarations(frame, init);
    else if (init) discard(frame, init);
  });
  frame.targets = inLoop;
  frame.path = intoLoop(frame.path, node);
  const start = beginRound(frame, node);
  if (node.type === 'DoWhileStatement') {
    frame.emit('do {', body(), `} while (${test()});`);
  } else if (node.type === 'WhileStatement') {
    frame.emit(`while (${test()}) {`, body(), '}');
  } else {
    const [tested, lines] = [test(), body()];
    const step = inline(frame.divert(() => update && discard(frame, update)).lines);
    const [before, head] = first.length === 1 ? [[], first[0]] : [first, ';'];
    frame.emit(before, `for (${head} ${tested}; ${step}) {`, lines, '}');
  }
  endRound(frame, node, start);
  frame.path = NOWHERE;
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
  const chosen = frame.path;
  frame.emit(`switch (${subject.text}) {`);
  for (const [index, { test, consequent }] of node.cases.entries()) {
    frame.path = merge(frame.path, chosen);
    const label = test ? labels[index] && `case ${labels[index].text}` : 'default';
    if (label) frame.emit(`${label}:`);
    frame.emit(indent(linesOf(frame, consequent)));
  }
  frame.emit('}');
  frame.path = merge(frame.path, chosen);
}

function breakable(frame: Frame, node: Node, labels: string[]): void {
  const target: JumpTarget = { node, labels, broken: NOWHERE, continued: NOWHERE };
  const outer = frame.targets;
  frame.targets = [...outer, target];
  if (isLoop(node)) loop(frame, node as Loop, target);
  else if (node.type === 'SwitchStatement') switchStatement(frame, node);
  else statement(frame, node);
  frame.targets = outer;
  frame.path = merge(frame.path, target.broken);
  if (target.breakLabel !== undefined) frame.emit(`${target.breakLabel}:;`);
}

function jump(frame: Frame, node: acorn.BreakStatement | acorn.ContinueStatement): void {
  const word = node.type === 'BreakStatement' ? 'break' : 'continue';
  const target = targetOf(node, frame.targets);
  const way = word === 'break' ? 'broken' : 'continued';
  [target[way], frame.path] = [merge(target[way], frame.path), NOWHERE];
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
    case 'IfStatement':
      return branch(
        frame,
        condition(frame, node.test),
        () => statement(frame, node.consequent),
        () => node.alternate && statement(frame, node.alternate),
      );
    case 'LabeledStatement': {
      const { body, labels } = unlabelled(node);
      return breakable(frame, body, labels);
    }
    case 'BreakStatement':
    case 'ContinueStatement':
      return jump(frame, node);
    case 'ReturnStatement':
      return returnStatement(frame, node.argument);
    case 'ThrowStatement':
      return throwStatement(frame, node);
    default:
      throw new Unsupported(`a kernel has no ${node.type}; write it with if, for, while and switch`);
  }
}

/** Runs `work` to translate a statement, or the expression that is a function's body. */
function atStatement(frame: Frame, node: Node, work: () => void): void {
  const { namesPlaces, quotes, pass } = frame.translation;
  // The checker finds the place of a race in the debug information.
  if (namesPlaces) frame.emit(quotes.lineDirectiveOf(node));
  const outer = pass.statement;
  pass.statement = node;
  blaming(node, work);
  pass.statement = outer;
}

function statement(frame: Frame, node: Node): void {
  if (node.type === 'EmptyStatement' || node.type === 'FunctionDeclaration') return;
  if (node.type === 'BlockStatement') return nested(() => node.body.forEach((inner) => statement(frame, inner)));
  atStatement(frame, node, () => translate(frame, node));
}

function bodyStatements(frame: Frame): void {
  const { scopes, flow } = frame.translation;
  const { body } = frame.node;
  for (const binding of scopes.hoisted.get(frame.node) ?? []) declareEmpty(frame, variableOf(frame, binding));
  if (body.type === 'BlockStatement') {
    statement(frame, body);
    if (frame.returnsValue && flow.reachesEnd.has(frame.node)) blaming(frame.node, () => returnStatement(frame, null));
  } else {
    atStatement(frame, body, () => (frame.returnsValue ? returnStatement(frame, body) : discard(frame, body)));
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
