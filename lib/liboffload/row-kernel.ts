// The kernel that copies a rectangle's rows on a device: getting its image, and launching it.
import { pathToFileURL } from 'node:url';
import { messageOf, OffloadError } from '../core/errors';
import { hooks, type ImageTarget } from '../core/hooks';
import { ownPath } from '../core/installed';
import type { RectanglePlan } from '../core/rectangles';
import { wordBytesOf } from '../core/rows';
import { readImage } from '../image';
import { ArgumentBlock, encodeShape } from './argument-block';
import type { DeviceRecord } from './devices';
import { ProgramRecord } from './programs';

// These three describe `Rows` in row-kernel.c.
const HEADER_BYTES = 40;
const AXIS_BYTES = 24;
const MOST_AXES = 32;

/** The kernel counts in 32 bits. With fewer rows than this, no plan has too many axes, since each at least doubles them. */
export const MOST_KERNEL_ROWS = 2 ** 31;
const MOST_THREADS = 2 ** 31;
const GROUP_SIZE = 256;

/** The kernel, loaded on one device. */
export class RowKernel {
  readonly program: ProgramRecord;
  private readonly handle: bigint;
  private readonly block: ArgumentBlock;

  constructor(device: DeviceRecord, image: Uint8Array) {
    this.program = Object.assign(new ProgramRecord(device, image, image.length, 'the image'), { internal: true });
    this.handle = this.program.symbol('copy_rows', true).handle;
    this.block = new ArgumentBlock(device, [{ offset: 0, size: HEADER_BYTES + MOST_AXES * AXIS_BYTES }]);
  }

  /** Launches the copy of `rowCount` rows, starting with `firstRow`, on a native queue. */
  launch(
    queue: bigint,
    destination: bigint,
    source: bigint,
    plan: RectanglePlan,
    firstRow: number,
    rowCount: number,
  ): void {
    const { block } = this;
    const { values } = block;
    const to = destination + BigInt(plan.destinationStart);
    const from = source + BigInt(plan.sourceStart);
    const wordBytes = wordBytesOf(plan, Number(to & 15n), Number(from & 15n), 16);
    values.setBigUint64(0, to, true);
    values.setBigUint64(8, from, true);
    plan.axes.forEach(({ destinationStride, sourceStride, count }, index) => {
      const offset = HEADER_BYTES + AXIS_BYTES * (plan.axes.length - 1 - index);
      values.setBigUint64(offset, BigInt(destinationStride), true);
      values.setBigUint64(offset + 8, BigInt(sourceStride), true);
      values.setBigUint64(offset + 16, BigInt(count), true);
    });
    const lanes = Math.min(plan.rowBytes / wordBytes, GROUP_SIZE);
    const laneBits = Math.floor(Math.log2(lanes));
    const rowsPerLaunch = MOST_THREADS / 2 ** laneBits;
    for (let done = 0; done < rowCount; done += rowsPerLaunch) {
      const count = Math.min(rowsPerLaunch, rowCount - done);
      const words = [firstRow + done, count, plan.rowBytes, laneBits, wordBytes, plan.axes.length];
      words.forEach((value, index) => values.setUint32(16 + 4 * index, value, true));
      const groupsX = Math.ceil((count * 2 ** laneBits) / GROUP_SIZE);
      encodeShape(
        { dimensions: 1, groupsX, groupsY: 1, groupsZ: 1, sizeX: GROUP_SIZE, sizeY: 1, sizeZ: 1, sharedBytes: 0 },
        block.shapeWords,
      );
      block.launch(Number(queue), Number(this.handle), null);
    }
  }
}

/** Gets the kernel for one device: at once from the cache, or else by a compile that nothing blocks for. */
export class RowKernelLoader {
  /** True while the compiler runs. Until it is over, `get` gives null. */
  isCompiling = false;
  private kernel: RowKernel | null = null;
  /** An image that has arrived. It is loaded at the next use, since liboffload may be shut down before there is one. */
  private image: Uint8Array | undefined;
  private readonly compiler = hooks.compiler?.();

  constructor(private readonly device: DeviceRecord) {
    this.request({ target: device.target() });
  }

  /** The kernel, or null if it cannot be had now. */
  get(): RowKernel | null {
    const { device, image } = this;
    if (image === undefined) return this.kernel;
    this.image = undefined;
    try {
      this.kernel = new RowKernel(device, image);
    } catch (error) {
      // A driver refuses the cubins of a toolkit that is newer than itself, and still compiles our PTX.
      if (readImage(image).format === 'cubin') this.request({ target: device.target(), format: 'ptx' });
      else this.giveUp(error);
    }
    return this.get();
  }

  private request(options: ImageTarget): void {
    if (this.compiler === undefined) return;
    const source = pathToFileURL(ownPath('liboffload', 'row-kernel.c'));
    try {
      this.image = this.compiler.findCachedImage(source, options);
    } catch (error) {
      if (!(error instanceof OffloadError)) throw error;
      return this.giveUp(error);
    }
    if (this.image !== undefined) return;
    this.isCompiling = true;
    void this.compiler
      .compileImage(source, options)
      .then(
        (image) => (this.image = image),
        (error: unknown) => this.giveUp(error),
      )
      .finally(() => (this.isCompiling = false));
  }

  private giveUp(error: unknown): void {
    const reason = `its kernel for that cannot be had: ${messageOf(error)}`;
    process.emitWarning(`llvm-offload copies rectangles on ${this.device.name} one row at a time, because ${reason}`, {
      code: 'LLVM_OFFLOAD_ROW_BY_ROW',
    });
  }
}
