// Tells what an image is and which kernels it has. Nothing else stands between a damaged file and a native loader.
import { OffloadError, refuse } from '../core/errors';
import type { KernelSignature } from '../core/signature';
import { deviceNeeds, FORMAT_NAMES } from './compatibility';
import { type Elf, ELF_MAGIC, MACHINES, readElf } from './elf';
import { asBuffer, damaged, type ImageFormat, type ImageInfo } from './info';
import { type ImageRecord, readRecord, RECORD_MARK, writeRecord } from './record';

export { checkImageTarget } from './compatibility';
export type { ImageFormat, ImageInfo } from './info';
export type { ImageRecord } from './record';

const EMULATOR_SECTION = '.llvm_offload.emulator';
const LONGEST_TEXT = 2 ** 28;
const PTX_RECORD = new RegExp(`^${RECORD_MARK}\\d+ |${RECORD_MARK}\\d+ [\\da-f]{8}`);
const BYTE_ORDER_MARK = /^\xef\xbb\xbf/;
const NOTHING = new Uint8Array();

// LLVM wraps SPIR-V in an ELF file that it labels Itanium.
const ELF_FORMATS: Record<number, ImageFormat | undefined> = {
  [MACHINES.cuda]: 'cubin',
  [MACHINES.amdgpu]: 'amdgpu',
  [MACHINES.intel]: 'intel',
  [MACHINES.itanium]: 'intel',
};

function gpuFormats(): typeof import('./gpu-formats') {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return require('./gpu-formats') as typeof import('./gpu-formats');
}

function elfFormatOf(file: Buffer): ImageFormat | undefined {
  const isElf = file.length >= 20 && file.toString('latin1', 0, 6) === `${ELF_MAGIC}\x02\x01`;
  const format = isElf ? ELF_FORMATS[file.readUInt16LE(18)] : undefined;
  // The emulator's images are labelled as cubins or code objects, so that the vendor's plugin takes them.
  return (format === 'cubin' || format === 'amdgpu') && file.includes(EMULATOR_SECTION) ? 'emulator' : format;
}

function layoutOf({ parameters }: KernelSignature): string {
  return parameters.map(({ offset, size }) => `${offset}+${size}`).join(' ');
}

function withRecord(info: ImageInfo, record: ImageRecord | null): ImageInfo {
  if (record === null) return { ...info, kernels: info.kernels && gpuFormats().tellOverloadsApart(info.kernels) };
  const declared = new Map(info.kernels?.map((kernel) => [kernel.symbol, kernel]));
  for (const kernel of info.kernels === null ? [] : record.kernels) {
    if (kernel.refusal !== undefined) continue;
    const own = declared.get(kernel.symbol);
    if (own === undefined || layoutOf(own) !== layoutOf(kernel)) {
      const problem = own === undefined ? 'is missing' : 'has other parameters than its signature';
      throw damaged(FORMAT_NAMES[info.format], `the kernel ${kernel.name} ${problem}`);
    }
  }
  const { kernels, globals, emulator, skipped } = record;
  return { ...info, kernels, globals, ...(emulator === undefined ? {} : { emulator }), ...(skipped && { skipped }) };
}

function readElfContents(elf: Elf, format: ImageFormat): ImageInfo {
  if (format === 'amdgpu') return gpuFormats().readAmdgpu(elf);
  if (format === 'intel') return { format, target: 'spirv64', kernels: null, globals: null };
  const isEmulated = elf.sections.some(({ name }) => name === EMULATOR_SECTION);
  return isEmulated
    ? { format: 'emulator', target: 'emulator', kernels: null, globals: null }
    : gpuFormats().readCubin(elf);
}

function readElfImage(file: Buffer, format: ImageFormat): ImageInfo {
  const kind = FORMAT_NAMES[format];
  const elf = readElf(file, kind);
  const start = file.indexOf(RECORD_MARK, elf.end);
  const end = start < 0 ? elf.end : start;
  const record = readRecord(file.subarray(end), file.subarray(0, end), kind);
  // It would be loaded into this process as native code, so its checksum is not optional.
  if (record === null && format === 'emulator') throw damaged(kind, 'its signatures and checksum are missing');
  return withRecord(readElfContents(elf, format), record);
}

function readAnyImage(file: Buffer): ImageInfo {
  const format = elfFormatOf(file);
  if (format !== undefined) return readElfImage(file, format);
  const { describeForeign, FATBIN_MAGIC, isPtx, readFatbin, readPtx, readSpirv, SPIRV_MAGIC } = gpuFormats();
  const magic = file.toString('latin1', 0, 4);
  if (magic === FATBIN_MAGIC) return readFatbin(file);
  if (magic === SPIRV_MAGIC) return readSpirv(file);
  const text = file.toString('latin1', 0, LONGEST_TEXT).replace(BYTE_ORDER_MARK, '   ');
  // People add a licence or an empty line above the record, and their own comments may name the package too.
  const start = text.search(PTX_RECORD);
  const record = start < 0 ? null : readRecord(file.subarray(start), NOTHING, FORMAT_NAMES.ptx);
  if (record === null && !isPtx(text)) throw refuse('OL_ERRC_INVALID_BINARY', `the image is ${describeForeign(file)}`);
  // The driver reads PTX up to its first NUL.
  const end = text.includes('\0') ? text.indexOf('\0') : text.length;
  if (file.subarray(end).some((byte) => byte !== 0)) throw damaged(FORMAT_NAMES.ptx, `its text stops at byte ${end}`);
  return withRecord(readPtx(text.slice(0, end)), record);
}

/**
 * What the image is, and its kernels. A truncated or foreign file is `OL_ERRC_INVALID_BINARY`, and with `deviceTarget`
 * that message also says what the device needs.
 */
export function readImage(bytes: Uint8Array, deviceTarget?: string): ImageInfo {
  try {
    return readAnyImage(asBuffer(bytes));
  } catch (error) {
    if (deviceTarget === undefined || !(error instanceof OffloadError)) throw error;
    throw refuse(error.code, `${error.message} (${deviceNeeds(deviceTarget)})`);
  }
}

/** The image with these signatures in it. PTX may be edited or have its line ends changed, so it gets no checksum. */
export function attachRecord(bytes: Uint8Array, signatures: ImageRecord): Uint8Array {
  const record = { ...signatures, kernels: gpuFormats().tellOverloadsApart(signatures.kernels) };
  const isElf = elfFormatOf(asBuffer(bytes)) !== undefined;
  return Buffer.concat(isElf ? [bytes, writeRecord(record, bytes)] : [writeRecord(record, NOTHING), bytes]);
}
