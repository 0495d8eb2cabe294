// The ways into a thread's task graph: deferred work, host tasks, and calls that block.
import { isMainThread } from 'node:worker_threads';
import { once } from '../../bindings/native';
import { refuse, show } from '../core/errors';
import type { Span } from '../memory/spans';
import { type Batch, Batcher } from './batches';
import { type DependList, type DependOptions, intendedDependences, NO_DEPENDENCES, readDependOptions } from './depobj';
import { isMutex } from './graph';
import { HostTasks } from './host-tasks';
import { type Outcome, PromisedOutcome } from './outcome';
import { TaskScheduler } from './scheduler';
import { recorder, traced } from './trace';
import type { Transfer } from './transfers';
import { checkAttached, type Work } from './work';

/** This thread's task graph. Making it starts no library. */
export const taskGraph = once(() => {
  const scheduler = new TaskScheduler();
  return { scheduler, batcher: new Batcher(scheduler), hostTasks: new HostTasks(scheduler) };
});

/**
 * The promise of the operation that `submit` makes. What `submit` throws is a refusal, which rejects the promise and
 * which a taskwait reports like any failure. `names` are the options that the call has.
 */
export function promised<T>(
  options: unknown,
  submit: (depend: DependList, outcome: Outcome<T>) => void,
  names?: readonly string[],
): Promise<T> {
  const { scheduler, hostTasks } = taskGraph();
  const outcome = new PromisedOutcome<T>(scheduler.failures, hostTasks.guardAgainstDeadlock);
  try {
    submit(readDependOptions(options, names) ?? NO_DEPENDENCES, outcome);
  } catch (error) {
    const failure = outcome.fail(error, scheduler.graph.nextSequence());
    scheduler.failures.refused.add(intendedDependences(options), failure);
  }
  return outcome.promise;
}

/** The outcome of a call that returns no promise, so that only a taskwait reports its failure. */
export function reportedByTaskwait(): Outcome<void> {
  return { succeed() {}, fail: (error, sequence) => taskGraph().scheduler.failures.record(error, sequence) };
}

/** Work that the helper threads have been given for a host task. */
export interface StartedWork {
  readonly done: Promise<void>;
  readonly batch: Batch;
}

/** Gives work to the helper threads with no dependences. Its failure goes to `done` alone. */
export function startWork(work: Work, isTraced: boolean): StartedWork {
  work.checkAttached();
  let outcome!: Outcome<void>;
  const done = new Promise<void>((succeed, reject) => {
    outcome = { succeed, fail: (error: Error) => (reject(error), null) };
  });
  return { done, batch: taskGraph().batcher.submit(work, NO_DEPENDENCES, outcome, isTraced ? recorder() : null) };
}

/** Has the helper threads do work after what `depend` waits for. */
export function defer(work: Work, depend: DependList, outcome: Outcome<void>): void {
  const { batcher, hostTasks } = taskGraph();
  const { dependences } = depend;
  // libomp does not know of the locks of `mutexinoutset`, nor of a Worker's host tasks. A host task waits for those.
  const mayFollowHostTask = !isMainThread && hostTasks.pendingCount > 0 && dependences.length > 0;
  if (!mayFollowHostTask && !dependences.some(isMutex)) return void batcher.submit(work, depend, outcome, recorder());
  const start = (): Promise<void> => startWork(work, true).done;
  hostTasks.submit({ name: `${work.name}_async`, spans: work.spans, kind: 'internal', start }, dependences, outcome);
}

/** Makes a copy or a fill after what `depend` waits for. */
export function deferTransfer(transfer: Transfer, depend: DependList, outcome: Outcome<void>): void {
  const { name, spans, shortcut } = transfer;
  if (shortcut === null) return defer(transfer, depend, outcome);
  const start = async (): Promise<void> => {
    transfer.checkAttached();
    await shortcut.runAsync();
    transfer.checkAttached();
  };
  const work = { name: `${name}_async`, details: transfer.details, spans, kind: 'internal', start } as const;
  taskGraph().hostTasks.submit(work, depend.dependences, outcome);
}

/**
 * Runs `fn` on this thread once the earlier operations that `depend` conflicts with are over, and gives its result.
 * If `fn` is async, its dependents wait until it settles. They run even if it fails.
 */
export function task<Result>(fn: () => Result, options?: DependOptions): Promise<Awaited<Result>> {
  return promised<Awaited<Result>>(options, ({ dependences }, outcome) => {
    if (typeof fn !== 'function') throw refuse('OFFLOAD_FAIL', `the task is ${show(fn)}; give a function`);
    const start = fn as () => Awaited<Result>;
    const work = { name: 'task', details: { function: fn.name }, spans: [], kind: 'user', start } as const;
    taskGraph().hostTasks.submit(work, dependences, outcome);
  });
}

/** A call of other native code that runs off the event loop. */
export interface HostedCall<T> {
  /** For the timeline and messages. */
  readonly name: string;
  /** The memory that it uses, which is kept alive until it is over. */
  readonly spans: readonly Span[];
  /** Starts it, when its dependences allow. */
  start(): Promise<T>;
}

/** Puts such a call into the task graph. What `prepare` throws is a refusal. */
export function hostedTask<T>(options: DependOptions | undefined, prepare: () => HostedCall<T>): Promise<T> {
  return promised<T>(options, ({ dependences }, outcome) => {
    const call = prepare();
    const { name, spans } = call;
    const checkSpans = (): void => spans.forEach((span) => checkAttached(span, 'an argument', `the call of ${name}`));
    const start = async (): Promise<T> => {
      checkSpans();
      const result = await call.start();
      checkSpans();
      return result;
    };
    taskGraph().hostTasks.submit({ name, details: {}, spans, kind: 'native', start }, dependences, outcome);
  });
}

/** Calls other native code, which may give the helper threads tasks and wait for them, and puts it on the timeline. */
export function callBlocking<T>(name: string, call: () => T): T {
  const { scheduler } = taskGraph();
  scheduler.wakeHelpers();
  try {
    return traced({ name, details: {} }, call);
  } finally {
    scheduler.keepPolling();
  }
}
