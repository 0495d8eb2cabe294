import { Allocation } from '../memory/allocations';
import { copyNow } from '../liboffload/blocking-copies';
import { checkCallback, type DeviceRecord, partOf } from '../liboffload/devices';
import { hasGpu, noSuchDevice } from '../../bindings/choose-driver';
import { fillNow } from '../liboffload/fills';
import { notA } from '../liboffload/handle-kinds';
import { canReach } from '../liboffload/launch';
import { listDevices, startForObjects } from '../liboffload/lifecycle';
import { allocate, borrowed } from '../liboffload/memory';
import { ProgramRecord } from '../liboffload/programs';
import { QueueRecord } from '../liboffload/queues';
import { Registration } from '../liboffload/registrations';
import { type Span, spanAt } from '../memory/spans';
import { canCopyElements, type ElementType } from '../core/elements';
import { type OffloadError, refuse, show } from '../core/errors';
import { codeForPointer, isNull } from '../core/numbers';
import { checkOptions } from '../core/options';
import { packedTypeOf, type PackedTypeOf } from '../core/packing';
import { typeName } from '../core/parameters';
import { isTypedArray, type ScalarOf, type TypedArray } from '../core/scalars';
import { type DeviceChoice, settings } from '../core/settings';
import { byteLengthOf, clampingLike, DeviceArray, type HostArray, lengthAs, spanOf } from './device-array';
import { type DeviceInfo, readDeviceInfo } from './device-info';
import { checkRecord } from './ownership';
import { Program } from './program';
import { Queue } from './queue';
import { RegisteredMemory } from './registered-memory';
import { wrapAddress } from './wrap';

/** A GPU, or one of the emulator's two devices. There is one object for each, from `getDevice` or `getDevices`. */
export class Device {
  /** @internal */
  readonly record: DeviceRecord;
  #info: DeviceInfo | undefined;

  /** @internal */
  constructor(record: DeviceRecord) {
    if (record?.kind !== 'device') checkRecord(record, 'Device');
    this.record = record;
    Object.freeze(this);
  }

  /** Its `ol_device_handle_t`, for `llvm-offload/c` and other native code. */
  get handle(): bigint {
    return this.record.handle;
  }

  /** The driver's name for it. */
  get name(): string {
    return this.info.name;
  }

  /** True if it is one of the emulator's devices, which run on the CPU. */
  get emulated(): boolean {
    return this.record.emulated;
  }

