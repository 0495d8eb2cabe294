// Where a struct in memory differs from a JavaScript object, and the refusal of every kernel that could tell.
//
// A reference is held as an address, and storing a struct copies its bytes. In JavaScript, a reference goes on naming the
// old object after its place has been given another, and an object that is stored is then in two places at once. So a
// reference must not be used after its place may have been replaced, and a struct that was stored from one place into
// another must not be changed afterwards. The same holds for a stored input, and for any record but a literal.
import { typeName } from '../../core/parameters';
import type { Frame, Variable } from './frame';
import type { Store } from './paths';
import { type Node, Unsupported } from './syntax';
import type { ArrayViewType, Memory, StructViewType, Type } from './types';

/** The origin of any pointer inside a parameter that is a struct. */
export const INNER_POINTER = 'parameter';

const STALE =
  'it uses a reference to a struct whose place may have been given another struct since; keep a copy in place of the reference, as in const kept = { ...array[i] }';
const SHARED =
  'it changes a struct that JavaScript may by now have in two places; store a copy, as in array[i] = { ...array[j] }';
const COPY_DEEPLY = ', and spread the structs and arrays inside it too';

/** The origin of a parameter that is an array. */
export function originOfParameter(position: number, isInput: boolean): string {
  return `parameter ${position}${isInput ? ' input' : ''}`;
}

/** The origins of an element. Each ends in the index within the whole allocation, as `#2`, or as `#` if that varies. */
export function originsAt(origins: Memory['origins'], index: Type): Memory['origins'] {
  const known = index.kind === 'number' ? index.constant : undefined;
  return origins?.map((origin) => (origin.includes('#') ? origin : `${origin}#${known ?? ''}`));
}

/** Text that the `typeName` of everything which may hold such a struct or array has in it. */
export function nameOf(type: ArrayViewType | StructViewType): string {
  return type.kind === 'struct' ? typeName(type.struct) : `array(${typeName(type.element)}, `;
}

/** Refuses the kernel if the two may lie in one array. Whether two parameters do is only known when it is launched. */
function refuseOverlap(frame: Frame, first: readonly string[], second: readonly string[], problem: string): void {
  const { pass } = frame.translation;
  for (const pair of first.flatMap((origin) => second.map((each) => [origin, each]))) {
    const [[one, index], [other, otherIndex]] = pair.map((origin) => origin.split('#'));
    const areParameters = one.startsWith(INNER_POINTER) && other.startsWith(INNER_POINTER);
    if (one === other && one !== INNER_POINTER && index && otherIndex && index !== otherIndex) continue;
    if (one === other || (areParameters && [one, other].includes(INNER_POINTER))) {
      pass.staleReference ??= new Unsupported(problem + COPY_DEEPLY, pass.statement);
    } else if (areParameters) {
      const positions = [one, other].map((origin) => Number(origin.split(' ')[1]));
      const check = pass.checks.of(pass.statement, `args[${positions.join('] and args[')}] overlap, and ${problem}`);
      pass.overlaps.set(positions.join(), { positions, check });
    }
  }
}

/** Notes that a store happens here. */
export function applyStore(frame: Frame, store: Store): void {
  frame.stores.add(store);
  if (store.effect !== 'changes') {
    frame.path = { ...frame.path, stores: new Map(frame.path.stores).set(store, ++frame.translation.clock) };
    return;
  }
  for (const { effect, type, origins } of frame.path.stores.keys()) {
    if (effect === 'shares' && type.includes(store.type)) refuseOverlap(frame, origins, store.origins, SHARED);
  }
}

/** The same for a store that is given by its parts. Memory without origins holds no structs. */
export function noteStore(frame: Frame, effect: Store['effect'], type: string, origins: readonly string[] = []): void {
  if (origins.length === 0) return;
  const { stores } = frame.translation;
  const key = [effect, type, ...origins].join();
  if (!stores.has(key)) stores.set(key, { effect, type, origins });
  applyStore(frame, stores.get(key) as Store);
}

/** Notes each struct or array that is stored by reference, as part of a value that goes to a place in `origins`. */
export function noteSharing(frame: Frame, type: Type, origins: readonly string[] = []): void {
  if (type.kind === 'record') return type.members.forEach((member) => noteSharing(frame, member, origins));
  if (!('access' in type)) return;
  const sources = type.origins?.filter((origin) => !origin.includes(' input')) ?? [];
  if (sources.length > 0) noteStore(frame, 'shares', nameOf(type), [...new Set([...sources, ...origins])].sort());
}

/** Checks a use of a variable that was declared at `time`. */
export function checkNotStale(frame: Frame, { type }: Variable, time = 0): void {
  if (type === undefined || !('access' in type) || type.origins === undefined) return;
  for (const [store, storedAt] of frame.path.stores) {
    if (store.effect !== 'replaces' || storedAt <= time || !store.type.includes(nameOf(type))) continue;
    refuseOverlap(frame, type.origins, store.origins, STALE);
  }
}

/** Begins a loop's round with the stores that an earlier round may have made, and returns the time after them. */
export function beginRound(frame: Frame, loop: Node): number {
  for (const store of frame.storesInLoops.get(loop) ?? []) applyStore(frame, store);
  return frame.translation.clock;
}

/** Keeps the stores since `start` that reach the end of a round, for the next pass. */
export function endRound(frame: Frame, loop: Node, start: number): void {
  for (const [store, time] of frame.path.stores) {
    const known = frame.storesInLoops.get(loop) ?? new Set();
    if (time <= start || known.has(store)) continue;
    frame.storesInLoops.set(loop, known.add(store));
    frame.translation.pass.changed = true;
  }
}
