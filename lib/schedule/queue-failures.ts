// One queue's failures: those that its waits report, and those that its operations pass on to work that waits for them.
import { bothCauses, type Causes, type Failure, type Failures, failuresIn, liveCauses, Reports } from './failures';
import type { QueueOperation } from './steps';

export class QueueFailures {
  /** The rank of each is the position of the operation that failed. */
  readonly reports: Reports;
  /** The failures that the queue's next operation comes after. */
  causes: Causes = null;
  /** Those at positions that have not been ended. */
  private later: { position: number; failure: Failure }[] = [];
  /** The causes that have been added to the reports, so that a long history is read once. */
  private readonly seen = new WeakSet<object>();

  constructor(private readonly failures: Failures) {
    this.reports = new Reports(failures);
  }

  /** Notes that the operation at `position` failed. The next caller who waits for it is told. */
  fail(position: number, error: unknown): void {
    this.reports.forgetReceived();
    const failure = this.failures.record(error);
    this.reports.add(failure, position);
    this.later.push({ position, failure });
  }

  /** Gives an operation that is about to end the failures that it comes after. */
  passOn(operation: QueueOperation): void {
    if (this.causes === null && operation.causes === null && this.later.length === 0) return;
    const { position, sequence, uses } = operation;
    const reached = this.later.filter((each) => each.position <= position);
    this.later = this.later.filter((each) => each.position > position);
    const earlier = bothCauses(this.causes, operation.causes);
    const all = reached.reduce((causes, { failure }) => bothCauses(causes, failure), earlier);
    this.causes = operation.causes = liveCauses(all, sequence);
    if (!uses.some((use) => use.writesHostMemory)) return;
    // What hands data to the host fails with the work that it waited for, on whichever queue that was.
    for (const failure of failuresIn(this.causes, sequence, this.seen)) this.reports.addOnce(failure, position);
  }
}
