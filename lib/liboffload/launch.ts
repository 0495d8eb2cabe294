// A launch on its way to a queue, and the rules for the pointers among its arguments. The objects and the C names both
// come through here.
import { type ErrorCode, refuse } from '../core/errors';
import type { Allocation } from '../memory/allocations';
import { Resource } from '../memory/resource';
import { type ArgumentBlock, encodeShape, type Shape } from './argument-block';
import type { DeviceRecord } from './devices';
import { invalid } from './handle-kinds';
import { checkKernelOf, checkShape, sharedBytesToRequest } from './launch-shape';
import type { SymbolRecord } from './programs';
import type { QueueRecord } from './queues';

/** True if a kernel on `device` can address the allocation. */
export function canReach(device: DeviceRecord, { location, kind }: Allocation): boolean {
  return location === device.location || (kind !== 'device' && location.device?.platform === device.platform);
}

/** Why a kernel cannot take a pointer into an allocation, as what it takes instead. Null if it can. */
export function findPointerProblem(
  device: DeviceRecord,
  allocation: Allocation,
  addressLow: number,
  alignment: number,
): { takes: string; code: ErrorCode } | null {
  const code = 'OL_ERRC_INVALID_ARGUMENT';
  if (allocation.released) return { takes: 'an array that has not been disposed', code };
  if (!canReach(device, allocation))
    return { takes: `an array that ${device.name} can reach`, code: 'OL_ERRC_INVALID_DEVICE' };
  return (addressLow & (alignment - 1)) === 0
    ? null
    : { takes: `an array that starts at a multiple of ${alignment} bytes`, code };
}

/** A kernel, the block that holds its arguments, and the allocations behind those. It may be enqueued many times. */
export class Launch {
  /** Null if there are no threads, and so nothing to do. */
  private shape: Shape | null = null;
  /** Only the first `allocationCount` count. The list is never shortened, so that filling it again allocates nothing. */
  private allocations: Allocation[] = [];
  private allocationCount = 0;
  /** `Resource.releaseCount` when the program and the allocations were last found live. */
  private liveAt = -1;
  private readonly kernelAddress: number;

  constructor(
    readonly kernel: SymbolRecord,
    readonly block: ArgumentBlock,
    private readonly properties: Uint8Array | null = null,
  ) {
    this.kernelAddress = Number(kernel.handle);
  }

  /** Forgets the allocations, before new arguments are stored. */
  clearAllocations(): void {
    this.allocationCount = 0;
  }

  /** Notes that an argument points into a live allocation, which must then outlive the launch. */
  addAllocation(allocation: Allocation): void {
    this.allocations[this.allocationCount++] = allocation;
  }

  /** Notes each allocation only once, which is worth its cost for a launch that will be repeated. */
  dropRepeatedAllocations(): void {
    this.allocations = [...new Set(this.allocations.slice(0, this.allocationCount))];
    this.allocationCount = this.allocations.length;
  }

  /** Checks a shape against the device's limits, and stores it. */
  setShape(shape: Shape | null): void {
    if (shape !== null) {
      checkShape(this.kernel, shape);
      encodeShape(shape, this.block.shapeWords, sharedBytesToRequest(this.kernel, shape.sharedBytes));
    }
    this.shape = shape;
  }

  /** Refuses a launch whose program, or one of whose arrays, has been disposed. */
  checkLive(): void {
    if (this.liveAt !== Resource.releaseCount) this.checkEachLive();
  }

  /**
   * Adds the launch to a queue. Unless the queue defers it, this allocates nothing.
   * Rare cases are kept in methods of their own, because V8 inlines only a small amount of code into a caller.
   */
  enqueue(queue: QueueRecord): void {
    const { kernel, shape, allocations, allocationCount } = this;
    if (queue.device !== kernel.program.device) checkKernelOf(queue.device, kernel);
    this.checkLive();
    if (shape === null) return;
    const { schedule } = queue;
    if (queue.trace !== null || !schedule.canSubmitDirectly) return this.enqueueCopy(queue, shape);
    schedule.begin();
    const position = schedule.submitted;
    kernel.program.use(schedule, position);
    for (let index = 0; index < allocationCount; index++) allocations[index].use(schedule, position);
    this.issue(queue, this.block);
  }

  private checkEachLive(): void {
    const { kernel, allocations, allocationCount } = this;
    if (kernel.program.released) throw invalid('symbol', `the program of ${kernel.name} has been disposed`);
    for (let index = 0; index < allocationCount; index++) {
      if (allocations[index].released)
        throw refuse('OL_ERRC_INVALID_ARGUMENT', `${kernel.name}: an argument has been disposed`);
    }
    this.liveAt = Resource.releaseCount;
  }

  private enqueueCopy(queue: QueueRecord, shape: Shape): void {
    const restore = this.block.save();
    const used = [this.kernel.program, ...this.allocations.slice(0, this.allocationCount)];
    queue.submit({ kind: 'device', issue: () => this.issue(queue, restore()) }, used, () => ({
      name: this.kernel.name,
      category: 'launch',
      details: {
        groups: [shape.groupsX, shape.groupsY, shape.groupsZ],
        groupSize: [shape.sizeX, shape.sizeY, shape.sizeZ],
      },
    }));
  }

  private issue(queue: QueueRecord, block: ArgumentBlock): void {
    const { kernel } = this;
    block.launch(queue.address, this.kernelAddress, this.properties);
    kernel.program.failedChecks?.noteLaunch(queue.stream, kernel.name);
  }
}
