// Wakes the event loop more exactly than setTimeout can, whose millisecond is as long as a GPU takes to copy 50 MB. It
// watches a timer's file descriptor through koffi, and falls back on setTimeout where that is not safe.
import { clearImmediate, clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { isMainThread } from 'node:worker_threads';
import { libc } from './libc';
import { koffi } from './native';

const CLOCK_MONOTONIC = 1;
const CLOSE_ON_EXEC = 0x80000;

/** koffi aborts if a Worker is terminated inside such a callback. Bun aborts in its libuv call, and Deno never answers. */
const canWatchDescriptors = isMainThread && process.versions.bun === undefined && process.versions.deno === undefined;

/** Calls `callback` whenever the descriptor can be read. The function that it returns closes the descriptor. */
function watchDescriptor(descriptor: number, callback: () => void): () => void {
  const poll = koffi().node.poll(descriptor, { readable: true, disconnect: true }, callback);
  return () => {
    poll.close();
    libc().close(descriptor);
  };
}

/** A timer that can be set again and again, to fractions of a millisecond. */
export class Alarm {
  /** A timerfd, which stays open from one short delay to the next. */
  private descriptor = -1;
  private stop: (() => void) | null = null;
  /** A `struct itimerspec`: the interval's seconds and nanoseconds, then the delay's. */
  private readonly setting = new BigInt64Array(4);

  /** `callback` must set the alarm again, or cancel it. */
  constructor(private readonly callback: () => void) {}

  /** Replaces the pending call by one after `milliseconds`. 0 means the next turn of the event loop. */
  set(milliseconds: number): void {
    const isShort = canWatchDescriptors && milliseconds > 0 && milliseconds < 1;
    if (!isShort || this.descriptor < 0) this.cancel();
    if (isShort && this.openTimer()) {
      this.setting[3] = BigInt(Math.ceil(milliseconds * 1e6));
      libc().timerfdSettime(this.descriptor, 0, this.setting, null);
    } else if (milliseconds === 0) {
      const immediate = setImmediate(this.callback);
      this.stop = () => clearImmediate(immediate);
    } else {
      const timer = setTimeout(this.callback, milliseconds);
      this.stop = () => clearTimeout(timer);
    }
  }

  /** Drops the pending call. The alarm then no longer keeps the process alive. */
  cancel(): void {
    this.stop?.();
    this.stop = null;
    this.descriptor = -1;
  }

  /** False if the process has no descriptor to spare. */
  private openTimer(): boolean {
    if (this.descriptor >= 0) return true;
    this.descriptor = libc().timerfdCreate(CLOCK_MONOTONIC, CLOSE_ON_EXEC);
    if (this.descriptor >= 0) this.stop = watchDescriptor(this.descriptor, this.callback);
    return this.descriptor >= 0;
  }
}
