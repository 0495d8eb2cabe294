// Limits how many builds run at once. More compilers than cores gain nothing, and each needs file descriptors.
import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Fifo } from '../../core/fifo';

/** Both ends of a starting tool's pipes, for two tools, and the files that a build reads meanwhile. */
const DESCRIPTORS_PER_BUILD = 20;

/** How many more files the process may open. It is 0 if even finding out fails. */
function freeDescriptors(): number {
  try {
    const limit = /^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'latin1'))?.[1] ?? Infinity;
    return Number(limit) - readdirSync('/proc/self/fd').length;
  } catch {
    return 0;
  }
}

/** Runs builds in the order in which they were asked for, as many at a time as the machine has room for. */
export class BuildSlots {
  private running = 0;
  private readonly waiting = new Fifo<() => void>();

  /** Runs `build` when its turn comes. A build must not wait for another one. */
  async run<Result>(build: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((start) => {
      this.waiting.push(start);
      if (this.waiting.length === 1) this.startWaiting();
    });
    try {
      return await build();
    } finally {
      this.running--;
      this.startWaiting();
    }
  }

  private hasRoom(): boolean {
    if (this.running === 0) return true;
    // The running builds are counted again, since they may not have opened their files yet.
    return this.running < availableParallelism() && freeDescriptors() >= (this.running + 1) * DESCRIPTORS_PER_BUILD;
  }

  private startWaiting(): void {
    while (this.waiting.length > 0 && this.hasRoom()) {
      this.running++;
      this.waiting.at(0)?.();
      this.waiting.shift();
    }
  }
}
