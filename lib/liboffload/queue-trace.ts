// Puts a queue's operations on the timeline, by recording an event on either side of each.
import { openTrack, traceTime } from '../core/trace';
import { EventRecord } from './events';
import type { Label, QueueRecord } from './queues';
import type { Step } from '../schedule/timeline';

/** Call it before submitting an operation, and call what it returns afterwards. */
export type QueueTrace = (label: Label, step: Step) => () => void;

let queuesTraced = 0;

/** Null unless `LLVM_OFFLOAD_TRACE` is set. */
export function traceQueue(queue: QueueRecord): QueueTrace | null {
  const track = openTrack(`queue ${queuesTraced} on ${queue.device.name}`);
  if (track === null) return null;
  queuesTraced++;
  // Events tell only differences. One that is recorded on an idle queue happens now, and the rest are timed from it.
  let previous: { event: EventRecord; time: number } | null = null;
  let pending = 0;

  return (label, step) => {
    const { timeline } = queue;
    // The host's work begins only when the event loop gets to it, and so must its span.
    if (step.kind === 'host' || step.kind === 'call') timeline.submit({ kind: 'host', work: [].values() });
    let [issuedAt, wasIdle] = [0, false];
    const before = new EventRecord(queue, true, () => {
      [issuedAt, wasIdle] = [traceTime(), timeline.hasReached(timeline.stream.issued - 1)];
    });
    pending++;
    return () => {
      const after = new EventRecord(queue, true);
      const finish = (): void => {
        const earlier = previous;
        try {
          const start = wasIdle || !earlier ? issuedAt : earlier.time + 1000 * before.millisecondsSince(earlier.event);
          const end = start + 1000 * after.millisecondsSince(before);
          track({ ...label, start, end, clock: after.clock });
          previous = { event: after, time: end };
        } catch {
          // The work failed and has no times. Its wait says why.
          previous = { event: after, time: traceTime() };
        }
        earlier?.event.release();
        before.release();
        if (--pending > 0) return;
        after.release();
        previous = null;
      };
      before.internal = after.internal = true;
      timeline.whenReached(after.position, finish);
    };
  };
}
