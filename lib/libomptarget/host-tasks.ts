// JavaScript functions in the task graph. On the main thread a host task is two tasks of libomp: one sets a flag when
// its turn comes, and one holds back its dependents. JavaScript runs the function when it sees the flag, and then ends
// the hold. A Worker may be terminated with a hold in place, so there libomp is told nothing of host tasks.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers';
import { isMainThread } from 'node:worker_threads';
import { refuse } from '../core/errors';
import { Fifo } from '../core/fifo';
import { traceTime } from '../core/trace';
import type { Span } from '../memory/spans';
import { isAwaitedBy } from '../schedule/awaiting';
import { isExiting } from './exit';
import type { Causes } from './failures';
import { type Dependence, DependentSearch, type GraphNode, isMutex } from './graph';
import { type DeadlockGuard, type Outcome, unobserved } from './outcome';
import { Operation, type TaskScheduler } from './scheduler';
import { recorder } from './trace';
import { hold, unhold } from './work';

/** What a host task does. */
export interface HostWork<T> {
  /** For messages and the timeline. */
  readonly name: string;
  /** Read when it is over. Without them it is left off the timeline. */
  readonly details?: Record<string, unknown>;
  /** The memory that is kept alive from its submission until it is over. */
  readonly spans: readonly Span[];
  /** `user` is a function of the caller's. `native` may give the helper threads tasks, so they stay awake for it. */
  readonly kind: 'user' | 'native' | 'internal';
  /** Called from the event loop when its turn has come. It is given the task's sequence number unless it is `user`. */
  readonly start: (sequence: number) => T | PromiseLike<T>;
}

/** The lock of a `mutexinoutset` address, for as long as it is held or wanted. */
interface Mutex {
  holder: HostTask | null;
  readonly wanting: Fifo<HostTask>;
}

/** One host task, from its submission until its function has settled. */
export class HostTask extends Operation {
  isRunning = false;
  /** The operations and taskwaits that its function is known to await. */
  readonly awaited = new Set<GraphNode>();
  /** Settles in the next turn of the event loop, when the promises that the function has made are all chained. */
  private nextSearch: Promise<DependentSearch> | null = null;
  private readonly mutexAddresses = this.dependences.filter(isMutex).map(({ address }) => address);
  private readonly hold = this.submitToLibomp();
  private start!: () => void;
  /** Resolves when it has had its turn and holds its locks. */
  readonly started = new Promise<void>((resolve) => (this.start = resolve));

  constructor(
    scheduler: TaskScheduler,
    dependences: readonly Dependence[],
    description: string,
    private readonly mutexes: Map<bigint, Mutex>,
  ) {
    super(scheduler, dependences, description);
  }

  override isFlagSet(): boolean {
    return !isMainThread || super.isFlagSet();
  }

  override alsoAwaited(): Iterable<GraphNode> {
    if (this.uses === null) return [];
    if (this.isRunning) return this.awaited;
    return this.mutexAddresses.flatMap((address) => this.mutexes.get(address)?.holder ?? []);
  }

  /** A search for what waits for this task, shared by all that its function awaits in this turn. */
  searchNextTurn(): Promise<DependentSearch> {
    return (this.nextSearch ??= new Promise((resolve) => setImmediate(resolve)).then(() => {
      this.nextSearch = null;
      return new DependentSearch(this);
    }));
  }

  /** Counts it as an operation that needs the helper threads, or ends that. */
  keepHelpersAwake(isNeeded: boolean): void {
    this.thread.countOperations(isNeeded ? 1 : -1, 0);
    this.thread.parkOrWakeHelpers();
  }

  /** Lets its dependents run. */
  finish(failure: Causes): void {
    this.isRunning = false;
    this.end(failure);
    // A copy that started now could outlive its arrays.
    if (isExiting()) return;
    this.unlock();
    if (this.hold !== null) this.thread.endHold(this.hold);
    this.scheduler.keepPolling();
  }

  /** It takes all of its locks or none, so that a task that cannot run never keeps another from it. */
  protected onFlag(): void {
    const { mutexes, mutexAddresses } = this;
    const taken = mutexAddresses.map((address) => mutexes.get(address)).find((mutex) => mutex?.holder);
    if (taken !== undefined) return taken.wanting.push(this);
    for (const address of mutexAddresses) {
      mutexes.set(address, { holder: this, wanting: mutexes.get(address)?.wanting ?? new Fifo() });
    }
    this.start();
  }

