// liboffload's functions for events, under their C names.
import { OL_EVENT_FLAGS_LAST, OL_EVENT_FLAGS_NONE } from '../../bindings/constants';
import { checkEnumerator, checkList, checkSize, type SizeT } from '../core/numbers';
import { EventRecord } from '../liboffload/events';
import { startedLibrary } from '../liboffload/lifecycle';
import { releaseIntoQuarantine } from '../memory/quarantine';
import { type Handle, recordOf } from './handles';

/** An event that completes with the work enqueued so far. Profiling needs LLVM 23. */
export function olCreateEvent(Queue: Handle, Flags: number = OL_EVENT_FLAGS_NONE): bigint {
  const queue = recordOf('queue', Queue, 'Queue');
  const timed = checkEnumerator(Flags, 'Flags', 'ol_event_flags_t', OL_EVENT_FLAGS_LAST) !== OL_EVENT_FLAGS_NONE;
  if (timed) startedLibrary().require('olGetEventElapsedTime', 'OL_EVENT_FLAGS_ENABLE_PROFILING');
  return new EventRecord(queue, timed).publicHandle();
}

/** Destroys an event. Queues that wait for it still do. */
export function olDestroyEvent(Event: Handle): void {
  releaseIntoQuarantine(recordOf('event', Event, 'Event'));
}

/** Blocks until an event is complete. It throws at once if a host function stands before it. */
export function olSyncEvent(Event: Handle): void {
  const { queue, operation } = recordOf('event', Event, 'Event');
  queue.work.sync(operation);
}

/** Makes a queue's later work wait for the first `NumEvents` events of the list. */
export function olWaitEvents(Queue: Handle, Events: ArrayLike<Handle> | null, NumEvents?: SizeT): void {
  const queue = recordOf('queue', Queue, 'Queue');
  const count = NumEvents === undefined ? undefined : checkSize(NumEvents, 'NumEvents');
  const events = checkList(Events, 'Events', count).map((event, index) => recordOf('event', event, `Events[${index}]`));
  for (const event of events) event.holdBack(queue);
}

/** The milliseconds between two complete events that were made with profiling. Needs LLVM 23. */
export function olGetEventElapsedTime(StartEvent: Handle, EndEvent: Handle): number {
  startedLibrary().require('olGetEventElapsedTime');
  const start = recordOf('event', StartEvent, 'StartEvent');
  return recordOf('event', EndEvent, 'EndEvent').millisecondsSince(start);
}
