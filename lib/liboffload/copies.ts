// Copies between spans. The driver gets those that it can make without blocking, and the host drives the others.
import { performance } from 'node:perf_hooks';
import { OL_PLATFORM_BACKEND_AMDGPU } from '../../bindings/constants';
import { libc } from '../../bindings/libc';
import { addressOf } from '../../bindings/native';
import { checkRectangleOverlap, rowOffsets } from '../core/rectangles';
import { contiguousPlan, piecesOf } from '../core/rows';
import { checkWritable, type Span } from '../memory/spans';
import type { HostWork } from '../schedule/schedule';
import { costsOf } from './copy-costs';
import {
  AMD_MOST_COPY_BYTES,
  byDriverCalls,
  checkStillAttached,
  type Copy,
  deviceMemoryOf,
  type Route,
  SLICE_BYTES,
  transfer,
} from './copy-routes';
import { type DeviceRecord, hostOf } from './devices';
import { deviceAt } from './memory';
import { packedRoute } from './packed-copies';
import type { Label, QueueRecord } from './queues';
import { ringOf, type Slot } from './ring';

const SLICE_MILLISECONDS = 1.8;

/** Refuses what must not be copied, and returns true if there are bytes to move. */
function checkCopy({ destination, source, plan }: Copy): boolean {
  checkWritable(destination, 'the destination');
  const shift = Number(source.address - destination.address);
  return !checkRectangleOverlap(plan, shift, 'OL_ERRC_INVALID_ARGUMENT') && plan.rowCount > 0;
}

/** Copies contiguous bytes between any two kinds of memory, and blocks until they have arrived. */
function copyRange(destination: Span, to: bigint, source: Span, from: bigint, byteLength: number): void {
  const [written, read] = [deviceMemoryOf(destination), deviceMemoryOf(source)];
  if (read === null) {
    if (written === null) return libc().memmove(to, from, byteLength);
    return written.allocator.upload(written, to, from, byteLength);
  }
  if (written === null) return read.allocator.download(read, to, from, byteLength);
  const [toDevice, fromDevice] = [deviceAt(written.location), deviceAt(read.location)];
  if (toDevice !== null && toDevice.platform === fromDevice?.platform) {
    return toDevice.library.call('olMemcpy', null, to, toDevice.handle, from, fromDevice.handle, byteLength);
  }
  const relay = new Uint8Array(Math.min(byteLength, SLICE_BYTES));
  for (let done = 0; done < byteLength; done += relay.length) {
    const part = Math.min(relay.length, byteLength - done);
    read.allocator.download(read, addressOf(relay), from + BigInt(done), part);
    written.allocator.upload(written, to + BigInt(done), addressOf(relay), part);
  }
}

/** The device to name for this side of a queued copy, or null if the driver would block on it, or not know it. */
function queuedSide({ allocation }: Span, queueDevice: DeviceRecord): DeviceRecord | null {
  const device = allocation && deviceAt(allocation.location);
  if (device?.platform !== queueDevice.platform) return null;
  return allocation?.kind === 'host' ? hostOf(device) : device;
}

/** The route that leaves the copy to the queue's driver, or null if that cannot take it without blocking. */
function byDriver(device: DeviceRecord, { destination, source, plan }: Copy): Route | null {
  const [to, from] = [queuedSide(destination, device), queuedSide(source, device)];
  // The library drives a copy from its source's device, or else its destination's, and takes the queue for that one's.
  const driver = from?.isHost ? to : from;
  if (to === null || from === null || driver !== device || driver.isHost) return null;
  const usesOwnPinned = [destination, source].some(
    ({ allocation }) => allocation?.kind === 'host' && allocation.location === device.location,
  );
  const mustCut = device.platform.backend === OL_PLATFORM_BACKEND_AMDGPU && !usesOwnPinned;
  const pieces = piecesOf(plan, mustCut ? AMD_MOST_COPY_BYTES : plan.rowBytes);
  return byDriverCalls(device, pieces.count, (queue, index) => {
    const [toOffset, fromOffset, byteLength] = pieces.at(index);
    const [toAddress, fromAddress] = [destination.address + BigInt(toOffset), source.address + BigInt(fromOffset)];
    device.library.call('olMemcpy', queue, toAddress, to.handle, fromAddress, from.handle, byteLength);
  });
}

