import { isMainThread } from 'node:worker_threads';
import * as ol from '../../bindings/constants';
import { cudaArchitecture, cudaContextSetter, emulatorIsLoaded } from '../../bindings/gpu-drivers';
import { registerCallback } from '../../bindings/native';
import { OffloadError, refuse, show } from '../core/errors';
import { codeForPointer } from '../core/numbers';
import { type Location, locationOf } from '../memory/allocations';
import { type AnswerTo, ask, type Dimensions } from './answers';
import { addHandle, type Handle, recordOf, removeHandle } from './handles';
import { call, liboffload, requireRelease23 } from './library';

export interface PlatformRecord {
  readonly kind: 'platform';
  readonly handle: bigint;
  readonly backend: number;
}

/** What one launch may ask of a device. */
export interface Limits {
  readonly threadsPerGroup: number;
  readonly groupSize: Dimensions;
  readonly grid: Dimensions;
  /** CUDA limits a grid's groups, and the other backends its threads. */
  readonly gridCountsGroups: boolean;
  readonly sharedBytes: number;
}

export interface DeviceRecord {
  readonly kind: 'device';
  readonly handle: bigint;
  readonly platform: PlatformRecord;
  /** For messages: unlike the driver's name, it tells two of a kind apart. */
  readonly name: string;
  /** Its place among its platform's devices. */
  readonly ordinal: number;
  /** No host device can run a kernel. */
  readonly isHost: boolean;
  readonly emulated: boolean;
  /** AMD's plugin calls every event complete, in LLVM 22 and 23, so its queues must show their progress otherwise. */
  readonly answersQueries: boolean;
  /** LLVM 23 makes a CUDA event in whichever context the thread used last, and the driver then refuses to record it. */
  readonly makeCurrent: (() => void) | null;
  readonly location: Location;
  readonly limits: Limits;
}

const UNLIMITED = 2 ** 32 - 1;

let devices: DeviceRecord[] = [];
let host: DeviceRecord | undefined;

/** The answer, or undefined where the backend has none. */
export function tryAsk<Property extends number>(
  device: bigint,
  property: Property,
): AnswerTo<'Device', Property> | undefined {
  try {
    return ask('Device', device, property);
  } catch (error) {
    if (error instanceof OffloadError) return undefined;
    throw error;
  }
}

function limitsOf(handle: bigint, backend: number): Limits {
  const unlimited = { x: UNLIMITED, y: UNLIMITED, z: UNLIMITED };
  return {
    threadsPerGroup: tryAsk(handle, ol.OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE) ?? UNLIMITED,
    groupSize: tryAsk(handle, ol.OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION) ?? unlimited,
    grid: tryAsk(handle, ol.OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION) ?? unlimited,
    gridCountsGroups: backend === ol.OL_PLATFORM_BACKEND_CUDA,
    sharedBytes: Math.min(tryAsk(handle, ol.OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE) ?? UNLIMITED, UNLIMITED),
  };
}

function platformOf(device: bigint): PlatformRecord {
  const handle = ask('Device', device, ol.OL_DEVICE_INFO_PLATFORM);
  const known = devices.find(({ platform }) => platform.handle === handle)?.platform;
  return known ?? { kind: 'platform', handle, backend: ask('Platform', handle, ol.OL_PLATFORM_INFO_BACKEND) };
}

function addDevice(handle: bigint): void {
  const platform = platformOf(handle);
  const isHost = platform.backend === ol.OL_PLATFORM_BACKEND_HOST;
  const ordinal = devices.filter((other) => other.platform === platform).length;
  const index = devices.filter((other) => other.isHost === isHost).length;
  const name = isHost ? `host device ${index}` : `device ${index} (${tryAsk(handle, ol.OL_DEVICE_INFO_NAME)})`;
  const uid = (isHost ? undefined : tryAsk(handle, ol.OL_DEVICE_INFO_UID)) ?? `liboffload ${name}`;
  const location = locationOf(uid, name);
  const emulated = platform.backend === ol.OL_PLATFORM_BACKEND_CUDA && emulatorIsLoaded();
  const answersQueries = platform.backend !== ol.OL_PLATFORM_BACKEND_AMDGPU;
  const makeCurrent = platform.backend === ol.OL_PLATFORM_BACKEND_CUDA ? cudaContextSetter(ordinal) : null;
  const limits = limitsOf(handle, platform.backend);
  const device: DeviceRecord = {
    kind: 'device',
    handle,
    platform,
    name,
    ordinal,
    isHost,
    emulated,
    answersQueries,
    makeCurrent,
    location,
    limits,
  };
  Object.assign(location, { name, device });
  devices.push(device);
}

