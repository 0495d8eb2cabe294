import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import type { parseArgs, ParseArgsConfig } from 'node:util';
import { fail, messageOf } from '../../core/errors';

/** What a command found, for people and for `--json`. */
export interface Outcome {
  readonly text: string;
  readonly data: unknown;
  readonly failed?: boolean;
}

/** One subcommand of `llvm-offload`. */
export interface Command {
  readonly summary: string;
  /** The name of its one operand, if it takes one. */
  readonly operand?: string;
  readonly options?: ParseArgsConfig['options'];
  readonly optionsHelp?: string;
  run(values: ReturnType<typeof parseArgs>['values'], operand: string): Outcome | Promise<Outcome>;
}

/** A wrong command line. */
export class UsageError extends Error {}

/** Does something with a file, and names the file if that fails. */
export function withFile<Result>(verb: string, path: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw fail('OL_ERRC_HOST_IO', `cannot ${verb} ${path}: ${messageOf(error)}`);
  }
}

/** A pipe or a device has no size to check, and may never end. Node itself refuses a regular file over 2 GiB. */
const LONGEST_STREAM_BYTES = 64 << 20;

/** The contents of a file that the user named. */
export function readInput(path: string): Buffer {
  return withFile('read', path, () => {
    if (statSync(path).isFile()) return readFileSync(path);
    const [descriptor, bytes] = [openSync(path, 'r'), Buffer.allocUnsafe(LONGEST_STREAM_BYTES + 1)];
    try {
      for (let length = 0, count; length < bytes.length; length += count) {
        count = readSync(descriptor, bytes.subarray(length));
        if (count === 0) return bytes.subarray(0, length);
      }
      throw new Error(`it is not a regular file, and goes on past the limit of ${LONGEST_STREAM_BYTES >> 20} MiB`);
    } finally {
      closeSync(descriptor);
    }
  });
}

/** The version of this package. */
export function packageVersion(): string {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return (require('llvm-offload/package.json') as { version: string }).version;
}
