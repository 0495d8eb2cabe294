import { hasLibrary } from '../../bindings/installation';
import { installationFor } from '../../bindings/runtimes';
import { defaultDevice, depobj, type Depobj, memcpyAsync, numDevices, task } from '../../lib/openmp';

export const RELEASE = installationFor('libomptarget').release;

/** A suite that needs kernels or `getDevice`. */
export function describeWithLiboffload(name: string, body: () => void) {
  if (hasLibrary('liboffload')) describe(name, body);
  else describe.skip(`${name} (skipped: this LLVM has no liboffload)`, body);
}

/** The host plugin's four devices come last. Without a GPU or the emulator, the default device is one of them too. */
export const DEVICES: [string, () => number][] = [
  ['the default device', () => defaultDevice()],
  ['a device of the host plugin', () => numDevices() - 1],
];

/** Settles when the helper threads and the event loop have each had several turns, so that what could run has. */
export async function turns() {
  for (let round = 0; round < 3; round++) await memcpyAsync(new Uint8Array(1), new Uint8Array(1));
  await task(() => {});
}

export const counting = (length: number, first = 0) => Int32Array.from({ length }, (_, index) => first + index);

/** A task that holds back its dependents until it is opened. */
export function gate(...depend: Depobj[]) {
  if (depend.length === 0) depend = [depobj('inout', {})];
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { depend, open, done: task(() => opened, { depend }) };
}

/** Whether a promise is still unsettled when all that could run has. */
export async function staysPending(promise: Promise<unknown>) {
  const pending = Symbol();
  return (await Promise.race([promise, turns().then(() => pending)])) === pending;
}

export const refusal = (message: RegExp) =>
  expect.objectContaining({
    name: 'OffloadError',
    code: 'OFFLOAD_FAIL',
    errno: -1,
    origin: 'validation',
    message: expect.stringMatching(message),
  });

/** The start of a child process's script. */
export const PRELUDE = `
  const omp = require('llvm-offload/openmp');
  const nextTurn = () => new Promise(setImmediate);
  const collect = async () => { for (let round = 0; round < 4; round++) await nextTurn().then(() => gc()); };
  const never = () => new Promise(() => {});
`;

/** Keeps the warning about the emulator off a child's stderr. */
export const QUIET = { flags: ['--disable-warning=LLVM_OFFLOAD_EMULATOR'] };
