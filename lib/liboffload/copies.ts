// Copies between spans. The driver gets those that it can make without blocking, and the host drives the others.
import { performance } from 'node:perf_hooks';
import { OL_PLATFORM_BACKEND_AMDGPU } from '../../bindings/constants';
import { addressOf } from '../../bindings/native';
import { rowOffsets } from '../core/rectangles';
import { contiguousPlan, piecesOf, withPackedSide } from '../core/rows';
import { ledger } from '../memory/allocations';
import { holding } from '../memory/resource';
import type { Span } from '../memory/spans';
import { reading, touchedBy, writing } from '../memory/uses';
import type { Use } from '../schedule/operation';
import { checkNotReleased } from '../schedule/scheduler';
import type { HostWork, QueueOperation } from '../schedule/steps';
import { checkCopy, type Copy, copyRange, deviceMemoryOf, SLICE_BYTES } from './blocking-copies';
import { AMD_MOST_COPY_BYTES, byDriverCalls, checkStillAttached, type Route } from './copy-routes';
import { type DeviceRecord, hostOf } from './devices';
import { deviceAt } from './memory';
import { packedRoute } from './packed-copies';
import type { Label, QueueRecord } from './queues';

const SLICE_MILLISECONDS = 1.8;
/** A loop that uploads faster than its queue works is slowed down when this much has been saved for later. */
const MOST_SAVED_BYTES = 256 << 20;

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

/**
 * Each slice costs a turn of the event loop with cold caches, so slices are as long as the time allows. That depends on
 * the machine, and on whether the destination's pages have been touched before.
 */
function nextSliceBytes(byteLength: number, milliseconds: number): number {
  const fitting = Math.round((byteLength * SLICE_MILLISECONDS) / milliseconds / SLICE_BYTES);
  return Math.min(Math.max(fitting, 1), 16) * SLICE_BYTES;
}

/** The route that always works: blocking calls, which hold the event loop up only to read a typed array. */
function bySlices({ destination, source, plan }: Copy): Route {
  function* work(): HostWork {
    let sliceBytes = source.array === null ? SLICE_BYTES : Infinity;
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
function plainRoute(device: DeviceRecord, copy: Copy): Route {
  return byDriver(device, copy) ?? bySlices(copy);
}

function labelOf({ destination, source, plan }: Copy): Label {
  const [to, from] = [destination, source].map((span) => (deviceMemoryOf(span) === null ? 'host' : 'device'));
  return { name: `copy ${from} to ${to}`, category: 'copy', details: { bytes: plan.rowBytes * plan.rowCount } };
}

function usesOf({ destination, source, plan }: Copy): Use[] {
  return [writing(touchedBy(destination, plan, 'destination')), reading(touchedBy(source, plan, 'source'))];
}

/** The packed way to make a copy on a queue of `device`, or null if it goes row by row. */
export function packedRouteOf(device: DeviceRecord, copy: Copy): Route | null {
  return packedRoute(device, copy, () => plainRoute(device, copy));
}

/** The best way to make a copy on a queue of `device`. */
export function routeOf(device: DeviceRecord, copy: Copy): Route {
  return packedRouteOf(device, copy) ?? plainRoute(device, copy);
}

/** Enqueues a checked copy, by a route that was chosen for the queue's device. */
export function enqueueRoute(queue: QueueRecord, copy: Copy, route: Route, uses = usesOf(copy)): QueueOperation {
  checkNotReleased(uses, 'OL_ERRC_INVALID_ARGUMENT');
  const isSkippedAfterFailure = queue.isAllOrNothing && uses.some((use) => use.writesHostMemory);
  const step = { ...route.step(queue.handle), isSkippedAfterFailure };
  return queue.submit(step, [...uses, ...(route.uses ?? []).map(holding)], () => labelOf(copy));
}

/** The same copy, from a private array that holds the source's rows as they are now. */
function withSourceSaved(device: DeviceRecord, { destination, source, plan }: Copy): Copy {
  const byteLength = plan.rowBytes * plan.rowCount;
  // No Uint8Array holds more than 4 GiB on Node 20.
  const array = new Float64Array(new ArrayBuffer(8 * Math.ceil(byteLength / 8)));
  const saved = { address: addressOf(array), byteLength, allocation: null, array };
  const step = routeOf(device, { destination: saved, source, plan: withPackedSide(plan, 'destination', 0) }).step(0n);
  while (step.kind === 'host' && step.work.next().done !== true);
  return { destination, source: saved, plan: withPackedSide(plan, 'source', 0) };
}

/** Enqueues a copy whose source is a typed array, and has read that by the time it returns. */
function enqueueReadingNow(queue: QueueRecord, copy: Copy): void {
  const { device, work } = queue;
  const { scheduler } = ledger;
  const { end } = work;
  if (queue.savedBytes > MOST_SAVED_BYTES && end !== null && scheduler.canBlock(end)) scheduler.block(end);
  const route = work.query(end) && scheduler.isClear(usesOf(copy)) ? routeOf(device, copy) : null;
  if (route !== null && !route.awaitsCompile) return scheduler.block(enqueueRoute(queue, copy, route));
  const saved = withSourceSaved(device, copy);
  const { byteLength } = saved.source;
  queue.savedBytes += byteLength;
  enqueueRoute(queue, saved, routeOf(device, saved)).whenOver(() => (queue.savedBytes -= byteLength));
}

/**
 * Enqueues a copy of equally long spans, or of a rectangle in them. A typed array that is its source is read at once,
 * unless pending work may write it first.
 */
export function enqueueCopy(
  queue: QueueRecord,
  destination: Span,
  source: Span,
  plan = contiguousPlan(source.byteLength),
): void {
  const copy = { destination, source, plan };
  if (!checkCopy(copy)) return;
  const isReadNow =
    source.array !== null &&
    !queue.work.hasHostFunction &&
    ledger.scheduler.isClear([reading({ ...touchedBy(source, plan, 'source'), order: undefined })]);
  if (isReadNow) enqueueReadingNow(queue, copy);
  else enqueueRoute(queue, copy, routeOf(queue.device, copy));
}
