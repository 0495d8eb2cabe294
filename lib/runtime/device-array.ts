import type { Allocation } from '../memory/allocations';
import { copyNow } from '../liboffload/copies';
import { viewOf } from '../memory/host-memory';
import { LIBOFFLOAD_CODES, type Span, spanAt, type SpanCodes } from '../memory/spans';
import { refuse, show } from '../core/errors';
import { checkSize } from '../core/numbers';
import {
  checkScalar,
  isTypedArray,
  sameElements,
  type Scalar,
  scalarOf,
  type ScalarOf,
  SCALARS,
  type TypedArray,
  type TypedArrays,
} from '../core/scalars';
import { checkRecord, releaseNow, releaseWhenCollected } from './ownership';

/** Either side of a copy. */
export type AnyArray<T extends Scalar = Scalar> = DeviceArray<T> | TypedArray<T>;

/** The type of an array's elements. */
export type ElementOf<Array> = Array extends DeviceArray<infer T> ? T : ScalarOf<Array>;

/** A typed range of memory that a device can reach: device, managed or pinned. */
export class DeviceArray<T extends Scalar = Scalar> implements Disposable {
  /** The type of its elements. */
  readonly type: T;
  /** The number of its elements. */
  readonly length: number;
  /** Its size in bytes. */
  readonly byteLength: number;
  /** The address of its first element; 0n for an empty allocation. */
  readonly address: bigint;
  /** @internal */
  readonly allocation: Allocation;
  /** @internal The address in halves, which a launch can store without making a bigint. */
  readonly addressWords: readonly [low: number, high: number];
  /** What the memory lives as long as. */
  readonly #owner: object;
  #data: TypedArrays[T] | undefined;

  /** @internal With no `owner` the array owns the allocation. With one it is a view, and keeps the owner alive. */
  constructor(type: T, length: number, allocation: Allocation, start?: bigint, owner?: object) {
    checkRecord(allocation, 'DeviceArray');
    const address = start ?? allocation.base;
    this.type = type;
    // `byteLengthOf` takes a bigint too.
    this.length = Number(length);
    this.byteLength = this.length * SCALARS[type].size;
    this.address = address;
    this.allocation = allocation;
    this.addressWords = [Number(BigInt.asIntN(32, address)), Number(BigInt.asIntN(32, address >> 32n))];
    this.#owner = owner ?? this;
    if (owner === undefined) releaseWhenCollected(this, allocation);
    // The checks trust these fields, so an assignment such as `array.length = 0` must not take.
    Object.freeze(this);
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
  get data(): TypedArrays[T] | undefined {
    if (this.allocation.kind === 'device') return undefined;
    const byteLength = this.disposed ? 0 : this.byteLength;
    return (this.#data ??= new SCALARS[this.type].Array(
      viewOf(this.allocation, this.address, byteLength, this.#owner),
    ));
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
    const address = this.address + BigInt(first * SCALARS[this.type].size);
    return new DeviceArray(this.type, last - first, this.allocation, address, this.#owner) as this;
  }

  /** Copies `source` in. It blocks, first for the queues' work on either allocation. */
  write(source: AnyArray<T>): void {
    copyNow(...matchingSpans(this, source));
  }

  /** Copies the elements out, into a new typed array or into `into`. It blocks, first for the queues' work on them. */
  read(): TypedArrays[T];
  read<Into extends TypedArray<T>>(into: Into): Into;
  read(into?: TypedArray<T>): TypedArray<T> {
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
    return `DeviceArray<${this.type}>(${this.length}) in ${place}`;
  }

  #newTypedArray(): TypedArrays[T] {
    try {
      return new SCALARS[this.type].Array(this.length);
    } catch {
      throw refuse('OL_ERRC_INVALID_SIZE', `${this.length} elements do not fit one typed array; read subarrays of it`);
    }
  }
}

/** Pinned or managed memory, which the host can address as well as the device. */
export interface HostArray<T extends Scalar = Scalar> extends DeviceArray<T> {
  /** The memory itself. Reading it waits for nothing. It is empty once the array is disposed. */
  readonly data: TypedArrays[T];
}

/** The size in bytes of a new array, or a refusal of its type or length. */
export function byteLengthOf(type: Scalar, length: number, codes = LIBOFFLOAD_CODES): number {
  checkScalar(type, codes.invalid);
  const { size } = SCALARS[type];
  return checkSize(length, 'the length', codes.size, Math.floor(Number.MAX_SAFE_INTEGER / size)) * size;
}

export function elementTypeOf(array: AnyArray): Scalar {
  return array instanceof DeviceArray ? array.type : scalarOf(array);
}

/** The memory of a live device array or a typed array, or a refusal. */
export function spanOf(array: unknown, name: string, codes: SpanCodes = LIBOFFLOAD_CODES): Span {
  if (array instanceof DeviceArray) {
    if (array.disposed) throw refuse(codes.invalid, `${name} has been disposed`);
    return { address: array.address, byteLength: array.byteLength, allocation: array.allocation, array: null };
  }
  if (isTypedArray(array)) return spanAt(array, name, codes);
  const code = array === null || array === undefined ? codes.nullPointer : codes.invalid;
  throw refuse(code, `${name} is ${show(array)}; give a DeviceArray or a typed array`);
}

/** The two sides of a copy, which must hold one type of element. */
export function spansOfOneType(destination: AnyArray, source: AnyArray, codes = LIBOFFLOAD_CODES): [Span, Span] {
  const spans: [Span, Span] = [spanOf(destination, 'the destination', codes), spanOf(source, 'the source', codes)];
  const [to, from] = [elementTypeOf(destination), elementTypeOf(source)];
  if (!sameElements(to, from)) throw refuse(codes.invalid, `the destination holds ${to} and the source holds ${from}`);
  return spans;
}

/** The two sides of a whole copy, which must also be equally long. */
export function matchingSpans(destination: AnyArray, source: AnyArray, codes = LIBOFFLOAD_CODES): [Span, Span] {
  const spans = spansOfOneType(destination, source, codes);
  if (destination.length !== source.length) {
    throw refuse(
      codes.size,
      `the destination has ${destination.length} elements and the source has ${source.length}; use subarray to copy a part`,
    );
  }
  return spans;
}
