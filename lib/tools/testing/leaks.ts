import { Allocation, ledger, liveAllocations } from '../../memory/allocations';
import { EventRecord } from '../../liboffload/events';
import { liveRegistrations, liveResources } from '../../liboffload/lifecycle';
import { ProgramRecord } from '../../liboffload/programs';
import { QueueRecord } from '../../liboffload/queues';
import type { Resource } from '../../memory/resource';
import { type Runner, runnerFunction } from './runner';

/** Watches what is made from one moment on. */
export interface LeakTracker {
  /** Ends the watch, and throws if anything made since its start was not disposed, listing each. */
  check(): void;
}

function undisposed(): Resource[] {
  return [
    // A global variable's memory is its program's.
    ...liveAllocations().filter((allocation) => allocation.container === null),
    ...liveResources(),
    ...liveRegistrations(),
  ];
}

function describe(resource: Resource): string {
  if (resource instanceof Allocation) {
    return `${resource.byteLength} bytes of ${resource.kind} memory on ${resource.location.name}`;
  }
  if (resource instanceof QueueRecord) return `a queue on ${resource.device.name}`;
  if (resource instanceof EventRecord) return `an event on ${resource.queue.device.name}`;
  if (!(resource instanceof ProgramRecord)) return 'a registration of host memory';
  const kernels = resource.info.kernels?.map((kernel) => kernel.name) ?? [];
  return `a program (${kernels.join(', ')}) on ${resource.device.name}`;
}

/** Starts watching arrays, queues, events, programs and registrations, from every entry point. */
export function trackLeaks(): LeakTracker {
  const earlier = new Set(undisposed());
  // What the garbage collector happens to free was leaked all the same.
  const collected: Resource[] = [];
  const listener = (resource: Resource): void => void collected.push(resource);
  ledger.collectionListeners.add(listener);
  return {
    check() {
      ledger.collectionListeners.delete(listener);
      const leaked = [...undisposed(), ...collected].filter((each) => !each.internal && !earlier.has(each));
      if (leaked.length === 0) return;
      const lines = leaked.slice(0, 20).map((each) => `\n  ${describe(each)}`);
      throw new Error(`leaked ${leaked.length} undisposed:${lines.join('')}${leaked.length > 20 ? '\n  ...' : ''}`);
    },
  };
}

/**
 * Fails each test of the current file or `describe` block that leaves something undisposed.
 * Where the runner has no globals, give its `{ beforeEach, afterEach }`.
 */
export function failOnLeaks(runner?: Pick<Runner, 'beforeEach' | 'afterEach'>): void {
  let tracker: LeakTracker | undefined;
  runnerFunction('beforeEach', runner)(() => void (tracker = trackLeaks()));
  runnerFunction('afterEach', runner)(() => tracker?.check());
}
