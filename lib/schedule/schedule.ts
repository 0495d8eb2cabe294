// The order of one queue's work. Whatever the driver can take without blocking goes to it at once. Anything else is
// deferred here, with all that follows it: a host function, a copy of ordinary memory, or work that a full driver has no
// room for. So no native thread ever waits for JavaScript, and none touches JavaScript's memory after a call has returned.
import { refuse } from '../core/errors';
import { Fifo } from '../core/fifo';
import { HostCall, HostFunctions, SelfWait } from './host-functions';
import { type Activity, Poller, type Watched } from './poller';
import type { Stream } from './stream';
import { type QueueFailure, type Waiter, Waiters } from './waiters';

/** What host work yields when it cannot go on until the driver has finished something. */
export interface Stall {
  /** Blocks until the work can go on. */
  block(): void;
}

/** Work that the host does. It yields between slices, where the event loop may get a turn. */
export type HostWork = Iterator<Stall | void, void>;

/** One operation of a queue. */
export type Step =
  | { readonly kind: 'device'; readonly issue: () => void }
  | { readonly kind: 'host'; readonly work: HostWork }
  | { readonly kind: 'call'; readonly run: () => unknown }
  /** Waits for another queue's position. `issue` hands that to the driver, if the driver can wait for that queue. */
  | { readonly kind: 'dependence'; readonly on: Schedule; readonly position: number; readonly issue?: () => void };

interface DeferredStep {
  readonly step: Step;
  /** The state of a `call` step. */
  readonly call: HostCall | null;
  /** True if someone waits for its position. */
  awaited: boolean;
  /** True for a running host function, or a dependence on another queue. It wakes the schedule when it is over. */
  parked: boolean;
}

/** Who is running deferred steps. Only the poller calls host functions, and only a blocking wait may block. */
type Mode = 'poll' | 'query' | 'block';

const SELF_WAIT = 'a host function waits for work that is queued behind it, and would never end';
const DEADLOCK = 'a pending host function stands before this work, and needs the event loop that blocking would stop';

/** What the schedules of one library share. */
export class Scheduler {
  readonly hostFunctions = new HostFunctions();
  /** The schedules that have not been closed. */
  readonly schedules = new Set<Schedule>();
  /** How many schedules there have ever been. */
  opened = 0;

  constructor(readonly poller = new Poller()) {}

  /** Blocks until all work is over, or refuses at once if a host function is pending. */
  finishAll(): void {
    for (const schedule of this.schedules) schedule.checkCanBlock(schedule.submitted);
    for (const schedule of this.schedules) schedule.block(schedule.submitted);
  }
}

/** One queue's operations, which are numbered from 1. An operation's number is its position. */
export class Schedule implements Watched {
  /** The position of the last operation that was accepted. */
  submitted = 0;
  private readonly deferred = new Fifo<DeferredStep>();
  private readonly waiters = new Waiters();
  private watched = false;

  constructor(
    private readonly stream: Stream,
    private readonly scheduler: Scheduler,
  ) {
    scheduler.schedules.add(this);
    scheduler.opened++;
  }

  /** True if no operation is deferred and the driver has room, so the next one can go straight to the driver. */
  get canSubmitDirectly(): boolean {
    return this.submitted === this.stream.issued && this.stream.hasRoom();
  }

  /** Counts an operation that the caller hands to the driver next. `canSubmitDirectly` must be true. */
  begin(): void {
    this.submitted++;
    this.stream.beginOperation();
    if (!this.watched) this.wake();
  }

  /** Adds a step. It throws only what the driver refuses on the spot. */
  submit(step: Step): void {
    if (step.kind === 'device' && this.canSubmitDirectly) {
      this.begin();
      return step.issue();
    }
    this.submitted++;
    this.deferred.push({ step, call: step.kind === 'call' ? new HostCall() : null, awaited: false, parked: false });
    if (this.deferred.length === 1) this.wake();
    // A loop that enqueues without ever yielding must still keep the driver fed.
    while (isForDriver(this.deferred.at(0)) && this.runHead('query'));
  }

  /** Notes that the operation at `position` failed. The next caller who waits for it is told. */
  fail(position: number, error: unknown): void {
    this.waiters.fail(position, error);
  }

  /** Gives the first failure that has not been reported, and counts all as reported. */
  takeFailure(): QueueFailure | undefined {
    return this.waiters.takeFailure(Infinity);
  }

  /** True if `position` is known to be over. */
  hasReached(position: number): boolean {
    return this.stream.completed >= position;
  }

