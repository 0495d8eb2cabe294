// libomp's tasks, through the calls that clang emits for OpenMP's directives. They run on libomp's hidden helper
// threads, where libomptarget's asynchronous copies run too.
import { setTimeout } from 'node:timers';
import { isMainThread } from 'node:worker_threads';
import { refuse } from '../lib/core/errors';
import { libc } from './libc';
import { addressOf, bufferAt, koffi, once, type Pointer, processLibrary } from './native';
import { DEPENDENCE_WORDS, FLAGS_OF_KIND, loadLibomptarget } from './openmp';
import {
  CALL_WORDS,
  CallList,
  functionAddress,
  interpreter,
  type NativeCall,
  TASK_HEADER_BYTES,
  writeCalls,
} from './openmp-calls';
import { exclusively, oncePerProcess, oncePerThread } from './openmp-shared';

/** An address that a task depends on, and libomp's flags for the kind of dependence. */
export interface NativeDependence {
  readonly address: bigint;
  readonly flags: number;
}

/** What all of a thread's copies of this package share. */
interface ThreadState {
  /** libomp's number for the thread. */
  readonly id: number;
  /** An eventfd of the whole process. Parked helper threads wait until it is written to. */
  readonly gate: number;
  /** The call list that runs when the thread ends. It has room for three calls. */
  readonly exitCalls: bigint;
  /** Memory that helper threads may store into until the thread ends. */
  readonly keptMemory: ArrayBufferView[];
  /** The parent of all our tasks: an undeferred task that the thread is inside. */
  scope: bigint;
  /** How many dependences libomp has recorded in the scope, and how many of those belong to unfinished operations. */
  recordedDependences: number;
  pendingDependences: number;
  /** For each address whose latest use in the scope was by a member of a set, that member's flags. */
  readonly latestSets: Map<bigint, number>;
  /** How many operations need the helper threads now, and how many wait for JavaScript or for others. */
  runnable: number;
  waiting: number;
  latestHoldAddress: bigint;
  /** Null in a Worker, which parks no helper thread. */
  parking: Parking | null;
}

interface Parking {
  /** Native memory: a `struct pollfd` of the gate, then `occupied`. */
  readonly address: bigint;
  /** For each task that parks a helper, 1 from its submission until it ends. */
  readonly occupied: Uint8Array;
  isParked: boolean;
  isTimerSet: boolean;
}

const TIED = 0x1;
const DETACHABLE = 0x40;
const POLLIN = 0x1;
const POLLFD_BYTES = 8;
const EFD_CLOEXEC_NONBLOCK = 0x80800;
const HEADER_WORDS = TASK_HEADER_BYTES / 8;
const DEPENDENCES_PER_SCOPE = 4096;
/** No memory lies here, and no token. */
const FIRST_HOLD_ADDRESS = 0xb5b5n << 48n;

const DEFAULT_HELPER_COUNT = 7;
const MOST_HELPERS = 16;
/** One helper thread is parked only by short naps, of which this many are queued. */
const QUEUED_NAPS = 2;
const NAP_MILLISECONDS = 25;

const native = once(() => {
  const [{ library }, system] = [loadLibomptarget(), processLibrary()];
  const address = (name: string): bigint => library.symbol(name) as bigint;
  type OfTask = [where: null, thread: number, task: bigint];
  return {
    setDefaults: library.bind<(settings: string) => void>('void kmp_set_defaults(const char *)'),
    threadId: library.bind<(where: null) => number>('int __kmpc_global_thread_num(void *)'),
    allocate: library.bind<(...args: [null, thread: number, flags: number, bytes: number, 0, entry: bigint]) => bigint>(
      'void *__kmpc_omp_task_alloc(void *, int, int, size_t, size_t, void *)',
    ),
    submit: library.bind<(...args: [...OfTask, count: number, dependences: Pointer, 0, null]) => number>(
      'int __kmpc_omp_task_with_deps(void *, int, void *, int, void *, int, void *)',
    ),
    begin: library.bind<(...args: OfTask) => void>('void __kmpc_omp_task_begin_if0(void *, int, void *)'),
    complete: library.bind<(...args: OfTask) => void>('void __kmpc_omp_task_complete_if0(void *, int, void *)'),
    taskwait: library.bind<(where: null, thread: number) => number>('int __kmpc_omp_taskwait(void *, int)'),
    eventOf: library.bind<(...args: OfTask) => bigint>('void *__kmpc_task_allow_completion_event(void *, int, void *)'),
    fulfill: library.bind<(event: bigint) => void>('void omp_fulfill_event(void *)'),

    getenv: system.bind<(name: string) => string | null>('const char *getenv(const char *)'),
    eventfd: system.bind<(value: number, flags: number) => number>('int eventfd(unsigned int, int)'),
    eventfdRead: system.bind<(descriptor: number, value: Pointer) => number>('int eventfd_read(int, void *)'),
    eventfdWrite: system.bind<(descriptor: number, value: number) => number>('int eventfd_write(int, uint64_t)'),
    onExit: system.bind<(entry: bigint, argument: bigint) => number>('int on_exit(void *, void *)'),
    addCleanupHook: system.bind<(environment: unknown, hook: bigint, argument: bigint) => number>(
      'int napi_add_env_cleanup_hook(void *, void *, void *)',
    ),
    threadHandle: system.bind<() => bigint>('void *pthread_self()'),

    addresses: {
      allocateForHelpers: address('__kmpc_omp_target_task_alloc'),
      submit: address('__kmpc_omp_task_with_deps'),
      complete: address('__kmpc_omp_task_complete_if0'),
      taskwait: address('__kmpc_omp_taskwait'),
      clockGettime: functionAddress('clock_gettime'),
      doNothing: functionAddress('abs'),
      eventfdWrite: functionAddress('eventfd_write'),
      memmove: functionAddress('memmove'),
      memset: functionAddress('memset'),
      poll: functionAddress('poll'),
      threadHandle: functionAddress('pthread_self'),
    },
  };
});

