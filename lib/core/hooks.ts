// The two things that the binding can use, and does not have itself. It works with both empty.
import type { GlobalSignature, KernelSignature } from './signature';

/** What an image says of its contents. */
export interface Signatures {
  readonly kernels: readonly KernelSignature[] | null;
  readonly globals: readonly GlobalSignature[] | null;
}

/** A driver to use where there is no GPU. */
export interface Emulator {
  /** Loads it, where LLVM's plugin will find it. */
  load(): void;
  /** What an image must have been built for to run on it. */
  fingerprint(): string;
  /** An image of its own for a module of PTX, in which the kernels and variables of `signatures` keep theirs. */
  translatePtx(ptx: Uint8Array, signatures: Signatures): Uint8Array;
}

/** What an image is to be built for. Without a format, it is the best that the installed tools can make. */
export interface ImageTarget {
  readonly target: string;
  readonly format?: 'ptx';
}

/** A way to get one of the binding's own kernels compiled. */
export interface Compiler {
  compileImage(source: URL, options: ImageTarget): Promise<Uint8Array>;
  /** What `compileImage` would give, if that is in its cache. This is for callers that cannot await. */
  findCachedImage(source: URL, options: ImageTarget): Uint8Array | undefined;
}

/** Each hook gives what is behind it, and loads that at its first call. The package's entry points fill them. */
export const hooks: { emulator?: () => Emulator; compiler?: () => Compiler } = {};
