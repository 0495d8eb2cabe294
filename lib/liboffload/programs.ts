// Programs, and the kernels and global variables in them.
import * as ol from '../../bindings/constants';
import type { CudaFunction } from '../../bindings/cuda-direct';
import { libc } from '../../bindings/libc';
import { fail, OffloadError, refuse, show } from '../core/errors';
import { hooks } from '../core/hooks';
import { codeForPointer } from '../core/numbers';
import { checkParameterLimits } from '../core/parameters';
import type { GlobalSignature, KernelSignature } from '../core/signature';
import { checkImageTarget, type ImageInfo, readImage } from '../image';
import { findNamed } from '../image/names';
import { Allocation } from '../memory/allocations';
import { holding, Resource } from '../memory/resource';
import { sliceSpan, spanOfHost } from '../memory/spans';
import { Access } from '../schedule/history';
import { History, Use } from '../schedule/operation';
import { askAbout } from './answers';
import type { ArgumentBlock } from './argument-block';
import type { DeviceRecord } from './devices';
import { FailedChecks } from './failed-checks';
import type { LoadedImage } from './image-loader';
import { openReports } from './kernel-reports';
import { borrowed } from './memory';

/** A kernel or a global variable of a program. */
export interface SymbolRecord {
  readonly kind: 'symbol';
  readonly handle: bigint;
  readonly program: ProgramRecord;
  readonly name: string;
  readonly isKernel: boolean;
  /** Null for a variable, and for a kernel of an image that cannot be read. */
  readonly signature: KernelSignature | null;
  /** A variable's declaration, where the image tells it, and its memory. */
  readonly declaration: GlobalSignature | null;
  readonly allocation: Allocation | null;
  /** What `olLaunchKernel` packs its arguments in. */
  block?: ArgumentBlock;
  /** NVIDIA's own handle, once a launch has needed it. */
  driverFunction?: CudaFunction;
}

/** A private copy with a NUL after it, since the driver is not told the size and reads PTX up to one. */
function copyImage(pointer: unknown, byteLength: number, name: string): Uint8Array {
  const { address } = sliceSpan(spanOfHost(pointer, name), 0, byteLength, name);
  const image = new Uint8Array(byteLength + 1);
  libc().memmove(image, address, byteLength);
  return image;
}

/** What the image is, or `OL_ERRC_INVALID_BINARY` if the device cannot run it. The library itself does not look. */
function inspectImage(device: DeviceRecord, image: Uint8Array): ImageInfo {
  const info = readImage(image.subarray(0, -1), device.target());
  checkImageTarget(info, device.target(), device.emulated ? hooks.emulator?.().fingerprint() : undefined);
  return info;
}

/** The image as its driver takes it. The emulator translates PTX first, as NVIDIA's driver compiles it. */
function prepareImage(device: DeviceRecord, image: Uint8Array): { image: Uint8Array; info: ImageInfo } {
  const info = inspectImage(device, image);
  if (info.format !== 'ptx') return { image, info };
  // NVIDIA's driver takes only ASCII, so a byte order mark becomes spaces.
  if (image[0] === 0xef) image.fill(0x20, 0, 3);
  const translated = device.emulated ? hooks.emulator?.().translatePtx(image.subarray(0, -1), info) : undefined;
  if (translated === undefined) return { image, info };
  return { image: Buffer.concat([translated], translated.length + 1), info: readImage(translated) };
}

/** An image that is loaded on a device. */
export class ProgramRecord extends Resource {
  readonly kind = 'program';
  readonly handle: bigint;
  readonly info: ImageInfo;
  /** Null if its kernels report nothing to the host, or if the driver does that for them. */
  failedChecks: FailedChecks | null;
  /** The uses of its variables. */
  readonly history = new History();
  /** A launch may write any of those. Launches are not ordered among themselves by that. */
  readonly launchUse: Use;
  private readonly loaded: LoadedImage;
  private readonly symbols = new Map<string, SymbolRecord>();

  constructor(
    readonly device: DeviceRecord,
    pointer: unknown,
    byteLength: number,
    name: string,
  ) {
    super();
    const given = copyImage(pointer, byteLength, name);
    if (device.isHost) throw refuse('OL_ERRC_UNSUPPORTED', `${device.name} cannot run kernels, so it takes no program`);
    const { image, info } = prepareImage(device, given);
    this.info = info;
    this.launchUse =
      this.info.globals?.length === 0 ? holding(this) : new Use(this, this.history, 0, Infinity, Access.Member);
    try {
      this.loaded = device.loss.guard(() => device.images.load(image, this.info));
    } catch (error) {
      if (!(error instanceof OffloadError) || error.code !== 'OL_ERRC_UNKNOWN') throw error;
      throw fail('OL_ERRC_INVALID_BINARY', `${device.name} did not take the image: ${error.message}`);
    }
    this.handle = this.loaded.handle;
    try {
      const reports = openReports(device, this.handle, image);
      this.failedChecks = reports && new FailedChecks(reports);
    } catch (error) {
      device.images.release(this.loaded);
      throw error;
    }
    device.library.addHandle(this);
  }

