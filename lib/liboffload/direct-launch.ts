// Launches that NVIDIA's driver takes and LLVM's plugin does not pass on: cooperative ones, which LLVM 22 lacks, and those
// with more than 48 KiB of shared memory, which its later releases refuse. They go to the driver, on the queue's stream.
import { CudaFunction } from '../../bindings/cuda-direct';
import { refuse } from '../core/errors';
import { ArgumentBlock, encodeShape, type Extent, type Shape } from './argument-block';
import type { SymbolRecord } from './programs';
import { QueueRecord } from './queues';

/** Hands a launch to the driver, with the arguments that the block holds. */
export type DirectLaunch = (queue: QueueRecord, block: ArgumentBlock) => void;

function findFunction(kernel: SymbolRecord, extents: readonly Extent[], shape: Shape): CudaFunction {
  const { device } = kernel.program;
  const block = new ArgumentBlock(device, extents);
  encodeShape({ ...shape, sharedBytes: 0 }, block.shapeWords);
  const queue = new QueueRecord(device, { internal: true });
  try {
    return new CudaFunction(queue.handle, () => block.launch(queue.address, Number(kernel.handle), null));
  } finally {
    queue.release();
  }
}

/** Groups that wait for each other would hang unless all of them ran at once. */
function checkResident(kernel: SymbolRecord, driverFunction: CudaFunction, shape: Shape): void {
  const { ordinal, name } = kernel.program.device;
  const [groups, threads] = [shape.groupsX * shape.groupsY * shape.groupsZ, shape.sizeX * shape.sizeY * shape.sizeZ];
  const most = driverFunction.residentGroups(ordinal, threads, shape.sharedBytes);
  if (groups <= most) return;
  throw refuse(
    'OL_ERRC_INVALID_SIZE',
    `${kernel.name}: a cooperative launch can have at most ${most} groups of ${threads} threads on ${name}, ` +
      `because all must run at once, and this one has ${groups}`,
  );
}

/** True if a launch of this shape cannot go through liboffload. */
export function needsDirectLaunch({ program, signature }: SymbolRecord, { cooperative, sharedBytes }: Shape): boolean {
  const { limits, library } = program.device;
  const needsOptIn = sharedBytes + (signature?.staticSharedBytes ?? 0) > (limits.sharedBytesWithoutOptIn ?? Infinity);
  return cooperative === true || (needsOptIn && library.has('cap on shared memory'));
}

/** Prepares a launch whose shape is within the device's limits, or refuses it. */
export function directLaunchOf(kernel: SymbolRecord, extents: readonly Extent[], shape: Shape): DirectLaunch {
  const { device } = kernel.program;
  const { cooperative = false, sharedBytes } = shape;
  const { context } = device;
  if (context === null) {
    throw refuse(
      'OL_ERRC_UNSUPPORTED',
      `${kernel.name}: a cooperative launch needs NVIDIA's driver, which ${device.name} lacks`,
    );
  }
  device.loss.check();
  context.makeCurrent();
  const driverFunction = (kernel.driverFunction ??= findFunction(kernel, extents, shape));
  if (cooperative) checkResident(kernel, driverFunction, shape);
  const sizes = [shape.groupsX, shape.groupsY, shape.groupsZ, shape.sizeX, shape.sizeY, shape.sizeZ];
  return (queue, block) => {
    context.makeCurrent();
    block.tellChecker();
    device.loss.guard(() =>
      driverFunction.launch(queue.handle, sizes, sharedBytes, BigInt(block.pointersAddress), cooperative),
    );
  };
}
