// Filling a span with copies of a pattern.
import { OL_PLATFORM_BACKEND_AMDGPU } from '../../bindings/constants';
import { libc } from '../../bindings/libc';
import { refuse } from '../core/errors';
import { ledger } from '../memory/allocations';
import { checkWritable, isHostAddressable, type Span } from '../memory/spans';
import { writing } from '../memory/uses';
import type { HostWork } from '../schedule/steps';
import { AMD_MOST_COPY_BYTES, byDriverCalls, checkStillAttached } from './copy-routes';
import { SLICE_BYTES } from './blocking-copies';
import { deviceAt } from './memory';
import { type Label, onQueue, type QueueRecord } from './queues';

/** One call to the driver. It fills a range with a pattern, or copies into it from an offset that is filled already. */
interface FillCall {
  readonly offset: number;
  readonly byteLength: number;
  readonly from: Uint8Array | number;
}

/** How much of a fill AMD's plugin may build on the host. */
const AMD_MOST_BUILT_BYTES = 16 << 10;

function* fillOnHost(destination: Span, pattern: Uint8Array): HostWork {
  const { address, byteLength } = destination;
  const slice = Math.max(SLICE_BYTES - (SLICE_BYTES % pattern.length), pattern.length);
  for (let filled = 0; filled < byteLength;) {
    if (filled > 0) yield;
    checkStillAttached(destination, 'the destination');
    const part = filled === 0 ? pattern.length : Math.min(filled, slice, byteLength - filled);
    libc().memmove(address + BigInt(filled), filled === 0 ? pattern : address, part);
    filled += part;
  }
}

/** Drivers fill with 1, 2 or 4 bytes at full speed, and with anything longer in several passes. */
function shortestPeriod(pattern: Uint8Array): Uint8Array {
  const repeats = (period: number): boolean =>
    pattern.length % period === 0 && pattern.every((byte, index) => byte === pattern[index % period]);
  return pattern.subarray(0, [1, 2, 4].find(repeats));
}

/** Both vendors store words of up to 4 bytes, which must be aligned. So the odd ends of a range are filled apart. */
function alignedFills(address: bigint, byteLength: number, period: Uint8Array): FillCall[] {
  const pattern = period.length < 3 ? Buffer.alloc(4, period) : period;
  const word = Math.min(pattern.length & -pattern.length, 4);
  const head = Math.min((word - Number(address % BigInt(word))) % word, byteLength);
  const rotated = Buffer.concat([pattern.subarray(head), pattern.subarray(0, head)]);
  const tail = (byteLength - head) % pattern.length;
  return [
    ...Array.from({ length: head }, (_, offset) => ({
      offset,
      byteLength: 1,
      from: pattern.subarray(offset, offset + 1),
    })),
    { offset: head, byteLength: byteLength - head - tail, from: rotated },
    { offset: byteLength - tail, byteLength: tail, from: rotated.subarray(0, tail) },
  ].filter((call) => call.byteLength > 0);
}

/**
 * Unless a pattern has 4 bytes, AMD's plugin builds the whole fill in pinned memory while its caller waits. So it is
 * given only the start, and the device copies that to the rest.
 */
function withoutBuildingOnHost(call: FillCall): FillCall[] {
  const { offset, byteLength } = call;
  const { length } = call.from as Uint8Array;
  if (length === 4) return [call];
  const wholePatterns = (most: number): number => Math.max(most - (most % length), length);
  let filled = Math.min(wholePatterns(AMD_MOST_BUILT_BYTES), byteLength);
  const calls = [{ ...call, byteLength: filled }];
  while (filled < byteLength) {
    const part = Math.min(filled, wholePatterns(AMD_MOST_COPY_BYTES), byteLength - filled);
    calls.push({ offset: offset + filled, byteLength: part, from: offset });
    filled += part;
  }
  return calls;
}

/** Enqueues a fill. The destination is a whole number of patterns long, and the caller must not change the pattern. */
export function enqueueFill(queue: QueueRecord, destination: Span, pattern: Uint8Array): void {
  checkWritable(destination, 'the destination');
  const { allocation, address, byteLength } = destination;
  const onQueueDevice = allocation?.location === queue.device.location && !queue.device.isHost;
  if (!onQueueDevice && !isHostAddressable(destination)) {
    throw refuse(
      'OL_ERRC_INVALID_DEVICE',
      `the destination is memory of ${allocation?.location.name}, and the queue belongs to ${queue.device.name}`,
    );
  }
  if (byteLength === 0) return;
  const label = (): Label => ({ name: 'fill', category: 'fill', details: { bytes: byteLength } });
  if (!onQueueDevice || allocation.kind === 'host') {
    return void queue.submit({ kind: 'host', work: fillOnHost(destination, pattern) }, [writing(destination)], label);
  }
  const { device } = queue;
  const isAmd = device.platform.backend === OL_PLATFORM_BACKEND_AMDGPU;
  const aligned = alignedFills(address, byteLength, shortestPeriod(pattern));
  const calls = isAmd ? aligned.flatMap(withoutBuildingOnHost) : aligned;
  const route = byDriverCalls(device, calls.length, (handle, index) => {
    const { offset, byteLength: length, from } = calls[index];
    const to = address + BigInt(offset);
    if (typeof from !== 'number') device.library.call('olMemFill', handle, to, from.length, from, length);
    else device.library.call('olMemcpy', handle, to, device.handle, address + BigInt(from), device.handle, length);
  });
  const operation = queue.submit(route.step(queue.handle), [writing(destination)], label);
  // AMD's plugin may read a pattern only when the fill runs, so there the patterns are kept alive until then.
  if (isAmd) operation.whenOver(() => void calls.splice(0));
}

/** Fills a span after the pending work on it, and blocks until that is over. */
export function fillNow(destination: Span, pattern: Uint8Array): void {
  const { allocation } = destination;
  const device = allocation && deviceAt(allocation.location);
  ledger.scheduler.blockForUses([writing(destination)], 'OL_ERRC_INVALID_QUEUE');
  if (device !== null) return onQueue(null, device, (queue) => enqueueFill(queue, destination, pattern));
  if (!isHostAddressable(destination)) {
    throw refuse('OL_ERRC_INVALID_DEVICE', `Ptr is memory of ${allocation?.location.name}, which only OpenMP sees`);
  }
  for (const work = fillOnHost(destination, pattern); work.next().done !== true;);
}
