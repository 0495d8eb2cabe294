// A timer finer than setTimeout's millisecond, which is as long as a GPU takes to copy 50 MB.
import { clearTimeout, setTimeout } from 'node:timers';
import { isMainThread } from 'node:worker_threads';
import { libc } from './libc';
import { koffi } from './native';

const CLOCK_MONOTONIC = 1;
const TFD_CLOEXEC = 0x80000;

/** struct itimerspec: the interval's seconds and nanoseconds, then the delay's. */
const setting = new BigInt64Array(4);

/** Calls `callback` from the event loop after `milliseconds`, and returns a function that cancels it. */
export function setAlarm(milliseconds: number, callback: () => void): () => void {
  // koffi aborts the process if a Worker is terminated inside a poll callback, so Workers make do with setTimeout.
  const descriptor = isMainThread && milliseconds < 1 ? libc().timerfdCreate(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;
  if (descriptor < 0) {
    const timer = setTimeout(callback, milliseconds);
    return () => clearTimeout(timer);
  }
  setting[3] = BigInt(Math.ceil(milliseconds * 1e6));
  libc().timerfdSettime(descriptor, 0, setting, null);
  const poll = koffi().node.poll(descriptor, { readable: true }, () => {
    cancel();
    callback();
  });
  function cancel(): void {
    poll.close();
    libc().close(descriptor);
  }
  return cancel;
}
