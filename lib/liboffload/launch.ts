import { types } from 'node:util';
import * as ol from '../../bindings/constants';
import { offsetsOf } from '../../bindings/liboffload';
import { addressOf, once } from '../../bindings/native';
import { hex, type OffloadError, refuse, show } from '../core/errors';
import { checkEnumerator, checkList, checkSize, codeForPointer, isNull, type SizeT } from '../core/numbers';
import { layOut, sizeOf, type ValueType } from '../core/parameters';
import { type Allocation, findAllocation, requireAllocation } from '../memory/allocations';
import { ArgumentBlock, storeShape } from './argument-block';
import type { DeviceRecord } from './devices';
import { type Handle, optionalQueue, recordOf } from './handles';
import { checkKernelOf, checkShape, type LaunchSizeArgs, readSizeArgs, type Shape } from './launch-shape';
import { check, requireRelease23 } from './library';
import type { SymbolRecord } from './programs';
import { onQueue, type QueueRecord } from './queues';

/** An `ol_kernel_launch_prop_t`. The data of `IS_COOPERATIVE` is a boolean, or a typed array whose first byte is one. */
export interface LaunchProperty {
  type: number;
  data: boolean | ArrayBufferView | null;
}

/** Ends a list of launch properties. Here the list may also simply end. */
export const OL_KERNEL_LAUNCH_PROP_END: Readonly<LaunchProperty> = Object.freeze({
  type: ol.OL_KERNEL_LAUNCH_PROP_TYPE_NONE,
  data: null,
});

/** No driver takes more, and it bounds what an unreadable image's caller can make us allocate. */
export const MOST_ARGUMENT_BYTES = 32 << 10;

/** Whether a kernel on `device` can address the block. */
export function canReach(device: DeviceRecord, { location, kind }: Allocation): boolean {
  return location === device.location || (kind !== 'device' && location.device?.platform === device.platform);
}

/**
 * Launches with the values that are in the block. They refer to the first `usedCount` allocations of `used`.
 * While the queue holds nothing back, this allocates nothing.
 */
export function enqueueLaunch(
  queue: QueueRecord,
  kernel: SymbolRecord,
  block: ArgumentBlock,
  shape: Shape,
  used: readonly Allocation[],
  usedCount: number,
  properties: Uint8Array | null,
): void {
  checkShape(kernel, shape);
  storeShape(block.sizeWords, shape);
  const { timeline } = queue;
  if (!timeline.isDirect || queue.trace !== null) {
    return enqueueSnapshot(queue, kernel, block, shape, used.slice(0, usedCount), properties);
  }
  timeline.begin();
  kernel.program.use(timeline, timeline.submitted);
  for (let index = 0; index < usedCount; index++) used[index].use(timeline, timeline.submitted);
  check(block.launch(queue.handle, queue.device.handle, kernel.handle, properties), 'olLaunchKernel');
}

function enqueueSnapshot(
  queue: QueueRecord,
  kernel: SymbolRecord,
  block: ArgumentBlock,
  shape: Shape,
  used: readonly Allocation[],
  properties: Uint8Array | null,
): void {
  const snapshot = block.contents.slice();
  const issue = (): void => {
    block.contents.set(snapshot);
    check(block.launch(queue.handle, queue.device.handle, kernel.handle, properties), 'olLaunchKernel');
  };
  queue.submit({ kind: 'device', issue }, [kernel.program, ...used], () => ({
    name: kernel.name,
    category: 'launch',
    details: {
      groups: [shape.groupsX, shape.groupsY, shape.groupsZ],
      groupSize: [shape.sizeX, shape.sizeY, shape.sizeZ],
    },
  }));
}

/** The property, the end of the list, and the `true` that the property points to. */
const cooperativeProperties = once(() => {
  const { type, data, end } = offsetsOf('ol_kernel_launch_prop_t');
  const bytes = Buffer.alloc(2 * end + 1);
  bytes.writeUInt32LE(ol.OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, type);
  bytes.writeBigUInt64LE(addressOf(bytes) + BigInt(2 * end), data);
  bytes[2 * end] = 1;
  return bytes;
});

function readProperties(properties: unknown): Uint8Array | null {
  let cooperative = false;
  for (const [index, property] of isNull(properties) ? [] : checkList(properties, 'Properties').entries()) {
    const { type, data } = (property ?? {}) as Partial<LaunchProperty>;
    const name = `Properties[${index}]`;
    checkEnumerator(type, `${name}.type`, 'ol_kernel_launch_prop_type_t', ol.OL_KERNEL_LAUNCH_PROP_TYPE_LAST);
    if (type === ol.OL_KERNEL_LAUNCH_PROP_TYPE_NONE) break;
    if (typeof data === 'boolean') cooperative = data;
    else if (types.isArrayBufferView(data) && data.byteLength > 0) cooperative = bytesOf(data, 1)[0] !== 0;
    else {
      throw refuse(codeForPointer(data), `${name}.data is ${show(data)}; give a boolean`);
    }
  }
  if (cooperative) requireRelease23('a cooperative launch');
  return cooperative ? cooperativeProperties() : null;
}

function bytesOf({ buffer, byteOffset }: ArrayBufferView, byteLength: number): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

function badArguments(kernel: SymbolRecord, problem: string): OffloadError {
  return refuse('OL_ERRC_INVALID_ARGUMENT', `${kernel.name}: ${problem}`);
}

