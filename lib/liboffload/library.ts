// liboffload between olInit and olShutDown. Everything that dies with it hangs from one `Library`, which each device's
// record points to. Each copy of this module holds at most one of the native library's references, so one jest
// suite's or Worker's shutdown never stops another's.
import type { Feature, FunctionName, Liboffload, NativeFunction, Result } from '../../bindings/liboffload';
import { ERROR_NAMES, fail, type OffloadError } from '../core/errors';
import type { HandleRecord } from './handle-kinds';

/** The started library: its calls, with their failures as errors, and its live handles. */
export class Library {
  readonly functions: Liboffload['functions'];
  /** The library dereferences whatever it is given, so no handle reaches it that is not in here. */
  readonly handles = new Map<bigint, HandleRecord>();
  private readonly word = new BigUint64Array(1);

  constructor(private readonly binding: Liboffload) {
    this.functions = binding.functions;
  }

  /** True if the installed release has the feature. */
  has(feature: Feature): boolean {
    return this.binding.has(feature);
  }

  /** Refuses a feature that the installed release lacks. `what` names it in the message. */
  require(feature: Feature, what?: string): void {
    this.binding.require(feature, what);
  }

  /** The error for a failed call's result. `name` says what failed. */
  errorOf(result: bigint, name: string): OffloadError {
    const { code, details } = this.binding.readError(result);
    // Every driver error arrives as OL_ERRC_UNKNOWN, and only its text tells that memory ran out.
    // AMD's runtime calls a request for more than the whole pool an invalid allocation.
    const outOfMemory = /^[^:]*: (out of memory|HSA_STATUS_ERROR_(OUT_OF_RESOURCES|INVALID_ALLOCATION))\b/i.test(
      details,
    );
    const errorName = outOfMemory ? 'OL_ERRC_OUT_OF_RESOURCES' : (ERROR_NAMES[code] ?? 'OL_ERRC_UNKNOWN');
    return fail(errorName, `${name} failed: ${details}`);
  }

  /** Throws a call's failure. */
  check(result: Result, name: FunctionName): void {
    if (result !== null) throw this.errorOf(result, name);
  }

  /** Calls a function with arguments that have been checked, and throws its failure. */
  call(name: FunctionName, ...args: Parameters<NativeFunction>): void {
    this.check(this.functions[name](...args), name);
  }

  /** The same for a function whose last parameter receives a handle, a pointer or an unsigned integer. */
  callForWord(name: FunctionName, ...args: Parameters<NativeFunction>): bigint {
    this.word[0] = 0n;
    this.call(name, ...args, this.word);
    return this.word[0];
  }

  /** Makes a record's handle valid. */
  addHandle(record: HandleRecord): void {
    this.handles.set(record.handle, record);
  }

  /** Makes a record's handle invalid. */
  removeHandle(record: HandleRecord): void {
    this.handles.delete(record.handle);
  }
}
