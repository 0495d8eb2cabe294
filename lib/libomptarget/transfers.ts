// Copies and fills of checked memory, as the calls that libomptarget takes. Both entry points build these.
import { addressOf } from '../../bindings/native';
import type { Routines } from '../../bindings/openmp';
import { fail, refuse, show } from '../core/errors';
import { checkRectangleOverlap, planRectangle, type RectanglePlan } from '../core/rectangles';
import { packingPays } from '../core/rows';
import { ledger } from '../memory/allocations';
import { checkWritable, OPENMP_CODES, partlyOverlap, type Span } from '../memory/spans';
import { reading, touchedBy, writing } from '../memory/uses';
import { checkDeviceWorks, openmp } from './devices';
import { type Running, runToEnd } from './jobs';
import { traced } from './trace';
import { checkAttached, type Ordering, type Work } from './work';

/** Begins a copy in another way than by libomptarget's routine. */
export type Shortcut = () => Running<void>;

/** Decides whether a rectangle has a shortcut, and does nothing else. */
export type FindShortcut = (destination: Span, source: Span, plan: RectanglePlan) => Shortcut | null;

/** A copy or a fill. */
export abstract class Transfer implements Work {
  readonly spans: readonly Span[];
  shortcut: Shortcut | null = null;
  /** The parts of those that it touches. */
  written: Span;
  read: Span | null;

  constructor(
    readonly name: string,
    readonly byteLength: number,
    protected readonly destination: Span,
    readonly to: number,
    protected readonly source: Span | null,
    readonly from: number,
    /** Whether no byte can change: it is empty, or onto itself. */
    protected readonly isIdle: boolean,
  ) {
    checkWritable(destination, 'the destination', OPENMP_CODES);
    this.spans = source === null ? [destination] : [destination, source];
    [this.written, this.read] = [destination, source];
  }

  /** Calls the blocking routine, and returns its status. */
  protected abstract call(routines: Routines): number;
  /** Calls the asynchronous routine. That fails only for null pointers, which no checked span has. */
  protected abstract callAsync(routines: Routines, ordering: Ordering): void;

  get details(): Record<string, unknown> {
    return { bytes: this.byteLength, dstDevice: this.to, ...(this.source === null ? {} : { srcDevice: this.from }) };
  }

  run(): void {
    if (this.isIdle) return;
    if (this.shortcut !== null) return runToEnd(this.shortcut());
    const { name, byteLength, from, to } = this;
    const status = this.call(openmp().routines);
    checkDeviceWorks(name, to, from);
    if (status === 0) return;
    throw fail('OFFLOAD_FAIL', `${name} failed to copy ${byteLength} bytes from device ${from} to device ${to}`);
  }

  /** Does it now, and puts it on the timeline. */
  runTraced(): void {
    traced(this, () => this.run());
  }

  /** The same, after the pending work on its arrays. */
  runInOrder(): void {
    const { written, read } = this;
    ledger.scheduler.blockForUses([writing(written), ...(read === null ? [] : [reading(read)])], 'OFFLOAD_FAIL');
    this.runTraced();
  }

  submit(ordering: Ordering): void {
    // An empty array has a null address, and an empty memset makes no task. An empty task keeps their place in the order.
    if (this.isIdle) ordering.thread.submitEmpty(ordering.dependences);
    else this.callAsync(openmp().routines, ordering);
  }

  checkAttached(): void {
    checkAttached(this.destination, 'the destination', 'the copy');
    if (this.source !== null) checkAttached(this.source, 'the source', 'the copy');
  }
}

/** A copy between two spans of one length. */
export class LinearCopy extends Transfer {
  declare protected readonly source: Span;

  constructor(destination: Span, to: number, source: Span, from: number) {
    const { address, byteLength } = destination;
    const isIdle = byteLength === 0 || address === source.address;
    super('omp_target_memcpy', byteLength, destination, to, source, from, isIdle);
    if (!partlyOverlap(destination, source)) return;
    const distance = Math.abs(Number(address - source.address));
    throw refuse(
      'OFFLOAD_FAIL',
      `the source and the destination partly overlap: they are ${byteLength} bytes long and ${distance} bytes apart; ` +
        'copy through a second array',
    );
  }

  protected call(routines: Routines): number {
    const { destination, source, byteLength, to, from } = this;
    return routines.omp_target_memcpy(destination.address, source.address, byteLength, 0, 0, to, from);
  }

  protected callAsync(routines: Routines, { dependences, depobjList: list }: Ordering): void {
    const count = dependences.length;
    const { destination, source, byteLength, to, from } = this;
    routines.omp_target_memcpy_async(destination.address, source.address, byteLength, 0, 0, to, from, count, list);
  }
}

