// The queues and the device memory that the package's own work, such as offload(), borrows for the length of a call.
import { OL_DEVICE_INFO_GLOBAL_MEM_SIZE } from '../../bindings/constants';
import { type Allocation, onMemoryPressure } from '../memory/allocations';
import { type DeviceRecord, tryAsk } from '../liboffload/devices';
import { allocate } from '../liboffload/memory';
import { QueueRecord } from '../liboffload/queues';
import { sizeClass } from '../liboffload/slabs';
import { History } from '../schedule/operation';
import { settings } from '../core/settings';

const MOST_BLOCKS = 64;
const MOST_QUEUES = 16;
/** The share of a device's memory that idle blocks may take. */
const MEMORY_SHARE = 1 / 8;

/** One device's pool of idle queues and blocks of memory. */
export class Scratch {
  /** Idle, the least recently used first. */
  private readonly blocks: Allocation[] = [];
  private readonly queues: QueueRecord[] = [];
  /** The most that idle blocks may take. */
  private readonly mostBytes: number;

  constructor(private readonly device: DeviceRecord) {
    const memoryBytes = tryAsk(device.library, device.handle, OL_DEVICE_INFO_GLOBAL_MEM_SIZE) ?? 0;
    // The emulator's checker judges bounds and unwritten bytes by allocation, so under it every block is new and exact.
    this.mostBytes = device.emulated && settings.check ? 0 : memoryBytes * MEMORY_SHARE;
    onMemoryPressure(() => this.blocks.splice(0).forEach((block) => block.release()));
  }

  /** An idle queue, to be given back with `returnQueue`. */
  takeQueue(): QueueRecord {
    return this.queues.pop() ?? new QueueRecord(this.device, { internal: true });
  }

  /** Takes a queue back. It must be idle. */
  returnQueue(queue: QueueRecord): void {
    queue.work.forgetPast();
    if (this.queues.length < MOST_QUEUES) this.queues.push(queue);
    else queue.release();
  }

  /** Device memory of at least this size, with undefined contents, to be given back with `returnBlock`. */
  takeBlock(byteLength: number): Allocation {
    const capacity = byteLength > this.mostBytes ? byteLength : sizeClass(byteLength);
    const index = this.blocks.findLastIndex((block) => block.byteLength === capacity);
    if (index >= 0) return this.blocks.splice(index, 1)[0];
    return Object.assign(allocate(this.device, 'device', capacity), { internal: true });
  }

  /** Takes a block back. No work may be using it. */
  returnBlock(block: Allocation): void {
    if (block.byteLength > this.mostBytes) return block.release();
    // A failure of its last user must not reach the next.
    block.orderAs(new History(), block.base);
    this.blocks.push(block);
    let bytes = this.blocks.reduce((sum, each) => sum + each.byteLength, 0);
    while (this.blocks.length > MOST_BLOCKS || bytes > this.mostBytes) {
      const oldest = this.blocks.shift() as Allocation;
      bytes -= oldest.byteLength;
      oldest.release();
    }
  }
}
