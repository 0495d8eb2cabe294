// One asynchronous OpenMP operation, from its call to its end. It is ordered here, in TypeScript. A copy goes to libomp
// as soon as all that it waits for is there too, so that a chain of copies needs no turn of the event loop.
import { traceTime } from '../core/trace';
import { isExiting } from '../schedule/exit';
import { bothCauses, type Causes, type Failure, failuresIn } from '../schedule/failures';
import { HostFunction } from '../schedule/host-functions';
import { type Cursors, Operation, type Use } from '../schedule/operation';
import { isBefore, type Link, OUTSIDE } from '../schedule/places';
import type { Activity } from '../schedule/poller';
import { type Dependence, isMutex, useOf, withoutLock } from './dependences';
import { checkDeviceWorks } from './devices';
import type { Mode, Node, TaskGraph } from './graph';
import { type Flag, type Helpers, sleepBriefly } from './helpers';
import type { Job, Running } from './jobs';
import type { Outcome } from './outcome';
import { type Recorder, recorder } from './trace';
import { hold, unhold, type Work } from './work';

/** libomp links each task to all that it follows, so a copy that follows more than this waits here instead. */
const MOST_FOLLOWED = 64;

/** Gives work to the helper threads. With `record` it appears on the timeline. */
export function startWork(
  helpers: Helpers,
  work: Work,
  dependences: readonly Dependence[],
  record: Recorder | null,
): Running<void> {
  work.checkAttached();
  let flag: Flag | null = helpers.submit(work, dependences.map(withoutLock), record !== null);
  return {
    isOver: () => flag?.isSet !== false,
    block: () => flag?.block(),
    finish() {
      helpers.release(flag as Flag, work, record);
      flag = null;
      work.checkAttached();
      checkDeviceWorks(work.name, work.to, work.from);
    },
  };
}

export class OpenMPOperation<Result> extends Operation implements Node {
  isActive = false;
  readonly lockAddresses: readonly bigint[];
  private readonly dependenceUses: readonly Use[];
  private readonly link: Link<Operation>;
  private readonly hostFunction: HostFunction | null;
  private lockState: 'none' | 'wanted' | 'held' = 'none';
  /** The scope in which libomp has it with its depobjs, if it does. */
  private scope: number | null = null;
  /** The copies that libomp makes it wait for. */
  private followed: Operation[] = [];
  /** For depobjs that other native code has: whether its tasks before this are over, and what holds back later ones. */
  private turn: Flag | null = null;
  private readonly holds: (() => void)[] = [];
  private hasStandIn = false;
  private running: Running<Result> | null = null;
  private startTime = 0;
  /** The failure of other work that it fails with. */
  private inherited: Failure | null = null;

  constructor(
    private readonly graph: TaskGraph,
    private readonly job: Job<Result>,
    private readonly dependences: readonly Dependence[],
    private readonly outcome: Outcome<Result>,
  ) {
    const dependenceUses = dependences.map((each) => useOf(graph.history, each));
    super(graph.scheduler, [...job.uses, ...dependenceUses], null);
    this.dependenceUses = dependenceUses;
    this.lockAddresses = dependences.filter(isMutex).map(({ address }) => address);
    this.hostFunction = job.kind === 'task' ? new HostFunction(this) : null;
    if (this.within !== OUTSIDE && this.followsLaterWork()) graph.scheduler.moveToEnd(this);
    this.link = graph.pending.append(this);
    this.enlist();
    hold(job.spans);
  }

  /** For messages. */
  override get description(): string {
    return this.job.kind === 'task' ? `the task ${this.job.run.name || '(anonymous)'}` : this.job.name;
  }

  get needsEventLoop(): boolean {
    return this.hostFunction !== null;
  }

  get isWithHelpers(): boolean {
    return this.job.kind === 'work' && this.running !== null;
  }

  /** Starts a copy if it can, and otherwise leaves the operation to the poller. */
  submit(): void {
    const { graph } = this;
    if (this.job.kind === 'work') this.step('query');
    const shared = this.hasStarted ? [] : this.dependences.filter((each) => graph.isShared(each)).map(withoutLock);
    if (shared.length > 0) {
      this.hasStandIn = true;
      this.turn = graph.helpers.submitTurn(shared);
      this.holds.push(graph.helpers.submitHold(shared));
    }
    graph.activate(this);
  }

  holdNativeTasks(address: bigint): void {
    if (this.scope !== null) return;
    this.hasStandIn = true;
    const named = this.dependences.filter((each) => each.address === address);
    this.holds.push(this.graph.helpers.submitHold(named.map(withoutLock)));
  }

  onLocked(): void {
    this.lockState = 'held';
    this.wake();
  }

  poll(mode: Mode): Activity {
    const hadStarted = this.hasStarted;
    const blocker = this.step(mode);
    if (this.isOver || this.lockState === 'wanted' || this.hostFunction?.state === 'running') return 'idle';
    if (blocker === null) return this.hasStarted === hadStarted ? 'waiting' : 'moved';
    blocker.listen(this.wake);
    return 'idle';
  }

  advance(): Operation | null {
    return this.step('query');
  }

  drive(): Operation | null {
    const blocker = this.step('query');
    if (blocker !== null || this.isOver) return blocker;
    if (this.running === null) sleepBriefly();
    else this.running.block();
    return null;
  }

