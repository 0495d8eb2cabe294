// The memory that a launch is described in, and the call that hands it to the driver. The memory is laid out once, so
// that a launch only stores numbers. Letting koffi marshal structs would cost many times the call itself.
import { addon } from '../../bindings/addon';
import { declareViews } from '../../bindings/emulator';
import { encodeLaunchCall } from '../../bindings/launch';
import { offsetsOf } from '../../bindings/liboffload';
import { addressOf } from '../../bindings/native';
import { alignUp } from '../core/parameters';
import { settings } from '../core/settings';
import type { DeviceRecord } from './devices';

/** The size of a launch, in whole numbers. It is flat, so that one object can serve all of a kernel's launches. */
export interface Shape {
  dimensions: number;
  groupsX: number;
  groupsY: number;
  groupsZ: number;
  sizeX: number;
  sizeY: number;
  sizeZ: number;
  sharedBytes: number;
  /** True if all groups must run at once. */
  cooperative?: boolean;
}

/** Where one argument lies among the others, in bytes. */
export interface Extent {
  readonly offset: number;
  readonly size: number;
}

const {
  Dimensions,
  NumGroups,
  GroupSize,
  DynSharedMemory,
  end: SHAPE_BYTES,
} = offsetsOf('ol_kernel_launch_size_args_t');
const VALUES = alignUp(SHAPE_BYTES, 16);

/** A shape as an `ol_kernel_launch_size_args_t`. The upper halves of its two `size_t`s stay zero. */
export function encodeShape(
  shape: Shape,
  words: Uint32Array = new Uint32Array(SHAPE_BYTES / 4),
  sharedBytes = shape.sharedBytes,
): Uint32Array {
  words[Dimensions >> 2] = shape.dimensions;
  words[NumGroups >> 2] = shape.groupsX;
  words[(NumGroups >> 2) + 1] = shape.groupsY;
  words[(NumGroups >> 2) + 2] = shape.groupsZ;
  words[GroupSize >> 2] = shape.sizeX;
  words[(GroupSize >> 2) + 1] = shape.sizeY;
  words[(GroupSize >> 2) + 2] = shape.sizeZ;
  words[DynSharedMemory >> 2] = sharedBytes;
  return words;
}

/** A launch's shape, its values in C's layout, and for the releases that want them a pointer to each value and its size. */
export class ArgumentBlock {
  /** The values, each at its extent. */
  readonly values: DataView;
  readonly valueBytes: Uint8Array;
  /** Where `encodeShape` stores the shape. */
  readonly shapeWords: Uint32Array;
  /** For the emulator's checker, the address and byte length of each argument that is an array. Null without it. */
  readonly viewBounds: BigUint64Array | null;
  /** Where the list of a pointer to each value lies. */
  readonly pointersAddress: number;
  /** All that changes from launch to launch. */
  private readonly contents: Uint8Array;
  /** Where saved contents are put back, so that this block keeps the latest launch's. */
  private spare: ArgumentBlock | null = null;
  /** koffi reads a number faster than a bigint, and any address in a process fits one. */
  private readonly launchKernel = addon().launch;
  /** Where all of the above lies, for the addon. */
  private readonly call: BigUint64Array;
  private readonly callAddress: number;

  constructor(
    private readonly device: DeviceRecord,
    readonly extents: readonly Extent[],
  ) {
    const count = extents.length;
    const checksViews = device.emulated && settings.check;
    const valuesLength = Math.max(0, ...extents.map(({ offset, size }) => offset + size));
    const bounds = alignUp(VALUES + valuesLength, 8);
    const pointers = bounds + (checksViews ? 16 * count : 0);
    const buffer = new ArrayBuffer(pointers + 16 * count);
    this.values = new DataView(buffer, VALUES, valuesLength);
    this.valueBytes = new Uint8Array(buffer, VALUES, valuesLength);
    this.shapeWords = new Uint32Array(buffer, 0, SHAPE_BYTES / 4);
    this.viewBounds = checksViews ? new BigUint64Array(buffer, bounds, 2 * count) : null;
    this.contents = new Uint8Array(buffer, 0, pointers);

    const base = Number(addressOf(this.contents));
    const table = [...extents.map(({ offset }) => base + VALUES + offset), ...extents.map(({ size }) => size)];
    new BigUint64Array(buffer, pointers).set(table.map(BigInt));
    const [values, list, sizes] =
      count === 0 ? [0, 0, 0] : [base + VALUES, base + pointers, base + pointers + 8 * count];
    const places = { device: device.handle, shape: base, values, valuesLength, count, pointers: list, sizes };
    this.pointersAddress = list;
    this.call = encodeLaunchCall(places, device.context);
    this.callAddress = Number(addressOf(this.call));
  }

  /** Hands the launch to the driver, which copies the values before this returns. Throws what the driver refuses. */
  launch(queue: number, kernel: number, properties: Uint8Array | null): void {
    this.tellChecker();
    const result = this.launchKernel(this.callAddress, queue, kernel, properties ? Number(addressOf(properties)) : 0);
    if (result !== null) throw this.device.loss.explain(this.device.library.errorOf(result, 'olLaunchKernel'));
  }

  /** Gives the emulator's checker, if it is on, the bounds of the arrays in the next launch. */
  tellChecker(): void {
    if (this.viewBounds !== null) declareViews(this.viewBounds);
  }

  /** Copies the contents. The function that it returns gives a block with that copy in it, to be launched at once. */
  save(): () => ArgumentBlock {
    const saved = this.contents.slice();
    return () => {
      this.spare ??= new ArgumentBlock(this.device, this.extents);
      this.spare.contents.set(saved);
      return this.spare;
    };
  }
}
