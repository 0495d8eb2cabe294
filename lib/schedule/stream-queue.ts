// The order of one queue's work. Whatever the driver can take without blocking goes to it at once. Anything else is
// deferred here, with all that follows it: a host function, a copy of ordinary memory, work that must wait for deferred
// work elsewhere, or work that a full driver has no room for. So no native thread ever waits for JavaScript.
import { refuse } from '../core/errors';
import { Fifo } from '../core/fifo';
import { bothCauses, liveCauses } from './failures';
import { Access } from './history';
import { HostFunction } from './host-functions';
import type { Operation, Use } from './operation';
import { isBefore, OUTSIDE, PlaceList } from './places';
import type { Activity, Watched } from './poller';
import { QueueFailures } from './queue-failures';
import type { Scheduler } from './scheduler';
import { type Deferral, type Driver, type HostWork, QueueOperation, type Step } from './steps';
import type { Stream } from './stream';

/** Who is running deferred steps. Only the poller calls host functions, and only a blocking wait may block. */
type Mode = 'poll' | 'query' | 'block';

/** What came of trying a step: it moved, it must wait for the driver or the event loop, or it must wait for this. */
type Attempt = boolean | Operation;

/** The driver's wait for an operation of another queue. */
interface Follow {
  readonly position: number;
  readonly followed: QueueOperation;
  readonly takesFailures: boolean;
}

const selfWait = (): Error =>
  refuse('OL_ERRC_INVALID_QUEUE', 'a host function or a task waits for work that lies behind it, and would never end');

/** True if whatever must wait for the first uses must wait for the second too. */
function covers(first: readonly Use[], second: readonly Use[]): boolean {
  return first.every(({ history, start, end, access }, index) => {
    if (access === Access.Unordered || access === Access.Member) return true;
    const other = second.at(index);
    return other?.history === history && other.start === start && other.end === end && other.access === access;
  });
}

/** One queue's operations. */
export class StreamQueue implements Driver, Watched {
  failures: QueueFailures;
  private readonly deferred = new PlaceList<QueueOperation>();
  /** The host work that has started. It is not among the deferred, so that nothing can be put before it. */
  private hostWork: QueueOperation | null = null;
  /** What has a position and has not been ended, in the order of those. */
  private readonly issued = new Fifo<QueueOperation | Follow>();
  private lastIssued: QueueOperation | null = null;
  /** How far the driver has been told to wait for each other queue. */
  private readonly followed = new WeakMap<object, number>();
  /** What host functions know it by. It changes when the queue gets a new user. */
  private user = {};
  private hostFunctionCount = 0;
  /** True while the first deferred operation waits for something that will call `wake`. */
  private isParked = false;
  private isWatched = false;

  constructor(
    private readonly stream: Stream,
    private readonly scheduler: Scheduler,
  ) {
    this.failures = new QueueFailures(scheduler.failures);
  }

  /** The last of its operations. */
  get end(): QueueOperation | null {
    return this.deferred.last?.item ?? this.hostWork ?? this.lastIssued;
  }

  /** The last of its work so far. For a host function that has put work on it, that is the last of that work. */
  get last(): QueueOperation | null {
    return (this.scheduler.functions.current?.latestOn.get(this.user) as QueueOperation | undefined) ?? this.end;
  }

  /** True if a host function stands before work that is added now. */
  get hasHostFunction(): boolean {
    const { current } = this.scheduler.functions;
    if (this.hostFunctionCount === 0 || current === undefined) return this.hostFunctionCount > 0;
    let link = this.deferred.lastBefore({ sequence: Infinity, within: current.within });
    while (link !== null && link.item.deferral?.step.kind !== 'call') link = link.previous;
    return link !== null;
  }

