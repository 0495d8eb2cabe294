import { OL_EVENT_FLAGS_ENABLE_PROFILING, OL_EVENT_FLAGS_LAST, OL_EVENT_FLAGS_NONE } from '../../bindings/constants';
import { refuse } from '../core/errors';
import { checkEnumerator, checkList, checkSize, type SizeT } from '../core/numbers';
import { addHandle, type Handle, recordOf, removeHandle } from './handles';
import { HostStamp } from './host-stamp';
import { call, hasFunction, requireRelease23 } from './library';
import { releaseIntoQuarantine } from '../memory/quarantine';
import type { QueueRecord } from './queues';
import { Resource } from '../memory/resource';

export class EventRecord extends Resource {
  readonly kind = 'event';
  readonly handle: bigint;
  readonly position: number;
  /** LLVM 22's events have no time, so there a host function reads the host's clock at the same place. */
  readonly clock = hasFunction('olGetEventElapsedTime') ? 'device' : 'host';
  /** The event that stands at `position`. It differs from `handle` if the queue was held back, and comes later. */
  private recorded: bigint | null = null;
  private hostTime: HostStamp | null = null;

  constructor(
    readonly queue: QueueRecord,
    readonly timed: boolean,
    private readonly onRecord?: () => void,
  ) {
    super();
    const { timeline } = queue;
    const placeholder = timeline.isDirect ? null : timeline.stream.createEvent(OL_EVENT_FLAGS_NONE);
    queue.submit({ kind: 'device', issue: () => this.record() }, [this]);
    this.position = timeline.submitted;
    this.handle = placeholder ?? (this.recorded as bigint);
    // The library reaches through an event to its queue.
    queue.hold();
    addHandle(this);
  }

  /** Both must be timed and over. */
  millisecondsSince(earlier: EventRecord): number {
    if (this.hostTime && earlier.hostTime) return this.hostTime.millisecondsSince(earlier.hostTime);
    const elapsed = new Float32Array(1);
    call('olGetEventElapsedTime', earlier.recorded, this.recorded, elapsed);
    return elapsed[0];
  }

  /** Makes the later work of `queue` wait for this event. */
  holdBack(queue: QueueRecord): void {
    if (queue === this.queue) return;
    const issue = (): void => call('olWaitEvents', queue.handle, BigUint64Array.of(this.recorded ?? 0n), 1);
    const driverCanWait = queue.device.platform === this.queue.device.platform && !queue.device.isHost;
    const { timeline } = this.queue;
    queue.submit({ kind: 'wait', timeline, position: this.position, ...(driverCanWait && { issue }) }, [this], () => ({
      name: 'wait for an event',
      category: 'wait',
    }));
  }

  protected forget(): void {
    removeHandle(this);
  }

  protected destroy(): void {
    this.hostTime?.free();
    try {
      if (this.recorded !== null && this.recorded !== this.handle) call('olDestroyEvent', this.recorded);
      call('olDestroyEvent', this.handle);
    } finally {
      this.queue.unhold();
    }
  }

  private record(): void {
    this.onRecord?.();
    if (this.timed && this.clock === 'host') this.hostTime = new HostStamp(this.queue.handle);
    const flags = this.timed ? OL_EVENT_FLAGS_ENABLE_PROFILING : OL_EVENT_FLAGS_NONE;
    this.recorded = this.queue.timeline.stream.addMarker(flags, false);
  }
}

/** The time from one event to another, or a refusal that says why there is none. */
export function elapsedMilliseconds(start: EventRecord, end: EventRecord): number {
  if (start.queue.device !== end.queue.device) {
    throw refuse(
      'OL_ERRC_INVALID_DEVICE',
      `one event belongs to ${start.queue.device.name} and the other to ${end.queue.device.name}`,
    );
  }
  for (const [event, name] of [
    [start, 'earlier'],
    [end, 'later'],
  ] as const) {
    if (!event.timed) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `the ${name} event has no time: it was made without OL_EVENT_FLAGS_ENABLE_PROFILING, or with { timing: false }`,
      );
    }
    if (!event.queue.timeline.query(event.position)) {
      throw refuse('OL_ERRC_INVALID_EVENT', `the ${name} event is not complete; wait for it first`);
    }
  }
  return end.millisecondsSince(start);
}

/** An event that completes with the work enqueued so far. Profiling needs LLVM 23. */
export function olCreateEvent(Queue: Handle, Flags: number = OL_EVENT_FLAGS_NONE): bigint {
  const queue = recordOf('queue', Queue, 'Queue');
  const timed = checkEnumerator(Flags, 'Flags', 'ol_event_flags_t', OL_EVENT_FLAGS_LAST) !== OL_EVENT_FLAGS_NONE;
  if (timed) requireRelease23('OL_EVENT_FLAGS_ENABLE_PROFILING');
  return new EventRecord(queue, timed).handle;
}

/** Destroys an event. Queues that wait for it still do. */
export function olDestroyEvent(Event: Handle): void {
  releaseIntoQuarantine(recordOf('event', Event, 'Event'));
}

/** Blocks until an event is complete. It throws at once if a host function stands before it. */
export function olSyncEvent(Event: Handle): void {
  const { queue, position } = recordOf('event', Event, 'Event');
  queue.timeline.sync(position);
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
  requireRelease23('olGetEventElapsedTime');
  return elapsedMilliseconds(recordOf('event', StartEvent, 'StartEvent'), recordOf('event', EndEvent, 'EndEvent'));
}
