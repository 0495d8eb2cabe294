// The TypeScript side of driver/abi.h.

export const MANIFEST_SECTION = '.llvm_offload.emulator';
export const IMAGE_MAGIC = 0x4c4c4f45;
export const MAX_GROUP_THREADS = 1024;

/** `SiteKind`, in order. */
// prettier-ignore
export const SITE_KINDS = [
  'start', 'end', 'barrier', 'barrier.popc', 'barrier.and', 'barrier.or',
  'warp.sync', 'shfl.idx', 'shfl.up', 'shfl.down', 'shfl.bfly', 'vote.all', 'vote.any', 'vote.uni', 'vote.ballot',
  'match.any', 'match.all',
  'redux.add', 'redux.min', 'redux.max', 'redux.umin', 'redux.umax', 'redux.and', 'redux.or', 'redux.xor',
  'converge', 'yield', 'read', 'write', 'atomic', 'atomic.read', 'trap',
] as const;
export type SiteKind = (typeof SITE_KINDS)[number];

export interface Site {
  readonly kind: SiteKind;
  readonly place: string;
  readonly alignment?: number;
}

export const STATE_END = 1;
export const STATE_MIXED = -1;

/** `Space`, in order. */
export const SPACES = ['global', 'constant', 'shared', 'dynamic shared', 'local'] as const;
export type Space = (typeof SPACES)[number];

/** Byte offsets in `Group`. */
export const GROUP = { size: 0, id: 12, count: 24, dynamicSharedBytes: 36, shared: 40 } as const;

const COLUMN = 4 * MAX_GROUP_THREADS;

/** Byte offsets in `Threads`. */
export const THREADS = {
  state: 0,
  mask: COLUMN,
  value: 2 * COLUMN,
  operand: 3 * COLUMN,
  segment: 4 * COLUMN,
  current: 5 * COLUMN,
} as const;

export interface Variable {
  /** As the IR writes it, with its `@`. */
  readonly name: string;
  readonly space: Space;
  readonly size: number;
  readonly alignment: number;
}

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
}

/** The size of the block that holds a kernel's arguments. */
export function argumentBytesOf(parameters: readonly Parameter[]): number {
  return Math.max(0, ...parameters.map(({ offset, size }) => offset + size));
}

/** A kernel as the driver runs it. */
export interface Kernel extends Entry {
  readonly run: string;
  readonly sites: readonly Site[];
  readonly shared: readonly number[];
  readonly frameBytes: number;
  readonly tracksCurrent: boolean;
}