  override *predecessors(cursors: Cursors): Generator<Operation, void> {
    if (this.hostFunction !== null) yield* this.hostFunction.awaited();
    if (!this.hasStarted) yield* this.graph.locks.holders(this);
    yield* super.predecessors(cursors);
  }

  private readonly wake = (): void => this.graph.activate(this);

  /** OpenMP orders by the time of submission, and so does not let this take its host function's place before those. */
  private followsLaterWork(): boolean {
    return this.dependenceUses
      .flatMap((use) => this.graph.history.conflictsOf(use))
      .some(({ waiting }) => waiting.last !== null && isBefore(this, waiting.last.item));
  }

  /** Starts or ends it if that is possible. Returns the operation that it waits for, if there is one. */
  private step(mode: Mode): Operation | null {
    if (!this.hasStarted) {
      const blocker = this.tryStart(mode);
      if (blocker !== null) return blocker;
    }
    for (let last; (last = this.followed.at(-1)) !== undefined; this.followed.pop()) {
      if (!last.isOver) return last;
      this.causes = bothCauses(this.causes, last.causes);
    }
    const { running } = this;
    if (running?.isOver() === true) this.settle(() => running.finish());
    return null;
  }

  private tryStart(mode: Mode): Operation | null {
    const { job, graph } = this;
    const own = this.causes;
    const followed: Operation[] = [];
    const isWhole =
      job.kind === 'work' &&
      !this.hasStandIn &&
      (!graph.helpers.isScopeFull || this.dependences.some((each) => graph.isShared(each)));
    const scope = job.kind === 'work' ? graph.helpers.currentScope() : null;
    const follow = (started: Operation): boolean =>
      isWhole &&
      this.lockAddresses.length === 0 &&
      (started as OpenMPOperation<unknown>).scope === scope &&
      followed.push(started) <= MOST_FOLLOWED;
    let blocker = this.findBlocker(() => false, job.uses);
    const arrayCauses = this.causes;
    blocker ??= this.findBlocker(follow, this.dependenceUses) ?? this.lockBlocker();
    const mayStart = job.kind === 'work' || (job.kind === 'task' ? mode === 'poll' : mode !== 'exit');
    if (blocker !== null || !mayStart || this.turn?.isSet === false || !this.takeLocks()) {
      this.causes = own;
      return blocker;
    }
    this.followed = followed;
    this.start();
    this.startTime = recorder() === null ? 0 : traceTime();
    if (!this.failAfter(arrayCauses)) this.begin(isWhole ? scope : null);
    return null;
  }

  /** A holder of its locks, once it has asked for them. */
  private lockBlocker(): Operation | null {
    return this.lockState === 'wanted' ? this.graph.locks.holders(this)[0] : null;
  }

  private takeLocks(): boolean {
    if (this.lockAddresses.length > 0 && this.lockState === 'none') {
      this.lockState = 'wanted';
      this.graph.locks.acquire(this);
    }
    return this.lockState !== 'wanted';
  }

  /** What hands data to the host fails if the work on its arrays has. Returns true if so. */
  private failAfter(causes: Causes): boolean {
    const { job } = this;
    const failure =
      causes && job.uses.some((use) => use.writesHostMemory) && [...failuresIn(causes, this.sequence)].pop();
    if (!failure) return false;
    this.running = this.failing(failure.error, job.kind === 'polled' ? () => job.abandon?.() : undefined);
    this.inherited = failure;
    return true;
  }

  private begin(scope: number | null): void {
    const { job, graph } = this;
    try {
      if (job.kind === 'polled') {
        this.running = job.start(this.sequence);
      } else if (job.kind === 'work') {
        const dependences = scope === null ? [] : this.dependences;
        this.running = startWork(graph.helpers, job.work, dependences, recorder()) as Running<Result>;
        this.scope = scope;
      } else {
        graph.scheduler.functions.start(this.hostFunction as HostFunction, job.run, (result) =>
          this.settle(() => {
            if (result.status === 'rejected') throw result.reason;
            return result.value as Result;
          }),
        );
      }
    } catch (error) {
      this.running = this.failing(error);
    }
  }

  private failing(error: unknown, cleanUp?: () => void): Running<Result> {
    const finish = (): never => {
      cleanUp?.();
      throw error;
    };
    return { isOver: () => true, block() {}, finish };
  }

  private settle(finish: () => Result): void {
    const { job, graph, outcome } = this;
    this.running = null;
    try {
      outcome.succeed(finish());
    } catch (error) {
      const { inherited } = this;
      const failure =
        inherited !== null && inherited.error === error ? inherited : graph.scheduler.failures.record(error);
      outcome.fail(failure, this.sequence);
      this.causes = bothCauses(this.causes, failure);
    }
    const details = job.kind === 'task' ? { function: job.run.name } : job.kind === 'polled' ? job.details : undefined;
    if (details !== undefined) recorder()?.(job.name, this.startTime, traceTime(), details);
    if (this.turn !== null) graph.helpers.release(this.turn);
    // A native task that started now could outlive its arrays.
    if (!isExiting()) for (const endHold of this.holds) endHold();
    unhold(job.spans);
    this.end();
    graph.locks.release(this);
    graph.remove(this.link);
  }
}
