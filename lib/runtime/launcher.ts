// Checks a kernel's arguments and stores them in its block. This runs for every launch, and allocates nothing.
import type { Allocation } from '../memory/allocations';
import { ArgumentBlock } from '../liboffload/argument-block';
import { invalid } from '../liboffload/handles';
import { canReach, enqueueLaunch } from '../liboffload/launch';
import { checkKernelOf, checkShape } from '../liboffload/launch-shape';
import type { SymbolRecord } from '../liboffload/programs';
import type { QueueRecord } from '../liboffload/queues';
import { type ErrorCode, type OffloadError, refuse, show } from '../core/errors';
import { alignmentOf, alignUp, type ParameterType, type PointerType, sizeOf, typeName } from '../core/parameters';
import { describeRange, storeScalar } from '../core/scalar-values';
import { isTypedArray, sameElements, type Scalar } from '../core/scalars';
import { DeviceArray } from './device-array';
import { checkSizeForm, LaunchShape, sharedBytesIn, type Size } from './launch-size';

/** A parameter as the caller sees it. */
export interface KernelParameter {
  readonly name: string;
  readonly type: ParameterType;
  /** In bytes from the start of the argument block. */
  readonly offset: number;
}

/** A value's place in the block. All slots have one shape, whatever their kind, which keeps the walk fast. */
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
  readonly elementBytes: number;
  readonly elementAlignment: number;
  readonly counted: boolean;
  readonly members: readonly Slot[];
}

function membersOf(type: ParameterType, path: string, offset: number): Slot[] {
  if (typeof type === 'string') return [];
  if (type.kind === 'struct') {
    return type.fields.map((field) => slotFor(field.type, `${path}.${field.name}`, field.name, offset + field.offset));
  }
  if (type.kind !== 'array') return [];
  return Array.from({ length: type.length }, (_, index) =>
    slotFor(type.element, `${path}[${index}]`, '', offset + index * sizeOf(type.element)),
  );
}

function slotFor(type: ParameterType, path: string, key: string, offset: number): Slot {
  const indirect = typeof type !== 'string' && (type.kind === 'pointer' || type.kind === 'local');
  const element = indirect ? type.element : type;
  return {
    kind: typeof type === 'string' ? 'scalar' : type.kind,
    type,
    path,
    key,
    offset,
    scalar: typeof element === 'string' ? element : null,
    elementBytes: Math.max(sizeOf(element), 1),
    elementAlignment: alignmentOf(element),
    counted: indirect && type.counted === true,
    members: membersOf(type, path, offset),
  };
}

export function describePointer({ scalar, type, elementBytes }: Slot, arrays: string): string {
  const holding = scalar ?? `whole ${typeName((type as PointerType).element)} (${elementBytes} bytes each)`;
  return `${arrays} of ${holding}, or null`;
}

/** Whether an array's elements may stand behind a pointer. */
export function fitsPointer({ scalar, elementBytes }: Slot, type: Scalar, byteLength: number): boolean {
  return scalar === null ? byteLength % elementBytes === 0 : sameElements(scalar, type);
}

export class Launcher {
  readonly slots: readonly Slot[];
  private readonly block: ArgumentBlock;
  private readonly values: DataView;
  private readonly shape: LaunchShape;
  private readonly used: Allocation[] = [];
  private usedCount = 0;
  private sharedBytes = 0;

  constructor(
    readonly kernel: SymbolRecord,
    parameters: readonly KernelParameter[],
  ) {
    this.slots = parameters.map(({ type, name, offset }) => slotFor(type, name, name, offset));
    this.block = new ArgumentBlock(parameters.map(({ offset, type }) => ({ offset, size: sizeOf(type) })));
    this.values = this.block.values;
    this.shape = new LaunchShape(kernel);
  }

  launch(queue: QueueRecord, args: unknown, size: Size): void {
    checkKernelOf(queue.device, this.kernel);
    if (!this.prepare(args, size)) return;
    if (queue.released) throw invalid('queue', 'the queue has been disposed');
    enqueueLaunch(queue, this.kernel, this.block, this.shape, this.used, this.usedCount, null);
  }

  /** Refuses whatever `launch` would. */
  check(args: unknown, size: Size): void {
    if (this.prepare(args, size)) checkShape(this.kernel, this.shape);
  }

  checkCount(args: unknown): asserts args is readonly unknown[] {
    if (Array.isArray(args) && args.length === this.slots.length) return;
    const takes = `${this.slots.length} (${this.slots.map(({ path, type }) => `${path}: ${typeName(type)}`).join(', ')})`;
    const got = Array.isArray(args) ? args.length : `${show(args)}, which is no array`;
    throw refuse(
      'OL_ERRC_INVALID_ARGUMENT',
      `${this.kernel.name}: the number of arguments is ${takes}, and it got ${got}`,
    );
  }

