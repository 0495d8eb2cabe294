// Typed ranges of device, managed and pinned memory, and the checks of the arrays that copies are given.
import { types } from 'node:util';
import {
  canCopyElements,
  checkElementType,
  type ElementType,
  type Storage,
  type StorageOf,
  storageOf,
} from '../core/elements';
import { type ErrorCode, type OffloadError, refuse, show } from '../core/errors';
import { isHalf } from '../core/halves';
import { checkSize } from '../core/numbers';
import { markPacked, packedTypeOf } from '../core/packing';
import { alignmentOf, sizeOf, type StructType, typeName } from '../core/parameters';
import { isTypedArray, type Scalar, scalarOf, type ScalarOf, type TypedArray } from '../core/scalars';
import { copyNow } from '../liboffload/blocking-copies';
import type { Allocation } from '../memory/allocations';
import { viewOf } from '../memory/host-memory';
import { LIBOFFLOAD_CODES, type Span, spanAt, type SpanCodes } from '../memory/spans';
import { reading, writing } from '../memory/uses';
import type { Use } from '../schedule/operation';
import { checkRecord, releaseNow, releaseWhenCollected } from './ownership';

/** The typed arrays that hold elements of type `T` on the host. */
type OnHost<T extends ElementType> = TypedArray<StorageOf<T>>;

/** Either side of a copy: a device array or a typed array of `T`. */
export type AnyArray<T extends ElementType = Scalar> = DeviceArray<T> | OnHost<T>;

/** The type of an array's elements. */
export type ElementOf<Array> = Array extends DeviceArray<infer T extends ElementType> ? T : ScalarOf<Array>;

/** The element types whose bits a typed array of `T` holds. */
type HeldAs<T> = T extends 'u8' ? 'bool' | StructType : T extends 'u16' ? 'f16' | 'bf16' : never;

/** The arrays that may be copied into `Destination`. */
export type SourceFor<Destination> =
  | AnyArray<ElementOf<Destination>>
  | (Destination extends ArrayBufferView ? DeviceArray<HeldAs<ScalarOf<Destination>>> : never);

/** What a launch reads of a device array. It does not refer to the array, and so does not keep it alive. */
export class ArrayRecord implements Span {
  readonly array = null;
  /** The address in halves, which a launch can store without making a bigint. */
  readonly addressLow: number;
  readonly addressHigh: number;
  /** It stands for a `Uint8ClampedArray`, so a TypeScript kernel's stores into it clamp. */
  clamps = false;
  private asInput: Use | null = null;
  private asOutput: Use | null = null;

  constructor(
    readonly allocation: Allocation,
    readonly type: ElementType,
    readonly address: bigint,
    readonly byteLength: number,
    readonly order: Span['order'],
  ) {
    this.addressLow = Number(BigInt.asIntN(32, address));
    this.addressHigh = Number(BigInt.asIntN(32, address >> 32n));
  }

  get reading(): Use {
    return (this.asInput ??= reading(this));
  }

  get writing(): Use {
    return (this.asOutput ??= writing(this));
  }
}

function notShareable(name: string, code: ErrorCode): OffloadError {
  return refuse(
    code,
    `${name} is only a copy of a DeviceArray's fields, such as postMessage makes; to share the memory, call ` +
      'device.wrap(copy.address, copy.type, copy.length) here, and keep the original until this thread is done with it',
  );
}

/**
 * A typed range of memory that a device can reach: device, managed or pinned. Its elements are scalars or structs.
 * On the host, halves are held as their bits and structs as their bytes; see `pack` and `unpack`.
 */
export class DeviceArray<T extends ElementType = Scalar> implements Disposable {
  /** The type of its elements. */
  readonly type: T;
  /** The number of its elements. */
  readonly length: number;
  /** Its size in bytes. */
  readonly byteLength: number;
  /** The address of its first element; 0n for an empty allocation. */
  readonly address: bigint;
  readonly #record: ArrayRecord;
  /** The object whose disposal or collection frees the memory: this array, or what it is a view of. */
  readonly #owner: object;
  #data: Storage<T> | undefined;

  /** @internal With no `owner` the array owns the allocation. With one it is a view, and keeps the owner alive. */
  constructor(type: T, length: number, allocation: Allocation, start?: bigint, owner?: object, order?: 'none') {
    checkRecord(allocation, 'DeviceArray');
    const address = start ?? allocation.base;
    this.type = type;
    // `byteLengthOf` takes a bigint too.
    this.length = Number(length);
    this.byteLength = this.length * sizeOf(type);
    this.address = address;
    this.#record = new ArrayRecord(allocation, type, address, this.byteLength, order);
    this.#owner = owner ?? this;
    if (owner === undefined) releaseWhenCollected(this, allocation);
    // The checks trust these fields, so an assignment such as `array.length = 0` must not take.
    Object.freeze(this);
  }

