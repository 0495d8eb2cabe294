// One call of a library's function: its arguments in C's layout, its run in native/calls.c, and its outcome.
import { addressOf, type NativeLibrary, openLibrary } from '../../../../bindings/native';
import { fail, refuse } from '../../../core/errors';
import { loadValue } from '../../../core/packing';
import { isTypedArray } from '../../../core/scalars';
import { openmp } from '../../../libomptarget/devices';
import { sleepBriefly } from '../../../libomptarget/helpers';
import type { Running } from '../../../libomptarget/jobs';
import { mappedRangesIn, mappingTable } from '../../../libomptarget/mappings';
import { type Recorder, recorder, timeOf } from '../../../libomptarget/trace';
import type { Span } from '../../../memory/spans';
import { loosely, reading, writing } from '../../../memory/uses';
import { ArgumentWriter, describePointer, fitsPointer, type Slot } from '../../../runtime/arguments';
import { DeviceArray, heldTypeOf, spanOf } from '../../../runtime/device-array';
import type { Use } from '../../../schedule/operation';
import type { FunctionSignature } from './functions';
import { LeftMapped, type Section } from './left-mapped';

/** The kinds of call.h's `Array`, which has three words. */
const [TYPED_ARRAY, PINNED_OR_MANAGED, DEVICE_ARRAY, MAPPED_PART] = [0n, 1n, 2n, 3n];

/** The memory behind a pointer. */
interface Pointee extends Span {
  readonly isInput: boolean;
}

/** The arguments of one call. */
interface Encoded {
  /** The values, with room for the result. */
  readonly block: DataView;
  readonly spans: readonly Pointee[];
}

/** Whether only a device can address the memory. OpenMP's device number for the host has allocations too. */
function isDeviceMemory({ allocation }: Span): boolean {
  return allocation?.kind === 'device' && allocation.location !== openmp().locations[openmp().host];
}

/** The words of call.h's `Array` for an argument, and for each part of it that JavaScript has mapped. */
function describeArray(span: Span, deviceNumber: number): bigint[] {
  if (isDeviceMemory(span)) return [span.address, BigInt(span.byteLength), DEVICE_ARRAY];
  const parts = mappedRangesIn(span, deviceNumber).flatMap((part) => [
    part.address,
    BigInt(part.byteLength),
    MAPPED_PART,
  ]);
  return [span.address, BigInt(span.byteLength), span.allocation === null ? TYPED_ARRAY : PINNED_OR_MANAGED, ...parts];
}

/** Checks a function's arguments by the rules for kernels, except that a pointer takes a typed array too. */
export class FunctionArguments extends ArgumentWriter {
  #spans: Pointee[] = [];

  constructor(
    signature: FunctionSignature,
    private readonly deviceNumber: number,
  ) {
    super(signature.name, signature.parameters, new DataView(new ArrayBuffer(signature.blockBytes)));
  }

  encode(args: unknown): Encoded {
    const spans: Pointee[] = (this.#spans = []);
    try {
      this.write(args);
    } finally {
      this.#spans = [];
    }
    // A getter among the arguments may have disposed or transferred an earlier one.
    if (
      spans.some(
        ({ allocation, array, byteLength }) =>
          allocation?.released || (array ?? { byteLength }).byteLength < byteLength,
      )
    ) {
      throw refuse('OL_ERRC_INVALID_ARGUMENT', `${this.name}: an argument has been disposed or detached`);
    }
    return { block: new DataView(this.values.buffer.slice(0)), spans };
  }

  protected storePointer(slot: Slot, value: unknown): void {
    if (value === null) return this.values.setBigUint64(slot.offset, 0n, true);
    const isArray = isTypedArray(value) || value instanceof DeviceArray;
    const span = isArray ? spanOf(value, `${this.name}: the argument for ${slot.path}`) : null;
    if (span === null || !fitsPointer(slot, heldTypeOf(value as DeviceArray), span.byteLength)) {
      throw this.mismatch(slot, describePointer(slot, 'a typed array or a DeviceArray'), value);
    }
    if (span.address % BigInt(slot.elementAlignment) !== 0n) {
      throw this.mismatch(slot, `an array that starts at a multiple of ${slot.elementAlignment} bytes`, value);
    }
    if (isDeviceMemory(span) && span.allocation?.location !== openmp().locations[this.deviceNumber]) {
      const takes = `an array of the library's device, which is OpenMP's device ${this.deviceNumber}`;
      throw this.mismatch(slot, takes, value, 'OL_ERRC_INVALID_DEVICE');
    }
    this.values.setBigUint64(slot.offset, span.address, true);
    this.#spans.push({ ...span, isInput: slot.isInput });
  }
}

/** A library's loaded file, with the functions of calls.c that are linked into it. */
export class SharedObject {
  readonly library: NativeLibrary;
  readonly newCall: (
    thunk: bigint,
    block: bigint,
    deviceNumber: number,
    isTraced: boolean,
    arrays: BigUint64Array,
    arrayCount: number,
  ) => bigint | null;
  readonly run: (call: bigint) => boolean;
  readonly start: (call: bigint) => boolean;
  readonly isOver: (call: bigint) => boolean;
  readonly failureOf: (call: bigint) => string | null;
  readonly traceOf: (call: bigint) => string;
  readonly freeCall: (call: bigint) => void;
  readonly leftMapped = new LeftMapped();
  readonly #takeSection: (call: bigint, section: BigUint64Array) => boolean;

