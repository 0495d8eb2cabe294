// From a kernel's arguments and size, as callers give them, to a launch.
import { refuse } from '../core/errors';
import { alignUp, type PointerType, sizeOf } from '../core/parameters';
import { storeScalar } from '../core/scalar-values';
import { isTypedArray } from '../core/scalars';
import { ArgumentBlock } from '../liboffload/argument-block';
import type { DeviceRecord } from '../liboffload/devices';
import { invalid } from '../liboffload/handle-kinds';
import { checkArraysLive, findPointerProblem, Launch, launchLabel } from '../liboffload/launch';
import { checkKernelOf, mostThreadsPerGroup } from '../liboffload/launch-shape';
import type { SymbolRecord } from '../liboffload/programs';
import type { QueueRecord } from '../liboffload/queues';
import type { Use } from '../schedule/operation';
import { ArgumentWriter, describePointer, fitsPointer, type KernelParameter, type Slot } from './arguments';
import { type ArrayRecord, checkNotCloned, DeviceArray } from './device-array';
import { checkSizeForm, LaunchShape, sharedBytesIn, type Size, type SizeRules, USUAL_GROUP_SIZE } from './launch-size';

/** What a launcher knows of its kernel. */
export interface KernelDescription {
  readonly name: string;
  readonly parameters: readonly KernelParameter[];
  /** True if the parameters' types come from a `params` list. */
  readonly declared: boolean;
  readonly rules: SizeRules;
}

/** The threads in a group of a large launch that is given no group size. */
export function usualGroupSize(kernel: SymbolRecord): number {
  return Math.min(USUAL_GROUP_SIZE, mostThreadsPerGroup(kernel));
}

/** Packs one kernel's launches on one device, each over the one before. */
export abstract class Launcher extends ArgumentWriter {
  readonly rules: SizeRules;
  /** If this is set, the device arrays among the arguments are added to it. */
  kept: unknown[] | null = null;
  protected readonly block: ArgumentBlock;
  protected readonly shape: LaunchShape;
  /** The uses of the arrays among the latest arguments. Only the first `useCount` count. */
  private readonly uses: Use[] = [];
  private useCount = 0;
  private taken: readonly Use[] = [];
  private sharedBytes = 0;
  private packings = 0;

  constructor(
    readonly device: DeviceRecord,
    { name, parameters, declared, rules }: KernelDescription,
    usualThreads: number,
  ) {
    const extents = parameters.map(({ offset, type }) => ({ offset, size: sizeOf(type) }));
    const block = new ArgumentBlock(device, extents);
    super(name, parameters, block.values, declared);
    this.block = block;
    this.rules = rules;
    this.shape = new LaunchShape(name, rules, usualThreads);
  }

  /** Checks and packs a launch, and adds it to a queue. */
  abstract launch(queue: QueueRecord, args: unknown, size: Size): void;

  /** Packs a launch, and refuses whatever `launch` would. */
  abstract check(args: unknown, size: Size): void;