  /** Counts an operation that the caller hands to the driver next, or returns false if that needs `submit`. */
  tryBegin(uses: readonly Use[]): boolean {
    if (this.deferred.first !== null || this.hostWork !== null || !this.stream.hasRoom()) return false;
    const { lastIssued: last, stream } = this;
    // With nothing called in between, whatever would wait for a repetition waits for the first too, so both are one.
    if (last?.uses === uses && last.sequence === this.scheduler.latestSequence && last.within === OUTSIDE) {
      stream.beginOperation();
      last.position = stream.issued;
      return true;
    }
    return this.tryBeginNew(uses);
  }

  private tryBeginNew(uses: readonly Use[]): boolean {
    for (let index = 0; index < uses.length; index++) if (uses[index].history?.isClearFor(this) === false) return false;
    this.begin(this.create(uses));
    return true;
  }

  /** Adds a step that makes these uses. It throws only what the driver refuses on the spot. */
  submit(step: Step, uses: readonly Use[]): QueueOperation {
    const operation = this.create(uses);
    const isFirst = this.deferred.first === null && this.hostWork === null && !step.isSkippedAfterFailure;
    if (step.kind === 'device' && isFirst && !step.ready && !this.blockerOf(operation) && this.stream.hasRoom()) {
      this.begin(operation);
      step.issue();
    } else {
      this.defer(operation, step);
      // A loop that enqueues without ever yielding must still keep the driver fed.
      while (this.isDriversTurn && this.runFirst('query') === true);
    }
    return operation;
  }

  /** Asks the driver whether an operation is over. A failure stays for the next wait. */
  query(operation = this.last): boolean {
    if (operation === null || operation.isOver) return true;
    const isTurnOver = this.scheduler.poller.startTurn();
    for (let next: Operation | null = operation; next !== null && !isTurnOver();) next = next.advance(isTurnOver);
    return operation.isOver;
  }

  /** Resolves when an operation is over, or rejects with the first unreported failure up to it. */
  done(operation = this.last, signal?: AbortSignal): Promise<void> {
    if (operation === null) return new Promise((resolve) => resolve(signal?.throwIfAborted()));
    const over = this.scheduler.wait(operation, signal, selfWait);
    return this.failures.reports.endWaitAfter(over, ({ rank }) => rank <= operation.position);
  }

  /** The same, but blocking. */
  sync(operation = this.last): void {
    if (operation === null) return;
    this.scheduler.checkCanBlock(operation, 'OL_ERRC_INVALID_QUEUE');
    this.scheduler.block(operation);
    this.failures.reports.throwFirst(({ rank }) => rank <= operation.position);
  }

  /** Keeps its finished work and that work's failures from touching what comes next, for a queue that gets a new user. */
  forgetPast(): void {
    this.failures = new QueueFailures(this.scheduler.failures);
    this.lastIssued = null;
    this.user = {};
  }

  /** Ends its life, once all of its work is over. */
  close(): void {
    this.scheduler.poller.unwatch(this);
  }

  poll(isTurnOver: () => boolean): Activity {
    const moved = this.progress('poll', isTurnOver) === true;
    const hasWork = this.hostWork !== null || (this.deferred.first !== null && !this.isParked);
    this.isWatched = hasWork || this.issued.length > 0 || !this.stream.isIdle;
    return !this.isWatched ? 'idle' : moved ? 'moved' : 'waiting';
  }

  drive(operation: QueueOperation): Operation | null {
    const blocker = this.endCompleted();
    if (blocker !== null || operation.isOver) return blocker;
    const attempt = operation.position > 0 ? (this.stream.block(operation.position), true) : this.runFirst('block');
    return typeof attempt === 'boolean' ? null : attempt;
  }

  advance(isTurnOver: () => boolean): Operation | null {
    const attempt = this.progress('query', isTurnOver);
    return typeof attempt === 'boolean' ? null : attempt;
  }

  hurry({ deferral, position }: QueueOperation): void {
    if (position > 0) this.stream.markEnd();
    else if (deferral !== null) deferral.isAwaited = true;
    this.watch();
  }

  private get isDriversTurn(): boolean {
    const step = this.deferred.first?.item.deferral?.step;
    const isForDriver = (step?.kind === 'device' || step?.kind === 'event') && !step.isSkippedAfterFailure;
    return isForDriver && this.hostWork === null && !this.isParked;
  }

