export { kernel, type KernelOptions, type TypeScriptKernel } from './kernel';
export type {
  AtomicUpdate,
  Coordinates,
  KernelArray,
  KernelFunction,
  KernelValue,
  NewArray,
  ReadonlyKernelArray,
  Shuffle,
  Thread,
} from './thread';
export { helper, type UsesOptions } from './uses';
