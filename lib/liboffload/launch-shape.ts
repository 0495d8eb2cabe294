// The device's limits on the size of a launch. The library checks few of them, and cuts sizes to 32 bits.
import { type OffloadError, refuse } from '../core/errors';
import type { Dimensions } from './answers';
import { encodeShape, type Shape } from './argument-block';
import type { DeviceRecord } from './devices';
import type { SymbolRecord } from './programs';

function tooLarge(kernel: SymbolRecord, what: string, allowed: string | number): OffloadError {
  const { name } = kernel.program.device;
  return refuse('OL_ERRC_INVALID_SIZE', `${kernel.name}: ${what}, and ${name} allows ${allowed}`);
}

const listOf = ({ x, y, z }: Dimensions): string => `[${x}, ${y}, ${z}]`;

/** The largest group that both the device and the kernel allow. */
export function mostThreadsPerGroup({ program, signature }: SymbolRecord): number {
  return Math.min(program.device.limits.threadsPerGroup, signature?.maxGroupSize ?? 2 ** 30);
}

/** The dynamic shared memory to ask the driver for, so that a group gets `dynamic` bytes. Refuses too much. */
export function sharedBytesToRequest(kernel: SymbolRecord, dynamic: number): number {
  const declared = kernel.signature?.staticSharedBytes ?? 0;
  const { sharedBytes, sharedBytesWithoutOptIn } = kernel.program.device.limits;
  const needsOptIn = sharedBytesWithoutOptIn !== null && dynamic + declared > sharedBytesWithoutOptIn;
  // The plugin opts in only when the dynamic part alone reaches the usual limit.
  const request = needsOptIn ? Math.max(dynamic, sharedBytesWithoutOptIn) : dynamic;
  if (request + declared <= sharedBytes) return request;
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
  sharedBytesToRequest(kernel, sharedBytes);
}

function checkGrid(kernel: SymbolRecord, unit: string, most: Dimensions, x: number, y: number, z: number): void {
  if (x < 1 || y < 1 || z < 1 || x > most.x || y > most.y || z > most.z) {
    throw tooLarge(kernel, `the grid has [${x}, ${y}, ${z}] ${unit}`, `[1, 1, 1] to ${listOf(most)}`);
  }
}

/** Refuses a shape that the device or the kernel does not allow. */
export function checkShape(kernel: SymbolRecord, shape: Shape): void {
  const { groupsX, groupsY, groupsZ } = shape;
  const { groups, threads } = kernel.program.device.limits;
  checkGroup(kernel, shape);
  checkGrid(kernel, 'groups', groups, groupsX, groupsY, groupsZ);
  checkGrid(kernel, 'threads', threads, groupsX * shape.sizeX, groupsY * shape.sizeY, groupsZ * shape.sizeZ);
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

/** The group size at which the driver finds that a kernel occupies its device best. */
export function occupancyGroupSize(kernel: SymbolRecord, sharedBytes: number): number {
  sharedBytesToRequest(kernel, sharedBytes);
  const { device } = kernel.program;
  device.context?.makeCurrent();
  return Number(device.library.callForWord('olCalculateOptimalOccupancy', device.handle, kernel.handle, sharedBytes));
}

/** The most groups of this shape's size that a cooperative launch may have. */
export function mostCooperativeGroups(kernel: SymbolRecord, shape: Shape): number {
  checkGroup(kernel, shape);
  const { library, handle, context } = kernel.program.device;
  context?.makeCurrent();
  return Number(library.callForWord('olGetKernelMaxCooperativeGroupCount', handle, kernel.handle, encodeShape(shape)));
}
