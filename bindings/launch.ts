// Fills the `LaunchCall` of addon-launch.c, through which every launch reaches olLaunchKernel.
import type { CudaContext } from './cuda-direct';
import { loadLiboffload } from './liboffload';

/** An address or a size. 0 is `NULL`. koffi reads a number faster than a bigint, and any address in a process fits one. */
export type Word = number | bigint;

/** Where a kernel's launches are described. */
export interface LaunchPlaces {
  readonly device: Word;
  readonly shape: Word;
  readonly values: Word;
  readonly valuesLength: number;
  /** How many values there are, and the lists of a pointer to each and of their sizes. */
  readonly count: number;
  readonly pointers: Word;
  readonly sizes: Word;
}

/** A `LaunchCall`. `context` is null unless the device is NVIDIA's. */
export function encodeLaunchCall(places: LaunchPlaces, context: CudaContext | null): BigUint64Array {
  const { launchAddress, packsArguments } = loadLiboffload();
  const [launchPacked, launchListed] = packsArguments ? [launchAddress, 0] : [0, launchAddress];
  const [setContext, contextHandle] = context === null ? [0, 0] : [context.setterAddress, context.handle];
  const { device, shape, values, valuesLength, count, pointers, sizes } = places;
  return BigUint64Array.from(
    [
      launchPacked,
      launchListed,
      setContext,
      contextHandle,
      device,
      shape,
      values,
      valuesLength,
      count,
      pointers,
      sizes,
    ],
    BigInt,
  );
}
