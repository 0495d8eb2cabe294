// What the emulator's driver offers besides the CUDA driver API.
import { refuse } from '../lib/core/errors';
import { loadedLibrary, once } from './native';

/** Totals for the whole process, kept by the driver, below liboffload's own pool of small blocks. */
export interface EmulatorCounters {
  bytesToDevice: number;
  bytesToHost: number;
  /** From device memory to device memory, on one device or two. */
  bytesBetweenDevices: number;
  copyCalls: number;
  launches: number;
  allocationCalls: number;
  liveAllocations: number;
  liveBytes: number;
}

const counterReader = once(() => {
  const driver = loadedLibrary('libcuda.so');
  if (!driver?.symbol('llvmOffloadEmulator')) {
    throw refuse('OL_ERRC_UNSUPPORTED', 'only the emulator has counters, and this process has not loaded it');
  }
  return driver.bind<(values: Float64Array) => void>('void llvmOffloadEmulator(double *)');
});

/** What the emulator has been asked to do so far. */
export function emulatorCounters(): EmulatorCounters {
  const values = new Float64Array(9);
  counterReader()(values);
  const [bytesToDevice, bytesToHost, bytesBetweenDevices, copyCalls] = values;
  const [launches, allocationCalls, liveAllocations, liveBytes] = values.subarray(4);
  return {
    bytesToDevice,
    bytesToHost,
    bytesBetweenDevices,
    copyCalls,
    launches,
    allocationCalls,
    liveAllocations,
    liveBytes,
  };
}