/** Binds this file's C functions now, instead of at their first use. */
export function bindTaskRoutines(): void {
  native();
  libc();
}

/** A call that stores one byte. */
export function storeByte(address: bigint, value: number): NativeCall {
  return [native().addresses.memset, address, BigInt(value), 1n];
}

/** A call that stores the time of `process.hrtime` as a `struct timespec`. */
export function storeTime(timespec: bigint): NativeCall {
  const CLOCK_MONOTONIC = 1n;
  return [native().addresses.clockGettime, CLOCK_MONOTONIC, timespec];
}

function prepareProcess(): bigint {
  // A helper whose queue is full would run each dependent inside its predecessor, until its stack overflowed.
  native().setDefaults('KMP_ENABLE_TASK_THROTTLING=0');
  const descriptor = native().eventfd(0, EFD_CLOEXEC_NONBLOCK);
  if (descriptor >= 0) return BigInt(descriptor);
  throw refuse('OFFLOAD_FAIL', 'the process has no file descriptor left for OpenMP tasks; close some');
}

function prepareParking(gate: number): Parking {
  const helperCount = Math.min(Number(native().getenv('LIBOMP_NUM_HIDDEN_HELPER_THREADS')), MOST_HELPERS);
  const taskCount = (helperCount || DEFAULT_HELPER_COUNT) - 1 + QUEUED_NAPS;
  // The helpers store into this as the process exits, when V8's memory is gone.
  const address = libc().calloc(1, POLLFD_BYTES + taskCount) as bigint;
  const buffer = bufferAt(address, POLLFD_BYTES + taskCount);
  new Int32Array(buffer, 0, 2).set([gate, POLLIN]);
  return { address, occupied: new Uint8Array(buffer, POLLFD_BYTES), isParked: false, isTimerSet: false };
}

const threadState = oncePerThread('tasks', (): ThreadState => {
  const gate = Number(oncePerProcess('gate', prepareProcess));
  const exitCalls = libc().calloc(3 * CALL_WORDS + 1, 8) as bigint;
  const { taskEntry, listEntry } = interpreter();
  // Both handlers are native, because Node can end a thread without an 'exit' event.
  if (isMainThread) {
    native().onExit(taskEntry, exitCalls - BigInt(TASK_HEADER_BYTES));
  } else {
    native().addCleanupHook(koffi().node.env, listEntry, exitCalls);
  }
  return {
    ...{ id: native().threadId(null), gate, exitCalls, keptMemory: [] },
    ...{ scope: 0n, recordedDependences: 0, pendingDependences: 0, latestSets: new Map() },
    ...{ runnable: 0, waiting: 0, latestHoldAddress: FIRST_HOLD_ADDRESS },
    parking: isMainThread ? prepareParking(gate) : null,
  };
});

/** This thread as a maker of libomp's tasks. */
export class TaskThread {
  private readonly state = threadState();
  /** A task as it is copied into libomp's memory: the header, then up to two calls. */
  private readonly image = new BigUint64Array(new ArrayBuffer(8 * (HEADER_WORDS + 2 * CALL_WORDS + 1)));
  /** An array of `kmp_depend_info`. libomp has read it when a submission returns, so one serves all. */
  private records: BigUint64Array = new BigUint64Array(0);
  /** One call list, since a task that a terminated Worker had allocated and not submitted would never end. */
  private readonly submission: CallList;

