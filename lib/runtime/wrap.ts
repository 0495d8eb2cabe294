// Arrays over memory that is given by its address.
import type { ElementType } from '../core/elements';
import { hex, refuse, show } from '../core/errors';
import { isNull } from '../core/numbers';
import { alignmentOf, typeName } from '../core/parameters';
import { type Allocation, findAllocation } from '../memory/allocations';
import { LIBOFFLOAD_CODES, sliceSpan, spanAt } from '../memory/spans';
import { byteLengthOf, DeviceArray } from './device-array';

/** What the library that wraps an address decides. */
export interface Wrapper {
  /** Refuses a known allocation that the device cannot use. */
  checkKnown(allocation: Allocation): void;
  /** A record for memory that other code owns. */
  borrow(byteLength: number): Allocation;
}

/** An array at `address`. Inside a known allocation it is a checked view, and otherwise it is taken on trust. */
export function wrapAddress<T extends ElementType>(
  address: bigint,
  type: T,
  length: number,
  wrapper: Wrapper,
  codes = LIBOFFLOAD_CODES,
): DeviceArray<T> {
  const byteLength = byteLengthOf(type, length, codes);
  if (isNull(address)) throw refuse(codes.nullPointer, 'the address is null');
  if (typeof address !== 'bigint' || address < 0n || address + BigInt(byteLength) > 2n ** 64n) {
    throw refuse(codes.invalid, `the address is ${show(address)}; give a 64-bit pointer as a bigint`);
  }
  if (address % BigInt(alignmentOf(type)) !== 0n) {
    throw refuse(codes.invalid, `the address ${hex(address)} is not aligned for ${typeName(type)}`);
  }
  const known = findAllocation(address);
  const isInside = known !== null && address < known.base + BigInt(known.byteLength);
  // The extent of memory that was itself wrapped is only what its caller said, so it does not bound this array.
  if (!isInside || (known.allocator.freedBy === null && known.container === null)) {
    return new DeviceArray(type, length, wrapper.borrow(byteLength));
  }
  sliceSpan(spanAt(address, 'the address', codes), 0, byteLength, 'the allocation at that address', codes);
  wrapper.checkKnown(known);
  return new DeviceArray(type, length, known, address, known);
}
