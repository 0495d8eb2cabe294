// Which operations have failed, and which taskwait must report each. libomp knows of no failure, so none of this
// changes what runs.
import { writeSync } from 'node:fs';
import { clearTimeout, setTimeout } from 'node:timers';
import { types } from 'node:util';
import { show } from '../core/errors';
import { exitJobs } from './exit';
import { conflict, type Dependence, type DependenceGraph } from './graph';

/** An operation that failed or was refused. */
export interface TaskFailure {
  readonly error: unknown;
  /** The operation's sequence number. */
  readonly sequence: number;
  /** The sequence number at which the caller received it. Only the waits from before then still report it. */
  reportedAt: number;
}

/** The failures that an operation comes after, as a shared tree, so that passing them on takes constant time. */
export type Causes = TaskFailure | readonly [Causes, Causes] | null;

/** The failures of both trees. */
export function bothCauses(first: Causes, second: Causes): Causes {
  if (first === null || first === second) return second;
  if (second === null || (Array.isArray(first) && first.includes(second))) return first;
  return [first, second];
}

function failuresIn(causes: Causes): TaskFailure[] {
  const found: TaskFailure[] = [];
  const nodes = new Set([causes]);
  for (const node of nodes) {
    if (node === null) continue;
    if ('error' in node) found.push(node);
    else nodes.add(node[0]).add(node[1]);
  }
  return found;
}

/** For each address and kind of dependence, the causes behind the operations that have used it so. */
class CausesByAddress {
  private readonly table = new Map<bigint, Map<number, Causes>>();

  constructor(private readonly unreported: ReadonlySet<TaskFailure>) {}

  /** Notes that whatever follows an operation with these dependences also follows `causes`. */
  add(dependences: readonly Dependence[], causes: Causes): void {
    if (causes === null || this.unreported.size === 0) return;
    for (const { address, flags } of dependences) {
      const byKind = this.table.get(address) ?? new Map<number, Causes>();
      this.table.set(address, byKind.set(flags, bothCauses(byKind.get(flags) ?? null, causes)));
    }
  }

  /** The causes that an operation with these dependences comes after. */
  before(dependences: readonly Dependence[]): Causes {
    let found: Causes = null;
    if (this.table.size === 0) return found;
    for (const { address, flags } of dependences) {
      for (const [otherFlags, causes] of this.table.get(address) ?? []) {
        if (conflict(flags, otherFlags)) found = bothCauses(found, causes);
      }
    }
    return found;
  }

  clear(): void {
    if (this.table.size > 0) this.table.clear();
  }
}

const WARNING_DELAY_MILLISECONDS = 10_000;

/** Prints one warning for the failures that have no handler and that no taskwait has reported. */
class UnobservedFailures {
  private readonly failures = new Set<TaskFailure>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly isWaitPending: () => boolean) {}

  add(failure: TaskFailure): void {
    if (this.failures.add(failure).size > 1) return;
    this.timer = setTimeout(() => this.warnUnlessWaiting(), WARNING_DELAY_MILLISECONDS).unref();
    exitJobs().add(this.warnAtExit);
  }

  /** Call when a failure has been observed, and needs no warning. */
  delete(failure: TaskFailure): void {
    if (this.failures.delete(failure) && this.failures.size === 0) this.clear();
  }

  // emitWarning prints on a later tick, and at exit there is none.
  private readonly warnAtExit = (): void => void writeSync(2, `Warning: ${this.takeWarning()}\n`);

  private warnUnlessWaiting(): void {
    if (this.isWaitPending()) this.timer?.refresh();
    else process.emitWarning(this.takeWarning(), { code: 'LLVM_OFFLOAD_UNOBSERVED_FAILURE' });
  }

  private takeWarning(): string {
    const [{ error }] = this.failures;
    const subject =
      this.failures.size === 1 ? 'an OpenMP copy or task' : `${this.failures.size} OpenMP copies or tasks`;
    this.clear();
    const reason = (types.isNativeError(error) && error.stack) || show(error);
    return `llvm-offload: ${subject} failed, and neither its promise nor a taskwait was awaited: ${reason}`;
  }

  private clear(): void {
    this.failures.clear();
    clearTimeout(this.timer);
    exitJobs().delete(this.warnAtExit);
  }
}

/** The failures of one thread's operations, each from when it happens until the caller has received it. */
export class FailureLog {
  /** The failures that some wait, present or future, may report. */
  private readonly unreported = new Set<TaskFailure>();
  /** The sequence numbers of the unfinished waits, oldest first. */
  private readonly waits = new Set<number>();
  /** A refusal is known at once, and concerns only what is submitted later, so read this when submitting. */
  readonly refused = new CausesByAddress(this.unreported);
  /** Operations end in the order of their dependences, so read this when ending. */
  readonly ended = new CausesByAddress(this.unreported);
  readonly unobserved = new UnobservedFailures(() => this.waits.size > 0);

  constructor(private readonly graph: DependenceGraph) {}

  /** Keeps the failure of the operation with this sequence number. */
  record(error: unknown, sequence: number): TaskFailure {
    const failure = { error, sequence, reportedAt: Infinity };
    this.unreported.add(failure);
    this.unobserved.add(failure);
    return failure;
  }

  /** Notes that the caller has received a failure, so that no wait which begins later repeats it. */
  markReported(failure: TaskFailure): void {
    if (failure.reportedAt !== Infinity) return;
    failure.reportedAt = this.graph.nextSequence();
    this.unobserved.delete(failure);
    if (this.waits.size === 0) this.forget(failure);
  }

  beginWait(sequence: number): void {
    this.waits.add(sequence);
  }

  /** Ends a wait, and gives the earliest submitted of the failures that it covers. All of those count as reported. */
  endWait(sequence: number, covered: Causes | 'all'): TaskFailure | undefined {
    this.waits.delete(sequence);
    if (this.unreported.size === 0) return undefined;
    let first: TaskFailure | undefined;
    for (const failure of covered === 'all' ? this.unreported : failuresIn(covered)) {
      if (failure.sequence > sequence || failure.reportedAt < sequence) continue;
      if (first === undefined || failure.sequence < first.sequence) first = failure;
      this.markReported(failure);
    }
    const [oldestWait = Infinity] = this.waits;
    for (const failure of this.unreported) if (failure.reportedAt < oldestWait) this.forget(failure);
    return first;
  }

  private forget(failure: TaskFailure): void {
    if (!this.unreported.delete(failure) || this.unreported.size > 0) return;
    this.refused.clear();
    this.ended.clear();
  }
}
