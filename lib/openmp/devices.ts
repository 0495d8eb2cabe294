import { checkDeviceNumber, numberOf, omp_get_default_device, openmp } from '../libomptarget/devices';
import { allocate } from '../libomptarget/memory';
import { OPENMP_CODES } from '../memory/spans';
import { refuse, show } from '../core/errors';
import type { Scalar } from '../core/scalars';
import { Device } from '../runtime/device';
import { byteLengthOf, DeviceArray } from '../runtime/device-array';

/** How many devices OpenMP has besides the host: the GPUs or emulated devices, and the host plugin's. */
export function numDevices(): number {
  return openmp().host;
}

/** The host's device number. -1 names it too. */
export function initialDevice(): number {
  return openmp().host;
}

/** Where `alloc` allocates by default: `OMP_DEFAULT_DEVICE`, or else the device that `getDevice()` gives. */
export function defaultDevice(): number {
  return omp_get_default_device();
}

/** OpenMP's number for a device of `getDevices()`. */
export function deviceNum(device: Device): number {
  if (device instanceof Device) return numberOf(device.record.location, 'the device is');
  throw refuse('OFFLOAD_FAIL', `the device is ${show(device)}; give one from getDevice()`);
}

/** An uninitialized array from `omp_target_alloc`. It works in a launch too, where liboffload sees the device. */
export function alloc<T extends Scalar>(type: T, length: number, deviceNum?: number): DeviceArray<T> {
  const byteLength = byteLengthOf(type, length, OPENMP_CODES);
  const device = deviceNum === undefined ? defaultDevice() : checkDeviceNumber(deviceNum, 'deviceNum');
  return new DeviceArray(type, length, allocate(byteLength, device));
}
