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

/** The signal among the options of a wait, or a refusal. */
export function signalIn(options: WaitOptions | undefined): AbortSignal | undefined {
  const { signal } = checkOptions(options, ['signal'], 'done');
  if (signal === undefined || typeof signal?.throwIfAborted === 'function') return signal;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `signal is ${show(signal)}; give an AbortSignal`);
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

  /** @internal The record of a live event, or a refusal. */
  static recordOf(event: unknown, name = 'the event'): EventRecord {
    if (typeof event !== 'object' || event === null || !(#record in event)) {
      throw notTheObject('event', event, name, 'an Event, from queue.record()');
    }
    if (event.#record.released) throw invalid('event', `${name} has been disposed`);
    return event.#record;
  }

  /** Its `ol_event_handle_t`. */
  get handle(): bigint {
    return this.#record.publicHandle();
  }

  /** Whether the work before it is over. */
  get isComplete(): boolean {
    const { queue, operation } = Event.recordOf(this);
    return queue.work.query(operation);
  }

  /** Resolves when the work before it is over, or rejects with that work's first unreported failure. */
  async done(options?: WaitOptions): Promise<void> {
    const { queue, operation } = Event.recordOf(this);
    await queue.work.done(operation, signalIn(options));
  }

  /** The time since an earlier event of the same device. Both must be complete. */
  millisecondsSince(earlier: Event): number {
    const start = Event.recordOf(earlier, 'the earlier event');
    return Event.recordOf(this).millisecondsSince(start);
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Event of ${this.#record.queue.device.name}${this.disposed ? ', disposed' : ''}`;
  }
}
