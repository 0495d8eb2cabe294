// The order of one queue's work. Whatever the driver can take without blocking goes to it at once. A host function, or
// a copy that touches ordinary memory, is held back here with all that follows, until the work before it is over.
// So no native thread ever waits for JavaScript, and none touches JavaScript's memory after a call has returned.
import { AsyncLocalStorage } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers';
import { refuse } from '../core/errors';
import { Fifo } from '../core/fifo';
import type { DeviceRecord } from '../liboffload/devices';
import { type Activity, watch, type Watched } from './poller';
import { Stream } from '../liboffload/stream';
import { type Failure, type Wait, Waits } from './waits';

/** Work that the host does. It yields between slices, where the event loop may get a turn. */
export type HostWork = Iterator<void, void>;

export type Step =
  | { readonly kind: 'device'; readonly issue: () => void }
  | { readonly kind: 'host'; readonly work: HostWork }
  | { readonly kind: 'call'; readonly run: () => unknown }
  /** `issue` hands the wait to the driver, if the driver can wait for that queue. */
  | { readonly kind: 'wait'; readonly timeline: Timeline; readonly position: number; readonly issue?: () => void };

interface HeldStep {
  readonly step: Step;
  /** Someone waits for its position. */
  awaited: boolean;
  /** It is a running host function, or a wait for another queue, and will wake the timeline when it is over. */
  parked: boolean;
  finished: boolean;
}

/** The most that the host copies in one go. */
export const SLICE_BYTES = 32 << 20;
/** After this long no further step or slice begins in the same turn of the event loop. */
const TURN_MILLISECONDS = 8;

/** The host function that the current code runs for. Tracking it slows all promises, so it is off between them. */
const runningCall = new AsyncLocalStorage<HeldStep>();
let runningCalls = 0;

const OWN_WAIT = 'a host function waits for work that is queued behind it, and would never end';
const DEADLOCK = 'a pending host function stands before this work, and needs the event loop that blocking would stop';

export class Timeline implements Watched {
  /** The position of the last operation that was accepted. */
  submitted = 0;
  readonly stream: Stream;
  private readonly held = new Fifo<HeldStep>();
  private readonly waits = new Waits();
  private watched = false;

  constructor(handle: bigint, device: DeviceRecord) {
    this.stream = new Stream(handle, device, (position, error) => this.waits.fail(position, error));
  }

  /** Whether nothing is held back, so that `begin` may be called. */
  get isDirect(): boolean {
    return this.submitted === this.stream.issued;
  }

  /** Counts an operation that the caller hands to the driver next. */
  begin(): void {
    this.submitted++;
    this.stream.beginOperation();
    if (!this.watched) this.wake();
  }

  /** Adds a step. It throws only what the driver refuses on the spot. */
  submit(step: Step): void {
    if (this.isDirect && step.kind === 'device') {
      this.begin();
      return step.issue();
    }
    this.submitted++;
    this.held.push({ step, awaited: false, parked: false, finished: false });
    if (this.held.length === 1 && step.kind === 'wait') this.advance(false);
    if (!this.watched) this.wake();
  }

  /** Whether `position` is known to be over. */
  hasReached(position: number): boolean {
    return this.stream.completed >= position;
  }

  /** Whether `position` is over, with no failure left to report. */
  isSettled(position: number): boolean {
    return this.hasReached(position) && !this.waits.hasFailure(position);
  }

  /** Asks the driver whether `position` is over. A failure stays for the next wait. */
  query(position = this.submitted): boolean {
    if (this.hasReached(position)) return true;
    const head = this.held.at(0)?.step;
    if (head?.kind === 'wait') head.timeline.query(head.position);
    this.progress(false);
    return this.hasReached(position);
  }

  /** Calls `callback` when `position`, which is not yet over, is. */
  whenReached(position: number, callback: () => void): void {
    this.addWait({ position, reports: false, end: callback });
  }

