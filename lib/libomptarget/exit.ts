// Work for the end of the process. Under jest, `process` is a copy that never fires 'exit', and each suite has its own
// copy of this module, so there is one listener on the real object. It holds a suite only while that has work for it.
import { runInThisContext } from 'node:vm';
import { once } from '../../bindings/native';
import { oncePerThread } from '../../bindings/openmp-shared';

const realProcess = once(() => runInThisContext('process') as NodeJS.Process & { _exiting?: boolean });

const jobs = oncePerThread('exit', () => {
  const all = new Set<() => void>();
  realProcess().prependListener('exit', () => all.forEach((job) => job()));
  return all;
});

export function beforeExit(job: () => void): void {
  jobs().add(job);
}

export function cancelBeforeExit(job: () => void): void {
  jobs().delete(job);
}

/** Whether the event loop has had its last turn. */
export function isExiting(): boolean {
  return realProcess()._exiting === true;
}
