// An asynchronous copy or fill. It gets one more depobj than the caller gave, a private one, and a copy of one byte
// follows it by that depobj and sets its flag.
import { addressOf } from '../../bindings/native';
import { submitTimestamp } from '../../bindings/openmp-tasks';
import { fail, type OffloadError } from '../core/errors';
import type { Span } from '../memory/spans';
import { type Dependence, type DependList, type Depobj, NO_DEPENDENCES } from './depobj';
import { openmp } from './devices';
import { isExiting } from './exit';
import { bothCauses, type Causes } from './failures';
import { byteValues } from './flags';
import { Operation, requireTaskThread } from './operations';
import type { Outcome } from './outcome';
import { isMutex } from './pending';
import { HostTask } from './tasks';
import { type Recorder, recorder, timeOf } from './trace';
import type { Transfer } from './transfers';

const MOST_IN_BATCH = 32;

/** libomp has read the list when the call returns, so one serves all calls. */
let depobjList = new BigUint64Array(new ArrayBuffer(8 * 16));

function hold(span: Span | null): void {
  span?.allocation?.hold();
  span?.allocation?.container?.hold();
}

function unhold(span: Span | null): void {
  span?.allocation?.container?.unhold();
  span?.allocation?.unhold();
}

function wasDetached(span: Span | null): boolean {
  return span !== null && span.byteLength > 0 && span.array?.byteLength === 0;
}

function detachedError({ destination, source }: Transfer): OffloadError | null {
  if (!wasDetached(destination) && !wasDetached(source)) return null;
  return fail(
    'OFFLOAD_FAIL',
    `the ${wasDetached(destination) ? 'destination' : 'source'}'s buffer was detached while the copy was pending ` +
      '(transferred, or its WebAssembly memory grew); await the copy first',
  );
}

function sameDependences(first: readonly Dependence[], second: readonly Dependence[]): boolean {
  if (first.length !== second.length) return false;
  return first.every(({ address, flags }, index) => address === second[index].address && flags === second[index].flags);
}

/** The batch whose flag has no task yet. */
let open: Batch | null = null;

function closeOpenBatch(): void {
  open?.close();
}

/**
 * Transfers that share one flag. A flag's task costs as much as a small copy, so small ones that are submitted in a row
 * with the same dependences share it. They can only wait for the same things, so none holds another's promise for long.
 */
class Batch extends Operation {
  private readonly transfers: Transfer[] = [];
  private readonly outcomes: Outcome<void>[] = [];
  /** Two of `struct timespec`, when tracing. Tasks around the copy store them, as only those know when it runs. */
  private readonly times: BigInt64Array | null;

  constructor(
    dependences: readonly Dependence[],
    private readonly record: Recorder | null,
  ) {
    super(requireTaskThread(), dependences);
    this.times = record === null ? null : new BigInt64Array(new ArrayBuffer(32));
    // The flag's task will need the private dependence, so the scope must last until then.
    this.thread.pendingDependences++;
  }

  accepts(transfer: Transfer, dependences: readonly Dependence[]): boolean {
    return transfer.isSmall && this.isLatest && !isExiting() && sameDependences(this.dependences, dependences);
  }

  add(transfer: Transfer, depobjs: readonly Depobj[], outcome: Outcome<void>): void {
    const { times, thread } = this;
    if (this.transfers.push(transfer) > 1) thread.recordedDependences += this.dependences.length;
    this.outcomes.push(outcome);
    hold(transfer.destination);
    hold(transfer.source);

    const count = depobjs.length + 1;
    if (count > depobjList.length) depobjList = new BigUint64Array(2 * count);
    for (let index = 0; index < depobjs.length; index++) depobjList[index] = depobjs[index].pointer;
    depobjList[depobjs.length] = this.flag.depobj;

    if (times !== null) submitTimestamp(thread, addressOf(times), this.records());
    transfer.defer(count, depobjList);
    if (times !== null) submitTimestamp(thread, addressOf(times) + 16n, this.records());
    if (!transfer.isSmall || times !== null || this.transfers.length === MOST_IN_BATCH) this.close();
  }

  close(): void {
    const { routines, host } = openmp();
    const { address, value, storingList } = this.flag;
    routines.omp_target_memcpy_async(address, byteValues(), 1, 0, value, host, host, 1, storingList);
    this.thread.pendingDependences--;
    open = null;
  }

  override isFlagSet(): boolean {
    // Only an exit looks before the microtask has closed it.
    if (open === this) this.close();
    return super.isFlagSet();
  }

  protected onFlag(): void {
    const { transfers, outcomes, times } = this;
    let failures: Causes = null;
    for (let index = 0; index < transfers.length; index++) {
      const transfer = transfers[index];
      unhold(transfer.destination);
      unhold(transfer.source);
      const error = detachedError(transfer);
      if (error === null) outcomes[index].succeed();
      else failures = bothCauses(failures, outcomes[index].fail(error, this.sequence));
    }
    if (times !== null) {
      const [start, end] = [timeOf(times[0], times[1]), timeOf(times[2], times[3])];
      this.record?.(`${transfers[0].routine}_async`, start, end, transfers[0].details);
    }
    this.end(failures);
  }
}

function submit(transfer: Transfer, { depobjs, dependences }: DependList, outcome: Outcome<void>): void {
  if (open?.accepts(transfer, dependences)) return open.add(transfer, depobjs, outcome);
  const isCloseScheduled = open !== null;
  closeOpenBatch();
  open = new Batch(dependences, recorder());
  open.add(transfer, depobjs, outcome);
  if (!isCloseScheduled) void Promise.resolve().then(closeOpenBatch);
}

/** JavaScript holds the locks of `mutexinoutset`, so a copy that needs one is made by a host task. */
function deferUnderLock(transfer: Transfer, depend: DependList, outcome: Outcome<void>): void {
  const copy = (): Promise<void> =>
    new Promise<void>((succeed, reject) => {
      const error = detachedError(transfer);
      if (error !== null) throw error;
      submit(transfer, NO_DEPENDENCES, { succeed, fail: (cause: OffloadError) => (reject(cause), null) });
    }).finally(() => [transfer.destination, transfer.source].forEach(unhold));
  HostTask.submit(copy, depend.dependences, outcome, null);
  [transfer.destination, transfer.source].forEach(hold);
}

/** Submits a transfer, and keeps its memory alive until it is over. */
export function defer(transfer: Transfer, depend: DependList, outcome: Outcome<void>): void {
  if (depend.dependences.some(isMutex)) deferUnderLock(transfer, depend, outcome);
  else submit(transfer, depend, outcome);
}
