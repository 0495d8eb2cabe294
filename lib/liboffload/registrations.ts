// Host memory that has been registered with a device.
import * as ol from '../../bindings/constants';
import { hex, refuse } from '../core/errors';
import { checkEnumerator, type SizeT } from '../core/numbers';
import { checkDeviceCanWork, type DeviceRecord } from './devices';
import { type Handle, recordOf } from './handles';
import { call, callForWord } from './library';
import { checkNonZeroSize } from './memory';
import { Resource } from '../memory/resource';
import { type Memory, sliceSpan, type Span, spanOfHost } from '../memory/spans';

const registrations = new Set<Registration>();

/** One use of a registered range. It keeps the memory alive. */
export class Registration extends Resource {
  readonly pinnedAddress: bigint;
  unregisterFlags: number = ol.OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY;

  constructor(
    readonly device: DeviceRecord,
    readonly span: Span,
    flags: number = ol.OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY,
  ) {
    super();
    checkDeviceCanWork(device, 'registering memory');
    checkNonZeroSize(span.byteLength, 'the size to register');
    const touched = [...registrations].filter((other) => other.device === device && overlap(other.span, span));
    if (touched.length > 0 && !touched.some((other) => contains(other.span, span))) {
      const [{ address, byteLength }] = touched.map((other) => other.span);
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `the ${span.byteLength} bytes at ${hex(span.address)} partly overlap the ${byteLength} registered at ${hex(address)}`,
      );
    }
    this.pinnedAddress = callForWord('olMemRegister', device.handle, span.address, span.byteLength, flags);
    span.allocation?.hold();
    registrations.add(this);
  }

  protected forget(): void {
    registrations.delete(this);
  }

  protected destroy(): void {
    try {
      call('olMemUnregister', this.device.handle, this.span.address, this.unregisterFlags);
    } finally {
      this.span.allocation?.unhold();
    }
  }
}

const endOf = (span: Span): bigint => span.address + BigInt(span.byteLength);
const overlap = (first: Span, second: Span): boolean => first.address < endOf(second) && second.address < endOf(first);
const contains = (outer: Span, inner: Span): boolean => outer.address <= inner.address && endOf(inner) <= endOf(outer);

export function liveRegistrations(): Registration[] {
  return [...registrations];
}

function checkFlags(flags: unknown): number {
  return checkEnumerator(flags, 'Flags', 'ol_memory_register_flags_t', ol.OL_MEMORY_REGISTER_FLAG_LAST);
}

/** The registration that an address lies in, under either of its names. */
function registrationAt(address: bigint, device?: DeviceRecord): Registration | undefined {
  return [...registrations].findLast(
    ({ span, device: own, pinnedAddress }) =>
      own === (device ?? own) &&
      [span.address, pinnedAddress].some((start) => address >= start && address < start + BigInt(span.byteLength)),
  );
}

/** What `olMemRegister` returned stands for the memory that was registered. Anything else is returned as it is. */
export function resolveRegistered(memory: unknown): unknown {
  const registration = typeof memory === 'bigint' ? registrationAt(memory) : undefined;
  if (registration === undefined || registration.span.array === null) return memory;
  const { span, pinnedAddress } = registration;
  const { buffer, byteOffset, byteLength } = registration.span.array;
  if (byteLength === 0) return span.array;
  const fromPinned = Number((memory as bigint) - pinnedAddress);
  const offset =
    fromPinned >= 0 && fromPinned < span.byteLength ? fromPinned : Number((memory as bigint) - span.address);
  return new Uint8Array(buffer, byteOffset + offset, span.byteLength - offset);
}

/** Registers host memory with a device, keeps it alive until it is unregistered, and returns its address for copies. */
export function olMemRegister(
  Device: Handle,
  Ptr: Memory | null,
  Size: SizeT,
  Flags: number = ol.OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY,
): bigint {
  const device = recordOf('device', Device, 'Device');
  const byteLength = checkNonZeroSize(Size, 'Size');
  const span = sliceSpan(spanOfHost(resolveRegistered(Ptr), 'Ptr'), 0, byteLength, 'Ptr');
  return new Registration(device, span, checkFlags(Flags)).pinnedAddress;
}

/** Undoes one `olMemRegister`. */
export function olMemUnregister(
  Device: Handle,
  Ptr: Memory | null,
  Flags: number = ol.OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY,
): void {
  const device = recordOf('device', Device, 'Device');
  const address = typeof Ptr === 'bigint' && Ptr !== 0n ? Ptr : spanOfHost(Ptr, 'Ptr').address;
  const flags = checkFlags(Flags);
  const exact = [...registrations].findLast((each) => each.device === device && each.span.address === address);
  const registration = exact ?? registrationAt(address, device);
  if (registration === undefined) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `Ptr is ${hex(address)}, which is not registered with ${device.name}`);
  }
  registration.unregisterFlags = flags;
  registration.release();
}
