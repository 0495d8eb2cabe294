// liboffload's functions for launches, under their C names.
import { types } from 'node:util';
import * as ol from '../../bindings/constants';
import { offsetsOf } from '../../bindings/liboffload';
import { addressOf, once } from '../../bindings/native';
import { refuse, show } from '../core/errors';
import { checkEnumerator, checkList, checkSize, codeForPointer, isNull, type SizeT } from '../core/numbers';
import type { Dimensions } from '../liboffload/answers';
import type { Shape } from '../liboffload/argument-block';
import { checkKernelOf, mostCooperativeGroups, occupancyGroupSize } from '../liboffload/launch-shape';
import { startedLibrary } from '../liboffload/lifecycle';
import type { SymbolRecord } from '../liboffload/programs';
import { onQueue } from '../liboffload/queues';
import { badArguments, launchFromBytes } from '../liboffload/raw-arguments';
import { type Handle, optionalQueue, recordOf } from './handles';

/** An `ol_kernel_launch_size_args_t`. */
export interface LaunchSizeArgs {
  Dimensions: SizeT;
  NumGroups: Dimensions;
  GroupSize: Dimensions;
  DynSharedMemory?: SizeT;
}

/** An `ol_kernel_launch_prop_t`. The data of `IS_COOPERATIVE` is a boolean, or a typed array whose first byte is one. */
export interface LaunchProperty {
  type: number;
  data: boolean | ArrayBufferView | null;
}

/** Ends a list of launch properties. Here the list may also simply end. */
export const OL_KERNEL_LAUNCH_PROP_END: Readonly<LaunchProperty> = Object.freeze({
  type: ol.OL_KERNEL_LAUNCH_PROP_TYPE_NONE,
  data: null,
});

