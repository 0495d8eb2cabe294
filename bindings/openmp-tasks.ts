// libomp's tasks, through the calls that clang emits for OpenMP's directives. For the main thread only.
import { refuse } from '../lib/core/errors';
import { libc } from './libc';
import { bufferAt, once, type Pointer, processLibrary } from './native';
import { DEPENDENCE_WORDS, loadLibomptarget } from './openmp';
import { mapEntry, type NativeCall, storeCall, TASK_BYTES } from './openmp-entry';
import { oncePerThread } from './openmp-shared';

/** libomp has one state for the thread, so every copy of this module (jest makes one for each suite) shares this. */
export interface TaskThread {
  readonly id: number;
  readonly entry: bigint;
  /** A `struct pollfd` of the eventfd `gate`, which resting helper threads wait on. */
  readonly gateRequest: bigint;
  readonly gate: number;
  readonly helperCount: number;
  /** What the C library's `exit` calls to leave `scope`. */
  readonly exitCall: bigint;
  /** The undeferred task that is the parent of all ours. */
  scope: bigint;
  /** The dependences that libomp has recorded in `scope`, and how many of them belong to unfinished operations. */
  recordedDependences: number;
  pendingDependences: number;
  /** Operations that the helper threads can run, and those that still wait for others. */
  runnable: number;
  blocked: number;
  /** Holds whose events have not been fulfilled. */
  unfulfilled: number;
  latestHoldAddress: bigint;
  resting: boolean;
}

const TIED = 0x1;
const DETACHABLE = 0x40;
const POLLIN = 0x1;
const EFD_CLOEXEC_NONBLOCK = 0x80800;
const DEFAULT_HELPER_COUNT = 8;
const MOST_HELPERS = 16;
const DEPENDENCES_PER_SCOPE = 4096;
/** No memory lies here, and no token. */
const FIRST_HOLD_ADDRESS = 0xb5b5n << 48n;
const NO_DEPENDENCES = new BigUint64Array(0);

const libomp = once(() => {
  const { library } = loadLibomptarget();
  type Allocate = [where: null, thread: number, flags: number, bytes: number, sharedBytes: number, entry: bigint];
  type OfTask = [where: null, thread: number, task: bigint];
  return {
    setDefaults: library.bind<(settings: string) => void>('void kmp_set_defaults(const char *)'),
    threadId: library.bind<(where: null) => number>('int __kmpc_global_thread_num(void *)'),
    allocate: library.bind<(...args: Allocate) => bigint>(
      'void *__kmpc_omp_task_alloc(void *, int, int, size_t, size_t, void *)',
    ),
    allocateForHelpers: library.bind<(...args: [...Allocate, device: number]) => bigint>(
      'void *__kmpc_omp_target_task_alloc(void *, int, int, size_t, size_t, void *, int64_t)',
    ),
    submit: library.bind<(...args: [...OfTask, count: number, dependences: Pointer, 0, null]) => number>(
      'int __kmpc_omp_task_with_deps(void *, int, void *, int, void *, int, void *)',
    ),
    begin: library.bind<(...args: OfTask) => void>('void __kmpc_omp_task_begin_if0(void *, int, void *)'),
    complete: library.bind<(...args: OfTask) => void>('void __kmpc_omp_task_complete_if0(void *, int, void *)'),
    completeAddress: library.symbol('__kmpc_omp_task_complete_if0') as bigint,
    eventOf: library.bind<(...args: OfTask) => bigint>('void *__kmpc_task_allow_completion_event(void *, int, void *)'),
    fulfill: library.bind<(event: bigint) => void>('void omp_fulfill_event(void *)'),
  };
});

