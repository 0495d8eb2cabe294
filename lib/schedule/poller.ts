// Learns of native work's completion by asking, from the event loop. Nothing native ever calls back into JavaScript or
// sits on one of libuv's threads, so no wait can hang an exit, outlive a Worker or starve the file system.
import { performance } from 'node:perf_hooks';
import { clearImmediate, setImmediate } from 'node:timers';
import { setAlarm } from '../../bindings/alarm';
import { libc } from '../../bindings/libc';

/** `idle` ends the watch; `moved` says that something finished, so more may soon. */
export type Activity = 'idle' | 'waiting' | 'moved';

/** Something with native work pending. `poll` must not throw. */
export interface Watched {
  poll(): Activity;
}

/** For this long after any activity, every turn of the event loop polls. */
const EAGER_MILLISECONDS = 0.1;
/** After that it sleeps for this share of the time waited so far, which bounds what sleeping adds to a wait. */
const SLEEP_SHARE = 1 / 40;
const SHORTEST_SLEEP_MILLISECONDS = 0.05;
const LONGEST_SLEEP_MILLISECONDS = 4;

const watched = new Set<Watched>();
let lastActivity = 0;
let immediate: NodeJS.Immediate | undefined;
let cancelAlarm: (() => void) | undefined;

function tick(): void {
  const eager = immediate !== undefined;
  immediate = cancelAlarm = undefined;
  let moved = false;
  // A copy, so that what a poll adds waits for the next turn, and the event loop always gets its turn.
  for (const each of [...watched]) {
    watched.delete(each);
    const activity = each.poll();
    if (activity !== 'idle') watched.add(each);
    moved ||= activity === 'moved';
  }
  // The system tends to wake a driver's thread on this very core, where it would stand behind the polling.
  if (eager && !moved && watched.size > 0) libc().schedYield();
  schedule(moved);
}

function schedule(moved: boolean): void {
  if (watched.size === 0) {
    clearImmediate(immediate);
    immediate = undefined;
    return;
  }
  const now = performance.now();
  if (moved) lastActivity = now;
  const waited = now - lastActivity;
  if (immediate !== undefined) return;
  cancelAlarm?.();
  cancelAlarm = undefined;
  if (waited < EAGER_MILLISECONDS) {
    immediate = setImmediate(tick);
  } else {
    const sleep = Math.min(Math.max(waited * SLEEP_SHARE, SHORTEST_SLEEP_MILLISECONDS), LONGEST_SLEEP_MILLISECONDS);
    cancelAlarm = setAlarm(sleep, tick);
  }
}

/** Polls `work` from the next turn of the event loop until it says `idle`, and keeps the process alive meanwhile. */
export function watch(work: Watched): void {
  watched.add(work);
  schedule(true);
}

/** Ends a watch early. A loop that never yields would otherwise keep all that it has made and destroyed. */
export function unwatch(work: Watched): void {
  watched.delete(work);
}
