import type { Holdable } from '../schedule/history';
import { Use } from '../schedule/operation';

/**
 * Something native that pending work may use. Releasing it ends its use by callers at once,
 * and destroys it when the last of that work is over.
 */
export abstract class Resource implements Holdable {
  released = false;
  /** True for what the package keeps for itself, such as scratch memory. The leak tracker ignores it. */
  internal = false;
  /** How many objects besides its owner keep it from being collected. */
  keepers = 0;
  private holds = 0;

  /** Makes it unreachable for callers. */
  protected abstract forget(): void;
  /** Frees the native thing. */
  protected abstract destroy(): void;

  get isHeld(): boolean {
    return this.holds > 0;
  }

  /** Keeps it from being destroyed until the matching `unhold`. */
  hold(): void {
    this.holds++;
  }

  unhold(): void {
    if (--this.holds > 0 || !this.released) return;
    try {
      this.destroy();
    } catch {
      // Only a lost device refuses to free. The waits on it have reported that, and there is no caller to throw to.
    }
  }

  /** Ends its use by callers now, and destroys it once nothing holds it. */
  release(): void {
    if (this.released) return;
    this.released = true;
    this.hold();
    this.forget();
    this.unhold();
  }
}

/** The use of a resource by an operation that only needs it to stay. */
export function holding(resource: Resource): Use {
  return new Use(resource);
}
