// The ArrayBuffers that JavaScript has over native memory. They must be emptied before that memory is freed.
import { setImmediate } from 'node:timers';
import { addon } from '../../bindings/addon';
import type { Resource } from './resource';

/** Whether a buffer has lost its memory, by a transfer or by `detachAll`. */
export function isDetached(buffer: ArrayBufferLike): boolean {
  if (buffer.byteLength > 0) return false;
  try {
    new Uint8Array(buffer);
    return false;
  } catch {
    return true;
  }
}

/** One buffer, until nothing in JavaScript shows its memory any more. */
class View {
  /** Held plainly in its first turn of the event loop. A WeakRef would keep it that long even after `detachAll`. */
  buffer: ArrayBuffer | WeakRef<ArrayBuffer> | null = null;
  /** A released allocation that is kept for the sake of this view. It lingers, and so keeps this object alive. */
  held: Resource | null = null;

  constructor(private readonly siblings: Set<View>) {
    siblings.add(this);
  }

  readonly onUnused = (): void => {
    this.siblings.delete(this);
    this.held?.unhold();
  };
}

/** Which buffers lie over which allocation. */
export class Views<Allocation extends Resource> {
  private readonly records = new WeakMap<ArrayBufferLike, { allocation: Allocation; owner: object | null }>();
  private readonly byAllocation = new WeakMap<Allocation, Set<View>>();
  /** The views made in this turn of the event loop. */
  private readonly recent = new Set<View>();
  private isAgeingScheduled = false;

  /** A new buffer. It keeps `owner` alive, which is whatever would free the memory if it were collected. */
  create(allocation: Allocation, address: bigint, byteLength: number, owner: object | null): ArrayBuffer {
    const siblings = this.byAllocation.get(allocation) ?? new Set();
    this.byAllocation.set(allocation, siblings);
    const view = new View(siblings);
    const buffer = (view.buffer = addon().engine.bufferAt(address, byteLength, view.onUnused));
    this.records.set(buffer, { allocation, owner });
    this.recent.add(view);
    if (!this.isAgeingScheduled) setImmediate(this.age).unref();
    this.isAgeingScheduled = true;
    return buffer;
  }

  /** The allocation that a buffer is, or was, a view of. */
  allocationBehind(buffer: ArrayBufferLike): Allocation | null {
    return this.records.get(buffer)?.allocation ?? null;
  }

  /**
   * Empties every buffer over an allocation. One that was transferred, as a byte stream does, has a successor that
   * cannot be found, so the allocation is held until that is collected.
   */
  detachAll(allocation: Allocation): void {
    for (const view of this.byAllocation.get(allocation) ?? []) {
      const buffer = view.buffer instanceof WeakRef ? view.buffer.deref() : view.buffer;
      if (buffer && !isDetached(buffer)) addon().engine.detach(buffer);
      else (view.held = allocation).hold();
      view.buffer = null;
      this.recent.delete(view);
    }
  }

  private readonly age = (): void => {
    for (const view of this.recent) view.buffer = new WeakRef(view.buffer as ArrayBuffer);
    this.recent.clear();
    this.isAgeingScheduled = false;
  };
}
