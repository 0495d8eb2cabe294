// What an asynchronous operation does once its turn has come.
import type { Span } from '../memory/spans';
import type { Use } from '../schedule/operation';
import type { Work } from './work';

/** A job that has begun. */
export interface Running<Result> {
  /** Whether it is over. This does not block. */
  isOver(): boolean;
  /** Blocks for a while, or until it is over. */
  block(): void;
  /** Gives its result, or throws its failure. It is called once, when the job is over. */
  finish(): Result;
}

interface Common {
  /** For messages and the timeline. */
  readonly name: string;
  /** The memory that is kept alive from its submission until it is over. */
  readonly spans: readonly Span[];
  /** Its part in the order of work on arrays. */
  readonly uses: readonly Use[];
}

export type Job<Result> = Common &
  (
    | /** A copy or a fill, which libomp can take together with its depobjs. */ {
        readonly kind: 'work';
        readonly work: Work;
      }
      /** A function of the caller's. */
    | { readonly kind: 'task'; readonly run: () => unknown }
    /** Something that this thread begins, and then polls. */
    | {
        readonly kind: 'polled';
        /** Read when it is over. Without them it is left off the timeline. */
        readonly details?: Record<string, unknown>;
        start(sequence: number): Running<Result>;
        /** What it does instead of starting, if it would hand the results of failed work to the host. */
        abandon?(): void;
      }
  );

/** A job that is over as soon as it has begun. */
export function finished<Result>(result: Result): Running<Result> {
  return { isOver: () => true, block() {}, finish: () => result };
}

/** A job that only takes a place in the order. */
export function emptyJob(name: string): Job<void> {
  return { kind: 'polled', name, spans: [], uses: [], start: () => finished(undefined) };
}

/** Blocks until a job is over, and gives its result. */
export function runToEnd<Result>(running: Running<Result>): Result {
  while (!running.isOver()) running.block();
  return running.finish();
}