function readDimensions(value: unknown, name: string): number[] {
  if (typeof value !== 'object' || value === null) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(value)}; give { x, y, z }`);
  }
  return (['x', 'y', 'z'] as const).map((axis) => checkSize((value as Dimensions)[axis], `${name}.${axis}`));
}

function readSizeArgs(args: unknown): Shape {
  if (typeof args !== 'object' || args === null) {
    throw refuse(
      codeForPointer(args),
      `LaunchSizeArgs is ${show(args)}; give { Dimensions, NumGroups, GroupSize, DynSharedMemory }`,
    );
  }
  const { Dimensions, NumGroups, GroupSize, DynSharedMemory = 0 } = args as LaunchSizeArgs;
  const dimensions = checkSize(Dimensions, 'Dimensions');
  if (dimensions < 1 || dimensions > 3) {
    throw refuse('OL_ERRC_INVALID_SIZE', `Dimensions is ${dimensions}; it must be 1, 2 or 3`);
  }
  const [groupsX, groupsY, groupsZ] = readDimensions(NumGroups, 'NumGroups');
  const [sizeX, sizeY, sizeZ] = readDimensions(GroupSize, 'GroupSize');
  const sharedBytes = checkSize(DynSharedMemory, 'DynSharedMemory');
  return { dimensions, groupsX, groupsY, groupsZ, sizeX, sizeY, sizeZ, sharedBytes };
}

/** The property, the end of the list, and the `true` that the property points to. */
const cooperativeProperties = once(() => {
  const { type, data, end } = offsetsOf('ol_kernel_launch_prop_t');
  const bytes = Buffer.alloc(2 * end + 1);
  bytes.writeUInt32LE(ol.OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, type);
  bytes.writeBigUInt64LE(addressOf(bytes) + BigInt(2 * end), data);
  bytes[2 * end] = 1;
  return bytes;
});

function readProperties(properties: unknown): Uint8Array | null {
  let cooperative = false;
  for (const [index, property] of isNull(properties) ? [] : checkList(properties, 'Properties').entries()) {
    const { type, data } = (property ?? {}) as Partial<LaunchProperty>;
    const name = `Properties[${index}]`;
    checkEnumerator(type, `${name}.type`, 'ol_kernel_launch_prop_type_t', ol.OL_KERNEL_LAUNCH_PROP_TYPE_LAST);
    if (type === ol.OL_KERNEL_LAUNCH_PROP_TYPE_NONE) break;
    if (typeof data === 'boolean') cooperative = data;
    else if (types.isArrayBufferView(data) && data.byteLength > 0)
      cooperative = new Uint8Array(data.buffer, data.byteOffset, 1)[0] !== 0;
    else {
      throw refuse(codeForPointer(data), `${name}.data is ${show(data)}; give a boolean`);
    }
  }
  if (cooperative) startedLibrary().require('launch properties', 'a cooperative launch');
  return cooperative ? cooperativeProperties() : null;
}

function kernelOn(deviceHandle: unknown, kernelHandle: unknown): SymbolRecord {
  const [device, kernel] = [recordOf('device', deviceHandle, 'Device'), recordOf('symbol', kernelHandle, 'Kernel')];
  checkKernelOf(device, kernel);
  return kernel;
}

/**
 * Launches a kernel, in LLVM 23's shape on every release. Each of `ArgPtrs` is a typed array that holds one argument's
 * bytes, and is read at once. With a null queue it blocks until the kernel is over.
 */
export function olLaunchKernel(
  Queue: Handle,
  Device: Handle,
  Kernel: Handle,
  LaunchSizeArgs: LaunchSizeArgs | null,
  Properties: readonly LaunchProperty[] | null,
  NumArgs: SizeT,
  ArgPtrs: readonly ArrayBufferView[] | null,
  ArgSizes: ArrayLike<SizeT> | null,
): void {
  const queue = optionalQueue(Queue);
  const [device, kernel] = [recordOf('device', Device, 'Device'), recordOf('symbol', Kernel, 'Kernel')];
  const shape = readSizeArgs(LaunchSizeArgs);
  if (queue !== null && queue.device !== device) {
    throw refuse('OL_ERRC_INVALID_DEVICE', `the queue belongs to ${queue.device.name}, not to ${device.name}`);
  }
  checkKernelOf(device, kernel);
  const properties = readProperties(Properties);
  const count = checkSize(NumArgs, 'NumArgs', 'OL_ERRC_INVALID_ARGUMENT');
  if (isNull(ArgPtrs) !== isNull(ArgSizes) || (count > 0 && isNull(ArgPtrs))) {
    throw badArguments(kernel, `NumArgs is ${count}, ArgPtrs is ${show(ArgPtrs)} and ArgSizes is ${show(ArgSizes)}`);
  }
  const pointers = checkList(ArgPtrs ?? [], 'ArgPtrs', count, 'OL_ERRC_INVALID_ARGUMENT');
  const sizes = checkList(ArgSizes ?? [], 'ArgSizes', count, 'OL_ERRC_INVALID_ARGUMENT').map((size, index) =>
    checkSize(size, `ArgSizes[${index}]`, 'OL_ERRC_INVALID_ARGUMENT'),
  );
  const launch = launchFromBytes(kernel, pointers, sizes, properties);
  launch.setShape(shape);
  onQueue(queue, device, (on) => launch.enqueue(on));
}

/** The group size at which a kernel occupies its device best. */
export function olCalculateOptimalOccupancy(Device: Handle, Kernel: Handle, SharedMemory: SizeT): number {
  return occupancyGroupSize(kernelOn(Device, Kernel), checkSize(SharedMemory, 'SharedMemory'));
}

/** The most groups of this size that a cooperative launch may have. Needs LLVM 23. */
export function olGetKernelMaxCooperativeGroupCount(
  Device: Handle,
  Kernel: Handle,
  LaunchSizeArgs: LaunchSizeArgs | null,
): number {
  startedLibrary().require('olGetKernelMaxCooperativeGroupCount');
  return mostCooperativeGroups(kernelOn(Device, Kernel), readSizeArgs(LaunchSizeArgs));
}