  constructor(
    path: string,
    readonly deviceNumber: number,
  ) {
    this.library = openLibrary(path);
    this.newCall = this.library.bind('void *llvm_offload_new_call(void *, void *, int, bool, void *, size_t)');
    this.run = this.library.bind('bool llvm_offload_run(void *)');
    this.start = this.library.bind('bool llvm_offload_start(void *)');
    this.isOver = this.library.bind('bool llvm_offload_is_over(void *)');
    this.failureOf = this.library.bind('const char *llvm_offload_failure(void *)');
    this.traceOf = this.library.bind('const char *llvm_offload_trace(void *)');
    this.freeCall = this.library.bind('void llvm_offload_free_call(void *)');
    this.#takeSection = this.library.bind('bool llvm_offload_take_section(void *, void *)');
  }

  /** The sections that a finished call has mapped, and may have left so. */
  takeSections(call: bigint): Section[] {
    const [sections, words] = [[] as Section[], new BigUint64Array(2)];
    while (this.#takeSection(call, words)) sections.push({ address: words[0], device: Number(words[1]) });
    return sections;
  }
}

/** A call whose arguments have been checked. Either `run` or `start` makes it, once. */
export class Call<Result> {
  readonly name: string;
  readonly spans: readonly Pointee[];
  readonly #block: DataView;
  readonly #record = recorder();

  constructor(
    private readonly object: SharedObject,
    private readonly signature: FunctionSignature,
    private readonly thunk: bigint,
    { block, spans }: Encoded,
  ) {
    this.name = signature.name;
    this.spans = spans;
    this.#block = block;
  }

  /** Its part in the order of work. A region may use the device's copy of a host array too, in any way. */
  uses(isAsync: boolean): Use[] {
    const table = mappingTable(this.object.deviceNumber);
    return this.spans.flatMap((pointee) => {
      const span = isAsync ? loosely(pointee) : pointee;
      const own = pointee.isInput ? reading(span) : writing(span);
      const mayBeMapped = table !== undefined && span.byteLength > 0 && !isDeviceMemory(span);
      return mayBeMapped ? [own, table.useOfCopy(span, true)] : [own];
    });
  }

  /** Makes the call on this thread. */
  run(): Result {
    return this.#begin(this.object.run).finish();
  }

  /** Makes the call on another thread. */
  start(): Running<Result> {
    const { call, finish } = this.#begin(this.object.start);
    return { isOver: () => this.object.isOver(call), block: sleepBriefly, finish };
  }

  /** Makes call.h's `Call` and gives it to `launch`. Once it is over, `finish` frees it and gives the outcome. */
  #begin(launch: (call: bigint) => boolean): { call: bigint; finish: () => Result } {
    const { deviceNumber, leftMapped, newCall, failureOf, traceOf, freeCall } = this.object;
    const arrays = BigUint64Array.from(this.spans.flatMap((span) => describeArray(span, deviceNumber)));
    const starts = leftMapped.absentStarts(this.spans, deviceNumber);
    const call = newCall(this.thunk, addressOf(this.#block), deviceNumber, !!this.#record, arrays, arrays.length / 3);
    if (call === null || !launch(call)) {
      if (call !== null) freeCall(call);
      throw fail('OL_ERRC_OUT_OF_RESOURCES', `${this.name}: the system gave no memory or no thread to run it with`);
    }
    const finish = (): Result => {
      leftMapped.update(this.spans, [...starts, ...this.object.takeSections(call)]);
      if (this.#record !== null) this.#recordDirectives(this.#record, traceOf(call));
      const failure = failureOf(call);
      freeCall(call);
      if (failure !== null) throw fail('OFFLOAD_FAIL', `${this.name}: ${failure}`);
      const { result } = this.signature;
      return (result === null ? undefined : loadValue(this.#block, result.offset, result.type)) as Result;
    };
    return { call, finish };
  }

  /** Puts the records that calls.c has written on the timeline. */
  #recordDirectives(record: Recorder, text: string): void {
    for (const [, name, place, device, start, end] of text.matchAll(/(.*?)\/(.*?)\/(\d+)\/(\d+)\/(\d+)\//gs)) {
      const details = { device: Number(device), function: this.name };
      record(`${name} ${place}`, timeOf(BigInt(start)), timeOf(BigInt(end)), details);
    }
  }
}
