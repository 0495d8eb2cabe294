// Runs one call of an algorithm. All of its work is enqueued before the call returns, so the order of the arrays holds
// it in its place, and the next call need not wait for it.
import { type ElementType, type Storage, storageOf } from '../../core/elements';
import { refuse } from '../../core/errors';
import { markPacked } from '../../core/packing';
import { sizeOf } from '../../core/parameters';
import { isTypedArray, type TypedArray } from '../../core/scalars';
import { checkDevice, type Device, deviceOfArray, getDevice } from '../../runtime/device';
import { clampingLike, DeviceArray } from '../../runtime/device-array';
import type { Size } from '../../runtime/launch-size';
import { Queue } from '../../runtime/queue';
import { withWorkspace, type Workspace } from '../../runtime/workspace';
import type { TypeScriptKernel } from '../language';
import { type Operand, wordOf } from './arrays';

/** Where an algorithm runs. */
export interface AlgorithmOptions {
  /** The device for typed arrays. By default it is that of the queue or of a device array, or else `getDevice()`. */
  readonly device?: Device;
  /** Runs it after this queue's earlier work. The queue's later work waits for it. */
  readonly queue?: Queue;
}

/** The names of those options. */
export const WHERE = ['device', 'queue'];

/** An array that kernels can be given. */
export type OnDevice = DeviceArray<ElementType>;

/** A view of scalars as unsigned integers, which keep every bit when they are moved. Structs stay as they are. */
export function bitsOf(array: OnDevice): OnDevice {
  return typeof array.type === 'string' ? array.view(wordOf(array.type)) : array;
}

/** What an algorithm enqueues its work through. */
export class Call {
  private readonly downloads: [TypedArray, OnDevice][] = [];

  constructor(private readonly workspace: Workspace) {}

  /** An array with undefined contents, which lasts until the work is over. */
  scratch(type: ElementType, length: number): OnDevice {
    return this.workspace.array(type, length);
  }

  /** An array that is only read: a device array as it is, or a copy of a typed array. */
  input({ array, type, length }: Operand): OnDevice {
    return isTypedArray(array) ? this.copy(this.scratch(type, length), array) : array;
  }

  /** An array that is wholly written. A typed array is fetched at the end, if all the work succeeds. */
  output({ array, type, length }: Operand): OnDevice {
    if (!isTypedArray(array)) return array;
    const standIn = clampingLike(array, this.scratch(type, length));
    this.downloads.push([array, standIn]);
    return standIn;
  }

  /** An array that is read and written, or only partly written. */
  inout(operand: Operand): OnDevice {
    const { array } = operand;
    return isTypedArray(array) ? this.copy(this.output(operand), array) : array;
  }

  /** A new typed array, which holds these elements once the call has succeeded. */
  fetch(source: OnDevice): Storage<ElementType> {
    const { type, byteLength } = source;
    const array = markPacked(new (storageOf(type))(byteLength / (typeof type === 'string' ? sizeOf(type) : 1)), type);
    this.downloads.push([array, source]);
    return array;
  }

  /** Enqueues a copy, and returns its destination. */
  copy(destination: OnDevice, source: OnDevice | TypedArray): OnDevice {
    this.workspace.queue.copy(destination, source);
    return destination;
  }

  /** Enqueues a fill of an array of integers with zeros, and returns the array. */
  clear(array: OnDevice): OnDevice {
    this.workspace.queue.fill(array, 0);
    return array;
  }

  /** Enqueues a launch. */
  launch(kernel: TypeScriptKernel, args: unknown[], size: Size): void {
    this.workspace.queue.launch(kernel, args, size);
  }

  /** Enqueues the copies to the host. */
  finish(): void {
    for (const [array, source] of this.downloads) this.workspace.queue.copy<OnDevice | TypedArray>(array, source);
  }
}

function deviceFor(operands: Operand[], { device, queue }: AlgorithmOptions): Device {
  if (device !== undefined) checkDevice(device);
  if (queue !== undefined) Queue.recordOf(queue);
  const onDevices = operands.map(({ array }) => array).filter((array) => array instanceof DeviceArray) as DeviceArray[];
  // Any device may use pinned or managed memory, so only device memory leaves no choice.
  const required = [device, queue?.device, ...onDevices.filter(({ memory }) => memory === 'device').map(deviceOfArray)];
  const [chosen, other] = new Set(required.filter((each) => each !== undefined));
  if (other === undefined) return chosen ?? onDevices.map(deviceOfArray).at(0) ?? getDevice();
  throw refuse(
    'OL_ERRC_INVALID_DEVICE',
    `the arrays, the queue and the device option must agree on one device, and they name ${chosen.name} and ${other.name}`,
  );
}

/** Calls `enqueue` at once, for the device of these arrays. Resolves to what it returns, when its work is over. */
export function run<Result>(
  operands: Operand[],
  options: AlgorithmOptions,
  enqueue: (call: Call) => Result,
): Promise<Result> {
  return withWorkspace(deviceFor(operands, options), options.queue, (workspace) => {
    const call = new Call(workspace);
    const result = enqueue(call);
    call.finish();
    return result;
  });
}
