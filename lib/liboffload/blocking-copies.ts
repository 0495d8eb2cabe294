// Copies that need no queue, through whichever library allocated the memory.
import { libc } from '../../bindings/libc';
import { addressOf } from '../../bindings/native';
import { checkRectangleOverlap, type RectanglePlan } from '../core/rectangles';
import { contiguousPlan } from '../core/rows';
import { type Allocation, ledger } from '../memory/allocations';
import { checkWritable, type Span } from '../memory/spans';
import { reading, writing } from '../memory/uses';
import type { DeviceRecord } from './devices';

/** A checked copy that has bytes to move. A contiguous one is a rectangle of one row. */
export interface Copy {
  readonly destination: Span;
  readonly source: Span;
  readonly plan: RectanglePlan;
}

/** How much the host copies before the event loop may get a turn. */
export const SLICE_BYTES = 1 << 20;

/** A span's allocation, if only a driver can reach it. */
export function deviceMemoryOf({ allocation }: Span): Allocation | null {
  return allocation === null || allocation.kind === 'host' || allocation.location.device?.isHost ? null : allocation;
}

/** Refuses what must not be copied, and returns true if there are bytes to move. */
export function checkCopy({ destination, source, plan }: Copy): boolean {
  checkWritable(destination, 'the destination');
  const shift = Number(source.address - destination.address);
  return !checkRectangleOverlap(plan, shift, 'OL_ERRC_INVALID_ARGUMENT') && plan.rowCount > 0;
}

/** Copies contiguous bytes between any two kinds of memory, and blocks until they have arrived. */
export function copyRange(destination: Span, to: bigint, source: Span, from: bigint, byteLength: number): void {
  const [written, read] = [deviceMemoryOf(destination), deviceMemoryOf(source)];
  if (read === null) {
    if (written === null) return libc().memmove(to, from, byteLength);
    return written.allocator.upload(written, to, from, byteLength);
  }
  if (written === null) return read.allocator.download(read, to, from, byteLength);
  const [toDevice, fromDevice] = [written, read].map(({ location }) => location.device as DeviceRecord | null);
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

/** Copies equally long spans after the pending work on both, and blocks until that is over. */
export function copyNow(destination: Span, source: Span): void {
  const hasBytes = checkCopy({ destination, source, plan: contiguousPlan(source.byteLength) });
  ledger.scheduler.blockForUses([writing(destination), reading(source)], 'OL_ERRC_INVALID_QUEUE');
  if (hasBytes) copyRange(destination, destination.address, source, source.address, source.byteLength);
}