  /** @internal The record of a real device array. Anything else gives undefined. */
  static recordOf(value: unknown): ArrayRecord | undefined {
    return typeof value === 'object' && value !== null && #record in value ? value.#record : undefined;
  }

  /** @internal */
  get allocation(): Allocation {
    return this.#record.allocation;
  }

  /** Its address, as `llvm-offload/c` takes it. */
  get handle(): bigint {
    return this.address;
  }

  /** Where it lives: `device`, `managed`, or `host` for pinned memory. */
  get memory(): 'device' | 'managed' | 'host' {
    return this.allocation.kind;
  }

  /** Whether its memory has been released. */
  get disposed(): boolean {
    return this.allocation.released;
  }

  /** The memory itself, for managed and pinned arrays. Reading it waits for nothing. It is empty once disposed. */
  get data(): Storage<T> | undefined {
    if (this.allocation.kind === 'device') return undefined;
    const byteLength = this.disposed ? 0 : this.byteLength;
    const view = (): ArrayBuffer => viewOf(this.allocation, this.address, byteLength, this.#owner);
    return (this.#data ??= markPacked(new (storageOf(this.type))(view()) as Storage<T>, this.type));
  }

  /** A view of the elements from `begin` up to `end`. A negative index counts from the end; one out of range throws. */
  subarray(begin = 0, end = this.length): this {
    spanOf(this, 'the array');
    const [first, last] = [begin, end].map((index) =>
      !Number.isInteger(index) ? NaN : index < 0 ? index + this.length : index,
    );
    if (!(first >= 0 && first <= last && last <= this.length)) {
      throw refuse(
        'OL_ERRC_INVALID_SIZE',
        `subarray(${show(begin)}, ${show(end)}) is not a range of an array of ${this.length} elements`,
      );
    }
    const address = this.address + BigInt(first * sizeOf(this.type));
    return clampingLike(this, this.#viewAt(this.type, last - first, address) as this);
  }

  /** The same memory, as elements of another type. Its size and its start must suit that type. */
  view<Other extends ElementType>(type: Other): this extends { data: object } ? HostArray<Other> : DeviceArray<Other>;
  view(type: ElementType): DeviceArray<ElementType> {
    spanOf(this, 'the array');
    const length = lengthAs(type, this.byteLength, 'the array');
    if (this.address % BigInt(alignmentOf(type)) === 0n) return this.#viewAt(type, length, this.address);
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `the array does not start at a multiple of ${alignmentOf(type)} bytes, as one of ${typeName(type)} must`,
    );
  }

  /** A view that takes no part in the order of work, for flags by which kernels on two queues signal each other. */
  unordered(): this {
    spanOf(this, 'the array');
    return clampingLike(
      this,
      new DeviceArray(this.type, this.length, this.allocation, this.address, this.#owner, 'none') as this,
    );
  }

  /** Copies an array of the same type and length into this one. It waits for the pending work on both, and blocks. */
  write(source: AnyArray<T>): void {
    copyNow(...matchingSpans(this, source));
  }

  /** Copies the elements into a new typed array, or into `into`. It waits for the pending work on them, and blocks. */
  read(): Storage<T>;
  read<Into extends OnHost<T>>(into: Into): Into;
  read(into?: OnHost<T>): OnHost<T> {
    spanOf(this, 'the source');
    const destination = into === undefined ? this.#newTypedArray() : into;
    copyNow(...matchingSpans(destination, this));
    return destination;
  }

  /** Frees the memory once the work that uses it is over. A view owns nothing, so disposing it does nothing. */
  dispose(): void {
    if (this.#owner === this) releaseNow(this.allocation);
  }

  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    const place = this.disposed ? 'disposed' : `${this.memory} memory of ${this.allocation.location.name}`;
    return `DeviceArray<${typeName(this.type)}>(${this.length}) in ${place}`;
  }

  #viewAt<Other extends ElementType>(type: Other, length: number, address: bigint): DeviceArray<Other> {
    const order = this.#record.order === 'none' ? 'none' : undefined;
    return new DeviceArray(type, length, this.allocation, address, this.#owner, order);
  }

  #newTypedArray(): Storage<T> {
    try {
      const array = new (storageOf(this.type))(typeof this.type === 'string' ? this.length : this.byteLength);
      return markPacked(array as Storage<T>, this.type);
    } catch {
      throw refuse('OL_ERRC_INVALID_SIZE', `${this.length} elements do not fit one typed array; read subarrays of it`);
    }
  }
}

/** Pinned or managed memory, which the host can address as well as the device. */
export interface HostArray<T extends ElementType = Scalar> extends DeviceArray<T> {
  /** The memory itself. Reading it waits for nothing. It is empty once the array is disposed. */
  readonly data: Storage<T>;
}

/** Makes a new device array clamp if the array that it stands for does, and returns it. */
export function clampingLike<Made extends DeviceArray<ElementType>>(model: AnyArray<ElementType>, made: Made): Made {
  const clamps = DeviceArray.recordOf(model)?.clamps ?? types.isUint8ClampedArray(model);
  (DeviceArray.recordOf(made) as ArrayRecord).clamps = clamps && made.type === 'u8';
  return made;
}

/** The size in bytes of a new array, or a refusal of its type or length. */
export function byteLengthOf(type: ElementType, length: number, codes = LIBOFFLOAD_CODES): number {
  checkElementType(type, codes.invalid);
  const size = sizeOf(type);
  return checkSize(length, 'the length', codes.size, Math.floor(Number.MAX_SAFE_INTEGER / size)) * size;
}

/** How many elements of a type some bytes hold, or a refusal if that is no whole number. */
export function lengthAs(type: ElementType, byteLength: number, name: string): number {
  const size = byteLengthOf(type, 1);
  if (byteLength % size === 0) return byteLength / size;
  throw refuse('OL_ERRC_INVALID_SIZE', `${name} has ${byteLength} bytes, no whole number of ${typeName(type)}`);
}

/** The type of a device array's or a typed array's elements. */
export function elementTypeOf<T extends ElementType>(array: AnyArray<T>): T | Scalar {
  return array instanceof DeviceArray ? array.type : scalarOf(array);
}

/** The same, except that a typed array of halves has the type that it was packed as. */
export function heldTypeOf(array: AnyArray<ElementType>): ElementType {
  const packed = array instanceof DeviceArray ? null : packedTypeOf(array);
  return isHalf(packed) ? packed : elementTypeOf(array);
}

/** The bytes of one element in a copy between these arrays. Beside an array of structs, bytes count in structs. */
export function elementSizeOf(...arrays: AnyArray<ElementType>[]): number {
  return Math.max(...arrays.map((array) => sizeOf(elementTypeOf(array))));
}

/** Refuses what a device array becomes when it is sent to another thread, saying how to share its memory. */
export function checkNotCloned(value: unknown, name: string, code = LIBOFFLOAD_CODES.invalid): void {
  if (typeof value !== 'object' || value === null || DeviceArray.recordOf(value) !== undefined) return;
  const hasFields = ['type', 'length', 'byteLength', 'address'].every((key) => Object.hasOwn(value, key));
  if (hasFields) throw notShareable(name, code);
}

/** The memory of a live device array or a typed array, or a refusal. */
export function spanOf(array: unknown, name: string, codes: SpanCodes = LIBOFFLOAD_CODES): Span {
  const record = DeviceArray.recordOf(array);
  if (record !== undefined) {
    const { address, allocation, byteLength, order } = record;
    if (allocation.released) throw refuse(codes.invalid, `${name} has been disposed`);
    return { address, byteLength, allocation, array: null, order };
  }
  if (isTypedArray(array)) return spanAt(array, name, codes);
  checkNotCloned(array, name, codes.invalid);
  const code = array === null || array === undefined ? codes.nullPointer : codes.invalid;
  throw refuse(code, `${name} is ${show(array)}; give a DeviceArray or a typed array`);
}

/** The two sides of a copy, which must hold one type of element. */
export function spansOfOneType(
  destination: AnyArray<ElementType>,
  source: AnyArray<ElementType>,
  codes = LIBOFFLOAD_CODES,
): [Span, Span] {
  const spans: [Span, Span] = [spanOf(destination, 'the destination', codes), spanOf(source, 'the source', codes)];
  const [to, from] = [elementTypeOf(destination), heldTypeOf(source)];
  if (canCopyElements(to, from)) return spans;
  throw refuse(codes.invalid, `the destination holds ${typeName(to)} and the source holds ${typeName(from)}`);
}

/** The two sides of a whole copy, which must also be equally long. */
export function matchingSpans(
  destination: AnyArray<ElementType>,
  source: AnyArray<ElementType>,
  codes = LIBOFFLOAD_CODES,
): [Span, Span] {
  const spans = spansOfOneType(destination, source, codes);
  if (spans[0].byteLength === spans[1].byteLength) return spans;
  const [to, from] = [destination, source].map((array) =>
    typeof elementTypeOf(array) === 'string'
      ? `${array.length} elements`
      : `${array.length} structs (${array.byteLength} bytes)`,
  );
  throw refuse(codes.size, `the destination has ${to} and the source has ${from}; use subarray to copy a part`);
}