/** A copy that only takes a place in libomp's order. */
export function emptyTransfer(): Transfer {
  const nothing = { address: 0n, byteLength: 0, allocation: null, array: null };
  return new LinearCopy(nothing, openmp().host, nothing, openmp().host);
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

/** A copy of a rectangle, whose contiguous dimensions are merged. */
export class RectangleCopy extends Transfer {
  private readonly plan: RectanglePlan;
  /** libomptarget reads these when the copy runs, so they are ours and live as long as it. */
  private arrays: BigUint64Array | undefined;
  declare protected readonly source: Span;

  constructor(
    [destination, to]: readonly [Span, device: number],
    [source, from]: readonly [Span, device: number],
    rect: unknown,
    elementSize: number,
    findShortcut?: FindShortcut,
  ) {
    const plan = planRectangle(rect, elementSize, destination.byteLength, source.byteLength, OPENMP_CODES);
    const ontoItself = checkRectangleOverlap(plan, Number(source.address - destination.address), 'OFFLOAD_FAIL');
    const byteLength = plan.rowBytes * plan.rowCount;
    super('omp_target_memcpy_rect', byteLength, destination, to, source, from, byteLength === 0 || ontoItself);
    this.plan = plan;
    [this.written, this.read] = [touchedBy(destination, plan, 'destination'), touchedBy(source, plan, 'source')];

    // A shortcut goes through liboffload, which sees none of the host plugin's devices.
    const { host, accelerators } = openmp();
    const remote = [to, from].filter((device) => device !== host);
    if (this.isIdle || remote.length === 0 || !remote.every((device) => accelerators.includes(device))) return;
    if (packingPays(plan)) this.shortcut = findShortcut?.(destination, source, plan) ?? null;
  }

  protected call(routines: Routines): number {
    return routines.omp_target_memcpy_rect(...this.arguments());
  }

  protected callAsync(routines: Routines, { dependences, depobjList }: Ordering): void {
    routines.omp_target_memcpy_rect_async(...this.arguments(), dependences.length, depobjList);
  }

  private arguments(): Parameters<Routines['omp_target_memcpy_rect']> {
    const { plan, to, from } = this;
    const rank = plan.axes.length + 1;
    const first = addressOf((this.arrays ??= dimensionArrays(plan)));
    const [volume, zeros, destinationShape, sourceShape] = [0, 1, 2, 3].map((at) => first + BigInt(8 * rank * at));
    const destination = this.destination.address + BigInt(plan.destinationStart);
    const source = this.source.address + BigInt(plan.sourceStart);
    return [destination, source, 1, rank, volume, zeros, zeros, destinationShape, sourceShape, to, from];
  }
}

/** AMD's plugin fills whole, aligned words of this size, and from LLVM 23 aborts for anything else. */
const FILL_WORD_BYTES = 4;

/** Sets every byte of a span. On a device, the bytes before the first whole word and after the last are copied there. */
export class Fill extends Transfer {
  private readonly byte: number;
  private readonly words: { readonly address: bigint; readonly byteLength: number };
  private readonly edges: readonly LinearCopy[];

  constructor(destination: Span, to: number, byte: unknown) {
    const { address, byteLength } = destination;
    super('omp_target_memset', byteLength, destination, to, null, to, byteLength === 0);
    // C drops the upper bits, which turns "fill with 1000" into garbage. -1 is the usual way to write all ones.
    if (typeof byte !== 'number' || !Number.isInteger(byte) || byte < -128 || byte > 255) {
      throw refuse(
        'OFFLOAD_FAIL',
        `the value is ${show(byte)}; memset takes one byte, a whole number from -128 to 255`,
      );
    }
    this.byte = byte & 0xff;

    const wordBytes = to === openmp().host ? 1 : FILL_WORD_BYTES;
    const before = Math.min(byteLength, (wordBytes - Number(address % BigInt(wordBytes))) % wordBytes);
    const after = (byteLength - before) % wordBytes;
    this.words = { address: address + BigInt(before), byteLength: byteLength - before - after };
    this.edges = [...this.edge(0, before), ...this.edge(byteLength - after, after)];
  }

  protected call(routines: Routines): number {
    for (const edge of this.edges) edge.run();
    routines.omp_target_memset(this.words.address, this.byte, this.words.byteLength, this.to);
    return 0;
  }

  protected callAsync(routines: Routines, ordering: Ordering): void {
    for (const edge of this.edges) edge.submit(ordering);
    const { words, byte, to } = this;
    routines.omp_target_memset_async(
      words.address,
      byte,
      words.byteLength,
      to,
      ordering.dependences.length,
      ordering.depobjList,
    );
  }

  private edge(offset: number, byteLength: number): LinearCopy[] {
    if (byteLength === 0) return [];
    const array = new Uint8Array(new ArrayBuffer(byteLength)).fill(this.byte);
    const destination = { ...this.destination, address: this.destination.address + BigInt(offset), byteLength };
    const source = { address: addressOf(array), byteLength, allocation: null, array };
    return [new LinearCopy(destination, this.to, source, openmp().host)];
  }
}
