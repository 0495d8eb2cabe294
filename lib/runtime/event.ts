import { refuse, show } from '../core/errors';
import { checkOptions } from '../core/options';
import type { EventRecord } from '../liboffload/events';
import { invalid } from '../liboffload/handle-kinds';
import { notTheObject, Owner } from './owner';

/** How to wait. */
export interface WaitOptions {
  /** Ends the wait with the signal's reason. The work goes on, and its memory stays safe. */
  signal?: AbortSignal;
}

/**
 * Starts a wait with the caller's options, and turns a refusal into a rejection. An async function would do that too,
 * but would hide from the schedule whether the caller awaits the promise.
 */
export function startWait(
  options: WaitOptions | undefined,
  wait: (signal?: AbortSignal) => Promise<void>,
): Promise<void> {
  try {
    const { signal } = checkOptions(options, ['signal'], 'done');
    if (signal === undefined || typeof signal?.throwIfAborted === 'function') return wait(signal);
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `signal is ${show(signal)}; give an AbortSignal`);
  } catch (error) {
    // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it is passed on as it was thrown
    return Promise.reject(error);
  }
}

/** A place in a queue, from `queue.record()`. It stays valid after its queue is disposed. */
export class Event extends Owner {
  readonly #record: EventRecord;

  /** @internal */
  constructor(record: EventRecord) {
    super(record);
    this.#record = record;
    Object.freeze(this);
  }

  /** @internal The record of a real event, or a refusal. Unless it `mayBeDisposed`, it must be live. */
  static recordOf(event: unknown, name = 'the event', mayBeDisposed = false): EventRecord {
    if (typeof event !== 'object' || event === null || !(#record in event)) {
      throw notTheObject('event', event, name, 'an Event, from queue.record()');
    }
    if (event.#record.released && !mayBeDisposed) throw invalid('event', `${name} has been disposed`);
    return event.#record;
  }

  /** Its `ol_event_handle_t`. */
  get handle(): bigint {
    return Event.recordOf(this, 'the event', true).publicHandle();
  }

  /** Whether the work before it is over. */
  get isComplete(): boolean {
    const { queue, position } = Event.recordOf(this);
    return queue.schedule.query(position);
  }

  /** Resolves when the work before it is over, or rejects with that work's first unreported failure. */
  done(options?: WaitOptions): Promise<void> {
    return startWait(options, (signal) => {
      const { queue, position } = Event.recordOf(this);
      return queue.schedule.done(position, signal);
    });
  }

  /** The time since an earlier event of the same device. Both must be complete. */
  millisecondsSince(earlier: Event): number {
    const start = Event.recordOf(earlier, 'the earlier event');
    return Event.recordOf(this).millisecondsSince(start);
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    if (!(#record in this)) return 'an object with the prototype of Event';
    return `Event of ${this.#record.queue.device.name}${this.disposed ? ', disposed' : ''}`;
  }
}