  /** Its properties and limits: every answer that `olGetDeviceInfo` gives. */
  get info(): DeviceInfo {
    return (this.#info ??= readDeviceInfo(this.record));
  }

  /** True once a kernel's fault has ended the device for this process. A failed check never does. */
  get isLost(): boolean {
    return this.record.loss.isLost();
  }

  /** Resolves with the error that ended the device, when the package first meets it. */
  get lost(): Promise<OffloadError> {
    return this.record.loss.announced;
  }

  /** What `compileImage` must build for it: `sm_90`, `gfx90a`, `emulator` and so on. */
  get target(): string {
    return this.record.target();
  }

  /**
   * A new array of scalars or structs, whose contents are undefined. Managed memory has `data` too, and moves to
   * whoever touches it.
   */
  alloc<T extends ElementType>(type: T, length: number, options: { memory: 'managed' }): HostArray<T>;
  alloc<T extends ElementType>(type: T, length: number, options?: { memory?: 'device' | 'managed' }): DeviceArray<T>;
  alloc<T extends ElementType>(type: T, length: number, options?: { memory?: 'device' | 'managed' }): DeviceArray<T> {
    const { memory = 'device' } = checkOptions(options, ['memory'], 'alloc');
    if (memory !== 'device' && memory !== 'managed') {
      throw refuse(
        'OL_ERRC_INVALID_ENUMERATION',
        `memory is ${show(memory)}; give 'device' or 'managed', or call allocHost for pinned memory`,
      );
    }
    const byteLength = byteLengthOf(type, length);
    return new DeviceArray(type, length, allocate(this.record, memory, byteLength));
  }

  /** A new device array whose every byte is 0. */
  zeros<T extends ElementType>(type: T, length: number): DeviceArray<T> {
    return filled(this.alloc(type, length), (span) => fillNow(span, new Uint8Array(1)));
  }

  /** A new device array with a copy of these elements. What `pack` gave keeps its type. */
  from<Source extends TypedArray>(source: Source): DeviceArray<PackedTypeOf<Source, ScalarOf<Source>>>;
  /** The same, as elements of `type`: the bits of halves from a `Uint16Array`, or any type from bytes. */
  from<T extends ElementType>(source: TypedArray, type: T): DeviceArray<T>;
  from(source: TypedArray, given?: ElementType): DeviceArray<ElementType> {
    checkTypedArray(source, 'from');
    const held = packedTypeOf(source);
    const type = given === undefined ? held : given;
    const length = lengthAs(type, source.byteLength, 'the source');
    if (held !== 'u8' && !canCopyElements(type, held)) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `from() got an array of ${typeName(held)}, and does not convert it to ${typeName(type)}; ` +
          'convert it first, or give its bytes as a Uint8Array',
      );
    }
    const bytes = spanAt(source, 'the source');
    return filled(clampingLike(source, this.alloc(type, length)), (span) => copyNow(span, bytes));
  }

  /** A new array in pinned host memory. Queued copies to and from it overlap with other work, and kernels can use it. */
  allocHost<T extends ElementType>(type: T, length: number): HostArray<T> {
    const byteLength = byteLengthOf(type, length);
    return new DeviceArray(type, length, allocate(this.record, 'host', byteLength)) as HostArray<T>;
  }

  /** Registers a typed array with the driver until the result is disposed. Only AMD's plugin pins it. */
  register(array: TypedArray): RegisteredMemory {
    checkTypedArray(array, 'register');
    return new RegisteredMemory(new Registration(this.record, spanAt(array, 'the array')));
  }

  /**
   * An array over device memory that other native code owns. The address is taken on trust, and never freed.
   * `onDispose` is called once, when the array has been disposed or collected and the last work on it is over.
   */
  wrap<T extends ElementType>(
    address: bigint,
    type: T,
    length: number,
    options?: { onDispose?: () => void },
  ): DeviceArray<T> {
    const { record } = this;
    const { onDispose } = checkOptions(options, ['onDispose'], 'wrap');
    if (onDispose !== undefined) checkCallback(onDispose, 'onDispose');
    return wrapAddress(address, type, length, {
      onDispose,
      checkKnown(known) {
        if (canReach(record, known)) return;
        throw refuse('OL_ERRC_INVALID_DEVICE', `the address belongs to ${known.location.name}, not to ${record.name}`);
      },
      borrow: (byteLength) => new Allocation(address, byteLength, 'device', record.location, borrowed),
    });
  }

  /** A new queue, whose work runs in order, and beside that of other queues. */
  createQueue(): Queue {
    return new Queue(this, new QueueRecord(this.record));
  }

  /** Loads an image from `compileImage`, or a cubin, PTX or code object that was built elsewhere. */
  loadProgram(image: Uint8Array): Program {
    if (!isNull(image) && !ArrayBuffer.isView(image)) {
      throw refuse('OL_ERRC_INVALID_ARGUMENT', `the image is ${show(image)}; give its bytes as a Uint8Array`);
    }
    return new Program(this, new ProgramRecord(this.record, image, image?.byteLength ?? 0, 'the image'));
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Device: ${this.record.name}`;
  }
}

/** A new array once `fill` has written it. If that fails, the array is disposed. */
function filled<T extends ElementType>(array: DeviceArray<T>, fill: (span: Span) => void): DeviceArray<T> {
  try {
    fill(spanOf(array, 'the array'));
    return array;
  } catch (error) {
    array.dispose();
    throw error;
  }
}

function checkTypedArray(value: unknown, method: string): void {
  if (isTypedArray(value)) return;
  throw refuse(codeForPointer(value), `${method}() got ${show(value)}; give a typed array, such as a Float32Array`);
}

/** Refuses anything but a Device. */
export function checkDevice(value: unknown): asserts value is Device {
  if (!(value instanceof Device)) throw notA('device', value, 'the device', 'a Device, from getDevice()');
}

function devicesFor(choice: DeviceChoice | undefined): Device[] {
  startForObjects(choice);
  return listDevices().flatMap((record) => (record.isHost ? [] : partOf(record, Device)));
}

/** The devices that can run kernels: the GPUs, or else the emulator's two. */
export function getDevices(): Device[] {
  return devicesFor(undefined);
}

/** A device by its index or kind. By default the one that `LLVM_OFFLOAD_DEVICE` names, the first GPU, or the emulator. */
export function getDevice(which?: DeviceChoice): Device {
  const choice = which === undefined ? settings.device : which;
  if (choice !== undefined && choice !== 'gpu' && choice !== 'emulator' && typeof choice !== 'number') {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `getDevice() got ${show(choice)}; give an index, 'gpu' or 'emulator'`);
  }
  // Starting the library would settle that there is no emulator, and the caller may want to fall back on it.
  if (choice === 'gpu' && !hasGpu()) throw noSuchDevice(choice);
  if (choice === 'emulator' && settings.device === 'gpu') throw noSuchDevice(choice);
  const all = devicesFor(choice);
  if (typeof choice === 'number' && all.length > 0) {
    if (all[choice] !== undefined) return all[choice];
    throw refuse('OL_ERRC_INVALID_DEVICE', `there is no device ${choice}; the devices are 0 to ${all.length - 1}`);
  }
  const kind = typeof choice === 'string' ? choice : undefined;
  const device = all.find((each) => each.emulated === (kind === 'emulator')) ?? (kind ? undefined : all[0]);
  if (device === undefined) throw noSuchDevice(kind);
  return device;
}

/** The device that an array was allocated on, or undefined for memory that only OpenMP sees. */
export function deviceOfArray(array: DeviceArray<ElementType>): Device | undefined {
  return getDevices().find(({ record }) => record.location === array.allocation.location);
}
