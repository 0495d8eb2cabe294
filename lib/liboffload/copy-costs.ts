// The cost model that chooses how a copy is made. The figures are estimates, and only their proportions matter.
import type { RectanglePlan } from '../core/rectangles';
import { perDevice } from './memory';
import { SLOT_BYTES } from './ring';

/** What copies cost on one device. Times are in nanoseconds. */
export interface CopyCosts {
  /** One call that asks the driver to copy. */
  call: number;
  /** Starting a packed copy and waiting for it, whatever its size. */
  packing: number;
  /** The extra pass over each byte of a packed copy. */
  packedByte: number;
  /** How much of a copy goes through one slot of the ring. */
  chunkBytes: number;
  /** The most threads that share a row. A GPU needs many to coalesce its accesses, and a CPU is fastest with one. */
  mostLanes: number;
}

/** A real GPU's costs. */
export const GPU_COSTS: Readonly<CopyCosts> = {
  call: 4000,
  packing: 60_000,
  packedByte: 0.15,
  chunkBytes: SLOT_BYTES,
  mostLanes: 256,
};

const EMULATOR_COSTS: CopyCosts = {
  ...GPU_COSTS,
  call: 2000,
  packing: 60_000,
  packedByte: 0.25,
  mostLanes: 1,
};

/** A device's costs. */
export const costsOf = perDevice((device): CopyCosts => ({ ...(device.emulated ? EMULATOR_COSTS : GPU_COSTS) }));

/** True if packing a rectangle is faster than one call to the driver for each row. */
export function packingPays({ rowBytes, rowCount }: RectanglePlan, costs: CopyCosts): boolean {
  const fits = rowCount > 1 && rowBytes <= costs.chunkBytes;
  return fits && costs.packing + rowCount * rowBytes * costs.packedByte < rowCount * costs.call;
}
