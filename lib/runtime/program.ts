import { canCopyElements, checkElementType, type ElementType } from '../core/elements';
import { refuse } from '../core/errors';
import { type ParameterType, typeName, type ValueType } from '../core/parameters';
import { type Explanation, FailedChecks } from '../liboffload/failed-checks';
import { invalid } from '../liboffload/handle-kinds';
import type { ProgramRecord } from '../liboffload/programs';
import type { Allocation } from '../memory/allocations';
import type { Device } from './device';
import { DeviceArray, lengthAs } from './device-array';
import { Kernel } from './kernel';
import type { SizeRules } from './launch-size';
import { Owner } from './owner';

/** True if a variable that was declared with one type may be seen as an array of another. */
function canView(declared: ValueType, type: ElementType): boolean {
  if (typeof declared !== 'string' && declared.kind === 'array') return canView(declared.element, type);
  if (typeof declared === 'string') return canCopyElements(declared, type);
  // A struct may be seen as any scalar, as bytes of an unknown type may.
  return typeof type === 'string' || declared.kind !== 'struct' || canCopyElements(declared, type);
}

/** An image that is loaded on a device. Its kernels and globals keep it from being collected. */
export class Program extends Owner {
  /** The device that it is loaded on. */
  readonly device: Device;
  readonly #record: ProgramRecord;
  readonly #untypedKernels = new Map<string, Kernel>();

  /** @internal */
  constructor(device: Device, record: ProgramRecord) {
    super(record);
    this.device = device;
    this.#record = record;
  }

  /** Its `ol_program_handle_t`. */
  get handle(): bigint {
    return this.#record.handle;
  }

  /** The source names of its kernels. It is empty for an image that cannot be read, such as a fatbin. */
  get kernelNames(): string[] {
    return this.#record.info.kernels?.map((kernel) => kernel.name) ?? [];
  }

  /** A kernel by its name. `params` gives its arguments static types and directions, and must agree with the image. */
  kernel<const Params extends readonly ParameterType[] = readonly ParameterType[]>(
    name: string,
    params?: Params,
  ): Kernel<Params> {
    const record = this.#live;
    const known = params === undefined ? this.#untypedKernels.get(name) : undefined;
    const kernel = known ?? new Kernel(this, record.symbol(name, true), params);
    if (params === undefined) this.#untypedKernels.set(name, kernel);
    return kernel as Kernel<Params>;
  }

  /** A global variable as an array. Every launch of the program counts as writing it. */
  global<T extends ElementType>(name: string, type: T): DeviceArray<T> {
    checkElementType(type);
    const symbol = this.#live.symbol(name, false);
    const allocation = symbol.allocation as Allocation;
    const declared = symbol.declaration?.type;
    if (declared !== undefined && !canView(declared, type)) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `the variable ${name} is ${typeName(declared)}, and ${typeName(type)} was asked for`,
      );
    }
    const length = lengthAs(type, allocation.byteLength, `the variable ${name}`);
    return new DeviceArray(type, length, allocation, allocation.base, this);
  }

  /** @internal The one kernel of a program that the package keeps for reuse, which is then no leak of the user's. */
  keptKernel<Params extends readonly ParameterType[]>(
    name: string,
    params: Params,
    { label, explain, ...rules }: SizeRules & { label: string; explain: Explanation },
  ): Kernel<Params> {
    const record = this.#live;
    record.internal = true;
    record.failedChecks = new FailedChecks(record.failedChecks?.reports ?? null, explain);
    return new Kernel(this, { ...record.symbol(name, true), name: label }, params, rules);
  }

  get #live(): ProgramRecord {
    if (this.#record.released) throw invalid('program', 'the program has been disposed');
    return this.#record;
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Program { ${this.kernelNames.join(', ')} } of ${this.#record.device.name}${this.disposed ? ', disposed' : ''}`;
  }
}