  /** Returns the event of its hold. Without dependences there is nothing to hold back. */
  private submitToLibomp(): bigint | null {
    if (!isMainThread) return null;
    const dependences = this.nativeDependences();
    this.thread.submit([this.flag.setter], dependences);
    return dependences.length === 0 ? null : this.thread.submitHold(dependences);
  }

  private unlock(): void {
    const { mutexes, mutexAddresses } = this;
    for (const address of mutexAddresses) (mutexes.get(address) as Mutex).holder = null;
    for (const address of mutexAddresses) {
      const { wanting } = mutexes.get(address) as Mutex;
      while (!mutexes.get(address)?.holder && wanting.length > 0) {
        const next = wanting.at(0) as HostTask;
        wanting.shift();
        next.onFlag();
      }
      if (!mutexes.get(address)?.holder) mutexes.delete(address);
    }
  }
}

/** A caller's function is awaited only here, so this function's frame in an asynchronous stack trace marks a task. */
async function awaitTaskFunction<T>(body: () => T | PromiseLike<T>): Promise<T> {
  return await body();
}

/** One thread's host tasks. */
export class HostTasks {
  /** How many have been submitted and are not over. */
  pendingCount = 0;
  private runningFunctions = 0;
  private readonly mutexes = new Map<bigint, Mutex>();
  private readonly context = new AsyncLocalStorage<HostTask>();

  constructor(private readonly scheduler: TaskScheduler) {}

  /** The task whose function the caller is part of, if that is still running. */
  get current(): HostTask | undefined {
    const task = this.runningFunctions === 0 ? undefined : this.context.getStore();
    return task?.isRunning ? task : undefined;
  }

  /** Puts work into the graph, and returns its sequence number. */
  submit<T>(work: HostWork<T>, dependences: readonly Dependence[], outcome: Outcome<T>): number {
    // It throws if the trace cannot be written, and so comes before anything is submitted.
    recorder();
    const description = work.kind === 'user' ? `the task ${work.start.name || '(anonymous)'}` : work.name;
    const task = new HostTask(this.scheduler, dependences, description, this.mutexes);
    outcome.operation = task;
    this.pendingCount++;
    hold(work.spans);
    void this.run(task, work, outcome);
    return task.sequence;
  }

  /** Inside a task, it makes the await of an operation that waits for that task reject instead of hang. */
  readonly guardAgainstDeadlock: DeadlockGuard = (operation, promise, onDeadlock) => {
    const task = this.current;
    if (task === undefined || (operation.blockerCount === 0 && !(operation instanceof HostTask))) return null;
    return task.searchNextTurn().then((dependents) => {
      // A handler whose result nobody awaits cannot keep the task from ending.
      if (!task.isRunning || operation.uses === null || !isAwaitedBy(awaitTaskFunction)) return unobserved(promise);
      if (dependents.includes(operation)) {
        onDeadlock();
        throw refuse(
          'OFFLOAD_FAIL',
          `${task.description} awaits ${(operation as Operation).description}, which waits for that task to end ` +
            '(a deadlock); inside a task, leave out the depobjs that the task itself holds, or do not await',
        );
      }
      task.awaited.add(operation);
      return unobserved(promise).finally(() => task.awaited.delete(operation));
    });
  };

  private async run<T>(task: HostTask, work: HostWork<T>, outcome: Outcome<T>): Promise<void> {
    // Awaiting from here on gives the function the asynchronous context of its submitter.
    await task.started;
    const record = recorder();
    const startTime = record === null ? 0 : traceTime();
    task.isRunning = true;
    if (work.kind === 'native') task.keepHelpersAwake(true);
    if (work.kind === 'user') this.runningFunctions++;
    let failure: Causes = null;
    try {
      const body = work.start as () => T;
      outcome.succeed(
        await (work.kind === 'user' ? this.context.run(task, awaitTaskFunction, body) : work.start(task.sequence)),
      );
    } catch (error) {
      failure = outcome.fail(error, task.sequence);
    }
    // While it is enabled, every promise of the process is slower.
    if (work.kind === 'user' && --this.runningFunctions === 0) this.context.disable();
    if (work.kind === 'native') task.keepHelpersAwake(false);
    if (work.details !== undefined) record?.(work.name, startTime, traceTime(), work.details);
    unhold(work.spans);
    this.pendingCount--;
    task.finish(failure);
  }
}
