import { Poller } from '../../lib/schedule/poller';
import { Schedule, Scheduler } from '../../lib/schedule/schedule';

/** A clock that stands still until the test moves it, with one alarm that the test rings. */
export class ManualClock {
  time = 0;
  /** The delay that the alarm is set to, or null if it is not set. */
  delay: number | null = null;
  private callback: () => void;

  now = () => this.time;
  yieldCore = () => {};
  createAlarm = (callback) => {
    this.callback = callback;
    return { set: (delay) => void (this.delay = delay), cancel: () => void (this.delay = null) };
  };

  /** Moves on to the alarm, if it is set, and rings it. */
  ring() {
    if (this.delay === null) return;
    this.time += this.delay;
    this.delay = null;
    this.callback();
  }
}

/** A stream whose operations end when the test says so, or when something blocks for them. */
export class ManualStream {
  issued = 0;
  completed = 0;
  /** How far the driver has really got. A poll finds that out. */
  finished = 0;
  blocks = 0;
  wake: (() => void) | null = null;
  /** What happens when each operation runs. */
  readonly effects = new Map<number, () => void>();

  constructor(readonly capacity = Infinity) {}

  get isIdle() {
    return this.completed === this.issued;
  }

  hasRoom() {
    this.poll();
    return this.issued - this.completed < this.capacity;
  }

  beginOperation() {
    if (++this.issued - this.finished > this.capacity) throw new Error('a full driver was given more work');
  }

  skipOperation() {
    if (this.finished !== this.issued) throw new Error('the host went ahead of the driver');
    this.finished = this.completed = ++this.issued;
  }

  markEnd() {}

  poll() {
    this.completed = this.finished;
  }

  block(position) {
    if (position > this.finished) this.blocks++;
    this.finish(position - this.finished);
    this.poll();
  }

  drain() {
    this.block(this.issued);
  }

  arrangeWakeUp(wake) {
    this.wake = wake;
    return true;
  }

  /** Lets the driver run this many more operations. */
  finish(count = Infinity) {
    for (; count > 0 && this.finished < this.issued; count--) this.effects.get(++this.finished)?.();
  }
}

/** Schedules over manual streams and a manual clock. No library is loaded. */
export function createWorld() {
  const clock = new ManualClock();
  const scheduler = new Scheduler(new Poller(clock));
  /** Rings the alarm, and lets promises settle, a few times over. */
  const turns = async (count = 6) => {
    for (; count > 0; count--) {
      clock.ring();
      await new Promise(setImmediate);
    }
  };
  const open = (capacity?: number) => {
    const stream = new ManualStream(capacity);
    const schedule = new Schedule(stream, scheduler);
    return {
      stream,
      schedule,
      onDevice: (effect = () => {}) =>
        schedule.submit({ kind: 'device', issue: () => stream.effects.set(stream.issued, effect) }),
      call: (run) => schedule.submit({ kind: 'call', run }),
      done: (signal?: AbortSignal) => schedule.done(schedule.submitted, signal),
    };
  };
  return { clock, scheduler, turns, open };
}

/** An object whose `state` follows a promise: 'pending', 'resolved', or what it was rejected with. */
export function track(promise: PromiseLike<unknown>) {
  const tracked: { state: unknown } = { state: 'pending' };
  promise.then(
    () => (tracked.state = 'resolved'),
    (error) => (tracked.state = error),
  );
  return tracked;
}

/** A promise that resolves when the test opens it. */
export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}
