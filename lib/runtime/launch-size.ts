// From the size that a caller gives to a launch's shape. This runs for every launch, and allocates nothing.
import { type OffloadError, refuse, show } from '../core/errors';
import { checkSize, isCount } from '../core/numbers';
import type { Shape } from '../liboffload/argument-block';

/** A count, or one for each of up to three axes. */
export type Dims = number | readonly [x: number, y?: number, z?: number];

/**
 * How many threads a launch has. `threads` is rounded up to whole groups, and 0 launches nothing. Without a
 * `groupSize`, a group has 256 threads, or fewer if the kernel allows fewer or the launch has fewer.
 */
export type Size = (
  { threads: Dims; groupSize?: Dims; groups?: never } | { groups: Dims; groupSize: Dims; threads?: never }
) & {
  /** Dynamic shared memory for each group. What `local` parameters ask for comes after it. */
  sharedBytes?: number;
  /** Runs all groups at once, so that `grid.sync()` works. More groups than the device can hold are refused. */
  cooperative?: boolean;
};

/** What a kernel says about the size of its launches. */
export interface SizeRules {
  /** Its own group size, which a launch may not change. */
  readonly groupSize?: Dims | undefined;
  /** True if a small launch must not get a smaller group. */
  readonly needsWholeGroups?: boolean;
  /** False if it is known not to read its position, so that it may be given no size. */
  readonly readsPosition?: boolean;
}

const FORMS = '{ threads, groupSize? } or { groups, groupSize }, with sharedBytes and cooperative if needed';
/** Several such groups fill a compute unit as well as one of 1,024 does, and wait less at barriers and at the end. */
export const USUAL_GROUP_SIZE = 256;
/** A row of a 2-D or 3-D group: one warp, so that its accesses coalesce. */
const ROW_THREADS = 32;
/** NVIDIA's limit. It holds on every device, so that a launch gets the same groups everywhere. */
const MOST_GROUP_DEPTH = 64;

function extent(dims: unknown, axis: number, name: string): number {
  if (isCount(dims)) return axis === 0 ? dims : 1;
  if (Array.isArray(dims) && dims.length <= 3) {
    const value: unknown = dims[axis];
    if (isCount(value)) return value;
    if (value === undefined && axis > 0) return 1;
  }
  throw refuse('OL_ERRC_INVALID_SIZE', `${name} is ${show(dims)}; give a whole number, or [x, y, z] of one to three`);
}

function notASize(size: unknown): OffloadError {
  const code = size === null || size === undefined ? 'OL_ERRC_INVALID_NULL_POINTER' : 'OL_ERRC_INVALID_ARGUMENT';
  return refuse(code, `the launch size is ${show(size)}; give ${FORMS}`);
}

/** Refuses anything but one of the two forms of a size. A kernel with its own group size needs none beside `groups`. */
export function checkSizeForm(size: Size, rules: SizeRules): void {
  if (typeof size !== 'object' || size === null) throw notASize(size);
  const { threads, groups, groupSize = rules.groupSize } = size;
  if (threads === undefined ? groups === undefined || groupSize === undefined : groups !== undefined)
    throw notASize(size);
  for (const key in size) {
    if (key === 'cooperative' && (size.cooperative === undefined || typeof size.cooperative === 'boolean')) continue;
    if (key !== 'threads' && key !== 'groupSize' && key !== 'groups' && key !== 'sharedBytes') throw notASize(size);
  }
}

/** The dynamic shared memory that a size asks for. */
export function sharedBytesIn({ sharedBytes }: Size): number {
  return sharedBytes === undefined ? 0 : checkSize(sharedBytes, 'sharedBytes');
}

/** The shape of one kernel's next launch. */
export class LaunchShape implements Shape {
  dimensions = 1;
  groupsX = 1;
  groupsY = 1;
  groupsZ = 1;
  sizeX = 1;
  sizeY = 1;
  sizeZ = 1;
  sharedBytes = 0;
  cooperative = false;

  constructor(
    private readonly name: string,
    private readonly rules: SizeRules,
    /** The threads of a group that is given no size. */
    private readonly usualThreads: number,
  ) {}

  /** Works out the shape from a size of the right form. Returns false if there are no threads. */
  set({ threads, groups, groupSize = this.rules.groupSize, cooperative = false }: Size, sharedBytes: number): boolean {
    const name = threads === undefined ? 'groups' : 'threads';
    const counts = threads === undefined ? groups : threads;
    const x = extent(counts, 0, name);
    const y = extent(counts, 1, name);
    const z = extent(counts, 2, name);
    this.sharedBytes = sharedBytes;
    this.cooperative = cooperative;
    if (groupSize !== undefined) this.setGroup(groupSize);
    if (threads !== undefined && (x === 0 || y === 0 || z === 0)) return false;
    if (groupSize === undefined) this.pickGroup(x, y, z);
    // A group size of 0 is refused later, by the device's limits.
    this.groupsX = threads === undefined ? x : Math.ceil(x / (this.sizeX || 1));
    this.groupsY = threads === undefined ? y : Math.ceil(y / (this.sizeY || 1));
    this.groupsZ = threads === undefined ? z : Math.ceil(z / (this.sizeZ || 1));
    this.dimensions = z > 1 || this.sizeZ > 1 ? 3 : y > 1 || this.sizeY > 1 ? 2 : 1;
    return true;
  }

  private setGroup(groupSize: unknown): void {
    this.sizeX = extent(groupSize, 0, 'groupSize');
    this.sizeY = extent(groupSize, 1, 'groupSize');
    this.sizeZ = extent(groupSize, 2, 'groupSize');
    const own = this.rules.groupSize;
    if (own === undefined || own === groupSize) return;
    if ([this.sizeX, this.sizeY, this.sizeZ].every((count, axis) => count === extent(own, axis, 'groupSize'))) return;
    throw refuse(
      'OL_ERRC_INVALID_SIZE',
      `${this.name} was declared with a groupSize of ${show(own)}, and the launch names ${show(groupSize)}; leave it out`,
    );
  }

  private pickGroup(x: number, y: number, z: number): void {
    const { usualThreads } = this;
    if (y === 1 && z === 1) {
      this.sizeX = this.rules.needsWholeGroups === true ? usualThreads : Math.min(x, usualThreads);
      this.sizeY = this.sizeZ = 1;
      return;
    }
    if (this.rules.needsWholeGroups === true) [x, y, z] = [Infinity, y > 1 ? Infinity : 1, z > 1 ? Infinity : 1];
    const rows = Math.floor(usualThreads / Math.min(x, ROW_THREADS, usualThreads));
    this.sizeY = Math.min(y, rows);
    this.sizeZ = Math.min(z, Math.floor(rows / this.sizeY), MOST_GROUP_DEPTH);
    this.sizeX = Math.min(x, Math.floor(usualThreads / (this.sizeY * this.sizeZ)));
  }
}
