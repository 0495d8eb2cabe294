import type { Allocation } from '../memory/allocations';
import { invalid } from '../liboffload/handles';
import type { ProgramRecord } from '../liboffload/programs';
import { refuse } from '../core/errors';
import { type ParameterType, typeName, type ValueType } from '../core/parameters';
import { checkScalar, sameElements, type Scalar, SCALARS } from '../core/scalars';
import type { Device } from './device';
import { DeviceArray } from './device-array';
import { Kernel } from './kernel';
import { Owner } from './owner';

function innermost(type: ValueType): ValueType {
  return typeof type !== 'string' && type.kind === 'array' ? innermost(type.element) : type;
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
    const record = this.#live();
    const known = params === undefined ? this.#untypedKernels.get(name) : undefined;
    const kernel = known ?? new Kernel(this, record.symbol(name, true), params);
    if (params === undefined) this.#untypedKernels.set(name, kernel);
    return kernel as Kernel<Params>;
  }

  /** A global variable as an array. Its `read` and `write` wait for the program's launches. */
  global<T extends Scalar>(name: string, type: T): DeviceArray<T> {
    checkScalar(type);
    const symbol = this.#live().symbol(name, false);
    const allocation = symbol.allocation as Allocation;
    const declared = symbol.declaration?.type;
    const element = declared && innermost(declared);
    if (declared !== undefined && typeof element === 'string' && !sameElements(element, type)) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `the variable ${name} is ${typeName(declared)}, and ${type} was asked for`,
      );
    }
    const length = allocation.byteLength / SCALARS[type].size;
    if (!Number.isInteger(length)) {
      throw refuse(
        'OL_ERRC_INVALID_SIZE',
        `the variable ${name} has ${allocation.byteLength} bytes, no whole number of ${type}`,
      );
    }
    return new DeviceArray(type, length, allocation, allocation.base, this);
  }

  /** @internal The package keeps this program for reuse, so it is no leak of the user's. */
  markInternal(): this {
    this.#record.internal = true;
    return this;
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `Program { ${this.kernelNames.join(', ')} } of ${this.#record.device.name}${this.disposed ? ', disposed' : ''}`;
  }

  #live(): ProgramRecord {
    if (this.disposed) throw invalid('program', 'the program has been disposed');
    return this.#record;
  }
}
