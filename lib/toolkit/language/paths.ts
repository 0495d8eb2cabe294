// What is known at a point of a function, on every way that leads there: the bounds that guards give to variables,
// and the structs that may have been overwritten. Statements fork and merge it as they are translated.
import type { Code } from './code';
import type { Node } from './syntax';

/** As much of a variable as guards need. */
export interface Guarded {
  /** How often it has been assigned. */
  writes: number;
  readonly binding?: { readonly assignedAt: readonly number[] };
}

/** What a comparison has shown of an integer variable. */
export interface Bounds {
  readonly min: number;
  readonly max: number;
  /** The C for the lengths that it is less than. */
  readonly below: readonly string[];
}

/** Bounds that hold while the variable has not been assigned again. */
export interface Guard extends Bounds {
  readonly variable: Guarded;
  readonly writes: number;
}

/** A condition, with what follows from each of its outcomes. */
export interface Test extends Code {
  readonly ifTrue?: readonly Guard[];
  readonly ifFalse?: readonly Guard[];
}

/** One kind of store. It `replaces` a whole struct, `shares` one between two places, or `changes` a part of one. */
export interface Store {
  readonly effect: 'replaces' | 'shares' | 'changes';
  /** That struct or fixed array, as `nameOf` in references.ts gives it. */
  readonly type: string;
  readonly origins: readonly string[];
}

/** The knowledge at one point. It is never changed in place. */
export interface Path {
  readonly isReachable: boolean;
  readonly bounds: ReadonlyMap<Guarded, Bounds>;
  /** When each kind of store may last have happened. See references.ts. */
  readonly stores: ReadonlyMap<Store, number>;
}

/** The start of a function. */
export const ENTRY: Path = { isReachable: true, bounds: new Map(), stores: new Map() };
/** What follows a `return` or a jump. */
export const NOWHERE: Path = { ...ENTRY, isReachable: false };

/** More are seldom of use, and each branch would have to copy them. */
const MOST_BOUNDS = 32;

/** The point at which two ways meet. */
export function merge(first: Path, second: Path): Path {
  if (first === second || !second.isReachable) return first;
  if (!first.isReachable) return second;
  const bounds = new Map([...first.bounds].filter(([variable, known]) => second.bounds.get(variable) === known));
  const stores = new Map(first.stores);
  for (const [store, time] of second.stores) stores.set(store, Math.max(time, stores.get(store) ?? 0));
  return { isReachable: true, bounds, stores };
}

/** The way on which these guards hold too. */
export function assuming(path: Path, guards: readonly Guard[] = []): Path {
  if (guards.length === 0) return path;
  const bounds = new Map(path.bounds);
  for (const { variable, writes, min, max, below } of guards) {
    if (variable.writes !== writes || (bounds.size >= MOST_BOUNDS && !bounds.has(variable))) continue;
    const known = bounds.get(variable) ?? { min, max, below: [] };
    bounds.set(variable, {
      min: Math.max(min, known.min),
      max: Math.min(max, known.max),
      below: [...below, ...known.below].slice(0, MOST_BOUNDS),
    });
  }
  return { ...path, bounds };
}

function forgetting(path: Path, isOutdated: (variable: Guarded) => boolean): Path {
  return { ...path, bounds: new Map([...path.bounds].filter(([variable]) => !isOutdated(variable))) };
}

/** The way after a variable has got a new value, of which no guard has shown anything. */
export function afterWrite(path: Path, variable: Guarded): Path {
  variable.writes++;
  return path.bounds.has(variable) ? forgetting(path, (other) => other === variable) : path;
}

/** The way into a loop, without the bounds of the variables that it assigns. */
export function intoLoop(path: Path, { start, end }: Node): Path {
  const isInLoop = (position: number): boolean => position >= start && position < end;
  return forgetting(path, ({ binding }) => binding?.assignedAt.some(isInLoop) === true);
}
