// Waiting for the task graph. libomp's own taskwait would block the thread, which the host tasks need.
import { FLAGS_OF_KIND } from '../../bindings/openmp';
import { refuse, show } from '../core/errors';
import { type DependList, type DependOptions, isHandleLive, readDependOptions, tokenAddress } from './depobj';
import { bothCauses, type Causes } from './failures';
import { type Dependence, DependentSearch, GraphNode, isMutex } from './graph';
import { checkNotExiting, type TaskScheduler } from './scheduler';
import { defer, reportedByTaskwait, taskGraph } from './tasks';
import { emptyWork } from './transfers';

/** The options of `taskwait`. */
export interface TaskwaitOptions extends DependOptions {
  /** Ends the wait early, with the signal's reason. The work goes on, and its failures are kept for a later wait. */
  readonly signal?: AbortSignal;
}

/** A wait is a node that nothing waits for, so it holds back no later operation. */
class Taskwait extends GraphNode {
  private readonly refusalsBefore: Causes;
  private settle: (() => void) | null = null;

  /** Without dependences it covers everything. */
  constructor(
    private readonly scheduler: TaskScheduler,
    private readonly covered: readonly Dependence[] | null,
  ) {
    super(scheduler.graph.nextSequence(), covered ?? []);
    this.refusalsBefore = scheduler.failures.refused.before(this.dependences);
    if (covered === null) scheduler.graph.waitForAll(this);
    else scheduler.graph.waitForConflicts(this);
  }

  finished(signal: AbortSignal | undefined): Promise<void> {
    const { failures } = this.scheduler;
    failures.beginWait(this.sequence);
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        this.settle = null;
        failures.endWait(this.sequence, null);
        reject(signal?.reason as Error);
      };
      signal?.addEventListener('abort', abort, { once: true });
      this.settle = () => {
        signal?.removeEventListener('abort', abort);
        const causes = bothCauses(this.refusalsBefore, failures.ended.before(this.dependences));
        const failure = failures.endWait(this.sequence, this.covered === null ? 'all' : causes);
        if (failure === undefined) resolve();
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- whatever the task threw
        else reject(failure.error);
      };
      if (this.blockerCount === 0) this.settle();
    });
  }

  unblock(): void {
    this.settle?.();
  }
}

/**
 * The dependences of a wait. Native code that has a depobj's handle can make tasks that only libomp knows of. So for
 * each such depobj this submits an empty task, which libomp runs after them, and which the wait covers through a token.
 */
function dependencesOfWait({ depobjs, dependences }: DependList): Dependence[] {
  // As in libomp, a wait is no member of a mutexinoutset.
  const own = dependences.map((each) => (isMutex(each) ? { ...each, flags: FLAGS_OF_KIND.inout } : each));
  const shared = new Set(depobjs.filter(isHandleLive).map(({ dependence }) => dependence.address));
  if (shared.size === 0) return own;
  const token = { address: tokenAddress({}), flags: FLAGS_OF_KIND.inoutset, target: null };
  for (const each of own) {
    if (shared.has(each.address)) defer(emptyWork(), { depobjs: [], dependences: [each, token] }, reportedByTaskwait());
  }
  return [...own, { ...token, flags: FLAGS_OF_KIND.in }];
}

/**
 * Waits for all copies and tasks submitted so far, or for those that a task with `depend` would wait for.
 * It rejects with the first of their failures and refusals that the caller has not yet received.
 */
export async function taskwait(options?: TaskwaitOptions): Promise<void> {
  const depend = readDependOptions(options, ['depend', 'signal']);
  const signal = options?.signal;
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function') {
    throw refuse('OFFLOAD_FAIL', `signal is ${show(signal)}; give an AbortSignal, such as AbortSignal.timeout(1000)`);
  }
  signal?.throwIfAborted();
  checkNotExiting();
  const { scheduler, hostTasks } = taskGraph();
  const wait = new Taskwait(scheduler, depend === null ? null : dependencesOfWait(depend));
  const task = hostTasks.current;
  if (task === undefined) return wait.finished(signal);
  if (new DependentSearch(task).includes(wait)) {
    throw refuse(
      'OFFLOAD_FAIL',
      'this taskwait would wait for the task that it is called in, and never end (a deadlock); ' +
        'await the promises of the copies and tasks that it needs instead',
    );
  }
  task.awaited.add(wait);
  return wait.finished(signal).finally(() => task.awaited.delete(wait));
}
