// From a kernel's arguments and size, as callers give them, to a launch. This allocates nothing.
import { type OffloadError, refuse } from '../core/errors';
import { alignUp, sizeOf } from '../core/parameters';
import { storeScalar } from '../core/scalar-values';
import { isTypedArray } from '../core/scalars';
import { ArgumentBlock } from '../liboffload/argument-block';
import { invalid } from '../liboffload/handle-kinds';
import { findPointerProblem, Launch } from '../liboffload/launch';
import { checkKernelOf } from '../liboffload/launch-shape';
import type { SymbolRecord } from '../liboffload/programs';
import type { QueueRecord } from '../liboffload/queues';
import { ArgumentWriter, describePointer, fitsPointer, type KernelParameter, type Slot } from './arguments';
import { type ArrayRecord, checkNotCloned, DeviceArray } from './device-array';
import { checkSizeForm, LaunchShape, sharedBytesIn, type Size } from './launch-size';

/** Packs one kernel's launches, each over the one before. What has not changed since then is not checked again. */
export class Launcher extends ArgumentWriter {
  /** The latest launch. */
  readonly packed: Launch;
  private readonly shape: LaunchShape;
  /** The fields of the size that the shape was made from, if all were numbers. */
  private readonly shapedFrom = { threads: null as unknown, groups: null as unknown, groupSize: null as unknown };
  private sharedBytes = 0;
  private packings = 0;

  /** If there is a list to `keep` them in, the device arrays among the arguments are added to it. */
  constructor(
    readonly kernel: SymbolRecord,
    parameters: readonly KernelParameter[],
    declared: boolean,
    private readonly keep: unknown[] | null = null,
  ) {
    const extents = parameters.map(({ offset, type }) => ({ offset, size: sizeOf(type) }));
    const block = new ArgumentBlock(kernel.program.device, extents);
    super(kernel.name, parameters, block.values, declared);
    this.packed = new Launch(kernel, block);
    this.shape = new LaunchShape(kernel);
  }

  /** Checks and packs a launch, and adds it to a queue. */
  launch(queue: QueueRecord, args: unknown, size: Size): void {
    if (queue.device !== this.kernel.program.device) checkKernelOf(queue.device, this.kernel);
    this.pack(args, size);
    // A getter among the arguments may have disposed anything.
    if (queue.released) throw invalid('queue', 'the queue has been disposed');
    this.packed.enqueue(queue);
  }

  /** Packs a launch, and refuses whatever `launch` would. */
  check(args: unknown, size: Size): void {
    this.pack(args, size);
    this.packed.checkLive();
  }

  protected storePointer(slot: Slot, value: unknown): void {
    const array = DeviceArray.recordOf(value);
    if (array === slot.storedArray && !array.allocation.released) this.packed.addAllocation(array.allocation);
    else this.storeNewPointer(slot, value, array);
  }

  private storeNewPointer(slot: Slot, value: unknown, array: ArrayRecord | undefined): void {
    if (array !== undefined && fitsPointer(slot, array.type, array.byteLength)) {
      this.storeAddress(slot, value, array, slot.elementAlignment);
      if (slot.counted) storeScalar(this.values, slot.offset + 8, 'i64', array.byteLength / slot.elementBytes);
      slot.storedArray = array;
    } else if (value === null) {
      this.packed.block.valueBytes.fill(0, slot.offset, slot.offset + (slot.counted ? 16 : 8));
      this.tellChecker(slot, null);
      slot.storedArray = null;
    } else {
      checkNotCloned(value, `${this.name}: parameter ${slot.path}`);
      const hint = isTypedArray(value) ? ' (device.from() makes one, and offload() moves typed arrays itself)' : '';
      throw this.mismatch(slot, describePointer(slot, 'a DeviceArray') + hint, value);
    }
  }

  protected override storeOpaque(slot: Slot, value: unknown): void {
    const array = DeviceArray.recordOf(value);
    if (array !== undefined && slot.elementBytes === 8) return this.storeAddress(slot, value, array, 1);
    checkNotCloned(value, `${this.name}: parameter ${slot.path}`);
    this.tellChecker(slot, null);
    super.storeOpaque(slot, value);
  }

  protected override storeLocal(slot: Slot, length: unknown): void {
    if (typeof length !== 'number' || length >>> 0 !== length) {
      throw this.mismatch(slot, 'a length in elements, from 0', length);
    }
    const offset = alignUp(this.sharedBytes, slot.elementAlignment);
    this.values.setUint32(slot.offset, offset, true);
    if (slot.counted) this.values.setUint32(slot.offset + 4, length, true);
    this.sharedBytes = offset + length * slot.elementBytes;
  }

  private pack(args: unknown, size: Size): void {
    const packing = (this.packings = (this.packings + 1) & 0xffffff);
    checkSizeForm(size);
    this.sharedBytes = sharedBytesIn(size);
    this.packed.clearAllocations();
    this.write(args);
    const { threads, groups, groupSize } = size;
    const from = this.shapedFrom;
    const isSameSize = threads === from.threads && groups === from.groups && groupSize === from.groupSize;
    if (!isSameSize || this.sharedBytes !== this.shape.sharedBytes) this.reshape(threads, groups, groupSize);
    if (this.packings !== packing) throw this.launchedByGetter();
  }

  private launchedByGetter(): OffloadError {
    return refuse('OL_ERRC_INVALID_ARGUMENT', `${this.name}: a getter among its arguments launched the same kernel`);
  }

  private reshape(threads: unknown, groups: unknown, groupSize: unknown): void {
    const from = this.shapedFrom;
    // No valid size has both of these, so nothing matches until the new shape has passed its checks.
    from.threads = from.groups = -1;
    // The driver is asked about occupancy, which needs the kernel to be there.
    this.packed.checkLive();
    this.packed.setShape(this.shape.set(threads, groups, groupSize, this.sharedBytes) ? this.shape : null);
    // A list may be changed in place, and so cannot be recognised again.
    if (typeof threads === 'object' || typeof groups === 'object' || typeof groupSize === 'object') return;
    from.threads = threads;
    from.groups = groups;
    from.groupSize = groupSize;
  }

  private storeAddress(slot: Slot, value: unknown, array: ArrayRecord, alignment: number): void {
    const problem = findPointerProblem(this.kernel.program.device, array.allocation, array.addressLow, alignment);
    if (problem !== null) throw this.mismatch(slot, problem.takes, value, problem.code);
    this.values.setInt32(slot.offset, array.addressLow, true);
    this.values.setInt32(slot.offset + 4, array.addressHigh, true);
    this.packed.addAllocation(array.allocation);
    this.tellChecker(slot, value as DeviceArray);
    this.keep?.push(value);
  }

  /** Gives the emulator's checker, if it is on, the bounds of an array that is a whole argument. */
  private tellChecker(slot: Slot, array: DeviceArray | null): void {
    const { viewBounds } = this.packed.block;
    const index = viewBounds === null ? -1 : this.slots.indexOf(slot);
    if (index >= 0) viewBounds?.set([array?.address ?? 0n, BigInt(array?.byteLength ?? 0)], 2 * index);
  }
}
