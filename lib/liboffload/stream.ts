// Follows how far the driver has got with one of liboffload's queues, without ever blocking unless it is asked to.
import {
  OL_EVENT_FLAGS_NONE,
  OL_EVENT_INFO_IS_COMPLETE,
  OL_PLATFORM_BACKEND_AMDGPU,
  OL_QUEUE_INFO_EMPTY,
} from '../../bindings/constants';
import { libc } from '../../bindings/libc';
import type { Result } from '../../bindings/liboffload';
import { addressOf } from '../../bindings/native';
import { fail, OffloadError, refuse } from '../core/errors';
import { Fifo } from '../core/fifo';
import type { Stream } from '../schedule/stream';
import type { DeviceRecord } from './devices';
import { HostStamp } from './host-stamp';
import type { Library } from './library';

/** A native event that completes with the operation at `position`. */
interface Marker {
  readonly position: number;
  readonly event: bigint;
  /** True if the stream made it for itself, and so destroys it. */
  readonly own: boolean;
  /** A host function behind the event, which tells of its completion where the event cannot be asked. */
  readonly stamp: HostStamp | null;
  /** True if it cannot be asked and has no stamp. It is there for other streams to wait for. */
  readonly isSilent: boolean;
}

/** Something that must look at the results of a stream's work before anyone is told that it is over. */
export interface ProgressObserver {
  beforeCompleting(position: number): void;
  /** Better words for a failure, if it can be one of this observer's work. */
  explain?(message: string): string | undefined;
}

/** A stream that has once been full gets a marker this often, so that room comes free before the driver runs dry. */
const MARKER_INTERVAL = 256;
/** So many operations that no marker comes of them. Unlike Infinity it keeps positions small integers for V8. */
const NEVER = 2 ** 24;

/**
 * NVIDIA's driver blocks its caller at about a thousand pending calls on one stream. An operation may bring a marker
 * with it, and a stream takes half of this at most.
 */
const STREAM_ROOM = 1020;

/** One of liboffload's queues. The queue's being empty answers most waits, and events mark the places before its end. */
export class NativeStream implements Stream {
  issued = 0;
  completed = 0;
  readonly observers = new Set<ProgressObserver>();
  /** The last position at which the queue was seen empty, and synchronised. */
  private drained = 0;
  /** How many of its operations take up room in the driver. */
  private load = 0;
  private readonly room: { free: number };
  /** The position after which the next marker goes. It is only made if another operation follows. */
  private markAt = NEVER;
  private markerInterval = NEVER;
  /** True while other code enqueues the latest operation, whose end is therefore not known. */
  private isLent = false;
  private readonly markers = new Fifo<Marker>();
  private readonly functions: Library['functions'];
  /** Receives the answer to a query. */
  private readonly answer = new Uint8Array(new ArrayBuffer(8));
  private readonly answerAddress = addressOf(this.answer);

  constructor(
    readonly handle: bigint,
    readonly device: DeviceRecord,
    /** Told that the operation at `position`, or a later one that is over too, has failed. */
    readonly onFailure: (position: number, error: unknown) => void,
  ) {
    this.functions = device.library.functions;
    this.room = device.sharedRoom ?? { free: STREAM_ROOM };
  }

  get isIdle(): boolean {
    return this.drained === this.issued;
  }

  get hasSiblings(): boolean {
    return this.device.queues.callers > 1;
  }

  hasRoom(): boolean {
    if (this.isLent) return false;
    // Taking no more than is left keeps some for other streams, and an idle stream never has to wait for them.
    if (this.load < this.room.free) return true;
    this.poll();
    if (this.load < this.room.free || this.load === 0) return true;
    // On AMD a marker stalls the queue and frees no room, so there it is made only for someone who waits.
    if (this.device.eventsTellProgress) this.markerInterval = MARKER_INTERVAL;
    this.markAt = Math.min(this.markAt, this.issued + this.markerInterval);
    return false;
  }

  beginOperation(): void {
    if (this.issued >= this.markAt) this.mark();
    this.issued++;
    this.load++;
    this.room.free--;
  }

  skipOperation(): void {
    if (this.isIdle) this.drained++;
    this.completed = ++this.issued;
  }

  markEnd(): void {
    this.markAt = this.issued;
  }

  fence(): void {
    // A stamp would stall the queue until the host had run it.
    if (this.lastMarker?.position !== this.issued) this.tryMarker(!this.device.eventsTellProgress);
  }

  canFollow({ device: other, isLent }: NativeStream): boolean {
    const { device } = this;
    if (isLent) return false;
    // AMD's plugin would give the other device's signal back to the waiting device's pool, and corrupt the heap.
    if (device.platform.backend === OL_PLATFORM_BACKEND_AMDGPU) return device === other;
    return device.platform === other.platform && !device.isHost;
  }

  follow(other: NativeStream, position: number): void {
    if ((other.lastMarker?.position ?? 0) < position) other.fence();
    if (other.completed >= position) return;
    let index = 0;
    while ((other.markers.at(index)?.position ?? position) < position) index++;
    const marker = other.markers.at(index);
    // Only a lost device fails to make a marker, and then there is nothing left to wait for.
    if (marker === undefined) return other.block(position);
    const result = this.functions.olWaitEvents(this.handle, BigUint64Array.of(marker.event), 1);
    if (result !== null) this.fail(this.device.library.errorOf(result, 'olWaitEvents'));
  }

  /** Has other code enqueue the operation that has just begun. What that throws is the operation's failure. */
  lend(enqueue: () => void): void {
    this.isLent = true;
    try {
      enqueue();
    } catch (error) {
      this.onFailure(this.issued, error);
    } finally {
      this.isLent = false;
    }
  }

