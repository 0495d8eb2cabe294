// Runs callers' functions for queues and for OpenMP's tasks, and finds one that waits for work which lies behind it.
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers';
import { type Operation, Search } from './operation';
import { OUTSIDE } from './places';

/** What a function that is nested deeper submits goes to the end of the order, so that recursion starves nothing. */
const MOST_NESTING = 16;

/** A wait that was begun inside a host function. */
export interface InnerWait {
  readonly operation: Operation;
  /** Rejects the wait. */
  refuse(): void;
}

/** A caller's function, from when it is submitted. */
export class HostFunction {
  state: 'pending' | 'running' | 'ended' = 'pending';
  /** The `within` of what it submits. */
  within = OUTSIDE;
  /** The last operation that it has put on each queue. */
  readonly latestOn = new WeakMap<object, Operation>();
  /** Its unfinished waits. */
  readonly waits = new Set<InnerWait>();
  /** @internal Where it was submitted, so that it sees that caller's `AsyncLocalStorage` stores and not the poller's. */
  readonly context = new AsyncResource('llvm-offload.HostFunction');
  private unchecked: InnerWait[] = [];

  constructor(readonly operation: Operation) {}

  /** Notes a wait. If that is for work behind this function, it is refused unless the function ends within a turn. */
  addWait(wait: InnerWait): void {
    this.waits.add(wait);
    if (this.unchecked.push(wait) > 1) return;
    setImmediate(() => setImmediate(this.check.bind(this, this.unchecked.splice(0))));
  }

  /** What it waits for. */
  *awaited(): Generator<Operation, void> {
    if (this.state === 'running') for (const { operation } of this.waits) yield operation;
  }

  private check(waits: readonly InnerWait[]): void {
    if (this.state !== 'running') return;
    const search = new Search((operation) => operation === this.operation);
    for (const wait of waits) if (this.waits.has(wait) && search.reaches(wait.operation)) wait.refuse();
  }
}

/** A thread's running host functions. */
export class HostFunctions {
  private readonly storage = new AsyncLocalStorage<HostFunction>();
  private running = 0;

  /** The running function that the current code is part of, if any. */
  get current(): HostFunction | undefined {
    const current = this.running > 0 ? this.storage.getStore() : undefined;
    return current?.state === 'running' ? current : undefined;
  }

  /** Calls `body`, and then `onEnd` with how it settled. */
  start(host: HostFunction, body: () => unknown, onEnd: (result: PromiseSettledResult<unknown>) => void): void {
    const end = (result: PromiseSettledResult<unknown>): void => {
      host.state = 'ended';
      // Tracking the current function slows every promise in the process, so it is off between functions.
      if (--this.running === 0) this.storage.disable();
      onEnd(result);
    };
    const { within, sequence } = host.operation;
    host.within = within.length < MOST_NESTING ? [...within, sequence] : OUTSIDE;
    host.state = 'running';
    this.running++;
    const call = async (): Promise<unknown> => await body();
    host.context
      .runInAsyncScope(() => this.storage.run(host, call))
      .then(
        (value) => end({ status: 'fulfilled', value }),
        (reason: unknown) => end({ status: 'rejected', reason }),
      );
  }
}
