import { inspect, types } from 'node:util';

/** The names of `ol_errc_t`, each at the index of its C value. They are the same in every supported release. */
export const ERROR_NAMES = [
  'OL_ERRC_SUCCESS',
  'OL_ERRC_UNKNOWN',
  'OL_ERRC_HOST_IO',
  'OL_ERRC_INVALID_BINARY',
  'OL_ERRC_INVALID_NULL_POINTER',
  'OL_ERRC_INVALID_ARGUMENT',
  'OL_ERRC_NOT_FOUND',
  'OL_ERRC_OUT_OF_RESOURCES',
  'OL_ERRC_INVALID_SIZE',
  'OL_ERRC_INVALID_ENUMERATION',
  'OL_ERRC_HOST_TOOL_NOT_FOUND',
  'OL_ERRC_INVALID_VALUE',
  'OL_ERRC_UNIMPLEMENTED',
  'OL_ERRC_UNSUPPORTED',
  'OL_ERRC_ASSEMBLE_FAILURE',
  'OL_ERRC_COMPILE_FAILURE',
  'OL_ERRC_LINK_FAILURE',
  'OL_ERRC_BACKEND_FAILURE',
  'OL_ERRC_UNINITIALIZED',
  'OL_ERRC_INVALID_NULL_HANDLE',
  'OL_ERRC_INVALID_PLATFORM',
  'OL_ERRC_INVALID_DEVICE',
  'OL_ERRC_INVALID_QUEUE',
  'OL_ERRC_INVALID_EVENT',
  'OL_ERRC_SYMBOL_KIND',
] as const;

/** A name of liboffload's `ol_errc_t`, or `OFFLOAD_FAIL` for an OpenMP call. */
export type ErrorCode = (typeof ERROR_NAMES)[number] | 'OFFLOAD_FAIL';

/** Every failure of this package: a call refused in TypeScript, or an error that a library reported. */
export class OffloadError extends Error {
  override readonly name = 'OffloadError';
  /** The specification's name for the failure. */
  readonly code: ErrorCode;
  /** The code's value in C; -1 for `OFFLOAD_FAIL`. */
  readonly errno: number;
  /** `validation` if the call was refused in TypeScript and changed nothing, `runtime` if it was made and failed. */
  readonly origin: 'validation' | 'runtime';

  constructor(code: ErrorCode, message: string, origin: 'validation' | 'runtime', options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.errno = code === 'OFFLOAD_FAIL' ? -1 : ERROR_NAMES.indexOf(code);
    this.origin = origin;
  }
}

/** The error for a call that is not made. */
export function refuse(code: ErrorCode, message: string): OffloadError {
  return new OffloadError(code, message, 'validation');
}

/** The error for something that was tried and failed. */
export function fail(code: ErrorCode, message: string, options?: ErrorOptions): OffloadError {
  return new OffloadError(code, message, 'runtime', options);
}

/** The text of anything that was thrown. */
export function messageOf(error: unknown): string {
  return types.isNativeError(error) ? error.message : show(error);
}

/** A short rendering of any value, for a message. */
export function show(value: unknown): string {
  if (types.isTypedArray(value)) return `${value[Symbol.toStringTag]}(${value.length})`;
  return inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 80, breakLength: Infinity });
}

/** An address or a handle as C would print it. */
export function hex(address: bigint): string {
  return address < 0n ? address.toString() : `0x${address.toString(16)}`;
}
