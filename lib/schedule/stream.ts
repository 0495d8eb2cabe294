/**
 * A driver's in-order queue, as a `StreamQueue` needs it. What it is given is numbered from 1, and that number is a
 * position. No method throws: a stream reports a failure through `StreamQueue.fail`, before it counts that work as over.
 */
export interface Stream {
  /** The last position that has been handed to the driver, or done by the host. */
  readonly issued: number;
  /** The last position that is known to be over. */
  readonly completed: number;
  /** True if there is nothing left to poll for. */
  readonly isIdle: boolean;
  /** True if the caller has other queues on its device, which may come to wait for any of its work. */
  readonly hasSiblings: boolean;
  /** True if the driver would take another operation without blocking. It may poll to find out. */
  hasRoom(): boolean;
  /** Counts an operation that is handed to the driver next. */
  beginOperation(): void;
  /** Counts an operation that the host did, after all earlier ones were over. */
  skipOperation(): void;
  /** The host waits for what has been issued so far, so its end must show even if later work is still running. */
  markEnd(): void;
  /** Records an event, so that another stream can wait for what has been issued so far and for nothing later. */
  fence(): void;
  /** True if the driver can make this stream wait for the other. */
  canFollow(other: this): boolean;
  /** Has the driver wait for a position that the other stream has issued. Call `beginOperation` first. */
  follow(other: this, position: number): void;
  /** Brings `completed` up to date, without blocking. */
  poll(): void;
  /** Blocks until `position`, which has been issued, is over. */
  block(position: number): void;
  /** Blocks until the stream is idle, which also makes room. */
  drain(): void;
}
