// Starting and stopping liboffload, for `getDevice` and for the C names.
import { addon } from '../../bindings/addon';
import { chooseDriver } from '../../bindings/choose-driver';
import { OL_PLATFORM_BACKEND_CUDA } from '../../bindings/constants';
import { checkCudaContexts } from '../../bindings/cuda-direct';
import { libc } from '../../bindings/libc';
import { type Liboffload, loadLiboffload, offsetsOf } from '../../bindings/liboffload';
import { addressOf } from '../../bindings/native';
import { refuse } from '../core/errors';
import type { DeviceChoice } from '../core/settings';
import { ledger, liveAllocations } from '../memory/allocations';
import { type DeviceRecord, discoverDevices, partOf } from './devices';
import { Library } from './library';
import { isFromLiboffload } from './memory';
import { emptyQuarantine } from '../memory/quarantine';
import { type Registration, Registrations } from './registrations';
import { Resource } from '../memory/resource';

/** The library while it is started, and what keeps it so. */
interface Started {
  readonly library: Library;
  readonly devices: readonly DeviceRecord[];
  /** The calls of `olInit` that no `olShutDown` has matched. */
  references: number;
  /** A `Device` is never disposed, so once one has been handed out the library stays started. */
  hasObjects: boolean;
}

let started: Started | null = null;

function requireStarted(): Started {
  if (started !== null) return started;
  throw refuse('OL_ERRC_UNINITIALIZED', 'liboffload is not started; call olInit or getDevice first');
}

/** The library, which must have been started. Code that has a device's record takes the library from that. */
export function startedLibrary(): Library {
  return requireStarted().library;
}

/** The queues, events, programs and contexts that have not been released. */
export function liveResources(): Resource[] {
  const records: unknown[] = [...(started?.library.handles.values() ?? [])];
  return records.filter((record) => record instanceof Resource);
}

/** The registrations that have not been released. */
export function liveRegistrations(): Registration[] {
  return started?.devices.flatMap((device) => [...partOf(device, Registrations).live]) ?? [];
}

/** The handles become valid only here, so that those from before a shutdown are refused though their addresses recur. */
export function listDevices(): readonly DeviceRecord[] {
  const { library, devices } = requireStarted();
  for (const device of devices) for (const record of [device, device.platform]) library.addHandle(record);
  return devices;
}

function encodeInitArgs(platforms: number[]): Buffer | null {
  if (platforms.length === 0) return null;
  const offsets = offsetsOf('ol_init_args_t');
  const bytes = Buffer.alloc(offsets.end + 4 * platforms.length);
  bytes.writeBigUInt64LE(BigInt(offsets.end), offsets.Size);
  bytes.writeUInt32LE(platforms.length, offsets.NumPlatforms);
  bytes.writeBigUInt64LE(addressOf(bytes) + BigInt(offsets.end), offsets.Platforms);
  platforms.forEach((backend, index) => bytes.writeUInt32LE(backend, offsets.end + 4 * index));
  return bytes;
}

function releaseEverything(): void {
  emptyQuarantine();
  for (const registration of liveRegistrations()) registration.release();
  for (const allocation of liveAllocations()) if (isFromLiboffload(allocation)) allocation.release();
  // The newest first, so that an event goes before its queue.
  for (const resource of liveResources().reverse()) resource.release();
  for (const device of started?.devices ?? []) device.images.unloadIdle();
}

function start(binding: Liboffload, platforms: number[]): Started {
  if (started !== null) return started;
  const library = new Library(binding);
  // Binding a function aborts the process if this is a Worker that is being terminated, so none is left for later.
  libc();
  addon();
  const startsCuda = platforms.length === 0 || platforms.includes(OL_PLATFORM_BACKEND_CUDA);
  try {
    library.call('olInit', encodeInitArgs(platforms));
  } catch (error) {
    if (startsCuda) checkCudaContexts();
    throw error;
  }
  try {
    const devices = discoverDevices(library);
    // Before LLVM 24 the list just ends at a GPU that fails to start, and the host's devices come last.
    if (startsCuda && !devices.some(({ isHost }) => isHost)) checkCudaContexts();
    started = { library, devices, references: 0, hasObjects: false };
  } catch (error) {
    library.call('olShutDown');
    throw error;
  }
  return started;
}

/** Starts the library for `getDevice`, with the driver that suits `choice` if none has been chosen. */
export function startForObjects(choice: DeviceChoice | undefined): void {
  if (started?.hasObjects) return;
  chooseDriver('liboffload', choice, true);
  start(loadLiboffload(), []).hasObjects = true;
}

/** Starts the library for `olInit`, with these backends or, if the list is empty, with all. */
export function addReference(platforms: number[]): void {
  chooseDriver('liboffload');
  const binding = loadLiboffload();
  if (platforms.length > 0) binding.require('choice of platforms', 'InitArgs.Platforms');
  start(binding, platforms).references++;
}

/** Undoes one `addReference`. The last one waits for queued work, and stops the library. */
export function dropReference(): void {
  const state = requireStarted();
  if (state.references === 0) {
    throw refuse('OL_ERRC_UNINITIALIZED', 'olShutDown has no olInit to match; what getDevice started stays started');
  }
  if (state.hasObjects || state.references > 1) return void state.references--;
  const ends = state.devices.flatMap(({ queues }) => [...queues.open].flatMap(({ end }) => end ?? []));
  for (const end of ends) ledger.scheduler.checkCanBlock(end, 'OL_ERRC_INVALID_QUEUE');
  for (const end of ends) ledger.scheduler.block(end);
  emptyQuarantine();
  const registered = new Set<unknown>(liveRegistrations().map(({ span }) => span.allocation));
  const blocks = [...liveAllocations(), ...ledger.lingering].filter(isFromLiboffload);
  if (blocks.some((block) => block.isHeld && !registered.has(block))) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', "an OpenMP copy still uses liboffload's memory; await taskwait() first");
  }
  releaseEverything();
  for (const device of state.devices) device.location.device = null;
  started = null;
  state.library.call('olShutDown');
}
