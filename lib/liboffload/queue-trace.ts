// Puts a queue's operations in the trace, by recording an event on either side of each.
import { type Track, traceTime } from '../core/trace';
import type { Use } from '../schedule/operation';
import type { QueueOperation, Step } from '../schedule/steps';
import type { StreamQueue } from '../schedule/stream-queue';
import { NativeEvent } from './native-event';
import type { NativeStream } from './stream';

/** What the trace calls an operation. */
export type Label = Pick<Parameters<Track>[0], 'name' | 'category' | 'details'>;

/** Traces the operations of one queue. */
export class QueueTrace {
  // Events tell only differences. One that is recorded on an idle queue happens now, and the rest are timed from it.
  private previous: { event: NativeEvent; time: number } | null = null;
  private pending = 0;

  constructor(
    private readonly track: Track,
    private readonly stream: NativeStream,
    private readonly work: StreamQueue,
  ) {}

  /** Submits a step between two events. */
  submit(step: Step, uses: readonly Use[], label: Label): QueueOperation {
    const { work, stream } = this;
    // The host's work begins only when the event loop gets to it, and so must its span.
    if (step.kind === 'host' || step.kind === 'call') work.submit({ kind: 'host', work: [].values() }, []);
    const events: NativeEvent[] = [];
    let [recordedAt, wasIdle] = [0, false];
    const record = (): void => {
      if (events.length === 0) [recordedAt, wasIdle] = [traceTime(), stream.completed >= stream.issued - 1];
      events.push(new NativeEvent(stream, true));
    };
    // The span leaves out what the step waits for.
    work.submit({ kind: 'device', issue: record, ready: step.kind === 'device' ? step.ready : undefined }, uses);
    try {
      return work.submit(step, uses);
    } finally {
      this.pending++;
      work
        .submit({ kind: 'device', issue: record }, [])
        .whenOver(() => this.finish(label, events, recordedAt, wasIdle));
    }
  }

  private finish(label: Label, [before, after]: NativeEvent[], recordedAt: number, wasIdle: boolean): void {
    const { previous } = this;
    let end = traceTime();
    try {
      const start = wasIdle || !previous ? recordedAt : previous.time + 1000 * before.millisecondsSince(previous.event);
      end = start + 1000 * after.millisecondsSince(before);
      this.track({ ...label, start, end, clock: after.clock });
    } catch {
      // The work failed and has no times. Its wait says why.
    }
    previous?.event.destroy();
    before?.destroy();
    this.previous = --this.pending > 0 && after ? { event: after, time: end } : null;
    if (this.previous === null) after?.destroy();
  }
}