  /** True if `position` is over, with no failure left to report. */
  isSettled(position: number): boolean {
    return this.hasReached(position) && !this.waiters.hasFailure(position);
  }

  /** Asks the driver whether `position` is over. A failure stays for the next wait. */
  query(position = this.submitted): boolean {
    if (this.hasReached(position)) return true;
    const head = position > this.stream.issued ? this.deferred.at(0)?.step : undefined;
    if (head?.kind === 'dependence') head.on.query(head.position);
    this.progress('query', this.scheduler.poller.startTurn());
    return this.hasReached(position);
  }

  /** Calls `callback` when `position` is over, which may be at once. Failures stay for the next wait. */
  whenReached(position: number, callback: () => void): void {
    if (!this.hasReached(position)) return this.addWaiter({ position, takesFailures: false, end: callback });
    this.waiters.reach(this.stream.completed);
    callback();
  }

  /** Resolves when `position` is over, or rejects with the first unreported failure up to it. */
  done(position: number, signal?: AbortSignal): Promise<void> {
    const caller = this.scheduler.hostFunctions.current;
    const isSelfWait = caller !== undefined && this.dependsOn(position, ({ call }) => call === caller);
    let giveUp: (reason: unknown) => void;
    const promise = new (isSelfWait ? SelfWait : Promise<void>)((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => giveUp(signal?.reason);
      const end = (failure: QueueFailure | undefined): void => {
        signal?.removeEventListener('abort', abort);
        if (failure === undefined) resolve();
        else reject(failure.error);
      };
      if (this.hasReached(position)) return end(this.waiters.takeFailure(position));
      const waiter: Waiter = { position, takesFailures: true, end };
      giveUp = (error) => void (this.waiters.remove(waiter) && end({ position, error }));
      signal?.addEventListener('abort', abort);
      this.addWaiter(waiter);
    });
    if (caller !== undefined && promise instanceof SelfWait && !signal?.aborted) {
      promise.onDeadlock = () => void (caller.finished || giveUp(refuse('OL_ERRC_INVALID_QUEUE', SELF_WAIT)));
      this.scheduler.hostFunctions.noteSelfWait(caller, promise);
    }
    return promise;
  }

  /** True if `position` can be reached without the event loop, which means that no host function stands before it. */
  canBlock(position: number): boolean {
    return position <= this.stream.issued || !this.dependsOn(position, isPendingCall);
  }

  /** Refuses to block for a position that needs the event loop. */
  checkCanBlock(position: number): void {
    if (!this.canBlock(position)) throw refuse('OL_ERRC_INVALID_QUEUE', `${DEADLOCK}; await done() instead`);
  }

  /** Blocks until `position` is over. `canBlock` must be true. Failures stay for the next wait. */
  block(position: number): void {
    while (this.stream.issued < position) {
      const { step } = this.deferred.at(0) as DeferredStep;
      if (step.kind === 'dependence') step.on.block(step.position);
      // The other queue's waiters have just run, and may have moved this one on.
      if (this.deferred.at(0)?.step === step) this.runHead('block');
    }
    this.stream.block(position);
    this.waiters.reach(this.stream.completed);
  }

  /** Blocks until `position` is over, and throws the first unreported failure up to it. */
  sync(position: number): void {
    this.checkCanBlock(position);
    let failure: QueueFailure | undefined;
    if (this.waiters.isEmpty || this.hasReached(position)) {
      this.block(position);
      failure = this.waiters.takeFailure(position);
    } else {
      failure = this.blockAsWaiter(position);
    }
    if (failure !== undefined) throw failure.error;
  }

  /** The same for a blocking copy. That is on no queue, so it leaves the failure for this queue's next wait too. */
  syncForCopy(position: number): void {
    this.block(position);
    const failure = this.waiters.failureForCopy(position);
    if (failure !== undefined) throw failure.error;
  }

  /** Ends its life, once all of its work is over. */
  close(): void {
    this.scheduler.schedules.delete(this);
    this.scheduler.poller.unwatch(this);
  }

  poll(isTurnOver: () => boolean): Activity {
    const moved = this.progress('poll', isTurnOver);
    this.watched = !this.stream.isIdle || this.deferred.at(0)?.parked === false;
    return !this.watched ? 'idle' : moved ? 'moved' : 'waiting';
  }

  arrangeWakeUp(): boolean {
    // Work that nobody waits for needs no prompt answer, and a new waiter wakes the poller.
    if (this.waiters.isEmpty && this.deferred.length === 0) return true;
    return this.stream.arrangeWakeUp(() => this.wake());
  }

