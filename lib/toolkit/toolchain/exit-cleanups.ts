// What `process.exit` must not leave behind when it interrupts a build: running tools, and their scratch folder.
import { readFileSync } from 'node:fs';
import { namesIn } from '../../../bindings/installation';

/** For housekeeping, which races with other processes and may meet a read-only folder. Undefined if `action` throws. */
export function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/**
 * Kills a process and all that it has started, such as clang's linker.
 * A process group would be simpler, but a tool in a group of its own would no longer hear the terminal's Ctrl-C.
 */
export function killWithDescendants(id: number): void {
  // Once it is stopped, it starts no child that the list below would miss.
  attempt(() => process.kill(id, 'SIGSTOP'));
  for (const thread of namesIn(`/proc/${id}/task`)) {
    const children = attempt(() => readFileSync(`/proc/${id}/task/${thread}/children`, 'latin1').match(/\d+/g));
    for (const child of children ?? []) killWithDescendants(Number(child));
  }
  attempt(() => process.kill(id, 'SIGKILL'));
}

/** Functions to run if the process exits, newest first. It listens for the exit only while there are any. */
export class ExitCleanups {
  private readonly pending = new Set<() => void>();
  private readonly runAll = (): void => [...this.pending].reverse().forEach(attempt);

  /** Returns a function that withdraws `cleanup`. */
  add(cleanup: () => void): () => void {
    if (this.pending.add(cleanup).size === 1) process.on('exit', this.runAll);
    return () => {
      if (this.pending.delete(cleanup) && this.pending.size === 0) process.off('exit', this.runAll);
    };
  }
}
