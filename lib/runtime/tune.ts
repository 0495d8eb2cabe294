// Finds the group size at which a kernel is fastest. It runs on copies of the arrays, so that nothing can change the
// caller's, and each run starts from the same data.
import type { ElementType } from '../core/elements';
import { refuse, show } from '../core/errors';
import { checkOptions } from '../core/options';
import { packedTypeOf } from '../core/packing';
import { type ParameterType, type PointerType, sizeOf } from '../core/parameters';
import { isTypedArray } from '../core/scalars';
import { mostThreadsPerGroup } from '../liboffload/launch-shape';
import type { Arguments } from './argument-types';
import type { Slot } from './arguments';
import { type Compilable, launcherFor } from './compilable';
import type { Device } from './device';
import { DeviceArray } from './device-array';
import { Kernel } from './kernel';
import { deviceForLaunch } from './launch-device';
import type { Dims, Size } from './launch-size';
import type { Launcher } from './launcher';
import type { Queue } from './queue';

/** The launch that `tune` times. */
export interface TuneOptions<Tried extends Dims = Dims> {
  /** The threads of the launch. */
  readonly threads: Dims;
  /** The sizes to try. By default they are the powers of two from 32 threads up to the most that the kernel allows. */
  readonly groupSizes?: readonly Tried[];
  /** Dynamic shared memory for each group. */
  readonly sharedBytes?: number;
  /** The device for a kernel that is not compiled yet. */
  readonly device?: Device;
}

/** What `tune` has found. */
export interface Tuning<Tried extends Dims = Dims> {
  /** The fastest size. */
  readonly groupSize: Tried;
  /** The shortest run of each size, in the order in which they were tried. */
  readonly timings: { readonly groupSize: Tried; readonly milliseconds: number }[];
}

const ROUNDS = 5;
const ROW_THREADS = 32;

type AnyDeviceArray = DeviceArray<ElementType>;

/** Copies of a launch's arrays. */
class StandIns {
  private readonly owned: AnyDeviceArray[] = [];
  private readonly written: { working: AnyDeviceArray; saved: AnyDeviceArray }[] = [];

  constructor(private readonly queue: Queue) {}

  /** An argument with a copy in the place of each array. What is no right argument is left for the launch to refuse. */
  replace(launcher: Launcher, slot: Slot, value: unknown): unknown {
    if ((slot.kind === 'struct' || slot.kind === 'array') && launcher.hasMembers(slot, value)) {
      if (slot.kind === 'array') return slot.members.map((each, index) => this.replace(launcher, each, value[index]));
      return Object.fromEntries(slot.members.map((each) => [each.key, this.replace(launcher, each, value[each.key])]));
    }
    const isMoved = slot.kind === 'pointer' && isTypedArray(value);
    if (!isMoved && !(value instanceof DeviceArray)) return value;
    const array = value as AnyDeviceArray;
    const { direction } = slot.type as PointerType;
    const type = isMoved ? packedTypeOf(value) : array.type;
    const saved = this.allocate(type, array.byteLength);
    // As in offload(), a typed array that is only written starts as zeros.
    if (isMoved && direction === 'output') this.queue.fill(saved.view('u8'), 0);
    else this.queue.copy(saved, array);
    if (direction === 'input') return saved;
    const working = this.allocate(type, array.byteLength);
    this.written.push({ working, saved });
    return working;
  }

  /** Enqueues the copies that undo a run. */
  restore(): void {
    for (const { working, saved } of this.written) this.queue.copy(working, saved);
  }

  dispose(): void {
    for (const array of this.owned) array.dispose();
  }

  private allocate(type: ElementType, byteLength: number): AnyDeviceArray {
    const array = this.queue.device.alloc(type, byteLength / sizeOf(type));
    this.owned.push(array);
    return array;
  }
}

function usualSizes({ kernel, rules }: ReturnType<typeof Kernel.launcherOf>, threads: Dims): Dims[] {
  if (rules.groupSize !== undefined) return [rules.groupSize];
  const most = mostThreadsPerGroup(kernel);
  const counts = [32, 64, 128, 256, 512, 1024].filter((count) => count < most).concat(most);
  const hasRows = Array.isArray(threads) && threads.length > 1;
  return counts.map((count) =>
    hasRows && count >= ROW_THREADS ? [ROW_THREADS, Math.floor(count / ROW_THREADS)] : count,
  );
}

async function timeLaunch(queue: Queue, launch: () => void): Promise<number> {
  const events = [queue.record()];
  try {
    launch();
    events.push(queue.record());
    await queue.done();
    return events[1].millisecondsSince(events[0]);
  } finally {
    for (const event of events) event.dispose();
  }
}

/**
 * Times a kernel at several group sizes, and gives the fastest. The kernel must be right at each of them. It runs on
 * copies of the arrays, which may be typed arrays too, so those end as they began.
 *
 * @example
 * const { groupSize } = await tune(saxpy, [2, x, y], { threads: y.length });
 */
export async function tune<Params extends readonly ParameterType[], const Tried extends Dims = Dims>(
  kernel: Kernel<Params> | Compilable<Params>,
  args: Arguments<Params, true>,
  options: TuneOptions<Tried>,
): Promise<Tuning<Tried>> {
  const names = ['threads', 'groupSizes', 'sharedBytes', 'device'];
  const { groupSizes, device: named, ...size } = checkOptions(options, names, 'tune');
  if (groupSizes !== undefined && !(Array.isArray(groupSizes) && groupSizes.length > 0)) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `groupSizes is ${show(groupSizes)}; give a list, such as [128, 256]`);
  }
  const device = deviceForLaunch(kernel, args, named);
  const launcher: Launcher = launcherFor(kernel, device);
  launcher.checkCount(args);
  const queue = device.createQueue();
  const standIns = new StandIns(queue);
  try {
    const ownArgs = launcher.slots.map((slot, index) => standIns.replace(launcher, slot, args[index]));
    const ownSizes = groupSizes && [...(groupSizes as Dims[])];
    const compiled = (kernel instanceof Kernel ? kernel : await kernel.compile(device)) as Kernel;
    const trials = (ownSizes ?? usualSizes(Kernel.launcherOf(compiled), size.threads as Dims)).map((groupSize) => ({
      groupSize: groupSize as Tried,
      prepared: compiled.prepare(ownArgs, { ...size, groupSize } as Size),
      milliseconds: Infinity,
    }));
    // The sizes take turns, so that a device which is still speeding up favours none.
    for (let round = 0; round < ROUNDS; round++) {
      for (const trial of trials) {
        standIns.restore();
        trial.milliseconds = Math.min(trial.milliseconds, await timeLaunch(queue, () => queue.launch(trial.prepared)));
      }
    }
    const timings = trials.map(({ groupSize, milliseconds }) => ({ groupSize, milliseconds }));
    const fastest = timings.reduce((best, each) => (each.milliseconds < best.milliseconds ? each : best));
    return { groupSize: fastest.groupSize, timings };
  } finally {
    standIns.dispose();
    queue.dispose();
  }
}
