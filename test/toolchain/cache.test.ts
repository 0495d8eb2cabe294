import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { CACHE_LIMITS, cachedFileSync, digestOf } from '../../lib/toolkit/toolchain/cache';
import { ROOT, scratchFolder } from '../support/child';
import { thrownBy } from '../support/errors';
import { filesUnder, pathsUnder, restoreEnvironment, writeFile } from './support';

const scratch = scratchFolder();
const limits = { ...CACHE_LIMITS };
let folder, cache, builds;
restoreEnvironment();
beforeEach(() => {
  folder = fs.mkdtempSync(join(scratch, 'case-'));
  cache = process.env.LLVM_OFFLOAD_CACHE = join(folder, 'cache é');
  process.env.TMPDIR = join(folder, 'temporary');
  builds = 0;
  Object.assign(CACHE_LIMITS, limits);
});

function fetch(key, content = `built for ${key}`) {
  return cachedFileSync([key], 'file', (path) => (builds++, fs.writeFileSync(path, content)));
}

it('builds once for each key', () => {
  const paths = ['a', 'b', 'a', 'b'].map((key) => fetch(key));
  expect(paths.map((path) => fs.readFileSync(path, 'utf8').at(-1))).toEqual(['a', 'b', 'a', 'b']);
  expect(builds).toBe(2);
});

it('tells keys apart that differ only in where their parts end', () => {
  expect(new Set([['ab', 'c'], ['a', 'bc'], ['abc'], ['abc', '']].map(digestOf)).size).toBe(4);
});

it.each([
  ['emptied', (path) => fs.truncateSync(path)],
  ['changed', (path) => fs.writeFileSync(path, 'built for b')],
  ['removed', (path) => fs.rmSync(path)],
  ['replaced by a folder', (path) => (fs.rmSync(path), writeFile(join(path, 'inner'), ''))],
  ['left without its folder', (path) => (fs.rmSync(dirname(path), { recursive: true }), writeFile(dirname(path), ''))],
  ['lost with the whole cache', () => fs.rmSync(cache, { recursive: true })],
])('rebuilds a file that was %s', (_, damage) => {
  damage(fetch('a'));
  expect(fs.readFileSync(fetch('a'), 'utf8')).toBe('built for a');
  fetch('a');
  expect(builds).toBe(2);
});

it('keeps nothing of a build that failed', () => {
  const build = (path) => {
    fs.writeFileSync(path, 'half');
    throw new Error('it failed');
  };
  expect(() => cachedFileSync(['a'], 'file', build)).toThrow('it failed');
  expect(filesUnder(cache, 'file')).toEqual([]);
});

it('lets nobody else read or write anything in it', () => {
  fetch('a');
  expect([cache, ...pathsUnder(cache)].filter((path) => fs.statSync(path).mode & 0o077)).toEqual([]);
});

it('does not trust a folder that others may write to', () => {
  const first = fetch('a');
  fs.chmodSync(join(first, '..', '..', '..'), 0o777);
  expect(fetch('a').startsWith(process.env.TMPDIR)).toBe(true);
  expect(builds).toBe(2);
});

it('follows XDG_CACHE_HOME, and then HOME', () => {
  delete process.env.LLVM_OFFLOAD_CACHE;
  Object.assign(process.env, { XDG_CACHE_HOME: join(folder, 'xdg'), HOME: join(folder, 'home') });
  expect(fetch('a')).toContain(join(folder, 'xdg', 'llvm-offload'));
  delete process.env.XDG_CACHE_HOME;
  expect(fetch('a')).toContain(join(folder, 'home', '.cache', 'llvm-offload'));
});

it('still caches when the home folder cannot be written, and says so when nothing can', () => {
  delete process.env.LLVM_OFFLOAD_CACHE;
  delete process.env.XDG_CACHE_HOME;
  // Permissions would not stop root, and a file in the folder's place stops everyone.
  process.env.HOME = writeFile(join(folder, 'home'), '');
  expect([fetch('a'), fetch('a')].every((path) => path.startsWith(process.env.TMPDIR))).toBe(true);
  expect(builds).toBe(1);

  process.env.TMPDIR = process.env.HOME;
  const error = thrownBy(() => fetch('a'));
  expect(error.code).toBe('OL_ERRC_HOST_IO');
  expect(error.message).toContain('LLVM_OFFLOAD_CACHE');
});

it('drops what was used longest ago to stay within its size, and touches no file but its own', () => {
  const bystander = writeFile(join(cache, '0'.repeat(32), '1'.repeat(32), 'notes'), 'x'.repeat(9000));
  CACHE_LIMITS.bytes = 3500;
  const store = (key) => fetch(key, key.repeat(1000));
  ['a', 'b', 'c'].forEach((key, index) => fs.utimesSync(dirname(store(key)), index, index));
  store('a');
  store('d');
  const kept = filesUnder(cache, 'file').map((path) => fs.readFileSync(path, 'utf8')[0]);
  expect(kept.sort()).toEqual(['a', 'c', 'd']);
  expect(fs.existsSync(bystander)).toBe(true);
});

it('clears away what a killed build left, but not a running one', () => {
  const root = join(fetch('a'), '..', '..', '..');
  const [killed, running] = ['killed', 'running'].map((name) => writeFile(join(root, `building-${name}`, 'x'), ''));
  for (const path of [dirname(killed), join(root, 'trimmed')]) fs.utimesSync(path, 0, 0);
  fetch('b');
  expect([killed, running].map((path) => fs.existsSync(path))).toEqual([false, true]);
});

it('gives whole files to many processes that fill it at once', async () => {
  const script = `
    const fs = require('node:fs');
    const { cachedFileSync } = require('./dist/lib/toolkit/toolchain/cache');
    let whole = 0;
    for (let key = 0; key < 60; key++) {
      const content = String(key).repeat(50000);
      const path = cachedFileSync([String(key)], 'file', (path) => fs.writeFileSync(path, content));
      whole += fs.readFileSync(path, 'utf8') === content;
    }
    console.log(whole);`;
  const run = () => promisify(execFile)(process.execPath, ['-e', script], { cwd: ROOT, env: process.env });
  const results = await Promise.all(Array.from({ length: 6 }, run));
  expect(results.map(({ stdout }) => Number(stdout))).toEqual(Array(6).fill(60));
  expect(filesUnder(cache, 'file')).toHaveLength(60);
});
