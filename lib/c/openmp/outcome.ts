// The promise of a copy or a task. Its rejection may be left to a later taskwait, so Node must not see it as
// unhandled. It notes whether anyone listens instead.
import { type DependList, dependListIn, intendedDependences, NO_DEPENDENCES } from './depobj';
import { type Failure, markHeard, recordFailure, refusedCauses } from './failures';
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
  // As late as the handler runs: `promise.catch(ignore)` and then `taskwait()` in the same turn still rejects.
  void Promise.resolve(failure).then(markHeard);
}

class OpenMPPromise<T> extends Promise<T> {
  static override readonly [Symbol.species] = Promise;
  readonly #outcome: PromisedOutcome<T> | undefined;

  constructor(executor: ConstructorParameters<typeof Promise<T>>[0], outcome?: PromisedOutcome<T>) {
    super(executor);
    this.#outcome = outcome;
  }

  // `await`, `catch`, `finally` and `Promise.all` all come through here, as this is a subclass.
  override then<Fulfilled = T, Rejected = never>(
    onFulfilled?: ((value: T) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.#outcome?.addListener();
    return super.then(onFulfilled, onRejected);
  }
}

class PromisedOutcome<T> implements Outcome<T> {
  succeed!: (value: T) => void;
  private reject!: (error: unknown) => void;
  private hasListener = false;
  private failure: Failure | null = null;
  readonly promise: Promise<T> = new OpenMPPromise<T>((resolve, reject) => {
    this.succeed = resolve;
    this.reject = reject;
  }, this);

  addListener(): void {
    this.hasListener = true;
    if (this.failure !== null) hearSoon(this.failure);
  }

  fail(error: unknown, sequence: number): Failure {
    const failure = (this.failure = recordFailure(error, sequence));
    if (this.hasListener) hearSoon(failure);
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
