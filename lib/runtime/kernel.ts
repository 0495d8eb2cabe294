import { findDisagreement } from '../core/agreement';
import { type OffloadError, refuse } from '../core/errors';
import { checkSize } from '../core/numbers';
import { checkParameterTypes, FLAGGED_LENGTH, layOut, type ParameterType } from '../core/parameters';
import { invalid, notA } from '../liboffload/handle-kinds';
import { sharedBytesToRequest } from '../liboffload/launch-shape';
import type { SymbolRecord } from '../liboffload/programs';
import type { Arguments } from './argument-types';
import type { KernelParameter } from './arguments';
import type { Device } from './device';
import type { Size, SizeRules } from './launch-size';
import { LoadedLauncher, usualGroupSize } from './launcher';
import { notTheObject } from './owner';
import { checkRecord } from './ownership';
import { PreparedLaunch } from './prepared-launch';
import type { Program } from './program';

function parametersOf({ name, signature }: SymbolRecord, params: unknown): readonly KernelParameter[] | null {
  if (params === undefined) return signature?.parameters ?? null;
  checkParameterTypes(params);
  // A copy, so that the types stay what was checked. JSON's strings are interned, which makes them quick to compare.
  // An image that was stored before kernels could clamp would take the flag for a part of the length.
  const isKnown = (key: string, value: unknown): boolean =>
    key !== 'clamps' || value !== true || JSON.stringify(signature).includes(`"${FLAGGED_LENGTH}"`);
  const types = JSON.parse(JSON.stringify(params), (key, value: unknown) =>
    isKnown(key, value) ? value : undefined,
  ) as ParameterType[];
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
  readonly #launcher: LoadedLauncher | null;
  readonly #rules: SizeRules;

  /** @internal */
  constructor(program: Program, record: SymbolRecord, params: unknown, rules?: SizeRules) {
    checkRecord(record?.program, 'Kernel');
    this.program = program;
    this.name = record.signature?.name ?? record.name;
    this.handle = record.handle;
    this.parameters = parametersOf(record, params);
    this.#record = record;
    this.#rules = rules ??= { readsPosition: record.signature?.readsPosition };
    const [{ name }, { parameters }] = [record, this];
    const declared = params !== undefined;
    this.#launcher = parameters && new LoadedLauncher(record, { name, parameters, declared, rules });
    Object.freeze(this);
  }

  /** @internal What launches a real kernel whose parameters are known, or a refusal. */
  static launcherOf(kernel: unknown): LoadedLauncher {
    if (typeof kernel !== 'object' || kernel === null || !(#launcher in kernel)) throw notAKernel(kernel);
    if (kernel.#launcher === null) throw unknownParameters(kernel.name);
    return kernel.#launcher;
  }

  /** The device that it runs on. */
  get device(): Device {
    return this.program.device;
  }

  /** The threads in each group of a large launch that names no group size. It refuses too much dynamic shared memory. */
  optimalGroupSize(sharedBytes = 0): number {
    if (this.program.disposed) throw invalid('symbol', `the program of ${this.name} has been disposed`);
    sharedBytesToRequest(this.#record, checkSize(sharedBytes, 'sharedBytes'));
    return [this.#rules.groupSize ?? usualGroupSize(this.#record)]
      .flat()
      .reduce<number>((all, count = 1) => all * count, 1);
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
    const { kernel, description } = Kernel.launcherOf(this);
    const launcher = new LoadedLauncher(kernel, description);
    const kept = (launcher.kept = [this]);
    launcher.check(args, size);
    return new PreparedLaunch(launcher.packed, kept);
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Kernel ${this.name} of ${this.#record.program.device.name}`;
  }
}
