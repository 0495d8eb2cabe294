import { findDisagreement } from '../core/agreement';
import { type OffloadError, refuse } from '../core/errors';
import { checkSize } from '../core/numbers';
import { checkParameterTypes, layOut, type ParameterType } from '../core/parameters';
import { invalid, notA } from '../liboffload/handle-kinds';
import type { SymbolRecord } from '../liboffload/programs';
import type { Arguments } from './argument-types';
import type { KernelParameter } from './arguments';
import type { Device } from './device';
import { bestGroupSize, type Size } from './launch-size';
import { Launcher } from './launcher';
import { notTheObject } from './owner';
import { checkRecord } from './ownership';
import { PreparedLaunch } from './prepared-launch';
import type { Program } from './program';

function parametersOf({ name, signature }: SymbolRecord, params: unknown): readonly KernelParameter[] | null {
  if (params === undefined) return signature?.parameters ?? null;
  checkParameterTypes(params);
  // A copy, so that the types stay what was checked. JSON's strings are interned, which makes them quick to compare.
  const types = JSON.parse(JSON.stringify(params)) as ParameterType[];
  if (signature === null) {
    const { offsets } = layOut(types);
    return types.map((type, index) => ({ name: `arg${index}`, type, offset: offsets[index] }));
  }
  const disagreement = findDisagreement(types, signature.parameters);
  if (disagreement !== null) throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name}: ${disagreement}`);
  return signature.parameters.map((parameter, index) => ({ ...parameter, type: types[index] }));
}

function notAKernel(value: unknown): OffloadError {
  if (PreparedLaunch.launchOf(value) !== undefined) {
    return refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      'a prepared launch has its arguments and size already, and goes alone to queue.launch(); to change them, prepare another',
    );
  }
  return typeof (value as { compile?: unknown } | null)?.compile === 'function'
    ? notA('symbol', value, 'the kernel', 'the Kernel that its compile(device) resolves to')
    : notTheObject('symbol', value, 'the kernel', 'a Kernel, from program.kernel(name), or what its prepare() gives');
}

function unknownParameters(name: string): OffloadError {
  return refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `${name}: the image does not tell the parameters; list them in program.kernel(name, params)`,
  );
}

/** A kernel of a program, on that program's device. It lives as long as the program. */
export class Kernel<Params extends readonly ParameterType[] = readonly ParameterType[]> {
  /** The program that it is part of. */
  readonly program: Program;
  /** Its name in the source. */
  readonly name: string;
  /** Its `ol_symbol_handle_t`. */
  readonly handle: bigint;
  /** Its parameters, or null if neither the image nor a `params` list tells them. */
  readonly parameters: readonly KernelParameter[] | null;
  /** Never present: it carries the static types of the arguments. */
  declare readonly parameterTypes?: Params;
  readonly #record: SymbolRecord;
  readonly #launcher: Launcher | null;
  /** True if the parameters' types come from a `params` list. */
  readonly #declared: boolean;

  /** @internal */
  constructor(program: Program, record: SymbolRecord, params: unknown) {
    checkRecord(record?.program, 'Kernel');
    this.program = program;
    this.name = record.name;
    this.handle = record.handle;
    this.parameters = parametersOf(record, params);
    this.#record = record;
    this.#declared = params !== undefined;
    this.#launcher = this.parameters && new Launcher(record, this.parameters, this.#declared);
    Object.freeze(this);
  }

  /** @internal What launches a real kernel whose parameters are known, or a refusal. */
  static launcherOf(kernel: unknown): Launcher {
    if (typeof kernel !== 'object' || kernel === null || !(#launcher in kernel)) throw notAKernel(kernel);
    if (kernel.#launcher === null) throw unknownParameters(kernel.name);
    return kernel.#launcher;
  }

  /** The device that it runs on. */
  get device(): Device {
    if (!(#record in this)) throw notAKernel(this);
    return this.program.device;
  }

  /** The group size that suits a large launch, with this much dynamic shared memory for each group. */
  optimalGroupSize(sharedBytes = 0): number {
    if (!(#record in this)) throw notAKernel(this);
    if (this.program.disposed) throw invalid('symbol', `the program of ${this.name} has been disposed`);
    return bestGroupSize(this.#record, checkSize(sharedBytes, 'sharedBytes'));
  }

  /**
   * Checks and packs a launch once, so that `queue.launch(prepared)` can repeat it at little more than the driver's own
   * cost. `args` and `size` are read at once, and may be changed afterwards.
   *
   * @example
   * const step = kernel.prepare([n, 2, x, y], { threads: n });
   * for (let round = 0; round < 1000; round++) queue.launch(step);
   */
  prepare<Own extends readonly ParameterType[]>(this: Kernel<Own>, args: Arguments<Own>, size: Size): PreparedLaunch {
    const { kernel } = Kernel.launcherOf(this);
    const kept: unknown[] = [this];
    const launcher = new Launcher(kernel, this.parameters ?? [], this.#declared, kept);
    launcher.check(args, size);
    launcher.packed.dropRepeatedAllocations();
    return new PreparedLaunch(launcher.packed, kept);
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    if (!(#record in this)) return 'an object with the prototype of Kernel';
    return `Kernel ${this.name} of ${this.#record.program.device.name}`;
  }
}
