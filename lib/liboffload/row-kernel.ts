// The kernel that copies a rectangle's rows on a device: getting its image, and launching it.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { emulatedVendor } from '../../bindings/emulator';
import { fail, OffloadError } from '../core/errors';
import { ownPath } from '../core/installed';
import type { RectanglePlan } from '../core/rectangles';
import { wordBytesOf } from '../core/rows';
import { emulatorFingerprint } from '../emulator';
import { cachedFileSync } from '../toolkit/toolchain/cache';
import { toolchainFingerprint } from '../toolkit/toolchain/tools';
import { ArgumentBlock, encodeShape } from './argument-block';
import { costsOf } from './copy-costs';
import type { DeviceRecord } from './devices';
import { perDevice } from './memory';
import { ProgramRecord } from './programs';

// These three describe `Rows` in row-kernel.c.
const HEADER_BYTES = 40;
const AXIS_BYTES = 24;
const MOST_AXES = 32;

/** The kernel counts in 32 bits. With fewer rows than this, no plan has too many axes, since each at least doubles them. */
export const MOST_KERNEL_ROWS = 2 ** 31;
const MOST_THREADS = 2 ** 31;
const GROUP_SIZE = 256;
const BUILD_MILLISECONDS = 60_000;
/** The command must not write over this process's trace, or load its preloaded modules. */
const COMMAND_ENVIRONMENT = {
  LLVM_OFFLOAD_TRACE: '',
  LLVM_OFFLOAD_CHECK: '0',
  NODE_OPTIONS: '',
  ELECTRON_RUN_AS_NODE: '1',
};

/**
 * The kernel's image, from the cache if it is there. The binding does not import the compiler, and a blocking copy could
 * not await it, so this runs the package's own command.
 */
function imageFor(device: DeviceRecord): Uint8Array {
  const [source, target] = [ownPath('liboffload', 'row-kernel.c'), device.target()];
  const vendor = device.emulated ? emulatedVendor() : null;
  const key = [
    readFileSync(source),
    target,
    toolchainFingerprint(),
    vendor === null ? '' : vendor + emulatorFingerprint(),
  ];
  const path = cachedFileSync(key, 'row-kernel.image', (output) => {
    const built = ownPath('tools', 'cli', 'index.js');
    // The package's own tests run it from its TypeScript sources.
    const command = existsSync(built) ? [built] : ['--require', 'tsx/cjs', ownPath('tools', 'cli', 'index.ts')];
    const env = { ...process.env, ...COMMAND_ENVIRONMENT, LLVM_OFFLOAD_EMULATE: vendor ?? '' };
    const args = [...command, 'compile', source, '--target', target, '-o', output];
    const { status } = spawnSync(process.execPath, args, {
      cwd: ownPath(),
      env,
      stdio: 'ignore',
      timeout: BUILD_MILLISECONDS,
    });
    if (status !== 0) throw fail('OL_ERRC_COMPILE_FAILURE', `${source} did not compile for ${target}`);
  });
  return readFileSync(path);
}

/** The kernel, loaded on one device. */
export class RowKernel {
  readonly program: ProgramRecord;
  private readonly handle: bigint;
  private readonly block: ArgumentBlock;

  constructor(private readonly device: DeviceRecord) {
    const image = imageFor(device);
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
    const lanes = Math.min(plan.rowBytes / wordBytes, costsOf(this.device).mostLanes);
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
      block.launch(queue, this.handle, null);
    }
  }
}

/** A device's kernel, or null if it cannot be had: there is no clang, or the package cannot compile for that GPU. */
export const rowKernelOf = perDevice((device): RowKernel | null => {
  try {
    return new RowKernel(device);
  } catch (error) {
    if (error instanceof OffloadError) return null;
    throw error;
  }
});
