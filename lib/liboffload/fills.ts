import { OL_PLATFORM_BACKEND_AMDGPU } from '../../bindings/constants';
import { libc } from '../../bindings/libc';
import { refuse } from '../core/errors';
import { checkStillAttached } from './copies';
import { call } from './library';
import { deviceAt } from './memory';
import { type Label, onQueue, type QueueRecord } from './queues';
import { checkWritable, isHostAddressable, type Span } from '../memory/spans';
import { type HostWork, SLICE_BYTES } from '../schedule/timeline';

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

/** Fills that the drivers can do: an offset, a pattern and a length each. */
function alignedFills(address: bigint, byteLength: number, period: Uint8Array): [number, Uint8Array, number][] {
  // CUDA stores the widest words that divide the pattern, and AMD 4 bytes wherever the length allows. Both need those
  // words aligned, so the odd ends are filled apart.
  const widens = period.length < 3 && byteLength % 4 === 0 && address % 4n !== 0n;
  const pattern = widens ? Buffer.alloc(4, period) : period;
  const word = Math.min(pattern.length & -pattern.length, 4);
  const head = (word - Number(address % BigInt(word))) % word;
  if (head === 0) return [[0, pattern, byteLength]];
  const [start, rest] = [pattern.subarray(0, head), pattern.subarray(head)];
  return [
    [0, start, start.length],
    [head, Buffer.concat([rest, start]), byteLength - pattern.length],
    [byteLength - rest.length, rest, rest.length],
  ];
}

/** The destination is a whole number of patterns long, and the pattern is the caller's to give away. */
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
    return queue.submit({ kind: 'host', work: fillOnHost(destination, pattern) }, [allocation], label);
  }
  const fills = alignedFills(address, byteLength, shortestPeriod(pattern));
  const issue = (): void => {
    for (const [offset, bytes, length] of fills) {
      if (length > 0) call('olMemFill', queue.handle, address + BigInt(offset), bytes.length, bytes, length);
    }
  };
  queue.submit({ kind: 'device', issue }, [allocation], label);
  // AMD's plugin may read a pattern only when the fill runs, so there the patterns are kept alive until then.
  if (queue.device.platform.backend !== OL_PLATFORM_BACKEND_AMDGPU) return;
  queue.timeline.whenReached(queue.timeline.submitted, () => void fills.splice(0));
}

/** Fills a span after the queues' work on it, and blocks until that is over. */
export function fillNow(destination: Span, pattern: Uint8Array): void {
  const { allocation } = destination;
  const device = allocation && deviceAt(allocation.location);
  allocation?.finishUses();
  if (device !== null) return onQueue(null, device, (queue) => enqueueFill(queue, destination, pattern));
  if (!isHostAddressable(destination)) {
    throw refuse('OL_ERRC_INVALID_DEVICE', `Ptr is memory of ${allocation?.location.name}, which only OpenMP sees`);
  }
  for (const work = fillOnHost(destination, pattern); work.next().done !== true;);
}

export { olMemFill } from '../c/copies';
