// What kernels leave for the host in pinned memory: the report of a failed check, and what they print.
// The kernel's half, and the block's layout, are in the compiler's llvm-offload/reports.h.
import * as ol from '../../bindings/constants';
import { libc } from '../../bindings/libc';
import { bufferAt } from '../../bindings/native';
import { askAbout } from './answers';
import type { DeviceRecord } from './devices';
import { KernelOutput, outputBytes } from './kernel-output';

/** A `struct __offload_report_block` begins with these words, and its text follows the header. */
const [STATE, FAILED_ELSEWHERE, LINE, THREAD, GROUP, HEADER_WORDS] = [0, 1, 2, 3, 6, 9];
/** After the text come these fields, in bytes from the block's start. */
const INDEX_KIND = 4 * HEADER_WORDS + 2048;
const [INDEX, LENGTH, BLOCK_BYTES] = [INDEX_KIND + 4, INDEX_KIND + 12, INDEX_KIND + 20];
const [NO_INDEX, INTEGER_INDEX] = [0, 1];

/** The low two bits of the state. The emulator's driver leaves a whole message in place of a kernel's parts. */
const [EMPTY, BEING_WRITTEN, FROM_KERNEL, FROM_DRIVER] = [0, 1, 2, 3];

/** A thread needs microseconds to finish its report. One that has not within this time never will. */
const PATIENCE_MILLISECONDS = 1000;

/** A check that failed in one of a program's kernels. */
export interface KernelFailure {
  /** The function of the source in which it failed, or '' if that is not known, or there were several. */
  readonly function: string;
  /** The words for a launch of this kernel. */
  describe(kernelName: string): string;
}

const NO_REPORT: KernelFailure = {
  function: '',
  describe: (kernel) => `kernel ${kernel}: a check failed, and left no report`,
};

function stateOf(header: Uint32Array): number {
  return Atomics.load(header, STATE) & 3;
}

/** The problem in words. For an index that is out of range, the kernel's text is only the array's name. */
function takeProblem(block: DataView, text: string): string {
  const kind = block.getInt32(INDEX_KIND, true);
  if (kind === NO_INDEX) return text;
  block.setInt32(INDEX_KIND, NO_INDEX, true);
  const index = kind === INTEGER_INDEX ? block.getBigInt64(INDEX, true) : block.getFloat64(INDEX, true);
  return `index ${index} is out of range for ${text}, whose length is ${block.getBigInt64(LENGTH, true)}`;
}

/** Reads a whole report, and empties the block. */
function takeReport(header: Uint32Array): KernelFailure {
  const state = stateOf(header);
  if (state !== FROM_KERNEL && state !== FROM_DRIVER) return NO_REPORT;
  const [text, file, functionName] = Buffer.from(header.buffer, header.byteLength).toString().split('\0');
  const problem = takeProblem(new DataView(header.buffer), text);
  const position = (first: number): string => header.subarray(first, first + 3).join(', ');
  const where = `thread (${position(THREAD)}) of group (${position(GROUP)}) at ${file}:${header[LINE]}`;
  Atomics.store(header, STATE, EMPTY);
  if (state === FROM_DRIVER) return { function: /kernel (\w+), /.exec(problem)?.[1] ?? '', describe: () => problem };
  // It begins with the words of NVIDIA's driver, so that it reads the same wherever the report came from.
  return {
    function: functionName,
    describe: (kernel) => `device-side assert triggered: kernel ${kernel}, ${where}: assertion failed: ${problem}`,
  };
}

function takeFailure(header: Uint32Array): KernelFailure {
  // The launch that has just ended may have failed too, and found the block taken by one that still runs.
  const deadline = performance.now() + PATIENCE_MILLISECONDS;
  while (stateOf(header) === BEING_WRITTEN && performance.now() < deadline) libc().schedYield();
  const report = takeReport(header);
  const isAlone = Atomics.exchange(header, FAILED_ELSEWHERE, 0) === 0;
  const others = isAlone || report === NO_REPORT ? '' : " (the first of several failures in this program's kernels)";
  return {
    function: isAlone ? report.function : '',
    describe: (kernel) => report.describe(kernel) + others,
  };
}

/** The pinned memory that one loaded program reports into. */
export class KernelReports {
  private readonly addresses: bigint[] = [];
  private header: Uint32Array | null = null;
  private output: KernelOutput | null = null;

  constructor(
    private readonly device: DeviceRecord,
    blockPointer: bigint | null,
    outputPointer: bigint | null,
  ) {
    try {
      if (blockPointer !== null) this.header = new Uint32Array(this.attach(blockPointer, BLOCK_BYTES), 0, HEADER_WORDS);
      if (outputPointer !== null)
        this.output = new KernelOutput(
          this.attach(outputPointer, outputBytes(device.platform.backend === ol.OL_PLATFORM_BACKEND_AMDGPU)),
        );
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Prints what the kernels have printed, and takes the report of a failed check if there is one. */
  collect(): KernelFailure | null {
    const { header } = this;
    this.output?.flush();
    return header === null || (header[STATE] === EMPTY && header[FAILED_ELSEWHERE] === 0) ? null : takeFailure(header);
  }

  /** Frees the memory. None of the program's kernels may run any more. */
  close(): void {
    this.output?.flush();
    this.header = this.output = null;
    for (const address of this.addresses.splice(0)) this.device.library.call('olMemFree', address);
  }

  /** Allocates zeroed pinned memory, and stores its address in the program's variable at `pointer`. */
  private attach(pointer: bigint, byteLength: number): ArrayBuffer {
    const { library, handle, host } = this.device;
    const address = library.callForWord('olMemAlloc', handle, ol.OL_ALLOC_TYPE_HOST, byteLength);
    this.addresses.push(address);
    const memory = bufferAt(address, byteLength);
    new Uint8Array(memory).fill(0);
    library.call('olMemcpy', null, pointer, handle, BigUint64Array.of(address), host?.handle ?? null, 8);
    return memory;
  }
}

/** The address of a program's variable, or null if it has none of that name. */
function findVariable({ library }: DeviceRecord, program: bigint, image: Buffer, name: string): bigint | null {
  const symbol = new BigUint64Array(1);
  const isFound =
    image.includes(name) &&
    library.functions.olGetSymbol(program, name, ol.OL_SYMBOL_KIND_GLOBAL_VARIABLE, symbol) === null;
  return isFound ? askAbout(library, 'Symbol', symbol[0], ol.OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS) : null;
}

/** Gives a program that has just been loaded somewhere to report. Returns null if its kernels have no use for that. */
export function openReports(device: DeviceRecord, program: bigint, image: Uint8Array): KernelReports | null {
  // Setting a variable is a copy from the host's device, which olInit may have been told to leave out.
  if (device.host === null) return null;
  const bytes = Buffer.from(image.buffer, image.byteOffset, image.byteLength);
  const [block, output] = ['__offload_reports', '__offload_output'].map((name) =>
    findVariable(device, program, bytes, name),
  );
  return block === null && output === null ? null : new KernelReports(device, block, output);
}
