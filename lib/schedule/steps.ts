// The kinds of work that a queue takes, and the operation that stands for each.
import type { HostFunction } from './host-functions';
import { type Caller, type Cursors, Operation, type Use } from './operation';
import type { Link } from './places';

/** What host work yields when it cannot go on until the driver has finished something. */
export interface Stall {
  /** Blocks until the work can go on. */
  block(): void;
}

/** Work that the host does. It yields between slices, where the event loop may get a turn. */
export type HostWork = Iterator<Stall | void, void>;

/** What one operation of a queue does. */
export type Step =
  /** `issue` hands it to the driver. If there is a promise, such as that of a compile, it must have settled first. */
  (
    | { readonly kind: 'device'; readonly issue: () => void; readonly ready?: Promise<unknown> }
    | { readonly kind: 'host'; readonly work: HostWork }
    | { readonly kind: 'call'; readonly run: () => unknown }
    /** Waits for an operation of another queue, and takes none of its failures. */
    | { readonly kind: 'event'; readonly on: QueueOperation }
  ) & {
    /** If true, it waits until all before it is over, and is left out if any of that has failed. */
    readonly isSkippedAfterFailure?: boolean;
  };

/** What an operation asks of its queue. */
export interface Driver {
  drive(operation: QueueOperation): Operation | null;
  advance(isTurnOver: () => boolean): Operation | null;
  /** Someone has begun to wait for the operation. */
  hurry(operation: QueueOperation): void;
}

/** One operation of a queue. */
export class QueueOperation extends Operation {
  /** Its position on the stream, or 0 until it has one. */
  position = 0;
  /** What a deferred operation has besides. Null for one that went straight to the driver, and once it is over. */
  deferral: Deferral | null = null;
  declare readonly queue: Driver;

  constructor(caller: Caller, uses: readonly Use[], queue: Driver) {
    super(caller, uses, queue);
  }

  get needsEventLoop(): boolean {
    return this.deferral?.needsEventLoop === true;
  }

  drive(): Operation | null {
    return this.queue.drive(this);
  }

  advance(isTurnOver: () => boolean): Operation | null {
    const blocker = this.queue.advance(isTurnOver);
    // Once it has started, what its queue waits for is for later work.
    return this.hasStarted ? null : blocker;
  }

  override listen(listener: () => void): void {
    super.listen(listener);
    this.queue.hurry(this);
  }

  override *predecessors(cursors: Cursors): Generator<Operation, void> {
    if (this.deferral === null) return;
    const { link, step, hostFunction } = this.deferral;
    if (link.previous !== null) yield link.previous.item;
    if (step.kind === 'event') yield step.on;
    if (hostFunction !== null) yield* hostFunction.awaited();
    yield* super.predecessors(cursors);
  }
}

/** The state of an operation that waits in its queue. */
export interface Deferral {
  readonly step: Step;
  readonly link: Link<QueueOperation>;
  readonly hostFunction: HostFunction | null;
  /** True until its host function has ended, or its promise has settled. */
  needsEventLoop: boolean;
  /** True if someone waits for it. */
  isAwaited: boolean;
  /** What its host function threw. */
  thrown: { readonly error: unknown } | null;
}
