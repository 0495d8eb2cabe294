// Settings come from process.env at each use, never from getenv: under jest and in Workers the two differ.
import { resolve } from 'node:path';
import { refuse, show } from './errors';

/** A device by its kind, or by its index in `getDevices()`. */
export type DeviceChoice = number | 'gpu' | 'emulator';

function text(name: string): string | undefined {
  return process.env[name] || undefined;
}

function path(name: string): string | undefined {
  const value = text(name);
  return value === undefined ? undefined : resolve(value);
}

export const settings = {
  get prefix(): string | undefined {
    return path('LLVM_OFFLOAD_PREFIX');
  },
  get device(): DeviceChoice | undefined {
    const value = text('LLVM_OFFLOAD_DEVICE');
    if (value === undefined || value === 'gpu' || value === 'emulator') return value;
    if (/^\d+$/.test(value)) return Number(value);
    throw refuse('OL_ERRC_INVALID_VALUE', `LLVM_OFFLOAD_DEVICE is ${show(value)}; set it to gpu, emulator or an index`);
  },
  /** Whose driver the emulator stands in for. */
  get emulate(): 'nvidia' | 'amd' {
    const value = text('LLVM_OFFLOAD_EMULATE') ?? 'nvidia';
    if (value === 'nvidia' || value === 'ptx' || value === 'amd') return value === 'amd' ? value : 'nvidia';
    throw refuse('OL_ERRC_INVALID_VALUE', `LLVM_OFFLOAD_EMULATE is ${show(value)}; set it to nvidia, ptx or amd`);
  },
  /** Whether the emulator is to be given the PTX that an H100 would get. */
  get emulatesPtx(): boolean {
    return text('LLVM_OFFLOAD_EMULATE') === 'ptx';
  },
  /** A folder written by `llvm-offload precompile`. */
  get images(): string | undefined {
    return path('LLVM_OFFLOAD_IMAGES');
  },
  /** A path, or a name to look up on PATH. */
  get clang(): string | undefined {
    return text('LLVM_OFFLOAD_CLANG');
  },
  get cache(): string | undefined {
    return path('LLVM_OFFLOAD_CACHE');
  },
  get check(): boolean {
    const value = text('LLVM_OFFLOAD_CHECK') ?? '0';
    if (value === '0' || value === '1') return value === '1';
    throw refuse('OL_ERRC_INVALID_VALUE', `LLVM_OFFLOAD_CHECK is ${show(value)}; set it to 1 or 0`);
  },
  get trace(): string | undefined {
    return path('LLVM_OFFLOAD_TRACE');
  },
};
