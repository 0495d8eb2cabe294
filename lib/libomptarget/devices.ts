// OpenMP's device numbers, and which device of liboffload each one is.
import { emulatedVendor } from '../../bindings/emulator';
import { once } from '../../bindings/native';
import { loadLibomptarget, type Routines } from '../../bindings/openmp';
import { refuse, show } from '../core/errors';
import { settings } from '../core/settings';
import { type Location, locationOf } from '../memory/allocations';
import { chooseDriver } from '../emulator/choose-driver';
import { admitNativeLibraries } from '../emulator/native-libraries';
import type { Span } from '../memory/spans';

/** The host's device number on every release. `omp_get_initial_device()` gives its other one. */
export const omp_initial_device = -1;

/** What `omp_get_device_from_uid` gives for a UID of no device. */
export const omp_invalid_device = -2;

/** The started library. */
export interface OpenMP {
  readonly release: number;
  readonly routines: Routines;
  /** The host's number, which is also how many other devices there are. */
  readonly host: number;
  /** Null before LLVM 22. */
  readonly uids: readonly (string | null)[];
  /** By device number, the host's included. */
  readonly locations: readonly Location[];
}

const UID_PREFIXES = { nvidia: 'CUDA', amd: 'AMDGPU' };
const HOST_PLUGIN_UID = /^(x86_64|aarch64|ppc64|s390x|riscv64|loongarch64|host)\w*-\d+$/i;

/** `OMP_DEFAULT_DEVICE`, or the device that `getDevice()` gives. Both libraries list accelerators in the same order. */
function initialDefaultDevice(uids: readonly (string | null)[]): unknown {
  const given = process.env.OMP_DEFAULT_DEVICE?.trim();
  if (given) return /^-?\d+$/.test(given) ? Number(given) : given;
  const choice = settings.device;
  const accelerators = uids.filter((uid) => uid !== null && !HOST_PLUGIN_UID.test(uid));
  if (accelerators.length === 0) return typeof choice === 'number' ? choice : 0;
  if (typeof choice === 'number') {
    if (choice < accelerators.length) return uids.indexOf(accelerators[choice]);
    const most = accelerators.length - 1;
    throw refuse('OFFLOAD_FAIL', `LLVM_OFFLOAD_DEVICE is ${choice}, but the devices are 0 to ${most}`);
  }
  // The emulator stands in for one vendor's driver, and another vendor's GPU may come before it.
  const vendor = choice === 'emulator' ? emulatedVendor() : null;
  const emulated = vendor === null ? undefined : accelerators.find((uid) => uid?.startsWith(UID_PREFIXES[vendor]));
  return uids.indexOf(emulated ?? accelerators[0]);
}

/** Starts the library on first use, so that any OpenMP call may come first. */
export const openmp = once((): OpenMP => {
  chooseDriver('libomptarget');
  admitNativeLibraries();
  const { release, routines } = loadLibomptarget();
  const host = routines.omp_get_num_devices();
  const uids = Array.from({ length: host }, (_, number) => routines.omp_get_uid_from_device?.(number) ?? null);
  const locations = uids.map((uid, number) => {
    const name = `OpenMP device ${number}`;
    const isUnique = uid !== null && uids.indexOf(uid) === uids.lastIndexOf(uid);
    return locationOf(isUnique ? uid : name, name);
  });
  return { release, routines, host, uids, locations: [...locations, locationOf('OpenMP host', 'the host')] };
});

/** A routine that came with LLVM 22, or a refusal. */
export function routineSince22<Name extends keyof Routines>(name: Name): NonNullable<Routines[Name]> {
  const { routines, release } = openmp();
  const routine = routines[name];
  if (routine !== null) return routine;
  throw refuse('OL_ERRC_UNSUPPORTED', `${name} needs LLVM 22, and this libomptarget is of LLVM ${release}`);
}

/** A device number as every release takes it. One out of range would abort the process, and so would -1 before 23. */
export function checkDeviceNumber(value: unknown, name: string): number {
  const { host } = openmp();
  if (value === omp_initial_device) return host;
  if (typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= host) return value + 0;
  const devices = host === 0 ? 'there are no devices' : `the devices are 0 to ${host - 1}`;
  throw refuse('OFFLOAD_FAIL', `${name} is ${show(value)}; ${devices}, and the host is ${host} or -1`);
}

/** The number of a device that liboffload may have found first, or a refusal. */
export function numberOf(location: Location, subject: string): number {
  const { locations, host, release } = openmp();
  const number = location.device?.isHost ? host : locations.indexOf(location);
  if (number >= 0) return number;
  throw refuse('OFFLOAD_FAIL', `${subject} ${location.name}, which libomptarget ${release} does not see; use a queue`);
}

/** The device number under which a span's memory is copied. */
export function deviceOf({ allocation }: Span, name: string): number {
  if (allocation === null || allocation.kind === 'host') return openmp().host;
  return numberOf(allocation.location, `${name} is on`);
}

function describeDevice(number: number): string {
  return number === openmp().host ? `the host (device ${number})` : `device ${number}`;
}

/** The checked number of the device that the caller says a span is on. Pinned and managed memory are on two. */
export function checkDeviceOf(span: Span, name: string, value: unknown, valueName: string): number {
  const given = checkDeviceNumber(value, valueName);
  const { allocation } = span;
  const { host, locations } = openmp();
  if (allocation?.location === locations[given] || (given === host && allocation?.kind !== 'device')) return given;
  const actual = deviceOf(span, name);
  if (actual === given) return given;
  const place = describeDevice(actual);
  throw refuse('OFFLOAD_FAIL', `${name} is memory of ${place}, but ${valueName} names ${describeDevice(given)}`);
}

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

// Not kept in libomp: asking it would register a Worker's thread, whose end then stops the process's helper threads.
let defaultDevice: number | undefined;

/** This thread's default device. It starts as `OMP_DEFAULT_DEVICE`, or else as the device that `getDevice()` gives. */
export function omp_get_default_device(): number {
  const name = 'the default device (OMP_DEFAULT_DEVICE, or else LLVM_OFFLOAD_DEVICE)';
  return (defaultDevice ??= checkDeviceNumber(initialDefaultDevice(openmp().uids), name));
}

/** Sets this thread's default device. */
export function omp_set_default_device(deviceNum: number): void {
  defaultDevice = checkDeviceNumber(deviceNum, 'deviceNum');
}

/** A device's unique identifier, which is also liboffload's `OL_DEVICE_INFO_UID`. Needs LLVM 22. */
export function omp_get_uid_from_device(deviceNum: number): string | null {
  const routine = routineSince22('omp_get_uid_from_device');
  return deviceNum === omp_invalid_device ? null : routine(checkDeviceNumber(deviceNum, 'deviceNum'));
}

/** The number of the device with this identifier, or `omp_invalid_device`. Needs LLVM 22. */
export function omp_get_device_from_uid(uid: string | null): number {
  const routine = routineSince22('omp_get_device_from_uid');
  if (uid !== null && typeof uid !== 'string') throw refuse('OFFLOAD_FAIL', `uid is ${show(uid)}; give a string`);
  return uid === null || uid.includes('\0') ? omp_invalid_device : routine(uid);
}
