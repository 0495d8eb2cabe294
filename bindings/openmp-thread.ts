// Makes tasks for libomp's hidden helper threads. What they do is in addon-openmp.c.
import { isMainThread } from 'node:worker_threads';
import { refuse } from '../lib/core/errors';
import { addon } from './addon';
import { addressOf } from './native';
import { DEPENDENCE_WORDS, FLAGS_OF_KIND, loadLibomptarget } from './openmp';
import type { MapArguments } from './openmp-maps';
import { exclusively, oncePerThread } from './openmp-shared';

/** An address that a task depends on, and libomp's flags for the kind of dependence. */
export interface NativeDependence {
  readonly address: bigint;
  readonly flags: number;
}

/** No memory lies here, and no token. */
const FIRST_HOLD_ADDRESS = 0xb5b5n << 48n;

const threadState = oncePerThread('thread', () => ({
  keptMemory: [] as ArrayBufferView[],
  latestHoldAddress: FIRST_HOLD_ADDRESS,
}));

/** This thread as a maker of libomp's tasks. A Worker that ends waits for all that it has made. */
export class TaskThread {
  private readonly native = addon();
  private readonly library = loadLibomptarget().library;
  private readonly taskwait = this.library.bind<(location: null, thread: number) => number>(
    'int __kmpc_omp_taskwait(void *, int)',
  );
  private readonly threadNumber = this.library.bind<(location: null) => number>('int __kmpc_global_thread_num(void *)');
  /** Lets the dependents of a hold run. */
  readonly endHold = this.library.bind<(hold: bigint) => void>('void omp_fulfill_event(void *)');
  /** An array of `kmp_depend_info`. libomp has read it when a submission returns, so one serves all. */
  private records = new BigUint64Array(0);

  /** Starts the helper threads, or refuses where tasks cannot work. */
  constructor() {
    if (exclusively(() => this.native.startTasks(!isMainThread))) return;
    throw refuse(
      'OFFLOAD_FAIL',
      "asynchronous OpenMP calls need libomp's hidden helper threads, and they are switched off; " +
        'unset LIBOMP_USE_HIDDEN_HELPER_TASK, LIBOMP_NUM_HIDDEN_HELPER_THREADS and KMP_TASKING',
    );
  }

  /** Keeps memory that a helper thread may store into for as long as this thread lives, and returns its address. */
  keep(memory: ArrayBufferView): bigint {
    threadState().keptMemory.push(memory);
    return addressOf(memory);
  }

  /** Submits a task that stores `process.hrtime.bigint()` at `time`, and then the byte 1 at `flag`. Null skips either. */
  submitFlag(flag: bigint | null, dependences: readonly NativeDependence[], time: bigint | null = null): void {
    this.native.submitFlag(this.encode(dependences), dependences.length, flag, time);
  }

  /** Submits a task that only takes a place in the order. */
  submitEmpty(dependences: readonly NativeDependence[]): void {
    this.submitFlag(null, dependences);
  }

  /** Submits a task that runs `target exit data`. `items` must be kept until it has run. */
  submitExit(device: number, items: MapArguments, dependences: readonly NativeDependence[]): void {
    this.native.submitExit(this.encode(dependences), dependences.length, device, items.count, ...items.lists);
  }

  /** Submits a task that holds its place in the order until `endHold` is given the result. For the main thread only. */
  submitHold(dependences: readonly NativeDependence[]): bigint {
    // A helper's task that detaches is counted as unexecuted for ever, and the helpers then never sleep. So the task
    // that detaches is an ordinary one, which runs within this call, and an empty task of the helpers follows it.
    // Its address is new, because if it had to wait it would be left to this thread, which runs no queued task.
    const link = { address: (threadState().latestHoldAddress += 4n), flags: FLAGS_OF_KIND.inout };
    const hold = this.native.submitDetached(this.encode([link]), 1);
    this.submitEmpty([link, ...dependences]);
    return hold;
  }

  /**
   * libomp remembers every address that a task's children have depended on, and every reader of it, until that task
   * ends. A thread's own task never ends, so ours have a parent, the scope, which this replaces. libomp orders no task
   * after one of an earlier scope. `waitFirst` blocks until the scope's tasks are over, those of other native code too.
   */
  renewScope(waitFirst: boolean): void {
    if (waitFirst) this.taskwait(null, this.threadNumber(null));
    this.native.renewScope();
  }

  private encode(dependences: readonly NativeDependence[]): BigUint64Array {
    if (dependences.length * DEPENDENCE_WORDS > this.records.length) {
      this.records = new BigUint64Array(2 * DEPENDENCE_WORDS * dependences.length);
    }
    const { records } = this;
    for (let index = 0, at = 0; index < dependences.length; index++, at += DEPENDENCE_WORDS) {
      records[at] = dependences[index].address;
      records[at + 1] = 1n;
      records[at + 2] = BigInt(dependences[index].flags);
    }
    return records;
  }
}
