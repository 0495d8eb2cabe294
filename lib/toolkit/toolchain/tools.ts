// Finds clang and its companions, and runs them. No shell is involved.
import { spawn, spawnSync } from 'node:child_process';
import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { listFrom, namesIn, surveyInstallations } from '../../../bindings/installation';
import { fail, messageOf, type OffloadError, refuse } from '../../core/errors';
import { settings } from '../../core/settings';
import { toolchainState } from './state';

/** A program of clang's own installation. */
export type ToolName = 'clang' | 'opt' | 'llvm-link' | 'ld.lld';

/** How to run a program. */
export interface ToolOptions {
  readonly cwd?: string;
  /** What the tool reads on its standard input. */
  readonly input?: string | Uint8Array;
}

/** What a program printed. */
export interface ToolOutput {
  readonly stdout: string;
  readonly stderr: string;
}

// These would change what clang builds, or where it writes, without appearing in any cache key.
const HIDDEN_VARIABLES = /^(CPATH|(C|CPLUS|OBJC|OBJCPLUS)_INCLUDE_PATH|CCC_OVERRIDE_OPTIONS|COMPILER_PATH)$/;

/** Whether `path` is a file that this user may run. */
export function isProgram(path: string): boolean {
  try {
    if (statSync(path, { throwIfNoEntry: false })?.isFile() !== true) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function pathFolders(): string[] {
  return listFrom('PATH').map((folder) => resolve(folder));
}

/** The first program of this name in the folders of `PATH`. */
export function findOnPath(name: string): string | undefined {
  return pathFolders()
    .map((folder) => join(folder, name))
    .find(isProgram);
}

/** A clang's major version, from the folder of its own headers or from its name. Null for a wrapper script. */
function releaseOf(clang: string): number | null {
  const real = realpathSync(clang);
  const named = /^clang-(\d+)$/.exec(basename(real)) ?? /^clang-(\d+)$/.exec(basename(clang));
  if (named) return Number(named[1]);
  const releases = ['lib', 'lib64']
    .flatMap((folder) => namesIn(join(dirname(real), '..', folder, 'clang')))
    .map((name) => parseInt(name, 10))
    .filter(Number.isInteger);
  return releases.length > 0 ? Math.max(...releases) : null;
}

/** The clang beside the runtime libraries, or else the newest on `PATH`. */
function defaultClang(): string | undefined {
  const installation = surveyInstallations().chosen;
  if (installation !== null) {
    const own = [`clang-${installation.release}`, 'clang'].map((name) => join(installation.prefix, 'bin', name));
    const found = own.find(isProgram);
    if (found !== undefined) return found;
  }
  return pathFolders()
    .flatMap((folder) => namesIn(folder, /^clang(-\d+)?$/).map((name) => join(folder, name)))
    .filter(isProgram)
    .map((path) => ({ path, release: releaseOf(path) ?? 0 }))
    .sort((a, b) => b.release - a.release)[0]?.path;
}

function howToInstall(release: number): string {
  return (
    `Install clang, lld and LLVM's tools (Debian and Ubuntu: apt install clang-${release} lld-${release} ` +
    `llvm-${release}; Fedora: dnf install clang lld llvm), or set LLVM_OFFLOAD_CLANG to a clang that has them.`
  );
}

function searchClang(): string {
  const named = settings.clang;
  const found = named === undefined ? defaultClang() : named.includes('/') ? resolve(named) : findOnPath(named);
  if (found !== undefined && isProgram(found)) return found;
  const installation = surveyInstallations().chosen;
  const problem =
    named === undefined
      ? `Found no clang ${installation ? `in ${join(installation.prefix, 'bin')} or ` : ''}on PATH.`
      : `LLVM_OFFLOAD_CLANG names ${named}, which is not ${named.includes('/') ? 'a program' : 'on PATH'}.`;
  throw refuse('OL_ERRC_HOST_TOOL_NOT_FOUND', `${problem} ${howToInstall(22)}`);
}

/** Searches again only if a setting has changed, or the clang that was found is gone. */
function findClang(): string {
  const state = toolchainState();
  const current = JSON.stringify([settings.clang, settings.prefix, process.env.PATH]);
  if (state.clang?.settings !== current || !isProgram(state.clang.path)) {
    state.clang = { settings: current, path: searchClang() };
  }
  return state.clang.path;
}

/** The tool of the same LLVM release as `clang`. */
function companionOf(clang: string, name: ToolName): string | undefined {
  const beside = join(dirname(realpathSync(clang)), name);
  if (isProgram(beside)) return beside;
  const release = releaseOf(clang);
  if (release !== null) return findOnPath(`${name}-${release}`);
  // A wrapper script tells nothing about its installation, and most likely runs the usual clang.
  const usual = defaultClang();
  return usual === undefined || usual === clang ? findOnPath(name) : companionOf(usual, name);
}

/** The path of clang, or of a tool of the same installation. It starts no process. */
export function findTool(name: ToolName): string {
  const clang = findClang();
  const found = name === 'clang' ? clang : companionOf(clang, name);
  if (found !== undefined) return found;
  throw refuse(
    'OL_ERRC_HOST_TOOL_NOT_FOUND',
    `Found no ${name} beside ${realpathSync(clang)}. ${howToInstall(releaseOf(clang) ?? 22)}`,
  );
}

/** Text that changes when the file is replaced. */
export function fileFingerprint(path: string): string {
  const { size, mtimeMs } = statSync(path);
  return `${realpathSync(path)} ${size} ${mtimeMs}`;
}

/** Identifies the compiler, for cache keys. It starts no process. */
export function toolchainFingerprint(): string {
  return fileFingerprint(findClang());
}

function environment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !HIDDEN_VARIABLES.test(name)));
}