  mismatch(slot: Slot, takes: string, value: unknown, code: ErrorCode = 'OL_ERRC_INVALID_ARGUMENT'): OffloadError {
    const parameter = `parameter ${slot.path} (${typeName(slot.type)})`;
    return refuse(code, `${this.kernel.name}: ${parameter} takes ${takes}, and got ${show(value)}`);
  }

  private prepare(args: unknown, size: Size): boolean {
    checkSizeForm(size);
    this.checkCount(args);
    this.usedCount = 0;
    this.sharedBytes = sharedBytesIn(size);
    const { slots } = this;
    for (let index = 0; index < slots.length; index++) this.store(slots[index], args[index]);
    const hasThreads = this.shape.set(size, this.sharedBytes);
    // Last, because a getter among the arguments may have disposed anything.
    if (this.kernel.program.released) throw invalid('symbol', `the program of ${this.kernel.name} has been disposed`);
    for (let index = 0; index < this.usedCount; index++) {
      if (this.used[index].released)
        throw refuse('OL_ERRC_INVALID_ARGUMENT', `${this.kernel.name}: an argument has been disposed`);
    }
    return hasThreads;
  }

  private store(slot: Slot, value: unknown): void {
    if (slot.kind === 'pointer') return this.storePointer(slot, value);
    if (slot.kind !== 'scalar') return this.storeOther(slot, value);
    const type = slot.scalar as Scalar;
    if (!storeScalar(this.values, slot.offset, type, value)) throw this.mismatch(slot, describeRange(type), value);
  }

  private storePointer(slot: Slot, value: unknown): void {
    if (value === null) {
      this.block.valueBytes.fill(0, slot.offset, slot.offset + (slot.counted ? 16 : 8));
      return;
    }
    if (!(value instanceof DeviceArray) || !fitsPointer(slot, value.type as Scalar, value.byteLength)) {
      const hint = isTypedArray(value) ? ' (device.from() makes one, and offload() moves typed arrays itself)' : '';
      throw this.mismatch(slot, describePointer(slot, 'a DeviceArray') + hint, value);
    }
    if ((value.addressWords[0] & (slot.elementAlignment - 1)) !== 0) {
      throw this.mismatch(slot, `an array that starts at a multiple of ${slot.elementAlignment} bytes`, value);
    }
    this.storeAddress(slot, value as DeviceArray);
    if (slot.counted) storeScalar(this.values, slot.offset + 8, 'i64', value.byteLength / slot.elementBytes);
  }

  private storeAddress(slot: Slot, array: DeviceArray): void {
    const { allocation, addressWords } = array;
    const { device } = this.kernel.program;
    if (allocation.released) throw this.mismatch(slot, 'an array that has not been disposed', array);
    if (!canReach(device, allocation)) {
      throw this.mismatch(slot, `an array that ${device.name} can reach`, array, 'OL_ERRC_INVALID_DEVICE');
    }
    this.values.setInt32(slot.offset, addressWords[0], true);
    this.values.setInt32(slot.offset + 4, addressWords[1], true);
    this.used[this.usedCount++] = allocation;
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

  hasMembers({ kind, members }: Slot, value: unknown): value is Record<string | number, unknown> {
    if (typeof value !== 'object' || value === null || value instanceof DeviceArray) return false;
    const isList = Array.isArray(value) || ArrayBuffer.isView(value);
    return kind === 'struct' ? !isList : isList && (value as ArrayLike<unknown>).length === members.length;
  }

  private storeLocal(slot: Slot, length: unknown): void {
    if (typeof length !== 'number' || length >>> 0 !== length) {
      throw this.mismatch(slot, 'a length in elements, from 0', length);
    }
    const offset = alignUp(this.sharedBytes, slot.elementAlignment);
    this.values.setUint32(slot.offset, offset, true);
    if (slot.counted) this.values.setUint32(slot.offset + 4, length, true);
    this.sharedBytes = offset + length * slot.elementBytes;
  }

  private storeOpaque(slot: Slot, value: unknown): void {
    const size = slot.elementBytes;
    if (value instanceof DeviceArray && size === 8) return this.storeAddress(slot, value as DeviceArray);
    if (!ArrayBuffer.isView(value) || value.buffer.byteLength === 0 || value.byteLength !== size) {
      const takes = `a typed array of exactly ${size} bytes${size === 8 ? ' or a DeviceArray' : ''}`;
      throw this.mismatch(
        slot,
        `${takes}, since its type is not known (program.kernel(name, params) can say it)`,
        value,
      );
    }
    this.block.valueBytes.set(new Uint8Array(value.buffer, value.byteOffset, size), slot.offset);
  }
}
