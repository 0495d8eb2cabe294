// What all operations share: their life from submission to their end, and the polling of their completion flags.
import { performance } from 'node:perf_hooks';
import { FLAGS_OF_KIND } from '../../bindings/openmp';
import { type NativeDependence, TaskThread } from '../../bindings/openmp-tasks';
import { refuse } from '../core/errors';
import { type Activity, Poller, type Watched } from '../schedule/poller';
import { isAnyHandleLive } from './depobj';
import { openmp } from './devices';
import { exitJobs, isExiting } from './exit';
import { bothCauses, type Causes, FailureLog } from './failures';
import { type Flag, FlagPool } from './flags';
import { type Dependence, DependenceGraph, GraphNode, isMutex } from './graph';

const EXIT_PATIENCE_MILLISECONDS = 2000;

/** Blocks this thread for a moment, for the waits that cannot use the event loop. */
export function sleepBriefly(): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.1);
}

/** Refuses an asynchronous call once the event loop has had its last turn. */
export function checkNotExiting(): void {
  if (isExiting()) throw refuse('OFFLOAD_FAIL', 'the process is exiting; use the blocking copies');
}

/** One thread's unfinished operations and their failures. It starts libomp's tasks when they are first needed. */
export class TaskScheduler implements Watched {
  readonly graph = new DependenceGraph();
  readonly failures = new FailureLog(this.graph);
  readonly flags = new FlagPool();
  /** The operations that wait for no other, and whose flags have not been seen. Only their flags can be set. */
  readonly runnable: Operation[] = [];
  private readonly poller = new Poller();
  private thread: TaskThread | undefined;

  /** libomp's side of this thread, or a refusal if no task can be submitted. */
  requireThread(): TaskThread {
    checkNotExiting();
    if (this.thread === undefined) openmp();
    return (this.thread ??= new TaskThread());
  }

  /** Call whenever an operation has been added, or may have become runnable, outside a poll. */
  keepPolling(): void {
    this.thread?.parkOrWakeHelpers();
    if (this.runnable.length === 0) return;
    exitJobs().add(this.finishRunnable);
    this.poller.watch(this);
  }

  /** Wakes the helper threads for native code that is about to give them tasks. Call `keepPolling` afterwards. */
  wakeHelpers(): void {
    this.thread?.wakeHelpers();
  }

  poll(): Activity {
    const hasMoved = this.collectFlags();
    this.thread?.parkOrWakeHelpers();
    if (this.runnable.length > 0) return hasMoved ? 'moved' : 'waiting';
    // All that is left waits for a host task, whose own timers and sockets decide whether the process lives on.
    exitJobs().delete(this.finishRunnable);
    return 'idle';
  }

  /** Returns whether any flag was set. A whole chain ends in one pass, since each link makes the next runnable. */
  private collectFlags(): boolean {
    const { runnable } = this;
    let kept = 0;
    for (let index = 0; index < runnable.length; index++) {
      const operation = runnable[index];
      if (operation.isFlagSet()) operation.acknowledgeFlag();
      else runnable[kept++] = operation;
    }
    const hasMoved = kept < runnable.length;
    runnable.length = kept;
    return hasMoved;
  }

  /** libomp runs all that it can before the process ends. That must happen while the arrays and the driver exist. */
  private readonly finishRunnable = (): void => {
    let movedAt = performance.now();
    while (this.runnable.length > 0 && performance.now() - movedAt < EXIT_PATIENCE_MILLISECONDS) {
      if (this.collectFlags()) movedAt = performance.now();
      else sleepBriefly();
    }
  };
}

/** A host task, or a batch of work for the helper threads. Its flag is set when its turn has come, or its work is over. */
export abstract class Operation extends GraphNode {
  protected readonly thread: TaskThread;
  protected readonly flag: Flag;
  private readonly refusalsBefore: Causes;

  /** The subclass must go on to submit what sets the flag, so everything is checked before this. */
  constructor(
    protected readonly scheduler: TaskScheduler,
    dependences: readonly Dependence[],
    /** For messages. */
    readonly description: string,
  ) {
    const { graph, failures, flags } = scheduler;
    const thread = scheduler.requireThread();
    super(graph.nextSequence(), dependences);
    this.thread = thread;
    this.flag = flags.take(thread);
    this.refusalsBefore = failures.refused.before(dependences);
    thread.renewScopeIfDue(isAnyHandleLive());
    thread.countDependences(dependences.length, dependences.length);
    for (const { address, flags } of dependences) thread.separateSets(address, flags);
    graph.waitForConflicts(this);
    graph.add(this);
    thread.countOperations(0, 1);
    if (this.blockerCount > 0) {
      thread.parkOrWakeHelpers();
    } else {
      this.unblock();
      scheduler.keepPolling();
    }
  }

  /** Called when the flag has been seen. It must call no code of the user's. */
  protected abstract onFlag(): void;

  isFlagSet(): boolean {
    return this.flag.isSet;
  }

  acknowledgeFlag(): void {
    this.thread.countOperations(-1, 0);
    this.onFlag();
  }

  unblock(): void {
    this.thread.countOperations(1, -1);
    this.scheduler.runnable.push(this);
  }

  /**
   * Its dependences as libomp gets them. The helper threads look only at the ends of their queues, so tasks that wait for
   * a lock which JavaScript holds could hide the very copy that the holder awaits. So libomp orders a `mutexinoutset`
   * as an `inoutset`, and the lock is in JavaScript.
   */
  protected nativeDependences(): NativeDependence[] {
    return this.dependences.map((each) => (isMutex(each) ? { ...each, flags: FLAGS_OF_KIND.inoutset } : each));
  }

  /** Leaves the graph. `failure` is what its outcome returned, which its dependents then come after too. */
  protected end(failure: Causes): void {
    const { dependences, scheduler } = this;
    const { ended } = scheduler.failures;
    ended.add(dependences, bothCauses(bothCauses(this.refusalsBefore, ended.before(dependences)), failure));
    this.thread.countDependences(0, -dependences.length);
    scheduler.flags.giveBack(this.flag);
    scheduler.graph.remove(this);
  }
}
