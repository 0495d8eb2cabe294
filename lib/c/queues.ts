// liboffload's functions for queues, under their C names.
import { checkCallback } from '../liboffload/devices';
import { startedLibrary } from '../liboffload/lifecycle';
import { QueueRecord } from '../liboffload/queues';
import { releaseIntoQuarantine } from '../memory/quarantine';
import { type Handle, recordOf } from './handles';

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
  recordOf('queue', Queue, 'Queue').work.sync();
}

/** Whether a queue's work is over. Needs LLVM 23. */
export function olQueryQueue(Queue: Handle): boolean {
  startedLibrary().require('olQueryQueue');
  return recordOf('queue', Queue, 'Queue').work.query();
}

/** Calls `Callback` from the event loop, after the queue's earlier work and before its later work. It may be async. */
export function olLaunchHostFunction<Data = undefined>(
  Queue: Handle,
  Callback: (userData: Data) => unknown,
  UserData?: Data,
): void {
  const queue = recordOf('queue', Queue, 'Queue');
  checkCallback(Callback, 'Callback');
  queue.call(() => Callback(UserData as Data), Callback.name);
}
