import type { ElementType } from '../../core/elements';
import { checkSize } from '../../core/numbers';
import { checkOptions } from '../../core/options';
import { packedTypeOf, type PackedTypeOf } from '../../core/packing';
import { alignUp, typeName } from '../../core/parameters';
import { isTypedArray, type Scalar, type ScalarOf, type TypedArray } from '../../core/scalars';
import { checkDevice, type Device } from '../../runtime/device';
import { byteLengthOf, clampingLike, DeviceArray, lengthAs } from '../../runtime/device-array';

/** A device array between two runs of guard bytes. */
export interface GuardedArray<T extends ElementType = Scalar> extends Disposable {
  /** The array to give to kernels and copies. */
  readonly array: DeviceArray<T>;
  /** Throws if a guard byte has changed, saying where. It blocks for the queued work on the array. */
  check(): void;
  /** Frees the array and its guards. */
  dispose(): void;
}

/** The array keeps the alignment that an allocation of its own would have. */
const ALIGNMENT = 256;

/** No two neighbours are equal and none is 0 or 255, so no fill and no likely value leaves a guard unchanged. */
function guardByte(_: unknown, index: number): number {
  return 1 + ((index * 37 + 90) % 251);
}

/** An array of `length` elements, or a copy of a typed array, with guards that show a write past either end. */
export function guarded<T extends ElementType>(
  device: Device,
  type: T,
  length: number,
  options?: { guardBytes?: number },
): GuardedArray<T>;
export function guarded<Source extends TypedArray>(
  device: Device,
  source: Source,
  options?: { guardBytes?: number },
): GuardedArray<PackedTypeOf<Source, ScalarOf<Source>>>;
export function guarded(
  device: Device,
  first: ElementType | TypedArray,
  second?: unknown,
  third?: unknown,
): GuardedArray<ElementType> {
  checkDevice(device);
  const type = isTypedArray(first) ? packedTypeOf(first) : first;
  const [length, options] = isTypedArray(first)
    ? [lengthAs(type, first.byteLength, 'the source'), second]
    : [second, third];
  const { guardBytes = 4096 } = checkOptions(options as { guardBytes?: number }, ['guardBytes'], 'guarded');
  const pattern = Uint8Array.from({ length: alignUp(checkSize(guardBytes, 'guardBytes') || 1, ALIGNMENT) }, guardByte);
  const byteLength = byteLengthOf(type, length as number);
  const whole = device.alloc('u8', byteLength + 2 * pattern.length);
  const [before, after] = [whole.subarray(0, pattern.length), whole.subarray(-pattern.length)];
  const array = new DeviceArray(
    type,
    length as number,
    whole.allocation,
    whole.address + BigInt(pattern.length),
    whole,
  );
  before.write(pattern);
  after.write(pattern);
  if (isTypedArray(first)) clampingLike(first, array).write(first);

  const damageIn = (guard: DeviceArray<'u8'>, where: string, firstByte: number): string[] => {
    const changed = [...guard.read()].flatMap((byte, index) => (byte === pattern[index] ? [] : [firstByte + index]));
    if (changed.length === 0) return [];
    const elementBytes = byteLengthOf(type, 1);
    const [from, to] = [changed[0], changed[changed.length - 1]].map((byte) => Math.floor(byte / elementBytes));
    return [`${changed.length} bytes ${where}, at ${from === to ? `index ${from}` : `indexes ${from} to ${to}`}`];
  };
  const check = (): void => {
    const damage = [
      ...damageIn(before, 'before its start', -pattern.length),
      ...damageIn(after, 'past its end', byteLength),
    ];
    if (damage.length === 0) return;
    throw new Error(`something wrote outside an array of ${array.length} ${typeName(type)}: ${damage.join(', and ')}`);
  };
  const dispose = (): void => whole.dispose();
  return { array, check, dispose, [Symbol.dispose]: dispose };
}