  /** A pending `done()` for an earlier position takes a failure first, and only a waiter inherits it from there. */
  private blockAsWaiter(position: number): QueueFailure | undefined {
    let result: QueueFailure | undefined;
    this.waiters.add({ position, takesFailures: true, end: (failure) => (result = failure) });
    this.block(position);
    return result;
  }

  private wake(): void {
    this.watched = true;
    this.scheduler.poller.watch(this);
  }

  private addWaiter(waiter: Waiter): void {
    this.waiters.add(waiter);
    const ahead = waiter.position - this.stream.issued;
    if (ahead > 0) (this.deferred.at(ahead - 1) as DeferredStep).awaited = true;
    else this.stream.markEnd();
    this.wake();
  }

  /** Runs deferred steps until one must wait or the turn is over, and ends waiters. Returns true if anything moved. */
  private progress(mode: Mode, isTurnOver: () => boolean): boolean {
    const before = this.stream.completed;
    this.stream.poll();
    const ran = this.deferred.length > 0 && this.runHead(mode);
    while (ran && this.deferred.length > 0 && !isTurnOver() && this.runHead(mode));
    this.waiters.reach(this.stream.completed);
    return ran || this.stream.completed > before;
  }

  /** Does the first deferred step, or one slice of it. Returns false if it must wait. */
  private runHead(mode: Mode): boolean {
    const head = this.deferred.at(0) as DeferredStep;
    const { step, call } = head;
    if (step.kind === 'device') return this.issueHead(step.issue, mode);
    if (step.kind === 'dependence') {
      if (step.on.hasReached(step.position)) return this.issueHead(() => {}, mode);
      if (step.issue !== undefined && step.position <= step.on.stream.issued) return this.issueHead(step.issue, mode);
      if (!head.parked) step.on.whenReached(step.position, () => this.unpark(head));
      head.parked = true;
      return false;
    }
    if (mode === 'block') this.stream.block(this.stream.issued);
    else this.stream.poll();
    if (!this.hasReached(this.stream.issued)) return false;
    if (step.kind === 'host') return this.runSlice(step.work, mode);
    if (call?.finished) return this.skipHead();
    if (mode === 'poll' && !head.parked) this.startCall(head, step.run);
    return false;
  }

  private issueHead(issue: () => void, mode: Mode): boolean {
    if (!this.stream.hasRoom()) {
      if (mode !== 'block') return false;
      this.stream.drain();
    }
    const { awaited } = this.deferred.at(0) as DeferredStep;
    this.deferred.shift();
    this.stream.beginOperation();
    try {
      issue();
    } catch (error) {
      this.fail(this.stream.issued, error);
    }
    if (awaited) this.stream.markEnd();
    return true;
  }

  private skipHead(): true {
    this.deferred.shift();
    this.stream.skipOperation();
    return true;
  }

  private runSlice(work: HostWork, mode: Mode): boolean {
    try {
      const { done, value: stall } = work.next();
      if (stall && mode === 'block') stall.block();
      if (!done) return !stall;
    } catch (error) {
      this.fail(this.stream.issued + 1, error);
    }
    return this.skipHead();
  }

  private startCall(head: DeferredStep, run: () => unknown): void {
    const position = this.stream.issued + 1;
    head.parked = true;
    this.scheduler.hostFunctions.start(head.call as HostCall, run, (thrown) => {
      if (thrown !== undefined) this.fail(position, thrown.error);
      this.unpark(head);
    });
  }

  private unpark(step: DeferredStep): void {
    step.parked = false;
    this.wake();
  }

  /** True if a deferred step that `matches` must be over before `position` is, here or on a queue that this waits for. */
  private dependsOn(position: number, matches: (step: DeferredStep) => boolean): boolean {
    const scanned = new Map<Schedule, number>();
    const pending: [Schedule, number][] = [[this, position]];
    for (const [schedule, until] of pending) {
      const count = until - schedule.stream.issued;
      for (let index = scanned.get(schedule) ?? 0; index < count; index++) {
        const deferred = schedule.deferred.at(index) as DeferredStep;
        if (matches(deferred)) return true;
        if (deferred.step.kind === 'dependence') pending.push([deferred.step.on, deferred.step.position]);
        scanned.set(schedule, index + 1);
      }
    }
    return false;
  }
}

function isForDriver(deferred: DeferredStep | undefined): boolean {
  return deferred?.step.kind === 'device' || deferred?.step.kind === 'dependence';
}

function isPendingCall({ call }: DeferredStep): boolean {
  return call !== null && !call.finished;
}
