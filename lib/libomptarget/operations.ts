// What copies and host tasks share: their life from submission to settlement, and the polling of their flags.
import { isMainThread } from 'node:worker_threads';
import { performance } from 'node:perf_hooks';
import { DEPENDENCE_WORDS, FLAGS_OF_KIND } from '../../bindings/openmp';
import {
  renewScopeIfDue,
  restOrWakeHelpers,
  submitEmpty,
  type TaskThread,
  taskThread,
} from '../../bindings/openmp-tasks';
import { refuse } from '../core/errors';
import { type Activity, watch } from '../schedule/poller';
import type { Dependence } from './depobj';
import { openmp } from './devices';
import { beforeExit, cancelBeforeExit, isExiting } from './exit';
import { bothCauses, type Causes, endedCauses, refusedCauses } from './failures';
import { Flag } from './flags';
import { latestPendingFlags, Pending } from './pending';

/** The operations that wait for nothing, and whose flags have not been seen. */
const runnable: Operation[] = [];

/** Looks at every flag that can be set. A whole chain ends in one pass, since each link adds the next. */
function collect(): boolean {
  let kept = 0;
  for (let index = 0; index < runnable.length; index++) {
    const operation = runnable[index];
    if (operation.isFlagSet()) operation.takeFlag();
    else runnable[kept++] = operation;
  }
  const moved = kept < runnable.length;
  runnable.length = kept;
  return moved;
}

const flags = {
  poll(): Activity {
    const moved = collect();
    if (moved) restOrWakeHelpers(taskThread());
    if (runnable.length > 0) return moved ? 'moved' : 'waiting';
    // All that is left waits for a host task, whose own timers and sockets decide whether the process lives on.
    cancelBeforeExit(finishRunnable);
    return 'idle';
  },
};

const EXIT_PATIENCE_MILLISECONDS = 2000;

/** libomp runs all that it can before the process ends. That must happen while the arrays and the driver still exist. */
function finishRunnable(): void {
  const neverNotified = new Int32Array(new SharedArrayBuffer(4));
  let movedAt = performance.now();
  while (runnable.length > 0 && performance.now() - movedAt < EXIT_PATIENCE_MILLISECONDS) {
    if (collect()) movedAt = performance.now();
    else Atomics.wait(neverNotified, 0, 0, 0.2);
  }
}

/** Call when an operation may have become runnable outside a poll. */
export function keepPolling(thread: TaskThread): void {
  restOrWakeHelpers(thread);
  if (runnable.length === 0) return;
  beforeExit(finishRunnable);
  watch(flags);
}

/** Refuses an asynchronous call where it cannot work. */
export function checkCanDefer(): void {
  if (!isMainThread) {
    throw refuse(
      'OFFLOAD_FAIL',
      'asynchronous OpenMP calls are refused in a Worker, because libomp crashes once a thread that made one has ' +
        'exited; use the blocking copies or a queue here, or make this call on the main thread',
    );
  }
  if (isExiting()) throw refuse('OFFLOAD_FAIL', 'the process is exiting; use the blocking copies');
}

/** The thread's task state, or a refusal. */
export function requireTaskThread(): TaskThread {
  checkCanDefer();
  openmp();
  return taskThread();
}

/**
 * libomp's helpers look only at the ends of their queues, so tasks that wait for a lock which JavaScript holds can hide
 * the very copy that the holder awaits. So libomp orders a `mutexinoutset` as an `inoutset`, and tasks.ts has the lock.
 */
function flagsForLibomp(flags: number): number {
  return flags === FLAGS_OF_KIND.mutexinoutset ? FLAGS_OF_KIND.inoutset : flags;
}

/** Puts an empty writer between two sets of different kinds that libomp would take for one. */
function separateSets(thread: TaskThread, { address, flags }: Dependence): void {
  if (flagsForLibomp(flags) !== FLAGS_OF_KIND.inoutset) return;
  const previous = latestPendingFlags(address) ?? flags;
  if (previous === flags || flagsForLibomp(previous) !== FLAGS_OF_KIND.inoutset) return;
  submitEmpty(thread, BigUint64Array.of(address, 1n, BigInt(FLAGS_OF_KIND.inout)));
}

/** A host task, or a batch of copies, that libomp has been given. */
export abstract class Operation extends Pending {
  protected readonly flag = Flag.take();
  private readonly refusalsBefore: Causes;

  /** The subclass must go on to submit what sets the flag, so everything is checked before this. */
  constructor(
    protected readonly thread: TaskThread,
    dependences: readonly Dependence[],
  ) {
    super(dependences);
    this.refusalsBefore = refusedCauses.before(dependences);
    renewScopeIfDue(thread);
    thread.recordedDependences += dependences.length;
    thread.pendingDependences += dependences.length;
    for (const dependence of dependences) separateSets(thread, dependence);
    this.waitForDependences();
    this.enter();
    thread.blocked++;
    if (this.blockers === 0) {
      this.unblock();
      keepPolling(thread);
    } else {
      restOrWakeHelpers(thread);
    }
  }

  /** The flag has been set. It must call no code of the user's. */
  protected abstract onFlag(): void;

  isFlagSet(): boolean {
    return this.flag.isSet;
  }

  takeFlag(): void {
    this.thread.runnable--;
    this.onFlag();
  }

  protected unblock(): void {
    this.thread.blocked--;
    this.thread.runnable++;
    runnable.push(this);
  }

  /** Its dependences and its flag's, as an array of `kmp_depend_info`. */
  protected records(): BigUint64Array {
    const { dependences } = this;
    const words = new BigUint64Array((dependences.length + 1) * DEPENDENCE_WORDS);
    words.set([this.flag.depobj, 1n, BigInt(FLAGS_OF_KIND.inout)]);
    dependences.forEach((dependence, index) => {
      words.set([dependence.address, 1n, BigInt(flagsForLibomp(dependence.flags))], (index + 1) * DEPENDENCE_WORDS);
    });
    return words;
  }

  /** Call once the outcome has been told, with what it returned. */
  protected end(failure: Causes): void {
    const { dependences } = this;
    const inherited = bothCauses(this.refusalsBefore, endedCauses.before(dependences));
    endedCauses.add(dependences, bothCauses(inherited, failure));
    this.thread.pendingDependences -= dependences.length;
    this.flag.giveBack();
    this.leave();
  }
}
