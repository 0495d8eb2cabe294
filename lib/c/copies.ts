// liboffload's copies and fills under their C names.
import { libc } from '../../bindings/libc';
import { refuse } from '../core/errors';
import { checkSize, type SizeT } from '../core/numbers';
import { copyNow } from '../liboffload/blocking-copies';
import { enqueueCopy } from '../liboffload/copies';
import type { DeviceRecord } from '../liboffload/devices';
import { enqueueFill, fillNow } from '../liboffload/fills';
import { type Handle, optionalQueue, recordOf } from './handles';
import { resolveRegistered } from '../memory/registered';
import {
  checkNonZeroSize,
  isHostAddressable,
  type Memory,
  sliceSpan,
  type Span,
  spanAt,
  spanOfHost,
} from '../memory/spans';
import { loosely } from '../memory/uses';

function sideOf(pointer: unknown, device: DeviceRecord, byteLength: number, side: 'Dst' | 'Src'): Span {
  const span = sliceSpan(spanAt(resolveRegistered(pointer), `${side}Ptr`), 0, byteLength, `${side}Ptr`);
  const { allocation } = span;
  const belongs = device.isHost ? isHostAddressable(span) : allocation?.location === device.location;
  if (belongs) return span;
  const owner =
    allocation === null ? 'host memory, which needs the host device' : `memory of ${allocation.location.name}`;
  throw refuse('OL_ERRC_INVALID_DEVICE', `${side}Device is ${device.name}, but ${side}Ptr is ${owner}`);
}

/** Copies `Size` bytes. With a null queue it blocks, first for the pending work on both sides. */
export function olMemcpy(
  Queue: Handle,
  DstPtr: Memory | null,
  DstDevice: Handle,
  SrcPtr: Memory | null,
  SrcDevice: Handle,
  Size: SizeT,
): void {
  const queue = optionalQueue(Queue);
  const [to, from] = [recordOf('device', DstDevice, 'DstDevice'), recordOf('device', SrcDevice, 'SrcDevice')];
  const byteLength = checkSize(Size, 'Size');
  const [destination, source] = [sideOf(DstPtr, to, byteLength, 'Dst'), sideOf(SrcPtr, from, byteLength, 'Src')];
  if (queue === null) return copyNow(destination, source);
  if (to.isHost && from.isHost) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', 'DstDevice and SrcDevice are both the host, so Queue must be null');
  }
  enqueueCopy(queue, loosely(destination), loosely(source));
}

/** Fills `FillSize` bytes with copies of a pattern, which is read at once. With a null queue it blocks. */
export function olMemFill(
  Queue: Handle,
  Ptr: Memory | null,
  PatternSize: SizeT,
  PatternPtr: Memory | null,
  FillSize: SizeT,
): void {
  const queue = optionalQueue(Queue);
  const [whole, patternSpan] = [spanAt(resolveRegistered(Ptr), 'Ptr'), spanOfHost(PatternPtr, 'PatternPtr')];
  const [patternSize, fillSize] = [checkNonZeroSize(PatternSize, 'PatternSize'), checkSize(FillSize, 'FillSize')];
  if (fillSize % patternSize !== 0) {
    throw refuse(
      'OL_ERRC_INVALID_SIZE',
      `FillSize is ${fillSize}, which is no multiple of PatternSize, ${patternSize}`,
    );
  }
  const destination = sliceSpan(whole, 0, fillSize, 'Ptr');
  const { address } = sliceSpan(patternSpan, 0, patternSize, 'PatternPtr');
  const pattern = new Uint8Array(patternSize);
  libc().memmove(pattern, address, patternSize);
  if (queue === null) fillNow(destination, pattern);
  else enqueueFill(queue, loosely(destination), pattern);
}
