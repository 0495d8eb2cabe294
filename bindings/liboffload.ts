// Loads liboffload, and gives its functions one shape whatever its release: LLVM 23's.
import { isMainThread } from 'node:worker_threads';
import { refuse } from '../lib/core/errors';
import {
  checkSnapshot,
  type Feature,
  firstReleaseWith,
  type FunctionName,
  type Functions,
  offsetsOf,
  tableFor,
} from './abi';
import { adaptLlvm24, errorCodeFrom24 } from './llvm-24';
import { once, readMemory, stringAt } from './native';
import { installationFor, openRuntime } from './runtimes';
import { undoLiboffloadAtWorkerEnd } from './worker-cleanup';

export { type Feature, type FunctionName, type NativeFunction, offsetsOf, type Result } from './abi';

/** The loaded library. */
export interface Liboffload {
  /** All in LLVM 23's shape but `olLaunchKernel`. */
  readonly functions: Functions;
  /** Where a function lies, for the addon to call. */
  readonly addressOf: (name: FunctionName) => bigint;
  /** True if `olLaunchKernel` takes one packed buffer, as in LLVM 22, and not an array of pointers. */
  readonly packsArguments: boolean;
  /** True if this release has the feature. */
  has(feature: Feature): boolean;
  /** Refuses a feature that this release lacks. `what` names it in the message. */
  require(feature: Feature, what?: string): void;
  /** What a failed call's result says. The code is one of LLVM 23's. */
  readError(result: bigint): { code: number; details: string };
}

function adaptLlvm22(raw: Functions): Functions {
  return {
    ...raw,
    olInit: () => raw.olInit(),
    olCreateEvent: (queue, _flags, event) => raw.olCreateEvent(queue, event),
    olMemUnregister: (device, pointer) => raw.olMemUnregister(device, pointer),
  };
}

/** Loads the library and declares all of its functions. Choose the driver first. */
export const loadLiboffload = once((): Liboffload => {
  checkSnapshot(installationFor('liboffload'));
  const { installation, library } = openRuntime('liboffload');
  const { release, functions } = tableFor(library, installation.liboffload as string);
  // A snapshot whose symbols are newer than its number is no release that the tables describe either.
  if (release > installation.release) checkSnapshot({ ...installation, release });
  const declared = Object.entries(functions).map(([name, parameters]) => [
    name,
    library.bind(`void *${name}(${Object.values(parameters).join(', ')})`),
  ]);
  const raw = Object.fromEntries(declared) as Functions;
  if (!isMainThread) undoLiboffloadAtWorkerEnd(raw, library, release);
  const { Code, Details, end } = offsetsOf('ol_error_struct_t');
  return {
    functions: release === 22 ? adaptLlvm22(raw) : release === 24 ? adaptLlvm24(raw) : raw,
    addressOf: (name) => library.symbol(name) as bigint,
    packsArguments: release === 22,
    has: (feature) => release >= firstReleaseWith(feature),
    require(feature, what = feature) {
      const first = firstReleaseWith(feature);
      if (release < first)
        throw refuse('OL_ERRC_UNSUPPORTED', `${what} needs LLVM ${first}, and this is LLVM ${release}`);
    },
    readError(result) {
      const bytes = readMemory(result, end);
      const [code, details] = [bytes.readUInt32LE(Code), bytes.readBigUInt64LE(Details)];
      return { code: release === 24 ? errorCodeFrom24(code) : code, details: details === 0n ? '' : stringAt(details) };
    },
  };
});
