import { AssertionError } from 'node:assert';
import { refuse, show } from '../../core/errors';
import { halfBits, halfValue, isHalf } from '../../core/halves';
import { checkOptions } from '../../core/options';
import { unpack } from '../../core/packing';
import { isTypedArray, scalarOf } from '../../core/scalars';
import { DeviceArray, heldTypeOf } from '../../runtime/device-array';

/** How far an element may be from the expected one. It passes if any given limit holds; with none it must be equal. */
export interface Tolerance {
  /** Units in the last place, in the precision of the actual array. For integers, the plain difference. */
  ulps?: number;
  absolute?: number;
  /** As a share of the expected value. */
  relative?: number;
}

/** The outcome of `compareArrays`. */
export interface ArrayComparison {
  readonly pass: boolean;
  /** How many elements differ, and the first of them. */
  readonly message: string;
}

type Elements = ArrayLike<number | bigint>;

const SHOWN = 8;
const bits = new DataView(new ArrayBuffer(8));

/** A float's place among all floats of its precision. Both zeros are at 0. */
function ordinal(value: number, type: string): bigint {
  if (isHalf(type)) return BigInt(Math.sign(value) * halfBits(type, Math.abs(value)));
  const single = type === 'f32';
  if (single) bits.setFloat32(0, Math.abs(value));
  else bits.setFloat64(0, Math.abs(value));
  const magnitude = single ? BigInt(bits.getUint32(0)) : bits.getBigUint64(0);
  return value < 0 ? -magnitude : magnitude;
}

function elementsOf(array: unknown, name: string): Elements {
  const elements = array instanceof DeviceArray ? (array as DeviceArray).read() : array;
  if (isTypedArray(elements)) {
    const type = heldTypeOf(elements);
    return isHalf(type) ? unpack(type, elements as Uint16Array) : elements;
  }
  if (Array.isArray(array)) {
    const index = array.findIndex((each) => typeof each !== 'number' && typeof each !== 'bigint');
    if (index < 0) return array as Elements;
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `element ${index} of ${name} is ${show(array[index])}, which is no number`,
    );
  }
  throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name} is ${show(array)}; give a DeviceArray, a typed array or an array`);
}

function roundTo(type: string, value: number): number {
  if (isHalf(type)) return halfValue(type, halfBits(type, value));
  return type === 'f32' ? Math.fround(value) : value;
}

/** The distance in ULPs and in value. NaN equals only NaN, and an infinity only itself. */
function distance(actual: number | bigint, expected: number | bigint, type: string): { ulps: number; by: number } {
  if (typeof actual === 'bigint' && (typeof expected === 'bigint' || Number.isInteger(expected))) {
    const by = Math.abs(Number(actual - BigInt(expected)));
    return { ulps: by, by };
  }
  const [got, wanted] = [Number(actual), roundTo(type, Number(expected))];
  if (got === wanted || (Number.isNaN(got) && Number.isNaN(wanted))) return { ulps: 0, by: 0 };
  if (!Number.isFinite(got) || !Number.isFinite(wanted)) return { ulps: NaN, by: NaN };
  const by = Math.abs(got - wanted);
  return { ulps: type.includes('f') ? Math.abs(Number(ordinal(got, type) - ordinal(wanted, type))) : by, by };
}

/** Compares two arrays element by element. Expected values are first rounded to the actual array's precision. */
export function compareArrays(
  actual: DeviceArray | Elements,
  expected: DeviceArray | Elements,
  tolerance?: Tolerance,
): ArrayComparison {
  const limits = checkOptions(tolerance, ['ulps', 'absolute', 'relative'], 'compareArrays');
  for (const [name, limit] of Object.entries(limits)) {
    if (limit === undefined || (typeof limit === 'number' && limit >= 0)) continue;
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the tolerance ${name} is ${show(limit)}; give a number from 0`);
  }
  const [got, wanted] = [elementsOf(actual, 'the actual value'), elementsOf(expected, 'the expected value')];
  if (got.length !== wanted.length) {
    return { pass: false, message: `the array has ${got.length} elements, and ${wanted.length} were expected` };
  }
  const { ulps = 0, absolute = 0, relative = 0 } = limits;
  const declared: unknown = (actual instanceof DeviceArray || isTypedArray(actual)) && heldTypeOf(actual);
  const type = isHalf(declared) ? declared : isTypedArray(got) ? scalarOf(got) : 'f64';
  const lines: string[] = [];
  let count = 0;
  for (let index = 0; index < got.length; index++) {
    if (got[index] === wanted[index]) continue;
    const off = distance(got[index], wanted[index], type);
    if (off.ulps <= ulps || off.by <= absolute || off.by <= relative * Math.abs(Number(wanted[index]))) continue;
    const howFar = Number.isNaN(off.by) ? '' : ` (off by ${off.by}${type.includes('f') ? `, ${off.ulps} ULPs` : ''})`;
    if (count++ < SHOWN) lines.push(`\n  [${index}] is ${got[index]}, expected ${wanted[index]}${howFar}`);
  }
  const within = tolerance === undefined ? '' : ` within ${show(tolerance)}`;
  if (count === 0) return { pass: true, message: `all ${got.length} elements match${within}` };
  const message = `${count} of ${got.length} elements do not match${within}:${lines.join('')}`;
  return { pass: false, message: count > SHOWN ? `${message}\n  ...` : message };
}

/** Throws an `AssertionError` unless `compareArrays` passes. It is for `node:test`, which has no `expect`. */
export function assertMatchesArray(
  actual: DeviceArray | Elements,
  expected: DeviceArray | Elements,
  tolerance?: Tolerance,
): void {
  const { pass, message } = compareArrays(actual, expected, tolerance);
  if (!pass) throw new AssertionError({ message, stackStartFn: assertMatchesArray });
}

/** For `expect.extend(matchers)`, which adds `expect(array).toMatchArray(expected, tolerance?)`. */
export const matchers = {
  toMatchArray(
    this: void,
    actual: DeviceArray | Elements,
    expected: DeviceArray | Elements,
    tolerance?: Tolerance,
  ): { pass: boolean; message: () => string } {
    const { pass, message } = compareArrays(actual, expected, tolerance);
    return { pass, message: () => message };
  },
};

// vitest's assertions extend this interface too.
declare global {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- jest's types can be extended in no other way
  namespace jest {
    interface Matchers<R> {
      /** Compares a device array or a typed array with the expected elements, by ULPs or by tolerance. */
      toMatchArray(expected: DeviceArray | Elements, tolerance?: Tolerance): R;
    }
  }
}
