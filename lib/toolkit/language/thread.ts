// What the function given to kernel() sees. These are types alone: the function is translated, and never called.
import type { Half } from '../../core/halves';
import type { ArrayType, LocalType, ParameterType, PointerType, StructType } from '../../core/parameters';
import type { Scalar } from '../../core/scalars';

// TypeScript lets a read-only index signature pass for a writable one, so a mark tells the two apart.
declare const readOnly: unique symbol;
// These mark the arrays on which some atomics do not work. A plain `KernelArray` has neither mark, and suits any atomic.
declare const floats: unique symbol;
declare const halves: unique symbol;

/** An array that a kernel may read and write. */
export interface KernelArray<Element> {
  readonly length: number;
  [index: number]: Element;
  readonly [readOnly]?: false;
}

/** An array that a kernel may only read. */
export interface ReadonlyKernelArray<Element> {
  readonly length: number;
  readonly [index: number]: Element;
  readonly [readOnly]?: boolean;
}

/** A position or a size in three dimensions. */
export interface Coordinates {
  readonly x: number;
  readonly y: number;
  readonly z: number;
}

/** What a kernel reads from a scalar of each type. */
type Scalars = { [T in Scalar]: T extends 'bool' ? boolean : T extends 'i64' | 'u64' ? bigint : number };

// An array within a struct has no mark, so that a struct from an input can be stored whole.
type Writable<T> = T extends Scalar
  ? Scalars[T]
  : T extends ArrayType<infer Element>
    ? { readonly length: number; [index: number]: Writable<Element> }
    : T extends StructType<infer Fields>
      ? { -readonly [Name in keyof Fields]: Writable<Fields[Name]> }
      : ArrayParameter<T>;

type ReadOnly<T> = T extends Scalar
  ? Scalars[T]
  : T extends ArrayType<infer Element>
    ? { readonly length: number; readonly [index: number]: ReadOnly<Element> }
    : T extends StructType<infer Fields>
      ? { readonly [Name in keyof Fields]: ReadOnly<Fields[Name]> }
      : ArrayParameter<T>;

// An array of bool is a Uint8Array: it holds numbers, and takes booleans too.
interface Elements<Composite> extends Omit<Scalars, 'bool'> {
  bool: boolean | number;
  composite: Composite;
}

// A lookup, because TypeScript lets a generic kernel compute with that, and not with a conditional type.
type ElementOf<T, Composite> = Elements<Composite>[T extends Scalar ? T : 'composite'];

type Marks = Record<Exclude<Scalar, Half | 'f32' | 'f64'> | 'composite', unknown> &
  Record<'f32' | 'f64', { readonly [floats]?: true }> &
  Record<Half, { readonly [halves]?: true }>;

type MarkOf<T> = Marks[T extends Scalar ? T : 'composite'];

type ArrayOf<T> = KernelArray<ElementOf<T, Writable<T>>> & MarkOf<T>;

/** An array on which atomics work. */
type Atomic<Array> = Array & { readonly [halves]?: false };

type ArrayParameter<T> =
  T extends PointerType<infer Element, infer Way>
    ? Way extends 'input'
      ? ReadonlyKernelArray<ElementOf<Element, ReadOnly<Element>>> & MarkOf<Element>
      : ArrayOf<Element>
    : T extends LocalType<infer Element>
      ? ArrayOf<Element>
      : never;

/** Gives each lane of a warp the value that another lane passes. All 32 lanes must reach the same call. */
export type Shuffle = <Sent extends number | bigint | boolean | object>(
  value: Sent,
  lane: number,
) => Sent extends number ? number : Sent extends bigint ? bigint : Sent extends boolean ? boolean : Sent;

/** Makes an array of zeros. `length` is a constant. */
export type NewArray = <T extends Scalar | StructType | ArrayType>(type: T, length: number) => ArrayOf<T>;

/** What a kernel's function receives for a parameter of type `T`. */
export type KernelValue<T extends ParameterType> = ReadOnly<T>;

/** The function that each thread of a kernel with the parameters `P` runs. */
export type KernelFunction<P extends readonly ParameterType[]> = (
  thread: Thread,
  ...args: { -readonly [Index in keyof P]: KernelValue<P[Index]> }
) => void;