function blockFor(kernel: SymbolRecord, sizes: readonly number[]): ArgumentBlock {
  const parameters = kernel.signature?.parameters;
  if (parameters === undefined) {
    // Only LLVM 22 needs the offsets. Each value is taken to be as aligned as its size allows, which holds for scalars.
    const { offsets, end } = layOut(
      sizes.map((size) => ({ kind: 'opaque', name: '', size, alignment: Math.min(size & -size, 8) })),
    );
    if (sizes.includes(0) || !(end <= MOST_ARGUMENT_BYTES)) {
      throw badArguments(
        kernel,
        `ArgSizes is ${show(sizes)}; each must be 1 or more, and all ${MOST_ARGUMENT_BYTES} at most`,
      );
    }
    return new ArgumentBlock(sizes.map((size, index) => ({ offset: offsets[index], size })));
  }
  if (sizes.length !== parameters.length) {
    throw badArguments(kernel, `NumArgs is ${sizes.length}, and the kernel takes ${parameters.length}`);
  }
  parameters.forEach(({ name, size }, index) => {
    if (size !== sizes[index])
      throw badArguments(kernel, `ArgSizes[${index}] is ${sizes[index]}, and ${name} has ${size}`);
  });
  return (kernel.block ??= new ArgumentBlock(parameters));
}

/** Adds the allocations that a value points into. What is known to be a pointer must be null or reachable. */
function findPointers(
  kernel: SymbolRecord,
  values: DataView,
  type: ValueType,
  offset: number,
  name: string,
): Allocation[] {
  if (typeof type === 'string') return [];
  switch (type.kind) {
    case 'struct':
      return type.fields.flatMap((field) =>
        findPointers(kernel, values, field.type, offset + field.offset, `${name}.${field.name}`),
      );
    case 'array':
      return Array.from({ length: typeof type.element === 'string' ? 0 : type.length }, (_, index) =>
        findPointers(kernel, values, type.element, offset + index * sizeOf(type.element), `${name}[${index}]`),
      ).flat();
    case 'opaque':
      return Array.from({ length: type.size >> 3 }, (_, word) =>
        findAllocation(values.getBigUint64(offset + 8 * word, true)),
      ).filter((allocation) => allocation !== null);
    case 'pointer': {
      const address = values.getBigUint64(offset, true);
      if (address === 0n) return [];
      const allocation = requireAllocation(address, `${kernel.name}: ${name}`, 'OL_ERRC_INVALID_ARGUMENT');
      if (canReach(kernel.program.device, allocation)) return [allocation];
      throw refuse(
        'OL_ERRC_INVALID_DEVICE',
        `${kernel.name}: ${name} is ${hex(address)}, in memory of ${allocation.location.name}, ` +
          `which ${kernel.program.device.name} cannot reach`,
      );
    }
  }
}

/**
 * Launches a kernel, in LLVM 23's shape on every release. Each of `ArgPtrs` is a typed array that holds one argument's
 * bytes, and is read at once. With a null queue it blocks until the kernel is over.
 */
export function olLaunchKernel(
  Queue: Handle,
  Device: Handle,
  Kernel: Handle,
  LaunchSizeArgs: LaunchSizeArgs | null,
  Properties: readonly LaunchProperty[] | null,
  NumArgs: SizeT,
  ArgPtrs: readonly ArrayBufferView[] | null,
  ArgSizes: ArrayLike<SizeT> | null,
): void {
  const queue = optionalQueue(Queue);
  const [device, kernel] = [recordOf('device', Device, 'Device'), recordOf('symbol', Kernel, 'Kernel')];
  const shape = readSizeArgs(LaunchSizeArgs);
  if (queue !== null && queue.device !== device) {
    throw refuse('OL_ERRC_INVALID_DEVICE', `the queue belongs to ${queue.device.name}, not to ${device.name}`);
  }
  checkKernelOf(device, kernel);
  const properties = readProperties(Properties);
  const count = checkSize(NumArgs, 'NumArgs', 'OL_ERRC_INVALID_ARGUMENT');
  if (isNull(ArgPtrs) !== isNull(ArgSizes) || (count > 0 && isNull(ArgPtrs))) {
    throw badArguments(kernel, `NumArgs is ${count}, ArgPtrs is ${show(ArgPtrs)} and ArgSizes is ${show(ArgSizes)}`);
  }
  const pointers = checkList(ArgPtrs ?? [], 'ArgPtrs', count, 'OL_ERRC_INVALID_ARGUMENT');
  const sizes = checkList(ArgSizes ?? [], 'ArgSizes', count, 'OL_ERRC_INVALID_ARGUMENT').map((size, index) =>
    checkSize(size, `ArgSizes[${index}]`, 'OL_ERRC_INVALID_ARGUMENT'),
  );
  const block = blockFor(kernel, sizes);
  const used = block.places.flatMap(({ offset, size }, index) => {
    const value = pointers[index];
    if (!types.isArrayBufferView(value) || value.buffer.byteLength === 0 || value.byteLength < size) {
      throw badArguments(
        kernel,
        `ArgPtrs[${index}] is ${show(value)}; give a typed array with the value's ${size} bytes`,
      );
    }
    block.valueBytes.set(bytesOf(value, size), offset);
    const { name = '', type = { kind: 'opaque', name, size, alignment: 1 } } =
      kernel.signature?.parameters[index] ?? {};
    return findPointers(kernel, block.values, type, offset, name);
  });
  onQueue(queue, device, (on) => enqueueLaunch(on, kernel, block, shape, used, used.length, properties));
}
