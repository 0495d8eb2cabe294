// Rectangles of many short rows, in a few calls to the driver. Where one kernel can reach both sides, it makes the
// whole copy. Otherwise the rows go end to end through the ring: the host packs or unpacks its side, and the kernel
// the device's.
import { constants } from 'node:buffer';
import { addressOf, bufferAt } from '../../bindings/native';
import type { RectanglePlan } from '../core/rectangles';
import { copyRows, extentOf, isPacked, packingPays, type Side, startOf, withPackedSide } from '../core/rows';
import { settings } from '../core/settings';
import type { Allocation } from '../memory/allocations';
import type { Span } from '../memory/spans';
import type { HostWork, Stall } from '../schedule/steps';
import { checkStillAttached, type Route, transfer } from './copy-routes';
import { type Copy, deviceMemoryOf, SLICE_BYTES } from './blocking-copies';
import { type DeviceRecord, partOf } from './devices';
import { canReach } from './launch';
import { deviceAt } from './memory';
import { Ring, type Slot, SLOT_BYTES } from './ring';
import { MOST_KERNEL_ROWS, type RowKernel, RowKernelLoader } from './row-kernel';

/** A row that is shorter than this costs the host as much all the same, since it misses the cache. */
const LEAST_ROW_COST_BYTES = 64;
/** Very many rows are cut into chunks even if they would fit one, so that the host and the device work at once. */
const OVERLAPPED_CHUNKS = 8;
const LEAST_OVERLAPPED_ROWS = 16_384;

/** Moves some rows between one side of a copy and a slot, where they lie end to end. */
type Mover = (slot: Slot, firstRow: number, rowCount: number) => Generator<Stall | void, void>;

/** Gives a device's kernel, or null if it cannot be had now. */
type KernelOf = (device: DeviceRecord) => RowKernel | null;

const otherSide = (side: Side): Side => (side === 'source' ? 'destination' : 'source');

/** The bytes of host memory from the start of a side's first row to the end of its last. */
function bytesOf(copy: Copy, side: Side): Uint8Array {
  const { address, array } = copy[side];
  const [start, byteLength] = [address + BigInt(startOf(copy.plan, side)), extentOf(copy.plan, side)];
  if (array === null) return new Uint8Array(bufferAt(start, byteLength));
  return new Uint8Array(array.buffer, array.byteOffset + Number(start - addressOf(array)), byteLength);
}

/** The plan for what `bytesOf` gives. */
const fromZero = (plan: RectanglePlan): RectanglePlan => ({ ...plan, destinationStart: 0, sourceStart: 0 });

/** Copies rows on the host, a slice at a time. `bytes` gives both sides, and `plan` counts from their starts. */
function* copyRowsInSlices(
  copy: Copy,
  bytes: Record<Side, Uint8Array>,
  plan: RectanglePlan,
  firstRow: number,
  rowCount: number,
): Generator<void, void> {
  const rowsInSlice = Math.ceil(SLICE_BYTES / Math.max(plan.rowBytes, LEAST_ROW_COST_BYTES));
  for (let done = 0; done < rowCount; done += rowsInSlice) {
    if (done > 0) yield;
    checkStillAttached(copy.destination, 'the destination');
    checkStillAttached(copy.source, 'the source');
    copyRows(bytes.destination, bytes.source, plan, firstRow + done, Math.min(rowsInSlice, rowCount - done));
  }
}

function hostMover(copy: Copy, side: Side): Mover {
  const own = bytesOf(copy, side);
  const plan = fromZero(copy.plan);
  return ({ buffer: { bytes: packed } }, firstRow, rowCount) => {
    const bytes = side === 'source' ? { destination: packed, source: own } : { destination: own, source: packed };
    return copyRowsInSlices(copy, bytes, withPackedSide(plan, otherSide(side), firstRow), firstRow, rowCount);
  };
}

/** Null if that side needs the kernel, and the device has none. */
function deviceMover(copy: Copy, side: Side, device: DeviceRecord, kernelOf: KernelOf): Mover | null {
  const { plan, [side]: span } = copy;
  if (isPacked(plan, side)) {
    const addressOfRow = (row: number): bigint => span.address + BigInt(startOf(plan, side) + row * plan.rowBytes);
    return (slot, firstRow, rowCount) => transfer(slot, device, side, addressOfRow(firstRow), rowCount * plan.rowBytes);
  }
  const kernel = kernelOf(device);
  if (kernel === null) return null;
  return (slot, firstRow, rowCount) => {
    const { allocation } = slot.buffer;
    const [destination, source] = side === 'source' ? [allocation.base, span.address] : [span.address, allocation.base];
    const packed = withPackedSide(plan, otherSide(side), firstRow);
    const issue = (queue: bigint): void => kernel.launch(queue, destination, source, packed, firstRow, rowCount);
    return slot.run(device, issue, [allocation, kernel.program]);
  };
}

function byOneKernel(device: DeviceRecord, { destination, source, plan }: Copy, kernelOf: KernelOf): Route | null {
  const reaches = ({ allocation }: Span): boolean => allocation !== null && canReach(device, allocation);
  const kernel = !device.isHost && reaches(destination) && reaches(source) ? kernelOf(device) : null;
  if (kernel === null) return null;
  const issue = (queue: bigint): void =>
    kernel.launch(queue, destination.address, source.address, plan, 0, plan.rowCount);
  return { step: (queue) => ({ kind: 'device', issue: () => issue(queue) }), uses: [kernel.program] };
}

