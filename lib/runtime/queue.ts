import { enqueueCopy } from '../liboffload/copies';
import { checkCallback } from '../liboffload/devices';
import { EventRecord } from '../liboffload/events';
import { enqueueFill } from '../liboffload/fills';
import { invalid } from '../liboffload/handles';
import { enqueueCall, type QueueRecord } from '../liboffload/queues';
import { LIBOFFLOAD_CODES } from '../memory/spans';
import { refuse, show } from '../core/errors';
import { checkOptions } from '../core/options';
import type { ParameterType } from '../core/parameters';
import { planRectangle, type Rect } from '../core/rectangles';
import { describeRange, storeScalar } from '../core/scalar-values';
import { type Scalar, SCALARS, type ScalarValue } from '../core/scalars';
import type { Arguments } from './argument-types';
import type { Device } from './device';
import { type AnyArray, type ElementOf, elementTypeOf, matchingSpans, spanOf, spansOfOneType } from './device-array';
import { Event, eventRecordOf, signalIn, type WaitOptions } from './event';
import { type Kernel, launcherOf } from './kernel';
import type { Size } from './launch-size';
import { Owner } from './owner';

/**
 * Work that runs in order. Enqueueing never waits for earlier work, and a failure is reported by the next wait.
 * Leave a typed array alone until the work that uses it is over.
 */
export class Queue extends Owner {
  /** The device that it belongs to. */
  readonly device: Device;
  readonly #record: QueueRecord;

  /** @internal */
  constructor(device: Device, record: QueueRecord) {
    super(record);
    this.device = device;
    this.#record = record;
  }

  /** Its `ol_queue_handle_t`. */
  get handle(): bigint {
    return this.#record.handle;
  }

  /** Copies between any two arrays of the same type and length. */
  copy<Destination extends AnyArray>(destination: Destination, source: AnyArray<ElementOf<Destination>>): this {
    enqueueCopy(this.#live(), ...matchingSpans(destination, source));
    return this;
  }

  /** Copies a block of one row-major array into another. */
  copyRect<Destination extends AnyArray>(
    destination: Destination,
    source: AnyArray<ElementOf<Destination>>,
    rect: Rect,
  ): this {
    const queue = this.#live();
    const [to, from] = spansOfOneType(destination, source);
    const { size } = SCALARS[elementTypeOf(source)];
    enqueueCopy(queue, to, from, planRectangle(rect, size, to.byteLength, from.byteLength, LIBOFFLOAD_CODES));
    return this;
  }

  /** Sets every element to `value`. */
  fill<Destination extends AnyArray>(destination: Destination, value: ScalarValue<ElementOf<Destination>>): this {
    const queue = this.#live();
    const span = spanOf(destination, 'the destination');
    const type: Scalar = elementTypeOf(destination);
    const pattern = new Uint8Array(SCALARS[type].size);
    if (!storeScalar(new DataView(pattern.buffer), 0, type, value)) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `an array of ${type} takes ${describeRange(type)}, and got ${show(value)}`,
      );
    }
    enqueueFill(queue, span, pattern);
    return this;
  }

  /** Launches a kernel. Its arguments are checked against its parameters, and read at once. */
  launch<Params extends readonly ParameterType[]>(kernel: Kernel<Params>, args: Arguments<Params>, size: Size): this {
    const queue = this.#live();
    launcherOf(kernel).launch(queue, args, size);
    return this;
  }

  /** Calls `fn` after the earlier work. The later work waits for it, and for its promise if it returns one. */
  call(fn: () => unknown): this {
    const queue = this.#live();
    checkCallback(fn, 'the host function');
    enqueueCall(queue, fn, fn.name);
    return this;
  }

  /** An event that completes with the work enqueued so far. Without `timing` it is cheaper, and has no time. */
  record(options?: { timing?: boolean }): Event {
    const { timing = true } = checkOptions(options, ['timing'], 'record');
    return new Event(new EventRecord(this.#live(), timing));
  }

  /** Makes the later work wait for these events, which may be of any queue and device. */
  waitFor(...events: Event[]): this {
    const queue = this.#live();
    for (const event of events.map((each, index) => eventRecordOf(each, `event ${index}`))) event.holdBack(queue);
    return this;
  }

  /** Resolves when the work enqueued so far is over, or rejects with its first unreported failure. */
  async done(options?: WaitOptions): Promise<void> {
    const { timeline } = this.#live();
    await timeline.done(timeline.submitted, signalIn(options));
  }

  /** The same, but blocking. It throws at once if a host function is pending, which could then never run. */
  sync(): void {
    this.#live().sync();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Queue of ${this.#record.device.name}${this.disposed ? ', disposed' : ''}`;
  }

  #live(): QueueRecord {
    if (this.#record.released) throw invalid('queue', 'the queue has been disposed');
    return this.#record;
  }
}
