// The last attempt at a CUDA source. It preprocesses the source, and then leaves out whatever fails to compile and is
// not needed by the kernels, until the rest does compile. Only a source with errors comes this far.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fail, messageOf } from '../../../core/errors';
import { STAND_INS } from '../dependencies';
import { isSourceError, runClang, runFrontend, type Translation } from '../frontend';
import type { Job } from '../request';
import { headerToSkip, writeStandIn } from './host-headers';
import { declaresKernel, type Omissions, type Problem, repair, type SourceError } from './repairs';

const EXPANDED = 'expanded.i';
const MOST_ERRORS_SHOWN = 20;

/** Each error on one line, at its position in the preprocessed file itself. */
const REPORT_FLAGS = [
  ...['-ferror-limit=0', '-ftemplate-backtrace-limit=0', '-fno-spell-checking', '-fno-caret-diagnostics'],
  ...['-Xclang', '-fno-diagnostics-use-presumed-location'],
];

const describe = ({ place, message }: Problem): string => `${place}: error: ${message}`;

function errorsIn(output: string): SourceError[] {
  const errors: { message: string; positions: { line: number; column: number }[] }[] = [];
  for (const [, line, column, kind, message] of output.matchAll(/^expanded\.i:(\d+):(\d+): ([a-z ]+): (.*)$/gm)) {
    const position = { line: Number(line), column: Number(column) };
    if (kind.endsWith('error')) errors.push({ message, positions: [position] });
    else if (/(requested|required) here$|^called by /.test(message)) errors.at(-1)?.positions.push(position);
  }
  return errors;
}

/** Preprocesses the source, and returns the well-known headers that had to be skipped. */
async function expand(job: Job, flags: readonly string[]): Promise<string[]> {
  for (const headers: string[] = []; ;) {
    try {
      // Only with Microsoft's extensions does the preprocessor expand the macro in `#pragma unroll FACTOR`.
      await runClang(job, [...flags, `-I${STAND_INS}`, '-fms-extensions', '-E', '-o', EXPANDED]);
      return headers;
    } catch (error) {
      const header = headerToSkip(messageOf(error));
      if (header === undefined || headers.includes(header)) throw error;
      headers.push(header);
      await writeStandIn(job.folder, header);
    }
  }
}

/** The errors that remain. Those that the attempt before met too are given as it did, with their lines and notes. */
function failureOf(remaining: readonly Problem[], earlier: string, headers: readonly string[]): Error {
  const reports = earlier.replace(/^\d+ errors? generated.*/m, '').split(/^(?=.*:\d+:\d+: (?:fatal )?error: )/m);
  const inFull = (problem: Problem): string =>
    reports
      .filter((report) => report.startsWith(`${problem.place}:`))
      .map((report) => report.replace(/^In file included from .*\n/gm, '').trimEnd())
      .join('\n') || describe(problem);
  const shown = [...new Set(remaining.slice(0, MOST_ERRORS_SHOWN).map(inFull))];
  const advice =
    `These headers were not found, and were skipped as host code: ${headers.join(', ')}. If a kernel needs a name ` +
    "from one, install the library's development files, and add their folder to includeDirs.";
  return fail('OL_ERRC_COMPILE_FAILURE', ['clang failed:', ...shown, ...(headers.length ? [advice] : [])].join('\n'));
}

/**
 * Compiles what can be kept of a source that failed with these flags and the message `earlier`. It gives up with
 * clang's own error if that matches `needsOtherFlags`.
 */
export async function translateWhatCompiles(
  job: Job,
  flags: readonly string[],
  earlier: string,
  needsOtherFlags: RegExp,
): Promise<Translation> {
  const headers = await expand(job, flags);
  const path = join(job.folder, EXPANDED);
  // clang's driver takes preprocessed CUDA for the host's half. So it is given as a source, with no macros to expand again.
  const isMacro = (flag: string, index: number): boolean =>
    /^-(D|include$)/.test(flag) || flags[index - 1] === '-include';
  const bare = [...flags.filter((flag, index) => !isMacro(flag, index)), '-undef', ...REPORT_FLAGS];
  const omissions: Omissions = { skipped: [], refusals: [] };
  // With one character to a byte, clang's columns are offsets in the text.
  let text = await readFile(path, 'latin1');
  // Text with neither a kernel nor a library in it is not a kernel's source with some bad host code.
  const isRepairable = headers.length > 0 || declaresKernel(text);
  for (let round = 0; ; round++) {
    try {
      const translation = await runFrontend(job, bare, EXPANDED);
      const skipped = [...headers.map((header) => `<${header}> was not found`), ...omissions.skipped.map(describe)];
      return { ...translation, skipped, refusals: omissions.refusals.map(describe) };
    } catch (error) {
      const errors = isSourceError(error) && !needsOtherFlags.test(error.message) ? errorsIn(error.message) : [];
      if (errors.length === 0) throw error;
      if (!isRepairable) throw fail('OL_ERRC_COMPILE_FAILURE', earlier);
      const repaired = repair(text, errors, omissions, round);
      if (repaired.text === text) throw failureOf(repaired.remaining, earlier, headers);
      text = repaired.text;
      await writeFile(path, text, 'latin1');
    }
  }
}
