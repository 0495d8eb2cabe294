// An asynchronous copy or fill. It gets one more depobj than the caller gave, a private one, and a copy of one byte
// follows it by that depobj and sets its flag.
import { addressOf } from '../../../bindings/native';
import { submitTimestamp } from '../../../bindings/openmp-tasks';
import { fail, type OffloadError } from '../../core/errors';
import type { Span } from '../spans';
import { type DependList, NO_DEPENDENCES } from './depobj';
import { openmp } from './devices';
import { byteValues } from './flags';
import { Operation, requireTaskThread } from './operations';
import type { Outcome } from './outcome';
import { isMutex } from './pending';
import { HostTask } from './tasks';
import { type Recorder, recorder, timeOf } from './timeline';
import type { Transfer } from './transfers';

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

class DeferredTransfer extends Operation<void> {
  /** Two of `struct timespec`, when tracing. Tasks around the copy store them, as only those know when it runs. */
  private readonly times: BigInt64Array | null;

  constructor(
    private readonly transfer: Transfer,
    { depobjs, dependences }: DependList,
    outcome: Outcome<void>,
    private readonly record: Recorder | null,
  ) {
    const values = byteValues();
    super(requireTaskThread(), dependences, outcome);
    const { flag, thread } = this;
    hold(transfer.destination);
    hold(transfer.source);

    const count = depobjs.length + 1;
    if (count > depobjList.length) depobjList = new BigUint64Array(2 * count);
    for (let index = 0; index < depobjs.length; index++) depobjList[index] = depobjs[index].pointer;
    depobjList[depobjs.length] = flag.depobj;

    const times = (this.times = record === null ? null : new BigInt64Array(new ArrayBuffer(32)));
    if (times !== null) submitTimestamp(thread, addressOf(times), this.records());
    transfer.defer(count, depobjList);
    if (times !== null) submitTimestamp(thread, addressOf(times) + 16n, this.records());
    const { routines, host } = openmp();
    routines.omp_target_memcpy_async(flag.address, values, 1, 0, flag.value, host, host, 1, flag.list);
  }

  protected onFlag(): void {
    const { transfer, times } = this;
    unhold(transfer.destination);
    unhold(transfer.source);
    if (times !== null) {
      const [start, end] = [timeOf(times[0], times[1]), timeOf(times[2], times[3])];
      this.record?.(`${transfer.routine}_async`, start, end, transfer.details);
    }
    const error = detachedError(transfer);
    if (error === null) this.succeed();
    else this.fail(error);
  }
}

/** JavaScript holds the locks of `mutexinoutset`, so a copy that needs one is made by a host task. */
function deferUnderLock(transfer: Transfer, depend: DependList, outcome: Outcome<void>, record: Recorder | null): void {
  const copy = (): Promise<void> =>
    new Promise<void>((succeed, reject: (error: unknown) => void) => {
      const error = detachedError(transfer);
      if (error !== null) throw error;
      new DeferredTransfer(transfer, NO_DEPENDENCES, { succeed, fail: (cause) => (reject(cause), null) }, record);
    }).finally(() => [transfer.destination, transfer.source].forEach(unhold));
  HostTask.submit(copy, depend.dependences, outcome, null);
  [transfer.destination, transfer.source].forEach(hold);
}

/** Submits a transfer, and keeps its memory alive until it is over. */
export function defer(transfer: Transfer, depend: DependList, outcome: Outcome<void>): void {
  if (depend.dependences.some(isMutex)) deferUnderLock(transfer, depend, outcome, recorder());
  else new DeferredTransfer(transfer, depend, outcome, recorder());
}
