import { Poller } from '../../lib/schedule/poller';
import { Scheduler } from '../../lib/schedule/scheduler';
import { StreamQueue } from '../../lib/schedule/stream-queue';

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
  hasSiblings = true;
  /** The other stream's position that each of its waits is for. */
  readonly waits = new Map<number, [ManualStream, number]>();
  /** What happens when each operation runs. */
  readonly effects = new Map<number, () => void>();

  constructor(
    readonly capacity = Infinity,
    readonly device = 0,
  ) {}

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

  fence() {}

  canFollow(other) {
    return other.device === this.device;
  }

  follow(other, position) {
    if (position > other.issued) throw new Error('a driver was told to wait for what another has not been given');
    this.waits.set(this.issued, [other, position]);
  }

  poll() {
    this.completed = this.finished;
  }

  block(position) {
    if (position > this.finished) this.blocks++;
    for (const pending: [ManualStream, number][] = [[this, position]]; pending.length > 0;) {
      const [stream, until] = pending.at(-1);
      stream.finish(until - stream.finished);
      if (stream.finished >= until) pending.pop();
      else pending.push(stream.waits.get(stream.finished + 1));
    }
    this.poll();
  }

  drain() {
    this.block(this.issued);
  }

  /** Lets the driver run this many more operations. */
  finish(count = Infinity) {
    for (; count > 0 && this.finished < this.issued; count--) {
      const [other, until] = this.waits.get(this.finished + 1) ?? [];
      if (other?.finished < until) return;
      this.effects.get(++this.finished)?.();
    }
  }
}

/** Queues over manual streams and a manual clock. No library is loaded. */
export function createWorld() {
  const clock = new ManualClock();
  const [jobs, printed] = [new Set<() => void>(), []];
  const scheduler = new Scheduler(new Poller(clock), { jobs: () => jobs, fail: (message) => printed.push(message) });
  /** What the end of the process would print. */
  const exit = () => (jobs.forEach((job) => job()), printed.join(''));
  /** Rings the alarm, and lets promises settle, a few times over. */
  const turns = async (count = 6) => {
    for (; count > 0; count--) {
      clock.ring();
      await new Promise(setImmediate);
    }
  };
  const open = (capacity?: number, device?: number) => {
    const stream = new ManualStream(capacity, device);
    const queue = new StreamQueue(stream, scheduler);
    return {
      stream,
      queue,
      onDevice: (effect: (position: number) => unknown = () => {}, uses = []) =>
        queue.submit(
          { kind: 'device', issue: () => stream.effects.set(stream.issued, effect.bind(null, stream.issued)) },
          uses,
        ),
      call: (run) => queue.submit({ kind: 'call', run }, []),
      done: (signal?: AbortSignal) => queue.done(queue.last, signal),
    };
  };
  return { clock, scheduler, turns, open, exit };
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
