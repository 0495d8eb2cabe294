// Events: positions of a queue that callers can wait for, make other queues wait for, and time.
import { OL_EVENT_FLAGS_NONE } from '../../bindings/constants';
import { fail, refuse } from '../core/errors';
import { holding, Resource } from '../memory/resource';
import type { QueueOperation } from '../schedule/steps';
import { NativeEvent } from './native-event';
import type { QueueRecord } from './queues';

/** An event, from `queue.record()` or `olCreateEvent`. */
export class EventRecord extends Resource {
  readonly kind = 'event';
  /** The recording, with which it is complete. */
  readonly operation: QueueOperation;
  /** Its key among the library's handles. That is negative, and no caller sees it, until `publicHandle` is called. */
  handle: bigint;
  /** Null while the queue has deferred the recording. */
  private recorded: NativeEvent | null = null;
  /** An earlier native event that serves as the handle, if one was asked for while the recording was deferred. */
  private placeholder: bigint | null = null;

  constructor(
    readonly queue: QueueRecord,
    readonly timed: boolean,
  ) {
    super();
    const issue = (): void => void (this.recorded = new NativeEvent(queue.stream, timed));
    this.operation = queue.submit({ kind: 'device', issue }, [holding(this)]);
    this.handle = this.recorded?.handle ?? -BigInt(this.operation.sequence);
    // The library reaches through an event to its queue.
    queue.hold();
    queue.device.library.addHandle(this);
  }

  /** Its `ol_event_handle_t`. A placeholder takes room in the driver, so it is made only when this is called. */
  publicHandle(): bigint {
    if (this.handle > 0n) return this.handle;
    if (this.released) return 0n;
    const { stream, device } = this.queue;
    const handle = this.recorded?.handle ?? (this.placeholder = stream.createEvent(OL_EVENT_FLAGS_NONE));
    device.library.removeHandle(this);
    this.handle = handle;
    device.library.addHandle(this);
    return handle;
  }

  /** The time since an earlier event, or a refusal that says why there is none. */
  millisecondsSince(earlier: EventRecord): number {
    const [from, to] = [earlier.queue.device, this.queue.device];
    if (from !== to) {
      throw refuse('OL_ERRC_INVALID_DEVICE', `one event belongs to ${from.name} and the other to ${to.name}`);
    }
    const start = earlier.completeAndTimed('earlier');
    return this.completeAndTimed('later').millisecondsSince(start);
  }

  /** Makes the later work of `queue` wait for this event. */
  holdBack(queue: QueueRecord): void {
    if (queue === this.queue) return;
    queue.submit({ kind: 'event', on: this.operation }, [], () => ({ name: 'wait for an event', category: 'wait' }));
  }

  protected forget(): void {
    this.queue.device.library.removeHandle(this);
  }

  protected destroy(): void {
    this.recorded?.destroy();
    if (this.placeholder !== null) this.queue.device.library.functions.olDestroyEvent(this.placeholder);
    this.queue.unhold();
  }

  private completeAndTimed(name: string): NativeEvent {
    if (!this.timed) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `the ${name} event has no time: it was made without OL_EVENT_FLAGS_ENABLE_PROFILING, or with { timing: false }`,
      );
    }
    if (!this.queue.work.query(this.operation)) {
      throw refuse('OL_ERRC_INVALID_EVENT', `the ${name} event is not complete; wait for it first`);
    }
    if (this.recorded !== null) return this.recorded;
    throw fail('OL_ERRC_INVALID_EVENT', `the ${name} event has no time, because the driver failed to record it`);
  }
}
