// llvm-offload: devices, typed memory, queues and kernels, through LLVM's liboffload.
import { fillHooks } from './fill-hooks';

export { compile, compileImage, type CompileImageOptions, type CompileOptions } from './toolkit/compiler';
export {
  compileOpenMP,
  type CompileOpenMPOptions,
  type OpenMPFunction,
  type OpenMPLibrary,
} from './toolkit/compiler/openmp';
export type { ElementType, Storage } from './core/elements';
export { type ErrorCode, OffloadError } from './core/errors';
export type { Half } from './core/halves';
export { pack, type Packable, type Packed, unpack, type Unpacked } from './core/packing';
export {
  array,
  type ArrayType,
  type Direction,
  inout,
  input,
  local,
  type LocalType,
  type OpaqueType,
  output,
  type ParameterType,
  type PointerType,
  struct,
  type StructType,
  type ValueType,
} from './core/parameters';
export type { Rect } from './core/rectangles';
export type { Scalar, ScalarValue, TypedArray, TypedArrays } from './core/scalars';
export type { DeviceChoice } from './core/settings';
export * from './toolkit/language';
export { type Compilable, offload, type OffloadOptions } from './offload';
export type { Argument, Arguments } from './runtime/argument-types';
export { Device, getDevice, getDevices } from './runtime/device';
export { type AnyArray, DeviceArray, type HostArray } from './runtime/device-array';
export type { DeviceInfo } from './runtime/device-info';
export { Event, type WaitOptions } from './runtime/event';
export { Kernel } from './runtime/kernel';
export type { Dims, Size } from './runtime/launch-size';
export type { NativeHandles, NativeOptions } from './runtime/native-work';
export type { KernelParameter } from './runtime/arguments';
export { PreparedLaunch } from './runtime/prepared-launch';
export { Program } from './runtime/program';
export { Queue } from './runtime/queue';
export { tune, type TuneOptions, type Tuning } from './runtime/tune';
export type { RegisteredMemory } from './runtime/registered-memory';

fillHooks();