/** Records the devices of a library that has just been started. */
export function discoverDevices(): void {
  const handles: bigint[] = [];
  const callback = registerCallback((handle: bigint) => handles.push(handle) > 0, 'bool', ['void *', 'void *']);
  try {
    call('olIterateDevices', callback.address, null);
  } finally {
    callback.unregister();
  }
  handles.forEach(addDevice);
  host = devices.find((device) => device.isHost);
}

export function forgetDevices(): void {
  for (const device of devices) device.location.device = null;
  devices.flatMap((device) => [device, device.platform]).forEach(removeHandle);
  [devices, host] = [[], undefined];
}

/** The handles become valid only here, so that those from before a shutdown are refused though their addresses recur. */
export function listDevices(): readonly DeviceRecord[] {
  devices.flatMap((device) => [device, device.platform]).forEach(addHandle);
  return devices;
}

/** The device that stands for host memory in a copy. */
export function hostDevice(): DeviceRecord {
  if (host !== undefined) return host;
  throw refuse(
    'OL_ERRC_INVALID_DEVICE',
    'this needs a host device; add OL_PLATFORM_BACKEND_HOST to what olInit starts',
  );
}

const targets = new WeakMap<DeviceRecord, string>();

function detectTarget({ emulated, platform, ordinal, handle }: DeviceRecord): string {
  if (emulated) return 'emulator';
  if (platform.backend === ol.OL_PLATFORM_BACKEND_CUDA) return cudaArchitecture(ordinal);
  // HSA names an agent by its architecture.
  return platform.backend === ol.OL_PLATFORM_BACKEND_AMDGPU ? ask('Device', handle, ol.OL_DEVICE_INFO_NAME) : 'spirv64';
}

/** The architecture that a device's images must be built for. */
export function targetOf(device: DeviceRecord): string {
  if (!targets.has(device)) targets.set(device, detectTarget(device));
  return targets.get(device) as string;
}

/** LLVM 22's one host device only stands for host memory, and crashes on anything else. */
export function checkDeviceCanWork(device: DeviceRecord, what: string): void {
  if (device.isHost) requireRelease23(`${what} on a host device`);
}

export function checkCallback(callback: unknown, name: string): void {
  if (typeof callback === 'function') return;
  throw refuse(codeForPointer(callback), `${name} is ${show(callback)}; give a function`);
}

/** Calls `Callback` with each device's handle, the host's too, until it returns `false`. */
export function olIterateDevices<Data = undefined>(
  Callback: (device: bigint, userData: Data) => unknown,
  UserData?: Data,
): void {
  liboffload();
  checkCallback(Callback, 'Callback');
  for (const device of listDevices()) if (Callback(device.handle, UserData as Data) === false) return;
}

/** What `olPlatformRegisterRPCCallback`'s callback returns to leave a request to the library. */
const RPC_UNHANDLED_OPCODE = 0x1001;

/**
 * Lets `Callback` answer the RPC requests of kernels that were linked with LLVM's GPU libc. It is called through the
 * event loop, so wait for such kernels without blocking. It cannot be removed again. Needs LLVM 23.
 */
export function olPlatformRegisterRPCCallback(
  Platform: Handle,
  Callback: (port: bigint, numLanes: number) => number,
): void {
  requireRelease23('olPlatformRegisterRPCCallback');
  const platform = recordOf('platform', Platform, 'Platform');
  checkCallback(Callback, 'Callback');
  if (!isMainThread) {
    throw refuse('OL_ERRC_UNSUPPORTED', 'an RPC callback would outlive this Worker; register it on the main thread');
  }
  const answer = (port: bigint, lanes: number): number => {
    const status = Callback(port, lanes);
    return Number.isInteger(status) ? status : RPC_UNHANDLED_OPCODE;
  };
  let address: bigint;
  try {
    ({ address } = registerCallback(answer, 'unsigned int', ['void *', 'unsigned int']));
  } catch {
    throw refuse('OL_ERRC_OUT_OF_RESOURCES', 'the process has too many callbacks; register each only once');
  }
  call('olPlatformRegisterRPCCallback', platform.handle, address);
}
