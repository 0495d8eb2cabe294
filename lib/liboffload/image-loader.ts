// Loads and unloads one device's images. liboffload never frees its copy of an image, so a program that is loaded and
// disposed again and again would take ever more memory. From its second load on, such a program stays loaded when it is
// disposed, and the next load of the same bytes gets it back with its variables reset.
import { createHash } from 'node:crypto';
import * as ol from '../../bindings/constants';
import type { CudaContext } from '../../bindings/cuda-direct';
import { loadLiboffload } from '../../bindings/liboffload';
import { atWorkerEnd, type Call, UNLOAD_PROGRAMS } from '../../bindings/worker-cleanup';
import { OffloadError } from '../core/errors';
import type { ImageInfo } from '../image';
import { onMemoryPressure } from '../memory/allocations';
import { askAbout } from './answers';
import type { Library } from './library';

/** What the loader needs of its device. */
interface LoaderDevice {
  readonly library: Library;
  readonly handle: bigint;
  readonly host: { readonly handle: bigint } | null;
  readonly context: CudaContext | null;
}

/** A variable, and the bytes that it had when its image was loaded. */
interface SavedVariable {
  readonly address: bigint;
  readonly bytes: Uint8Array;
}

/** An image that the library has loaded. */
export interface LoadedImage {
  /** Its `ol_program_handle_t`. */
  readonly handle: bigint;
  readonly hash: string;
  /** Null unless it can be reset, and so used again. */
  readonly variables: readonly SavedVariable[] | null;
  /** Roughly the memory that it takes. */
  readonly byteLength: number;
  readonly canUnload: boolean;
  /** Set where a Worker's end would otherwise leave it loaded. */
  readonly cancelUnloading: (() => void) | null;
}

/** The most memory that one device's idle images may take, and the least that one of them is counted as. */
const MOST_IDLE_BYTES = 64 << 20;
const LEAST_IMAGE_BYTES = 64 << 10;

/** The images of one device. */
export class ImageLoader {
  private readonly seenHashes = new Set<string>();
  /** The least recently used comes first. */
  private readonly idle: LoadedImage[] = [];
  private idleBytes = 0;

  constructor(private readonly device: () => LoaderDevice) {}

  /** Loads an image that has been checked, and has a NUL after it. */
  load(image: Uint8Array, info: ImageInfo): LoadedImage {
    const { library, handle: device, host } = this.device();
    const hash = createHash('sha256').update(image).digest('base64');
    const index = this.idle.findLastIndex((each) => each.hash === hash);
    if (index >= 0) {
      const reused = this.takeIdle(index);
      for (const { address, bytes } of reused.variables ?? []) {
        library.call('olMemcpy', null, address, device, bytes, host?.handle ?? null, bytes.length);
      }
      return reused;
    }
    const size = info.format === 'ptx' ? image.length : image.length - 1;
    const handle = library.callForWord('olCreateProgram', device, image, size);
    const canUnload = library.has('unloading PTX') || (info.format !== 'ptx' && info.format !== 'fatbin');
    // The library's last shutdown would try to unload it, and fail halfway. With this reference none is the last.
    if (!canUnload) library.call('olInit', null);
    const cancelUnloading = canUnload ? atWorkerEnd(() => this.callsToUnload(handle), UNLOAD_PROGRAMS) : null;
    const variables = this.seenHashes.has(hash) || !canUnload ? this.saveVariables(handle, image, info) : null;
    this.seenHashes.add(hash);
    const byteLength = (variables ?? []).reduce((sum, { bytes }) => sum + bytes.length, size);
    return { handle, hash, variables, byteLength: Math.max(byteLength, LEAST_IMAGE_BYTES), canUnload, cancelUnloading };
  }

  /** Takes back an image that no work uses any more. */
  release(image: LoadedImage): void {
    if (image.variables === null) return this.unload(image);
    onMemoryPressure(this.unloadIdle);
    this.idle.push(image);
    this.idleBytes += image.byteLength;
    while (this.idleBytes > MOST_IDLE_BYTES) this.unload(this.takeIdle(0));
  }

  /** Unloads the images that are only kept for their next load. */
  readonly unloadIdle = (): void => {
    while (this.idle.length > 0) this.unload(this.takeIdle(0));
  };

  private takeIdle(index: number): LoadedImage {
    const [image] = this.idle.splice(index, 1);
    this.idleBytes -= image.byteLength;
    return image;
  }

  private callsToUnload(handle: bigint): Call[] {
    const { context } = this.device();
    const destroy: Call = [loadLiboffload().addressOf('olDestroyProgram'), handle];
    return context === null ? [destroy] : [[context.setterAddress, context.handle], destroy];
  }

  private unload({ handle, canUnload, cancelUnloading }: LoadedImage): void {
    const { library, context } = this.device();
    cancelUnloading?.();
    context?.makeCurrent();
    // Only a lost device refuses, and the waits on it have reported that.
    if (canUnload) library.functions.olDestroyProgram(handle);
  }

  private saveVariables(program: bigint, image: Uint8Array, info: ImageInfo): SavedVariable[] | null {
    const { library, handle: device, host } = this.device();
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- most programs never need its readers
    const { writableVariables } = require('../image/variables') as typeof import('../image/variables');
    const names = writableVariables(image, info);
    if (names === null || host === null) return null;
    const saved: SavedVariable[] = [];
    let byteLength = image.length;
    try {
      for (const name of names) {
        const symbol = library.callForWord('olGetSymbol', program, name, ol.OL_SYMBOL_KIND_GLOBAL_VARIABLE);
        const size = askAbout(library, 'Symbol', symbol, ol.OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE);
        if ((byteLength += size) > MOST_IDLE_BYTES) return null;
        const address = askAbout(library, 'Symbol', symbol, ol.OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS);
        const bytes = new Uint8Array(size);
        library.call('olMemcpy', null, bytes, host.handle, address, device, size);
        saved.push({ address, bytes });
      }
    } catch (error) {
      // The driver does not show every static variable, and one that it hides could not be reset.
      if (error instanceof OffloadError) return null;
      throw error;
    }
    return saved;
  }
}
