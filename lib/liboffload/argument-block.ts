// The memory that a kernel's launches are described in. It is laid out once, so that a launch only stores numbers.
import { type Liboffload, offsetsOf, type Result } from '../../bindings/liboffload';
import { addressOf } from '../../bindings/native';
import { alignUp } from '../core/parameters';
import type { Shape } from './launch-shape';
import { liboffload } from './library';

/** Where one argument lies among the others. */
export interface Place {
  readonly offset: number;
  readonly size: number;
}

const {
  Dimensions,
  NumGroups,
  GroupSize,
  DynSharedMemory,
  end: SIZE_BYTES,
} = offsetsOf('ol_kernel_launch_size_args_t');
const VALUES = alignUp(SIZE_BYTES, 16);

/** Writes an `ol_kernel_launch_size_args_t`. The upper halves of its two `size_t`s stay zero. */
export function storeShape(words: Uint32Array, shape: Shape): Uint32Array {
  words[Dimensions >> 2] = shape.dimensions;
  words[NumGroups >> 2] = shape.groupsX;
  words[(NumGroups >> 2) + 1] = shape.groupsY;
  words[(NumGroups >> 2) + 2] = shape.groupsZ;
  words[GroupSize >> 2] = shape.sizeX;
  words[(GroupSize >> 2) + 1] = shape.sizeY;
  words[(GroupSize >> 2) + 2] = shape.sizeZ;
  words[DynSharedMemory >> 2] = shape.sharedBytes;
  return words;
}

export function newSizeArgs(): Uint32Array {
  return new Uint32Array(SIZE_BYTES / 4);
}

/** The launch size, the values in C's layout, and for LLVM 23 a pointer to each value and its size. */
export class ArgumentBlock {
  /** The values, at their places. */
  readonly values: DataView;
  readonly valueBytes: Uint8Array;
  /** All that changes from launch to launch. */
  readonly contents: Uint8Array;
  readonly sizeWords: Uint32Array;
  private readonly launchKernel: Liboffload['functions']['olLaunchKernel'];
  private readonly packed: boolean;
  private readonly sizeAddress: bigint;
  private readonly valuesAddress: bigint | null;
  private readonly pointersAddress: bigint | null;
  private readonly sizesAddress: bigint | null;

  constructor(readonly places: readonly Place[]) {
    const { functions, packsArguments } = liboffload();
    const count = places.length;
    const valuesLength = Math.max(0, ...places.map(({ offset, size }) => offset + size));
    const pointers = alignUp(VALUES + valuesLength, 8);
    const buffer = new ArrayBuffer(pointers + 16 * count);
    this.values = new DataView(buffer, VALUES, valuesLength);
    this.valueBytes = new Uint8Array(buffer, VALUES, valuesLength);
    this.contents = new Uint8Array(buffer, 0, pointers);
    this.sizeWords = new Uint32Array(buffer, 0, SIZE_BYTES / 4);
    this.launchKernel = functions.olLaunchKernel;
    this.packed = packsArguments;

    const base = addressOf(this.contents);
    const at = (offset: number): bigint => base + BigInt(offset);
    new BigUint64Array(buffer, pointers).set([
      ...places.map(({ offset }) => at(VALUES + offset)),
      ...places.map(({ size }) => BigInt(size)),
    ]);
    this.sizeAddress = base;
    [this.valuesAddress, this.pointersAddress, this.sizesAddress] =
      count === 0 ? [null, null, null] : [at(VALUES), at(pointers), at(pointers + 8 * count)];
  }

  /** The driver copies the values before this returns. */
  launch(queue: bigint, device: bigint, kernel: bigint, properties: Uint8Array | null): Result {
    const launch = this.launchKernel;
    if (this.packed) return launch(queue, device, kernel, this.valuesAddress, this.valueBytes.length, this.sizeAddress);
    const count = this.places.length;
    return launch(queue, device, kernel, this.sizeAddress, properties, count, this.pointersAddress, this.sizesAddress);
  }
}
