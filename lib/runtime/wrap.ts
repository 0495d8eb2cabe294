// Arrays over memory that is given by its address.
import type { ElementType } from '../core/elements';
import { hex, refuse, show } from '../core/errors';
import { isNull } from '../core/numbers';
import { alignmentOf, typeName } from '../core/parameters';
import { Allocation, findAllocation, ledger } from '../memory/allocations';
import { LIBOFFLOAD_CODES, sliceSpan, spanAt, type SpanCodes } from '../memory/spans';
import { byteLengthOf, DeviceArray } from './device-array';
import { keeperOf } from './ownership';

/** What the library that wraps an address decides. */
export interface Wrapper {
  /** Refuses a known allocation that the device cannot use. */
  checkKnown(allocation: Allocation): void;
  /** A record for memory that other code owns. */
  borrow(byteLength: number): Allocation;
  readonly onDispose?: () => void;
}

/** A record of its own for a part of a known allocation, which it keeps from being freed. */
function partOf(known: Allocation, address: bigint, byteLength: number): Allocation {
  const allocator = { ...known.allocator, freedBy: null, free: () => known.unhold() };
  const part = new Allocation(address, byteLength, known.kind, known.location, allocator);
  if (byteLength > 0) known.hold();
  // Addresses go on meaning the whole allocation.
  ledger.byAddress.delete(part);
  part.readOnly = known.readOnly;
  part.orderAs(known.history, address + BigInt(known.orderShift));
  return part;
}

/** It is called in the midst of other calls, so what it throws is uncaught, as with an event's listener. */
function callListener(listener: () => void): void {
  try {
    listener();
  } catch (error) {
    process.nextTick(() => {
      throw error;
    });
  }
}

/** Memory that is already freed cannot be told from another library's new memory at the same address. */
function checkNotDisposed(address: bigint, codes: SpanCodes): void {
  for (const { base, byteLength, allocator } of ledger.lingering) {
    if (allocator.freedBy === null || address < base || address >= base + BigInt(byteLength)) continue;
    throw refuse(codes.invalid, `the address ${hex(address)} lies in an array that has been disposed`);
  }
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
  const { onDispose } = wrapper;
  const owning = (allocation: Allocation): DeviceArray<T> => {
    if (onDispose !== undefined) allocation.afterLastUse = () => callListener(onDispose);
    return new DeviceArray(type, length, allocation);
  };
  // The extent of memory that was itself wrapped is only what its caller said, so it does not bound this array.
  if (!isInside || (known.allocator.freedBy === null && known.container === null)) {
    checkNotDisposed(address, codes);
    return owning(wrapper.borrow(byteLength));
  }
  sliceSpan(spanAt(address, 'the address', codes), 0, byteLength, 'the allocation at that address', codes);
  wrapper.checkKnown(known);
  if (onDispose !== undefined) return owning(partOf(known, address, byteLength));
  return new DeviceArray(type, length, known, address, keeperOf(known.container ?? known));
}
