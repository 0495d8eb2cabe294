import type { Schedule } from '../schedule/schedule';

/**
 * Something native that queued work may use. Releasing it ends its use by callers at once,
 * and destroys it when the last of that work is over.
 */
export abstract class Resource {
  /** The resources that have been released, but that wait for work which still uses them. The oldest comes first. */
  static readonly lingering = new Set<Resource>();
  /** How many resources have been released. While it stays the same, whatever was live still is. */
  static releaseCount = 0;

  released = false;
  /** True for what the package keeps for itself, such as scratch memory. The leak tracker ignores it. */
  internal = false;
  private holds = 0;
  // Nearly everything is used by one queue at a time, and a launch must not allocate, so the latest use has fields.
  private latestSchedule: Schedule | null = null;
  private latestPosition = 0;
  private otherUses: Map<Schedule, number> | null = null;

  /** Makes it unreachable for callers. */
  protected abstract forget(): void;
  /** Frees the native thing. */
  protected abstract destroy(): void;

  get isHeld(): boolean {
    return this.holds > 0;
  }

  /** Notes that a queue's operation uses it. Each queue numbers its operations, and `position` is that number. */
  use(schedule: Schedule, position: number): void {
    if (this.latestSchedule !== schedule) this.changeSchedule(schedule);
    this.latestPosition = position;
  }

  /** Keeps it from being destroyed until the matching `unhold`, for work that is on no queue. */
  hold(): void {
    this.holds++;
  }

  unhold(): void {
    if (--this.holds > 0 || !this.released) return;
    Resource.lingering.delete(this);
    try {
      this.destroy();
    } catch {
      // Only a lost device refuses to free. The waits on it have reported that, and there is no caller to throw to.
    }
  }

  /** Ends its use by callers now, and destroys it after the last operation that uses it on each queue. */
  release(): void {
    if (this.released) return;
    this.released = true;
    Resource.releaseCount++;
    this.hold();
    this.forget();
    for (const [schedule, position] of this.uses()) {
      if (schedule.hasReached(position)) continue;
      this.hold();
      schedule.whenReached(position, () => this.unhold());
    }
    if (this.holds > 1) Resource.lingering.add(this);
    this.unhold();
  }

  /** Blocks until the queues' work on it is over, and throws that work's failure. */
  finishUses(): void {
    if (this.latestSchedule === null) return;
    const uses = this.uses();
    for (const [schedule, position] of uses) schedule.checkCanBlock(position);
    for (const [schedule, position] of uses) schedule.syncForCopy(position);
    this.latestSchedule = this.otherUses = null;
  }

  /** Blocks until the queues' work on it is over, unless a host function stands in the way. */
  awaitUses(): void {
    for (const [schedule, position] of this.uses()) if (schedule.canBlock(position)) schedule.block(position);
  }

  private uses(): [Schedule, number][] {
    return this.latestSchedule === null ? [] : [[this.latestSchedule, this.latestPosition], ...(this.otherUses ?? [])];
  }

  private changeSchedule(schedule: Schedule): void {
    const previous = this.latestSchedule;
    this.latestSchedule = schedule;
    if (previous === null) return;
    const others = (this.otherUses ??= new Map<Schedule, number>());
    others.set(previous, this.latestPosition).delete(schedule);
    // Dropping finished uses only at powers of two keeps the cost constant when many queues share one array.
    if (others.size < 8 || (others.size & (others.size - 1)) !== 0) return;
    for (const [other, position] of others) if (other.isSettled(position)) others.delete(other);
  }
}

/** The resources that have been released and not yet destroyed. */
export function lingeringResources(): ReadonlySet<Resource> {
  return Resource.lingering;
}

/** Blocks until the oldest `count` released resources are destroyed, where only queued work holds them. */
export function finishReleases(count = Infinity): void {
  for (const resource of Resource.lingering) {
    if (count-- <= 0) return;
    resource.awaitUses();
  }
}
