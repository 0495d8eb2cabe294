// The record of unfinished operations, by address. libomp orders them, but has no call that tells what one waits for.
// This does, and so says which flags are worth polling, what a taskwait covers, and whether anything can run at all.
import { FLAGS_OF_KIND } from '../../bindings/openmp';
import { conflict, type Dependence } from './depobj';

/** The unfinished operations on one address, in the order of their submission. */
interface Line {
  readonly address: bigint;
  last: Place | null;
  /** The flags of the last, and the latest place that conflicts with them. */
  flags: number;
  beforeRun: Place | null;
}

interface Place {
  readonly owner: Pending;
  readonly line: Line;
  /** It stays when the place is vacated, so that a search from there still finds the earlier ones. */
  previous: Place | null;
  next: Place | null;
  /** Those that wait for this place and all before it. */
  waiters: Pending[] | null;
}

const lines = new Map<bigint, Line>();
const everything: Line = { address: 0n, last: null, flags: 0, beforeRun: null };
let latestSequence = 0;

/** Numbers operations, refusals and waits in the order in which they were asked for. */
export function nextSequence(): number {
  return ++latestSequence;
}

/** The flags of the latest operation on an address, unless all there are over. */
export function latestPendingFlags(address: bigint): number | undefined {
  return lines.get(address)?.flags;
}

function lastConflicting(line: Line | undefined, flags: number): Place | null {
  if (line === undefined) return null;
  return conflict(line.flags, flags) ? line.last : line.beforeRun;
}

function append(line: Line, owner: Pending): Place {
  const place: Place = { owner, line, previous: line.last, next: null, waiters: null };
  if (line.last !== null) line.last.next = place;
  return (line.last = place);
}

function joinLists(first: Pending[] | null, second: Pending[]): Pending[] {
  if (first === null) return second;
  const [shorter, longer] = first.length < second.length ? [first, second] : [second, first];
  for (const waiter of shorter) longer.push(waiter);
  return longer;
}

/** An operation or a taskwait. */
export abstract class Pending {
  readonly sequence = nextSequence();
  /** How many lines it still waits in. */
  protected blockers = 0;
  private ahead: Place[] | null = null;
  private places: Place[] | null = null;

  constructor(readonly dependences: readonly Dependence[]) {}

  /** Called once, when all that it waited for has left; never if it had nothing to wait for. */
  protected abstract unblock(): void;

  /** What it waits for besides its dependences. */
  protected otherAwaited(): Iterable<Pending> {
    return [];
  }

  /** Whether nothing has been submitted, refused or awaited since. */
  protected get isLatest(): boolean {
    return this.sequence === latestSequence;
  }

  /** Whether it waits for `other`, directly or through any others. */
  waitsFor(other: Pending): boolean {
    const seenPlaces = new Set<Place>();
    const reached = new Set<Pending>([this]);
    for (const each of reached) {
      for (const awaited of each.otherAwaited()) reached.add(awaited);
      for (const start of each.ahead ?? []) {
        for (let place: Place | null = start; place !== null && !seenPlaces.has(place); place = place.previous) {
          seenPlaces.add(place);
          if (place.owner.places !== null) reached.add(place.owner);
        }
      }
      if (reached.has(other)) return true;
    }
    return false;
  }

  /** Waits for the earlier operations that its dependences conflict with. */
  protected waitForDependences(): void {
    for (const { address, flags } of this.dependences) this.waitFor(lastConflicting(lines.get(address), flags));
  }

  protected waitForEverything(): void {
    this.waitFor(everything.last);
  }

  /** Takes the last place in its lines, so that later ones wait for it. */
  protected enter(): void {
    const places = [append(everything, this)];
    for (const { address, flags } of this.dependences) {
      let line = lines.get(address);
      if (line === undefined) lines.set(address, (line = { address, last: null, flags, beforeRun: null }));
      line.beforeRun = lastConflicting(line, flags);
      line.flags = flags;
      places.push(append(line, this));
    }
    this.places = places;
  }

  protected leave(): void {
    const places = this.places ?? [];
    this.places = null;
    for (const place of places) {
      const { line, previous, next, waiters } = place;
      if (previous !== null) previous.next = next;
      if (next !== null) next.previous = previous;
      else line.last = previous;
      if (line.beforeRun === place) line.beforeRun = previous;
      if (line.last === null && line !== everything) lines.delete(line.address);
      place.next = place.waiters = null;
      if (waiters === null) continue;
      if (previous !== null) previous.waiters = joinLists(previous.waiters, waiters);
      else for (const waiter of waiters) waiter.dropBlocker();
    }
  }

  private waitFor(place: Place | null): void {
    if (place === null) return;
    this.blockers++;
    if (this.ahead === null) this.ahead = [place];
    else this.ahead.push(place);
    if (place.waiters === null) place.waiters = [this];
    else place.waiters.push(this);
  }

  private dropBlocker(): void {
    if (--this.blockers > 0) return;
    this.ahead = null;
    this.unblock();
  }
}

export function isMutex({ flags }: Dependence): boolean {
  return flags === FLAGS_OF_KIND.mutexinoutset;
}
