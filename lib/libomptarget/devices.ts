// OpenMP's device numbers, and which device of liboffload each one is.
import { isMainThread } from 'node:worker_threads';
import { chooseDriver } from '../../bindings/choose-driver';
import { checkCudaContexts, CudaContext, cudaOrdinalOf } from '../../bindings/cuda-direct';
import { emulatedVendor } from '../../bindings/emulator';
import { once } from '../../bindings/native';
import { loadLibomptarget, type Routines } from '../../bindings/openmp';
import { BuffersInUse } from '../../bindings/openmp-buffers';
import { mapRoutines } from '../../bindings/openmp-maps';
import { fail, refuse, show } from '../core/errors';
import { settings } from '../core/settings';
import { type Location, locationOf } from '../memory/allocations';
import type { Span } from '../memory/spans';

/** The host's device number on every release. It also has the number that follows the devices'. */
export const INITIAL_DEVICE = -1;

/** The started library. */
export interface OpenMP {
  readonly release: number;
  readonly routines: Routines;
  /** The host's number, which is also how many other devices there are. */
  readonly host: number;
  /** By device number. Each is null where the release has no UIDs. */
  readonly uids: readonly (string | null)[];
  /** The numbers of the devices that liboffload sees too, in its order: the GPUs, or the emulator's devices. */
  readonly accelerators: readonly number[];
  /** By device number, the host's included. */
  readonly locations: readonly Location[];
  /** By device number. Null for any but NVIDIA's. */
  readonly contexts: readonly (CudaContext | null)[];
  /** The buffers that pending work uses, or that are mapped. */
  readonly buffersInUse: BuffersInUse;
  /** This thread's default device, once it has been worked out or set. */
  defaultDevice?: number;
}

const UID_PREFIXES = { nvidia: 'CUDA', amd: 'AMDGPU' };
const HOST_PLUGIN_UID = /^(x86_64|aarch64|ppc64|s390x|riscv64|loongarch64|host)\w*-\d+$/i;

/** `OMP_DEFAULT_DEVICE`, or the device that `getDevice()` gives. */
function initialDefaultDevice({ uids, accelerators }: OpenMP): unknown {
  const given = process.env.OMP_DEFAULT_DEVICE?.trim();
  if (given) return /^-?\d+$/.test(given) ? Number(given) : given;
  const choice = settings.device;
  if (accelerators.length === 0) return typeof choice === 'number' ? choice : 0;
  if (typeof choice === 'number') return accelerators[choice];
  // The emulator stands in for one vendor's driver, and another vendor's GPU may come before it.
  const vendor = choice === 'emulator' ? emulatedVendor() : null;
  const isEmulated = (number: number): unknown => vendor !== null && uids[number]?.startsWith(UID_PREFIXES[vendor]);
  return accelerators.find(isEmulated) ?? accelerators[0];
}

/** Starts the library on first use, so that any OpenMP call may come first. */
export const openmp = once((): OpenMP => {
  chooseDriver('libomptarget');
  const { release, routines } = loadLibomptarget();
  // koffi aborts if a Worker is terminated while it binds a function, so a Worker binds all in its first call.
  if (!isMainThread) mapRoutines();
  const host = routines.omp_get_num_devices();
  // Earlier releases leave out a GPU that fails to start, and LLVM 24 then has no device at all.
  if (host === 0) checkCudaContexts();
  const uids = Array.from({ length: host }, (_, number) => routines.omp_get_uid_from_device?.(number) ?? null);
  const accelerators = uids.flatMap((uid, number) => (uid === null || HOST_PLUGIN_UID.test(uid) ? [] : [number]));
  const locations = uids.map((uid, number) => {
    const name = `OpenMP device ${number}`;
    const isUnique = uid !== null && uids.indexOf(uid) === uids.lastIndexOf(uid);
    return locationOf(isUnique ? uid : name, name);
  });
  locations.push(locationOf('OpenMP host', 'the host'));
  const contexts = uids.map((uid) =>
    uid?.startsWith(UID_PREFIXES.nvidia) ? new CudaContext(cudaOrdinalOf(uid)) : null,
  );
  const buffersInUse = new BuffersInUse();
  const started = { release, routines, host, uids, accelerators, locations, contexts, buffersInUse };
  // Native code on this thread gets the same default device. A wrong setting is refused when the default is asked for.
  const initial = initialDefaultDevice(started);
  if (typeof initial === 'number' && initial > 0 && initial < host) routines.omp_set_default_device(initial);
  return started;
});

/** A routine that not every release has, or a refusal. */
export function requireRoutine<Name extends keyof Routines>(name: Name): NonNullable<Routines[Name]> {
  const { routines, release } = openmp();
  const routine = routines[name];
  if (routine !== null) return routine;
  throw refuse('OL_ERRC_UNSUPPORTED', `${name} needs LLVM 22, and this libomptarget is of LLVM ${release}`);
}

/** A device number as every release takes it. One out of range would abort the process, and so would -1 before 23. */
export function checkDeviceNumber(value: unknown, name: string): number {
  const { host } = openmp();
  if (value === INITIAL_DEVICE) return host;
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

/** This thread's default device. It starts as `OMP_DEFAULT_DEVICE`, or else as the device that `getDevice()` gives. */
export function defaultDeviceNumber(): number {
  const library = openmp();
  if (library.defaultDevice !== undefined) return library.defaultDevice;
  const initial = initialDefaultDevice(library);
  if (initial === undefined) {
    const most = library.accelerators.length - 1;
    throw refuse('OFFLOAD_FAIL', `LLVM_OFFLOAD_DEVICE is ${settings.device}, but the devices are 0 to ${most}`);
  }
  const name = 'the default device (OMP_DEFAULT_DEVICE, or else LLVM_OFFLOAD_DEVICE)';
  return (library.defaultDevice = checkDeviceNumber(initial, name));
}

/** Sets this thread's default device, for native code too. The number has been checked. */
export function setDefaultDevice(device: number): void {
  openmp().defaultDevice = device;
  openmp().routines.omp_set_default_device(device);
}

/**
 * Throws if the driver has lost a device that `routine` copies to or from. libomptarget drops that error in a fill, in
 * a deferred copy, and when it waits for a blocking one. Only NVIDIA's driver is asked, since AMD's plugin aborts.
 */
export function checkDeviceWorks(routine: string, to: number, from = to): void {
  const failure = openmp().contexts[to]?.failure();
  if (failure) throw fail('OFFLOAD_FAIL', `${routine} failed, because device ${to} is lost: ${failure}`);
  if (from !== to) checkDeviceWorks(routine, from);
}
