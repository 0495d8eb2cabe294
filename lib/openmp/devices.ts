// OpenMP's devices, and arrays on them.
import { checkOneLibomptarget } from '../../bindings/runtimes';
import type { ElementType } from '../core/elements';
import { refuse, show } from '../core/errors';
import { checkDeviceNumber, checkDeviceOf, defaultDeviceNumber, numberOf, openmp } from '../libomptarget/devices';
import { allocate, borrow } from '../libomptarget/memory';
import { ledger } from '../memory/allocations';
import { OPENMP_CODES, spanAt } from '../memory/spans';
import type { Device } from '../runtime/device';
import { byteLengthOf, DeviceArray } from '../runtime/device-array';
import { wrapAddress, type Wrapper } from '../runtime/wrap';

/** The host's device number. -1 names it too. */
export function initialDevice(): number {
  return openmp().host;
}

/** Where `alloc` allocates by default: `OMP_DEFAULT_DEVICE`, or else the device that `getDevice()` gives. */
export function defaultDevice(): number {
  return defaultDeviceNumber();
}

/** `instanceof` would load all of liboffload's side. A copy of a device, or another suite's, has another location. */
function isDevice(value: unknown): value is Device {
  const location = (value as Partial<Device> | null | undefined)?.record?.location;
  return location !== undefined && ledger.locations.get(location.uid) === location;
}

/** OpenMP's number for a device of `getDevices()`. */
export function deviceNum(device: Device): number {
  if (isDevice(device)) return numberOf(device.record.location, 'the device is');
  throw refuse('OFFLOAD_FAIL', `the device is ${show(device)}; give one from getDevice()`);
}

/** The checked number of a device that is given by its number or as a `Device`, or else of the default device. */
export function numberOrDefault(device: unknown, name: string): number {
  if (device === undefined) return defaultDeviceNumber();
  return isDevice(device) ? deviceNum(device) : checkDeviceNumber(device, name);
}

/** An uninitialized array from `omp_target_alloc`. It works in a launch too, where liboffload sees the device. */
export function alloc<T extends ElementType>(type: T, length: number, deviceNum?: number | Device): DeviceArray<T> {
  const byteLength = byteLengthOf(type, length, OPENMP_CODES);
  return new DeviceArray(type, length, allocate(byteLength, numberOrDefault(deviceNum, 'deviceNum')));
}

/**
 * An array over memory that other native code or another thread owns, on `device`, or on the host if that is
 * `initialDevice()`. The address is taken on trust and never freed. From then on the C names accept it too, until the
 * array is disposed or collected.
 *
 * @example
 * const values = wrap(pointerFromC, 'f32', 1024);
 * await memcpyAsync(new Float32Array(1024), values);
 */
export function wrap<T extends ElementType>(
  address: bigint,
  type: T,
  length: number,
  device?: number | Device,
): DeviceArray<T> {
  const number = numberOrDefault(device, 'device');
  const wrapper: Wrapper = {
    checkKnown() {
      // Memory that is known needs no device, and one that is given must be right.
      if (device !== undefined) checkDeviceOf(spanAt(address, 'the address'), 'the address', number, 'device');
    },
    borrow(byteLength) {
      checkOneLibomptarget();
      return borrow(address, byteLength, number, null);
    },
  };
  return wrapAddress(address, type, length, wrapper, OPENMP_CODES);
}
