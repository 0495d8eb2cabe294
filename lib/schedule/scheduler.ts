// What all of a thread's work shares, in both libraries: its order, its failures, and the two ways to wait for it.
import { type ErrorCode, refuse } from '../core/errors';
import type { AtExit } from './exit';
import { Failures } from './failures';
import { HostFunctions } from './host-functions';
import { type Caller, Operation, Search, type Use } from './operation';
import { OUTSIDE } from './places';
import { Poller } from './poller';

const NEEDS_EVENT_LOOP =
  'this would block for work that needs the event loop, because a host function, a task or a compile stands before it; ' +
  'await that work first';

/** Waiting ends earlier work, which may call an `onDispose`, which may dispose what the waiting call was given. */
export function checkNotReleased(uses: readonly Use[], code: ErrorCode): void {
  if (uses.some(({ resource }) => resource?.released)) throw refuse(code, 'an array was disposed during the call');
}

/** A call that the host makes at once, when what conflicts with it is over. Nothing ever waits for it. */
class BlockingCall extends Operation {
  get needsEventLoop(): boolean {
    return false;
  }

  drive(): Operation | null {
    return this.advance();
  }

  advance(): Operation | null {
    const blocker = this.findBlocker(() => false);
    this.isOver = blocker === null;
    return blocker;
  }
}

/** One thread's order of work. */
export class Scheduler implements Caller {
  readonly functions = new HostFunctions();
  readonly failures: Failures;
  /** The sequence number that was given out last. */
  latestSequence = 0;

  constructor(
    readonly poller = new Poller(),
    exit?: AtExit,
  ) {
    this.failures = new Failures(() => this.nextSequence(), exit);
  }

  nextSequence(): number {
    return ++this.latestSequence;
  }

  get within(): readonly number[] {
    return this.functions.current?.within ?? OUTSIDE;
  }

  /**
   * Moves a new operation to the end of the order, with all that its host function submits from now on. That is for one
   * which must follow work that lies behind the function, and so cannot take its place.
   */
  moveToEnd(operation: Operation): void {
    const { current } = this.functions;
    operation.within = OUTSIDE;
    if (current !== undefined) current.within = OUTSIDE;
  }

  /** True if an operation can end without the event loop. */
  canBlock(operation: Operation): boolean {
    return operation.isOver || !new Search((each) => each.needsEventLoop).reaches(operation);
  }

  /** Refuses to block for an operation that needs the event loop. */
  checkCanBlock(operation: Operation, code: ErrorCode): void {
    if (!this.canBlock(operation)) throw refuse(code, NEEDS_EVENT_LOOP);
  }

  /** Blocks until an operation is over. `canBlock` must be true. */
  block(operation: Operation): void {
    for (const pending = [operation]; pending.length > 0;) {
      const last = pending[pending.length - 1];
      const blocker = last.isOver ? (pending.pop(), null) : last.drive();
      if (blocker !== null) pending.push(blocker);
    }
  }

  /** True if nothing that is pending conflicts with these uses. */
  isClear(uses: readonly Use[]): boolean {
    return new BlockingCall(this, uses, null).advance() === null;
  }

  /** Blocks until the host may make these uses. It leaves failures for the next wait. */
  finishUses(uses: readonly Use[], code: ErrorCode): Operation | null {
    if (uses.every(({ history }) => history === null || history.isClearFor(null))) return null;
    const call = new BlockingCall(this, uses, null);
    const live = uses.filter(({ resource }) => resource?.released === false);
    this.checkCanBlock(call, code);
    this.block(call);
    checkNotReleased(live, code);
    return call;
  }

  /** The same, but it throws a failure of the work that the uses come after. */
  blockForUses(uses: readonly Use[], code: ErrorCode): void {
    const call = this.finishUses(uses, code);
    if (call !== null) this.failures.throwFirst(call.causes, call.sequence);
  }

  /** Like `finishUses`, but it returns false where that would refuse. */
  tryBlockForUses(uses: readonly Use[]): boolean {
    const call = new BlockingCall(this, uses, null);
    if (!this.canBlock(call)) return false;
    this.block(call);
    return true;
  }

  /** Resolves when an operation is over. `deadlock` gives the error for a host function that this would keep from ending. */
  wait(operation: Operation, signal: AbortSignal | undefined, deadlock: (caller: Operation) => Error): Promise<void> {
    const caller = this.functions.current;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (operation.isOver) return resolve();
      const settle = (how: (reason: Error) => void, reason?: unknown): void => {
        operation.stopListening(onChange);
        signal?.removeEventListener('abort', onAbort);
        caller?.waits.delete(inner);
        how(reason as Error);
      };
      const onChange = (): void => void (operation.isOver && settle(() => resolve()));
      const onAbort = (): void => settle(reject, signal?.reason);
      const inner = { operation, refuse: () => settle(reject, caller && deadlock(caller.operation)) };
      signal?.addEventListener('abort', onAbort);
      caller?.addWait(inner);
      operation.listen(onChange);
    });
  }
}
