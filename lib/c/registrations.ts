// liboffload's registration of host memory under its C names.
import * as ol from '../../bindings/constants';
import { hex, refuse } from '../core/errors';
import { checkEnumerator, type SizeT } from '../core/numbers';
import { type Handle, recordOf } from './handles';
import { Registration } from '../liboffload/registrations';
import { resolveRegistered } from '../memory/registered';
import { checkNonZeroSize, type Memory, sliceSpan, spanOfHost } from '../memory/spans';

function checkFlags(flags: unknown): number {
  return checkEnumerator(flags, 'Flags', 'ol_memory_register_flags_t', ol.OL_MEMORY_REGISTER_FLAG_LAST);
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
  const registration = Registration.at(device, address);
  if (registration === undefined) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `Ptr is ${hex(address)}, which is not registered with ${device.name}`);
  }
  registration.unregisterFlags = flags;
  registration.release();
}
