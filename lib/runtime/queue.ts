import type { ElementType } from '../core/elements';
import { refuse, show } from '../core/errors';
import { checkOptions } from '../core/options';
import type { Packable } from '../core/packing';
import type { ParameterType } from '../core/parameters';
import type { Rect } from '../core/rectangles';
import { checkCallback } from '../liboffload/devices';
import { EventRecord } from '../liboffload/events';
import { invalid } from '../liboffload/handle-kinds';
import type { QueueRecord } from '../liboffload/queues';
import type { Arguments } from './argument-types';
import { copyArray, copyRectangle, fillArray } from './array-copies';
import { type Compilable, launcherFor } from './compilable';
import type { Device } from './device';
import type { AnyArray, DeviceArray, ElementOf, SourceFor } from './device-array';
import { Event, signalIn, type WaitOptions } from './event';
import type { Kernel } from './kernel';
import type { Size } from './launch-size';
import { enqueueNative, type NativeHandles, type NativeOptions, prefetchArray } from './native-work';
import { notTheObject, Owner } from './owner';
import { PreparedLaunch } from './prepared-launch';

/**
 * Work that runs in order. Each call takes hold of its arguments before it returns, and a failure is reported by the next
 * wait. Work on an array also waits for earlier work on that array elsewhere, unless both only read it.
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

  /** @internal The record of a live queue, or a refusal. */
  static recordOf(queue: unknown): QueueRecord {
    if (typeof queue !== 'object' || queue === null || !(#record in queue)) {
      throw notTheObject('queue', queue, 'the queue', 'a Queue, from device.createQueue()');
    }
    if (queue.#record.released) throw invalid('queue', 'the queue has been disposed');
    return queue.#record;
  }

  /** Its `ol_queue_handle_t`. */
  get handle(): bigint {
    return this.#record.handle;
  }

  /** Copies between any two arrays of the same type and length. A typed array is read at once, unless pending work may write it. */
  copy<Destination extends AnyArray<ElementType>>(destination: Destination, source: SourceFor<Destination>): this {
    copyArray(Queue.recordOf(this), destination, source);
    return this;
  }

  /** Copies a block of one row-major array into another. */
  copyRect<Destination extends AnyArray<ElementType>>(
    destination: Destination,
    source: SourceFor<Destination>,
    rect: Rect,
  ): this {
    copyRectangle(Queue.recordOf(this), destination, source, rect);
    return this;
  }

  /** Sets every element to `value`. For an array of structs, that is an object with the struct's fields. */
  fill<Destination extends AnyArray<ElementType>>(
    destination: Destination,
    value: Packable<ElementOf<Destination>>,
  ): this {
    fillArray(Queue.recordOf(this), destination, value);
    return this;
  }

  /** Launches what `kernel.prepare` has checked and packed. */
  launch(prepared: PreparedLaunch): this;
  /** Launches a kernel, which is compiled first if need be. Its arguments are checked against its parameters, and read at once. */
  launch<Params extends readonly ParameterType[]>(
    kernel: Kernel<Params> | Compilable<Params>,
    args: Arguments<Params>,
    size: Size,
  ): this;
  launch(what: unknown, args?: unknown, size?: Size): this {
    const queue = Queue.recordOf(this);
    const prepared = args === undefined && size === undefined ? PreparedLaunch.launchOf(what) : undefined;
    if (prepared === undefined) launcherFor(what, this.device).launch(queue, args, size as Size);
    else prepared.enqueue(queue);
    return this;
  }

  /** Calls `fn` after the earlier work. The later work waits for it, and for its promise if it returns one. */
  call(fn: () => unknown): this {
    const queue = Queue.recordOf(this);
    checkCallback(fn, 'the host function');
    queue.call(fn, fn.name);
    return this;
  }

  /**
   * Calls `fn` in the queue's order, with the device's context current. What it enqueues on `stream`, as through cuBLAS,
   * counts as the queue's work on the arrays that `options` list. It needs NVIDIA's driver.
   */
  native(fn: (handles: NativeHandles) => unknown, options?: NativeOptions): this {
    enqueueNative(Queue.recordOf(this), fn, options);
    return this;
  }

  /** Starts moving managed memory to the queue's device or to the host, ahead of its use there. It is only a hint. */
  prefetch(array: DeviceArray<ElementType>, to: 'device' | 'host'): this {
    prefetchArray(Queue.recordOf(this), array, to);
    return this;
  }

  /** An event that completes with the work enqueued so far. Without `timing` it is cheaper, and has no time. */
  record(options?: { timing?: boolean }): Event {
    const { timing = true } = checkOptions(options, ['timing'], 'record');
    if (typeof timing !== 'boolean')
      throw refuse('OL_ERRC_INVALID_ARGUMENT', `timing is ${show(timing)}; give true or false`);
    return new Event(new EventRecord(Queue.recordOf(this), timing));
  }

  /** Makes the later work wait for these events, which may be of any queue and device. */
  waitFor(...events: Event[]): this {
    const queue = Queue.recordOf(this);
    for (const event of events.map((each, index) => Event.recordOf(each, `event ${index}`))) event.holdBack(queue);
    return this;
  }

  /** Resolves when the work enqueued so far is over, or rejects with its first unreported failure. */
  async done(options?: WaitOptions): Promise<void> {
    const { work } = Queue.recordOf(this);
    await work.done(work.last, signalIn(options));
  }

  /** The same, but blocking. It throws at once if the work needs the event loop, as a host function does. */
  sync(): void {
    Queue.recordOf(this).work.sync();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Queue of ${this.#record.device.name}${this.disposed ? ', disposed' : ''}`;
  }
}