  /** Starts the helper threads, or refuses where tasks cannot work. */
  constructor() {
    const { allocateForHelpers, memmove, submit } = native().addresses;
    const [id, entry, bytes] = [BigInt(this.state.id), interpreter().taskEntry, BigInt(this.image.byteLength)];
    this.image[1] = entry;
    this.submission = new CallList([
      [allocateForHelpers, 0n, id, BigInt(TIED), bytes, 0n, entry, -1n],
      [memmove, 0n, addressOf(this.image), bytes],
      [submit, 0n, id, 0n, 0n, 0n, 0n, 0n],
    ]);
    this.submission.storeResult(0, this.submission.argumentAddress(1, 0));
    this.submission.storeResult(1, this.submission.argumentAddress(2, 2));
    if (this.state.scope === 0n) this.enterScope();
    exclusively(() => this.checkHelpersExist());
  }

  /** Keeps memory that a helper thread may store into for as long as this thread lives, and returns its address. */
  keep(memory: ArrayBufferView): bigint {
    this.state.keptMemory.push(memory);
    return addressOf(memory);
  }

  /** Submits a task that makes up to two calls on a helper thread when its turn comes. */
  submit(calls: readonly NativeCall[], dependences: readonly NativeDependence[]): void {
    writeCalls(this.image, HEADER_WORDS, calls);
    this.writeRecords(dependences);
    this.submission.setArgument(2, 3, BigInt(dependences.length));
    this.submission.run();
  }

  /** Submits a task that holds its place in the order until `endHold` is given the result. For the main thread only. */
  submitHold(dependences: readonly NativeDependence[]): bigint {
    // A helper's task that detaches is counted as unexecuted for ever, and the helpers then never sleep. So the task
    // that detaches is an ordinary one, which runs within this call, and an empty task of the helpers follows it.
    // Its address is new, because if it had to wait it would be left to this thread, which runs no queued task.
    const { state } = this;
    const link = { address: (state.latestHoldAddress += 4n), flags: FLAGS_OF_KIND.inout };
    const task = native().allocate(
      null,
      state.id,
      TIED | DETACHABLE,
      TASK_HEADER_BYTES,
      0,
      native().addresses.doNothing,
    );
    const event = native().eventOf(null, state.id, task);
    this.writeRecords([link]);
    native().submit(null, state.id, task, 1, this.records, 0, null);
    this.submit([], [link, ...dependences]);
    this.countDependences(dependences.length + 1, 0);
    this.countOperations(0, 1);
    return event;
  }

  /** Lets the dependents of a hold run. */
  endHold(event: bigint): void {
    this.countOperations(0, -1);
    native().fulfill(event);
  }

  /**
   * Call before submitting a task with a dependence of this kind. Between two sets of different kinds it puts an empty
   * writer. Otherwise libomp would link every member of the second set to every member of the first.
   */
  separateSets(address: bigint, kind: number): void {
    const { latestSets } = this.state;
    if (kind === FLAGS_OF_KIND.inout) return void (latestSets.size > 0 && latestSets.delete(address));
    const previous = latestSets.get(address);
    if (previous === kind) return;
    latestSets.set(address, kind);
    if (previous !== undefined) this.submit([], [{ address, flags: FLAGS_OF_KIND.inout }]);
  }

  /** Adds to the number of dependences that libomp has been given, and to the number that are still pending. */
  countDependences(recorded: number, pending: number): void {
    this.state.recordedDependences += recorded;
    this.state.pendingDependences += pending;
  }

  /** Adds to the number of operations that need the helper threads, and to the number that wait for something else. */
  countOperations(runnable: number, waiting: number): void {
    this.state.runnable += runnable;
    this.state.waiting += waiting;
  }

  /**
   * libomp remembers every address that a task's children have depended on, and every reader of it, until that task
   * ends. A thread's own task never ends, so ours have a parent that is replaced whenever no order could be lost by it.
   * Tasks that other native code made on this thread are not counted, so if there may be any they are waited for.
   */
  renewScopeIfDue(mayHaveOtherTasks: boolean): void {
    const { state } = this;
    if (state.recordedDependences < DEPENDENCES_PER_SCOPE || state.pendingDependences > 0) return;
    // A Worker that ends can wait only for the tasks of its last scope.
    if (!isMainThread && state.runnable > 0) return;
    if (mayHaveOtherTasks) {
      this.wakeHelpers();
      native().taskwait(null, state.id);
    }
    const { routines } = loadLibomptarget();
    const defaultDevice = routines.omp_get_default_device();
    this.setExitCalls(null);
    native().complete(null, state.id, state.scope);
    this.enterScope();
    routines.omp_set_default_device(defaultDevice);
    state.recordedDependences = 0;
    state.latestSets.clear();
  }