  /** Stores the arguments and works out the shape. Returns false if there are no threads. */
  protected pack(args: unknown, size: Size): boolean {
    const packing = (this.packings = (this.packings + 1) & 0xffffff);
    checkSizeForm(size, this.rules);
    this.sharedBytes = sharedBytesIn(size);
    this.useCount = 0;
    this.write(args);
    const hasThreads = this.shape.set(size, this.sharedBytes);
    if (this.packings === packing) return hasThreads;
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `${this.name}: a getter among its arguments launched the same kernel`);
  }

  /** The uses of the packed arrays, and then `last` if that is given. An equal list is not made again. */
  protected takeUses(last: Use | null): readonly Use[] {
    const { uses, taken } = this;
    if (last !== null) uses[this.useCount++] = last;
    let isEqual = taken.length === this.useCount;
    for (let index = 0; isEqual && index < taken.length; index++) isEqual = uses[index] === taken[index];
    return isEqual ? taken : (this.taken = uses.slice(0, this.useCount));
  }

  protected storePointer(slot: Slot, value: unknown): void {
    const array = DeviceArray.recordOf(value);
    if (array === undefined || !fitsPointer(slot, array.type, array.byteLength)) return this.storeNull(slot, value);
    this.storeAddress(slot, value, array, slot.elementAlignment);
    if (slot.counted) storeScalar(this.values, slot.offset + 8, 'i64', array.byteLength / slot.elementBytes);
    if (array.clamps && (slot.type as PointerType).clamps) this.values.setUint8(slot.offset + 15, 0x80);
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

  private storeNull(slot: Slot, value: unknown): void {
    if (value !== null) {
      checkNotCloned(value, `${this.name}: parameter ${slot.path}`);
      const hint = isTypedArray(value) ? ' (device.from() makes one, and offload() moves typed arrays itself)' : '';
      throw this.mismatch(slot, describePointer(slot, 'a DeviceArray') + hint, value);
    }
    this.block.valueBytes.fill(0, slot.offset, slot.offset + (slot.counted ? 16 : 8));
    this.tellChecker(slot, null);
  }

  private storeAddress(slot: Slot, value: unknown, array: ArrayRecord, alignment: number): void {
    const problem = findPointerProblem(this.device, array.allocation, array.addressLow, alignment);
    if (problem !== null) throw this.mismatch(slot, problem.takes, value, problem.code);
    this.values.setInt32(slot.offset, array.addressLow, true);
    this.values.setInt32(slot.offset + 4, array.addressHigh, true);
    this.uses[this.useCount++] = slot.isInput ? array.reading : array.writing;
    if (this.block.viewBounds !== null) this.tellChecker(slot, value as DeviceArray);
    this.kept?.push(value);
  }

  /** Gives the emulator's checker, if it is on, the bounds of an array that is a whole argument. */
  private tellChecker(slot: Slot, array: DeviceArray | null): void {
    const { viewBounds } = this.block;
    const index = viewBounds === null ? -1 : this.slots.indexOf(slot);
    if (index >= 0) viewBounds?.set([array?.address ?? 0n, BigInt(array?.byteLength ?? 0)], 2 * index);
  }
}

/** Launches a kernel that is loaded. */
export class LoadedLauncher extends Launcher {
  readonly packed: Launch;

  constructor(
    readonly kernel: SymbolRecord,
    readonly description: KernelDescription,
  ) {
    super(kernel.program.device, description, usualGroupSize(kernel));
    this.packed = new Launch(kernel, this.block);
  }

  launch(queue: QueueRecord, args: unknown, size: Size): void {
    if (queue.device !== this.device) checkKernelOf(queue.device, this.kernel);
    this.fill(args, size);
    // A getter among the arguments may have disposed anything.
    if (queue.released) throw invalid('queue', 'the queue has been disposed');
    this.packed.enqueue(queue);
  }

  check(args: unknown, size: Size): void {
    this.fill(args, size);
    this.packed.checkLive();
  }

  private fill(args: unknown, size: Size): void {
    this.packed.setShape(this.pack(args, size) ? this.shape : null);
    this.packed.uses = this.takeUses(this.kernel.program.launchUse);
  }
}

/** A kernel, and the object that keeps its program from being collected. */
interface Compiled {
  readonly kernel: SymbolRecord;
  readonly owner: object;
}

/** Makes one launch of a kernel that is still to be compiled. The launch takes its arguments and its place at once. */
export class CompilingLauncher extends Launcher {
  constructor(
    device: DeviceRecord,
    description: KernelDescription,
    private readonly compile: () => Promise<Compiled>,
  ) {
    super(device, description, Math.min(USUAL_GROUP_SIZE, device.limits.threadsPerGroup));
  }

  launch(queue: QueueRecord, args: unknown, size: Size): void {
    if (!this.pack(args, size)) return;
    const uses = this.takeUses(null);
    checkArraysLive(this.name, uses);
    if (queue.released) throw invalid('queue', 'the queue has been disposed');
    let compiled: PromiseSettledResult<Compiled>;
    const ready = Promise.allSettled([this.compile()]).then(([result]) => (compiled = result));
    const issue = (): void => {
      if (compiled.status === 'rejected') throw compiled.reason;
      const launch = new Launch(compiled.value.kernel, this.block);
      launch.setShape(this.shape);
      launch.checkLive();
      launch.issue(queue, this.block);
      const { program } = compiled.value.kernel;
      program.hold();
      operation.whenOver(() => program.unhold());
    };
    const operation = queue.submit({ kind: 'device', issue, ready }, uses, () => launchLabel(this.name, this.shape));
  }

  check(args: unknown, size: Size): void {
    this.pack(args, size);
  }
}
