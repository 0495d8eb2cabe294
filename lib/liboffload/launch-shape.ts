// The size of a launch, and the device's limits on it. The library clamps nothing and cuts sizes to 32 bits.
import { type OffloadError, refuse, show } from '../core/errors';
import { checkSize, codeForPointer, type SizeT } from '../core/numbers';
import type { Dimensions } from './answers';
import { type Handle, recordOf } from './handles';
import { newSizeArgs, storeShape } from './argument-block';
import { callForWord, requireRelease23 } from './library';
import type { DeviceRecord } from './devices';
import type { SymbolRecord } from './programs';

/** Whole numbers. It is flat and mutable, so that one object can serve all of a kernel's launches. */
export interface Shape {
  dimensions: number;
  groupsX: number;
  groupsY: number;
  groupsZ: number;
  sizeX: number;
  sizeY: number;
  sizeZ: number;
  sharedBytes: number;
}

/** An `ol_kernel_launch_size_args_t`. */
export interface LaunchSizeArgs {
  Dimensions: SizeT;
  NumGroups: Dimensions;
  GroupSize: Dimensions;
  DynSharedMemory?: SizeT;
}

function tooLarge(kernel: SymbolRecord, what: string, allowed: string | number): OffloadError {
  const { name } = kernel.program.device;
  return refuse('OL_ERRC_INVALID_SIZE', `${kernel.name}: ${what}, and ${name} allows ${allowed}`);
}

const listOf = ({ x, y, z }: Dimensions): string => `[${x}, ${y}, ${z}]`;

export function mostThreadsPerGroup({ program, signature }: SymbolRecord): number {
  return Math.min(program.device.limits.threadsPerGroup, signature?.maxGroupSize ?? 2 ** 30);
}

function checkSharedBytes(kernel: SymbolRecord, dynamic: number): void {
  const declared = kernel.signature?.staticSharedBytes ?? 0;
  const { sharedBytes } = kernel.program.device.limits;
  if (dynamic + declared <= sharedBytes) return;
  const beside = declared === 0 ? '' : `, beside the ${declared} that the kernel declares`;
  throw tooLarge(kernel, `a group asks for ${dynamic} bytes of shared memory${beside}`, sharedBytes);
}

function checkGroup(kernel: SymbolRecord, { sizeX, sizeY, sizeZ, sharedBytes }: Shape): void {
  const { groupSize } = kernel.program.device.limits;
  const threads = sizeX * sizeY * sizeZ;
  if (threads < 1 || threads > mostThreadsPerGroup(kernel)) {
    const what = `a group of [${sizeX}, ${sizeY}, ${sizeZ}] has ${threads} threads`;
    throw tooLarge(kernel, what, `1 to ${mostThreadsPerGroup(kernel)} for this kernel`);
  }
  if (sizeX > groupSize.x || sizeY > groupSize.y || sizeZ > groupSize.z) {
    throw tooLarge(kernel, `the group size is [${sizeX}, ${sizeY}, ${sizeZ}]`, `up to ${listOf(groupSize)}`);
  }
  checkSharedBytes(kernel, sharedBytes);
}

export function checkShape(kernel: SymbolRecord, shape: Shape): void {
  checkGroup(kernel, shape);
  const { grid, gridCountsGroups } = kernel.program.device.limits;
  const x = gridCountsGroups ? shape.groupsX : shape.groupsX * shape.sizeX;
  const y = gridCountsGroups ? shape.groupsY : shape.groupsY * shape.sizeY;
  const z = gridCountsGroups ? shape.groupsZ : shape.groupsZ * shape.sizeZ;
  if (x < 1 || y < 1 || z < 1 || x > grid.x || y > grid.y || z > grid.z) {
    const what = `the grid has [${x}, ${y}, ${z}] ${gridCountsGroups ? 'groups' : 'threads'}`;
    throw tooLarge(kernel, what, `[1, 1, 1] to ${listOf(grid)}`);
  }
}

function readDimensions(value: unknown, name: string): number[] {
  if (typeof value !== 'object' || value === null) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(value)}; give { x, y, z }`);
  }
  return (['x', 'y', 'z'] as const).map((axis) => checkSize((value as Dimensions)[axis], `${name}.${axis}`));
}

export function readSizeArgs(args: unknown): Shape {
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

/** Refuses a symbol that is no kernel, or is another device's. The library checks only the first. */
export function checkKernelOf(device: DeviceRecord, kernel: SymbolRecord): void {
  if (!kernel.isKernel) throw refuse('OL_ERRC_SYMBOL_KIND', `${kernel.name} is a global variable, and no kernel`);
  if (kernel.program.device !== device) {
    throw refuse(
      'OL_ERRC_INVALID_DEVICE',
      `the kernel ${kernel.name} belongs to ${kernel.program.device.name}, not to ${device.name}`,
    );
  }
}

function kernelOn(deviceHandle: unknown, kernelHandle: unknown): SymbolRecord {
  const [device, kernel] = [recordOf('device', deviceHandle, 'Device'), recordOf('symbol', kernelHandle, 'Kernel')];
  checkKernelOf(device, kernel);
  return kernel;
}

export function optimalGroupSize(kernel: SymbolRecord, sharedBytes: number): number {
  checkSharedBytes(kernel, sharedBytes);
  return Number(callForWord('olCalculateOptimalOccupancy', kernel.program.device.handle, kernel.handle, sharedBytes));
}

/** The group size at which a kernel occupies its device best. */
export function olCalculateOptimalOccupancy(Device: Handle, Kernel: Handle, SharedMemory: SizeT): number {
  return optimalGroupSize(kernelOn(Device, Kernel), checkSize(SharedMemory, 'SharedMemory'));
}

/** The most groups of this size that a cooperative launch may have. Needs LLVM 23. */
export function olGetKernelMaxCooperativeGroupCount(
  Device: Handle,
  Kernel: Handle,
  LaunchSizeArgs: LaunchSizeArgs | null,
): number {
  requireRelease23('olGetKernelMaxCooperativeGroupCount');
  const [kernel, shape] = [kernelOn(Device, Kernel), readSizeArgs(LaunchSizeArgs)];
  checkGroup(kernel, shape);
  const sizeArgs = storeShape(newSizeArgs(), shape);
  return Number(callForWord('olGetKernelMaxCooperativeGroupCount', Device, Kernel, sizeArgs));
}
