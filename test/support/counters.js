// The totals that the emulator's driver keeps for the whole process, below liboffload's own pool of small blocks.
// Scripts in child processes use this too, so it is JavaScript.
const { loadedEmulator } = require('../../dist/bindings/emulator');

/** In the order of `Counter` in the driver's devices.h. */
const NAMES = [
  'bytesToDevice',
  'bytesToHost',
  // From device memory to device memory, on one device or two.
  'bytesBetweenDevices',
  'copyCalls',
  'launches',
  'allocationCalls',
  'liveAllocations',
  'liveBytes',
  // Calls that made their thread wait for the device: a copy of pageable memory, a signal's wait, a full queue.
  'blockingCalls',
  // Functions that the driver was asked to run on the host in a stream's order.
  'hostFunctions',
  // AMD only: signals, and the blocks of memory that hold launches' arguments.
  'liveSignals',
  'liveArgumentBlocks',
];

let read;

/** What the emulator has been asked to do so far. */
function emulatorCounters() {
  const values = new Float64Array(NAMES.length);
  (read ??= loadedEmulator().bind('void llvmOffloadEmulator(double *)'))(values);
  return Object.fromEntries(NAMES.map((name, index) => [name, values[index]]));
}

module.exports = { emulatorCounters };
