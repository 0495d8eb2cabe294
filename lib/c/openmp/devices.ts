// OpenMP's device routines under their C names.
import { refuse, show } from '../../core/errors';
import {
  checkDeviceNumber,
  defaultDeviceNumber,
  INITIAL_DEVICE,
  openmp,
  requireRoutine,
  setDefaultDevice,
} from '../../libomptarget/devices';

/** The host's device number on every release. `omp_get_initial_device()` gives its other one. */
export const omp_initial_device = INITIAL_DEVICE;

/** What `omp_get_device_from_uid` gives for a UID of no device. */
export const omp_invalid_device = -2;

/** How many devices there are besides the host. */
export function omp_get_num_devices(): number {
  return openmp().host;
}

/** The host's device number. */
export function omp_get_initial_device(): number {
  return openmp().host;
}

/** The number of the device that the caller runs on, which is the host. */
export function omp_get_device_num(): number {
  return openmp().routines.omp_get_device_num();
}

/** 1, since JavaScript runs on the host. */
export function omp_is_initial_device(): number {
  return openmp().routines.omp_is_initial_device();
}

/** This thread's default device. It starts as `OMP_DEFAULT_DEVICE`, or else as the device that `getDevice()` gives. */
export function omp_get_default_device(): number {
  return defaultDeviceNumber();
}

/** Sets this thread's default device, for other native code too. */
export function omp_set_default_device(deviceNum: number): void {
  setDefaultDevice(checkDeviceNumber(deviceNum, 'deviceNum'));
}

/** A device's unique identifier, which is also liboffload's `OL_DEVICE_INFO_UID`. Needs LLVM 22. */
export function omp_get_uid_from_device(deviceNum: number): string | null {
  const routine = requireRoutine('omp_get_uid_from_device');
  return deviceNum === omp_invalid_device ? null : routine(checkDeviceNumber(deviceNum, 'deviceNum'));
}

/** The number of the device with this identifier, or `omp_invalid_device`. Needs LLVM 22. */
export function omp_get_device_from_uid(uid: string | null): number {
  const routine = requireRoutine('omp_get_device_from_uid');
  if (uid !== null && typeof uid !== 'string') throw refuse('OFFLOAD_FAIL', `uid is ${show(uid)}; give a string`);
  return uid === null || uid.includes('\0') ? omp_invalid_device : routine(uid);
}