/** The route between a device and ordinary memory through the ring of pinned buffers, or null where that only loses. */
function byStaging({ destination, source, plan }: Copy): Route | null {
  const [written, read] = [deviceMemoryOf(destination), deviceMemoryOf(source)];
  const memory = written === null ? read : read === null ? written : null;
  const device = memory && deviceAt(memory.location);
  if (device === null || plan.rowBytes < costsOf(device).leastStagedBytes || !ringOf(device).reserve()) return null;
  const pieces = piecesOf(plan, Math.min(costsOf(device).chunkBytes, SLICE_BYTES));
  const chunk = function* (slot: Slot, index: number): HostWork {
    const [toOffset, fromOffset, byteLength] = pieces.at(index);
    const [to, from] = [destination.address + BigInt(toOffset), source.address + BigInt(fromOffset)];
    const pinned = slot.buffer.allocation.base;
    if (written === null) {
      yield* transfer(slot, device, 'source', from, byteLength);
      checkStillAttached(destination, 'the destination');
      libc().memmove(to, pinned, byteLength);
    } else {
      checkStillAttached(source, 'the source');
      libc().memmove(pinned, from, byteLength);
      yield* transfer(slot, device, 'destination', to, byteLength);
    }
  };
  return { step: () => ({ kind: 'host', work: ringOf(device).run(pieces.count, chunk) }) };
}

/**
 * Each slice costs a turn of the event loop with cold caches, so slices are as long as the time allows. That depends on
 * the machine, and on whether the destination's pages have been touched before.
 */
function nextSliceBytes(byteLength: number, milliseconds: number): number {
  const fitting = Math.round((byteLength * SLICE_MILLISECONDS) / milliseconds / SLICE_BYTES);
  return Math.min(Math.max(fitting, 1), 16) * SLICE_BYTES;
}

/** The route that always works: blocking calls, each short enough not to hold the event loop up. */
function bySlices({ destination, source, plan }: Copy): Route {
  function* work(): HostWork {
    let sliceBytes = SLICE_BYTES;
    for (let row = 0; row < plan.rowCount; row++) {
      const [to, from] = rowOffsets(plan, row);
      for (let done = 0; done < plan.rowBytes;) {
        if (row + done > 0) yield;
        checkStillAttached(destination, 'the destination');
        checkStillAttached(source, 'the source');
        const [byteLength, began] = [Math.min(sliceBytes, plan.rowBytes - done), performance.now()];
        copyRange(
          destination,
          destination.address + BigInt(to + done),
          source,
          source.address + BigInt(from + done),
          byteLength,
        );
        done += byteLength;
        if (byteLength === sliceBytes) sliceBytes = nextSliceBytes(byteLength, performance.now() - began);
      }
    }
  }
  return { step: () => ({ kind: 'host', work: work() }) };
}

/** The best route that needs no kernel. */
export function plainRoute(device: DeviceRecord, copy: Copy): Route {
  return byDriver(device, copy) ?? byStaging(copy) ?? bySlices(copy);
}

function labelOf({ destination, source, plan }: Copy): Label {
  const [to, from] = [destination, source].map((span) => (deviceMemoryOf(span) === null ? 'host' : 'device'));
  return { name: `copy ${from} to ${to}`, category: 'copy', details: { bytes: plan.rowBytes * plan.rowCount } };
}

/** Enqueues a copy of equally long spans, or of a rectangle in them. */
export function enqueueCopy(
  queue: QueueRecord,
  destination: Span,
  source: Span,
  plan = contiguousPlan(source.byteLength),
): void {
  const copy = { destination, source, plan };
  if (!checkCopy(copy)) return;
  const rowByRow = (): Route => plainRoute(queue.device, copy);
  enqueueRoute(queue, copy, packedRoute(queue.device, copy, rowByRow) ?? rowByRow());
}

/** Enqueues a checked copy, by a route that was chosen for the queue's device. */
export function enqueueRoute(queue: QueueRecord, copy: Copy, route: Route): void {
  const uses = [copy.destination.allocation, copy.source.allocation, ...(route.uses ?? [])];
  queue.submit(route.step(queue.handle), uses, () => labelOf(copy));
}

/** Copies equally long spans after the queues' work on both, and blocks until that is over. */
export function copyNow(destination: Span, source: Span): void {
  const hasBytes = checkCopy({ destination, source, plan: contiguousPlan(source.byteLength) });
  destination.allocation?.finishUses();
  source.allocation?.finishUses();
  if (hasBytes) copyRange(destination, destination.address, source, source.address, source.byteLength);
}
