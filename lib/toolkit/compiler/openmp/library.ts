// A loaded OpenMP library, and its functions as JavaScript sees them.
import { isMainThread } from 'node:worker_threads';
import { refuse, show } from '../../../core/errors';
import { findNamed } from '../../../image/names';
import type { DependOptions } from '../../../libomptarget/depobj';
import type { Job, Running } from '../../../libomptarget/jobs';
import { promised } from '../../../libomptarget/tasks';
import { traced } from '../../../libomptarget/trace';
import { checkAttached } from '../../../libomptarget/work';
import { ledger } from '../../../memory/allocations';
import type { KernelParameter } from '../../../runtime/arguments';
import { Call, FunctionArguments, SharedObject } from './call';
import { type FunctionSignature, thunkName } from './functions';

/**
 * A function of an OpenMP library. Its arguments are checked against its signature, as a kernel's are, and a pointer
 * takes a typed array, a `DeviceArray` or null. A call is over when the tasks and `nowait` regions that it began are.
 */
export interface OpenMPFunction<Result = unknown> {
  /** Calls it and blocks. It first waits for the pending work on its arrays. */
  (...args: unknown[]): Result;
  /** Calls it on another thread, after what `depend` waits for. */
  async(args: readonly unknown[], options?: DependOptions): Promise<Result>;
  /** Its parameters, as the source declares them. */
  readonly parameters: readonly KernelParameter[];
}

/** A call as a job of the task graph. */
function jobOf<Result>(call: Call<Result>): Job<Result> {
  const { name, spans } = call;
  const checkSpans = (): void => spans.forEach((span) => checkAttached(span, 'an argument', `the call of ${name}`));
  const start = (): Running<Result> => {
    checkSpans();
    const running = call.start();
    const finish = (): Result => {
      const result = running.finish();
      checkSpans();
      return result;
    };
    return { ...running, finish };
  };
  return { kind: 'polled', name, details: {}, spans, uses: call.uses(true), start };
}

/** What `compileOpenMP` gives. It stays loaded for the life of the process. */
export class OpenMPLibrary {
  /** OpenMP's number for the device that its target regions run on, unless they have a `device` clause. */
  readonly deviceNum: number;
  readonly #object: SharedObject;
  readonly #signatures: readonly FunctionSignature[];

  /** @internal */
  constructor(path: string, signatures: readonly FunctionSignature[], deviceNumber: number) {
    this.deviceNum = deviceNumber;
    this.#object = new SharedObject(path, deviceNumber);
    this.#signatures = signatures;
    Object.freeze(this);
  }

  /** The names of the functions that the source defines, apart from static and inline ones. */
  get functionNames(): string[] {
    return this.#signatures.map(({ name }) => name);
  }

  /** A function by its name in the source. `Result` is the caller's word for what it returns. */
  function<Result = unknown>(name: string): OpenMPFunction<Result> {
    const signature = this.#signatureOf(name);
    const object = this.#object;
    const thunk = object.library.symbol(thunkName(this.#signatures.indexOf(signature))) as bigint;
    const writer = new FunctionArguments(signature, this.deviceNum);
    const prepare = (args: unknown): Call<Result> => new Call(object, signature, thunk, writer.encode(args));
    const blocking = (...args: unknown[]): Result => {
      const call = prepare(args);
      ledger.scheduler.blockForUses(call.uses(false), 'OFFLOAD_FAIL');
      return traced({ name: signature.name, details: {} }, () => call.run());
    };
    const async = (args: readonly unknown[], options?: DependOptions): Promise<Result> =>
      promised(options, () => {
        if (isMainThread) return jobOf(prepare(args));
        // Terminating the Worker would free the arguments while the other thread still used them.
        throw refuse('OFFLOAD_FAIL', `${signature.name}.async is refused in a Worker; make the blocking call there`);
      });
    return Object.assign(blocking, { async, parameters: structuredClone(signature.parameters) });
  }

  #signatureOf(name: unknown): FunctionSignature {
    if (typeof name !== 'string') throw refuse('OL_ERRC_INVALID_ARGUMENT', `the name is ${show(name)}; give a string`);
    const signature = findNamed(this.#signatures, name);
    if (signature === null) {
      const known = this.functionNames.join(', ') || 'none';
      throw refuse(
        'OL_ERRC_NOT_FOUND',
        `the library has no function ${show(name)} that is not static or inline; it has ${known}`,
      );
    }
    if (signature.obstacle === undefined) return signature;
    throw refuse('OL_ERRC_UNSUPPORTED', `${signature.name} cannot be called from JavaScript: ${signature.obstacle}`);
  }
}
