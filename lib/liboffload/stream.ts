// How far the driver has got with one native queue. Operations are numbered from 1, and a number is a position.
import { OL_EVENT_FLAGS_NONE, OL_EVENT_INFO_IS_COMPLETE, OL_QUEUE_INFO_EMPTY } from '../../bindings/constants';
import type { Liboffload, Result } from '../../bindings/liboffload';
import { addressOf, once } from '../../bindings/native';
import type { OffloadError } from '../core/errors';
import { Fifo } from '../core/fifo';
import type { DeviceRecord } from './devices';
import { HostStamp } from './host-stamp';
import { callForWord, errorOf, liboffload } from './library';

/** A native event that completes with the operation at `position`. */
interface Marker {
  readonly position: number;
  readonly event: bigint;
  /** Whether the stream made it, and so destroys it. */
  readonly own: boolean;
  /** What tells of its completion, where the event cannot be asked. */
  readonly stamp: HostStamp | null;
}

const flag = new Uint8Array(8);
const flagAddress = once(() => addressOf(flag));

export class Stream {
  /** The last position that has been handed to the driver, or done by the host. */
  issued = 0;
  /** The last position that is known to be over. */
  completed = 0;
  /**
   * Someone waits for what has been issued so far. While nothing follows, the queue's being empty tells when that is
   * over, so the event that marks the place is only made when something does.
   */
  markerWanted = false;
  private readonly markers = new Fifo<Marker>();
  private readonly functions: Liboffload['functions'] = liboffload().functions;

  constructor(
    readonly handle: bigint,
    private readonly device: DeviceRecord,
    private readonly onFailure: (position: number, error: OffloadError) => void,
  ) {}

  /** Call just before handing an operation to the driver. */
  beginOperation(): void {
    if (this.markerWanted) this.mark();
    this.issued++;
  }

  /** Counts an operation that the host did while the queue was empty. */
  skipOperation(): void {
    this.completed = ++this.issued;
    this.markerWanted = false;
  }

  /** Records a native event after what has been issued. */
  createEvent(flags: number): bigint {
    // Making an event asks whether the queue is empty, and a failure that turns up there has no exact position.
    this.retireMarkers();
    this.device.makeCurrent?.();
    try {
      return callForWord('olCreateEvent', this.handle, flags);
    } catch (error) {
      this.onFailure(Math.min(this.completed + 1, this.issued), error as OffloadError);
      return callForWord('olCreateEvent', this.handle, flags);
    }
  }

  /** Records an event that tells of progress. Unless it is the stream's own, the caller keeps it until it is over. */
  addMarker(flags: number, own: boolean): bigint {
    const stamp = this.device.answersQueries ? null : new HostStamp(this.handle);
    const event = this.createEvent(flags);
    this.markers.push({ position: this.issued, event, own, stamp });
    return event;
  }

  /** Brings `completed` up to date, without blocking. */
  poll(): void {
    if (!this.retireMarkers() || this.completed === this.issued) return;
    if (!this.device.answersQueries) return this.mark();
    const result = this.functions.olGetQueueInfo(this.handle, OL_QUEUE_INFO_EMPTY, 1, flagAddress());
    if (result !== null || flag[0] !== 0) this.reach(this.issued, result);
  }

  /** Blocks until `position`, which has been issued, is over. */
  block(position: number): void {
    while (this.completed < position) {
      const marker = this.markers.at(0);
      if (marker === undefined) this.reach(this.issued, this.functions.olSyncQueue(this.handle));
      else this.retire(marker, this.functions.olSyncEvent(marker.event));
    }
  }

  private mark(): void {
    this.markerWanted = false;
    if (this.completed === this.issued || this.markers.at(this.markers.length - 1)?.position === this.issued) return;
    try {
      this.addMarker(OL_EVENT_FLAGS_NONE, true);
    } catch {
      // The failure is on record. Without the marker a wait only ends later, with the work that follows.
    }
  }

  /** Whether none is left. */
  private retireMarkers(): boolean {
    for (let marker = this.markers.at(0); marker !== undefined; marker = this.markers.at(0)) {
      const { event, stamp } = marker;
      const result = stamp ? null : this.functions.olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, 1, flagAddress());
      if (stamp ? !stamp.isSet : result === null && flag[0] === 0) return false;
      this.retire(marker, result);
    }
    return true;
  }

  private retire(marker: Marker, result: Result): void {
    this.markers.shift();
    this.reach(marker.position, result);
    marker.stamp?.free();
    if (marker.own) this.functions.olDestroyEvent(marker.event);
  }

  // A driver reports a failure only for work that has stopped, so a failed query is a completion too.
  private reach(position: number, result: Result): void {
    if (result !== null) this.onFailure(this.completed + 1, errorOf(result, 'queued work'));
    this.completed = position;
  }
}
