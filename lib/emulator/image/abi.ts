// The TypeScript side of driver/abi.h.

/** The section of an image that holds its `Manifest`. */
export const MANIFEST_SECTION = '.llvm_offload.emulator';
/** Marks a file as an image for the emulator, whatever its label says. */
export const IMAGE_MAGIC = 0x4c4c4f45;
/** The most threads in a group, and so the length of each column of `Threads`. */
export const MAX_GROUP_THREADS = 1024;
/** The most arrays of one kernel that can have private copies. */
export const MAX_ACCUMULATORS = 4;

/** `Combination`, in order, as `atomicrmw` spells them. */
export const COMBINATIONS = ['add', 'min', 'max', 'umin', 'umax', 'and', 'or', 'xor'] as const;

// prettier-ignore
/** `SiteKind`, in order. */
export const SITE_KINDS = [
  'start', 'end', 'barrier', 'barrier.popc', 'barrier.and', 'barrier.or', 'named.sync', 'named.arrive',
  'warp.sync', 'shfl.idx', 'shfl.up', 'shfl.down', 'shfl.bfly', 'vote.all', 'vote.any', 'vote.uni', 'vote.ballot',
  'match.any', 'match.all',
  'redux.add', 'redux.min', 'redux.max', 'redux.umin', 'redux.umax', 'redux.and', 'redux.or', 'redux.xor',
  'matrix', 'converge', 'rejoin', 'yield', 'stride', 'read', 'write', 'update', 'other',
] as const;
/** What a thread waits for at a site, or does there. */
export type SiteKind = (typeof SITE_KINDS)[number];

/** The `ACCESS_` flags, from the lowest bit. */
export const ACCESS_FLAGS = ['atomic', 'volatile', 'copy', 'blind', 'asynchronous'] as const;
/** What the checker needs to know of an access besides its kind. */
export type AccessFlag = (typeof ACCESS_FLAGS)[number];

/** A place in a kernel that the driver needs to know of. Only an access has more than a kind and a place. */
export interface Site {
  readonly kind: SiteKind;
  readonly place: string;
  readonly alignment?: number;
  readonly traits?: Readonly<Partial<Record<AccessFlag, boolean>>>;
  readonly parameter?: number;
  /** The parts of a `MatrixForm`. */
  readonly matrix?: { readonly access: Site; readonly fields: readonly number[] };
}

// prettier-ignore
/** `MatrixOperation`, in order. */
export const MATRIX_OPERATIONS = [
  'multiply', 'multiply repeated', 'load factor', 'load sums', 'store sums', 'load rows', 'store rows', 'transpose',
] as const;
/** `MatrixElement`, in order. */
export const MATRIX_ELEMENTS = ['s4', 'u4', 's8', 'u8', 'e4m3', 'e5m2', 'f16', 'bf16', 'tf32', 'f32', 's32', 'f64'];

/** `Rounding`, in order. */
export const ROUNDINGS = ['rn', 'rz', 'rm', 'rp', 'rna'] as const;
/** `RoundedOperation`, in order. */
export const ROUNDED_OPERATIONS = ['add', 'sub', 'mul', 'div', 'fma', 'sqrt'] as const;

/** The state of a thread that has ended. Any other state is the index of the site where it waits. */
export const STATE_END = 1;
/** Stands for the state of several threads that are not all in the same one. */
export const STATE_MIXED = -1;

/** `Space`, in order. */
export const SPACES = ['global', 'constant', 'shared', 'dynamic shared', 'local'] as const;
/** The kind of memory that a variable is in. */
export type Space = (typeof SPACES)[number];

/** Byte offsets in `Group`. */
export const GROUP = {
  size: 0,
  id: 12,
  count: 24,
  dynamicSharedBytes: 36,
  coreCount: 40,
  privateDistances: 48,
  workspace: 80,
  window: 88,
  arrays: 96,
  shared: 104,
} as const;

/** The size of one of the arrays in `Threads`. */
export const COLUMN = 4 * MAX_GROUP_THREADS;
const FRAGMENT_WORDS = 32;

/** Byte offsets in `Threads`. */
export const THREADS = {
  state: 0,
  mask: COLUMN,
  value: 2 * COLUMN,
  operand: 3 * COLUMN,
  segment: 4 * COLUMN,
  carry: 5 * COLUMN,
  fragments: 6 * COLUMN,
  current: (6 + FRAGMENT_WORDS) * COLUMN,
} as const;

/** A variable of the program, with its size and alignment in bytes. */
export interface Variable {
  /** As the IR writes it, with its `@`. */
  readonly name: string;
  readonly space: Space;
  readonly size: number;
  readonly alignment: number;
}

/** Where one of a kernel's arguments lies in the block of them, in bytes. */
export interface Parameter {
  readonly offset: number;
  readonly size: number;
  readonly isPointer: boolean;
}

/** A kernel as the source declared it. */
export interface Entry {
  readonly name: string;
  /** The function that unpacks the arguments and holds the kernel's code. */
  readonly body: string;
  readonly parameters: readonly Parameter[];
  readonly maxThreads: number;
  /** Why the emulator cannot run it, if so. */
  readonly refusal?: string;
}

/** The size of the block that holds a kernel's arguments. */
export function argumentBytesOf(parameters: readonly Parameter[]): number {
  return Math.max(0, ...parameters.map(({ offset, size }) => offset + size));
}

/** A parameter that a kernel uses only in atomics of one combination, on integers of `size` bytes. */
export interface Accumulator {
  readonly parameter: number;
  readonly combination: number;
  readonly size: number;
}

/** A kernel's `RunThreads` by its name, and for each state whether the code that follows it has effects. */
export interface Code {
  readonly run: string;
  readonly hasEffects: readonly boolean[];
}

/** A kernel as the driver runs it. */
export interface Kernel extends Entry {
  /** The ordinary code, and the private code if there are accumulators. */
  readonly codes: readonly Code[];
  readonly accumulators: readonly Accumulator[];
  readonly sites: readonly Site[];
  /** The indices of the shared variables that it uses. */
  readonly shared: readonly number[];
  /** What each suspended thread keeps in local arrays, and in other values. */
  readonly arrayBytes: number;
  readonly valueBytes: number;
}
