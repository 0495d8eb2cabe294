// What one thread's asynchronous OpenMP operations share, and the polling that moves them on.
import { performance } from 'node:perf_hooks';
import { refuse } from '../core/errors';
import { Fifo } from '../core/fifo';
import { ledger } from '../memory/allocations';
import { exitJobs, isExiting } from '../schedule/exit';
import { Reports } from '../schedule/failures';
import { Access } from '../schedule/history';
import { History, type Operation } from '../schedule/operation';
import { type Link, PlaceList } from '../schedule/places';
import type { Activity, Watched } from '../schedule/poller';
import { type Dependence, useOf } from './dependences';
import { countSharedAddresses, Helpers, sleepBriefly } from './helpers';
import { Locks, type LockUser } from './locks';

const EXIT_PATIENCE_MILLISECONDS = 2000;

/** Who moves an operation on. Only the poller calls a task's function, and at exit only copies begin. */
export type Mode = 'poll' | 'query' | 'exit';

/** An operation, as the graph needs it. */
export interface Node extends Operation, LockUser {
  /** True while the helper threads have it. */
  readonly isWithHelpers: boolean;
  /** True while it is among those to poll. */
  isActive: boolean;
  /** Does what has become possible. `idle` says that it will call `activate` when it next needs a poll. */
  poll(mode: Mode): Activity;
  /** Holds back what other native code submits with this address from now on, unless libomp knows of it already. */
  holdNativeTasks(address: bigint): void;
}

/** Refuses an asynchronous call once the event loop has had its last turn. */
export function checkNotExiting(): void {
  if (isExiting()) throw refuse('OFFLOAD_FAIL', 'the process is exiting; use the blocking copies');
}

export class TaskGraph implements Watched {
  readonly scheduler = ledger.scheduler;
  /** The uses that depobjs make of their addresses. */
  readonly history = new History();
  /** The rank of each is its operation's sequence number. */
  readonly reports = new Reports(this.scheduler.failures);
  readonly locks = new Locks<Node>();
  /** The unfinished operations, in the order of their calls. */
  readonly pending = new PlaceList<Operation>();
  /** The waits for everything that was called before them, in the order of their calls. */
  private readonly waits = new Fifo<{ readonly sequence: number; settle(): void }>();
  private readonly active: Node[] = [];
  /** For each address, how many depobjs' handles native code may have been given. */
  private readonly shared = new Map<bigint, number>();
  private startedHelpers: Helpers | undefined;

  /** The helper threads, or a refusal where there are none. */
  get helpers(): Helpers {
    return (this.startedHelpers ??= new Helpers());
  }

  /** Whether native code may have made tasks with this dependence. */
  isShared({ address }: Dependence): boolean {
    return this.shared.has(address);
  }

  /** Notes that a depobj's handle has been taken. */
  share(dependence: Dependence): void {
    const count = this.shared.get(dependence.address) ?? 0;
    this.shared.set(dependence.address, count + 1);
    if (count > 0) return;
    countSharedAddresses(1);
    for (const { waiting, started } of this.history.conflictsOf(useOf(this.history, dependence, Access.End))) {
      const users = started.filter((each) => !each.isOver);
      for (let link = waiting.first; link !== null; link = link.next) users.push(link.item);
      for (const user of users) (user as Node).holdNativeTasks(dependence.address);
    }
  }

  /** Undoes one `share`. */
  unshare(address: bigint): void {
    const count = (this.shared.get(address) as number) - 1;
    if (count > 0) return void this.shared.set(address, count);
    this.shared.delete(address);
    countSharedAddresses(-1);
  }

  /** Calls `settle` when every operation from before `sequence` is over, which may be at once. */
  waitForAll(sequence: number, settle: () => void): void {
    if (this.pending.first === null) settle();
    else this.waits.push({ sequence, settle });
  }

  /** Takes an operation that is over out of `pending`. */
  remove(link: Link<Operation>): void {
    const { pending, waits } = this;
    pending.remove(link);
    for (let wait; (wait = waits.at(0)) && wait.sequence < (pending.first?.item.sequence ?? Infinity);) {
      waits.shift();
      wait.settle();
    }
  }

  /** Has an operation polled until it says `idle`. */
  activate(node: Node): void {
    if (node.isActive) return;
    node.isActive = true;
    this.active.push(node);
    exitJobs().add(this.finishCopies);
    this.scheduler.poller.watch(this);
  }

  poll(): Activity {
    const hasMoved = this.pollActive('poll');
    if (this.active.length > 0) return hasMoved ? 'moved' : 'waiting';
    // All that is left waits for a task, whose own timers and sockets decide whether the process lives on.
    exitJobs().delete(this.finishCopies);
    return 'idle';
  }

  /** Returns whether anything moved. A whole chain ends in one pass, since each link activates the next. */
  private pollActive(mode: Mode): boolean {
    const { active } = this;
    const calledBefore = this.scheduler.nextSequence();
    let [kept, hasMoved] = [0, false];
    for (let index = 0; index < active.length; index++) {
      const node = active[index];
      node.isActive = false;
      // What a task submits waits for the next turn, so that tasks cannot keep the event loop from running.
      const activity = node.sequence > calledBefore ? 'waiting' : node.poll(mode);
      hasMoved ||= activity !== 'waiting';
      if (activity === 'idle' || node.isActive) continue;
      node.isActive = true;
      active[kept++] = node;
    }
    active.length = kept;
    return hasMoved;
  }

  /** libomp runs all that it can before the process ends. That must happen while the arrays and the driver exist. */
  private readonly finishCopies = (): void => {
    let movedAt = performance.now();
    do {
      if (this.pollActive('exit')) movedAt = performance.now();
      else sleepBriefly();
    } while (
      this.active.some((node) => node.isWithHelpers) &&
      performance.now() - movedAt < EXIT_PATIENCE_MILLISECONDS
    );
  };
}

/** This thread's graph. It starts no library until it is given work. */
export const taskGraph = new TaskGraph();