function byHost(copy: Copy): Route {
  const bytes = { destination: bytesOf(copy, 'destination'), source: bytesOf(copy, 'source') };
  const plan = fromZero(copy.plan);
  return { step: () => ({ kind: 'host', work: copyRowsInSlices(copy, bytes, plan, 0, plan.rowCount) }) };
}

/** `to` and `from` are the devices of the two sides, and null for the host's memory. At least one is a device. */
function throughRing(copy: Copy, to: DeviceRecord | null, from: DeviceRecord | null, kernelOf: KernelOf): Route | null {
  const device = (from ?? to) as DeviceRecord;
  // Only the devices of one platform can reach each other's pinned memory.
  if (device.host === null || (to !== null && to.platform !== device.platform)) return null;
  const gather = from === null ? hostMover(copy, 'source') : deviceMover(copy, 'source', from, kernelOf);
  const scatter = to === null ? hostMover(copy, 'destination') : deviceMover(copy, 'destination', to, kernelOf);
  const ring = partOf(device, Ring);
  if (gather === null || scatter === null || !ring.reserve()) return null;
  const { rowBytes, rowCount } = copy.plan;
  const rowsToOverlap = Math.max(Math.ceil(rowCount / OVERLAPPED_CHUNKS), LEAST_OVERLAPPED_ROWS);
  const rowsInChunk = Math.min(Math.floor(SLOT_BYTES / rowBytes), rowsToOverlap);
  const chunk = function* (slot: Slot, index: number): Generator<Stall | void, void> {
    const firstRow = index * rowsInChunk;
    for (const move of [gather, scatter]) yield* move(slot, firstRow, Math.min(rowsInChunk, rowCount - firstRow));
  };
  return { step: () => ({ kind: 'host', work: ring.run(Math.ceil(rowCount / rowsInChunk), chunk) }) };
}

function chooseRoute(device: DeviceRecord, copy: Copy, kernelOf: KernelOf): Route | null {
  const { plan } = copy;
  if (!packingPays(plan) || plan.rowCount > MOST_KERNEL_ROWS) return null;
  // The emulator's checker would report the kernel for reading unwritten memory, which a copy may do.
  if (device.emulated && settings.check) return null;
  const sides = ['destination', 'source'] as const;
  const memories = sides.map((side) => deviceMemoryOf(copy[side]));
  // Undefined stands for a device that only OpenMP sees.
  const [to, from] = memories.map((memory) => memory && (deviceAt(memory.location) ?? undefined));
  if (to === undefined || from === undefined) return null;
  const direct = (to ?? from) && byOneKernel(device, copy, kernelOf);
  if (direct !== null) return direct;
  if (sides.some((side, index) => !memories[index] && extentOf(plan, side) > constants.MAX_LENGTH)) return null;
  return to === null && from === null ? byHost(copy) : throughRing(copy, to, from, kernelOf);
}

/** Makes a copy by a route from within other host work, on a queue of the ring's if the route needs one. */
function* follow(device: DeviceRecord, route: Route): Generator<Stall | void, void> {
  const issue = (queue: bigint): void => (route.step(queue) as { issue(): void }).issue();
  const step = route.step(0n);
  if (step.kind === 'host') yield* { [Symbol.iterator]: (): HostWork => step.work };
  else yield* partOf(device, Ring).run(1, (slot) => slot.run(device, issue, route.uses ?? []));
}

/**
 * The packed way to make a copy on a queue of `device`, or null if going row by row is faster, or the only way.
 * If the kernel is still being compiled, the copy waits for it. A blocking wait would stop the compile, so then it goes
 * by `rowByRow`, as it does if the compile fails.
 */
export function packedRoute(device: DeviceRecord, copy: Copy, rowByRow: () => Route): Route | null {
  const loaders = new Set<RowKernelLoader>();
  const kernelOf: KernelOf = (each) => {
    const loader = partOf(each, RowKernelLoader);
    loaders.add(loader);
    return loader.get();
  };
  const isCompiling = (): boolean => [...loaders].some((loader) => loader.isCompiling);
  const route = chooseRoute(device, copy, kernelOf);
  if (route !== null || !isCompiling()) return route;
  // The copy itself must not allocate, and the route that it will take may need the buffers.
  const memory = (deviceMemoryOf(copy.source) ?? deviceMemoryOf(copy.destination)) as Allocation;
  if (!partOf(deviceAt(memory.location) as DeviceRecord, Ring).reserve()) return null;
  function* afterCompile(): Generator<Stall | void, void> {
    let packed: Route | null;
    let isBlocked = false;
    const stall = { block: () => void (isBlocked = true) };
    // Loading one image may start the compile of another.
    do {
      while (isCompiling() && !isBlocked) yield stall;
      for (const side of ['destination', 'source'] as const) checkStillAttached(copy[side], `the ${side}`);
      packed = chooseRoute(device, copy, kernelOf);
    } while (packed === null && isCompiling() && !isBlocked);
    yield* follow(device, packed ?? rowByRow());
  }
  return { step: () => ({ kind: 'host', work: afterCompile() }), awaitsCompile: true };
}
