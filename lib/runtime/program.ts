import { canCopyElements, checkElementType, type ElementType } from '../core/elements';
import { refuse } from '../core/errors';
import { isHalf } from '../core/halves';
import { type ParameterType, sizeOf, typeName, type ValueType } from '../core/parameters';
import { invalid } from '../liboffload/handle-kinds';
import type { ProgramRecord } from '../liboffload/programs';
import type { Allocation } from '../memory/allocations';
import type { Device } from './device';
import { DeviceArray } from './device-array';
import { Kernel } from './kernel';
import { notTheObject, Owner } from './owner';

/** True if a variable that was declared with one type may be seen as an array of another. */
function canView(declared: ValueType, type: ElementType): boolean {
  if (typeof declared !== 'string' && declared.kind === 'array') return canView(declared.element, type);
  // A half and a struct may be seen as any scalar, as bytes of an unknown type may.
  if (isHalf(declared) && !isHalf(type)) return true;
  if (typeof declared === 'string') return canCopyElements(declared, type);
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

  /** @internal The record of a real program, or a refusal. Unless it `mayBeDisposed`, it must be live. */
  static recordOf(program: object, mayBeDisposed = false): ProgramRecord {
    if (!(#record in program)) throw notTheObject('program', program, 'the program', 'a Program, from compile()');
    if (program.#record.released && !mayBeDisposed) throw invalid('program', 'the program has been disposed');
    return program.#record;
  }

  /** Its `ol_program_handle_t`. */
  get handle(): bigint {
    return Program.recordOf(this, true).handle;
  }

  /** The source names of its kernels. It is empty for an image that cannot be read, such as a fatbin. */
  get kernelNames(): string[] {
    return Program.recordOf(this, true).info.kernels?.map((kernel) => kernel.name) ?? [];
  }

  /** A kernel by its name. `params` gives its arguments static types and directions, and must agree with the image. */
  kernel<const Params extends readonly ParameterType[] = readonly ParameterType[]>(
    name: string,
    params?: Params,
  ): Kernel<Params> {
    const record = Program.recordOf(this);
    const known = params === undefined ? this.#untypedKernels.get(name) : undefined;
    const kernel = known ?? new Kernel(this, record.symbol(name, true), params);
    if (params === undefined) this.#untypedKernels.set(name, kernel);
    return kernel as Kernel<Params>;
  }

  /** A global variable as an array. Its `read` and `write` wait for the program's launches. */
  global<T extends ElementType>(name: string, type: T): DeviceArray<T> {
    checkElementType(type);
    const symbol = Program.recordOf(this).symbol(name, false);
    const allocation = symbol.allocation as Allocation;
    const declared = symbol.declaration?.type;
    if (declared !== undefined && !canView(declared, type)) {
      throw refuse(
        'OL_ERRC_INVALID_ARGUMENT',
        `the variable ${name} is ${typeName(declared)}, and ${typeName(type)} was asked for`,
      );
    }
    const length = allocation.byteLength / sizeOf(type);
    if (!Number.isInteger(length)) {
      throw refuse(
        'OL_ERRC_INVALID_SIZE',
        `the variable ${name} has ${allocation.byteLength} bytes, no whole number of ${typeName(type)}`,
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
    if (!(#record in this)) return 'an object with the prototype of Program';
    return `Program { ${this.kernelNames.join(', ')} } of ${this.#record.device.name}${this.disposed ? ', disposed' : ''}`;
  }
}
