// The promise of a copy or a task. Its rejection may be left to a later taskwait, so Node must not see it as
// unhandled. It notes instead whether anyone has a handler on it, and whether anyone awaits its error.
import type { FailureLog, TaskFailure } from './failures';
import type { GraphNode } from './graph';

/** How an operation tells of its end. */
export interface Outcome<T> {
  /** The operation, from its submission until it ends. */
  operation?: GraphNode | null;
  succeed(value: T): void;
  /** Returns what a taskwait should report, if anything. */
  fail(error: unknown, sequence: number): TaskFailure | null;
}

/**
 * Given an operation and its promise, returns a promise to use in its place if waiting for it might never end. That one
 * rejects if so, after calling `onDeadlock`.
 */
export type DeadlockGuard = <T>(operation: GraphNode, promise: Promise<T>, onDeadlock: () => void) => Promise<T> | null;

/** Is told what callers do with an operation's promise, or with one derived from it. */
interface PromiseObserver {
  /** A handler has been attached, so a failure needs no warning. */
  noteHandler(): void;
  /** A failure will reach the caller, so later waits need not repeat it. */
  noteAwaiter(): void;
  /** What a handler should be attached to in place of `promise`, if anything. */
  substituteFor<T>(promise: Promise<T>): Promise<T> | null;
}

class ObservedPromise<T> extends Promise<T> {
  static override readonly [Symbol.species] = Promise;
  readonly #observer: PromiseObserver | undefined;

  constructor(executor: ConstructorParameters<typeof Promise<T>>[0], observer?: PromiseObserver) {
    super(executor);
    this.#observer = observer;
  }

  // `await`, `catch`, `finally` and `Promise.all` all come through here, as this is a subclass.
  override then<Fulfilled = T, Rejected = never>(
    onFulfilled?: ((value: T) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    const observer = this.#observer;
    const next = observer?.substituteFor(this)?.then(onFulfilled, onRejected) ?? super.then(onFulfilled, onRejected);
    if (observer === undefined) return next;
    observer.noteHandler();
    // `catch(() => {})` is how people quieten a promise whose failure they leave to a later wait.
    if (typeof onRejected === 'function' && onRejected.length === 0) return next;
    // One handler alone may be a side branch. It counts once the promise that it makes is awaited.
    if (typeof onFulfilled !== 'function' || typeof onRejected !== 'function') {
      return new ObservedPromise((resolve, reject) => void next.then(resolve, reject), observer);
    }
    observer.noteAwaiter();
    return next;
  }
}

/** A plain promise that settles as `promise` does. Making it counts as no handler of the caller's. */
export function unobserved<T>(promise: Promise<T>): Promise<T> {
  return Promise.prototype.then.call(promise) as Promise<T>;
}

/** The outcome of a call that returns a promise. */
export class PromisedOutcome<T> implements Outcome<T>, PromiseObserver {
  operation: GraphNode | null = null;
  private resolve!: (value: T) => void;
  private reject!: (error: unknown) => void;
  private hasHandler = false;
  private hasAwaiter = false;
  private failure: TaskFailure | null = null;
  readonly promise: Promise<T> = new ObservedPromise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  }, this);

  constructor(
    private readonly log: FailureLog,
    private readonly guard: DeadlockGuard,
  ) {}

  succeed(value: T): void {
    this.operation = null;
    this.resolve(value);
  }

  fail(error: unknown, sequence: number): TaskFailure {
    this.operation = null;
    this.failure = this.log.record(error, sequence);
    if (this.hasHandler) this.noteHandler();
    if (this.hasAwaiter) this.noteAwaiter();
    unobserved(this.promise).catch(() => {});
    this.reject(error);
    return this.failure;
  }

  noteHandler(): void {
    this.hasHandler = true;
    if (this.failure !== null) this.log.unobserved.delete(this.failure);
  }

  noteAwaiter(): void {
    this.hasAwaiter = true;
    // As late as the handler runs, so that a taskwait begun in the same turn still rejects.
    if (this.failure !== null) void Promise.resolve(this.failure).then((failure) => this.log.markReported(failure));
  }

  substituteFor<U>(promise: Promise<U>): Promise<U> | null {
    if (this.operation === null || (promise as unknown) !== this.promise) return null;
    // An await that was refused will not receive the operation's own failure.
    return this.guard(this.operation, promise, () => (this.hasAwaiter = false));
  }
}
