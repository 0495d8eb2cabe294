// Who waits for which position of a queue, and which of them each failure is reported to.

/** The error is boxed, because a host function may throw anything, even undefined. */
export interface Failure {
  readonly position: number;
  readonly error: unknown;
  /** A blocking copy has thrown it. It stays for the queue's own wait, but no further copy throws it. */
  seen?: boolean;
}

export interface Wait {
  readonly position: number;
  /** Whether it is a caller's wait, which takes failures, or the package's own, which leaves them. */
  readonly reports: boolean;
  /** A failure that it covers, which an earlier wait has taken meanwhile. */
  inherited?: Failure;
  end(failure: Failure | undefined): void;
}

/** After a device is lost every operation fails, and the first failures say all there is to say. */
const MOST_FAILURES_KEPT = 1000;

export class Waits {
  private readonly byPosition = new Map<number, Set<Wait>>();
  private failures: Failure[] = [];
  private reached = 0;

  get isEmpty(): boolean {
    return this.byPosition.size === 0;
  }

  /** `wait.position` has not been reached. */
  add(wait: Wait): void {
    this.byPosition.set(wait.position, (this.byPosition.get(wait.position) ?? new Set<Wait>()).add(wait));
  }

  remove(wait: Wait): void {
    this.byPosition.get(wait.position)?.delete(wait);
  }

  fail(position: number, error: unknown): void {
    if (this.failures.length < MOST_FAILURES_KEPT) this.failures.push({ position, error });
  }

  /** The first failure up to `position` that neither a wait nor this method has given yet. */
  peekFailure(position: number): Failure | undefined {
    const unseen = this.failures.filter((failure) => failure.position <= position && !failure.seen);
    for (const failure of unseen) failure.seen = true;
    return unseen[0];
  }

  hasFailure(position: number): boolean {
    return this.failures.some((failure) => failure.position <= position);
  }

  /** The first unreported failure up to `position`. The waits that are pending and cover it get it too, later ones not. */
  takeFailure(position: number): Failure | undefined {
    if (this.failures.length === 0) return undefined;
    const covered = this.failures.filter((failure) => failure.position <= position);
    if (covered.length === 0) return undefined;
    this.failures = this.failures.filter((failure) => failure.position > position);
    const first = covered.reduce((earliest, next) => (next.position < earliest.position ? next : earliest));
    for (const [at, waits] of this.byPosition) {
      if (at >= first.position) for (const wait of waits) wait.inherited ??= first;
    }
    return first;
  }

  /** Ends the waits up to `completed`, in order. */
  reach(completed: number): void {
    const first = this.reached + 1;
    this.reached = completed;
    if (this.byPosition.size === 0 || first > completed) return;
    const positions =
      completed - first < this.byPosition.size
        ? Array.from({ length: completed - first + 1 }, (_, index) => first + index)
        : [...this.byPosition.keys()].filter((position) => position <= completed).sort((a, b) => a - b);
    for (const position of positions) {
      const waits = [...(this.byPosition.get(position) ?? [])];
      this.byPosition.delete(position);
      const failure = waits.some((wait) => wait.reports) ? this.takeFailure(position) : undefined;
      for (const wait of waits) wait.end(failure ?? wait.inherited);
    }
  }
}
