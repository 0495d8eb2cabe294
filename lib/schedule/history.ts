// Which unfinished operations read and write which ranges of one piece of memory, and so which must wait for which.
import { bothCauses, type Causes, liveCauses } from './failures';
import { type Address, type Interval, IntervalTree } from './interval-tree';
import { type Link, outermostOf, type Place, PlaceList } from './places';

/** How an operation uses a range. */
export enum Access {
  Read,
  Write,
  /** Loose uses are not ordered among themselves. They are those of OpenMP's asynchronous calls and of the C names. */
  LooseRead,
  LooseWrite,
  /** A write by a member of a set, which is ordered against all else: a launch on its program's variables, or a mutex. */
  Member,
  /** Takes no part in the order. */
  Unordered,
  /** Frees the memory, and so comes after everything. */
  End,
}

/** For each access, those that it must keep its order with. */
const CONFLICTS: Record<Access, readonly Access[]> = {
  [Access.Read]: [Access.Write, Access.LooseWrite, Access.Member],
  [Access.Write]: [Access.Write, Access.Read, Access.LooseRead, Access.LooseWrite, Access.Member],
  [Access.LooseRead]: [Access.Write, Access.Member],
  [Access.LooseWrite]: [Access.Write, Access.Read, Access.Member],
  [Access.Member]: [Access.Write, Access.Read, Access.LooseRead, Access.LooseWrite],
  [Access.Unordered]: [],
  [Access.End]: [Access.Write, Access.Read, Access.LooseRead, Access.LooseWrite, Access.Member, Access.Unordered],
};

/** An operation, as a history needs it. */
export interface User extends Place {
  readonly isOver: boolean;
  /** The queue that keeps it in order with its other operations, or null. */
  readonly queue: object | null;
}

/** The operations that use one range in one way. */
export class Users<Operation extends User> {
  /** Those that have not started, in the order of their places. */
  readonly waiting = new PlaceList<Operation>();
  /** Those that have. One may be left out once a later one waits for it, and some may be over. */
  started: Operation[] = [];
  /** The failures of those that are over, and of what they waited for. */
  causes: Causes = null;

  constructor(readonly access: Access) {}
}

/** A range that is in use, or whose users have left failures behind. */
export class Range<Operation extends User> implements Interval {
  /** Indexed by `Access`. */
  readonly users: (Users<Operation> | undefined)[] = [];
  /** How many unfinished uses it has. */
  count = 0;
  hasCauses = false;
  /** No user has an earlier place. It is 0 once one has started, since that concerns work at every place. */
  since = Infinity;

  constructor(
    readonly start: Address,
    readonly end: Address,
  ) {}
}

/** Something that must not be destroyed while an operation uses it. */
export interface Holdable {
  readonly released: boolean;
  hold(): void;
  unhold(): void;
}

/** One way to use one range. Any number of operations may have the same `Use`. */
export class RangeUse<Operation extends User> implements Interval {
  /** Valid while it has a `count`. */
  range: Range<Operation> | null = null;

  constructor(
    readonly resource: Holdable | null,
    /** Null if there is no memory to order, and the resource is only held. */
    readonly history: RangeHistory<Operation> | null = null,
    readonly start: Address = 0,
    readonly end: Address = 0,
    readonly access = Access.Unordered,
    /** True if the caller can see what it writes. */
    readonly writesHostMemory = false,
  ) {}
}

const EVERYTHING: Interval = { start: -Infinity, end: Infinity };

/** The unfinished uses of one piece of memory, or of all depobjs. */
export class RangeHistory<Operation extends User> {
  private readonly ranges = new IntervalTree<Range<Operation>>();
  private count = 0;
  private waitingCount = 0;
  /** The queue of every use since there was last none, or null if they differ. */
  private onlyQueue: object | null = null;
  private rangesWithCauses = 0;
  private causesSinceSweep = 0;

  /** True if it is plain that an operation of this queue, or of none, has nothing to wait for here. */
  isClearFor(queue: object | null): boolean {
    return this.rangesWithCauses === 0 && (this.count === 0 || (queue !== null && queue === this.onlyQueue));
  }

