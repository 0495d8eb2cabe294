// Work for the end of the thread. Under jest, `process` is a copy that never fires 'exit', and each suite has its own
// copy of this module, so there is one listener on the real object. It holds a suite only while that has work for it.
import { writeSync } from 'node:fs';
import { runInThisContext } from 'node:vm';
import { once } from '../../bindings/native';
import { oncePerThread } from '../../bindings/openmp-shared';

const realProcess = once(() => runInThisContext('process') as NodeJS.Process & { _exiting?: boolean });

/** The functions that run, before any other 'exit' listener, when the process or this Worker exits. */
export const exitJobs = oncePerThread('exit', () => {
  const jobs = new Set<() => void>();
  realProcess().prependListener('exit', () => jobs.forEach((job) => job()));
  return jobs;
});

/** Whether the event loop has had its last turn. */
export function isExiting(): boolean {
  return realProcess()._exiting === true;
}

/** The end of the thread, as the record of failures needs it. */
export interface AtExit {
  jobs(): Set<() => void>;
  /** Prints a message, and makes the exit code tell of a failure. */
  fail(message: string): void;
}

/** The real end of the process, or of this Worker. */
export const REAL_EXIT: AtExit = {
  jobs: exitJobs,
  fail(message) {
    // The streams of `process` may write in a later turn of the event loop, and there is none.
    writeSync(2, message);
    realProcess().exitCode ||= 1;
  },
};
