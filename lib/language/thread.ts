// What the function given to kernel() sees. These are types alone: the function is translated, and never called.
import type { ArrayType, LocalType, ParameterType, PointerType, StructType } from '../core/parameters';
import type { Scalar } from '../core/scalars';

// TypeScript lets a read-only index signature pass for a writable one, so a mark tells the two apart.
declare const readOnly: unique symbol;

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

type Value<T, Writable> = T extends 'bool'
  ? boolean
  : T extends 'i64' | 'u64'
    ? bigint
    : T extends Scalar
      ? number
      : T extends PointerType<infer Element, infer Way>
        ? Elements<Element, Way extends 'input' ? false : true>
        : T extends LocalType<infer Element>
          ? Elements<Element, true>
          : T extends ArrayType<infer Element>
            ? ArrayOf<Element, Writable>
            : T extends StructType<infer Fields>
              ? Writable extends true
                ? { -readonly [Name in keyof Fields]: Value<Fields[Name], true> }
                : { readonly [Name in keyof Fields]: Value<Fields[Name], false> }
              : never;

type ArrayOf<T, Writable> = Writable extends true ? KernelArray<Value<T, true>> : ReadonlyKernelArray<Value<T, false>>;

// An array of bool is a Uint8Array: it holds numbers, and takes booleans too.
type Elements<T, Writable> = ArrayOf<T extends 'bool' ? 'bool' | 'u8' : T, Writable>;

/** What a kernel's function receives for a parameter of type `T`. */
export type KernelValue<T extends ParameterType> = Value<T, false>;

/** The function that each thread of a kernel with the parameters `P` runs. */
export type KernelFunction<P extends readonly ParameterType[]> = (
  thread: Thread,
  ...args: { -readonly [Index in keyof P]: KernelValue<P[Index]> }
) => void;

/** Changes one element in a single step, and returns what it held before. */
export interface AtomicUpdate {
  (array: KernelArray<number>, index: number, value: number): number;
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
  readonly shared: <T extends Scalar>(type: T, length: number) => KernelValue<LocalType<T>>;
  /** Adds to an element, and returns what it held. */
  readonly atomicAdd: AtomicUpdate;
  /** Subtracts from an element, and returns what it held. */
  readonly atomicSub: AtomicUpdate;
  /** Keeps the lesser of an element and the value, and returns what the element held. */
  readonly atomicMin: AtomicUpdate;
  /** Keeps the greater of an element and the value, and returns what the element held. */
  readonly atomicMax: AtomicUpdate;
  /** Applies `&` to an element of an integer array, and returns what it held. */
  readonly atomicAnd: AtomicUpdate;
  /** Applies `|` to an element of an integer array, and returns what it held. */
  readonly atomicOr: AtomicUpdate;
  /** Applies `^` to an element of an integer array, and returns what it held. */
  readonly atomicXor: AtomicUpdate;
  /** Replaces an element, and returns what it held. */
  readonly atomicExchange: AtomicUpdate;
  /** Replaces an element if it has the bits of `expected`, and returns what it held. */
  readonly atomicCompareExchange: {
    (array: KernelArray<number>, index: number, expected: number, replacement: number): number;
    (array: KernelArray<bigint>, index: number, expected: bigint, replacement: bigint): bigint;
  };
  /** Reads an element that other threads may be changing. */
  readonly atomicLoad: <Element extends number | bigint>(array: ReadonlyKernelArray<Element>, index: number) => Element;
  /** Writes an element that other threads may be reading. */
  readonly atomicStore: {
    (array: KernelArray<number>, index: number, value: number): void;
    (array: KernelArray<bigint>, index: number, value: bigint): void;
  };
}
