// What the three backends (NVIDIA, AMD and the emulator) have in common.
import { fail, OffloadError } from '../../core/errors';
import type { ImageRecord } from '../../image';
import type { Job } from './request';

/** What a backend makes of a module. */
export interface Code {
  /** The image, still without its signatures. */
  readonly bytes: Uint8Array;
  readonly record: ImageRecord;
}

/** What a backend makes of a source. */
export interface Build extends Code {
  /** The source and every header. */
  readonly files: readonly string[];
}

/** How to compile for one kind of device, with what is installed now. Making one starts no process. */
export interface Backend {
  /** What its images depend on, besides the request, the compiler and this package. */
  readonly key: readonly string[];
  build(job: Job): Promise<Build>;
}

/** For `catch`: gives a tool's failure the code of the step that it happened in. */
export function failsAs(code: 'OL_ERRC_ASSEMBLE_FAILURE' | 'OL_ERRC_LINK_FAILURE'): (error: unknown) => never {
  return (error) => {
    throw error instanceof OffloadError && error.code === 'OL_ERRC_COMPILE_FAILURE' ? fail(code, error.message) : error;
  };
}
