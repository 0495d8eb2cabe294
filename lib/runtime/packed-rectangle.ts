// OpenMP's rectangles of many short rows. libomptarget makes one call to the driver for each row, and cannot launch our
// kernel, so liboffload makes these copies, on a queue that nothing else uses meanwhile.
import { fail, messageOf, OffloadError } from '../core/errors';
import type { RectanglePlan } from '../core/rectangles';
import { enqueueRoute, packedRouteOf, routeOf } from '../liboffload/copies';
import { type Copy, deviceMemoryOf } from '../liboffload/blocking-copies';
import { type DeviceRecord, partOf } from '../liboffload/devices';
import { startForObjects } from '../liboffload/lifecycle';
import { deviceAt } from '../liboffload/memory';
import type { Shortcut } from '../libomptarget/transfers';
import { ledger } from '../memory/allocations';
import type { Span } from '../memory/spans';
import { Scratch } from './scratch';

/** liboffload's record of the device that drives a copy, or null if that library is missing or does not see it. */
function deviceFor({ destination, source }: Copy): DeviceRecord | null {
  const memory = deviceMemoryOf(source) ?? deviceMemoryOf(destination);
  if (memory === null) return null;
  try {
    if (memory.location.device === null) startForObjects(undefined);
  } catch (error) {
    if (!(error instanceof OffloadError)) throw error;
  }
  return deviceAt(memory.location);
}

/** The packed way to copy a checked rectangle, or null if libomptarget should go row by row. */
export function packRectangle(destination: Span, source: Span, plan: RectanglePlan): Shortcut | null {
  const copy = { destination, source, plan };
  const device = deviceFor(copy);
  const route = device && packedRouteOf(device, copy);
  if (device === null || route === null) return null;
  return () => {
    // The device is looked up again, because olShutDown may have ended its record while the copy waited for its turn.
    const current = deviceFor(copy) ?? device;
    const scratch = partOf(current, Scratch);
    const queue = scratch.takeQueue();
    // OpenMP has kept the copy's place in the order, and holds its memory.
    const operation = enqueueRoute(queue, copy, current === device ? route : routeOf(current, copy), []);
    return {
      isOver: () => queue.work.query(operation),
      block: () => ledger.scheduler.block(operation),
      finish() {
        try {
          queue.work.sync(operation);
        } catch (cause) {
          throw fail('OFFLOAD_FAIL', `omp_target_memcpy_rect failed: ${messageOf(cause)}`, { cause });
        } finally {
          scratch.returnQueue(queue);
        }
      },
    };
  };
}
