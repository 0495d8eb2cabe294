// Fills the `LaunchCall` of addon-launch.c, through which every launch reaches olLaunchKernel.
import type { CudaContext } from './cuda-direct';
import { loadLiboffload } from './liboffload';

/** Where a kernel's launches are described. 0 is `NULL`. */
export interface LaunchPlaces {
  readonly device: bigint;
  readonly shape: number;
  readonly values: number;
  readonly valuesLength: number;
  /** How many values there are, and the lists of a pointer to each and of their sizes. */
  readonly count: number;
  readonly pointers: number;
  readonly sizes: number;
}

/** A `LaunchCall`. `context` is null unless the device is NVIDIA's. */
export function encodeLaunchCall(places: LaunchPlaces, context: CudaContext | null): BigUint64Array {
  const { addressOf, packsArguments } = loadLiboffload();
  const launchAddress = addressOf('olLaunchKernel');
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
