import { messageOf } from '../core/errors';
import type { Span as TraceSpan } from '../core/trace';
import { checkCallback, checkDeviceCanWork, type DeviceRecord } from './devices';
import { addHandle, type Handle, recordOf, removeHandle } from './handles';
import { call, callForWord, requireRelease23 } from './library';
import { unwatch } from '../schedule/poller';
import { releaseIntoQuarantine } from '../memory/quarantine';
import { type QueueTrace, traceQueue } from './queue-trace';
import { Resource } from '../memory/resource';
import { type Step, Timeline } from '../schedule/timeline';

/** What the timeline calls an operation. */
export type Label = Pick<TraceSpan, 'name' | 'category' | 'details'>;

const undestroyed = new Set<QueueRecord>();

function warnOfFailure(timeline: Timeline): void {
  const failure = timeline.takeFailure();
  if (failure === undefined || failure.seen) return;
  const message = `a queue was disposed with a failure that nothing had waited for: ${messageOf(failure.error)}`;
  process.emitWarning(message, { code: 'LLVM_OFFLOAD_UNREPORTED' });
}

export class QueueRecord extends Resource {
  readonly kind = 'queue';
  readonly handle: bigint;
  readonly timeline: Timeline;
  readonly trace: QueueTrace | null;

  constructor(readonly device: DeviceRecord) {
    super();
    checkDeviceCanWork(device, 'a queue');
    this.trace = traceQueue(this);
    this.handle = callForWord('olCreateQueue', device.handle);
    this.timeline = new Timeline(this.handle, device);
    undestroyed.add(this);
    addHandle(this);
  }

  /** Adds a step that uses these resources. */
  submit(step: Step, resources: readonly (Resource | null)[], label?: () => Label): void {
    const finishSpan = label && this.trace?.(label(), step);
    for (const resource of resources) resource?.use(this.timeline, this.timeline.submitted + 1);
    try {
      this.timeline.submit(step);
    } finally {
      finishSpan?.();
    }
  }

  sync(): void {
    this.timeline.sync(this.timeline.submitted);
  }

  protected forget(): void {
    removeHandle(this);
    const { timeline } = this;
    this.use(timeline, timeline.submitted);
    if (timeline.hasReached(timeline.submitted)) warnOfFailure(timeline);
    else timeline.whenReached(timeline.submitted, () => warnOfFailure(timeline));
  }

  protected destroy(): void {
    undestroyed.delete(this);
    unwatch(this.timeline);
    call('olDestroyQueue', this.handle);
  }
}

/** The live queues, and those that have been released with work still pending. */
export function undestroyedQueues(): QueueRecord[] {
  return [...undestroyed];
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

export function enqueueCall(queue: QueueRecord, run: () => unknown, name: string): void {
  queue.submit({ kind: 'call', run }, [], () => ({ name: name || 'host function', category: 'call' }));
}

/** A new queue on a device. */
export function olCreateQueue(Device: Handle): bigint {
  return new QueueRecord(recordOf('device', Device, 'Device')).handle;
}

/** Destroys a queue. Its work is still done, and its events stay valid. */
export function olDestroyQueue(Queue: Handle): void {
  releaseIntoQuarantine(recordOf('queue', Queue, 'Queue'));
}

/** Blocks until a queue's work is over, and throws its first failure. It throws at once if a host function is pending. */
export function olSyncQueue(Queue: Handle): void {
  recordOf('queue', Queue, 'Queue').sync();
}

/** Whether a queue's work is over. Needs LLVM 23. */
export function olQueryQueue(Queue: Handle): boolean {
  requireRelease23('olQueryQueue');
  return recordOf('queue', Queue, 'Queue').timeline.query();
}

/** Calls `Callback` from the event loop, after the queue's earlier work and before its later work. It may be async. */
export function olLaunchHostFunction<Data = undefined>(
  Queue: Handle,
  Callback: (userData: Data) => unknown,
  UserData?: Data,
): void {
  const queue = recordOf('queue', Queue, 'Queue');
  checkCallback(Callback, 'Callback');
  enqueueCall(queue, () => Callback(UserData as Data), Callback.name);
}
