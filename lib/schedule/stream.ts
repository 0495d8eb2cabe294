/**
 * A driver's in-order queue, as a `Schedule` needs it. Operations are numbered from 1, and an operation's number is its
 * position. No method throws: a stream reports a failure through `Schedule.fail`, before it counts that work as over.
 */
export interface Stream {
  /** The last position that has been handed to the driver, or done by the host. */
  readonly issued: number;
  /** The last position that is known to be over. */
  readonly completed: number;
  /** True if there is nothing left to poll for. */
  readonly isIdle: boolean;
  /** True if the driver would take another operation without blocking. It may poll to find out. */
  hasRoom(): boolean;
  /** Counts an operation that is handed to the driver next. */
  beginOperation(): void;
  /** Counts an operation that the host did, after all earlier ones were over. */
  skipOperation(): void;
  /** Someone waits for what has been issued so far, so its end must show even if later work is still running. */
  markEnd(): void;
  /** Brings `completed` up to date, without blocking. */
  poll(): void;
  /** Blocks until `position`, which has been issued, is over. */
  block(position: number): void;
  /** Blocks until the stream is idle, which also makes room. */
  drain(): void;
  /** Returns true if `wake` will be called by the time that a poll could next find progress. */
  arrangeWakeUp(wake: () => void): boolean;
}
