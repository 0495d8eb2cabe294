// What the algorithms share on the host: checking their arrays, and running where those are.
import { refuse, show } from '../../core/errors';
import { typeName } from '../../core/parameters';
import { isScalar, isTypedArray, type Scalar, scalarOf, type TypedArray } from '../../core/scalars';
import { checkDevice, type Device, deviceOfArray, getDevice } from '../../runtime/device';
import { DeviceArray, spanOf } from '../../runtime/device-array';
import { Queue } from '../../runtime/queue';

/** An integer or floating-point type. */
export type NumericType = Exclude<Scalar, 'bool'>;

/** A device array or a typed array of integers or floats. */
export type NumericArray = DeviceArray<NumericType> | TypedArray<NumericType>;

/** What an array's elements read as: bigints for 64-bit integers, and otherwise numbers. */
export type NumberOf<Values> = Values extends BigInt64Array | BigUint64Array
  ? bigint
  : Values extends DeviceArray<infer T extends NumericType>
    ? T extends 'i64' | 'u64'
      ? bigint
      : number
    : number;

/** Where and when an algorithm runs. */
export interface AlgorithmOptions {
  /** The device for typed arrays. By default it is that of the queue or of a device array, or else `getDevice()`. */
  readonly device?: Device;
  /** Runs it after this queue's earlier work. The queue's later work waits for it. */
  readonly queue?: Queue;
}

/** Refuses anything but the name of an integer or floating-point type. */
export function checkNumericType(type: unknown, what: string): asserts type is NumericType {
  if (isScalar(type) && type !== 'bool') return;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${what} is ${show(type)}; give an integer or float type, such as 'f32'`);
}

/** The type of an array's elements, or a refusal of the array. `name` is what the message calls it. */
export function numericTypeOf(array: NumericArray, name: string): NumericType {
  spanOf(array, name);
  const type = array instanceof DeviceArray ? (array as DeviceArray).type : scalarOf(array);
  if (isScalar(type) && type !== 'bool') return type;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} holds ${typeName(type)}; give an array of integers or floats`);
}

/** Refuses an option that is given and is not a boolean. */
export function checkFlag(value: unknown, name: string): void {
  if (value === undefined || typeof value === 'boolean') return;
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(value)}; give true or false`);
}

/** How two checked arrays lie to each other in memory. */
export function overlapOf(first: NumericArray, second: NumericArray): 'none' | 'partial' | 'same' {
  const [a, b] = [spanOf(first, 'an array'), spanOf(second, 'an array')];
  if (a.address + BigInt(a.byteLength) <= b.address || b.address + BigInt(b.byteLength) <= a.address) return 'none';
  return a.address === b.address && a.byteLength === b.byteLength ? 'same' : 'partial';
}

/** The queue and the temporary arrays of one call. */
export class Workspace {
  readonly queue: Queue;
  private readonly temporaries: DeviceArray[] = [];

  constructor(readonly device: Device) {
    this.queue = device.createQueue();
  }

  /** An array that lasts until the call is over. */
  alloc<T extends Scalar>(type: T, length: number): DeviceArray<T> {
    const array = this.device.alloc(type, length);
    this.temporaries.push(array);
    return array;
  }

  /** A device array as it is, and a copy of a typed array. */
  send(array: NumericArray, type: NumericType): DeviceArray {
    if (!isTypedArray(array)) return array;
    const copy: DeviceArray = this.alloc(type, array.length);
    this.queue.copy(copy, array);
    return copy;
  }

  /** Waits for the work so far. Only if it has succeeded is each result copied to its destination, if that is another. */
  async deliver(...pairs: [destination: NumericArray, result: DeviceArray][]): Promise<void> {
    await this.queue.done();
    const copies = pairs.filter(([destination, result]) => destination !== result);
    for (const [destination, result] of copies) this.queue.copy(destination as DeviceArray, result);
    if (copies.length > 0) await this.queue.done();
  }

  dispose(): void {
    for (const array of this.temporaries) array.dispose();
    this.queue.dispose();
  }
}

function deviceFor(arrays: NumericArray[], { device, queue }: AlgorithmOptions): Device {
  if (device !== undefined) checkDevice(device);
  if (queue !== undefined) Queue.recordOf(queue);
  const onDevices = arrays.filter((array) => array instanceof DeviceArray);
  // Any device may use pinned or managed memory, so only device memory leaves no choice.
  const required = [device, queue?.device, ...onDevices.filter(({ memory }) => memory === 'device').map(deviceOfArray)];
  const [chosen, other] = new Set(required.filter((each) => each !== undefined));
  if (other === undefined) return chosen ?? onDevices.map(deviceOfArray).at(0) ?? getDevice();
  throw refuse(
    'OL_ERRC_INVALID_DEVICE',
    `the arrays, the queue and the device option must agree on one device, and they name ${chosen.name} and ${other.name}`,
  );
}

/** Runs `work` on the device of these arrays, and in the order of `options.queue` if there is one. */
export async function runWhere<Result>(
  arrays: NumericArray[],
  options: AlgorithmOptions,
  work: (workspace: Workspace) => Promise<Result>,
): Promise<Result> {
  const device = deviceFor(arrays, options);
  const run = async (): Promise<Result> => {
    const workspace = new Workspace(device);
    try {
      return await work(workspace);
    } finally {
      workspace.dispose();
    }
  };
  if (options.queue === undefined) return run();
  // A host function holds the call's place in the queue at once, though its kernels may still have to be compiled.
  let result: Result | undefined;
  await options.queue.call(async () => (result = await run())).done();
  return result as Result;
}
