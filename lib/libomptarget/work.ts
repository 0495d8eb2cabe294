// Work is a call to libomptarget that has passed every check, and can be made now or as a task of the helper threads.
import type { NativeDependence, TaskThread } from '../../bindings/openmp-thread';
import { fail } from '../core/errors';
import type { Span } from '../memory/spans';
import { openmp } from './devices';

/** The dependences that deferred work must be submitted with. */
export interface Ordering {
  readonly thread: TaskThread;
  readonly dependences: readonly NativeDependence[];
  /** The same as depobjs, for libomptarget's asynchronous routines. */
  readonly depobjList: bigint;
}

/** A copy, a fill, or the end of a mapping. */
export interface Work {
  /** The name of the blocking routine. */
  readonly name: string;
  /** For the timeline. */
  readonly details: Record<string, unknown>;
  /** The devices that it copies to and from. */
  readonly to: number;
  readonly from: number;
  /** Does it now. */
  run(): void;
  /** Gives it to libomp. libomptarget reports no failure from then on. */
  submit(ordering: Ordering): void;
  /** Throws if a buffer that it uses has been detached since it was checked. */
  checkAttached(): void;
}

/** Keeps memory from being freed, collected or moved away, until `unhold` is called with the same spans. */
export function hold(spans: readonly Span[]): void {
  for (const { allocation, array } of spans) {
    if (array !== null) openmp().buffersInUse.add(array.buffer);
    allocation?.hold();
    allocation?.container?.hold();
  }
}

/** Undoes `hold`. */
export function unhold(spans: readonly Span[]): void {
  for (const { allocation, array } of spans) {
    if (array !== null) openmp().buffersInUse.remove(array.buffer);
    allocation?.container?.unhold();
    allocation?.unhold();
  }
}

/** Whether a span's buffer has been transferred since the span was made. */
export function isDetached(span: Span): boolean {
  return span.byteLength > 0 && span.array?.byteLength === 0;
}

/** Throws if it has. `name` says whose buffer it is, and `user` what was using it. */
export function checkAttached(span: Span, name: string, user: string): void {
  if (!isDetached(span)) return;
  throw fail(
    'OFFLOAD_FAIL',
    `${name}'s buffer was detached while ${user} was pending (transferred, or its WebAssembly memory grew); ` +
      `await ${user} first`,
  );
}
