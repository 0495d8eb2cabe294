// The started liboffload, and its results as errors.
import { type FunctionName, type Liboffload, readError, type Result } from '../../bindings/liboffload';
import { ERROR_NAMES, fail, type OffloadError, refuse } from '../core/errors';

let started: Liboffload | null = null;

export function setStarted(library: Liboffload | null): void {
  started = library;
}

/** The library, which must have been started. */
export function liboffload(): Liboffload {
  if (started !== null) return started;
  throw refuse('OL_ERRC_UNINITIALIZED', 'liboffload is not started; call olInit or getDevice first');
}

export function errorOf(result: bigint, name: string): OffloadError {
  const { code, details } = readError(result);
  // Every driver error arrives as OL_ERRC_UNKNOWN, and only its text tells that memory ran out.
  const outOfMemory = /^[^:]*: (out of memory|HSA_STATUS_ERROR_OUT_OF_RESOURCES)\b/i.test(details);
  const errorName = outOfMemory ? 'OL_ERRC_OUT_OF_RESOURCES' : (ERROR_NAMES[code] ?? 'OL_ERRC_UNKNOWN');
  return fail(errorName, `${name} failed: ${details}`);
}

export function check(result: Result, name: FunctionName): void {
  if (result !== null) throw errorOf(result, name);
}

type Arguments = Parameters<Liboffload['functions'][FunctionName]>;

/** Calls a function with arguments that have been checked, and throws its failure. */
export function call(name: FunctionName, ...args: Arguments): void {
  check(liboffload().functions[name](...args), name);
}

const word = new BigUint64Array(1);

/** The same for a function whose last parameter receives a handle, a pointer or an unsigned integer. */
export function callForWord(name: FunctionName, ...args: Arguments): bigint {
  word[0] = 0n;
  call(name, ...args, word);
  return word[0];
}

export function hasFunction(name: FunctionName): boolean {
  return name in liboffload().table.functions;
}

/** Refuses something that came with LLVM 23, on a release before it. */
export function requireRelease23(what: string): void {
  const { release } = liboffload().table;
  if (release < 23) throw refuse('OL_ERRC_UNSUPPORTED', `${what} needs LLVM 23, and this is LLVM ${release}`);
}
