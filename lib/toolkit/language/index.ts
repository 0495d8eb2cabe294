export { kernel, type TypeScriptKernel } from './kernel';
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
