// A launch on its way to a queue, and the rules for the pointers among its arguments. The objects and the C names both
// come through here.
import { type ErrorCode, refuse } from '../core/errors';
import type { Allocation } from '../memory/allocations';
import type { Use } from '../schedule/operation';
import { type ArgumentBlock, encodeShape, type Shape } from './argument-block';
import type { DeviceRecord } from './devices';
import { type DirectLaunch, directLaunchOf, needsDirectLaunch } from './direct-launch';
import { invalid } from './handle-kinds';
import { checkKernelOf, checkShape, sharedBytesToRequest } from './launch-shape';
import type { SymbolRecord } from './programs';
import type { Label, QueueRecord } from './queues';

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

/** Refuses a launch one of whose arrays has been disposed. */
export function checkArraysLive(name: string, uses: readonly Use[]): void {
  for (let index = 0; index < uses.length; index++) {
    if (uses[index].resource?.released)
      throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name}: an argument has been disposed`);
  }
}

/** What the trace calls a launch. */
export function launchLabel(name: string, shape: Shape): Label {
  const groups = [shape.groupsX, shape.groupsY, shape.groupsZ];
  return { name, category: 'launch', details: { groups, groupSize: [shape.sizeX, shape.sizeY, shape.sizeZ] } };
}

/** A kernel, the block that holds its arguments, and the memory behind those. It may be enqueued many times. */
export class Launch {
  /** Those of its arrays and of its program. Pending launches share the list, so it is replaced and never changed. */
  uses: readonly Use[] = [];
  /** Null if there are no threads, and so nothing to do. */
  private shape: Shape | null = null;
  /** Null for a launch that liboffload makes. */
  private direct: DirectLaunch | null = null;
  private readonly kernelAddress: number;

  constructor(
    readonly kernel: SymbolRecord,
    readonly block: ArgumentBlock,
    private readonly properties: Uint8Array | null = null,
  ) {
    this.kernelAddress = Number(kernel.handle);
  }

  /** Checks a shape against the device's limits, and stores it. */
  setShape(shape: Shape | null): void {
    this.direct = null;
    if (shape !== null) {
      checkShape(this.kernel, shape);
      encodeShape(shape, this.block.shapeWords, sharedBytesToRequest(this.kernel, shape.sharedBytes));
      if (needsDirectLaunch(this.kernel, shape)) {
        const cooperative = shape.cooperative === true || this.properties !== null;
        this.direct = directLaunchOf(this.kernel, this.block.extents, { ...shape, cooperative });
      }
    }
    this.shape = shape;
  }

  /** Refuses a launch whose program, or one of whose arrays, has been disposed. */
  checkLive(): void {
    const { kernel } = this;
    if (kernel.program.released) throw invalid('symbol', `the program of ${kernel.name} has been disposed`);
    checkArraysLive(kernel.name, this.uses);
  }

  /** Adds the launch to a queue. */
  enqueue(queue: QueueRecord): void {
    const { kernel, shape } = this;
    if (queue.device !== kernel.program.device) checkKernelOf(queue.device, kernel);
    queue.device.loss.check();
    this.checkLive();
    if (shape === null) return;
    if (queue.trace === null && queue.work.tryBegin(this.uses)) this.issue(queue, this.block);
    else this.submitSaved(queue, shape);
  }

  /** Hands the launch to the driver, for the operation that the queue has just begun. */
  issue(queue: QueueRecord, block: ArgumentBlock, direct = this.direct): void {
    const { kernel } = this;
    if (direct === null) block.launch(queue.address, this.kernelAddress, this.properties);
    else direct(queue, block);
    kernel.program.failedChecks?.noteLaunch(queue.stream, kernel.name);
  }

  private submitSaved(queue: QueueRecord, shape: Shape): void {
    const [restore, direct] = [this.block.save(), this.direct];
    const issue = (): void => this.issue(queue, restore(), direct);
    queue.submit({ kind: 'device', issue }, this.uses, () => launchLabel(this.kernel.name, shape));
  }
}
