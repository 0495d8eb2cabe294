// llvm-offload/algorithms: everyday work on arrays, and random numbers, written as ordinary TypeScript kernels.
import { fillHooks } from '../../fill-hooks';

export type { ElementArray, NumberOf, NumericArray, NumericType, ValueOf } from './arrays';
export type { AlgorithmOptions } from './call';
export { gather, gatherKernels, scatter, scatterKernels } from './gather-and-scatter';
export { histogram, histogramKernels, type HistogramOptions } from './histogram';
export { map, mapKernels } from './map';
export { matmul, matmulKernels, type MatmulOptions } from './matmul';
export type { Operation } from './operations';
export { philox, random } from './random';
export {
  type MapOption,
  reduce,
  reduceKernels,
  type ReduceOptions,
  scan,
  scanKernels,
  type ScanOptions,
} from './reduce-and-scan';
export { reduceByKey, reduceByKeyKernels, select, selectKernels } from './select';
export { argsort, argsortKernels, type ArgsortOptions, sort, sortKernels, type SortOptions } from './sort';
export { type TopK, topK, topKKernels, type TopKOptions } from './top-k';

fillHooks();
