// What `process.exit` must not leave behind when it interrupts a build: running tools, and their scratch folder.

/** For housekeeping, which races with other processes and may meet a read-only folder. Undefined if `action` throws. */
export function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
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
