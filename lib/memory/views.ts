// The ArrayBuffers that JavaScript has over native memory. They must be emptied before that memory is freed.
import type * as web from 'node:stream/web';
import { setImmediate } from 'node:timers';
import { bufferAt } from '../../bindings/native';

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

/** Transferring does not detach a buffer over native memory, but handing it to a byte stream does. */
class Detacher {
  private controller!: web.ReadableByteStreamController;
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- it is slow to load, and few programs need it
  private readonly reader = new (require('node:stream/web') as typeof web).ReadableStream({
    type: 'bytes',
    start: (controller) => void (this.controller = controller),
  }).getReader();

  detach(buffer: ArrayBuffer): void {
    this.controller.enqueue(new Uint8Array(buffer));
    void this.reader.read();
  }
}

/** Which buffers lie over which allocation. */
export class Views<Allocation extends object> {
  private readonly records = new WeakMap<ArrayBufferLike, { allocation: Allocation; owner: object | null }>();
  /**
   * The buffers made in this turn of the event loop. A WeakRef would keep each until the turn's end, even after its
   * allocation is released, so they are held plainly until then.
   */
  private readonly recent = new Map<Allocation, ArrayBuffer[]>();
  private readonly older = new WeakMap<Allocation, Set<WeakRef<ArrayBuffer>>>();
  private readonly collected = new FinalizationRegistry<() => void>((forget) => forget());
  private isAgeingScheduled = false;
  private detacher: Detacher | undefined;

  /** A new buffer. It keeps `owner` alive, which is whatever would free the memory if it were collected. */
  create(allocation: Allocation, address: bigint, byteLength: number, owner: object | null): ArrayBuffer {
    const buffer = bufferAt(address, byteLength);
    this.records.set(buffer, { allocation, owner });
    if (this.recent.get(allocation)?.push(buffer) === undefined) this.recent.set(allocation, [buffer]);
    if (!this.isAgeingScheduled) setImmediate(() => this.age()).unref();
    this.isAgeingScheduled = true;
    return buffer;
  }

  /** The allocation that a buffer is, or was, a view of. */
  allocationBehind(buffer: ArrayBufferLike): Allocation | null {
    return this.records.get(buffer)?.allocation ?? null;
  }

  /** Empties every buffer over an allocation. Returns false if one had been handed to a new holder, who still has it. */
  detachAll(allocation: Allocation): boolean {
    const older = [...(this.older.get(allocation) ?? [])].flatMap((reference) => reference.deref() ?? []);
    const buffers = older.concat(this.recent.get(allocation) ?? []);
    this.recent.delete(allocation);
    const attached = buffers.filter((buffer) => !isDetached(buffer));
    for (const buffer of attached) (this.detacher ??= new Detacher()).detach(buffer);
    return attached.length === buffers.length;
  }

  private age(): void {
    for (const [allocation, buffers] of this.recent) {
      const references = this.older.get(allocation) ?? new Set();
      this.older.set(allocation, references);
      for (const buffer of buffers) {
        const reference = new WeakRef(buffer);
        references.add(reference);
        this.collected.register(buffer, references.delete.bind(references, reference));
      }
    }
    this.recent.clear();
    this.isAgeingScheduled = false;
  }
}
