// Runs the functions that callers put in a queue, and finds one that waits for work which is queued behind itself.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setImmediate, setTimeout } from 'node:timers';
import { isAwaitedBy } from './awaiting';

/** The longest delay that a timer takes. */
const MOST_TIMER_MILLISECONDS = 2 ** 31 - 1;

/** One call of a host function. */
export class HostCall {
  /** True once the function has ended, and its promise has settled if it returned one. */
  finished = false;
  /** Where it was enqueued, so that it sees that caller's `AsyncLocalStorage` stores and not the poller's. */
  readonly context = new AsyncResource('llvm-offload.HostCall');
}

/** While a host function is running, this frame ends the asynchronous stack of whatever it awaits. */
async function awaitHostFunction(run: () => unknown): Promise<void> {
  await run();
}

/** The host functions that are running. */
export class HostFunctions {
  private readonly storage = new AsyncLocalStorage<HostCall>();
  private running = 0;
  /** The waits that running calls have started for work that is queued behind them. */
  private readonly selfWaits = new Map<HostCall, SelfWait[]>();
  /** With nothing left in the event loop, a function that has not ended can only be waiting for itself. */
  private readonly rejectSelfWaits = (): void => {
    for (const waits of this.selfWaits.values()) for (const wait of waits.splice(0)) wait.onDeadlock();
  };

  /** The call that the current code runs for, if any. */
  get current(): HostCall | undefined {
    return this.running > 0 ? this.storage.getStore() : undefined;
  }

  /** Calls `run`, and then `onEnd` with what it threw, if it did. */
  start(call: HostCall, run: () => unknown, onEnd: (thrown?: { error: unknown }) => void): void {
    const end = (thrown?: { error: unknown }): void => {
      call.finished = true;
      // Tracking the current call slows every promise in the process, so it is off between calls.
      if (--this.running === 0) this.storage.disable();
      if (this.selfWaits.delete(call) && this.selfWaits.size === 0) process.off('beforeExit', this.rejectSelfWaits);
      onEnd(thrown);
    };
    this.running++;
    awaitHostFunction(() => call.context.runInAsyncScope(() => this.storage.run(call, run))).then(
      () => end(),
      (error: unknown) => end({ error }),
    );
  }

  /** Has the wait rejected if the event loop runs empty before `call` ends. */
  noteSelfWait(call: HostCall, wait: SelfWait): void {
    if (call.finished) return;
    if (this.selfWaits.size === 0) process.on('beforeExit', this.rejectSelfWaits);
    const waits = this.selfWaits.get(call) ?? [];
    waits.push(wait);
    this.selfWaits.set(call, waits);
  }
}

/**
 * A wait that a host function has started, for work that is queued behind that function. It is harmless unless the
 * function goes on to await it. Each use of the promise is therefore checked, and `onDeadlock` must reject it.
 */
export class SelfWait extends Promise<void> {
  onDeadlock = (): void => {};

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  override then<Value = void, Reason = never>(
    onFulfilled?: ((value: void) => Value | PromiseLike<Value>) | null,
    onRejected?: ((reason: unknown) => Reason | PromiseLike<Reason>) | null,
  ): Promise<Value | Reason> {
    const outcome = super.then();
    let isOver = false;
    const over = outcome.catch(() => {}).then(() => (isOver = true));
    // The function may come to await a helper's promise at any time, so this looks again after ever longer pauses.
    const look = (pause: Promise<unknown>, milliseconds: number): Promise<void> =>
      pause.then(() => {
        if (isOver) return outcome;
        if (isAwaitedBy(awaitHostFunction)) this.onDeadlock();
        const timer = new Promise((resolve) => setTimeout(resolve, milliseconds).unref());
        return look(Promise.race([over, timer]), Math.min(2 * milliseconds, MOST_TIMER_MILLISECONDS));
      });
    // By the next turn of the event loop, the promises between this one and its user have all been linked.
    return look(new Promise((resolve) => setImmediate(resolve)), 1).then(onFulfilled, onRejected);
  }
}
