import { elapsedMilliseconds, type EventRecord } from '../liboffload/events';
import { invalid, notA } from '../liboffload/handles';
import { refuse, show } from '../core/errors';
import { checkOptions } from '../core/options';
import { Owner } from './owner';

/** How to wait. */
export interface WaitOptions {
  /** Ends the wait with the signal's reason. The work goes on, and its memory stays safe. */
  signal?: AbortSignal;
}

export function signalIn(options: WaitOptions | undefined): AbortSignal | undefined {
  const { signal } = checkOptions(options, ['signal'], 'done');
  if (signal === undefined || typeof signal?.throwIfAborted === 'function') return signal;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `signal is ${show(signal)}; give an AbortSignal`);
}

/** A place in a queue, from `queue.record()`. It stays valid after its queue is disposed. */
export class Event extends Owner {
  /** @internal */
  readonly record: EventRecord;

  /** @internal */
  constructor(record: EventRecord) {
    super(record);
    this.record = record;
    Object.freeze(this);
  }

  /** Its `ol_event_handle_t`. */
  get handle(): bigint {
    return this.record.handle;
  }

  /** Whether the work before it is over. */
  get isComplete(): boolean {
    const { queue, position } = eventRecordOf(this, 'the event');
    return queue.timeline.query(position);
  }

  /** Resolves when the work before it is over, or rejects with that work's first unreported failure. */
  async done(options?: WaitOptions): Promise<void> {
    const { queue, position } = eventRecordOf(this, 'the event');
    await queue.timeline.done(position, signalIn(options));
  }

  /** The time since an earlier event of the same device. Both must be complete. */
  millisecondsSince(earlier: Event): number {
    return elapsedMilliseconds(eventRecordOf(earlier, 'the earlier event'), eventRecordOf(this, 'the event'));
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Event of ${this.record.queue.device.name}${this.disposed ? ', disposed' : ''}`;
  }
}

export function eventRecordOf(event: unknown, name: string): EventRecord {
  if (!(event instanceof Event)) throw notA('event', event, name, 'an Event, from queue.record()');
  if (event.disposed) throw invalid('event', `${name} has been disposed`);
  return event.record;
}
