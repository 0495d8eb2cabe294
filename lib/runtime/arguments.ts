// Checks JavaScript values against a function's parameters, and stores them in C's layout. This runs for every launch.
import { canCopyElements, type ElementType, sameLayout } from '../core/elements';
import { type ErrorCode, type OffloadError, refuse, show } from '../core/errors';
import { isHalf } from '../core/halves';
import { alignmentOf, type ParameterType, type PointerType, sizeOf, typeName } from '../core/parameters';
import { describeRange, storeScalar } from '../core/scalar-values';
import type { Scalar } from '../core/scalars';
import { DeviceArray } from './device-array';

/** A parameter of a kernel. */
export interface KernelParameter {
  /** Its name in the source, or `arg0`, `arg1` and so on. */
  readonly name: string;
  readonly type: ParameterType;
  /** In bytes from the start of the argument block. */
  readonly offset: number;
}

/** Where a parameter, or a member of one, is stored. All slots have the same fields, which keeps the walk fast. */
export interface Slot {
  readonly kind: 'scalar' | 'pointer' | 'local' | 'struct' | 'array' | 'opaque';
  readonly type: ParameterType;
  /** How a message names it: `points.origin[2]`. */
  readonly path: string;
  /** Its name in its struct. */
  readonly key: string;
  readonly offset: number;
  /** A scalar's type, or that of the elements behind a pointer; null if they are no scalars. */
  readonly scalar: Scalar | null;
  /** True for a half by value, whose type the caller did not declare. It takes raw bytes too, as an opaque type does. */
  readonly takesBytes: boolean;
  readonly elementBytes: number;
  readonly elementAlignment: number;
  /** True if a length is stored after the pointer or offset. */
  readonly counted: boolean;
  readonly members: readonly Slot[];
  /** True for a pointer through which the function only reads. */
  readonly isInput: boolean;
}

function slotFor(type: ParameterType, path: string, key: string, offset: number, declared: boolean): Slot {
  const indirect = typeof type !== 'string' && (type.kind === 'pointer' || type.kind === 'local');
  const element = indirect ? type.element : type;
  return {
    kind: typeof type === 'string' ? 'scalar' : type.kind,
    type,
    path,
    key,
    offset,
    scalar: typeof element === 'string' ? element : null,
    takesBytes: !declared && isHalf(type),
    elementBytes: Math.max(sizeOf(element), 1),
    elementAlignment: alignmentOf(element),
    counted: indirect && type.counted === true,
    members: membersOf(type, path, offset, declared),
    isInput: indirect && type.kind === 'pointer' && type.direction === 'input',
  };
}

function membersOf(type: ParameterType, path: string, offset: number, declared: boolean): Slot[] {
  if (typeof type === 'string') return [];
  if (type.kind === 'struct') {
    return type.fields.map(({ name, ...field }) =>
      slotFor(field.type, `${path}.${name}`, name, offset + field.offset, declared),
    );
  }
  if (type.kind !== 'array') return [];
  return Array.from({ length: type.length }, (_, index) =>
    slotFor(type.element, `${path}[${index}]`, '', offset + index * sizeOf(type.element), declared),
  );
}

/** What a pointer takes, for a message. `arrays` names the kinds of array, such as "a DeviceArray". */
export function describePointer({ scalar, type, elementBytes }: Slot, arrays: string): string {
  const holding = scalar ?? `whole ${typeName((type as PointerType).element)} (${elementBytes} bytes each)`;
  return `${arrays} of ${holding}, or null`;
}

/** True if an array of `type` may stand behind a pointer. */
export function fitsPointer(slot: Slot, type: ElementType, byteLength: number): boolean {
  const { scalar, elementBytes } = slot;
  if (scalar !== null) return canCopyElements(scalar, type);
  const { element } = slot.type as PointerType;
  const bothAreStructs = typeof type !== 'string' && typeof element !== 'string' && element.kind === 'struct';
  return bothAreStructs ? sameLayout(element, type) : byteLength % elementBytes === 0;
}

/** Stores one function's arguments in a buffer that nothing else changes. A subclass says what a pointer takes. */
export abstract class ArgumentWriter {
  readonly slots: readonly Slot[];

  /** `declared` says that the types are the caller's own list, and were not read from an image or a source. */
  constructor(
    readonly name: string,
    parameters: readonly KernelParameter[],
    protected readonly values: DataView,
    declared = false,
  ) {
    this.slots = parameters.map((each) => slotFor(each.type, each.name, each.name, each.offset, declared));
  }

