// One call that moves a kernel's arrays to the device, launches it, and moves the results back.
import { refuse, show } from './core/errors';
import type { ParameterType, PointerType, ValueType } from './core/parameters';
import { planRegions, type Range, type Region, type Use } from './core/regions';
import { isTypedArray, scalarOf, type TypedArray } from './core/scalars';
import { enqueueCopy } from './liboffload/copies';
import { enqueueFill } from './liboffload/fills';
import type { Allocation } from './memory/allocations';
import { type Span, spanAt } from './memory/spans';
import type { Arguments } from './runtime/argument-types';
import { describePointer, fitsPointer, type Slot } from './runtime/arguments';
import { type Compilable, isCompilable, launcherFor } from './runtime/compilable';
import type { Device } from './runtime/device';
import { checkNotCloned, clampingLike, DeviceArray, heldTypeOf } from './runtime/device-array';
import type { Kernel } from './runtime/kernel';
import { deviceForLaunch } from './runtime/launch-device';
import type { Size } from './runtime/launch-size';
import type { Launcher } from './runtime/launcher';
import { Queue } from './runtime/queue';
import { withWorkspace } from './runtime/workspace';

export type { Compilable };

/** The launch size, and the device for a kernel that is not compiled yet. Only a kernel for one thread needs no size. */
export type OffloadOptions = (Size | { sharedBytes?: number; threads?: never; groups?: never }) & { device?: Device };

/** A typed array among the arguments, and how to put its stand-in on the device in its place. */
interface Move extends Use {
  readonly array: TypedArray;
  readonly span: Span;
  readonly replace: (standIn: DeviceArray) => void;
}

const ZERO = new Uint8Array(1);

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
  if (!isTypedArray(value) || !fitsPointer(slot, heldTypeOf(value), value.byteLength)) {
    checkNotCloned(value, `${launcher.name}: parameter ${slot.path}`);
    throw launcher.mismatch(slot, describePointer(slot, 'a typed array or a DeviceArray'), value);
  }
  const { element, direction } = slot.type as PointerType;
  if (holdsPointers(element)) {
    throw launcher.mismatch(slot, 'a DeviceArray, since elements that hold pointers cannot be moved', value);
  }
  put(null);
  const span = spanAt(value, `${launcher.name}: parameter ${slot.path}`);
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

function run(device: Device, launcher: Launcher, args: unknown, options: object): Promise<void> {
  launcher.checkCount(args);
  const moves: Move[] = [];
  const deviceArgs: unknown[] = [];
  launcher.slots.forEach((slot, index) =>
    collect(launcher, slot, args[index], moves, (own) => (deviceArgs[index] = own)),
  );
  const size = sizeIn(options, launcher);
  launcher.check(deviceArgs, size);

  return withWorkspace(device, undefined, (workspace) => {
    const queue = Queue.recordOf(workspace.queue);
    const regions = planRegions(moves).map((region) => ({
      region,
      block: workspace.block(region.end - region.origin),
    }));
    for (const { region, block } of regions) {
      for (const move of region.members) {
        const { address } = deviceSpan(region, block, move);
        const standIn = new DeviceArray(scalarOf(move.array), move.array.length, block, address, block);
        move.replace(clampingLike(move.array, standIn));
      }
      for (const range of region.uploads) enqueueCopy(queue, deviceSpan(region, block, range), hostSpan(region, range));
      for (const range of region.zeroed) enqueueFill(queue, deviceSpan(region, block, range), ZERO);
    }
    launcher.launch(queue, deviceArgs, size);
    for (const { region, block } of regions) {
      for (const range of region.downloads)
        enqueueCopy(queue, hostSpan(region, range), deviceSpan(region, block, range));
    }
  });
}

/** The size that options name. A kernel that is given none runs on one thread, unless it reads its position. */
function sizeIn(given: object, { name, rules }: Launcher): Size {
  // A count that is given but undefined is refused: it is far more often a slip than a wish for one thread.
  if (['threads', 'groups', 'groupSize'].some((key) => key in given)) return given as Size;
  if (rules.readsPosition === false) return { ...given, groups: 1, groupSize: rules.groupSize ?? 1 };
  const reads = rules.readsPosition === true ? 'reads' : 'comes from an image that does not tell whether it reads';
  throw refuse(
    'OL_ERRC_INVALID_SIZE',
    `offload() got no size, and ${name} ${reads} its thread's position; give { threads: count }, or { threads: 1 } if one is meant`,
  );
}

/**
 * Runs a kernel on typed arrays: what it reads is sent to the device, and what it writes is fetched when it has
 * succeeded. Device arrays stay where they are, and an `output` among them is not zeroed. The call takes its place in
 * the order of work, and reads its arguments, before it returns.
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
  const onDevice = deviceForLaunch(kernel, args, device);
  // Without its parameters nothing tells which arguments are read, or how.
  const known = isCompilable(kernel) && kernel.params === undefined ? await kernel.compile(onDevice) : kernel;
  await run(onDevice, launcherFor(known, onDevice), args, given);
}
