// What the ways of making a copy share.
import { fail } from '../core/errors';
import type { Resource } from '../memory/resource';
import type { Span } from '../memory/spans';
import type { HostWork, Stall, Step } from '../schedule/steps';
import { type DeviceRecord, hostOf, partOf } from './devices';
import { Ring, type Slot } from './ring';

/** One way to make a copy or a fill. */
export interface Route {
  /** The step that makes it on a native queue. */
  step(queue: bigint): Step;
  /** What the step uses besides the caller's memory. */
  readonly uses?: readonly Resource[];
  /** True if it waits for the rectangles' kernel to be compiled, and is slow if it is blocked for. */
  readonly awaitsCompile?: boolean;
}

/** AMD's plugin blocks on a copy of 1 MiB or more, unless one side is that device's own pinned memory. */
export const AMD_MOST_COPY_BYTES = (1 << 20) - 4096;

/** A step must not fill the driver's queue, which would block its caller. */
const MOST_CALLS_IN_STEP = 64;
const CALLS_IN_BATCH = 128;

/** Fails if a span's typed array has lost its buffer. Call it in the same slice that touches the memory. */
export function checkStillAttached({ array }: Span, name: string): void {
  if (array?.byteLength !== 0) return;
  throw fail('OL_ERRC_INVALID_ARGUMENT', `the buffer of ${name} was transferred while work on it was queued`);
}

/** The route that makes `count` calls to the driver, in order. Many go in batches, each when the one before is over. */
export function byDriverCalls(
  device: DeviceRecord,
  count: number,
  call: (queue: bigint, index: number) => void,
): Route {
  const issue = (queue: bigint, first: number): void => {
    for (let index = first; index < Math.min(first + CALLS_IN_BATCH, count); index++) call(queue, index);
  };
  if (count <= MOST_CALLS_IN_STEP) return { step: (queue) => ({ kind: 'device', issue: () => issue(queue, 0) }) };
  function* inBatches(): HostWork {
    for (let first = 0; first < count; first += CALLS_IN_BATCH) {
      yield* partOf(device, Ring).run(1, (slot) => slot.run(device, (queue) => issue(queue, first), []));
    }
  }
  return { step: () => ({ kind: 'host', work: inBatches() }) };
}

/** Has the driver copy between a device's memory and the start of a slot's buffer. `address` is on the given side. */
export function transfer(
  slot: Slot,
  device: DeviceRecord,
  side: 'destination' | 'source',
  address: bigint,
  byteLength: number,
): Generator<Stall, void> {
  const { allocation } = slot.buffer;
  const [inSlot, onDevice] = [
    [allocation.base, hostOf(device).handle],
    [address, device.handle],
  ];
  const sides = side === 'destination' ? [...onDevice, ...inSlot] : [...inSlot, ...onDevice];
  return slot.run(device, (queue) => device.library.call('olMemcpy', queue, ...sides, byteLength), [allocation]);
}
