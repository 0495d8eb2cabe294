// One call that moves a kernel's arrays to the device, launches it, and moves the results back.
import type { Allocation } from './memory/allocations';
import { enqueueCopy } from './liboffload/copies';
import { checkStillAttached } from './liboffload/copy-routes';
import { enqueueFill } from './liboffload/fills';
import { checkKernelOf } from './liboffload/launch-shape';
import { type Span, spanAt } from './memory/spans';
import { refuse, show } from './core/errors';
import type { ParameterType, PointerType, ValueType } from './core/parameters';
import { planRegions, type Range, type Region, type Use } from './core/regions';
import { isTypedArray, scalarOf, type TypedArray } from './core/scalars';
import type { Arguments } from './runtime/argument-types';
import { describePointer, fitsPointer, type Slot } from './runtime/arguments';
import { checkDevice, type Device, deviceOfArray, getDevice } from './runtime/device';
import { checkNotCloned, DeviceArray } from './runtime/device-array';
import { Kernel } from './runtime/kernel';
import type { Size } from './runtime/launch-size';
import type { Launcher } from './runtime/launcher';

/** Something that can be compiled for any device, such as what `kernel()` returns. */
export interface Compilable<Params extends readonly ParameterType[]> {
  /** The kernel, compiled and loaded for a device. */
  compile(device: Device): Promise<Kernel<Params>>;
  /** True if it reads its thread's position, so that running it on one thread is probably a mistake. */
  readonly readsPosition?: boolean;
}

/** The launch size, by default one thread, and the device for a kernel that is not compiled yet. */
export type OffloadOptions = (Size | { sharedBytes?: number; threads?: never; groups?: never }) & { device?: Device };

/** A typed array among the arguments, and how to put its stand-in on the device in its place. */
interface Move extends Use {
  readonly array: TypedArray;
  readonly span: Span;
  readonly replace: (standIn: DeviceArray) => void;
}

const ZERO = new Uint8Array(1);
/** The kernels that have been warned of for running on one thread. */
const warned = new WeakSet<object>();

function holdsPointers(type: ValueType): boolean {
  if (typeof type === 'string' || type.kind === 'opaque') return false;
  if (type.kind === 'struct') return type.fields.some((field) => holdsPointers(field.type));
  return type.kind === 'pointer' || holdsPointers(type.element);
}

/**
 * Gives `put` a copy of an argument to launch with. Each typed array in it is added to `moves`, and is null in the copy
 * until its stand-in on the device replaces it.
 */
function collect(launcher: Launcher, slot: Slot, value: unknown, moves: Move[], put: (value: unknown) => void): void {
  if ((slot.kind === 'struct' || slot.kind === 'array') && launcher.hasMembers(slot, value)) {
    const copy = (slot.kind === 'array' ? [] : Object.create(null)) as Record<string | number, unknown>;
    slot.members.forEach((member, index) => {
      const key = slot.kind === 'array' ? index : member.key;
      collect(launcher, member, value[key], moves, (own) => (copy[key] = own));
    });
    return put(copy);
  }
  if (slot.kind === 'opaque' && slot.elementBytes === 8 && isTypedArray(value)) {
    const takes = 'a DeviceArray or a DataView, since it may or may not be a pointer';
    throw launcher.mismatch(
      slot,
      `${takes} (program.kernel(name, params) can say which, and which way to move it)`,
      value,
    );
  }
  if (slot.kind !== 'pointer' || value === null || value instanceof DeviceArray) return put(value);
  if (!isTypedArray(value) || !fitsPointer(slot, scalarOf(value), value.byteLength)) {
    checkNotCloned(value, `${launcher.kernel.name}: parameter ${slot.path}`);
    throw launcher.mismatch(slot, describePointer(slot, 'a typed array or a DeviceArray'), value);
  }
  const { element, direction } = slot.type as PointerType;
  if (holdsPointers(element)) {
    throw launcher.mismatch(slot, 'a DeviceArray, since elements that hold pointers cannot be moved', value);
  }
  put(null);
  const span = spanAt(value, `${launcher.kernel.name}: parameter ${slot.path}`);
  if (span.byteLength === 0) return;
  const start = Number(span.address);
  const alignment = Math.max(slot.elementAlignment, value.BYTES_PER_ELEMENT);
  moves.push({ array: value, span, start, end: start + span.byteLength, direction, alignment, replace: put });
}

function hostSpan({ members }: Region<Move>, { start, end }: Range): Span {
  // Members overlap, so any one's buffer holds them all.
  const { allocation, array } = members[0].span;
  return { address: BigInt(start), byteLength: end - start, allocation, array };
}