  /** A kernel or a variable, by its name in the source or in the image. */
  symbol(name: unknown, isKernel: boolean): SymbolRecord {
    if (typeof name !== 'string' || name.includes('\0')) {
      throw refuse(codeForPointer(name), `the name is ${show(name)}; give a string without NUL`);
    }
    const { kernels, globals } = this.info;
    const [signature, declaration] = [findNamed(kernels, name), findNamed(globals, name)];
    const found = isKernel ? signature : declaration;
    if (found === null && (isKernel ? kernels : globals) !== null) {
      throw this.missing(name, isKernel, (isKernel ? declaration : signature) !== null);
    }
    if (isKernel && signature?.refusal !== undefined) {
      const problem = `the kernel ${signature.name} cannot be built for ${this.device.name}: ${signature.refusal}`;
      throw refuse('OL_ERRC_COMPILE_FAILURE', problem);
    }
    const symbolName = found?.symbol ?? name;
    const key = `${isKernel} ${symbolName}`;
    let record = this.symbols.get(key);
    if (record === undefined) {
      const kind = isKernel ? ol.OL_SYMBOL_KIND_KERNEL : ol.OL_SYMBOL_KIND_GLOBAL_VARIABLE;
      if (isKernel && signature)
        checkParameterLimits(
          signature.parameters.map(({ type }) => type),
          signature.name,
        );
      const handle = this.device.library.callForWord('olGetSymbol', this.handle, symbolName, kind);
      const parts = isKernel
        ? { signature, declaration: null, allocation: null }
        : { signature: null, declaration, allocation: this.memoryOf(handle, declaration) };
      record = { kind: 'symbol', handle, program: this, name: found?.name ?? name, isKernel, ...parts };
      this.symbols.set(key, record);
      this.device.library.addHandle(record);
    }
    return record;
  }

  protected forget(): void {
    this.device.library.removeHandle(this);
    for (const symbol of this.symbols.values()) {
      this.device.library.removeHandle(symbol);
      symbol.allocation?.release();
    }
  }

  protected destroy(): void {
    // In this order, because the program's destructors may still report.
    this.device.images.release(this.loaded);
    this.failedChecks?.reports?.close();
  }

  private memoryOf(handle: bigint, declaration: GlobalSignature | null): Allocation {
    const address = askAbout(this.device.library, 'Symbol', handle, ol.OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS);
    const byteLength = askAbout(this.device.library, 'Symbol', handle, ol.OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE);
    const allocation = new Allocation(address, byteLength, 'device', this.device.location, borrowed);
    allocation.readOnly = declaration?.readOnly === true;
    allocation.container = this;
    if (byteLength > 0) this.hold();
    return allocation;
  }

  private missing(name: string, isKernel: boolean, isOtherKind: boolean): OffloadError {
    const [wanted, other] = isKernel ? ['kernel', 'global variable'] : ['global variable', 'kernel'];
    if (isOtherKind) return refuse('OL_ERRC_NOT_FOUND', `${name} is a ${other}, and no ${wanted}`);
    const names = (isKernel ? this.info.kernels : this.info.globals)?.map((each) => each.name) ?? [];
    const has = names.length === 0 ? 'none at all' : names.join(', ');
    const lines = [`the program has no ${wanted} ${show(name)}; it has ${has}`];
    const { skipped } = this.info;
    if (isKernel && (skipped || name.includes('<') || names.length === 0)) {
      const example = show(name.includes('<') ? name : `${name}<...>`);
      lines.push(`A template exists only where it is instantiated. Ask for it with { kernels: [${example}] }.`);
    }
    if (skipped) lines.push('Host code was skipped, and instantiated nothing:', ...skipped);
    return refuse('OL_ERRC_NOT_FOUND', lines.join('\n'));
  }
}

/** True if the device can run the first `byteLength` bytes at `pointer`. */
export function canRunImage(device: DeviceRecord, pointer: unknown, byteLength: number, name: string): boolean {
  const image = copyImage(pointer, byteLength, name);
  if (device.isHost) return false;
  try {
    // The library judges ELF files only, and says no to PTX and fatbins that it would load.
    if (['ptx', 'fatbin'].includes(inspectImage(device, image).format)) return true;
  } catch (error) {
    if (error instanceof OffloadError && error.code === 'OL_ERRC_INVALID_BINARY') return false;
    throw error;
  }
  return device.library.callForWord('olIsValidBinary', device.handle, image, byteLength) !== 0n;
}