const system = once(() => {
  const library = processLibrary();
  const address = (name: string): bigint => library.symbol(name) as bigint;
  return {
    getenv: library.bind<(name: string) => string | null>('const char *getenv(const char *)'),
    eventfd: library.bind<(value: number, flags: number) => number>('int eventfd(unsigned int, int)'),
    eventfdRead: library.bind<(descriptor: number, value: Pointer) => number>('int eventfd_read(int, void *)'),
    eventfdWrite: library.bind<(descriptor: number, value: number) => number>('int eventfd_write(int, uint64_t)'),
    onExit: library.bind<(entry: bigint, task: bigint) => number>('int on_exit(void *, void *)'),
    keyCreate: library.bind<(key: Pointer, destructor: null) => number>('int pthread_key_create(void *, void *)'),
    getSpecific: library.bind<(key: number) => bigint | null>('void *pthread_getspecific(unsigned int)'),
    addresses: {
      clockGettime: address('clock_gettime'),
      eventfdWrite: address('eventfd_write'),
      memset: address('memset'),
      poll: address('poll'),
      setSpecific: address('pthread_setspecific'),
    },
  };
});

function allocateTask({ id, entry }: Pick<TaskThread, 'id' | 'entry'>, flags: number, call: NativeCall): bigint {
  const task = libomp().allocateForHelpers(null, id, flags, TASK_BYTES, 0, entry, -1);
  storeCall(task, call);
  return task;
}

function emptyCall(thread: TaskThread): NativeCall {
  return [system().addresses.memset, thread.gateRequest, 0n, 0n];
}

function submit(id: number, task: bigint, dependences: BigUint64Array): void {
  libomp().submit(null, id, task, dependences.length / DEPENDENCE_WORDS, dependences, 0, null);
}

/** Several of libomp's settings make it run tasks inside the call that submits them, so a task is asked where it ran. */
function checkHelpersExist(id: number, entry: bigint): void {
  const key = new Uint32Array(1);
  system().keyCreate(key, null);
  const markThread: NativeCall = [system().addresses.setSpecific, BigInt(key[0]), 1n, 0n];
  submit(id, allocateTask({ id, entry }, TIED, markThread), NO_DEPENDENCES);
  if (system().getSpecific(key[0]) === null) return;
  throw refuse(
    'OFFLOAD_FAIL',
    "asynchronous OpenMP calls need libomp's hidden helper threads, and they are switched off; " +
      'unset LIBOMP_USE_HIDDEN_HELPER_TASK, LIBOMP_NUM_HIDDEN_HELPER_THREADS and KMP_TASKING',
  );
}

function enterScope(thread: TaskThread): void {
  thread.scope = libomp().allocate(null, thread.id, TIED, TASK_BYTES, 0, thread.entry);
  libomp().begin(null, thread.id, thread.scope);
  storeCall(thread.exitCall, [libomp().completeAddress, 0n, BigInt(thread.id), thread.scope]);
}

function startThread(entry: bigint): TaskThread {
  // A helper whose queue is full would run each dependent inside its predecessor, until its stack overflowed.
  libomp().setDefaults('KMP_ENABLE_TASK_THROTTLING=0');
  const id = libomp().threadId(null);
  checkHelpersExist(id, entry);

  const gate = system().eventfd(0, EFD_CLOEXEC_NONBLOCK);
  if (gate < 0) throw refuse('OFFLOAD_FAIL', 'the process has no file descriptor left for OpenMP tasks; close some');
  const [gateRequest, exitCall, openGateCall] = [8, TASK_BYTES, TASK_BYTES].map(
    (byteLength) => libc().calloc(1, byteLength) as bigint,
  );
  new Int32Array(bufferAt(gateRequest, 8)).set([gate, POLLIN]);
  const helperCount = Math.min(Number(system().getenv('LIBOMP_NUM_HIDDEN_HELPER_THREADS')), MOST_HELPERS);
  const thread: TaskThread = {
    ...{ id, entry, gateRequest, gate, exitCall, helperCount: helperCount || DEFAULT_HELPER_COUNT },
    ...{ scope: 0n, recordedDependences: 0, pendingDependences: 0 },
    ...{ runnable: 0, blocked: 0, unfulfilled: 0, latestHoldAddress: FIRST_HOLD_ADDRESS, resting: false },
  };
  enterScope(thread);

  // libomp's destructor waits for the current task's children and joins the helpers. Once the scope is left, unfinished
  // host tasks are not among those children. These calls are native because Node can exit without an 'exit' event.
  storeCall(openGateCall, [system().addresses.eventfdWrite, BigInt(gate), 1n, 0n]);
  system().onExit(entry, openGateCall);
  system().onExit(entry, exitCall);
  return thread;
}

