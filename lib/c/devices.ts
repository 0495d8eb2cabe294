// liboffload's functions for platforms and devices, under their C names.
import { isMainThread } from 'node:worker_threads';
import { registerCallback } from '../../bindings/native';
import { refuse } from '../core/errors';
import { checkCallback, iterate, platformRecord } from '../liboffload/devices';
import type { HandleRecord } from '../liboffload/handle-kinds';
import { listDevices, startedLibrary } from '../liboffload/lifecycle';
import { type Handle, recordOf } from './handles';

/** What an `olIterate` function calls with each handle. Returning `false` ends the iteration. */
export type IterateCallback<Data> = (handle: bigint, userData: Data) => unknown;

/** @internal Runs the callback of an `olIterate` function. No native frame is below it, so it may throw. */
export function visit<Data>(records: readonly HandleRecord[], callback: IterateCallback<Data>, data?: Data): void {
  checkCallback(callback, 'Callback');
  for (const { handle } of records) if (callback(handle, data as Data) === false) return;
}

/** Calls `Callback` with each platform's handle, also of those with no device, until it returns `false`. Needs LLVM 24. */
export function olIteratePlatforms<Data = undefined>(Callback: IterateCallback<Data>, UserData?: Data): void {
  const library = startedLibrary();
  library.require('olIteratePlatforms');
  listDevices();
  const platforms = iterate(library, 'olIteratePlatforms').map(
    (handle) => library.handles.get(handle) ?? platformRecord(library, handle),
  );
  for (const platform of platforms) library.addHandle(platform);
  visit(platforms, Callback, UserData);
}

/** Calls `Callback` with each device's handle, the host's too, until it returns `false`. */
export function olIterateDevices<Data = undefined>(Callback: IterateCallback<Data>, UserData?: Data): void {
  visit(listDevices(), Callback, UserData);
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
  startedLibrary().require('olPlatformRegisterRPCCallback');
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
  startedLibrary().call('olPlatformRegisterRPCCallback', platform.handle, address);
}