  /** Checks and stores all of the arguments. */
  write(args: unknown): void {
    this.checkCount(args);
    const { slots } = this;
    for (let index = 0; index < slots.length; index++) this.store(slots[index], args[index]);
  }

  /** Refuses anything but an array with one value for each parameter. */
  checkCount(args: unknown): asserts args is readonly unknown[] {
    if (!Array.isArray(args) || args.length !== this.slots.length) throw this.wrongCount(args);
  }

  /** The refusal of a value, which says what the parameter takes. */
  mismatch(slot: Slot, takes: string, value: unknown, code: ErrorCode = 'OL_ERRC_INVALID_ARGUMENT'): OffloadError {
    return refuse(
      code,
      `${this.name}: parameter ${slot.path} (${typeName(slot.type)}) takes ${takes}, and got ${show(value)}`,
    );
  }

  /** True if the value is an object for a struct's slot, or a list of the right length for an array's. */
  hasMembers({ kind, members }: Slot, value: unknown): value is Record<string | number, unknown> {
    if (typeof value !== 'object' || value === null || value instanceof DeviceArray) return false;
    const isList = Array.isArray(value) || ArrayBuffer.isView(value);
    return kind === 'struct' ? !isList : isList && (value as ArrayLike<unknown>).length === members.length;
  }

  /** Checks and stores the value of a pointer. */
  protected abstract storePointer(slot: Slot, value: unknown): void;

  /** Checks and stores a value whose type is not known. */
  protected storeOpaque(slot: Slot, value: unknown): void {
    if (this.storeBytes(slot, value)) return;
    const size = slot.elementBytes;
    const takes = `a typed array of exactly ${size} bytes${size === 8 ? ' or a DeviceArray' : ''}`;
    throw this.mismatch(slot, `${takes}, since its type is not known (program.kernel(name, params) can say it)`, value);
  }

  /** Checks and stores a length of shared memory, which only a kernel has. */
  protected storeLocal(slot: Slot, value: unknown): void {
    throw this.mismatch(slot, 'nothing outside a kernel', value);
  }

  private store(slot: Slot, value: unknown): void {
    if (slot.kind === 'pointer') return this.storePointer(slot, value);
    if (slot.kind === 'scalar') this.storeScalar(slot, value);
    else this.storeOther(slot, value);
  }

  private storeScalar(slot: Slot, value: unknown): void {
    const type = slot.scalar as Scalar;
    const fits =
      storeScalar(this.values, slot.offset, type, value) || (slot.takesBytes && this.storeBytes(slot, value));
    if (!fits) throw this.mismatch(slot, describeRange(type), value);
  }

  private storeOther(slot: Slot, value: unknown): void {
    if (slot.kind === 'local') return this.storeLocal(slot, value);
    if (slot.kind === 'opaque') return this.storeOpaque(slot, value);
    const { members } = slot;
    if (!this.hasMembers(slot, value)) {
      const keys = members.map((member) => member.key).join(', ');
      throw this.mismatch(
        slot,
        slot.kind === 'array' ? `an array of ${members.length}` : `an object { ${keys} }`,
        value,
      );
    }
    for (let index = 0; index < members.length; index++) {
      this.store(members[index], value[slot.kind === 'array' ? index : members[index].key]);
    }
  }

  /** Returns false unless the value is a typed array of exactly the slot's size. */
  private storeBytes({ offset, elementBytes }: Slot, value: unknown): boolean {
    if (!ArrayBuffer.isView(value) || value.buffer.byteLength === 0 || value.byteLength !== elementBytes) return false;
    const { buffer, byteOffset } = this.values;
    new Uint8Array(buffer).set(new Uint8Array(value.buffer, value.byteOffset, elementBytes), byteOffset + offset);
    return true;
  }

  private wrongCount(args: unknown): OffloadError {
    const takes = `${this.slots.length} (${this.slots.map(({ path, type }) => `${path}: ${typeName(type)}`).join(', ')})`;
    const got = Array.isArray(args) ? args.length : `${show(args)}, which is no array`;
    return refuse('OL_ERRC_INVALID_ARGUMENT', `${this.name}: the number of arguments is ${takes}, and it got ${got}`);
  }
}