  /** Resolves when `position` is over, or rejects with the first unreported failure up to it. */
  done(position: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const giveUp = (reason: unknown): void => {
        this.waits.remove(wait);
        end({ position, error: reason });
      };
      const abort = (): void => giveUp(signal?.reason);
      const end = (failure: Failure | undefined): void => {
        signal?.removeEventListener('abort', abort);
        if (failure === undefined) resolve();
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it is whatever a host function threw
        else reject(failure.error);
      };
      const wait: Wait = { position, reports: true, end };
      if (this.hasReached(position)) return end(this.waits.takeFailure(position));
      signal?.addEventListener('abort', abort);
      this.addWait(wait);
      this.wake();
      const call = runningCalls > 0 ? runningCall.getStore() : undefined;
      if (call === undefined || !this.dependsOn(position, (held) => held === call)) return;
      // A host function may start a wait that it does not await. One that is still running a turn later is stuck in it.
      setImmediate(() => call.finished || giveUp(refuse('OL_ERRC_INVALID_QUEUE', OWN_WAIT)));
    });
  }

  canBlock(position: number): boolean {
    return position <= this.stream.issued || !this.dependsOn(position, isPendingCall);
  }

  checkCanBlock(position: number): void {
    if (!this.canBlock(position)) throw refuse('OL_ERRC_INVALID_QUEUE', `${DEADLOCK}; await done() instead`);
  }

  /** Blocks until `position` is over. `canBlock` must have said yes. */
  block(position: number): void {
    while (this.stream.issued < position) {
      const { step } = this.held.at(0) as HeldStep;
      if (step.kind === 'wait') step.timeline.block(step.position);
      else if (step.kind === 'host') this.stream.block(this.stream.issued);
      this.runHead(false);
    }
    this.stream.block(position);
    this.waits.reach(this.stream.completed);
  }

  /** Blocks until `position` is over, and throws the first unreported failure up to it. */
  sync(position: number): void {
    this.checkCanBlock(position);
    let failure: Failure | undefined;
    // A pending done() for an earlier position takes the failure first, so this must stand among the waits to inherit it.
    if (this.hasReached(position) || this.waits.isEmpty) {
      this.block(position);
      failure = this.waits.takeFailure(position);
    } else {
      failure = this.blockAmongWaits(position);
    }
    if (failure !== undefined) throw failure.error;
  }

  /** The same for a blocking copy, which is on no queue and so leaves the failure for this one's wait too. */
  syncForCopy(position: number): void {
    this.block(position);
    const failure = this.waits.peekFailure(position);
    if (failure !== undefined) throw failure.error;
  }

  /** The first failure that no wait has reported. */
  takeFailure(): Failure | undefined {
    return this.waits.takeFailure(Infinity);
  }

  poll(): Activity {
    const moved = this.progress(true);
    const head = this.held.at(0);
    this.watched = this.stream.completed < this.stream.issued || (head !== undefined && !head.parked);
    return !this.watched ? 'idle' : moved ? 'moved' : 'waiting';
  }

  private blockAmongWaits(position: number): Failure | undefined {
    let result: Failure | undefined;
    this.waits.add({ position, reports: true, end: (failure) => (result = failure) });
    this.block(position);
    return result;
  }

  private wake(): void {
    this.watched = true;
    watch(this);
  }

  private addWait(wait: Wait): void {
    this.waits.add(wait);
    const ahead = wait.position - this.stream.issued;
    if (ahead > 0) (this.held.at(ahead - 1) as HeldStep).awaited = true;
    else this.stream.markerWanted = true;
  }

  private progress(mayCall: boolean): boolean {
    const before = this.stream.completed;
    this.stream.poll();
    const ran = this.advance(mayCall);
    this.waits.reach(this.stream.completed);
    return ran || this.stream.completed > before;
  }

  /** Runs held steps until one must wait or the turn is over, and says whether any ran. */
  private advance(mayCall: boolean): boolean {
    if (this.held.length === 0) return false;
    const deadline = performance.now() + TURN_MILLISECONDS;
    if (!this.runHead(mayCall)) return false;
    while (this.held.length > 0 && performance.now() < deadline && this.runHead(mayCall));
    return true;
  }

  /** Does the first held step, or one slice of it. False if it must wait. */
  private runHead(mayCall: boolean): boolean {
    const held = this.held.at(0) as HeldStep;
    const { step } = held;
    if (step.kind === 'device') return this.issueHead(step.issue);
    if (step.kind === 'wait') {
      if (step.timeline.hasReached(step.position)) return this.issueHead(() => {});
      if (step.issue !== undefined && step.position <= step.timeline.stream.issued) return this.issueHead(step.issue);
      if (!held.parked) step.timeline.whenReached(step.position, () => this.unpark(held));
      held.parked = true;
      return false;
    }
    this.stream.poll();
    if (this.stream.completed < this.stream.issued) return false;
    if (step.kind === 'host') return this.runSlice(step.work);
    if (mayCall && !held.parked && !held.finished) this.startCall(held, step.run);
    return held.finished && this.skipHead();
  }

  private issueHead(issue: () => void): true {
    const { awaited } = this.held.at(0) as HeldStep;
    this.held.shift();
    this.stream.beginOperation();
    try {
      issue();
    } catch (error) {
      this.waits.fail(this.stream.issued, error);
    }
    this.stream.markerWanted = awaited;
    return true;
  }

  private skipHead(): true {
    this.held.shift();
    this.stream.skipOperation();
    return true;
  }

  private runSlice(work: HostWork): true {
    try {
      if (work.next().done !== true) return true;
    } catch (error) {
      this.waits.fail(this.stream.issued + 1, error);
    }
    return this.skipHead();
  }

  private startCall(held: HeldStep, run: () => unknown): void {
    const position = this.stream.issued + 1;
    const finish = (): void => {
      held.finished = true;
      if (--runningCalls === 0) runningCall.disable();
      this.unpark(held);
    };
    held.parked = true;
    runningCalls++;
    new Promise((resolve) => resolve(runningCall.run(held, run))).then(finish, (error) => {
      this.waits.fail(position, error);
      finish();
    });
  }

  private unpark(held: HeldStep): void {
    held.parked = false;
    this.wake();
  }

  /** Whether a held step that `matches` must be over before `position` can be, on this queue or one that it waits for. */
  private dependsOn(position: number, matches: (held: HeldStep) => boolean): boolean {
    const scanned = new Map<Timeline, number>();
    const pending: [Timeline, number][] = [[this, position]];
    for (const [timeline, until] of pending) {
      const count = until - timeline.stream.issued;
      for (let index = scanned.get(timeline) ?? 0; index < count; index++) {
        const held = timeline.held.at(index) as HeldStep;
        if (matches(held)) return true;
        if (held.step.kind === 'wait') pending.push([held.step.timeline, held.step.position]);
        scanned.set(timeline, index + 1);
      }
    }
    return false;
  }
}

function isPendingCall({ step, finished }: HeldStep): boolean {
  return step.kind === 'call' && !finished;
}
