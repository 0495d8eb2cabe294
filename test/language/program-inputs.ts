// What the random programs of programs.ts run on: their inputs, and a kernel's surroundings in plain JavaScript.
import fc from 'fast-check';
import { input, struct } from '../../lib';

/** Declares the inputs of run `i`, from the parameters that `INPUTS` names. */
export const READ_INPUTS = `const a = integers[2 * i], b = integers[2 * i + 1], u = words[i], s = bytes[i];
  const d = doubles[2 * i], e = doubles[2 * i + 1], f = floats[i], signed = signeds[i], unsigned = unsigneds[i];`;

/** The parameters that programs read, by name. */
export const INPUTS = {
  integers: input('i32'),
  words: input('u32'),
  bytes: input('i8'),
  doubles: input('f64'),
  floats: input('f32'),
  signeds: input('i64'),
  unsigneds: input('u64'),
};

export const Point = struct({ x: 'i32', y: 'f64' });

/** An array of two `Point`s as JavaScript has objects: storing one of them stores a reference. */
export function pointArray() {
  const points = new WeakSet();
  const pointOf = ({ x, y }) => {
    const point = new Proxy(
      { x: x | 0, y: +y },
      { set: (fields, name, value) => Reflect.set(fields, name, name === 'x' ? value | 0 : +value) },
    );
    return (points.add(point), point);
  };
  return new Proxy([pointOf({ x: 0, y: 0 }), pointOf({ x: 0, y: 0 })], {
    // Like a typed array, it drops a store that is out of range.
    set: (array, index, value) =>
      !(index in array) || Reflect.set(array, index, points.has(value) ? value : pointOf(value)),
  });
}

/** How many sets of inputs there are. */
export const RUNS = 64;

/** The arguments for `INPUTS`. */
export function inputsFor(seed: number) {
  const sample = <Item>(arbitrary: fc.Arbitrary<Item>, count: number) =>
    fc.sample(arbitrary, { seed: seed++, numRuns: count });
  const ends = fc.constantFrom(-(2 ** 31), 2 ** 31 - 1, 2 ** 16);
  const integer = fc.oneof(fc.integer({ min: -4, max: 4 }), fc.integer({ min: -70, max: 70 }), fc.integer(), ends);
  const special = fc.constantFrom(
    0,
    -0,
    NaN,
    Infinity,
    -Infinity,
    0.49999999999999994,
    2 ** 32 + 5,
    -(2 ** 70) - 2 ** 20,
  );
  const halves = fc.integer({ min: -9, max: 9 }).map((value) => value / 2);
  const double = fc.oneof(special, halves, fc.double({ min: -1e6, max: 1e6 }), fc.double());
  const long = fc.oneof(fc.bigInt(-4n, 4n), fc.bigInt(0n, 2n ** 64n), fc.constantFrom(-1n, 2n ** 63n, 2n ** 63n - 1n));
  return [
    Int32Array.from(sample(integer, 2 * RUNS)),
    Uint32Array.from(sample(integer, RUNS)),
    Int8Array.from(sample(integer, RUNS)),
    Float64Array.from(sample(double, 2 * RUNS)),
    Float32Array.from(sample(double, RUNS)),
    BigInt64Array.from(sample(long, RUNS)),
    BigUint64Array.from(sample(long, RUNS)),
  ];
}

/** What programs use of `thread` outside warps, for running them as JavaScript. */
export function plainThread() {
  const [floats, words] = ((buffer) => [new Float32Array(buffer), new Uint32Array(buffer)])(new ArrayBuffer(4));
  const arrays = {
    f64: Float64Array,
    i8: Int8Array,
    u32: Uint32Array,
    i16: Int16Array,
    u8: Uint8Array,
    i64: BigInt64Array,
  };
  return {
    array: (type, length) => (typeof type === 'string' ? new arrays[type](length) : pointArray()),
    floatBits: (value) => ((floats[0] = value), words[0]),
    bitsFloat: (bits) => ((words[0] = bits), floats[0]),
  };
}
