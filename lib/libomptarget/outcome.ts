// How an operation's result reaches its caller: through its promise, if it has one, and through taskwait.
import { refuse } from '../core/errors';
import type { Failure, Report } from '../schedule/failures';
import type { Operation } from '../schedule/operation';
import type { TaskGraph } from './graph';

export interface Outcome<Result> {
  /** The operation, until it is over. */
  operation?: Operation;
  succeed(result: Result): void;
  /** `sequence` is that of the operation's call. */
  fail(failure: Failure, sequence: number): void;
}

/** The outcome of a call that returns no promise, so that only a taskwait reports its failure. */
export function reportedByTaskwait(graph: TaskGraph): Outcome<void> {
  return { succeed() {}, fail: (failure, sequence) => void graph.reports.add(failure, sequence) };
}

/** A promise that tells when it gets a handler. `await` calls `then` too, because this is not the class `Promise`. */
class NoticingPromise<Result> extends Promise<Result> {
  /** Gives the promise to put the handler on. */
  onHandler!: (plain: () => Promise<Result>) => Promise<Result> | null;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  override then<Value = Result, Reason = never>(
    onFulfilled?: ((value: Result) => Value | PromiseLike<Value>) | null,
    onRejected?: ((reason: unknown) => Reason | PromiseLike<Reason>) | null,
  ): Promise<Value | Reason> {
    return this.onHandler(() => super.then())?.then(onFulfilled, onRejected) ?? super.then(onFulfilled, onRejected);
  }
}

/** An outcome with a promise. A failure counts as received once that promise has a handler. */
export class PromisedOutcome<Result> implements Outcome<Result> {
  readonly promise: Promise<Result>;
  operation?: Operation;
  private resolve!: (result: Result) => void;
  private reject!: (error: unknown) => void;
  private handlers = 0;
  private report: Report | null = null;

  constructor(private readonly graph: TaskGraph) {
    const promise = new NoticingPromise<Result>((resolve, reject) => ([this.resolve, this.reject] = [resolve, reject]));
    promise.onHandler = (plain) => this.addHandler(plain);
    this.promise = promise;
  }

  succeed(result: Result): void {
    this.operation = undefined;
    this.resolve(result);
  }

  fail(failure: Failure, sequence: number): void {
    this.operation = undefined;
    this.report = this.graph.reports.add(failure, sequence);
    if (this.handlers > 0) this.graph.reports.markReported(this.report);
    // A taskwait, or else the end of the process, tells of it. So it is no unhandled rejection.
    void Promise.prototype.then.call(this.promise, undefined, () => {});
    this.reject(failure.error);
  }

  /** Inside a host function a handler is a wait, which is refused if it is for work behind that function. */
  private addHandler(plain: () => Promise<Result>): Promise<Result> | null {
    const { operation, graph } = this;
    this.handlers++;
    if (this.report !== null) graph.reports.markReported(this.report);
    if (operation === undefined || graph.scheduler.functions.current === undefined) return null;
    const deadlock = (caller: Operation): Error => {
      this.handlers--;
      return refuse(
        'OFFLOAD_FAIL',
        `${caller.description} awaits ${operation.description}, which waits for that task to end (a deadlock); ` +
          'inside a task, leave out the depobjs that the task itself holds, or do not await',
      );
    };
    return graph.scheduler.wait(operation, undefined, deadlock).then(plain);
  }
}
