// Picks an operator's meaning by the types of its operands.
import { arithmetic, type ArithmeticOperator, compareNumbers, complement, negate } from './arithmetic';
import { bigintArithmetic, bigintUnary, compareBigints } from './bigints';
import { type Code, infix } from './code';
import type { Frame } from './frame';
import type { Guard, Test } from './paths';
import { type Node, Unsupported } from './syntax';
import type { Type } from './types';
import { booleanConstant, booleanValue, toNumber, type Value } from './values';

const COMPARISONS = new Set(['<', '<=', '>', '>=', '==', '!=', '===', '!==']);

function checkEquality(strict: boolean, types: Type[]): void {
  if (types.some(({ kind }) => kind === 'undefined')) {
    throw new Unsupported('a kernel cannot test for undefined; compare an index with length, or give a default value');
  }
  if (types.every((type) => type.kind === 'number' && type.maybeUndefined)) {
    throw new Unsupported('both sides may be undefined here; give the variables a first value');
  }
  if (strict && types.some((type) => type.kind === 'number' && type.maybeBoolean)) {
    throw new Unsupported(
      'one side is not always a number, nor always a boolean; convert it with Number() or Boolean()',
    );
  }
}

/** Compares two values. `operator` is JavaScript's. */
export function compare(a: Value, operator: string, b: Value): Code {
  const strict = operator.length === 3;
  const inC = operator.slice(0, 2);
  const kinds = [a.type.kind, b.type.kind];
  if (inC === '==' || inC === '!=') checkEquality(strict, [a.type, b.type]);
  if (a.type.kind === 'string' && b.type.kind === 'string' && (inC === '==' || inC === '!=')) {
    return booleanConstant((a.type.text === b.type.text) === (inC === '==')).code();
  }
  if (strict && kinds[0] !== kinds[1] && kinds.every((kind) => ['number', 'boolean', 'bigint'].includes(kind))) {
    return booleanConstant(inC === '!=').code();
  }
  if (kinds.every((kind) => kind === 'boolean')) return infix(a.code(), inC, b.code(), '_Bool');
  return kinds.includes('bigint') ? compareBigints(a, inC, b) : compareNumbers(toNumber(a), inC, toNumber(b));
}

/** What `a <= b - gap` shows of either side. */
function guardsOfOrder(a: Value, gap: number, b: Value): Guard[] {
  if (a.type.kind !== 'number' || b.type.kind !== 'number' || !a.type.bounded || !b.type.bounded) return [];
  const below = gap > 0 && b.lengthText !== undefined ? [b.lengthText] : [];
  const sides = [
    [a.variable, { min: -Infinity, max: b.type.max - gap, below }],
    [b.variable, { min: a.type.min + gap, max: Infinity, below: [] }],
  ] as const;
  return sides.flatMap(([variable, bounds]) => (variable ? [{ ...bounds, variable, writes: variable.writes }] : []));
}

/** The comparison `a operator b`, with its guards. */
function comparison(code: Code, a: Value, operator: string, b: Value): Test {
  if (!/^[<>]/.test(operator)) return code;
  const [less, greater] = operator.startsWith('<') ? [a, b] : [b, a];
  const gap = operator.endsWith('=') ? 0 : 1;
  return { ...code, ifTrue: guardsOfOrder(less, gap, greater), ifFalse: guardsOfOrder(greater, 1 - gap, less) };
}

/** `a operator b`, for any operator but the logical ones. */
export function binary(frame: Frame, node: Node, a: Value, operator: string, b: Value): Value {
  if (operator === 'in' || operator === 'instanceof') {
    throw new Unsupported(`a kernel has no ${operator} operator; compare an index with length`);
  }
  if (COMPARISONS.has(operator)) {
    const test = comparison(compare(a, operator, b), a, operator, b);
    return booleanValue(() => test);
  }
  if (a.type.kind === 'bigint' || b.type.kind === 'bigint') {
    return bigintArithmetic(frame, node, a, operator as ArithmeticOperator, b);
  }
  return arithmetic(frame.translation, operator as ArithmeticOperator, toNumber(a), toNumber(b));
}

/** `+value`, `-value` or `~value`. */
export function unary(frame: Frame, node: Node, operator: '+' | '-' | '~', value: Value): Value {
  if (operator === '+') return toNumber(value);
  if (value.type.kind === 'bigint') return bigintUnary(frame, node, operator, value);
  return operator === '-' ? negate(frame.translation, toNumber(value)) : complement(toNumber(value));
}
