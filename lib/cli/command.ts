import type { parseArgs, ParseArgsConfig } from 'node:util';
import { fail, messageOf } from '../core/errors';

/** What a command found, for people and for `--json`. */
export interface Outcome {
  readonly text: string;
  readonly data: unknown;
  readonly failed?: boolean;
}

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
