import type { ValueType } from './parameters';

/** One parameter of a compiled kernel. */
export interface Parameter {
  /** The source's name for it, or `arg0`, `arg1`, ... where the image has none. */
  readonly name: string;
  /** Opaque where the image tells only the size. */
  readonly type: ValueType;
  /** In bytes from the start of the kernel's argument block. */
  readonly offset: number;
  readonly size: number;
}

/** What an image says about one of its kernels. */
export interface KernelSignature {
  /** The name in the source, such as `saxpy` or `blas::scale<float>`. */
  readonly name: string;
  /** The name in the image, perhaps mangled. */
  readonly symbol: string;
  readonly parameters: readonly Parameter[];
  /** The shared memory that the kernel declares, where the image tells. */
  readonly staticSharedBytes?: number;
  /** The most threads in a group that the kernel was compiled for, where it has such a bound. */
  readonly maxGroupSize?: number;
  /** Whether it, or anything that it calls, reads a thread's or group's index or size. Undefined if that is not known. */
  readonly readsPosition?: boolean;
  /** The names by which the option `kernels` asked for it. */
  readonly requestedAs?: readonly string[];
  /** Why it could not be built for this device. It is then not in the image, and has no parameters here. */
  readonly refusal?: string;
}

/** What an image says about one of its global variables. */
export interface GlobalSignature {
  readonly name: string;
  readonly symbol: string;
  /** Known only for images that this package compiled. */
  readonly type?: ValueType;
  /** Declared `const`: the memory may be mapped read-only. */
  readonly readOnly?: boolean;
}
