// Learns that native work is over by asking, from the event loop. Nothing native ever calls back into JavaScript or
// sits on one of libuv's threads, so no wait can hang an exit, outlive a Worker or starve the file system.
import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { Alarm } from '../../bindings/alarm';
import { libc } from '../../bindings/libc';

/** What a poll found. `idle` ends the watch. `moved` says that something finished, so more may finish soon. */
export type Activity = 'idle' | 'waiting' | 'moved';

/** Something with native work pending. Neither method may throw. */
export interface Watched {
  /** Asks the driver, and does what has become possible. It begins no more work once `isTurnOver` returns true. */
  poll(isTurnOver: () => boolean): Activity;
}

/** What a poller needs from the system. Tests give one that they advance by hand. */
export interface Clock {
  /** The time in milliseconds. */
  now(): number;
  createAlarm(callback: () => void): Pick<Alarm, 'set' | 'cancel'>;
  /** Lets another thread run on this core. */
  yieldCore(): void;
}

const SYSTEM_CLOCK: Clock = {
  now: () => performance.now(),
  createAlarm: (callback) => new Alarm(callback),
  yieldCore: () => void libc().schedYield(),
};

/** For this long after any activity, every turn of the event loop polls. */
const EAGER_MILLISECONDS = 0.1;
/** After that the poller sleeps for this share of the time waited so far, which bounds what sleeping adds to a wait. */
const SLEEP_SHARE = 1 / 40;
const SHORTEST_SLEEP_MILLISECONDS = 0.05;
const LONGEST_SLEEP_MILLISECONDS = 4;
/** After this long the event loop gets a turn, however much work is ready. */
const TURN_MILLISECONDS = 1;

/** Polls the work that it is given until that is over, and keeps the process alive meanwhile. */
export class Poller {
  private readonly watched = new Set<Watched>();
  private readonly alarm: ReturnType<Clock['createAlarm']>;
  private lastActivity = 0;
  /** True while the alarm is set for the next turn of the event loop. */
  private isEager = false;

  constructor(private readonly clock: Clock = SYSTEM_CLOCK) {
    // A poll is part of no host function, whichever one happened to set the alarm.
    this.alarm = clock.createAlarm(AsyncResource.bind(() => this.tick()));
  }

  /** Polls `work` from the next turn of the event loop until it says `idle`. */
  watch(work: Watched): void {
    this.watched.add(work);
    this.setAlarm(true);
  }

  /** Ends a watch early. A loop that never yields would otherwise keep all that it has made and destroyed. */
  unwatch(work: Watched): void {
    this.watched.delete(work);
  }

  /** Starts a turn. The function that it returns tells when the turn has lasted long enough. */
  startTurn(): () => boolean {
    const end = this.clock.now() + TURN_MILLISECONDS;
    return () => this.clock.now() >= end;
  }

  private tick(): void {
    const wasEager = this.isEager;
    this.isEager = false;
    const isTurnOver = this.startTurn();
    let moved = false;
    // This walks a copy, so that what a poll adds waits for the next turn. What has been polled goes to the back, so
    // that the next turn begins with whatever this one had no time for.
    for (const work of [...this.watched]) {
      if (!this.watched.delete(work)) continue;
      const activity = work.poll(isTurnOver);
      if (activity !== 'idle') this.watched.add(work);
      moved ||= activity === 'moved';
      if (activity === 'moved' && isTurnOver()) break;
    }
    // The system tends to wake a driver's thread on this very core, where it would stand behind the polling.
    if (wasEager && !moved && this.watched.size > 0) this.clock.yieldCore();
    this.setAlarm(moved);
  }

  private setAlarm(moved: boolean): void {
    if (this.watched.size === 0) {
      this.isEager = false;
      return this.alarm.cancel();
    }
    const now = this.clock.now();
    if (moved) this.lastActivity = now;
    if (this.isEager) return;
    const waited = now - this.lastActivity;
    this.isEager = waited < EAGER_MILLISECONDS;
    this.alarm.set(this.isEager ? 0 : this.sleepAfter(waited));
  }

  private sleepAfter(waited: number): number {
    return Math.min(Math.max(waited * SLEEP_SHARE, SHORTEST_SLEEP_MILLISECONDS), LONGEST_SLEEP_MILLISECONDS);
  }
}