  /** Records a native event after what has been issued. It does not tell the stream of progress. */
  createEvent(flags: number): bigint {
    // LLVM 22 first asks whether the queue is empty, and a failure that turns up there has no exact position.
    this.retireMarkers();
    this.device.context?.makeCurrent();
    try {
      return this.device.library.callForWord('olCreateEvent', this.handle, flags);
    } catch (error) {
      this.fail(error);
      return this.device.library.callForWord('olCreateEvent', this.handle, flags);
    }
  }

  /** Records an event that tells of progress. Unless it is the stream's own, the caller keeps it until it is over. */
  addMarker(flags: number, own: boolean, isSilent = false): bigint {
    const event = this.createEvent(flags);
    // The stamp comes second, because the event has no time until the driver has passed it.
    const stamp = this.device.eventsTellProgress || isSilent ? null : new HostStamp(this.device.library, this.handle);
    this.markers.push({ position: this.issued, event, own, stamp, isSilent });
    // On an empty queue LLVM 22 makes an event with nothing behind it, and synchronising on that would flush no output.
    this.poll();
    return event;
  }

  poll(): void {
    if (this.isLent || !this.retireMarkers() || this.isIdle) return;
    // The host plugin does its work at once, and yet never calls a queue empty.
    if (this.device.isHost) return this.reachEnd(null);
    const result = this.functions.olGetQueueInfo(this.handle, OL_QUEUE_INFO_EMPTY, 1, this.answerAddress);
    if (result === null && this.answer[0] === 0) return;
    for (let silent; (silent = this.markers.at(0)) !== undefined;) this.retire(silent, null);
    // NVIDIA's driver holds back what kernels print until a synchronisation, and a query is none.
    const synchronised = this.functions.olSyncQueue(this.handle);
    this.reachEnd(result ?? synchronised);
  }

  block(position: number): void {
    if (this.isLent) {
      throw refuse(
        'OL_ERRC_INVALID_QUEUE',
        'the function of native() would block for its own work; let it only enqueue',
      );
    }
    while (this.completed < position) {
      const marker = this.markers.at(0);
      if (marker === undefined) this.reachEnd(this.functions.olSyncQueue(this.handle));
      else this.retire(marker, null);
    }
  }

  drain(): void {
    this.block(this.issued);
    if (!this.isIdle) this.reachEnd(this.functions.olSyncQueue(this.handle));
  }

  /** Gives its room back to the device's other streams. All of its work must be over. */
  close(): void {
    for (let marker; (marker = this.markers.at(0)) !== undefined;) this.retire(marker, null);
    this.reachEnd(null);
  }

  private get lastMarker(): Marker | undefined {
    return this.markers.at(this.markers.length - 1);
  }

  private mark(): void {
    this.markAt = this.issued + this.markerInterval;
    if (this.lastMarker?.position !== this.issued || this.lastMarker.isSilent) this.tryMarker(false);
  }

  private tryMarker(isSilent: boolean): void {
    if (this.completed === this.issued) return;
    try {
      this.addMarker(OL_EVENT_FLAGS_NONE, true, isSilent);
    } catch {
      // The failure is on record. Without the marker a wait only ends later, with the work that follows.
    }
  }

  /** Retires the markers that the driver has passed. Returns true if only silent ones are left. */
  private retireMarkers(): boolean {
    for (let index = 0; index < this.markers.length;) {
      const marker = this.markers.at(index++) as Marker;
      const { event, stamp, isSilent } = marker;
      if (isSilent) continue;
      const result = stamp
        ? null
        : this.functions.olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, 1, this.answerAddress);
      if (stamp ? !stamp.isSet : result === null && this.answer[0] === 0) return false;
      for (; index > 0; index--) this.retire(this.markers.at(0) as Marker, index === 1 ? result : null);
    }
    return true;
  }

  /** Blocks until the driver has passed the first marker. If it has, that only flushes what kernels have printed. */
  private retire({ position, event, own, stamp }: Marker, queried: Result): void {
    const synchronised = this.functions.olSyncEvent(event);
    this.markers.shift();
    this.reach(position, queried ?? synchronised);
    while (stamp?.isSet === false) libc().schedYield();
    stamp?.free();
    if (own) this.functions.olDestroyEvent(event);
  }

  private reachEnd(result: Result): void {
    this.drained = this.issued;
    this.reach(this.issued, result);
  }

  /** A driver reports a failure only for work that has stopped, so a failed query is a completion too. */
  private reach(position: number, result: Result): void {
    if (result !== null) this.fail(this.device.library.errorOf(result, 'queued work'));
    if (this.observers.size > 0) for (const observer of this.observers) observer.beforeCompleting(position);
    this.completed = position;
    // AMD's plugin gives back an operation's signal and argument block only when it finds the whole queue empty.
    const load = this.issued - (this.device.eventsTellProgress ? position : this.drained);
    this.room.free += this.load - load;
    this.load = load;
  }

  private fail(error: unknown): void {
    this.onFailure(Math.min(this.completed + 1, this.issued), this.device.loss.explain(this.explained(error)));
  }

  /** The driver does not say whose launch has failed, so only an explanation that has no rival is taken. */
  private explained(error: unknown): unknown {
    if (!(error instanceof OffloadError)) return error;
    const messages = new Set([...this.observers].flatMap((observer) => observer.explain?.(error.message) ?? []));
    return messages.size === 1 ? fail(error.code, [...messages][0]) : error;
  }
}
