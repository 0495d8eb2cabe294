// Host memory that has been registered with a device.
import { isMainThread } from 'node:worker_threads';
import * as ol from '../../bindings/constants';
import { hex, messageOf, refuse } from '../core/errors';
import { type AddressRange, DisjointRanges, endOf } from '../memory/address-index';
import { addRegisteredArray } from '../memory/registered';
import { Resource } from '../memory/resource';
import { checkNonZeroSize, type Span } from '../memory/spans';
import { checkDeviceCanWork, type DeviceRecord, partOf } from './devices';

/** A range as the library counts it: registering a part of it adds a user, and it ends with its last user. */
interface RegisteredRange extends AddressRange {
  /** The live registrations that start at each address, the oldest first. */
  readonly users: Map<bigint, Registration[]>;
}

/** What is registered with one device. */
export class Registrations {
  readonly ranges = new DisjointRanges<RegisteredRange>();
  /** Those that have not been released. */
  readonly live = new Set<Registration>();
}

/** The address by which the device knows the memory, or null if the driver is not told. Copies work either way. */
function registerWithDriver(device: DeviceRecord, { address, byteLength, array }: Span, flags: number): bigint | null {
  // A Worker that is terminated runs no more code, and its memory is freed. The driver would keep those pages locked.
  if (!isMainThread) return null;
  try {
    return device.library.callForWord('olMemRegister', device.handle, address, byteLength, flags);
  } catch (error) {
    // None of ours overlaps, so this is left over from arrays that are gone, such as those of an earlier jest suite.
    if (array !== null && /overlap/i.test(messageOf(error))) return null;
    throw error;
  }
}

/** One registration of host memory. It keeps the memory alive. */
export class Registration extends Resource {
  /** The address by which the device knows the memory. */
  readonly pinnedAddress: bigint;
  unregisterFlags: number = ol.OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY;
  private readonly range: RegisteredRange;
  private readonly forgetAddresses: () => void;
  private readonly isKnownToDriver: boolean;

  constructor(
    readonly device: DeviceRecord,
    readonly span: Span,
    flags: number = ol.OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY,
  ) {
    super();
    const { address, byteLength } = span;
    checkDeviceCanWork(device, 'registering memory');
    checkNonZeroSize(byteLength, 'the size to register');
    const { ranges, live } = partOf(device, Registrations);
    const own = { base: address, byteLength, users: new Map<bigint, Registration[]>() };
    const range = (this.range = ranges.firstOverlapping(own) ?? own);
    if (address < range.base || endOf(own) > endOf(range)) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `the ${byteLength} bytes at ${hex(address)} partly overlap the ${range.byteLength} registered at ${hex(range.base)}`,
      );
    }
    const pinnedAddress = registerWithDriver(device, span, flags);
    this.isKnownToDriver = pinnedAddress !== null;
    this.pinnedAddress = pinnedAddress ?? address;
    if (range === own) ranges.add(range);
    if (range.users.get(address)?.push(this) === undefined) range.users.set(address, [this]);
    this.forgetAddresses = addRegisteredArray(span, [address, this.pinnedAddress]);
    span.allocation?.hold();
    live.add(this);
  }

  /** The latest registration that starts at `address`, or else one that holds it under either of its addresses. */
  static at(device: DeviceRecord, address: bigint): Registration | undefined {
    const { ranges, live } = partOf(device, Registrations);
    const range = ranges.firstOverlapping({ base: address, byteLength: 1 });
    const exact = range?.users.get(address)?.at(-1);
    if (exact !== undefined) return exact;
    const holds = ({ span, pinnedAddress }: Registration): boolean =>
      [span.address, pinnedAddress].some((start) => address >= start && address < start + BigInt(span.byteLength));
    const candidates = range === undefined ? [...live] : [...range.users.values()].flat();
    return candidates.findLast(holds);
  }

  protected forget(): void {
    const { range, span } = this;
    const { ranges, live } = partOf(this.device, Registrations);
    const users = range.users.get(span.address) as Registration[];
    users.splice(users.lastIndexOf(this), 1);
    if (users.length === 0) range.users.delete(span.address);
    if (range.users.size === 0) ranges.delete(range);
    this.forgetAddresses();
    live.delete(this);
  }

  protected destroy(): void {
    try {
      if (this.isKnownToDriver)
        this.device.library.call('olMemUnregister', this.device.handle, this.span.address, this.unregisterFlags);
    } finally {
      this.span.allocation?.unhold();
    }
  }
}