function deviceSpan({ origin }: Region, allocation: Allocation, { start, end }: Range): Span {
  return { address: allocation.base + BigInt(start - origin), byteLength: end - start, allocation, array: null };
}

async function run(kernel: Kernel, args: unknown, size: Size): Promise<void> {
  const launcher: Launcher = Kernel.launcherOf(kernel);
  launcher.checkCount(args);
  const moves: Move[] = [];
  const deviceArgs: unknown[] = [];
  launcher.slots.forEach((slot, index) =>
    collect(launcher, slot, args[index], moves, (own) => (deviceArgs[index] = own)),
  );
  launcher.check(deviceArgs, size);

  const regions = planRegions(moves);
  const { scratch } = kernel.device;
  const queue = scratch.takeQueue();
  const blocks: Allocation[] = [];
  // An argument may be the .data of an array that is disposed before the results are fetched.
  for (const { span } of moves) span.allocation?.hold();
  try {
    for (const region of regions) {
      const block = scratch.takeBlock(region.end - region.origin);
      blocks.push(block);
      for (const move of region.members) {
        const { address } = deviceSpan(region, block, move);
        move.replace(new DeviceArray(scalarOf(move.array), move.array.length, block, address, block));
      }
    }
    regions.forEach((region, index) => {
      const onDevice = (range: Range): Span => deviceSpan(region, blocks[index], range);
      for (const range of region.uploads) enqueueCopy(queue, onDevice(range), hostSpan(region, range));
      for (const range of region.zeroed) enqueueFill(queue, onDevice(range), ZERO);
    });
    launcher.launch(queue, deviceArgs, size);
    // Nothing is fetched until the kernel is known to have succeeded, so that a failure leaves the arrays as they were.
    await queue.done();
    for (const { span, direction } of moves) if (direction !== 'input') checkStillAttached(span, 'an argument');
    regions.forEach((region, index) => {
      for (const range of region.downloads) {
        enqueueCopy(queue, hostSpan(region, range), deviceSpan(region, blocks[index], range));
      }
    });
    await queue.done();
  } catch (error) {
    await queue.done().catch(() => {});
    throw error;
  } finally {
    blocks.forEach((block) => scratch.returnBlock(block));
    scratch.returnQueue(queue);
    for (const { span } of moves) span.allocation?.unhold();
  }
}

/** The device of the first device array among the arguments, at any depth. */
function deviceIn(value: unknown, depth = 0): Device | undefined {
  if (value instanceof DeviceArray) return deviceOfArray(value as DeviceArray);
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || depth > 4) return undefined;
  return Object.values(value).reduce<Device | undefined>(
    (found, each) => found ?? deviceIn(each, depth + 1),
    undefined,
  );
}

/**
 * Runs a kernel on typed arrays: what it reads is sent to the device, and what it writes is fetched when it has
 * succeeded. Device arrays stay where they are, and an `output` among them is not zeroed. Leave the typed arrays alone until the promise settles.
 *
 * @example
 * await offload(saxpy, [x.length, 2, x, y], { threads: x.length });
 */
export async function offload<Params extends readonly ParameterType[]>(
  kernel: Kernel<Params> | Compilable<Params>,
  args: Arguments<Params, true>,
  options: OffloadOptions = {},
): Promise<void> {
  if (typeof options !== 'object' || options === null) {
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `the launch size is ${show(options)}; give an object such as { threads: 100 }`,
    );
  }
  const { device, ...given } = options;
  if (device !== undefined) checkDevice(device);
  // A count that is given but undefined is refused: it is far more often a slip than a wish for one thread.
  const hasCount = (['threads', 'groups', 'groupSize'] as const).some((key) => key in given);
  const size = (hasCount ? given : { ...given, groups: 1, groupSize: 1 }) as Size;
  if (kernel instanceof Kernel || typeof kernel?.compile !== 'function') {
    if (device !== undefined) checkKernelOf(device.record, Kernel.launcherOf(kernel).kernel);
    return run(kernel as Kernel, args, size);
  }
  // The caller may reuse its list while the kernel compiles.
  const ownArgs: unknown = Array.isArray(args) ? [...(args as unknown[])] : args;
  const compiled = await kernel.compile(device ?? deviceIn(args) ?? getDevice());
  if (!hasCount && kernel.readsPosition === true && !warned.has(kernel)) {
    warned.add(kernel);
    process.emitWarning(
      `offload() got no size, so ${compiled.name} runs on one thread, though it reads its thread's position; ` +
        'give { threads: count }, or { threads: 1 } if one is meant',
      { code: 'LLVM_OFFLOAD_NO_SIZE' },
    );
  }
  return run(compiled, ownArgs, size);
}
