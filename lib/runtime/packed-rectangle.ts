// OpenMP's rectangles of many short rows. libomptarget makes one call to the driver for each row, and cannot launch our
// kernel, so liboffload makes these copies, on a queue that nothing else uses meanwhile.
import { fail, messageOf, OffloadError } from '../core/errors';
import type { RectanglePlan } from '../core/rectangles';
import { enqueueCopy, enqueueRoute, plainRoute } from '../liboffload/copies';
import { GPU_COSTS, packingPays } from '../liboffload/copy-costs';
import { type Copy, deviceMemoryOf } from '../liboffload/copy-routes';
import type { DeviceRecord } from '../liboffload/devices';
import { startForObjects } from '../liboffload/lifecycle';
import { deviceAt } from '../liboffload/memory';
import { packedRoute } from '../liboffload/packed-copies';
import type { QueueRecord } from '../liboffload/queues';
import type { Span } from '../memory/spans';
import { scratchOf } from './scratch';

/** A copy that can be made now, or from the event loop. Neither waits for any other work. */
export interface PackedRectangle {
  run(): void;
  runAsync(): Promise<void>;
}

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

function failure(cause: unknown): OffloadError {
  return fail('OFFLOAD_FAIL', `omp_target_memcpy_rect failed: ${messageOf(cause)}`, { cause });
}

/** The packed way to copy a checked rectangle, or null if libomptarget should go row by row. */
export function packRectangle(destination: Span, source: Span, plan: RectanglePlan): PackedRectangle | null {
  const copy = { destination, source, plan };
  // Packing pays soonest on a GPU, so this spares most small copies the start of liboffload.
  const device = packingPays(plan, GPU_COSTS) ? deviceFor(copy) : null;
  const route = device && packedRoute(device, copy, () => plainRoute(device, copy));
  if (device === null || route === null) return null;
  // The device is looked up again, because olShutDown may have ended its record while the copy waited for its turn.
  const takeQueue = (): QueueRecord => scratchOf(deviceFor(copy) ?? device).takeQueue();
  const enqueue = (queue: QueueRecord): void =>
    queue.device === device ? enqueueRoute(queue, copy, route) : enqueueCopy(queue, destination, source, plan);
  return {
    run() {
      const queue = takeQueue();
      try {
        enqueue(queue);
        queue.sync();
      } catch (error) {
        throw failure(error);
      } finally {
        scratchOf(queue.device).returnQueue(queue);
      }
    },
    async runAsync() {
      const queue = takeQueue();
      try {
        enqueue(queue);
        await queue.done();
      } catch (error) {
        throw failure(error);
      } finally {
        scratchOf(queue.device).returnQueue(queue);
      }
    },
  };
}