  private create(uses: readonly Use[]): QueueOperation {
    const operation = new QueueOperation(this.scheduler, uses, this);
    this.scheduler.functions.current?.latestOn.set(this.user, operation);
    return operation;
  }

  private defer(operation: QueueOperation, step: Step): void {
    // A function that adds itself to its own queue again and again must not keep the later work from running.
    const isOwnCall = step.kind === 'call' && this.scheduler.functions.current?.operation.queue === this;
    const isForLaterEvent = step.kind === 'event' && !step.on.hasStarted && isBefore(operation, step.on);
    if (isOwnCall || isForLaterEvent) this.scheduler.moveToEnd(operation);
    const ready = step.kind === 'device' ? step.ready : undefined;
    const deferral: Deferral = {
      step,
      link: this.deferred.add(operation),
      hostFunction: step.kind === 'call' ? new HostFunction(operation) : null,
      needsEventLoop: step.kind === 'call' || ready !== undefined,
      isAwaited: false,
      thrown: null,
    };
    operation.deferral = deferral;
    operation.enlist();
    if (step.kind === 'call') this.hostFunctionCount++;
    if (ready !== undefined) void Promise.allSettled([ready]).then(() => this.resume(deferral));
    if (deferral.link.previous === null) this.wake();
  }

  private resume(deferral: Deferral): void {
    deferral.needsEventLoop = false;
    this.wake();
  }

  private readonly wake = (): void => {
    this.isParked = false;
    this.watch();
  };

  private watch(): void {
    this.isWatched = true;
    this.scheduler.poller.watch(this);
  }

  /** Gives an operation the stream's next position. */
  private begin(operation: QueueOperation): void {
    const { stream, lastIssued } = this;
    if (stream.hasSiblings && lastIssued !== null && !covers(lastIssued.uses, operation.uses)) stream.fence();
    stream.beginOperation();
    operation.position = stream.issued;
    this.issued.push((this.lastIssued = operation));
    operation.start();
    if (!this.isWatched) this.watch();
  }

  private blockerOf(operation: QueueOperation): Operation | null {
    return operation.findBlocker((started) => this.follow(started, true));
  }

  /** Has the driver wait for an operation of another queue, or returns false if it cannot. */
  private follow(followed: Operation, takesFailures: boolean): boolean {
    if (!(followed instanceof QueueOperation) || followed.position === 0) return false;
    const other = followed.queue as StreamQueue;
    if ((this.followed.get(other) ?? 0) >= followed.position) return true;
    if (!this.stream.canFollow(other.stream) || !this.stream.hasRoom()) return false;
    if (this.lastIssued !== null && !covers(this.lastIssued.uses, [])) this.stream.fence();
    this.stream.beginOperation();
    this.issued.push({ position: this.stream.issued, followed, takesFailures });
    this.stream.follow(other.stream, followed.position);
    if (takesFailures) this.followed.set(other, followed.position);
    return true;
  }

  /** Runs deferred steps until one must wait or the turn is over. Returns true if anything moved, or what it waits for. */
  private progress(mode: Mode, isTurnOver: () => boolean): Attempt {
    const before = this.stream.completed;
    this.stream.poll();
    let [attempt, moved]: [Attempt, boolean] = [true, false];
    for (; attempt === true && !(moved && isTurnOver()); moved ||= attempt === true) {
      // The driver has passed what this queue waited for, so ending that does not really block.
      for (let followed; (followed = this.endCompleted()) !== null;) this.scheduler.block(followed);
      attempt = (mode === 'query' || !this.isParked) && this.runFirst(mode);
    }
    return moved || this.stream.completed > before || attempt;
  }

