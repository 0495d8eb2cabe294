// Waiting for the task graph. libomp's own taskwait would block the thread, which the tasks need.
import { FLAGS_OF_KIND } from '../../bindings/openmp';
import { refuse, show } from '../core/errors';
import { bothCauses, type Failure, failuresIn, type Report } from '../schedule/failures';
import { Access } from '../schedule/history';
import { Operation } from '../schedule/operation';
import { isBefore } from '../schedule/places';
import { type Dependence, isMutex, useOf } from './dependences';
import { type DependOptions, readDependOptions } from './depobj';
import { checkNotExiting, taskGraph } from './graph';
import { submitJob, transferJob } from './tasks';
import { emptyTransfer } from './transfers';

/** The options of `taskwait`. */
export interface TaskwaitOptions extends DependOptions {
  /** Ends the wait early, with the signal's reason. The work goes on, and its failures are kept for a later wait. */
  readonly signal?: AbortSignal;
}

/** A wait is an operation that no other waits for, so it holds nothing back. */
class Taskwait extends Operation {
  /** The operations that it has yet to see the end of. Null stands for all that were called before it. */
  private readonly awaited: Operation[] | null;
  private covered: Set<Failure> | undefined;

  constructor(dependences: readonly Dependence[] | null) {
    super(taskGraph.scheduler, [], null);
    this.awaited = dependences && dependences.flatMap((each) => this.findAwaited(each));
    if (this.awaited === null) taskGraph.waitForAll(this.sequence, () => this.end());
    else this.awaitNext(this.awaited);
  }

  get needsEventLoop(): boolean {
    return true;
  }

  drive(): null {
    return null;
  }

  advance(): null {
    return null;
  }

  override *predecessors(): Generator<Operation, void> {
    if (this.awaited !== null) return yield* this.awaited;
    for (let link = taskGraph.pending.first; link !== null && link.item.sequence < this.sequence; link = link.next) {
      yield link.item;
    }
  }

  /** Whether a failure is among those that it reports. It must be over. */
  covers({ failure, rank }: Report): boolean {
    if (this.awaited === null) return rank < this.sequence;
    return (this.covered ??= new Set(failuresIn(this.causes, 0))).has(failure);
  }

  /** The unfinished operations that a task with this dependence would wait for directly. */
  private findAwaited(given: Dependence): Operation[] {
    // As in libomp, a wait is no member of a mutexinoutset.
    const dependence = isMutex(given) ? { ...given, flags: FLAGS_OF_KIND.inout } : given;
    // Native code that has the depobj's handle can make tasks that only libomp knows of. An empty copy follows those.
    if (taskGraph.isShared(dependence)) return [submitJob(transferJob(emptyTransfer()), [dependence])];
    const { history } = taskGraph;
    const conflicts = history.conflictsOf(useOf(history, dependence));
    const writer = conflicts.find(({ access }) => access === Access.Write)?.waiting.last?.item;
    const awaited: Operation[] = [];
    for (const { waiting, started, causes } of conflicts) {
      // A writer that is still waiting comes after all before it.
      for (let link = waiting.last; link !== null && !(writer && isBefore(link.item, writer)); link = link.previous) {
        awaited.push(link.item);
      }
      if (writer === undefined) for (const each of started) awaited.push(each);
      this.causes = bothCauses(this.causes, causes);
    }
    return awaited;
  }

  private awaitNext(awaited: Operation[]): void {
    for (let last; (last = awaited.at(-1)) !== undefined; awaited.pop()) {
      if (!last.isOver) return last.whenOver(() => this.awaitNext(awaited));
      this.causes = bothCauses(this.causes, last.causes);
    }
    this.end();
  }
}

const deadlock = (): Error =>
  refuse(
    'OFFLOAD_FAIL',
    'this taskwait would wait for the task that it is called in, and never end (a deadlock); ' +
      'await the promises of the copies and tasks that it needs instead',
  );

/**
 * Waits for all copies and tasks submitted so far, or for those that a task with `depend` would wait for. It rejects for
 * the first of them that fails, and for an earlier failure whose promise has no handler.
 */
export async function taskwait(options?: TaskwaitOptions): Promise<void> {
  const dependences = readDependOptions(options, ['depend', 'signal']);
  const signal = options?.signal;
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function') {
    throw refuse('OFFLOAD_FAIL', `signal is ${show(signal)}; give an AbortSignal, such as AbortSignal.timeout(1000)`);
  }
  signal?.throwIfAborted();
  checkNotExiting();
  const { reports, scheduler } = taskGraph;
  const wait = new Taskwait(dependences);
  await reports.endWaitAfter(scheduler.wait(wait, signal, deadlock), (report) => wait.covers(report));
}
