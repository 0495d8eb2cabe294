// A device's ring of pinned buffers. A copy is cut into chunks, and each chunk takes the next slot of the ring, so that
// the host fills or empties one buffer while the device works on another.
import { OffloadError } from '../core/errors';
import { type Allocation, ledger } from '../memory/allocations';
import { viewOf } from '../memory/host-memory';
import { holding, type Resource } from '../memory/resource';
import type { HostWork, QueueOperation, Stall } from '../schedule/steps';
import type { DeviceRecord } from './devices';
import { allocate } from './memory';
import { QueueRecord } from './queues';

/** The size of each buffer. */
export const SLOT_BYTES = 4 << 20;
const SLOT_COUNT = 4;

/** The part of a copy that goes through one slot. */
class Chunk {
  isOver = false;
  failure: { error: unknown } | undefined;

  constructor(private work: HostWork) {}

  /** Does its next slice. Another copy may be the caller, so a failure is kept for the chunk's own. */
  advance(): Stall | void {
    try {
      const { done, value } = this.work.next();
      if (done !== true) return value;
    } catch (error) {
      this.failure = { error };
    }
    // The slot keeps its last chunk, which must not keep the arrays of a finished copy alive.
    this.work = [].values();
    this.isOver = true;
  }
}

/** A pinned buffer, and queues of its own, on which nothing of the user's can hold its work up. */
export class Slot {
  /** The buffer, once the ring has been reserved. */
  buffer!: { readonly allocation: Allocation; readonly bytes: Uint8Array };
  /** The chunk that took it last. */
  chunk: Chunk | undefined;
  private readonly queues = new Map<DeviceRecord, QueueRecord>();

  /** Lets `issue` enqueue on a native queue of `device`, and waits until that work is over. */
  *run(device: DeviceRecord, issue: (queue: bigint) => void, uses: readonly Resource[]): Generator<Stall, void> {
    const queue = this.queues.get(device) ?? new QueueRecord(device, { internal: true });
    this.queues.set(device, queue);
    const { work } = queue;
    const stall = { block: () => ledger.scheduler.block(work.end as QueueOperation) };
    try {
      queue.submit({ kind: 'device', issue: () => issue(queue.handle) }, uses.map(holding));
    } finally {
      while (!work.query(work.end)) yield stall;
    }
    work.sync(work.end);
  }
}

/** The slots that all copies to and from one device share. */
export class Ring {
  private readonly slots = Array.from({ length: SLOT_COUNT }, () => new Slot());
  private chunksStarted = 0;

  constructor(private readonly device: DeviceRecord) {}

  /**
   * Allocates the buffers if that has not been done, and returns false if there is no memory for them. Call it before
   * a copy is enqueued: allocating may wait for queued work, which the copy itself must not do.
   */
  reserve(): boolean {
    try {
      for (const slot of this.slots.filter(({ buffer }) => buffer === undefined)) {
        const allocation = Object.assign(allocate(this.device, 'host', SLOT_BYTES), { internal: true });
        slot.buffer = { allocation, bytes: new Uint8Array(viewOf(allocation, allocation.base, SLOT_BYTES, null)) };
      }
      return true;
    } catch (error) {
      if (error instanceof OffloadError) return false;
      throw error;
    }
  }

  /** Does `count` chunks, several at a time. After a failure it starts no more, and throws once the others are over. */
  *run(count: number, workOf: (slot: Slot, index: number) => HostWork): Generator<Stall | void, void> {
    const own: Chunk[] = [];
    for (let index = 0; index < count && !own.some((chunk) => chunk.failure); index++) {
      const slot = this.slots[this.chunksStarted++ % SLOT_COUNT];
      // The slot's chunk may be of a copy that cannot go on, because this one's queue is being waited for by blocking.
      // So whoever needs a slot finishes the chunk in it.
      while (slot.chunk?.isOver === false) yield slot.chunk.advance();
      const chunk = (slot.chunk = new Chunk(workOf(slot, index)));
      while (own[0]?.isOver && !own[0].failure) own.shift();
      own.push(chunk);
      while (!chunk.isOver && chunk.advance() === undefined) yield;
    }
    for (const chunk of own) while (!chunk.isOver) yield chunk.advance();
    const failure = own.find((chunk) => chunk.failure)?.failure;
    if (failure !== undefined) throw failure.error;
  }
}
