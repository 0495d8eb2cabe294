// Deferred work on the helper threads. Each piece gets one more depobj than the caller gave, a private one. A task of
// ours follows the work by that depobj, and sets the flag by which JavaScript learns that it is over.
import { addressOf } from '../../bindings/native';
import { DEPENDENCE_WORDS, FLAGS_OF_KIND } from '../../bindings/openmp';
import type { NativeCall } from '../../bindings/openmp-calls';
import { storeTime } from '../../bindings/openmp-tasks';
import type { DependList, Depobj } from './depobj';
import { checkDeviceWorks } from './devices';
import { isExiting } from './exit';
import { bothCauses, type Causes } from './failures';
import type { Dependence } from './graph';
import type { Outcome } from './outcome';
import { Operation, type TaskScheduler, sleepBriefly } from './scheduler';
import { type Recorder, timeOf } from './trace';
import { hold, type Ordering, unhold, type Work } from './work';

const MOST_IN_BATCH = 32;

function sameDependences(first: readonly Dependence[], second: readonly Dependence[]): boolean {
  if (first === second || first.length !== second.length) return first === second;
  return first.every(({ address, flags }, index) => address === second[index].address && flags === second[index].flags);
}

/** An `omp_depend_t *`. libomptarget has read it when a call returns, so one serves all calls. */
class DepobjList {
  address = 0n;
  private pointers = new BigUint64Array(0);
  /** The private depobj. */
  private readonly record = new BigUint64Array(new ArrayBuffer(8 * DEPENDENCE_WORDS));

  /** Makes the private depobj, which comes first in the list, an `in` dependence on a flag. */
  setFlag(flagAddress: bigint): void {
    this.record[0] = flagAddress;
    this.record[1] = 1n;
    this.record[2] = BigInt(FLAGS_OF_KIND.in);
  }

  setDepobjs(depobjs: readonly Depobj[]): void {
    if (depobjs.length >= this.pointers.length) {
      this.pointers = new BigUint64Array(new ArrayBuffer(2 * 8 * (depobjs.length + 1)));
      this.pointers[0] = addressOf(this.record);
      this.address = addressOf(this.pointers);
    }
    for (let index = 0; index < depobjs.length; index++) this.pointers[index + 1] = depobjs[index].pointer;
  }
}

/**
 * Work that shares one flag. A flag's task costs as much as a small copy, so small ones that are submitted in a row
 * with the same dependences share it. They can only wait for the same things, so none holds another's promise for long.
 */
export class Batch extends Operation implements Ordering {
  depobjCount = 0;
  /** True until the task that sets the flag has been submitted. */
  isOpen = true;
  private readonly works: Work[] = [];
  private readonly outcomes: Outcome<void>[] = [];
  /** Two of `struct timespec`, when tracing. Tasks around the work store them, as only those know when it runs. */
  private readonly times: BigInt64Array | null;

  constructor(
    scheduler: TaskScheduler,
    dependences: readonly Dependence[],
    name: string,
    private readonly list: DepobjList,
    private readonly record: Recorder | null,
  ) {
    super(scheduler, dependences, `${name}_async`);
    this.times = record === null ? null : new BigInt64Array(new ArrayBuffer(32));
    list.setFlag(this.flag.address);
    // The flag's task will need the private dependence, so libomp's scope must last until then.
    this.thread.countDependences(0, 1);
  }

  get depobjList(): bigint {
    return this.list.address;
  }

  accepts(work: Work, dependences: readonly Dependence[]): boolean {
    const isLatest = this.isOpen && this.sequence === this.scheduler.graph.latestSequence;
    return isLatest && work.isSmall && !isExiting() && sameDependences(this.dependences, dependences);
  }

  add(work: Work, depobjs: readonly Depobj[], outcome: Outcome<void>): void {
    const { times } = this;
    if (this.works.push(work) > 1) this.thread.countDependences(this.dependences.length, 0);
    this.outcomes.push(outcome);
    outcome.operation = this;
    hold(work.spans);
    this.list.setDepobjs(depobjs);
    this.depobjCount = depobjs.length + 1;

    if (times !== null) this.submitCalls([storeTime(addressOf(times))]);
    work.submit(this);
    if (times !== null) this.submitCalls([storeTime(addressOf(times) + 16n)]);
    if (!work.isSmall || times !== null || this.works.length === MOST_IN_BATCH) this.close();
  }

  submitCalls(calls: readonly NativeCall[]): void {
    this.thread.submit(calls, [this.flag, ...this.nativeDependences()]);
  }

  /** Submits the task that sets the flag, unless that has been done. */
  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.thread.submit([this.flag.setter], [this.flag]);
    this.thread.countDependences(0, -1);
  }

  override isFlagSet(): boolean {
    // Only an exit or `block` looks before the microtask has closed it.
    this.close();
    return super.isFlagSet();
  }

  /** Blocks until the work is over. The batch must have no dependences. */
  block(): void {
    while (this.uses !== null && !this.isFlagSet()) sleepBriefly();
  }

  protected onFlag(): void {
    const { works, outcomes, times } = this;
    let failures: Causes = null;
    let lastGood: Work | undefined;
    for (let index = 0; index < works.length; index++) {
      const work = works[index];
      unhold(work.spans);
      try {
        work.checkAttached();
        if (work.to !== lastGood?.to || work.from !== lastGood.from) checkDeviceWorks(work.name, work.to, work.from);
        lastGood = work;
        outcomes[index].succeed();
      } catch (error) {
        failures = bothCauses(failures, outcomes[index].fail(error, this.sequence));
      }
    }
    if (times !== null) {
      this.record?.(this.description, timeOf(times[0], times[1]), timeOf(times[2], times[3]), works[0].details);
    }
    works.length = outcomes.length = 0;
    this.end(failures);
  }
}

/** Gathers one thread's deferred work into batches. */
export class Batcher {
  private readonly list = new DepobjList();
  private latest: Batch | null = null;

  constructor(private readonly scheduler: TaskScheduler) {}

  /** Gives work to libomp, and keeps its memory alive until it is over. With `record` it appears on the timeline. */
  submit(work: Work, { depobjs, dependences }: DependList, outcome: Outcome<void>, record: Recorder | null): Batch {
    if (!this.latest?.accepts(work, dependences)) {
      const isCloseScheduled = this.latest !== null;
      this.latest?.close();
      this.latest = new Batch(this.scheduler, dependences, work.name, this.list, record);
      if (!isCloseScheduled) void Promise.resolve().then(this.closeLatest);
    }
    this.latest.add(work, depobjs, outcome);
    return this.latest;
  }

  private readonly closeLatest = (): void => {
    this.latest?.close();
    this.latest = null;
  };
}