  /** The users that a use must keep its order with. With a place, it may leave out those that only wait behind that. */
  conflictsOf(use: RangeUse<Operation>, place?: Place): Users<Operation>[] {
    const found: Users<Operation>[] = [];
    for (const range of this.ranges.overlapping(use, place && outermostOf(place))) {
      if (range.hasCauses && this.waitingCount === 0) this.dropCauses(range, Number.MAX_SAFE_INTEGER);
      for (const access of CONFLICTS[use.access]) {
        const users = range.users[access];
        if (users !== undefined) found.push(users);
      }
    }
    return found;
  }

  /** Counts a use that must wait. Give the result to `start`. */
  addWaiting(use: RangeUse<Operation>, operation: Operation): Link<Operation> {
    this.waitingCount++;
    const link = this.enter(use, operation).waiting.add(operation);
    this.lowerSince(use.range as Range<Operation>, outermostOf(operation));
    return link;
  }

  /** Counts a use as started. Whatever conflicts with it must be over, or be waited for by a driver. */
  start(use: RangeUse<Operation>, operation: Operation, link: Link<Operation> | undefined): void {
    if (link !== undefined) {
      link.list.remove(link);
      this.waitingCount--;
    }
    const users = link === undefined ? this.enter(use, operation) : usersOf(use);
    const range = use.range as Range<Operation>;
    this.lowerSince(range, 0);
    if (use.access === Access.Write && !this.isClearFor(operation.queue)) {
      for (const access of CONFLICTS[Access.Write]) range.users[access]?.started.splice(0);
    }
    if (users.started.length > 2 * range.count) users.started = users.started.filter((other) => !other.isOver);
    const { started } = users;
    const followsLast =
      started.length > 0 && operation.queue !== null && started[started.length - 1].queue === operation.queue;
    started[followsLast ? started.length - 1 : started.length] = operation;
  }

  /** Ends a use that has started. Whoever would have waited for it then comes after `causes`. */
  end(use: RangeUse<Operation>, causes: Causes): void {
    const range = use.range as Range<Operation>;
    this.count--;
    range.count--;
    if (causes !== null) this.addCauses(range, usersOf(use), causes);
    else if (range.count === 0 && !range.hasCauses) this.ranges.delete(range);
  }

  private enter(use: RangeUse<Operation>, { queue }: Operation): Users<Operation> {
    if (this.count++ === 0) this.onlyQueue = queue;
    else if (this.onlyQueue !== queue) this.onlyQueue = null;
    if (use.range === null || use.range.count === 0) use.range = this.ranges.find(use) ?? this.addRange(use);
    use.range.count++;
    return usersOf(use);
  }

  private lowerSince(range: Range<Operation>, since: number): void {
    if (range.since <= since) return;
    range.since = since;
    this.ranges.refresh(range);
  }

  private addRange({ start, end }: Interval): Range<Operation> {
    const range = new Range<Operation>(start, end);
    this.ranges.add(range);
    return range;
  }

  private addCauses(range: Range<Operation>, users: Users<Operation>, causes: Causes): void {
    users.causes = bothCauses(users.causes, causes);
    if (!range.hasCauses) this.rangesWithCauses++;
    range.hasCauses = true;
    // Sweeping only after as many steps as it takes keeps the cost constant for each.
    if (++this.causesSinceSweep > this.ranges.size / 2) this.sweep();
  }

  /** Forgets the failures that callers had got before any waiting operation was called. */
  private sweep(): void {
    const ranges = this.ranges.overlapping(EVERYTHING);
    let horizon = Number.MAX_SAFE_INTEGER;
    for (const users of ranges.flatMap((range) => range.users)) {
      const first = users?.waiting.first?.item;
      if (first !== undefined) horizon = Math.min(horizon, outermostOf(first));
    }
    for (const range of ranges) if (range.hasCauses) this.dropCauses(range, horizon);
    this.causesSinceSweep = 0;
  }

  private dropCauses(range: Range<Operation>, sequence: number): void {
    for (const users of range.users) if (users !== undefined) users.causes = liveCauses(users.causes, sequence);
    if (range.users.some((users) => users?.causes)) return;
    range.hasCauses = false;
    this.rangesWithCauses--;
    if (range.count === 0) this.ranges.delete(range);
  }
}

function usersOf<Operation extends User>({ range, access }: RangeUse<Operation>): Users<Operation> {
  return ((range as Range<Operation>).users[access] ??= new Users(access));
}
