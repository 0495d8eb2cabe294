// The promise of a copy or a task. Its rejection may be left to a later taskwait, so Node must not see it as
// unhandled. It notes instead whether anyone has a handler on it, and whether anyone awaits its error.
import { type DependList, dependListIn, intendedDependences, NO_DEPENDENCES } from './depobj';
import { type Failure, markHeard, recordFailure, refusedCauses, withholdWarning } from './failures';
import { nextSequence } from './pending';

/** How an operation tells of its end. */
export interface Outcome<T> {
  succeed(value: T): void;
  /** Returns what a taskwait should report, if anything. */
  fail(error: unknown, sequence: number): Failure | null;
}

/** For the C functions, which return no promise. */
export const REPORTED_BY_TASKWAIT: Outcome<void> = { succeed() {}, fail: recordFailure };

function hearSoon(failure: Failure): void {
  // As late as the handler runs, so that a taskwait begun in the same turn still rejects.
  void Promise.resolve(failure).then(markHeard);
}

/** Who attends to an operation's promise, or to one derived from it. */
interface Audience {
  /** Its failure needs no warning. */
  addHandler(): void;
  /** Its failure reaches the caller, so later waits need not repeat it. */
  addAwaiter(): void;
}

class OpenMPPromise<T> extends Promise<T> {
  static override readonly [Symbol.species] = Promise;
  readonly #outcome: Audience | undefined;

  constructor(executor: ConstructorParameters<typeof Promise<T>>[0], outcome?: Audience) {
    super(executor);
    this.#outcome = outcome;
  }

  // `await`, `catch`, `finally` and `Promise.all` all come through here, as this is a subclass.
  override then<Fulfilled = T, Rejected = never>(
    onFulfilled?: ((value: T) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    const next = super.then(onFulfilled, onRejected);
    const outcome = this.#outcome;
    if (outcome === undefined) return next;
    outcome.addHandler();
    // `catch(() => {})` is how people quieten a promise whose failure they leave to a later wait.
    if (typeof onRejected === 'function' && onRejected.length === 0) return next;
    // One handler alone may be a side branch. It counts once the promise that it makes is awaited.
    if (typeof onFulfilled !== 'function' || typeof onRejected !== 'function') {
      return new OpenMPPromise((resolve, reject) => void next.then(resolve, reject), outcome);
    }
    outcome.addAwaiter();
    return next;
  }
}

class PromisedOutcome<T> implements Outcome<T>, Audience {
  succeed!: (value: T) => void;
  private reject!: (error: unknown) => void;
  private hasHandler = false;
  private hasAwaiter = false;
  private failure: Failure | null = null;
  readonly promise: Promise<T> = new OpenMPPromise<T>((resolve, reject) => {
    this.succeed = resolve;
    this.reject = reject;
  }, this);

  addHandler(): void {
    this.hasHandler = true;
    if (this.failure !== null) withholdWarning(this.failure);
  }

  addAwaiter(): void {
    this.hasAwaiter = true;
    if (this.failure !== null) hearSoon(this.failure);
  }

  fail(error: unknown, sequence: number): Failure {
    const failure = (this.failure = recordFailure(error, sequence));
    if (this.hasHandler) withholdWarning(failure);
    if (this.hasAwaiter) hearSoon(failure);
    void Promise.prototype.then.call(this.promise, undefined, () => {});
    this.reject(error);
    return failure;
  }
}

/** Calls `submit` with the checked options. What it throws is a refusal, which a taskwait reports like any failure. */
export function promised<T>(options: unknown, submit: (depend: DependList, outcome: Outcome<T>) => void): Promise<T> {
  const outcome = new PromisedOutcome<T>();
  try {
    submit(dependListIn(options) ?? NO_DEPENDENCES, outcome);
  } catch (error) {
    const failure = outcome.fail(error, nextSequence());
    refusedCauses.add(intendedDependences(options), failure);
  }
  return outcome.promise;
}
