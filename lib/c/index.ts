// llvm-offload/c: the functions of liboffload and libomptarget under their C names, checked before every call.
import { fillHooks } from '../fill-hooks';

export * from '../../bindings/constants';
export { type ErrorCode, OffloadError } from '../core/errors';
export type { SizeT } from '../core/numbers';
export type { Answer, AnswerTo, Dimensions } from '../liboffload/answers';
export type { Handle } from './handles';
export * from './info';
export * from './openmp';
export type { Memory } from '../memory/spans';
export * from './contexts';
export { type IterateCallback, olIterateDevices, olIteratePlatforms, olPlatformRegisterRPCCallback } from './devices';
export * from './events';
export * from './launch';
export * from './lifecycle';
export * from './programs';
export * from './queues';
export * from './copies';
export * from './memory';
export * from './registrations';

fillHooks();
