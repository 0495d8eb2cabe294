import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The package's root. A script run from here reaches the build by `require('llvm-offload')`. */
export const ROOT = join(__dirname, '..', '..');

/** Runs a new Node process to its end. */
export function runNode(args: string[], { cwd = ROOT, env = {}, timeout = 100_000 } = {}) {
  const { status, signal, stdout, stderr } = spawnSync(process.execPath, args, {
    cwd,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    timeout,
    killSignal: 'SIGKILL',
    maxBuffer: 1 << 28,
  });
  return { status, signal, stdout, stderr };
}

/** The result of a process that must have ended well. */
export function succeeded(result: ReturnType<typeof runNode>) {
  if (result.status === 0) return result;
  throw new Error(`Node ended with ${result.signal ?? result.status}\n${result.stdout}\n${result.stderr}`);
}

/** Runs the body of an async function in a new Node process, against the build in dist/. */
export function runScript(
  body: string,
  { flags = [], ...options }: Parameters<typeof runNode>[1] & { flags?: string[] } = {},
) {
  const script = `(async () => {\n${body}\n})().catch((error) => { console.error(error); process.exit(1); });`;
  return runNode([...flags, '-e', script], options);
}

/** Runs a script that must end well, and returns the value that its body returns, through JSON. */
export function evaluate(body: string, options?: Parameters<typeof runScript>[1]) {
  const result = runScript(`console.log('\\n' + JSON.stringify(await (async () => {\n${body}\n})()));`, options);
  return JSON.parse(succeeded(result).stdout.trimEnd().split('\n').at(-1));
}

/** A new folder that is removed after the suite. Call it outside any test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'llvm-offload-test-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
