// Gives work to libomp's hidden helper threads, and learns when it is over. The work gets one more depobj than the
// caller gave, a private one. A task of ours follows it by that depobj and stores a byte, which JavaScript polls.
import { isMainThread } from 'node:worker_threads';
import { addressOf } from '../../bindings/native';
import { DEPENDENCE_WORDS, FLAGS_OF_KIND } from '../../bindings/openmp';
import { oncePerThread } from '../../bindings/openmp-shared';
import { type NativeDependence, TaskThread } from '../../bindings/openmp-thread';
import { openmp } from './devices';
import { type Recorder, timeOf } from './trace';
import type { Work } from './work';

const FLAGS_PER_PAGE = 256;
/** A flag's 64-bit words: whether it is set, and for the trace when its work began and ended. */
const [IS_SET, BEGAN, ENDED, FLAG_WORDS] = [0, 1, 2, 3];
const DEPENDENCES_PER_SCOPE = 4096;

/** libomp has one scope for all of a thread's copies of this package. */
const scopeState = oncePerThread('scope', () => ({ number: 0, dependences: 0, holds: 0, sharedAddresses: 0 }));

/** Blocks this thread for a moment, for the waits that cannot use the event loop. */
export function sleepBriefly(): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.05);
}

/** Counts the addresses whose depobjs native code may have been given. */
export function countSharedAddresses(change: number): void {
  scopeState().sharedAddresses += change;
}

/** A word that a helper thread sets. Its address is also the private dependence by which that task follows others. */
export class Flag implements NativeDependence {
  readonly flags = FLAGS_OF_KIND.inout;

  constructor(
    readonly address: bigint,
    readonly words: BigUint64Array,
  ) {}

  get isSet(): boolean {
    return Atomics.load(this.words, IS_SET) !== 0n;
  }

  /** Blocks until it is set. */
  block(): void {
    while (!this.isSet) sleepBriefly();
  }

  addressOf(word: number): bigint {
    return this.address + BigInt(8 * word);
  }
}

/** One thread's way to the helper threads. Making it starts them. */
export class Helpers {
  private readonly thread = (openmp(), new TaskThread());
  private readonly state = scopeState();
  private readonly unusedFlags: Flag[] = [];
  /** An `omp_depend_t *`, and behind it the depobjs. libomptarget has read them when a call returns. */
  private depobjs = new BigUint64Array(0);

  /**
   * The scope that the next task goes into. libomp orders tasks only within one, and keeps a record of each dependence
   * until the scope is replaced. Other native code's tasks must be over by then, which they cannot be behind a hold.
   */
  currentScope(): number {
    const { state } = this;
    if (state.dependences >= DEPENDENCES_PER_SCOPE && state.holds === 0) {
      this.thread.renewScope(state.sharedAddresses > 0);
      state.dependences = 0;
      state.number++;
    }
    return state.number;
  }

  /** True if the scope is due to be replaced and cannot be, so that each dependence given to libomp would stay there. */
  get isScopeFull(): boolean {
    return this.state.dependences >= DEPENDENCES_PER_SCOPE && this.state.holds > 0;
  }

  /** Submits work with these dependences. Give the flag to `release` once it is set. */
  submit(work: Work, dependences: readonly NativeDependence[], isTimed: boolean): Flag {
    const { thread } = this;
    const flag = this.takeFlag();
    const all = [flag, ...dependences];
    this.state.dependences += all.length;
    if (isTimed) thread.submitFlag(null, all, flag.addressOf(BEGAN));
    work.submit({ thread, dependences: all, depobjList: this.listOf(all) });
    // Later work waits for the time of the end too, or their bars could overlap.
    thread.submitFlag(flag.address, isTimed ? all : [flag], isTimed ? flag.addressOf(ENDED) : null);
    return flag;
  }

  /** Takes a flag back, and puts its work on the timeline if it was timed. */
  release(flag: Flag, work?: Work, record?: Recorder | null): void {
    if (work) record?.(`${work.name}_async`, timeOf(flag.words[BEGAN]), timeOf(flag.words[ENDED]), work.details);
    flag.words[IS_SET] = 0n;
    this.unusedFlags.push(flag);
  }

  /** A flag that is set when libomp's earlier tasks with these dependences are over. */
  submitTurn(dependences: readonly NativeDependence[]): Flag {
    const flag = this.takeFlag();
    this.state.dependences += dependences.length;
    this.thread.submitFlag(flag.address, dependences);
    return flag;
  }

  /** Holds libomp's later tasks with these dependences back, until the result is called. */
  submitHold(dependences: readonly NativeDependence[]): () => void {
    // A Worker may be terminated with a hold in place, and would then wait for it for ever.
    if (!isMainThread) return () => {};
    const hold = this.thread.submitHold(dependences);
    this.state.dependences += dependences.length + 1;
    this.state.holds++;
    return () => {
      this.state.holds--;
      this.thread.endHold(hold);
    };
  }

  private takeFlag(): Flag {
    if (this.unusedFlags.length === 0) {
      const page = new BigUint64Array(FLAGS_PER_PAGE * FLAG_WORDS);
      const address = this.thread.keep(page);
      for (let word = 0; word < page.length; word += FLAG_WORDS) {
        this.unusedFlags.push(new Flag(address + BigInt(8 * word), page.subarray(word, word + FLAG_WORDS)));
      }
    }
    return this.unusedFlags.pop() as Flag;
  }

  /** Lays the dependences out as clang does depobjs. Each has a record with its count, 1, and then its own. */
  private listOf(dependences: readonly NativeDependence[]): bigint {
    const count = dependences.length;
    const wordCount = count * (1 + 2 * DEPENDENCE_WORDS);
    if (this.depobjs.length < wordCount) this.depobjs = new BigUint64Array(new ArrayBuffer(16 * wordCount));
    const [words, list] = [this.depobjs, addressOf(this.depobjs)];
    dependences.forEach(({ address, flags }, index) => {
      const record = count + (2 * index + 1) * DEPENDENCE_WORDS;
      words[index] = list + BigInt(8 * record);
      words[record - DEPENDENCE_WORDS] = words[record + 1] = 1n;
      words[record] = address;
      words[record + 2] = BigInt(flags);
    });
    return list;
  }
}
