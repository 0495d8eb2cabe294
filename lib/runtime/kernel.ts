import { invalid, notA } from '../liboffload/handles';
import { MOST_ARGUMENT_BYTES } from '../liboffload/launch';
import type { SymbolRecord } from '../liboffload/programs';
import { findDisagreement } from '../core/agreement';
import { refuse } from '../core/errors';
import { checkSize } from '../core/numbers';
import { checkParameterTypes, layOut, type ParameterType } from '../core/parameters';
import type { Device } from './device';
import { bestGroupSize } from './launch-size';
import { type KernelParameter, Launcher } from './launcher';
import { checkRecord } from './ownership';
import type { Program } from './program';

function parametersOf({ name, signature }: SymbolRecord, params: unknown): readonly KernelParameter[] | null {
  if (params === undefined) return signature?.parameters ?? null;
  checkParameterTypes(params);
  // A copy, so that the types stay what was checked. JSON's strings are interned, which makes them quick to compare.
  const types = JSON.parse(JSON.stringify(params)) as ParameterType[];
  if (signature === null) {
    const { offsets, end } = layOut(types);
    if (end > MOST_ARGUMENT_BYTES) {
      throw refuse(
        'OL_ERRC_INVALID_SIZE',
        `${name}: params take ${end} bytes, and the limit is ${MOST_ARGUMENT_BYTES}`,
      );
    }
    return types.map((type, index) => ({ name: `arg${index}`, type, offset: offsets[index] }));
  }
  const disagreement = findDisagreement(types, signature.parameters);
  if (disagreement !== null) throw refuse('OL_ERRC_INVALID_ARGUMENT', `${name}: ${disagreement}`);
  return signature.parameters.map((parameter, index) => ({ ...parameter, type: types[index] }));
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
  /** @internal */
  readonly launcher: Launcher | null;
  readonly #record: SymbolRecord;

  /** @internal */
  constructor(program: Program, record: SymbolRecord, params: unknown) {
    checkRecord(record?.program, 'Kernel');
    this.program = program;
    this.name = record.name;
    this.handle = record.handle;
    this.parameters = parametersOf(record, params);
    this.launcher = this.parameters && new Launcher(record, this.parameters);
    this.#record = record;
    Object.freeze(this);
  }

  /** The device that it runs on. */
  get device(): Device {
    return this.program.device;
  }

  /** The group size at which it occupies the device best, with this much dynamic shared memory for each group. */
  optimalGroupSize(sharedBytes = 0): number {
    if (this.program.disposed) throw invalid('symbol', `the program of ${this.name} has been disposed`);
    return bestGroupSize(this.#record, checkSize(sharedBytes, 'sharedBytes'));
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Kernel ${this.name} of ${this.#record.program.device.name}`;
  }
}

/** What launches a kernel, or a refusal of anything else. */
export function launcherOf(kernel: unknown): Launcher {
  if (!(kernel instanceof Kernel)) {
    const isDefinition = typeof (kernel as { compile?: unknown } | null)?.compile === 'function';
    const wanted = isDefinition
      ? 'the Kernel that its compile(device) resolves to'
      : 'a Kernel, from program.kernel(name)';
    throw notA('symbol', kernel, 'the kernel', wanted);
  }
  if (kernel.launcher !== null) return kernel.launcher;
  throw refuse(
    'OL_ERRC_INVALID_ARGUMENT',
    `${kernel.name}: the image does not tell the parameters; list them in program.kernel(name, params)`,
  );
}
