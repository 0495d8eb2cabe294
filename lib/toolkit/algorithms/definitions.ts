// Defining a kernel translates it, so each algorithm defines its kernels once for each set of types and functions.
import { refuse, show } from '../../core/errors';
import type { StructType } from '../../core/parameters';
import { helper } from '../language';
import { type AnyFunction, usesOf } from '../language/uses';

type Key = StructType | AnyFunction | string | undefined;

interface Branch {
  readonly byText: Map<string, Branch>;
  readonly byHelper: WeakMap<AnyFunction, Branch>;
  definition?: unknown;
}

const newBranch = (): Branch => ({ byText: new Map(), byHelper: new WeakMap() });
const root = newBranch();

function follow<Name>(
  branches: { get(name: Name): Branch | undefined; set(name: Name, branch: Branch): unknown },
  name: Name,
): Branch {
  const branch = branches.get(name) ?? newBranch();
  branches.set(name, branch);
  return branch;
}

/**
 * What `define` gave for these keys the first time. An arrow function in a call is a new object every time, and is known
 * by its text, unless it uses outside values. All the kernels of one call are defined together, so that they agree on those.
 */
export function defineOnce<Definition>(keys: Key[], define: () => Definition): Definition {
  let branch = root;
  for (const key of keys) {
    if (typeof key === 'function' && usesOf(key) !== undefined) branch = follow(branch.byHelper, key);
    else branch = follow(branch.byText, typeof key === 'object' ? JSON.stringify(key) : String(key));
  }
  return (branch.definition ??= define()) as Definition;
}

/** Refuses anything but a function. */
export function checkFunction(value: unknown, name: string, example: string): asserts value is AnyFunction {
  if (typeof value === 'function') return;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(value)}; give a function, such as ${example}`);
}

/** Calls a user's function on some elements and their index. */
export type Apply = (elements: readonly number[], index: number) => number;

/** A helper that calls `fn`. One of `Math` gets no index, which `Math.max` would take for another number. */
export function applying(fn: AnyFunction): Apply {
  const given = fn as (...values: number[]) => number;
  if (Math[fn.name as 'abs'] === fn) return helper((elements) => given(...elements), { uses: () => [given] });
  return helper((elements, index) => given(...elements, index), { uses: () => [given] });
}
