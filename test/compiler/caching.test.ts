import { appendFileSync, mkdtempSync, rmSync, statSync, truncateSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileImage } from '../../lib/toolkit/compiler';
import { parseRule } from '../../lib/toolkit/compiler/dependencies';
import { readImage } from '../../lib/image';
import { findTool } from '../../lib/toolkit/toolchain/tools';
import { evaluate, scratchFolder } from '../support/child';
import { countingWrapper, filesUnder, restoreEnvironment, writeFile, writeScript } from '../toolchain/support';

const scratch = scratchFolder();
const realClang = findTool('clang');
let folder, clang;
restoreEnvironment();
beforeEach(() => {
  folder = mkdtempSync(join(scratch, 'é $# '));
  clang = countingWrapper(join(folder, 'clang'), realClang);
  Object.assign(process.env, { LLVM_OFFLOAD_CACHE: join(folder, 'cache'), LLVM_OFFLOAD_CLANG: clang.path });
});

const KERNEL = '#include <gpuintrin.h>\n__gpu_kernel void k(T a) {}';
const PLAIN = `typedef int T;\n${KERNEL}`;
const header = (name, type) => writeFile(join(folder, name), `typedef ${type} T;`);

/** The type of the kernel's parameter, and whether clang was needed. */
async function build(source, options = {}) {
  const before = clang.runs();
  const image = await compileImage(source, { target: 'sm_90', format: 'ptx', ...options });
  return `${readImage(image).kernels[0].parameters[0].type} ${clang.runs() > before ? 'built' : 'cached'}`;
}

it('starts no process for a hit, in another process either', async () => {
  const script = `
    const processes = require('node:child_process');
    let started = 0;
    for (const name of ['spawn', 'spawnSync', 'execFileSync']) {
      const original = processes[name];
      processes[name] = (...args) => (started++, original(...args));
    }
    const { compileImage } = require('llvm-offload');
    for (const target of ['emulator', 'sm_90', 'gfx90a']) await compileImage(${JSON.stringify(PLAIN)}, { target });
    return started;`;
  expect(evaluate(script)).toBeGreaterThan(0);
  expect(evaluate(script)).toBe(0);
});

it('is keyed by the options and the compiler', async () => {
  expect(await build(KERNEL, { defines: { T: 'int', U: 1 } })).toBe('i32 built');
  expect(await build(KERNEL, { defines: { U: 1, T: 'int' } })).toBe('i32 cached');
  expect(await build(KERNEL, { defines: { T: 'char', U: 1 } })).toBe('i8 built');
  expect(await build(KERNEL, { defines: { T: 'char', U: 1 }, target: 'sm_80' })).toBe('i8 built');
  appendFileSync(clang.path, '\n');
  expect(await build(KERNEL, { defines: { T: 'char', U: 1 } })).toBe('i8 built');
});

it('keeps checked and unchecked builds for the emulator apart', async () => {
  const results = [];
  for (const check of ['0', '1', '0', '1']) {
    process.env.LLVM_OFFLOAD_CHECK = check;
    results.push(await build(PLAIN, { target: 'emulator', format: undefined }));
  }
  expect(results).toEqual(['i32 built', 'i32 built', 'i32 cached', 'i32 cached']);
});

it("follows the contents of a header's header, not its size or time", async () => {
  writeFile(join(folder, 'outer.h'), '#include "deep/inner.h"');
  const url = pathToFileURL(writeFile(join(folder, 'k.c'), `#include "outer.h"\n${KERNEL}`));
  const results = [];
  for (const type of ['short', 'short', 'float', 'short']) {
    utimesSync(header('deep/inner.h', type), 1000, 1000);
    results.push(await build(url));
  }
  expect(results).toEqual(['i16 built', 'i16 cached', 'f32 built', 'i16 cached']);
  rmSync(join(folder, 'deep', 'inner.h'));
  await expect(build(url)).rejects.toThrow("'deep/inner.h' file not found");
});

it('notices a new header that hides the old one, or that the source asked about', async () => {
  const options = { includeDirs: [join(folder, 'first'), join(folder, 'second')] };
  const source = `#if __has_include(<optional.h>)\n#include <optional.h>\n#else\n#include <sub/t.h>\n#endif\n${KERNEL}`;
  header('second/sub/t.h', 'int');
  expect([await build(source, options), await build(source, options)]).toEqual(['i32 built', 'i32 cached']);
  header('first/sub/t.h', 'char');
  expect(await build(source, options)).toBe('i8 built');
  header('second/optional.h', 'long');
  expect(await build(source, options)).toBe('i64 built');
});

it('keeps nothing if a header changed during the compile', async () => {
  const path = header('t.h', 'int');
  writeScript(clang.path, `printf . >> '${clang.path}.log'\n'${realClang}' "$@" && echo 'typedef char T;' > '${path}'`);
  const again = () => build(`#include <t.h>\n${KERNEL}`, { includeDirs: [folder] });
  expect([await again(), await again()]).toEqual(['i32 built', 'i8 built']);
});

it('rebuilds a damaged entry', async () => {
  await build(PLAIN);
  const [entry] = filesUnder(join(folder, 'cache'), 'entry');
  truncateSync(entry, statSync(entry).size - 1);
  expect([await build(PLAIN), await build(PLAIN)]).toEqual(['i32 built', 'i32 cached']);
});

it('shares one build among concurrent compiles, each of which gets its own bytes', async () => {
  await build(`${PLAIN}\n`);
  const runsForOne = clang.runs();
  const images = await Promise.all([1, 2, 3].map(() => compileImage(PLAIN, { target: 'sm_90', format: 'ptx' })));
  expect(clang.runs()).toBe(2 * runsForOne);
  images[0].fill(0);
  expect(readImage(images[1]).kernels).toHaveLength(1);
  expect(images[2]).toEqual(images[1]);
});

it('shares a failure too, and does not remember it', async () => {
  const again = () => build(`#include <t.h>\n${KERNEL}`, { includeDirs: [folder] });
  expect((await Promise.allSettled([again(), again()])).map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  expect(clang.runs()).toBe(1);
  header('t.h', 'int');
  expect(await again()).toBe('i32 built');
});

it.each(['emulator', 'sm_90', 'gfx90a'])('lets timers run whenever clang does, for %s', async (target) => {
  // Each run of clang waits for a file that only this process's timer writes.
  const gate = join(folder, 'gate');
  const wait = `rm -f '${gate}'; for _ in $(seq 1000); do [ -e '${gate}' ] && break; sleep 0.01; done`;
  writeScript(clang.path, `${wait}\n[ -e '${gate}' ] && exec '${realClang}' "$@"`);
  const timer = setInterval(() => writeFile(gate, ''), 5);
  try {
    expect(readImage(await compileImage(PLAIN, { target })).kernels).toHaveLength(1);
  } finally {
    clearInterval(timer);
  }
});

it("reads the escapes in clang's list of files", () => {
  expect(parseRule('image: a.c /x\\ y/\\#1.h \\\n  /$$z:é.h\n')).toEqual(['a.c', '/x y/#1.h', '/$z:é.h']);
});
