// The two things that the binding can use, and does not have itself. It works with both empty.

/** A driver to use where there is no GPU. */
export interface Emulator {
  /** Loads it, where LLVM's plugin will find it. */
  load(): void;
  /** What an image must have been built for to run on it. */
  fingerprint(): string;
}

/** Each hook gives what is behind it, and loads that at its first call. The package's entry points fill them. */
export const hooks: { emulator?: () => Emulator } = {};
