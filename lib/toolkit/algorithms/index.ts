// llvm-offload/algorithms: reduce, scan, sort and random numbers, written as ordinary TypeScript kernels.
import { fillHooks } from '../../fill-hooks';

export type { AlgorithmOptions, NumberOf, NumericArray, NumericType } from './arrays';
export type { Operation } from './operations';
export { philox, random } from './random';
export { reduce, reduceKernels, type ReduceOptions, scan, scanKernels, type ScanOptions } from './reduce-and-scan';
export { sort, sortKernels, type SortOptions } from './sort';

fillHooks();
