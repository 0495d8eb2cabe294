export { kernel, type TypeScriptKernel } from './kernel';
export type {
  AtomicUpdate,
  Coordinates,
  KernelArray,
  KernelFunction,
  KernelValue,
  ReadonlyKernelArray,
  Thread,
} from './thread';
