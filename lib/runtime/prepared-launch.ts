import { Launch } from '../liboffload/launch';
import { checkRecord } from './ownership';

/**
 * A launch whose arguments and size have been checked and packed, from `kernel.prepare`. Give it to `queue.launch`, as
 * often as needed and on any queue of its device. It keeps its kernel and arrays from being collected, and is refused
 * once one of them has been disposed. It needs no disposing itself.
 */
export class PreparedLaunch {
  readonly #launch: Launch;
  // eslint-disable-next-line no-unused-private-class-members -- holding them is its whole job
  readonly #kept: readonly unknown[];

  /** @internal */
  constructor(launch: Launch, kept: readonly unknown[]) {
    checkRecord(launch instanceof Launch ? launch.kernel.program : null, 'PreparedLaunch');
    this.#launch = launch;
    this.#kept = kept;
    Object.freeze(this);
  }

  /** @internal The launch in a real prepared launch, and undefined for anything else. */
  static launchOf(value: unknown): Launch | undefined {
    return typeof value === 'object' && value !== null && #launch in value ? value.#launch : undefined;
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `PreparedLaunch of ${this.#launch.kernel.name} on ${this.#launch.kernel.program.device.name}`;
  }
}
