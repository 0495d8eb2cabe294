import { types } from 'node:util';
import { addon } from './addon';

/** The buffers that native work uses. Each one's memory stays where it is, even if the buffer is transferred. */
export class BuffersInUse {
  // Unlike a Map, this stays fast when one buffer is added and deleted again and again beside many others.
  private readonly uses = new WeakMap<ArrayBufferLike, { count: number; hold: bigint }>();

  /** Notes one more use of a buffer that is not detached. */
  add(buffer: ArrayBufferLike): void {
    const use = this.uses.get(buffer);
    if (use !== undefined) return void use.count++;
    // Shared memory cannot be transferred.
    this.uses.set(buffer, { count: 1, hold: types.isArrayBuffer(buffer) ? addon().engine.holdBuffer(buffer) : 0n });
  }

  /** Ends one use. */
  remove(buffer: ArrayBufferLike): void {
    const use = this.uses.get(buffer);
    if (use === undefined || --use.count > 0) return;
    this.uses.delete(buffer);
    if (use.hold !== 0n) addon().removeCleanup(use.hold, true);
  }
}
