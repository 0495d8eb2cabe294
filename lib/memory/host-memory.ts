// Typed arrays as native memory, and native memory as typed arrays.
import { constants } from 'node:buffer';
import { bufferAt } from '../../bindings/native';
import { type ErrorCode, refuse, show } from '../core/errors';
import type { Allocation } from './allocations';

interface ViewRecord {
  readonly allocation: Allocation;
  /** Whatever would free the memory if it were collected. The buffer keeps it alive. */
  readonly owner: object | null;
}

const viewRecords = new WeakMap<ArrayBufferLike, ViewRecord>();
const forgetView = new FinalizationRegistry<() => void>((forget) => forget());

function isDetached(buffer: ArrayBufferLike): boolean {
  if (buffer.byteLength > 0) return false;
  try {
    new Uint8Array(buffer);
    return false;
  } catch {
    return true;
  }
}

/** Refuses an array whose memory is gone, or could go while native code uses it. */
export function checkHostArray(array: ArrayBufferView, name: string, code: ErrorCode): void {
  const buffer = array.buffer as ArrayBuffer & { resizable?: boolean };
  if (buffer.resizable === true) {
    throw refuse(code, `${name} is over a resizable buffer, which could shrink during a copy; use a fixed-length one`);
  }
  if (!isDetached(buffer)) return;
  const what = viewRecords.has(buffer) ? 'its memory has been disposed' : 'its buffer has been transferred';
  throw refuse(code, `${name} is a detached array: ${what}`);
}

/** The pinned or managed block that an array is a view of, or null for ordinary memory. */
export function allocationBehind(array: ArrayBufferView): Allocation | null {
  return viewRecords.get(array.buffer)?.allocation ?? null;
}

/** A buffer over part of a block that the host can address. It becomes empty when the block is released. */
export function viewOf(allocation: Allocation, address: bigint, byteLength: number, owner: object | null): ArrayBuffer {
  // Node aborts instead of throwing.
  if (byteLength > constants.MAX_LENGTH) {
    throw refuse(
      'OL_ERRC_INVALID_SIZE',
      `a view of ${show(byteLength)} bytes is more than this Node's limit of ${constants.MAX_LENGTH}; view it in parts`,
    );
  }
  if (byteLength === 0) return new ArrayBuffer(0);
  const buffer = bufferAt(address, byteLength);
  const views = (allocation.views ??= new Set());
  const reference = new WeakRef(buffer);
  views.add(reference);
  viewRecords.set(buffer, { allocation, owner });
  forgetView.register(buffer, views.delete.bind(views, reference));
  return buffer;
}

/** Empties every buffer over a block. False if one had been detached already, so that its memory has another holder. */
export function detachViews(allocation: Allocation): boolean {
  let all = true;
  for (const reference of allocation.views ?? []) {
    const buffer = reference.deref();
    if (buffer === undefined) continue;
    if (isDetached(buffer)) all = false;
    // Transferring does not detach a buffer over native memory, but handing it to a byte stream does.
    else new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(new Uint8Array(buffer)) });
  }
  allocation.views = null;
  return all;
}
