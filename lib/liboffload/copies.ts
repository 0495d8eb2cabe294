// Copies between spans: handed to the driver where it can do them without blocking, and otherwise done by the host.
import { libc } from '../../bindings/libc';
import { addressOf } from '../../bindings/native';
import { fail } from '../core/errors';
import { checkRectangleOverlap, type RectanglePlan, rowOffsets } from '../core/rectangles';
import type { Allocation } from '../memory/allocations';
import { type DeviceRecord, hostDevice } from './devices';
import { call } from './library';
import { deviceAt } from './memory';
import type { Label, QueueRecord } from './queues';
import { checkWritable, type Span } from '../memory/spans';
import { type HostWork, SLICE_BYTES } from '../schedule/timeline';

/** The most rows that go to the driver at once. Each is a call, and NVIDIA's blocks at about a thousand pending. */
const MOST_ROWS = 512;

function wholeOf({ byteLength }: Span): RectanglePlan {
  return { rowBytes: byteLength, rowCount: byteLength === 0 ? 0 : 1, destinationStart: 0, sourceStart: 0, axes: [] };
}

/** Refuses what must not be copied, and says whether there is anything to do. */
function checkCopy(destination: Span, source: Span, plan: RectanglePlan): boolean {
  checkWritable(destination, 'the destination');
  const ontoItself = checkRectangleOverlap(
    plan,
    Number(source.address - destination.address),
    'OL_ERRC_INVALID_ARGUMENT',
  );
  return plan.rowCount > 0 && !ontoItself;
}

/** The block, if only a driver can reach it. */
function onDevice({ allocation }: Span): Allocation | null {
  return allocation === null || allocation.kind === 'host' || allocation.location.device?.isHost ? null : allocation;
}

export function checkStillAttached({ array }: Span, name: string): void {
  if (array?.byteLength !== 0) return;
  throw fail('OL_ERRC_INVALID_ARGUMENT', `the buffer of ${name} was transferred while work on it was queued`);
}

function copyRange(destination: Span, to: bigint, source: Span, from: bigint, byteLength: number): void {
  const [written, read] = [onDevice(destination), onDevice(source)];
  if (read === null) {
    if (written === null) return libc().memmove(to, from, byteLength);
    return written.allocator.upload(written, to, from, byteLength);
  }
  if (written === null) return read.allocator.download(read, to, from, byteLength);
  const [toDevice, fromDevice] = [written.location.device, read.location.device];
  if (toDevice !== null && toDevice.platform === fromDevice?.platform) {
    return call('olMemcpy', null, to, toDevice.handle, from, fromDevice.handle, byteLength);
  }
  const relay = new Uint8Array(Math.min(byteLength, SLICE_BYTES));
  for (let done = 0; done < byteLength; done += relay.length) {
    const part = Math.min(relay.length, byteLength - done);
    read.allocator.download(read, addressOf(relay), from + BigInt(done), part);
    written.allocator.upload(written, to + BigInt(done), addressOf(relay), part);
  }
}

function* copyOnHost(destination: Span, source: Span, plan: RectanglePlan): HostWork {
  for (let row = 0; row < plan.rowCount; row++) {
    const [to, from] = rowOffsets(plan, row);
    for (let done = 0; done < plan.rowBytes; done += SLICE_BYTES) {
      if (row + done > 0) yield;
      checkStillAttached(destination, 'the destination');
      checkStillAttached(source, 'the source');
      const [toAddress, fromAddress] = [destination.address + BigInt(to + done), source.address + BigInt(from + done)];
      copyRange(destination, toAddress, source, fromAddress, Math.min(SLICE_BYTES, plan.rowBytes - done));
    }
  }
}

function* copyInBatches(
  queue: QueueRecord,
  plan: RectanglePlan,
  issueRows: (first: number, count: number) => void,
): HostWork {
  const count = Math.min(Math.ceil(SLICE_BYTES / plan.rowBytes), MOST_ROWS);
  for (let first = 0; first < plan.rowCount; first += count) {
    if (first > 0) yield;
    try {
      issueRows(first, count);
    } finally {
      call('olSyncQueue', queue.handle);
    }
  }
}

/** The device to name for this side of a queued copy, or null if the queue's driver would block on it, or not know it. */
function queuedSide({ allocation }: Span, queue: QueueRecord): DeviceRecord | null {
  const device = allocation && deviceAt(allocation.location);
  if (device?.platform !== queue.device.platform) return null;
  return allocation?.kind === 'host' ? hostDevice() : device;
}

function labelOf(destination: Span, source: Span, { rowBytes, rowCount }: RectanglePlan): Label {
  const [to, from] = [destination, source].map((span) => (onDevice(span) === null ? 'host' : 'device'));
  return { name: `copy ${from} to ${to}`, category: 'copy', details: { bytes: rowBytes * rowCount } };
}

/** Enqueues a copy of equally long spans, or of a rectangle in them. */
export function enqueueCopy(queue: QueueRecord, destination: Span, source: Span, plan = wholeOf(source)): void {
  if (!checkCopy(destination, source, plan)) return;
  const [to, from] = [queuedSide(destination, queue), queuedSide(source, queue)];
  const used = [destination.allocation, source.allocation];
  const label = (): Label => labelOf(destination, source, plan);
  // The library drives a copy from its source's device, or else its destination's, and takes the queue for that one's.
  const driver = from?.isHost ? to : from;
  if (to === null || from === null || driver !== queue.device || driver.isHost) {
    return queue.submit({ kind: 'host', work: copyOnHost(destination, source, plan) }, used, label);
  }
  const issueRows = (first: number, count: number): void => {
    for (let row = first; row < Math.min(first + count, plan.rowCount); row++) {
      const [toOffset, fromOffset] = rowOffsets(plan, row);
      const [toAddress, fromAddress] = [destination.address + BigInt(toOffset), source.address + BigInt(fromOffset)];
      call('olMemcpy', queue.handle, toAddress, to.handle, fromAddress, from.handle, plan.rowBytes);
    }
  };
  if (plan.rowCount <= MOST_ROWS)
    return queue.submit({ kind: 'device', issue: () => issueRows(0, MOST_ROWS) }, used, label);
  queue.submit({ kind: 'host', work: copyInBatches(queue, plan, issueRows) }, used, label);
}

/** Copies equally long spans, after the queues' work on both. */
export function copyNow(destination: Span, source: Span): void {
  const needed = checkCopy(destination, source, wholeOf(source));
  destination.allocation?.finishUses();
  source.allocation?.finishUses();
  if (needed) copyRange(destination, destination.address, source, source.address, source.byteLength);
}

export { olMemcpy } from '../c/copies';