const entry = once(mapEntry);

/** Starts the helper threads, or refuses where tasks cannot work. */
export const taskThread = oncePerThread('thread', () => startThread(entry()));

/**
 * libomp remembers every address that a task's children have depended on, and every reader of it, until that task
 * ends. A thread's own task never ends, so ours have a parent that is replaced whenever no order could be lost by it.
 */
export function renewScopeIfDue(thread: TaskThread): void {
  if (thread.recordedDependences < DEPENDENCES_PER_SCOPE || thread.pendingDependences > 0) return;
  libomp().complete(null, thread.id, thread.scope);
  enterScope(thread);
  thread.recordedDependences = 0;
}

/** Submits a task that stores a byte when its turn comes. */
export function submitStore(thread: TaskThread, flag: bigint, value: number, dependences: BigUint64Array): void {
  submit(thread.id, allocateTask(thread, TIED, [system().addresses.memset, flag, BigInt(value), 1n]), dependences);
}

/**
 * Submits a task that holds its place in the order until the returned event is fulfilled. The first of `dependences`
 * is overwritten. A helper's task that detaches is counted as unexecuted for ever, and the helpers never sleep again.
 * So the one that detaches is an ordinary task, which runs within this call, and an empty one of theirs follows it.
 */
export function submitHold(thread: TaskThread, dependences: BigUint64Array): bigint {
  // With a used address it could have to wait, and would then be left to this thread, which runs no queued task.
  dependences[0] = thread.latestHoldAddress += 4n;
  const task = libomp().allocate(null, thread.id, TIED | DETACHABLE, TASK_BYTES, 0, thread.entry);
  storeCall(task, emptyCall(thread));
  const event = libomp().eventOf(null, thread.id, task);
  submit(thread.id, task, dependences.subarray(0, DEPENDENCE_WORDS));
  submitEmpty(thread, dependences);
  thread.recordedDependences += dependences.length / DEPENDENCE_WORDS;
  thread.unfulfilled++;
  return event;
}

export function fulfillEvent(thread: TaskThread, event: bigint): void {
  thread.unfulfilled--;
  libomp().fulfill(event);
}

/** Submits a task that only takes its place in the order. */
export function submitEmpty(thread: TaskThread, dependences: BigUint64Array): void {
  submit(thread.id, allocateTask(thread, TIED, emptyCall(thread)), dependences);
}

/** Submits a task that stores the time of `process.hrtime` as a `struct timespec`. */
export function submitTimestamp(thread: TaskThread, timespec: bigint, dependences: BigUint64Array): void {
  const CLOCK_MONOTONIC = 1n;
  const task = allocateTask(thread, TIED, [system().addresses.clockGettime, CLOCK_MONOTONIC, timespec, 0n]);
  submit(thread.id, task, dependences);
}

const gateCount = new BigUint64Array(1);

/**
 * The helper threads never sleep while any of their tasks waits, so a slow host task would keep up to seven
 * cores spinning. When they have nothing to run, each is given a task that blocks until they have.
 */
export function restOrWakeHelpers(thread: TaskThread): void {
  const rest = thread.runnable === 0 && thread.blocked + thread.unfulfilled > 0;
  if (rest === thread.resting) return;
  thread.resting = rest;
  if (!rest) return void system().eventfdWrite(thread.gate, 1);
  system().eventfdRead(thread.gate, gateCount);
  const waitForGate: NativeCall = [system().addresses.poll, thread.gateRequest, 1n, -1n];
  for (let index = 0; index < thread.helperCount; index++) {
    submit(thread.id, allocateTask(thread, TIED, waitForGate), NO_DEPENDENCES);
  }
}
