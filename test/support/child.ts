import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** The package's root. A script run from here reaches the build by `require('llvm-offload')`. */
export const ROOT = join(__dirname, '..', '..');

/** Runs the body of an async function in a new Node process, against the build in dist/. */
export function runScript(body: string, { env = {}, flags = [] as string[], timeout = 100_000 } = {}) {
  const script = `(async () => {\n${body}\n})().catch((error) => { console.error(error); process.exit(1); });`;
  const { status, signal, stdout, stderr } = spawnSync(process.execPath, [...flags, '-e', script], {
    cwd: ROOT,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    timeout,
    killSignal: 'SIGKILL',
    maxBuffer: 1 << 28,
  });
  return { status, signal, stdout, stderr };
}

/** Runs a script that must end well, and returns the value that its body returns, through JSON. */
export function evaluate(body: string, options?: Parameters<typeof runScript>[1]) {
  const result = runScript(`console.log('\\n' + JSON.stringify(await (async () => {\n${body}\n})()));`, options);
  if (result.status !== 0) throw new Error(`the script ended with ${result.signal ?? result.status}\n${result.stderr}`);
  return JSON.parse(result.stdout.trimEnd().split('\n').at(-1));
}

/** A new folder that is removed after the suite. Call it outside any test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'llvm-offload-test-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