  /**
   * The helper threads spin while any of their tasks is unfinished, so a slow host task would keep seven cores busy.
   * While all that is pending waits for JavaScript, they are therefore given tasks that block.
   */
  parkOrWakeHelpers(): void {
    const { runnable, waiting, parking } = this.state;
    if (runnable > 0 || (waiting === 0 && parking !== null)) this.wakeHelpers();
    else if (parking?.isParked === false) this.parkHelpers(parking);
  }

  /** Ends the parking. A Worker cannot tell whether the main thread has parked the helpers, so it always does this. */
  wakeHelpers(): void {
    const { parking, gate } = this.state;
    if (parking?.isParked === false) return;
    if (parking !== null) parking.isParked = false;
    native().eventfdWrite(gate, 1);
  }

  /**
   * Other native code may give the helpers tasks at any time, and wait for them on this thread. So one helper only
   * naps, and a timer renews its naps. The timer also parks again the helpers that a Worker has woken.
   */
  private parkHelpers(parking: Parking): void {
    const { address, occupied } = parking;
    parking.isParked = true;
    native().eventfdRead(this.state.gate, new BigUint64Array(1));
    occupied.forEach((isOccupied, index) => {
      if (isOccupied) return;
      occupied[index] = 1;
      const timeout = index < QUEUED_NAPS ? NAP_MILLISECONDS : -1;
      const vacate = storeByte(address + BigInt(POLLFD_BYTES + index), 0);
      this.submit([[native().addresses.poll, address, 1n, BigInt(timeout)], vacate], []);
    });
    if (parking.isTimerSet) return;
    parking.isTimerSet = true;
    const renew = (): void => {
      parking.isTimerSet = false;
      if (parking.isParked) this.parkHelpers(parking);
    };
    setTimeout(renew, 0.8 * NAP_MILLISECONDS).unref();
  }

  private writeRecords(dependences: readonly NativeDependence[]): void {
    if (dependences.length * DEPENDENCE_WORDS > this.records.length) {
      this.records = new BigUint64Array(new ArrayBuffer(2 * 8 * DEPENDENCE_WORDS * dependences.length));
      this.submission.setArgument(2, 4, addressOf(this.records));
    }
    const { records } = this;
    for (let index = 0, at = 0; index < dependences.length; index++, at += DEPENDENCE_WORDS) {
      records[at] = dependences[index].address;
      records[at + 1] = 1n;
      records[at + 2] = BigInt(dependences[index].flags);
    }
  }

  /** Several of libomp's settings make it run tasks inside the call that submits them, so a task is asked where it ran. */
  private checkHelpersExist(): void {
    const mark = new BigUint64Array(new ArrayBuffer(8));
    const { threadHandle, addresses } = native();
    const calls = new CallList([[addresses.threadHandle]]);
    calls.storeResult(0, this.keep(mark));
    this.submit([[interpreter().listEntry, this.keep(calls.words)]], []);
    if (mark[0] !== threadHandle()) return;
    throw refuse(
      'OFFLOAD_FAIL',
      "asynchronous OpenMP calls need libomp's hidden helper threads, and they are switched off; " +
        'unset LIBOMP_USE_HIDDEN_HELPER_TASK, LIBOMP_NUM_HIDDEN_HELPER_THREADS and KMP_TASKING',
    );
  }

  private enterScope(): void {
    const { state } = this;
    state.scope = native().allocate(null, state.id, TIED, TASK_HEADER_BYTES, 0, native().addresses.doNothing);
    native().begin(null, state.id, state.scope);
    this.setExitCalls(state.scope);
  }

  /**
   * At exit, libomp waits for the current task's children and joins the helpers. So the main thread leaves the scope,
   * whose host tasks may never end, and wakes the helpers. A Worker gives libomp only tasks that end by themselves,
   * and waits for them before V8 frees the memory that they use.
   */
  private setExitCalls(scope: bigint | null): void {
    const { eventfdWrite, taskwait, complete } = native().addresses;
    const id = BigInt(this.state.id);
    const calls: NativeCall[] = [[eventfdWrite, BigInt(this.state.gate), 1n]];
    if (!isMainThread) calls.push([taskwait, 0n, id]);
    if (scope !== null) calls.push([complete, 0n, id, scope]);
    const { words } = new CallList(calls);
    libc().memmove(this.state.exitCalls, words, words.byteLength);
  }
}
