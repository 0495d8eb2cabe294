// llvm-offload/c: the functions of liboffload and libomptarget under their C names, checked before every call.
export * from '../../bindings/constants';
export { type ErrorCode, OffloadError } from '../core/errors';
export type { SizeT } from '../core/numbers';
export type { Answer, AnswerTo, Dimensions } from '../liboffload/answers';
export { olMemcpy } from '../liboffload/copies';
export { olIterateDevices, olPlatformRegisterRPCCallback } from '../liboffload/devices';
export { olCreateEvent, olDestroyEvent, olGetEventElapsedTime, olSyncEvent, olWaitEvents } from '../liboffload/events';
export { olMemFill } from '../liboffload/fills';
export type { Handle } from '../liboffload/handles';
export * from './info';
export { type LaunchProperty, OL_KERNEL_LAUNCH_PROP_END, olLaunchKernel } from '../liboffload/launch';
export {
  type LaunchSizeArgs,
  olCalculateOptimalOccupancy,
  olGetKernelMaxCooperativeGroupCount,
} from '../liboffload/launch-shape';
export { type InitArgs, OL_INIT_ARGS_INIT, olInit, olShutDown } from '../liboffload/lifecycle';
export { olMemAlloc, olMemAllocAligned, olMemFree, olMemPrefetch, view } from '../liboffload/memory';
export * from './openmp';
export { olCreateProgram, olDestroyProgram, olGetSymbol, olIsValidBinary } from '../liboffload/programs';
export { olCreateQueue, olDestroyQueue, olLaunchHostFunction, olQueryQueue, olSyncQueue } from '../liboffload/queues';
export { olMemRegister, olMemUnregister } from '../liboffload/registrations';
export type { Memory } from '../memory/spans';
