// Gives LLVM 24's functions the shapes and the constants of 23's. 24 wants a context wherever something is created, so
// the adapter keeps one for each group of devices that may share one, from olInit to olShutDown.
import { AddressMap } from '../lib/core/address-map';
import type { Functions, NativeFunction, Result } from './abi';
import * as ours from './constants';
import * as theirs from './generated/llvm-24/constants';
import { collectHandles } from './native';

/** Translates the package's number for a query about `subject` to LLVM 24's. */
function renumbering(subject: string): (property: unknown) => number {
  const names = Object.keys(ours).filter((name) => name.startsWith(`OL_${subject}_INFO_`));
  const numbers = new Map<unknown, unknown>(names.map((name) => [ours[name as never], theirs[name as never]]));
  return (property) => (numbers.get(property) ?? property) as number;
}

/** The package's code for one of LLVM 24's, which added `INVALID_CONTEXT` in front of `SYMBOL_KIND`. */
export function errorCodeFrom24(code: number): number {
  if (code === theirs.OL_ERRC_INVALID_CONTEXT) return ours.OL_ERRC_INVALID_VALUE;
  return code === theirs.OL_ERRC_SYMBOL_KIND ? ours.OL_ERRC_SYMBOL_KIND : code;
}

/** Give the functions that allocate a `BigUint64Array` for their result. */
export function adaptLlvm24(raw: Functions): Functions {
  const contextOfDevice = new Map<unknown, bigint>();
  let contextOfAllocation = new AddressMap<bigint>();
  const contextOf = (device: unknown): bigint | null => contextOfDevice.get(device) ?? null;
  const word = new BigUint64Array(1);

  /** The context of the allocation that starts nearest below an address. If there is none, any context will say so. */
  function ownerOf(address: unknown): bigint {
    const exact = contextOfAllocation.get(address as bigint);
    if (exact !== undefined) return exact;
    const below = contextOfAllocation
      .list()
      .map(([base]) => base)
      .filter((base) => base < (address as bigint));
    return contextOfAllocation.get(below.reduce((a, b) => (a > b ? a : b), 0n)) ?? [...contextOfDevice.values()][0];
  }

  function askDevice(device: bigint, property: number): bigint {
    word[0] = 0n;
    raw.olGetDeviceInfo(device, property, word.byteLength, word);
    return word[0];
  }

  function createContexts(): Result {
    const { result, handles } = collectHandles((callback) => raw.olIterateDevices(callback, null));
    if (result !== null) return result;
    const groups = new Map<string, bigint[]>();
    for (const device of handles) {
      const key = [theirs.OL_DEVICE_INFO_PLATFORM, theirs.OL_DEVICE_INFO_DRIVER_ID].map((each) =>
        askDevice(device, each),
      );
      groups.set(key.join(), [...(groups.get(key.join()) ?? []), device]);
    }
    for (const devices of groups.values()) {
      const failure = raw.olCreateContext(devices.length, BigUint64Array.from(devices), word);
      if (failure !== null) return failure;
      for (const device of devices) contextOfDevice.set(device, word[0]);
    }
    return null;
  }

  function olShutDown(): Result {
    const results = [...new Set(contextOfDevice.values())].map((context) => raw.olDestroyContext(context));
    contextOfDevice.clear();
    contextOfAllocation = new AddressMap();
    return raw.olShutDown() ?? results.find((result) => result !== null) ?? null;
  }

  const allocator =
    (onDevice: NativeFunction, onHost: NativeFunction): NativeFunction =>
    (device, type, ...rest) => {
      const context = contextOf(device);
      const result =
        type === ours.OL_ALLOC_TYPE_HOST ? onHost(context, device, ...rest) : onDevice(context, device, type, ...rest);
      if (result === null) contextOfAllocation.set((rest.at(-1) as BigUint64Array)[0], context as bigint);
      return result;
    };

  const [deviceQuery, queueQuery, symbolQuery] = ['DEVICE', 'QUEUE', 'SYMBOL'].map(renumbering);
  return {
    ...raw,
    olInit(args) {
      const refused = raw.olInit(args);
      const result = refused ?? createContexts();
      if (refused === null && result !== null) olShutDown();
      return result;
    },
    olShutDown,
    olCreateQueue: (device, queue) => raw.olCreateQueue(contextOf(device), device, queue),
    olCreateProgram: (device, ...rest) => raw.olCreateProgram(contextOf(device), device, ...rest),
    olMemAlloc: allocator(raw.olMemAlloc, raw.olMemAllocHost),
    olMemAllocAligned: allocator(raw.olMemAllocAligned, raw.olMemAllocAlignedHost),
    olMemFree(address) {
      const context = ownerOf(address);
      contextOfAllocation.delete(address as bigint);
      return raw.olMemFree(context, address);
    },
    olMemIsAccessible: (device, ...rest) => raw.olMemIsAccessible(contextOf(device), device, ...rest),
    olGetMemInfo: (base, ...rest) => raw.olGetMemInfo(ownerOf(base), base, ...rest),
    olGetMemInfoSize: (base, ...rest) => raw.olGetMemInfoSize(ownerOf(base), base, ...rest),
    olGetDeviceInfo: (device, query, size, value) => raw.olGetDeviceInfo(device, deviceQuery(query), size, value),
    olGetDeviceInfoSize: (device, query, size) => raw.olGetDeviceInfoSize(device, deviceQuery(query), size),
    olGetQueueInfo: (queue, query, size, value) => raw.olGetQueueInfo(queue, queueQuery(query), size, value),
    olGetQueueInfoSize: (queue, query, size) => raw.olGetQueueInfoSize(queue, queueQuery(query), size),
    olGetSymbolInfo: (symbol, query, size, value) => raw.olGetSymbolInfo(symbol, symbolQuery(query), size, value),
    olGetSymbolInfoSize: (symbol, query, size) => raw.olGetSymbolInfoSize(symbol, symbolQuery(query), size),
  };
}