function notStarted(program: string, error: unknown): OffloadError {
  const { code } = error as NodeJS.ErrnoException;
  const missing = code === 'ENOENT' || code === 'EACCES' || code === 'ENOEXEC';
  const message = `${program} could not be started: ${messageOf(error)}`;
  return fail(missing ? 'OL_ERRC_HOST_TOOL_NOT_FOUND' : 'OL_ERRC_OUT_OF_RESOURCES', message, { cause: error });
}

function failed(program: string, status: number | null, signal: string | null, stderr: string): OffloadError {
  const ending = signal === null ? (stderr.trim() ? 'failed' : `exited with ${status}`) : `was ended by ${signal}`;
  // LLVM follows a fatal error with pages of its own stack, which would bury the cause.
  const [cause, dump] = stderr.split(/^PLEASE submit a bug report/m);
  // A crash has no cause to print. The dump's numbered lines, after the command's, say what it was working on.
  const message =
    cause || (dump === undefined ? '' : `It crashed.\n${dump.match(/^[1-9]\d*\.\t.*\n/gm)?.join('') ?? ''}`);
  return fail('OL_ERRC_COMPILE_FAILURE', `${basename(program)} ${ending}:\n${message}`.trimEnd());
}

/**
 * A Worker runs no exit listener when it is terminated, or when the main thread exits. util-linux's setpriv has the
 * kernel kill the program when the thread that started it ends.
 */
function boundToThread(program: string, args: readonly string[]): [string, readonly string[]] {
  const setpriv = isMainThread || !isProgram(program) ? undefined : findOnPath('setpriv');
  return setpriv === undefined ? [program, args] : [setpriv, ['--pdeathsig', 'KILL', '--', program, ...args]];
}

/**
 * Runs any program to its end, and kills it if this process exits first.
 * A failure is `OL_ERRC_COMPILE_FAILURE`, with what the program printed.
 */
export function runProgram(program: string, args: readonly string[], options: ToolOptions = {}): Promise<ToolOutput> {
  return new Promise((resolve, reject) => {
    try {
      const child = spawn(...boundToThread(program, args), { cwd: options.cwd, env: environment() });
      child.on('error', (error) => reject(notStarted(program, error)));
      // A program that could not start has no id, or no pipes, and the error above follows.
      if (!child.stdin || child.pid === undefined) return;
      // What the program has started, such as clang's linker, finds its folder gone and ends by itself.
      const withdrawCleanup = toolchainState().cleanups.add(() => child.kill('SIGKILL'));
      child.on('exit', withdrawCleanup);
      const output = { stdout: '', stderr: '' };
      child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
      child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
      child.on('close', (status, signal) => {
        if (status === 0) resolve(output);
        else reject(failed(program, status, signal, output.stderr));
      });
      // A tool that fails early closes its input, and its status tells more than the broken pipe does.
      child.stdin.on('error', () => undefined).end(options.input);
    } catch (error) {
      reject(notStarted(program, error));
    }
  });
}

/** Runs one of clang's tools as `runProgram` does. */
export async function runTool(name: ToolName, args: readonly string[], options?: ToolOptions): Promise<ToolOutput> {
  return runProgram(findTool(name), args, options);
}

/** Runs a tool, and blocks until it has ended. */
export function runToolSync(name: ToolName, args: readonly string[], { cwd, input }: ToolOptions = {}): ToolOutput {
  const program = findTool(name);
  const result = spawnSync(program, args, { cwd, input, env: environment(), encoding: 'utf8', maxBuffer: Infinity });
  if (result.status === 0) return { stdout: result.stdout, stderr: result.stderr };
  if (result.status === null && result.signal === null) throw notStarted(program, result.error);
  throw failed(program, result.status, result.signal, result.stderr);
}
