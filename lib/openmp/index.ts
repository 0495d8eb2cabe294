// llvm-offload/openmp: OpenMP's copies, depobjs and tasks, on typed arrays and device arrays.
import { admitNativeLibraries, fillHooks } from '../fill-hooks';
import { openmp } from '../libomptarget/devices';

export { type DependKind, type DependOptions, Depobj, depobj } from '../libomptarget/depobj';
export { task } from '../libomptarget/tasks';
export { taskwait, type TaskwaitOptions } from '../libomptarget/taskwait';
export { OffloadError } from '../core/errors';
export type { Rect } from '../core/rectangles';
export { DeviceArray } from '../runtime/device-array';
export { memcpy, memcpyAsync, memcpyRect, memcpyRectAsync, memset, memsetAsync } from './copies';
export { alloc, defaultDevice, deviceNum, initialDevice, wrap } from './devices';
export * from './mapping';

fillHooks();

let areLibrariesAdmitted = false;

/**
 * How many devices OpenMP has besides the host: the GPUs or emulated devices, and the host plugin's.
 * Call it before you load an OpenMP library of your own, which it prepares the process for.
 */
export function numDevices(): number {
  const { host } = openmp();
  if (!areLibrariesAdmitted) admitNativeLibraries();
  areLibrariesAdmitted = true;
  return host;
}
