// The unfinished operations, and which of them waits for which. libomp decides when an operation runs, but has no call
// that tells what one waits for. This record says what a taskwait covers, which completion flags are worth polling,
// and whether a wait could ever end.
import { FLAGS_OF_KIND } from '../../bindings/openmp';

/** What a depobj said when it was used. Later changes to the depobj leave it alone. */
export interface Dependence {
  readonly address: bigint;
  /** libomp's flags for the kind; `out` and `inout` have the same. */
  readonly flags: number;
  /** Kept alive, so that no other array comes to lie at the address. */
  readonly target: unknown;
}

/** Whether operations with these flags on one address must keep their order. The members of one set need not. */
export function conflict(first: number, second: number): boolean {
  return first !== second || first === FLAGS_OF_KIND.inout;
}

/** Whether a dependence is of the kind `mutexinoutset`. */
export function isMutex({ flags }: Dependence): boolean {
  return flags === FLAGS_OF_KIND.mutexinoutset;
}

/** The unfinished uses of one address, as a linked list in the order of their submission. */
interface UseList {
  readonly address: bigint;
  last: Use | null;
  /** The flags of the last use, and the latest use that conflicts with them. */
  lastFlags: number;
  beforeLastSet: Use | null;
}

/** One operation's use of one address. */
interface Use {
  readonly node: GraphNode;
  readonly list: UseList;
  /** It stays when the use has ended, so that a search from here still finds the earlier ones. */
  previous: Use | null;
  next: Use | null;
  /** The nodes that wait for this use and for all before it. */
  waiters: GraphNode[] | null;
}

/** An operation or a taskwait. */
export abstract class GraphNode {
  /** How many lists it still waits in. */
  blockerCount = 0;
  /** For each of those lists, the last use that it waits for. */
  awaitedUses: Use[] | null = null;
  /** Its own uses, from when it is added to the graph until it is removed. */
  uses: Use[] | null = null;

  constructor(
    /** Its place among all operations, refusals and waits, in the order in which they were asked for. */
    readonly sequence: number,
    readonly dependences: readonly Dependence[],
  ) {}

  /** Called once, when all that it waited for has been removed; never if it had nothing to wait for. */
  abstract unblock(): void;

  /** What it waits for besides its dependences. */
  alsoAwaited(): Iterable<GraphNode> {
    return [];
  }
}

function lastConflicting(list: UseList | undefined, flags: number): Use | null {
  if (list === undefined) return null;
  return conflict(list.lastFlags, flags) ? list.last : list.beforeLastSet;
}

function append(list: UseList, node: GraphNode): Use {
  const use: Use = { node, list, previous: list.last, next: null, waiters: null };
  if (list.last !== null) list.last.next = use;
  return (list.last = use);
}

function waitForUse(node: GraphNode, use: Use | null): void {
  if (use === null) return;
  node.blockerCount++;
  if (node.awaitedUses === null) node.awaitedUses = [use];
  else node.awaitedUses.push(use);
  if (use.waiters === null) use.waiters = [node];
  else use.waiters.push(node);
}

function dropBlocker(node: GraphNode): void {
  if (--node.blockerCount > 0) return;
  node.awaitedUses = null;
  node.unblock();
}

/** Moves the shorter list's items, so that handing waiters on again and again takes little time in all. */
function joinLists(first: GraphNode[] | null, second: GraphNode[]): GraphNode[] {
  if (first === null) return second;
  const [shorter, longer] = first.length < second.length ? [first, second] : [second, first];
  for (const waiter of shorter) longer.push(waiter);
  return longer;
}

/** The unfinished operations of one thread. */
export class DependenceGraph {
  /** The sequence number that was given out last. */
  latestSequence = 0;
  private readonly lists = new Map<bigint, UseList>();
  /** Every operation has a use in this list, for the waits that cover everything. */
  private readonly all: UseList = { address: 0n, last: null, lastFlags: 0, beforeLastSet: null };

  /** A number for a new operation, refusal or wait. */
  nextSequence(): number {
    return ++this.latestSequence;
  }

  /** Makes a node wait for the operations that its dependences conflict with. */
  waitForConflicts(node: GraphNode): void {
    for (const { address, flags } of node.dependences)
      waitForUse(node, lastConflicting(this.lists.get(address), flags));
  }

  /** Makes a node wait for every operation that is in the graph now. */
  waitForAll(node: GraphNode): void {
    waitForUse(node, this.all.last);
  }

  /** Adds an operation, so that later ones can wait for it. */
  add(node: GraphNode): void {
    node.uses = [append(this.all, node)];
    for (const { address, flags } of node.dependences) {
      let list = this.lists.get(address);
      if (list === undefined) {
        this.lists.set(address, (list = { address, last: null, lastFlags: flags, beforeLastSet: null }));
      }
      list.beforeLastSet = lastConflicting(list, flags);
      list.lastFlags = flags;
      node.uses.push(append(list, node));
    }
  }

  /** Removes an operation that has ended, and unblocks the nodes that waited for nothing else. */
  remove(node: GraphNode): void {
    const uses = node.uses ?? [];
    node.uses = null;
    for (const use of uses) {
      const { list, previous, next, waiters } = use;
      if (previous !== null) previous.next = next;
      if (next !== null) next.previous = previous;
      else list.last = previous;
      if (list.beforeLastSet === use) list.beforeLastSet = previous;
      if (list.last === null && list !== this.all) this.lists.delete(list.address);
      use.next = use.waiters = null;
      if (waiters === null) continue;
      if (previous !== null) previous.waiters = joinLists(previous.waiters, waiters);
      else waiters.forEach(dropBlocker);
    }
  }
}

function directlyAwaited(item: GraphNode | Use): (GraphNode | Use)[] {
  if (item instanceof GraphNode) return [...item.alsoAwaited(), ...(item.awaitedUses ?? [])];
  return [...(item.node.uses === null ? [] : [item.node]), ...(item.previous === null ? [] : [item.previous])];
}

/** Tells which nodes wait for one task. It remembers its answers, so that asking about a whole chain takes linear time. */
export class DependentSearch {
  private readonly dependent: Set<GraphNode | Use>;
  private readonly independent = new Set<GraphNode | Use>();

  constructor(task: GraphNode) {
    this.dependent = new Set([task]);
  }

  /** Whether `node` is the task, or waits for it directly or through any others. */
  includes(node: GraphNode): boolean {
    const reached = new Set<GraphNode | Use>([node]);
    for (const item of reached) {
      if (this.dependent.has(item)) return this.dependent.add(node).has(node);
      for (const awaited of directlyAwaited(item)) if (!this.independent.has(awaited)) reached.add(awaited);
    }
    for (const item of reached) this.independent.add(item);
    return false;
  }
}
