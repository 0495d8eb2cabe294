// An operation is any work that has been called and is not over: a launch, a copy, a host function, a wait. It waits
// until it may start, and it may start when every earlier operation that conflicts with it is over, or has been given to
// a driver that will keep the two in order.
import { bothCauses, type Causes, liveCauses } from './failures';
import { RangeHistory, RangeUse, type User, type Users } from './history';
import { isBefore, type Link, OUTSIDE, type PlaceList } from './places';

/** How an operation uses a range of memory, or holds a resource. */
export type Use = RangeUse<Operation>;
export const Use = RangeUse<Operation>;

/** The unfinished uses of one piece of memory. */
export type History = RangeHistory<Operation>;
export const History = RangeHistory<Operation>;

/** How far a search has read each list, so that it reads none twice. Null stands for the end. */
export type Cursors = Map<PlaceList<Operation>, Link<Operation> | null>;

/** Gives operations their places. */
export interface Caller {
  nextSequence(): number;
  /** The `within` of what is called now. */
  readonly within: readonly number[];
}

const NO_USES: readonly Use[] = [];

export abstract class Operation implements User {
  readonly sequence: number;
  within = OUTSIDE;
  hasStarted = false;
  isOver = false;
  /** Its own failure, and those of what it has waited for. */
  causes: Causes = null;
  /** Its entries in the lists of waiting users, indexed like `uses`. Null unless it waits. */
  private links: (Link<Operation> | undefined)[] | null = null;
  private listeners: Set<() => void> | null = null;

  constructor(
    caller: Caller,
    public uses: readonly Use[],
    readonly queue: object | null,
  ) {
    this.sequence = caller.nextSequence();
    this.within = caller.within;
  }

  /** For messages. */
  get description(): string {
    return 'a host function';
  }

  /** True if it cannot end unless the event loop runs. */
  abstract get needsEventLoop(): boolean;

  /** Blocks until it has come a step further. Instead it may return another operation, which must be over first. */
  abstract drive(): Operation | null;

  /** The same, but it does only what can be done without blocking. */
  abstract advance(isTurnOver: () => boolean): Operation | null;

  /** Calls `listener` when it starts and when it ends. */
  listen(listener: () => void): void {
    (this.listeners ??= new Set()).add(listener);
  }

  stopListening(listener: () => void): void {
    this.listeners?.delete(listener);
  }

  /** Calls `callback` when it is over, which may be at once. */
  whenOver(callback: () => void): void {
    if (this.isOver) callback();
    else this.listen(() => this.isOver && callback());
  }

  /** Makes later operations wait for this one, which cannot start yet, and holds its resources. */
  enlist(): void {
    this.links = this.uses.map((use) => {
      use.resource?.hold();
      return use.history?.addWaiting(use, this);
    });
  }

  /**
   * An operation that keeps this one from starting, or null. One that has started is no obstacle if `follow` returns
   * true, having had a driver wait for it. With a null result, `causes` has gained the failures that this comes after.
   */
  findBlocker(follow: (started: Operation) => boolean, uses = this.uses): Operation | null {
    const conflicts = this.conflictsOf(uses);
    // Each waits for the one just before it, so that the end of one wakes few others.
    let latest: Operation | null = null;
    for (const { waiting } of conflicts) {
      const earlier = waiting.lastBefore(this)?.item;
      if (earlier !== undefined && (latest === null || isBefore(latest, earlier))) latest = earlier;
    }
    if (latest !== null) return latest;
    const isInTheWay = (other: Operation): boolean =>
      !other.isOver && (other.queue === null || other.queue !== this.queue) && !follow(other);
    for (const { started } of conflicts.toReversed()) {
      while (started.at(-1)?.isOver === true) started.pop();
      const blocker = started.findLast(isInTheWay);
      if (blocker !== undefined) return blocker;
    }
    for (const { causes } of conflicts) this.causes = bothCauses(this.causes, causes);
    return null;
  }

  /** The operations that must start or end before it can end. It leaves out what `cursors` have passed. */
  *predecessors(cursors: Cursors): Generator<Operation, void> {
    for (const { waiting, started } of this.hasStarted ? [] : this.conflictsOf(this.uses)) {
      let link = cursors.get(waiting);
      if (link === undefined) {
        link = waiting.first;
        yield* started;
      }
      for (; link !== null && isBefore(link.item, this); link = link.next) yield link.item;
      cursors.set(waiting, link);
    }
  }

  start(): void {
    const { uses, links } = this;
    for (let index = 0; index < uses.length; index++) {
      const use = uses[index];
      if (links === null) use.resource?.hold();
      use.history?.start(use, this, links?.[index]);
    }
    this.links = null;
    this.hasStarted = true;
    if (this.listeners !== null) this.notify(this.listeners);
  }

  /** Ends an operation that has started, and lets go of its resources. */
  end(): void {
    const { uses, listeners } = this;
    const causes = (this.causes = liveCauses(this.causes, this.sequence));
    this.isOver = true;
    this.uses = NO_USES;
    this.listeners = null;
    for (let index = 0; index < uses.length; index++) uses[index].history?.end(uses[index], causes);
    for (let index = 0; index < uses.length; index++) uses[index].resource?.unhold();
    if (listeners !== null) this.notify(listeners);
  }

  private conflictsOf(uses: readonly Use[]): Users<Operation>[] {
    const found: Users<Operation>[] = [];
    for (const use of uses) {
      if (use.history === null || use.history.isClearFor(this.queue)) continue;
      for (const users of use.history.conflictsOf(use, this)) found.push(users);
    }
    return found;
  }

  private notify(listeners: Set<() => void>): void {
    for (const listener of listeners) listener();
  }
}

/** Tells which operations cannot end before a certain kind has. Asking about a whole chain takes linear time. */
export class Search {
  private readonly dependent = new Set<Operation>();
  private readonly independent = new Set<Operation>();
  private readonly cursors: Cursors = new Map();

  constructor(private readonly isSought: (operation: Operation) => boolean) {}

  /** True if `operation` is one that is sought, or waits for one, however indirectly. */
  reaches(operation: Operation): boolean {
    const pending: Iterable<Operation>[] = [[operation]];
    for (const operations of pending) {
      for (const next of operations) {
        if (next.isOver || this.independent.has(next)) continue;
        if (this.dependent.has(next) || this.isSought(next)) {
          // What this search has passed may lie on the way here.
          this.independent.clear();
          this.cursors.clear();
          this.dependent.add(operation);
          return true;
        }
        this.independent.add(next);
        pending.push(next.predecessors(this.cursors));
      }
    }
    return false;
  }
}
