// Who waits for which position of a queue, and which of them each failure is reported to.

/** What one of a queue's operations failed with. A host function may throw anything, even undefined. */
export interface QueueFailure {
  readonly position: number;
  readonly error: unknown;
  /** A blocking copy has thrown it. It stays for the queue's own waiters, but no further copy throws it. */
  thrownByCopy?: boolean;
}

/** Someone who is to be told when a position is over. */
export interface Waiter {
  readonly position: number;
  /** True for a caller, to whom failures are reported. False for the package itself, which leaves them for a caller. */
  readonly takesFailures: boolean;
  /** A failure at or before its position, which was reported to an earlier waiter while this one was pending. */
  inherited?: QueueFailure;
  end(failure: QueueFailure | undefined): void;
}

/** After a device is lost every operation fails, and the first failures say all there is to say. */
const MOST_FAILURES_KEPT = 1000;

/** One queue's pending waiters, and its failures that have not been reported. */
export class Waiters {
  private readonly byPosition = new Map<number, Set<Waiter>>();
  private failures: QueueFailure[] = [];
  private reached = 0;

  /** True if nobody waits. */
  get isEmpty(): boolean {
    return this.byPosition.size === 0;
  }

  /** Adds a waiter whose position has not been reached. */
  add(waiter: Waiter): void {
    this.byPosition.set(waiter.position, (this.byPosition.get(waiter.position) ?? new Set<Waiter>()).add(waiter));
  }

  /** Removes a waiter. Returns false if it has already been ended. */
  remove(waiter: Waiter): boolean {
    return this.byPosition.get(waiter.position)?.delete(waiter) === true;
  }

  /** Notes that the operation at `position` failed. */
  fail(position: number, error: unknown): void {
    if (this.failures.length < MOST_FAILURES_KEPT) this.failures.push({ position, error });
  }

  /** The first failure up to `position` that has been neither reported nor thrown by an earlier blocking copy. */
  failureForCopy(position: number): QueueFailure | undefined {
    const fresh = this.failures.filter((failure) => failure.position <= position && !failure.thrownByCopy);
    for (const failure of fresh) failure.thrownByCopy = true;
    return fresh[0];
  }

  /** True if a failure up to `position` has not been reported. */
  hasFailure(position: number): boolean {
    return this.failures.some((failure) => failure.position <= position);
  }

  /**
   * Gives the first unreported failure up to `position`, and counts all up to there as reported.
   * Those who are already waiting for that operation or a later one get it too. Those who begin later do not.
   */
  takeFailure(position: number): QueueFailure | undefined {
    if (this.failures.length === 0) return undefined;
    const covered = this.failures.filter((failure) => failure.position <= position);
    if (covered.length === 0) return undefined;
    this.failures = this.failures.filter((failure) => failure.position > position);
    const first = covered.reduce((earliest, next) => (next.position < earliest.position ? next : earliest));
    for (const [at, waiters] of this.byPosition) {
      if (at >= first.position) for (const waiter of waiters) waiter.inherited ??= first;
    }
    return first;
  }

  /** Ends the waiters up to `completed`, in the order of their positions. */
  reach(completed: number): void {
    const first = this.reached + 1;
    this.reached = completed;
    if (this.byPosition.size > 0 && first <= completed) this.end(first, completed);
  }

  private end(first: number, last: number): void {
    // Walking the shorter of the two keeps the cost constant for each operation, however many are waiting.
    const positions =
      last - first < this.byPosition.size
        ? Array.from({ length: last - first + 1 }, (_, index) => first + index)
        : [...this.byPosition.keys()].filter((position) => position <= last).sort((a, b) => a - b);
    for (const position of positions) {
      const waiters = [...(this.byPosition.get(position) ?? [])];
      this.byPosition.delete(position);
      const failure = waiters.some((waiter) => waiter.takesFailures) ? this.takeFailure(position) : undefined;
      for (const waiter of waiters) waiter.end(failure ?? waiter.inherited);
    }
  }
}