/** Changes one element in a single step, and returns what it held before. */
export interface AtomicUpdate {
  (array: Atomic<KernelArray<number>>, index: number, value: number): number;
  (array: KernelArray<bigint>, index: number, value: bigint): bigint;
}

/** The same for the bits of an integer. */
export interface AtomicBitUpdate {
  (array: Atomic<KernelArray<number>> & { readonly [floats]?: false }, index: number, value: number): number;
  (array: KernelArray<bigint>, index: number, value: bigint): bigint;
}

/** One thread of a launch. */
export interface Thread {
  /** The thread's position in the whole launch: `groupId * groupSize + localId`. */
  readonly globalId: Coordinates;
  /** The thread's position in its group. */
  readonly localId: Coordinates;
  /** The group's position in the launch. */
  readonly groupId: Coordinates;
  /** The number of threads in a group. */
  readonly groupSize: Coordinates;
  /** The number of groups in the launch. */
  readonly numGroups: Coordinates;
  /** Waits for every thread of the group, whose writes are visible afterwards. */
  readonly barrier: () => void;
  /** An array of zeros that the group's threads share. `length` is a constant. */
  readonly shared: NewArray;
  /** An array of zeros for this thread alone. `length` is a constant. */
  readonly array: NewArray;
  /** The thread's position in its warp, from 0 to 31. */
  readonly laneId: number;
  /** The value that the given lane passes. */
  readonly shuffle: Shuffle;
  /** The value of the lane that is this many below, or the thread's own if there is none. */
  readonly shuffleUp: Shuffle;
  /** The value of the lane that is this many above, or the thread's own if there is none. */
  readonly shuffleDown: Shuffle;
  /** The value of the lane `laneId ^ mask`. */
  readonly shuffleXor: Shuffle;
  /** An unsigned 32-bit number whose bit n is set if lane n passes true. All 32 lanes must reach the same call. */
  readonly ballot: (condition: boolean) => number;
  /** `a * b + c` with one rounding: in single precision if arithmetic on these values is, and otherwise in double. */
  readonly fma: (a: number, b: number, c: number) => number;
  /** The bits of a number as an `f32`, as an unsigned integer. */
  readonly floatBits: (value: number) => number;
  /** The `f32` that has these bits. */
  readonly bitsFloat: (bits: number) => number;
  /** Adds to an element, and returns what it held. */
  readonly atomicAdd: AtomicUpdate;
  /** Subtracts from an element, and returns what it held. */
  readonly atomicSub: AtomicUpdate;
  /** Keeps the lesser of an element and the value, and returns what the element held. */
  readonly atomicMin: AtomicUpdate;
  /** Keeps the greater of an element and the value, and returns what the element held. */
  readonly atomicMax: AtomicUpdate;
  /** Applies `&` to an element of an integer array, and returns what it held. */
  readonly atomicAnd: AtomicBitUpdate;
  /** Applies `|` to an element of an integer array, and returns what it held. */
  readonly atomicOr: AtomicBitUpdate;
  /** Applies `^` to an element of an integer array, and returns what it held. */
  readonly atomicXor: AtomicBitUpdate;
  /** Replaces an element, and returns what it held. */
  readonly atomicExchange: AtomicUpdate;
  /** Replaces an element if it has the bits of `expected`, and returns what it held. */
  readonly atomicCompareExchange: {
    (array: Atomic<KernelArray<number>>, index: number, expected: number, replacement: number): number;
    (array: KernelArray<bigint>, index: number, expected: bigint, replacement: bigint): bigint;
  };
  /** Reads an element that other threads may be changing. */
  readonly atomicLoad: <Element extends number | bigint>(
    array: Atomic<ReadonlyKernelArray<Element>>,
    index: number,
  ) => Element;
  /** Writes an element that other threads may be reading. */
  readonly atomicStore: {
    (array: Atomic<KernelArray<number>>, index: number, value: number): void;
    (array: KernelArray<bigint>, index: number, value: bigint): void;
  };
}
