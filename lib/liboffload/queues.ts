// Queues: a native stream, and what orders the work on it.
import { openTrack } from '../core/trace';
import { ledger } from '../memory/allocations';
import { Resource } from '../memory/resource';
import type { Use } from '../schedule/operation';
import type { QueueOperation, Step } from '../schedule/steps';
import { StreamQueue } from '../schedule/stream-queue';
import { checkDeviceCanWork, type DeviceRecord } from './devices';
import { type Label, QueueTrace } from './queue-trace';
import { NativeStream } from './stream';

export type { Label };

/** A queue, from `device.createQueue()` or `olCreateQueue`, or one that the package makes for itself. */
export class QueueRecord extends Resource {
  readonly kind = 'queue';
  readonly handle: bigint;
  /** The handle as a number, which a launch passes faster. */
  readonly address: number;
  readonly stream: NativeStream;
  readonly work: StreamQueue;
  /** Null unless `LLVM_OFFLOAD_TRACE` is set. */
  readonly trace: QueueTrace | null;
  /** While this is set, a new copy into the caller's memory is left out if work before it has failed. */
  isAllOrNothing = false;
  /** How many bytes of typed arrays it has copied for uploads that are still to be made. */
  savedBytes = 0;

  constructor(
    readonly device: DeviceRecord,
    { internal = false } = {},
  ) {
    super();
    checkDeviceCanWork(device, 'a queue');
    const { library, queues } = device;
    const track = openTrack(`queue ${queues.opened++} on ${device.name}`);
    this.internal = internal;
    this.handle = library.callForWord('olCreateQueue', device.handle);
    this.address = Number(this.handle);
    this.stream = new NativeStream(this.handle, device, (position, error) => this.work.failures.fail(position, error));
    this.work = new StreamQueue(this.stream, ledger.scheduler);
    this.trace = track && new QueueTrace(track, this.stream, this.work);
    library.addHandle(this);
    queues.open.add(this.work);
    if (!internal) queues.callers++;
  }

  /** Adds a step that makes these uses. With a label it shows in the trace. */
  submit(step: Step, uses: readonly Use[], label?: () => Label): QueueOperation {
    this.device.loss.check();
    return label && this.trace ? this.trace.submit(step, uses, label()) : this.work.submit(step, uses);
  }

  /** Adds a call of a host function. */
  call(run: () => unknown, name: string): void {
    this.submit({ kind: 'call', run }, [], () => ({ name: name || 'host function', category: 'call' }));
  }

  protected forget(): void {
    this.device.library.removeHandle(this);
    if (!this.internal) this.device.queues.callers--;
    this.hold();
    const { end } = this.work;
    if (end === null) this.unhold();
    else end.whenOver(() => this.unhold());
  }

  protected destroy(): void {
    this.device.queues.open.delete(this.work);
    this.work.close();
    this.stream.close();
    this.device.library.call('olDestroyQueue', this.handle);
  }
}

/** Runs `enqueue` on `queue`. With a null queue, runs it on one of its own and blocks until that is over. */
export function onQueue(queue: QueueRecord | null, device: DeviceRecord, enqueue: (queue: QueueRecord) => void): void {
  if (queue !== null) return enqueue(queue);
  const temporary = new QueueRecord(device, { internal: true });
  try {
    enqueue(temporary);
    temporary.work.sync();
  } finally {
    temporary.release();
  }
}
