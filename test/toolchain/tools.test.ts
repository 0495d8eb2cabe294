import { realpathSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findTool, runTool, runToolSync, toolchainFingerprint } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';
import { rejectionOf, thrownBy } from '../support/errors';
import { restoreEnvironment, writeFile, writeScript } from './support';

const folder = scratchFolder();
restoreEnvironment();

/** An installation that has the runtime and no compiler. */
function useBareInstallation(name) {
  writeFile(join(folder, name, 'lib', 'libLLVMOffload.so.23.1'), '');
  process.env.LLVM_OFFLOAD_PREFIX = join(folder, name);
  delete process.env.LLVM_OFFLOAD_CLANG;
}

describe('finding clang', () => {
  it("prefers the installation's own to a newer one on PATH", () => {
    useBareInstallation('own');
    const own = writeScript(join(folder, 'own', 'bin', 'clang'), '');
    process.env.PATH = dirname(writeScript(join(folder, 'newer', 'clang-99'), ''));
    expect(findTool('clang')).toBe(own);
  });

  it('takes the newest on PATH when the installation has none, whatever it is called', () => {
    useBareInstallation('bare');
    writeScript(join(folder, 'old', 'clang-9'), '');
    const numbered = writeScript(join(folder, 'old', 'clang-21'), '');
    writeScript(join(folder, 'old', 'clang-format-30'), '');
    writeFile(join(folder, 'old', 'clang-31'), 'not a program');
    process.env.PATH = join(folder, 'old');
    expect(findTool('clang')).toBe(numbered);

    const plain = writeScript(join(folder, 'plain', 'bin', 'clang'), '');
    writeFile(join(folder, 'plain', 'lib', 'clang', '22', 'include', 'stddef.h'), '');
    process.env.PATH += `:${dirname(plain)}`;
    expect(findTool('clang')).toBe(plain);
  });

  it('says where it looked and what to install when there is none', () => {
    useBareInstallation('bare');
    process.env.PATH = '';
    const error = thrownBy(() => findTool('clang'));
    expect(error.code).toBe('OL_ERRC_HOST_TOOL_NOT_FOUND');
    expect(error.message).toContain(`in ${join(folder, 'bare', 'bin')} or on PATH`);
    expect(error.message).toContain('apt install clang-22');
  });

  it.each(['/no/such/clang', 'no-such-clang', folder])('does not fall back when LLVM_OFFLOAD_CLANG is %s', (name) => {
    process.env.LLVM_OFFLOAD_CLANG = name;
    const error = thrownBy(toolchainFingerprint);
    expect(error.code).toBe('OL_ERRC_HOST_TOOL_NOT_FOUND');
    expect(error.message).toContain(`LLVM_OFFLOAD_CLANG names ${name}`);
  });

  it("never takes another release's tool", () => {
    process.env.LLVM_OFFLOAD_CLANG = writeScript(join(folder, 'alone', 'clang-98'), '');
    expect(thrownBy(() => findTool('ld.lld')).message).toMatch(/no ld\.lld beside .*clang-98.*lld-98/);
  });

  it('gives a wrapper script the tools of the usual clang', () => {
    const usual = realpathSync(findTool('opt'));
    process.env.LLVM_OFFLOAD_CLANG = writeScript(join(folder, 'wrapper', 'cc'), '');
    expect(realpathSync(findTool('opt'))).toBe(usual);
  });

  it('has another fingerprint once the compiler is replaced', () => {
    const clang = (process.env.LLVM_OFFLOAD_CLANG = writeScript(join(folder, 'updated', 'clang'), ''));
    const before = toolchainFingerprint();
    expect(toolchainFingerprint()).toBe(before);
    utimesSync(clang, 1000, 1000);
    expect(toolchainFingerprint()).not.toBe(before);
  });
});

describe.each([
  ['runTool', runTool],
  ['runToolSync', async (name, args, options?) => runToolSync(name, args, options)],
])('%s', (_, run) => {
  it('passes arguments and input as they are', async () => {
    const { stdout } = await run('clang', ['-E', '-P', '-DA=$(echo é); `x` > "y"', '-x', 'c', '-'], { input: 'A' });
    expect(stdout.trim()).toBe('$(echo é); `x` > "y"');
  });

  it("fails with the tool's message, even if it left its input unread", async () => {
    const error = await rejectionOf(run('clang', ['--no-such-flag'], { input: new Uint8Array(1 << 22) }));
    expect(error).toMatchObject({ code: 'OL_ERRC_COMPILE_FAILURE', origin: 'runtime' });
    expect(error.message).toContain('--no-such-flag');
  });

  it('names the signal that ended a tool', async () => {
    process.env.LLVM_OFFLOAD_CLANG = writeScript(join(folder, 'killed', 'clang'), 'kill -9 $$');
    expect((await rejectionOf(run('clang', []))).message).toBe('clang was ended by SIGKILL:');
  });

  it('hides CPATH, which no cache key holds', async () => {
    process.env.CPATH = dirname(writeFile(join(folder, 'headers', 'stray.h'), ''));
    const error = await rejectionOf(run('clang', ['-E', '-x', 'c', '-'], { input: '#include <stray.h>' }));
    expect(error.message).toContain("'stray.h' file not found");
  });
});
