// Starting and stopping liboffload. Each copy of this module holds at most one of the library's references,
// so one jest suite's or Worker's shutdown never stops another's.
import { isMainThread } from 'node:worker_threads';
import { OL_PLATFORM_BACKEND_LAST } from '../../bindings/constants';
import { type Liboffload, loadLiboffload, offsetsOf } from '../../bindings/liboffload';
import { addressOf, once } from '../../bindings/native';
import { refuse, show } from '../core/errors';
import { checkEnumerator, checkSize, isNull, type SizeT } from '../core/numbers';
import type { DeviceChoice } from '../core/settings';
import { liveAllocations } from '../memory/allocations';
import { discoverDevices, forgetDevices } from './devices';
import { chooseDriver } from '../emulator/choose-driver';
import { liveRecords } from './handles';
import { call, check, liboffload, setStarted } from './library';
import { isFromLiboffload } from './memory';
import { emptyQuarantine } from '../memory/quarantine';
import { undestroyedQueues } from './queues';
import { liveRegistrations } from './registrations';
import { lingeringResources } from '../memory/resource';

/** An `ol_init_args_t`. `Size` may be left out, and `NumPlatforms` defaults to the list's length. */
export interface InitArgs {
  Size?: SizeT;
  NumPlatforms?: number;
  Platforms?: ArrayLike<number> | null;
}

const INIT_ARGS = offsetsOf('ol_init_args_t');

/** The default `ol_init_args_t`: all platforms. */
export const OL_INIT_ARGS_INIT: Readonly<InitArgs> = Object.freeze({
  Size: INIT_ARGS.end,
  NumPlatforms: 0,
  Platforms: null,
});

let unmatchedInits = 0;
/** Devices are never disposed, so once one has been handed out the library stays started. */
let hasObjects = false;

function platformsIn(args: unknown): number[] {
  if (isNull(args)) return [];
  if (typeof args !== 'object') throw refuse('OL_ERRC_INVALID_ARGUMENT', `InitArgs is ${show(args)}; give an object`);
  const { Size = INIT_ARGS.end, Platforms, NumPlatforms = Platforms?.length ?? 0 } = args as InitArgs;
  if (checkSize(Size, 'InitArgs.Size') < INIT_ARGS.end) {
    throw refuse('OL_ERRC_INVALID_SIZE', `InitArgs.Size is ${Size}, and the struct has ${INIT_ARGS.end} bytes`);
  }
  if (NumPlatforms !== 0 && isNull(Platforms)) {
    throw refuse(
      'OL_ERRC_INVALID_NULL_POINTER',
      `InitArgs.NumPlatforms is ${show(NumPlatforms)}, and Platforms is null`,
    );
  }
  const length = checkSize(NumPlatforms, 'InitArgs.NumPlatforms', 'OL_ERRC_INVALID_SIZE', Platforms?.length ?? 0);
  return Array.from({ length }, (_, index) =>
    checkEnumerator(Platforms?.[index], `Platforms[${index}]`, 'ol_platform_backend_t', OL_PLATFORM_BACKEND_LAST),
  );
}

function encodeInitArgs(platforms: number[]): Buffer | null {
  if (platforms.length === 0) return null;
  const bytes = Buffer.alloc(INIT_ARGS.end + 4 * platforms.length);
  bytes.writeBigUInt64LE(BigInt(INIT_ARGS.end), INIT_ARGS.Size);
  bytes.writeUInt32LE(platforms.length, INIT_ARGS.NumPlatforms);
  bytes.writeBigUInt64LE(addressOf(bytes) + BigInt(INIT_ARGS.end), INIT_ARGS.Platforms);
  platforms.forEach((backend, index) => bytes.writeUInt32LE(backend, INIT_ARGS.end + 4 * index));
  return bytes;
}

function releaseEverything(): void {
  emptyQuarantine();
  for (const registration of liveRegistrations()) registration.release();
  for (const allocation of liveAllocations()) if (isFromLiboffload(allocation)) allocation.release();
  for (const kind of ['event', 'program', 'queue'] as const) for (const record of liveRecords(kind)) record.release();
}

// The process outlives a Worker, and no garbage collector will run for what the Worker leaves behind.
const releaseAtWorkerExit = once(() => isMainThread || process.once('exit', releaseEverything));

function start(library: Liboffload, platforms: number[]): void {
  if (hasObjects || unmatchedInits > 0) return;
  check(library.functions.olInit(encodeInitArgs(platforms)), 'olInit');
  setStarted(library);
  try {
    discoverDevices();
  } catch (error) {
    stop();
    throw error;
  }
  releaseAtWorkerExit();
}

function stop(): void {
  forgetDevices();
  try {
    call('olShutDown');
  } finally {
    setStarted(null);
  }
}

/** Starts the library for `getDevice`, with the driver that suits `choice` if none has been chosen. */
export function startForObjects(choice: DeviceChoice | undefined): void {
  if (hasObjects) return;
  chooseDriver('liboffload', choice, true);
  start(loadLiboffload(), []);
  hasObjects = true;
}

/** Starts liboffload. Calls nest, and each is matched by one `olShutDown`. A list of platforms needs LLVM 23. */
export function olInit(InitArgs: InitArgs | null = null): void {
  const platforms = platformsIn(InitArgs);
  chooseDriver('liboffload');
  const library = loadLiboffload();
  if (platforms.length > 0 && library.table.release < 23) {
    throw refuse('OL_ERRC_UNSUPPORTED', `InitArgs.Platforms needs LLVM 23, and this is LLVM ${library.table.release}`);
  }
  start(library, platforms);
  unmatchedInits++;
}

/**
 * Undoes one `olInit`. The last one waits for queued work, and destroys every handle and allocation,
 * unless `getDevice` has been called: its objects keep the library started.
 */
export function olShutDown(): void {
  liboffload();
  if (unmatchedInits === 0) {
    throw refuse('OL_ERRC_UNINITIALIZED', 'olShutDown has no olInit to match; what getDevice started stays started');
  }
  if (hasObjects || unmatchedInits > 1) return void unmatchedInits--;
  const queues = undestroyedQueues();
  for (const { timeline } of queues) timeline.checkCanBlock(timeline.submitted);
  for (const { timeline } of queues) timeline.block(timeline.submitted);
  emptyQuarantine();
  const registered = new Set<unknown>(liveRegistrations().map(({ span }) => span.allocation));
  const blocks = [...liveAllocations(), ...lingeringResources()].filter(isFromLiboffload);
  if (blocks.some((block) => block.isHeld && !registered.has(block))) {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', "an OpenMP copy still uses liboffload's memory; await taskwait() first");
  }
  releaseEverything();
  unmatchedInits = 0;
  stop();
}
