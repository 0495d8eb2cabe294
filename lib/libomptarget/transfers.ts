// Copies and fills of checked memory, as the calls that libomptarget takes. Both entry points build these.
import { addressOf, type Pointer } from '../../bindings/native';
import { fail, refuse, show } from '../core/errors';
import { checkRectangleOverlap, planRectangle, type RectanglePlan } from '../core/rectangles';
import { traceTime } from '../core/trace';
import { checkWritable, OPENMP_CODES, partlyOverlap, type Span } from '../memory/spans';
import { openmp } from './devices';
import { byteValues } from './flags';
import { recorder } from './trace';

const SMALL_BYTES = 4096;

/** Work that has passed every check. libomptarget reports nothing once it has deferred it. */
export abstract class Transfer {
  constructor(
    /** The name of the blocking routine. */
    readonly routine: string,
    readonly byteLength: number,
    readonly destination: Span,
    readonly to: number,
    readonly source: Span | null,
    readonly from: number,
    /** Whether no byte can change: it is empty, or onto itself. */
    private readonly isIdle: boolean,
  ) {
    checkWritable(destination, 'the destination', OPENMP_CODES);
  }

  protected abstract call(): number;
  protected abstract callAsync(count: number, list: Pointer): void;

  /** Whether it takes about as long as making a task for it. */
  get isSmall(): boolean {
    return this.byteLength <= SMALL_BYTES;
  }

  /** For the timeline. */
  get details(): Record<string, unknown> {
    return { bytes: this.byteLength, dstDevice: this.to, ...(this.source === null ? {} : { srcDevice: this.from }) };
  }

  /** Blocks until it is done. */
  run(): void {
    const record = recorder();
    const start = record === null ? 0 : traceTime();
    if (!this.isIdle && this.call() !== 0) {
      const { routine, byteLength, from, to } = this;
      throw fail('OFFLOAD_FAIL', `${routine} failed to copy ${byteLength} bytes from device ${from} to device ${to}`);
    }
    record?.(this.routine, start, traceTime(), this.details);
  }

  /** Gives it to libomp. The routines fail only for null pointers, which no checked span has. */
  defer(count: number, list: Pointer): void {
    if (!this.isIdle) return this.callAsync(count, list);
    // An empty array has a null address, and an empty memset makes no task. This keeps their place in the order.
    const { routines, host } = openmp();
    routines.omp_target_memcpy_async(byteValues(), byteValues(), 0, 0, 0, host, host, count, list);
  }
}

export class LinearCopy extends Transfer {
  declare readonly source: Span;

  /** The spans are equally long. */
  constructor(destination: Span, to: number, source: Span, from: number) {
    const { address, byteLength } = destination;
    super(
      'omp_target_memcpy',
      byteLength,
      destination,
      to,
      source,
      from,
      byteLength === 0 || address === source.address,
    );
    if (!partlyOverlap(destination, source)) return;
    const distance = Math.abs(Number(address - source.address));
    throw refuse(
      'OFFLOAD_FAIL',
      `the source and the destination partly overlap: they are ${byteLength} bytes long and ${distance} bytes apart; ` +
        'copy through a second array',
    );
  }

  protected call(): number {
    const { destination, source, byteLength, to, from } = this;
    return openmp().routines.omp_target_memcpy(destination.address, source.address, byteLength, 0, 0, to, from);
  }

  protected callAsync(count: number, list: Pointer): void {
    const { destination, source, byteLength, to, from } = this;
    const { routines } = openmp();
    routines.omp_target_memcpy_async(destination.address, source.address, byteLength, 0, 0, to, from, count, list);
  }
}

/** A plan as a rectangle of bytes that starts at its first element: the volume, zero offsets, and both shapes. */
function dimensionArrays({ axes, rowBytes }: RectanglePlan): BigUint64Array {
  const volume = [...axes.map(({ count }) => count), rowBytes];
  const shape = (strides: number[]): number[] =>
    volume.map((count, index) => (index === 0 ? count : strides[index - 1] / (strides[index] ?? 1)));
  const destinationShape = shape(axes.map((axis) => axis.destinationStride));
  const sourceShape = shape(axes.map((axis) => axis.sourceStride));
  const numbers = [...volume, ...volume.map(() => 0), ...destinationShape, ...sourceShape];
  const words = new BigUint64Array(new ArrayBuffer(8 * numbers.length));
  words.set(numbers.map(BigInt));
  return words;
}

type RectangleArguments = Parameters<ReturnType<typeof openmp>['routines']['omp_target_memcpy_rect']>;

export class RectangleCopy extends Transfer {
  /** libomptarget reads these when the copy runs, so they are ours and live as long as it. */
  private readonly arrays: BigUint64Array;
  private readonly arguments: RectangleArguments;

  constructor(destination: Span, to: number, source: Span, from: number, rect: unknown, elementSize: number) {
    const plan = planRectangle(rect, elementSize, destination.byteLength, source.byteLength, OPENMP_CODES);
    const ontoItself = checkRectangleOverlap(plan, Number(source.address - destination.address), 'OFFLOAD_FAIL');
    const byteLength = plan.rowBytes * plan.rowCount;
    super('omp_target_memcpy_rect', byteLength, destination, to, source, from, byteLength === 0 || ontoItself);

    const rank = plan.axes.length + 1;
    this.arrays = dimensionArrays(plan);
    const first = addressOf(this.arrays);
    const [volume, zeros, destinationShape, sourceShape] = [0, 1, 2, 3].map((at) => first + BigInt(8 * rank * at));
    const dst = destination.address + BigInt(plan.destinationStart);
    const src = source.address + BigInt(plan.sourceStart);
    this.arguments = [dst, src, 1, rank, volume, zeros, zeros, destinationShape, sourceShape, to, from];
  }

  /** Each row is a call to the driver. */
  override get isSmall(): boolean {
    return false;
  }

  protected call(): number {
    return openmp().routines.omp_target_memcpy_rect(...this.arguments);
  }

  protected callAsync(count: number, list: Pointer): void {
    openmp().routines.omp_target_memcpy_rect_async(...this.arguments, count, list);
  }
}

export class Fill extends Transfer {
  private readonly byte: number;

  constructor(destination: Span, to: number, byte: unknown) {
    super('omp_target_memset', destination.byteLength, destination, to, null, to, destination.byteLength === 0);
    // C drops the upper bits, which turns "fill with 1000" into garbage. -1 is the usual way to write all ones.
    if (typeof byte !== 'number' || !Number.isInteger(byte) || byte < -128 || byte > 255) {
      throw refuse(
        'OFFLOAD_FAIL',
        `the value is ${show(byte)}; memset takes one byte, a whole number from -128 to 255`,
      );
    }
    this.byte = byte & 0xff;
  }

  protected call(): number {
    openmp().routines.omp_target_memset(this.destination.address, this.byte, this.byteLength, this.to);
    return 0;
  }

  protected callAsync(count: number, list: Pointer): void {
    const { destination, byte, byteLength, to } = this;
    openmp().routines.omp_target_memset_async(destination.address, byte, byteLength, to, count, list);
  }
}
