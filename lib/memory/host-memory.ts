// Typed arrays as native memory, and native memory as typed arrays.
import { constants } from 'node:buffer';
import { type ErrorCode, refuse, show } from '../core/errors';
import { type Allocation, ledger } from './allocations';
import { isDetached } from './views';

/** Refuses an array whose memory is gone, or could go while native code uses it. */
export function checkHostArray(array: ArrayBufferView, name: string, code: ErrorCode): void {
  const buffer = array.buffer as ArrayBuffer & { resizable?: boolean };
  if (buffer.resizable === true) {
    throw refuse(code, `${name} is over a resizable buffer, which could shrink during a copy; use a fixed-length one`);
  }
  if (!isDetached(buffer)) return;
  const what = allocationBehind(array) === null ? 'its buffer has been transferred' : 'its memory has been disposed';
  throw refuse(code, `${name} is a detached array: ${what}`);
}

/** The pinned or managed allocation that an array is a view of, or null for ordinary memory. */
export function allocationBehind(array: ArrayBufferView): Allocation | null {
  return ledger.views.allocationBehind(array.buffer);
}

/** A buffer over part of an allocation that the host can address. It becomes empty when the allocation is released. */
export function viewOf(allocation: Allocation, address: bigint, byteLength: number, owner: object | null): ArrayBuffer {
  // Node aborts instead of throwing.
  if (byteLength > constants.MAX_LENGTH) {
    throw refuse(
      'OL_ERRC_INVALID_SIZE',
      `a view of ${show(byteLength)} bytes is more than this Node's limit of ${constants.MAX_LENGTH}; view it in parts`,
    );
  }
  return byteLength === 0 ? new ArrayBuffer(0) : ledger.views.create(allocation, address, byteLength, owner);
}
