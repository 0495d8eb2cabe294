// OpenMP's track on the timeline of LLVM_OFFLOAD_TRACE.
import { hrtime } from 'node:process';
import { once } from '../../bindings/native';
import { openTrack, traceTime } from '../core/trace';

/** Records a bar, with times on the scale of `traceTime`. */
export type Recorder = (name: string, start: number, end: number, details: Record<string, unknown>) => void;

/** Null when tracing is off. It throws if the file cannot be opened, so ask before doing any work. */
export const recorder = once((): Recorder | null => {
  const track = openTrack('OpenMP');
  if (track === null) return null;
  return (name, start, end, details) => track({ name, category: 'openmp', start, end, clock: 'host', details });
});

/** Makes a blocking call, and records a bar for it. The bar's details are read afterwards, and only when tracing. */
export function traced<T>(bar: { readonly name: string; readonly details: Record<string, unknown> }, call: () => T): T {
  const record = recorder();
  if (record === null) return call();
  const start = traceTime();
  const result = call();
  record(bar.name, start, traceTime(), bar.details);
  return result;
}

// A pause between the two readings makes the difference too small, so the greatest of several is the true one.
const clockOffset = once(() =>
  Math.max(...Array.from({ length: 8 }, () => traceTime() - Number(hrtime.bigint()) / 1000)),
);

/** A time of the monotonic clock, on the scale of `traceTime`. */
export function timeOf(nanoseconds: bigint): number {
  return clockOffset() + Number(nanoseconds) / 1000;
}
