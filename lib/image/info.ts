import { type OffloadError, refuse } from '../core/errors';
import type { OpaqueType } from '../core/parameters';
import type { GlobalSignature, KernelSignature } from '../core/signature';

/** `intel` is an ELF file for Intel's GPUs: native code, or SPIR-V in LLVM's wrapping. */
export type ImageFormat = 'cubin' | 'ptx' | 'fatbin' | 'amdgpu' | 'spirv' | 'intel' | 'emulator';

/** What an image says about itself. */
export interface ImageInfo {
  readonly format: ImageFormat;
  /** Such as `sm_90`, `gfx90a:xnack+` or `emulator`. Null where the image does not tell. */
  readonly target: string | null;
  /** Null where they cannot be read. */
  readonly kernels: readonly KernelSignature[] | null;
  readonly globals: readonly GlobalSignature[] | null;
  /** For an emulator image, which emulator and which CPU it was built for. */
  readonly emulator?: string;
  /** Why some of the source's headers and host code were skipped. */
  readonly skipped?: readonly string[];
}

/** The error for an image of a known kind that is not whole. */
export function damaged(kind: string, problem: string): OffloadError {
  return refuse('OL_ERRC_INVALID_BINARY', `the image is ${kind} that is truncated or damaged: ${problem}`);
}

/** The type of a parameter of which only the size is known. */
export function bytesType(size: number, alignment = 1): OpaqueType {
  return { kind: 'opaque', name: size === 1 ? '1 byte' : `${size} bytes`, size, alignment };
}

/** The same memory, with Buffer's readers. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
