// llvm-offload/openmp: OpenMP's copies, depobjs and tasks, on typed arrays and device arrays.
import { fillHooks } from '../fill-hooks';

export { type DependKind, type DependOptions, Depobj, depobj } from '../libomptarget/depobj';
export { task } from '../libomptarget/tasks';
export { taskwait, type TaskwaitOptions } from '../libomptarget/taskwait';
export { OffloadError } from '../core/errors';
export type { Rect } from '../core/rectangles';
export { DeviceArray } from '../runtime/device-array';
export { memcpy, memcpyAsync, memcpyRect, memcpyRectAsync, memset, memsetAsync } from './copies';
export { alloc, defaultDevice, deviceNum, initialDevice, numDevices, wrap } from './devices';
export * from './mapping';

fillHooks();
