// How a function says what it uses from outside itself.
import { refuse, show } from '../../core/errors';
import { checkOptions } from '../../core/options';

/** Any function, whatever it takes and returns. */
export type AnyFunction = (...args: never[]) => unknown;

/** The options of `kernel` and `helper`. */
export interface UsesOptions {
  /**
   * Lists the outside names that the function uses, as in `() => [lerp, RADIUS]`. It is a function so that build tools
   * rename the list exactly as they rename the body. The values are read once, when a kernel is defined.
   */
  readonly uses?: () => readonly unknown[];
}

// A registered symbol, because a package of helpers may have its own copy of this package.
const USES = Symbol.for('llvm-offload.uses');

/** Checks the arguments that `kernel` and `helper` share. */
export function checkFunctionAndUses(caller: string, fn: unknown, uses: UsesOptions['uses']): void {
  if (typeof fn !== 'function') {
    const example = caller === 'kernel' ? '(thread, x) => { ... }' : '(x) => x * SCALE';
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${caller}() got ${show(fn)}; give a function, such as ${example}`);
  }
  if (uses === undefined || typeof uses === 'function') return;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `uses is ${show(uses)}; give a function that returns the list, as in { uses: () => [lerp, RADIUS] }`,
  );
}

/**
 * Notes what a function uses from outside itself, so that kernels can call it. Returns the function itself, which
 * still works on the host. A function that uses nothing from outside needs no `helper`.
 */
export function helper<Fn extends AnyFunction>(fn: Fn, options?: UsesOptions): Fn {
  const { uses } = checkOptions(options, ['uses'], 'helper');
  checkFunctionAndUses('helper', fn, uses);
  return uses === undefined ? fn : Object.defineProperty(fn, USES, { value: uses, configurable: true });
}

/** The list that `helper` noted for a function. */
export function usesOf(fn: AnyFunction): UsesOptions['uses'] {
  return (fn as { [USES]?: UsesOptions['uses'] })[USES];
}
