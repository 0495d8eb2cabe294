// What the package knows about liboffload's platforms and devices.
import * as ol from '../../bindings/constants';
import {
  cudaArchitecture,
  CudaContext,
  cudaHasConcurrentManagedAccess,
  cudaOptInSharedBytes,
} from '../../bindings/cuda-direct';
import { emulatedVendor } from '../../bindings/emulator';
import type { FunctionName, NativeFunction } from '../../bindings/liboffload';
import { collectHandles, once } from '../../bindings/native';
import { OffloadError, refuse, show } from '../core/errors';
import { codeForPointer } from '../core/numbers';
import { settings } from '../core/settings';
import { type Location, locationOf } from '../memory/allocations';
import type { StreamQueue } from '../schedule/stream-queue';
import { type AnswerTo, askAbout, type Dimensions } from './answers';
import { DeviceLoss } from './device-loss';
import { ImageLoader } from './image-loader';
import type { Library } from './library';

/** One of liboffload's plugins. */
export interface PlatformRecord {
  readonly kind: 'platform';
  readonly handle: bigint;
  readonly backend: number;
}

/** What one launch may ask of a device. */
export interface Limits {
  readonly threadsPerGroup: number;
  readonly groupSize: Dimensions;
  /** The most groups along each axis. */
  readonly groups: Dimensions;
  /** The most threads along each axis. */
  readonly threads: Dimensions;
  /** The most shared memory for one group. */
  readonly sharedBytes: number;
  /** How much of that NVIDIA gives to a kernel that has not opted in to more. Null for other vendors. */
  readonly sharedBytesWithoutOptIn: number | null;
}

/** A GPU, one of the emulator's devices, or a device of the host plugin. */
export interface DeviceRecord {
  readonly kind: 'device';
  readonly library: Library;
  /** The queues that have not been destroyed, how many there have ever been, and how many of them callers have now. */
  readonly queues: { readonly open: Set<StreamQueue>; opened: number; callers: number };
  readonly handle: bigint;
  readonly platform: PlatformRecord;
  /** For messages: unlike the driver's name, it tells two of a kind apart. */
  readonly name: string;
  /** Its place among its platform's devices. */
  readonly ordinal: number;
  /** No host device can run a kernel. */
  readonly isHost: boolean;
  readonly emulated: boolean;
  /** False for AMD, whose plugin calls every event complete. */
  readonly eventsTellProgress: boolean;
  /** How many more operations the driver takes without blocking, where all of the device's queues share that room. */
  readonly sharedRoom: { free: number } | null;
  /** Null unless it is NVIDIA's. The plugin does not make it current for an event, a launch, an occupancy query or an unload. */
  readonly context: CudaContext | null;
  /**
   * False on NVIDIA systems without concurrent managed access, such as WSL2 and Jetson. The host would fault there if it
   * touched managed memory while any kernel ran, so pinned memory stands in for it.
   */
  readonly canMigrate: boolean;
  readonly loss: DeviceLoss;
  readonly location: Location;
  readonly limits: Limits;
  readonly images: ImageLoader;
  /** What `partOf` has made for it, by class. */
  readonly parts: Map<unknown, unknown>;
  /** The device that stands for host memory, unless `olInit` was told to leave it out. */
  host: DeviceRecord | null;
  /** The architecture that its images must be built for. */
  readonly target: () => string;
}

const VENDORS: Record<number, string | undefined> = {
  [ol.OL_PLATFORM_BACKEND_CUDA]: 'nvidia',
  [ol.OL_PLATFORM_BACKEND_AMDGPU]: 'amd',
};

const UNLIMITED = 2 ** 32 - 1;

/**
 * AMD's plugin spins while its ring of 512 packets is full, and any of a device's queues may share one ring. An
 * operation takes up to three packets: a barrier, the kernel and a marker.
 */
const AMD_ROOM = 160;

/** The answer, or undefined where the backend has none. */
export function tryAsk<Property extends number>(
  library: Library,
  device: bigint,
  property: Property,
): AnswerTo<'Device', Property> | undefined {
  try {
    return askAbout(library, 'Device', device, property);
  } catch (error) {
    if (error instanceof OffloadError) return undefined;
    throw error;
  }
}

function limitsOf(library: Library, handle: bigint, backend: number, ordinal: number): Limits {
  const isCuda = backend === ol.OL_PLATFORM_BACKEND_CUDA;
  const shared = Math.min(tryAsk(library, handle, ol.OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE) ?? UNLIMITED, UNLIMITED);
  const optIn = isCuda ? cudaOptInSharedBytes(ordinal) : 0;
  const unlimited = { x: UNLIMITED, y: UNLIMITED, z: UNLIMITED };
  const grid = tryAsk(library, handle, ol.OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION) ?? unlimited;
  return {
    threadsPerGroup: tryAsk(library, handle, ol.OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE) ?? UNLIMITED,
    groupSize: tryAsk(library, handle, ol.OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION) ?? unlimited,
    groups: grid,
    // What NVIDIA and AMD report counts groups, whatever HSA says. AMD's packets also count threads, in 32 bits.
    threads: isCuda
      ? { x: Infinity, y: Infinity, z: Infinity }
      : backend === ol.OL_PLATFORM_BACKEND_AMDGPU
        ? unlimited
        : grid,
    sharedBytes: Math.max(shared, optIn),
    sharedBytesWithoutOptIn: isCuda ? shared : null,
  };
}

