// What happens to a failure. It goes to every wait that covers it and that began before a caller got it. If no caller
// ever gets it, it is printed when the process ends.
import { inspect } from 'node:util';
import { type AtExit, REAL_EXIT } from './exit';

/** What an operation failed with. A host function may throw anything, even undefined. */
export interface Failure {
  readonly error: unknown;
  /** The sequence number at which a caller first got it. Work that is called later is not touched by it. */
  receivedAt: number;
}

/** The failures that an operation comes after, as a shared tree, so that passing them on takes constant time. */
export type Causes = Failure | readonly [earlier: Causes, later: Causes] | null;

/** The failures of both trees. */
export function bothCauses(earlier: Causes, later: Causes): Causes {
  if (later === null || earlier === later) return earlier;
  if (earlier === null || (!('error' in later) && later.includes(earlier))) return later;
  return !('error' in earlier) && earlier.includes(later) ? earlier : [earlier, later];
}

/** The failures that no caller had got by `sequence`, the latest first. It leaves out what is in `seen`, and adds to that. */
export function* failuresIn(causes: Causes, sequence: number, seen = new WeakSet<object>()): Generator<Failure, void> {
  for (const pending = [causes]; pending.length > 0;) {
    const node = pending.pop();
    if (!node || seen.has(node)) continue;
    seen.add(node);
    if (!('error' in node)) pending.push(...node);
    else if (node.receivedAt > sequence) yield node;
  }
}

/** The tree, or null if callers had got all of its failures by `sequence`. */
export function liveCauses(causes: Causes, sequence: number): Causes {
  return causes === null || failuresIn(causes, sequence).next().done === true ? null : causes;
}

const MOST_PRINTED = 10;
const LEAST_KEPT = 1000;

/** A thread's failures that no caller has got. */
export class Failures {
  private readonly unreceived = new Set<unknown>();

  constructor(
    readonly nextSequence: () => number,
    private readonly exit: AtExit = REAL_EXIT,
  ) {}

  record(error: unknown): Failure {
    this.unreceived.add(error);
    this.exit.jobs().add(this.print);
    return { error, receivedAt: Infinity };
  }

  /** Notes that a caller has got a failure. */
  receive(failure: Failure): void {
    if (failure.receivedAt === Infinity) failure.receivedAt = this.nextSequence();
    if (this.unreceived.delete(failure.error) && this.unreceived.size === 0) this.exit.jobs().delete(this.print);
  }

  /** Throws the earliest of the failures that touch work which was called at `sequence`. All count as received. */
  throwFirst(causes: Causes, sequence: number): void {
    if (causes === null) return;
    const failures = [...failuresIn(causes, sequence)];
    for (const failure of failures) this.receive(failure);
    if (failures.length > 0) throw failures[failures.length - 1].error;
  }

  private readonly print = (): void => {
    const errors = [...this.unreceived];
    const lines = errors
      .slice(0, MOST_PRINTED)
      .map((error) => `llvm-offload: work failed, and nothing waited for it: ${inspect(error)}\n`);
    if (errors.length > MOST_PRINTED) lines.push(`llvm-offload: ${errors.length - MOST_PRINTED} more failed\n`);
    this.unreceived.clear();
    this.exit.jobs().delete(this.print);
    this.exit.fail(lines.join(''));
  };
}

/** A failure as one queue, or OpenMP, has it for its waits. */
export interface Report {
  readonly failure: Failure;
  /** Its operation's place among the others. A wait throws the failure with the lowest. */
  readonly rank: number;
  /** The sequence number from which new waits leave it out. */
  reportedAt: number;
}

/** The failures that the waits of one queue, or OpenMP's taskwaits, may still have to throw. */
export class Reports {
  private readonly reports = new Set<Report>();
  private readonly known = new WeakSet<Failure>();
  /** The sequence numbers of the unfinished waits, the oldest first. */
  private readonly waits = new Set<number>();
  private forgetAtSize = LEAST_KEPT;

  constructor(private readonly failures: Failures) {}

  add(failure: Failure, rank: number): Report {
    const report = { failure, rank, reportedAt: Infinity };
    this.reports.add(report);
    this.known.add(failure);
    return report;
  }

  /** Adds a failure from elsewhere, unless it has been added before. */
  addOnce(failure: Failure, rank: number): void {
    if (!this.known.has(failure)) this.add(failure, rank);
  }

  /** Failures that callers get by reading, and never by a wait, would pile up. The first stays, for the next wait. */
  forgetReceived(): void {
    if (this.reports.size < this.forgetAtSize || this.waits.size > 0) return;
    const [, ...later] = this.reports;
    for (const report of later) if (report.failure.receivedAt !== Infinity) this.reports.delete(report);
    this.forgetAtSize = this.reports.size + Math.max(this.reports.size, LEAST_KEPT);
  }

  /** Notes that a caller has got a failure, so that no wait which begins later repeats it. */
  markReported(report: Report): void {
    this.failures.receive(report.failure);
    if (report.reportedAt === Infinity) report.reportedAt = this.failures.nextSequence();
    if (this.waits.size === 0) this.reports.delete(report);
  }

  /** Begins a wait, and ends it when `over` has resolved. If that rejects, the wait reports nothing. */
  endWaitAfter(over: Promise<void>, covers: (report: Report) => boolean): Promise<void> {
    const wait = this.beginWait();
    return over.then(
      () => this.endWait(wait, covers),
      (error: unknown) => {
        this.endWait(wait, () => false);
        throw error;
      },
    );
  }

  /** Throws what a wait that is over at once would. */
  throwFirst(covers: (report: Report) => boolean): void {
    this.endWait(this.beginWait(), covers);
  }

  /** Begins a wait, and gives its number for `endWait`. */
  private beginWait(): number {
    const wait = this.failures.nextSequence();
    this.waits.add(wait);
    return wait;
  }

  /** Ends a wait, and throws the first of the failures that it `covers`. All of those count as reported. */
  private endWait(wait: number, covers: (report: Report) => boolean): void {
    this.waits.delete(wait);
    if (this.reports.size === 0) return;
    let first: Report | undefined;
    const [oldestWait = Infinity] = this.waits;
    for (const report of this.reports) {
      if (report.reportedAt > wait && covers(report)) {
        if (first === undefined || report.rank < first.rank) first = report;
        this.markReported(report);
      }
      if (report.reportedAt < oldestWait) this.reports.delete(report);
    }
    if (first !== undefined) throw first.failure.error;
  }
}
