// Queues: a native stream, the schedule that orders its work, and the note of which resources that work uses.
import { messageOf } from '../core/errors';
import { openTrack } from '../core/trace';
import { Resource } from '../memory/resource';
import { Schedule, type Step } from '../schedule/schedule';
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
  readonly schedule: Schedule;
  /** Null unless `LLVM_OFFLOAD_TRACE` is set. */
  readonly trace: QueueTrace | null;

  constructor(readonly device: DeviceRecord) {
    super();
    checkDeviceCanWork(device, 'a queue');
    const { library, scheduler } = device;
    const track = openTrack(`queue ${scheduler.opened} on ${device.name}`);
    this.handle = library.callForWord('olCreateQueue', device.handle);
    this.address = Number(this.handle);
    this.stream = new NativeStream(this.handle, device, (position, error) => this.schedule.fail(position, error));
    this.schedule = new Schedule(this.stream, scheduler);
    this.trace = track && new QueueTrace(track, this.stream, this.schedule);
    library.addHandle(this);
  }

  /** Adds a step that uses these resources. With a label it shows in the trace. */
  submit(step: Step, resources: readonly (Resource | null)[], label?: () => Label): void {
    if (label && this.trace) return this.trace.submit(step, label(), () => this.submit(step, resources));
    for (const resource of resources) resource?.use(this.schedule, this.schedule.submitted + 1);
    this.schedule.submit(step);
  }

  /** Adds a call of a host function. */
  call(run: () => unknown, name: string): void {
    this.submit({ kind: 'call', run }, [], () => ({ name: name || 'host function', category: 'call' }));
  }

  /** Resolves when the work so far is over, or rejects with its first unreported failure. */
  done(signal?: AbortSignal): Promise<void> {
    return this.schedule.done(this.schedule.submitted, signal);
  }

  /** The same, but blocking. */
  sync(): void {
    this.schedule.sync(this.schedule.submitted);
  }

  protected forget(): void {
    this.device.library.removeHandle(this);
    const { schedule } = this;
    this.use(schedule, schedule.submitted);
    schedule.whenReached(schedule.submitted, () => this.warnOfFailure());
  }

  protected destroy(): void {
    this.schedule.close();
    this.stream.close();
    this.device.library.call('olDestroyQueue', this.handle);
  }

  private warnOfFailure(): void {
    const failure = this.schedule.takeFailure();
    if (failure === undefined || failure.thrownByCopy) return;
    const message = `a queue was disposed with a failure that nothing had waited for: ${messageOf(failure.error)}`;
    process.emitWarning(message, { code: 'LLVM_OFFLOAD_UNREPORTED' });
  }
}

/** Runs `enqueue` on `queue`. With a null queue, runs it on one of its own and blocks until that is over. */
export function onQueue(queue: QueueRecord | null, device: DeviceRecord, enqueue: (queue: QueueRecord) => void): void {
  if (queue !== null) return enqueue(queue);
  const temporary = new QueueRecord(device);
  try {
    enqueue(temporary);
    temporary.sync();
  } finally {
    temporary.release();
  }
}