/** The handles that one of the `olIterate` functions gives. `args` are its arguments before the callback. */
export function iterate(library: Library, name: FunctionName, ...args: Parameters<NativeFunction>): bigint[] {
  return collectHandles((callback) => library.call(name, ...args, callback, null)).handles;
}

/** A record for a platform's handle. */
export function platformRecord(library: Library, handle: bigint): PlatformRecord {
  const backend = askAbout(library, 'Platform', handle, ol.OL_PLATFORM_INFO_BACKEND);
  return { kind: 'platform', handle, backend };
}

function detectTarget({ library, emulated, platform, ordinal, handle }: DeviceRecord): string {
  if (emulated) return settings.emulatesPtx ? 'sm_90' : 'emulator';
  if (platform.backend === ol.OL_PLATFORM_BACKEND_CUDA) return cudaArchitecture(ordinal);
  if (platform.backend !== ol.OL_PLATFORM_BACKEND_AMDGPU) return 'spirv64';
  // HSA names an agent by its architecture.
  return askAbout(library, 'Device', handle, ol.OL_DEVICE_INFO_NAME);
}

/** The record of the device that follows the `earlier` ones. */
function deviceRecord(library: Library, handle: bigint, earlier: readonly DeviceRecord[]): DeviceRecord {
  const platformHandle = askAbout(library, 'Device', handle, ol.OL_DEVICE_INFO_PLATFORM);
  const siblings = earlier.filter((other) => other.platform.handle === platformHandle);
  const platform = siblings[0]?.platform ?? platformRecord(library, platformHandle);
  const { backend } = platform;
  const isHost = backend === ol.OL_PLATFORM_BACKEND_HOST;
  const index = earlier.filter((other) => other.isHost === isHost).length;
  const name = isHost ? `host device ${index}` : `device ${index} (${tryAsk(library, handle, ol.OL_DEVICE_INFO_NAME)})`;
  const uid = (isHost ? undefined : tryAsk(library, handle, ol.OL_DEVICE_INFO_UID)) ?? `liboffload ${name}`;
  const isAmd = backend === ol.OL_PLATFORM_BACKEND_AMDGPU;
  const context = backend === ol.OL_PLATFORM_BACKEND_CUDA ? new CudaContext(siblings.length) : null;
  const device: DeviceRecord = {
    kind: 'device',
    library,
    queues: { open: new Set(), opened: 0, callers: 0 },
    handle,
    platform,
    name,
    ordinal: siblings.length,
    isHost,
    emulated: emulatedVendor() === VENDORS[backend],
    eventsTellProgress: !isAmd,
    sharedRoom: isAmd ? { free: AMD_ROOM } : null,
    context,
    canMigrate: context === null || cudaHasConcurrentManagedAccess(siblings.length),
    loss: new DeviceLoss(name, context),
    location: locationOf(uid, name),
    limits: limitsOf(library, handle, backend, siblings.length),
    images: new ImageLoader(() => device),
    parts: new Map(),
    host: null,
    target: once(() => detectTarget(device)),
  };
  Object.assign(device.location, { name, device });
  return device;
}

/** Records the devices of a library that has just been started. */
export function discoverDevices(library: Library): DeviceRecord[] {
  const devices: DeviceRecord[] = [];
  for (const handle of iterate(library, 'olIterateDevices')) devices.push(deviceRecord(library, handle, devices));
  const host = devices.find((device) => device.isHost) ?? null;
  for (const device of devices) device.host = host;
  return devices;
}

/** A device's one object of a class, such as its ring. It is made at its first use, and ends with the device's record. */
export function partOf<Part>(device: DeviceRecord, Class: new (device: DeviceRecord) => Part): Part {
  if (!device.parts.has(Class)) device.parts.set(Class, new Class(device));
  return device.parts.get(Class) as Part;
}

/** The device that stands for host memory in a copy to or from `device`. */
export function hostOf({ host }: DeviceRecord): DeviceRecord {
  if (host !== null) return host;
  throw refuse(
    'OL_ERRC_INVALID_DEVICE',
    'this needs a host device; add OL_PLATFORM_BACKEND_HOST to what olInit starts',
  );
}

/** Throws for a lost device. LLVM 22's one host device only stands for host memory, and crashes on anything else. */
export function checkDeviceCanWork(device: DeviceRecord, what: string): void {
  device.loss.check();
  if (device.isHost) device.library.require('host device', `${what} on a host device`);
}

/** Refuses anything but a function. */
export function checkCallback(callback: unknown, name: string): void {
  if (typeof callback === 'function') return;
  throw refuse(codeForPointer(callback), `${name} is ${show(callback)}; give a function`);
}
