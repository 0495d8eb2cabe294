// Host tasks and taskwait. A host task is two tasks of libomp: one sets a flag, and one holds back the dependents.
// JavaScript runs the function when it sees the flag, and then fulfils the event that ends the hold.
import { AsyncLocalStorage } from 'node:async_hooks';
import { FLAGS_OF_KIND } from '../../bindings/openmp';
import { fulfillEvent, submitHold, submitStore } from '../../bindings/openmp-tasks';
import { refuse, show } from '../core/errors';
import { Fifo } from '../core/fifo';
import { traceTime } from '../core/trace';
import { type Dependence, dependListIn, type DependOptions } from './depobj';
import { isExiting } from './exit';
import { beginWait, bothCauses, type Causes, endedCauses, endWait, refusedCauses } from './failures';
import { checkCanDefer, keepPolling, Operation, requireTaskThread } from './operations';
import { type Outcome, promised } from './outcome';
import { isMutex, Pending } from './pending';
import { type Recorder, recorder } from './trace';

/** The lock of a `mutexinoutset` address, for as long as it is held or wanted. */
interface Mutex {
  holder: HostTask | null;
  readonly wanting: Fifo<HostTask>;
}

const mutexes = new Map<bigint, Mutex>();
const currentTask = new AsyncLocalStorage<HostTask>();
let runningCount = 0;

/** A JavaScript function in the task graph. */
export class HostTask extends Operation {
  running = false;
  /** The taskwaits that its function has begun. */
  waits: Set<Wait> | null = null;
  private readonly mutexAddresses = this.dependences.filter(isMutex).map(({ address }) => address);
  private readonly event = this.submitToLibomp();
  private start!: () => void;

  /** Without `record` it is left off the timeline. */
  static submit<T>(
    body: () => T | PromiseLike<T>,
    dependences: readonly Dependence[],
    outcome: Outcome<T>,
    record: Recorder | null,
  ): void {
    void new HostTask(requireTaskThread(), dependences).run(body, outcome, record);
  }

  /** Returns the event of its hold. Without dependences there is nothing to hold back. */
  private submitToLibomp(): bigint | null {
    const records = this.records();
    submitStore(this.thread, this.flag.address, this.flag.value, records);
    return this.dependences.length === 0 ? null : submitHold(this.thread, records);
  }

  protected onFlag(): void {
    this.startUnlessExcluded();
  }

  protected override otherAwaited(): Iterable<Pending> {
    if (this.running) return this.waits ?? [];
    return this.mutexAddresses.flatMap((address) => mutexes.get(address)?.holder ?? []);
  }

  /** It takes all of its locks or none, so that a task that cannot run never keeps another from it. */
  private startUnlessExcluded(): void {
    const taken = this.mutexAddresses.map((address) => mutexes.get(address)).find((mutex) => mutex?.holder);
    if (taken !== undefined) return taken.wanting.push(this);
    for (const address of this.mutexAddresses) {
      mutexes.set(address, { holder: this, wanting: mutexes.get(address)?.wanting ?? new Fifo() });
    }
    this.start();
  }

  private unlock(): void {
    for (const address of this.mutexAddresses) (mutexes.get(address) as Mutex).holder = null;
    for (const address of this.mutexAddresses) {
      const { wanting } = mutexes.get(address) as Mutex;
      while (!mutexes.get(address)?.holder && wanting.length > 0) {
        const next = wanting.at(0) as HostTask;
        wanting.shift();
        next.startUnlessExcluded();
      }
      if (!mutexes.get(address)?.holder) mutexes.delete(address);
    }
  }

  private async run<T>(body: () => T | PromiseLike<T>, outcome: Outcome<T>, record: Recorder | null): Promise<void> {
    // Awaiting from here on gives the function the asynchronous context of its submitter.
    await new Promise<void>((resolve) => (this.start = resolve));
    const startTime = record === null ? 0 : traceTime();
    this.running = true;
    runningCount++;
    let failure: Causes = null;
    try {
      outcome.succeed(await currentTask.run(this, body));
    } catch (error) {
      failure = outcome.fail(error, this.sequence);
    }
    record?.('task', startTime, traceTime(), { function: body.name });
    this.end(failure);
    this.running = false;
    // While it is enabled, every promise of the process is slower.
    if (--runningCount === 0) currentTask.disable();
    // A copy that started now could outlive its arrays.
    if (isExiting()) return;
    this.unlock();
    if (this.event !== null) fulfillEvent(this.thread, this.event);
    keepPolling(this.thread);
  }
}

/**
 * Runs `fn` on this thread once the earlier operations that `depend` conflicts with are over, and gives its result.
 * If `fn` is async, its dependents wait until it settles. They run even if it fails.
 */
export function task<Result>(fn: () => Result, options?: DependOptions): Promise<Awaited<Result>> {
  return promised<Awaited<Result>>(options, ({ dependences }, outcome) => {
    if (typeof fn !== 'function') throw refuse('OFFLOAD_FAIL', `the task is ${show(fn)}; give a function`);
    HostTask.submit(fn as () => Awaited<Result>, dependences, outcome, recorder());
  });
}

/** libomp's own taskwait blocks the thread, which the host tasks need. This one takes no place in the graph. */
class Wait extends Pending {
  private readonly refusalsBefore: Causes = refusedCauses.before(this.dependences);
  private settle: (() => void) | null = null;

  /** Without dependences it covers everything. */
  constructor(private readonly covered: readonly Dependence[] | null) {
    // As in libomp, a wait is no member of a mutexinoutset.
    super(covered?.map((each) => (isMutex(each) ? { ...each, flags: FLAGS_OF_KIND.inout } : each)) ?? []);
    if (covered === null) this.waitForEverything();
    else this.waitForDependences();
  }

  finished(): Promise<void> {
    beginWait(this.sequence);
    return new Promise((resolve, reject) => {
      this.settle = () => {
        const causes = bothCauses(this.refusalsBefore, endedCauses.before(this.dependences));
        const failure = endWait(this.sequence, this.covered === null ? 'all' : causes);
        if (failure === undefined) resolve();
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- whatever the task threw
        else reject(failure.error);
      };
      if (this.blockers === 0) this.settle();
    });
  }

  protected unblock(): void {
    this.settle?.();
  }
}

/**
 * Waits for all copies and tasks submitted so far, or for those that a task with `depend` would wait for.
 * It rejects with the first of their failures and refusals that the caller has not yet heard of.
 */
export async function taskwait(options?: DependOptions): Promise<void> {
  const covered = dependListIn(options)?.dependences ?? null;
  checkCanDefer();
  const within = currentTask.getStore();
  const wait = new Wait(covered);
  if (!within?.running) return wait.finished();
  if (covered === null || wait.waitsFor(within)) {
    throw refuse(
      'OFFLOAD_FAIL',
      'this taskwait would wait for the task that it is called in, and never end (a deadlock); ' +
        'await the promises of the copies and tasks that it needs instead',
    );
  }
  const waits = (within.waits ??= new Set()).add(wait);
  return wait.finished().finally(() => waits.delete(wait));
}
