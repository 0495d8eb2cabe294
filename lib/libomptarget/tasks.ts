// The ways into a thread's task graph.
import { refuse, show } from '../core/errors';
import { loosely, reading, writing } from '../memory/uses';
import type { Operation } from '../schedule/operation';
import type { Dependence } from './dependences';
import { type DependOptions, intendedDependences, readDependOptions } from './depobj';
import { checkNotExiting, taskGraph } from './graph';
import { emptyJob, type Job } from './jobs';
import { OpenMPOperation } from './operation';
import { type Outcome, PromisedOutcome, reportedByTaskwait } from './outcome';
import { recorder } from './trace';
import type { Transfer } from './transfers';

/** Puts a job into the graph. Without an outcome, only a taskwait reports its failure. */
export function submitJob<Result>(
  job: Job<Result>,
  dependences: readonly Dependence[],
  outcome = reportedByTaskwait(taskGraph) as Outcome<Result>,
): Operation {
  // These refuse, and so come before anything is submitted.
  checkNotExiting();
  recorder();
  if (job.kind === 'work' || dependences.some((each) => taskGraph.isShared(each))) void taskGraph.helpers;
  const operation = (outcome.operation = new OpenMPOperation(taskGraph, job, dependences, outcome));
  operation.submit();
  return operation;
}

/**
 * The promise of the job that `prepare` gives. What `prepare` throws is a refusal, which rejects the promise and which a
 * taskwait reports like any failure. `names` are the options that the call has.
 */
export function promised<Result>(
  options: unknown,
  prepare: () => Job<Result>,
  names?: readonly string[],
): Promise<Result> {
  const { scheduler } = taskGraph;
  const outcome = new PromisedOutcome<Result>(taskGraph);
  try {
    const dependences = readDependOptions(options, names) ?? [];
    submitJob(prepare(), dependences, outcome);
  } catch (error) {
    const failure = scheduler.failures.record(error);
    outcome.fail(failure, scheduler.nextSequence());
    // What would have waited for the call comes after its refusal.
    const intended = intendedDependences(options);
    if (intended.length > 0) {
      const standIn = new OpenMPOperation(
        taskGraph,
        emptyJob('a refused call'),
        intended,
        reportedByTaskwait(taskGraph),
      );
      standIn.causes = failure;
      taskGraph.activate(standIn);
    }
  }
  return outcome.promise;
}

/** The job of a copy or a fill. */
export function transferJob(transfer: Transfer): Job<void> {
  const { spans, shortcut, written, read } = transfer;
  const name = `${transfer.name}_async`;
  const uses = read === null ? [writing(loosely(written))] : [writing(loosely(written)), reading(loosely(read))];
  if (shortcut === null) return { kind: 'work', name, spans, uses, work: transfer };
  const start: Extract<Job<void>, { kind: 'polled' }>['start'] = () => {
    transfer.checkAttached();
    const running = shortcut();
    return { ...running, finish: () => (running.finish(), transfer.checkAttached()) };
  };
  return { kind: 'polled', name, spans, uses, details: transfer.details, start };
}

/**
 * Runs `fn` on this thread once the earlier operations that `depend` conflicts with are over, and gives its result.
 * If `fn` is async, its dependents wait until it settles. They run even if it fails.
 */
export function task<Result>(fn: () => Result, options?: DependOptions): Promise<Awaited<Result>> {
  return promised<Awaited<Result>>(options, () => {
    if (typeof fn !== 'function') throw refuse('OFFLOAD_FAIL', `the task is ${show(fn)}; give a function`);
    return { kind: 'task', name: 'task', spans: [], uses: [], run: fn };
  });
}
