// The limit on nesting. A full stack cannot be caught instead: V8 ends the process if it must compile a regular
// expression there. The limit uses less than half of Node's stack.
import * as acorn from 'acorn';
import { refuse } from '../../core/errors';

/** The most levels of operands, brackets, statements and helpers within each other. */
export const DEEPEST = 256;

/** Every cycle of acorn's recursion passes through one of these. */
const RECURSIVE_METHODS = [
  'parseStatement',
  'parseMaybeAssign',
  'parseExprOp',
  'parseMaybeUnary',
  'parseNew',
  'parseClass',
  'parseBindingAtom',
  'regexp_disjunction',
  'regexp_classContents',
];

let depth = 0;

/** Runs `work` as one more level. */
export function nested<Result>(work: () => Result): Result {
  if (depth === DEEPEST) {
    throw refuse(
      'OL_ERRC_COMPILE_FAILURE',
      `the kernel is nested too deeply, by more than ${DEEPEST} levels of operands, brackets, statements or helpers; ` +
        'split its longest expression into statements, or write a loop',
    );
  }
  depth++;
  try {
    return work();
  } finally {
    depth--;
  }
}

type Methods = Record<string, (this: unknown, ...args: unknown[]) => unknown>;

/** acorn's parser, held to the limit. */
export const LimitedParser = acorn.Parser.extend((Base) => {
  class Limited extends Base {}
  const methods = Limited.prototype as unknown as Methods;
  for (const name of RECURSIVE_METHODS) {
    const inherited = methods[name];
    methods[name] = function (...args) {
      return nested(() => inherited.apply(this, args));
    };
  }
  return Limited;
});
