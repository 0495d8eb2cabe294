// What has failed, and who must still hear of it. libomp knows of no failure, so none of this changes what runs.
import { writeSync } from 'node:fs';
import { clearTimeout, setTimeout } from 'node:timers';
import { types } from 'node:util';
import { show } from '../core/errors';
import { conflict, type Dependence } from './depobj';
import { beforeExit, cancelBeforeExit } from './exit';
import { nextSequence } from './pending';

export interface Failure {
  readonly error: unknown;
  readonly sequence: number;
  /** When the caller learnt of it. Only the waits from before then still report it. */
  heardAt: number;
}

/** The failures that an operation comes after, as a shared tree, so that passing them on takes constant time. */
export type Causes = Failure | readonly [Causes, Causes] | null;

export function bothCauses(first: Causes, second: Causes): Causes {
  if (first === null || first === second) return second;
  if (second === null || (Array.isArray(first) && first.includes(second))) return first;
  return [first, second];
}

/** For each address and kind, the causes behind the operations that have used it so. */
class CausesByAddress {
  private readonly table = new Map<bigint, Map<number, Causes>>();

  add(dependences: readonly Dependence[], causes: Causes): void {
    if (causes === null || failures.size === 0) return;
    for (const { address, flags } of dependences) {
      const byKind = this.table.get(address) ?? new Map<number, Causes>();
      this.table.set(address, byKind.set(flags, bothCauses(byKind.get(flags) ?? null, causes)));
    }
  }

  /** Those that something with these dependences comes after. */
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

/** A refusal is known at once, and concerns only what is submitted later: read this when submitting. */
export const refusedCauses = new CausesByAddress();
/** Operations end in the order of their dependences: read this when ending. */
export const endedCauses = new CausesByAddress();

/** Those that some wait, present or future, may report. */
const failures = new Set<Failure>();
/** The sequence numbers of the unfinished waits, oldest first. */
const waits = new Set<number>();

/** Failures that nobody has handled, heard or been warned of. */
const untold = new Set<Failure>();
const PATIENCE_MILLISECONDS = 10_000;
let warningTimer: NodeJS.Timeout | undefined;

function stopWatchingUntold(): void {
  untold.clear();
  clearTimeout(warningTimer);
  cancelBeforeExit(warnAtExit);
}

function takeWarning(): string {
  const [{ error }] = untold;
  const subject = untold.size === 1 ? 'an OpenMP copy or task' : `${untold.size} OpenMP copies or tasks`;
  stopWatchingUntold();
  const reason = (types.isNativeError(error) && error.stack) || show(error);
  return `llvm-offload: ${subject} failed, and neither its promise nor a taskwait was awaited: ${reason}`;
}

function warnAtExit(): void {
  // emitWarning prints on a later tick, and there is none.
  writeSync(2, `Warning: ${takeWarning()}\n`);
}

function warnUnlessWaiting(): void {
  if (waits.size > 0) warningTimer?.refresh();
  else process.emitWarning(takeWarning(), { code: 'LLVM_OFFLOAD_UNOBSERVED_FAILURE' });
}

export function recordFailure(error: unknown, sequence: number): Failure {
  const failure = { error, sequence, heardAt: Infinity };
  failures.add(failure);
  if (untold.add(failure).size === 1) {
    warningTimer = setTimeout(warnUnlessWaiting, PATIENCE_MILLISECONDS).unref();
    beforeExit(warnAtExit);
  }
  return failure;
}

function forget(failure: Failure): void {
  if (!failures.delete(failure) || failures.size > 0) return;
  refusedCauses.clear();
  endedCauses.clear();
}

export function withholdWarning(failure: Failure): void {
  if (untold.delete(failure) && untold.size === 0) stopWatchingUntold();
}

export function markHeard(failure: Failure): void {
  if (failure.heardAt !== Infinity) return;
  failure.heardAt = nextSequence();
  withholdWarning(failure);
  if (waits.size === 0) forget(failure);
}

function failuresIn(causes: Causes): Failure[] {
  const found: Failure[] = [];
  const nodes = new Set([causes]);
  for (const node of nodes) {
    if (node === null) continue;
    if ('error' in node) found.push(node);
    else nodes.add(node[0]).add(node[1]);
  }
  return found;
}

export function beginWait(sequence: number): void {
  waits.add(sequence);
}

/** The earliest submitted of the failures that a wait covers. The caller hears of that one, which stands for all. */
export function endWait(sequence: number, causes: Causes | 'all'): Failure | undefined {
  waits.delete(sequence);
  if (failures.size === 0) return undefined;
  let first: Failure | undefined;
  for (const failure of causes === 'all' ? failures : failuresIn(causes)) {
    if (failure.sequence > sequence || failure.heardAt < sequence) continue;
    if (first === undefined || failure.sequence < first.sequence) first = failure;
    markHeard(failure);
  }
  const [oldestWait = Infinity] = waits;
  for (const failure of failures) if (failure.heardAt < oldestWait) forget(failure);
  return first;
}
