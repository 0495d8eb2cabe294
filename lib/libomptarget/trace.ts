// OpenMP's track on the timeline of LLVM_OFFLOAD_TRACE.
import { hrtime } from 'node:process';
import { once } from '../../bindings/native';
import { messageOf } from '../core/errors';
import { openTrack, traceTime } from '../core/trace';

/** Records a bar, with times on the scale of `traceTime`. */
export type Recorder = (name: string, start: number, end: number, details: Record<string, unknown>) => void;

/** Null when tracing is off. It throws if the file cannot be opened, so ask before doing any work. */
export const recorder = once((): Recorder | null => {
  let track = openTrack('OpenMP');
  if (track === null) return null;
  return (name, start, end, details) => {
    try {
      track?.({ name, category: 'openmp', start, end, clock: 'host', details });
    } catch (error) {
      // The work itself has succeeded, and others wait for it.
      track = null;
      process.emitWarning(`llvm-offload stopped tracing OpenMP: ${messageOf(error)}`);
    }
  };
});

const clockOffset = once(() => traceTime() - Number(hrtime.bigint()) / 1000);

/** A `struct timespec` of the monotonic clock, on the scale of `traceTime`. */
export function timeOf(seconds: bigint, nanoseconds: bigint): number {
  return clockOffset() + Number(seconds) * 1e6 + Number(nanoseconds) / 1000;
}