  /** Ends what the stream has completed. It stops at another queue's operation that must be ended first. */
  private endCompleted(): Operation | null {
    const { issued, stream } = this;
    for (let entry = issued.at(0); entry !== undefined && entry.position <= stream.completed; entry = issued.at(0)) {
      if (!(entry instanceof QueueOperation) && !entry.followed.isOver) return entry.followed;
      issued.shift();
      if (entry instanceof QueueOperation) this.finish(entry);
      else if (entry.takesFailures) this.failures.causes = bothCauses(this.failures.causes, entry.followed.causes);
    }
    return null;
  }

  private finish(operation: QueueOperation): void {
    this.failures.passOn(operation);
    operation.deferral = null;
    operation.end();
  }

  /** Does the first deferred step, or one slice of it. */
  private runFirst(mode: Mode): Attempt {
    const operation = this.hostWork ?? this.deferred.first?.item;
    if (operation === undefined) return false;
    const deferral = operation.deferral as Deferral;
    const { step, hostFunction } = deferral;
    const blocker = operation.hasStarted ? null : (this.eventBlockerOf(step) ?? this.blockerOf(operation));
    if (blocker !== null) {
      blocker.listen(this.wake);
      this.isParked = true;
      return blocker;
    }
    this.isParked = deferral.needsEventLoop && hostFunction?.state !== 'pending';
    if (this.isParked) return false;
    if (step.kind === 'host' || step.kind === 'call' || step.isSkippedAfterFailure) {
      if (mode === 'block') this.stream.block(this.stream.issued);
      else this.stream.poll();
      if (this.issued.length > 0) return (this.issued.at(0) as Follow).position <= this.stream.completed;
    }
    const isLeftOut =
      step.isSkippedAfterFailure && liveCauses(bothCauses(this.failures.causes, operation.causes), operation.sequence);
    if (isLeftOut || hostFunction?.state === 'ended') return this.endOnHost(operation, deferral);
    if (step.kind === 'host') return this.runSlice(operation, deferral, step.work, mode);
    if (step.kind !== 'call') return this.issue(operation, deferral, mode);
    if (mode === 'poll') this.call(deferral, step.run);
    return false;
  }

  private eventBlockerOf(step: Step): Operation | null {
    return step.kind !== 'event' || step.on.isOver || this.follow(step.on, false) ? null : step.on;
  }

  private issue(operation: QueueOperation, { step, link, isAwaited }: Deferral, mode: Mode): boolean {
    if (!this.stream.hasRoom()) {
      if (mode !== 'block') return false;
      this.stream.drain();
    }
    this.deferred.remove(link);
    operation.deferral = null;
    this.begin(operation);
    try {
      if (step.kind === 'device') step.issue();
    } catch (error) {
      this.failures.fail(operation.position, error);
    }
    if (isAwaited) this.stream.markEnd();
    return true;
  }

  private runSlice(operation: QueueOperation, deferral: Deferral, work: HostWork, mode: Mode): boolean {
    this.startOnHost(operation, deferral);
    try {
      const { done, value: stall } = work.next();
      if (stall && mode === 'block') stall.block();
      if (!done) return !stall;
    } catch (error) {
      deferral.thrown = { error };
    }
    return this.endOnHost(operation, deferral);
  }

  private call(deferral: Deferral, run: () => unknown): void {
    this.isParked = true;
    this.scheduler.functions.start(deferral.hostFunction as HostFunction, run, (result) => {
      if (result.status === 'rejected') deferral.thrown = { error: result.reason };
      this.hostFunctionCount--;
      this.resume(deferral);
    });
  }

  private startOnHost(operation: QueueOperation, { link }: Deferral): void {
    if (operation.hasStarted) return;
    this.deferred.remove(link);
    this.hostWork = operation;
    operation.start();
  }

  private endOnHost(operation: QueueOperation, deferral: Deferral): true {
    this.startOnHost(operation, deferral);
    this.hostWork = null;
    this.stream.skipOperation();
    operation.position = this.stream.issued;
    if (deferral.thrown !== null) this.failures.fail(operation.position, deferral.thrown.error);
    this.finish((this.lastIssued = operation));
    return true;
  }
}
