// The queue and the memory that a call such as offload() borrows, from when it is made until its work is over.
import type { ElementType } from '../core/elements';
import { partOf } from '../liboffload/devices';
import { type Allocation, ledger } from '../memory/allocations';
import type { QueueOperation } from '../schedule/steps';
import type { Device } from './device';
import { byteLengthOf, DeviceArray } from './device-array';
import { Queue } from './queue';
import { Scratch } from './scratch';

/** What one call works with. It is valid only until the function that was given it returns. */
export interface Workspace {
  /** The caller's queue, or else one that nothing else uses. */
  readonly queue: Queue;
  /** Device memory of at least this size, with undefined contents. */
  block(byteLength: number): Allocation;
  /** The same, as an array. */
  array<T extends ElementType>(type: T, length: number): DeviceArray<T>;
}

/**
 * Calls `enqueue` at once, and gives its result when the work that it has enqueued is over. It rejects if that work, or
 * any that it waited for, has failed. Its copies into the caller's memory are left out after a failure.
 */
export async function withWorkspace<Result>(
  device: Device,
  given: Queue | undefined,
  enqueue: (workspace: Workspace) => Result,
): Promise<Result> {
  const scratch = partOf(device.record, Scratch);
  const record = given === undefined ? scratch.takeQueue() : Queue.recordOf(given);
  const blocks: Allocation[] = [];
  const block = (byteLength: number): Allocation => blocks[blocks.push(scratch.takeBlock(byteLength)) - 1];
  const workspace: Workspace = {
    queue: given ?? new Queue(device, record),
    block,
    array(type, length) {
      const memory = block(byteLengthOf(type, length));
      return new DeviceArray(type, length, memory, memory.base, memory);
    },
  };
  const { work } = record;
  const giveBack = (): void => {
    for (const each of blocks) scratch.returnBlock(each);
    if (given === undefined) scratch.returnQueue(record);
  };
  let last: QueueOperation | null = null;
  try {
    record.isAllOrNothing = true;
    const result = enqueue(workspace);
    record.isAllOrNothing = false;
    last = work.last;
    await work.done(last);
    if (last !== null) ledger.scheduler.failures.throwFirst(last.causes, last.sequence);
    return result;
  } finally {
    record.isAllOrNothing = false;
    // A refusal may leave work pending.
    last ??= work.last;
    if (last === null) giveBack();
    else last.whenOver(giveBack);
  }
}
