// From the size that a caller gives to a launch's shape. This runs for every launch, and allocates nothing.
import { OffloadError, refuse, show } from '../core/errors';
import { checkSize, isCount } from '../core/numbers';
import type { Shape } from '../liboffload/argument-block';
import { mostThreadsPerGroup, occupancyGroupSize } from '../liboffload/launch-shape';
import type { SymbolRecord } from '../liboffload/programs';

/** A count, or one for each of up to three axes. */
export type Dims = number | readonly [x: number, y?: number, z?: number];

/**
 * How many threads a launch has. `threads` is rounded up to whole groups, and 0 launches nothing. Without a
 * `groupSize`, the package picks one that suits the kernel and is no larger than `threads`.
 */
export type Size = (
  { threads: Dims; groupSize?: Dims; groups?: never } | { groups: Dims; groupSize: Dims; threads?: never }
) & {
  /** Dynamic shared memory for each group. What `local` parameters ask for comes after it. */
  sharedBytes?: number;
};

const FORMS = '{ threads, groupSize? } or { groups, groupSize }, with sharedBytes if needed';
/** Several such groups fill a compute unit as well as one of 1,024 does, and wait less at barriers and at the end. */
const USUAL_GROUP_SIZE = 256;
/** With more shared memory than this for each group, too few groups of the usual size fit in a compute unit. */
const USUAL_SHARED_BYTES = 8 << 10;
/** A row of a 2-D or 3-D group: one warp, so that its accesses coalesce. */
const ROW_THREADS = 32;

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

/** Refuses anything but one of the two forms of a size. */
export function checkSizeForm(size: Size): void {
  if (typeof size !== 'object' || size === null) throw notASize(size);
  const { threads, groups, groupSize } = size;
  if (threads === undefined ? groups === undefined || groupSize === undefined : groups !== undefined)
    throw notASize(size);
  for (const key in size) {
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
  /** The driver's best group size, and the shared memory that it was asked about. */
  private occupancy = 0;
  private occupancySharedBytes = -1;

  constructor(private readonly kernel: SymbolRecord) {}

  /** Works out the shape from the fields of a size. Returns false if there are no threads. */
  set(threads: unknown, groups: unknown, groupSize: unknown, sharedBytes: number): boolean {
    const name = threads === undefined ? 'groups' : 'threads';
    const counts = threads === undefined ? groups : threads;
    const x = extent(counts, 0, name);
    const y = extent(counts, 1, name);
    const z = extent(counts, 2, name);
    this.sharedBytes = sharedBytes;
    if (groupSize !== undefined) {
      this.sizeX = extent(groupSize, 0, 'groupSize');
      this.sizeY = extent(groupSize, 1, 'groupSize');
      this.sizeZ = extent(groupSize, 2, 'groupSize');
    }
    if (threads !== undefined && (x === 0 || y === 0 || z === 0)) return false;
    if (groupSize === undefined) this.pickGroup(x, y, z);
    // A group size of 0 is refused later, by the device's limits.
    this.groupsX = threads === undefined ? x : Math.ceil(x / (this.sizeX || 1));
    this.groupsY = threads === undefined ? y : Math.ceil(y / (this.sizeY || 1));
    this.groupsZ = threads === undefined ? z : Math.ceil(z / (this.sizeZ || 1));
    this.dimensions = z > 1 || this.sizeZ > 1 ? 3 : y > 1 || this.sizeY > 1 ? 2 : 1;
    return true;
  }

  private pickGroup(x: number, y: number, z: number): void {
    if (this.occupancySharedBytes !== this.sharedBytes) {
      this.occupancy = occupancyOf(this.kernel, this.sharedBytes);
      this.occupancySharedBytes = this.sharedBytes;
    }
    // A launch that fits one group stays in one, where its threads can meet at barriers.
    const best =
      x * y * z <= this.occupancy ? this.occupancy : bestGroupSize(this.kernel, this.sharedBytes, this.occupancy);
    const most = this.kernel.program.device.limits.groupSize;
    const rows = Math.floor(best / Math.min(x, ROW_THREADS, best));
    this.sizeY = Math.min(y, rows, most.y);
    this.sizeZ = Math.min(z, Math.floor(rows / this.sizeY), most.z);
    this.sizeX = Math.min(x, Math.floor(best / (this.sizeY * this.sizeZ)), most.x);
  }
}

/** The driver's best group size, or the usual one where the backend cannot calculate occupancy. */
function occupancyOf(kernel: SymbolRecord, sharedBytes: number): number {
  let best = USUAL_GROUP_SIZE;
  try {
    best = occupancyGroupSize(kernel, sharedBytes) || best;
  } catch (error) {
    if (!(error instanceof OffloadError) || error.origin === 'validation') throw error;
  }
  return Math.min(best, mostThreadsPerGroup(kernel));
}

/** The group size for a large launch. The driver's answer is the largest that fills the device, which is seldom best. */
export function bestGroupSize(
  kernel: SymbolRecord,
  sharedBytes: number,
  occupancy = occupancyOf(kernel, sharedBytes),
): number {
  const allSharedBytes = sharedBytes + (kernel.signature?.staticSharedBytes ?? 0);
  return allSharedBytes > USUAL_SHARED_BYTES ? occupancy : Math.min(occupancy, USUAL_GROUP_SIZE);
}
