// What a case of the self-test is, and what it is given.
import { deepStrictEqual } from 'node:assert';
import { setImmediate } from 'node:timers/promises';
import { type Device, DeviceArray, getDevices, type Program, type Queue } from '../..';

/** One thing that must hold on every device. `run` throws if it does not. */
export interface Case {
  readonly name: string;
  readonly run: (trial: Trial) => void | Promise<void>;
  /** It may leave the device or the process unusable, so the next case gets a new process. */
  readonly endsProcess?: boolean;
  /** What it must have written to standard output when `run` is over. */
  readonly prints?: string;
}

/** Thrown by a case that cannot run here. Its message says why. */
export class Skip extends Error {}

/** One run of one case on one device. It disposes of what the case has made. */
export class Trial implements Disposable {
  readonly queue: Queue;
  private readonly owned: Disposable[] = [];

  /** `program` holds the kernels of kernels.c. */
  constructor(
    readonly device: Device,
    readonly program: Program,
  ) {
    this.queue = this.own(device.createQueue());
  }

  /** Has something disposed after the case. */
  own<Thing extends Disposable>(thing: Thing): Thing {
    this.owned.push(thing);
    return thing;
  }

  /** A device array of 0, 1, 2 and so on. */
  counting(length: number, device = this.device): DeviceArray<'i32'> {
    return this.own(device.from(counting(length)));
  }

  /** Enqueues a kernel that adds to every element. */
  add(array: DeviceArray<'i32'>, amount: number, queue = this.queue): Queue {
    return queue.launch(this.program.kernel('add'), [array.length, amount, array], { threads: array.length });
  }

  /** Keeps the queue busy with a kernel until the returned function is called. */
  hold(): () => void {
    const gate = this.own(this.device.allocHost('i32', 1));
    const { data } = gate;
    data[0] = 0;
    this.queue.launch(this.program.kernel('hold'), [gate], { threads: 1 });
    const open = (): void => void (data[0] = 1);
    this.own({ [Symbol.dispose]: open });
    return open;
  }

  /** Another device of the same vendor. Without one, the case is skipped. */
  otherDevice(): Device {
    const { backend } = this.device.info.platform;
    const other = getDevices().find((each) => each !== this.device && each.info.platform.backend === backend);
    if (other === undefined) throw new Skip('it needs two devices');
    return other;
  }

  [Symbol.dispose](): void {
    for (const thing of this.owned.reverse()) thing[Symbol.dispose]();
  }
}

/** The numbers from `first` on. */
export function counting(length: number, first = 0): Int32Array {
  return Int32Array.from({ length }, (_, index) => first + index);
}

/** Throws, naming the first element that differs, unless both lists hold the same. */
export function same(actual: DeviceArray | ArrayLike<unknown>, expected: ArrayLike<unknown>): void {
  const got = actual instanceof DeviceArray ? actual.read() : actual;
  deepStrictEqual(got.length, expected.length, `there are ${got.length} elements, not ${expected.length}`);
  for (let index = 0; index < got.length; index++) {
    if (Object.is(got[index], expected[index])) continue;
    throw new Error(`element ${index} is ${String(got[index])}, not ${String(expected[index])}`);
  }
}

/** Throws if a promise settles within many turns of the event loop, in each of which the driver may be asked. */
export async function staysPending(promise: Promise<unknown>): Promise<void> {
  let settled = false;
  const settle = (): void => void (settled = true);
  promise.then(settle, settle);
  for (let turn = 0; turn < 500; turn++) await setImmediate();
  deepStrictEqual(settled, false, 'a wait ended while the work before it was still held back');
}

/** Cases from a table of names and functions. */
export function cases(group: string, table: Record<string, Case['run'] | Omit<Case, 'name'>>): Case[] {
  return Object.entries(table).map(([name, each]) => ({
    name: `${group}: ${name}`,
    ...(typeof each === 'function' ? { run: each } : each),
  }));
}
