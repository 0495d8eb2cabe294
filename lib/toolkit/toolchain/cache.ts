// The cache of compiled things. An entry is ROOT/<key>/<digest of the file>/<file name>, and arrives by one rename.
// So a reader sees all of it or none, a damaged file no longer matches its folder, and processes need no lock.
import { createHash } from 'node:crypto';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { namesIn } from '../../../bindings/installation';
import { fail, messageOf } from '../../core/errors';
import { openScratch, readableRoots, SCRATCH_PREFIX } from './cache-folders';
import { attempt } from './exit-cleanups';
import { toolchainState } from './state';

/** Everything that a cached file depends on. */
export type KeyParts = readonly (string | Uint8Array)[];

/** Past these, the entries that were used longest ago are removed. */
export const CACHE_LIMITS = { bytes: 256 * 2 ** 20, entries: 4096, entriesPerKey: 8 };

const TRIM_INTERVAL_MILLISECONDS = 60_000;
const ABANDONED_MILLISECONDS = 6 * 3_600_000;
const DIGEST = /^[0-9a-f]{32}$/;

/** A hash of the parts. `['ab', 'c']` and `['a', 'bc']` have different ones. */
export function digestOf(parts: KeyParts): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(`${Buffer.byteLength(part)}:`).update(part);
  return hash.digest('hex').slice(0, 32);
}

/** What `accept` makes of the first entry under `key` that is undamaged and that it takes. Marks it as just used. */
function find<Found>(
  key: string,
  fileName: string,
  accept: (bytes: Uint8Array, path: string) => Found | undefined,
): Found | undefined {
  for (const root of readableRoots()) {
    for (const digest of namesIn(join(root, key))) {
      const path = join(root, key, digest, fileName);
      const bytes = attempt(() => readFileSync(path));
      const found = bytes !== undefined && digestOf([bytes]) === digest ? accept(bytes, path) : undefined;
      if (found === undefined) continue;
      attempt(() => utimesSync(dirname(path), new Date(), new Date()));
      return found;
    }
  }
  return undefined;
}

interface Entry {
  readonly folder: string;
  readonly used: number;
  readonly bytes: number;
}

function entriesOf(keyFolder: string): Entry[] {
  return namesIn(keyFolder).flatMap((digest) => {
    const folder = join(keyFolder, digest);
    const sizeOf = (name: string): number => lstatSync(join(folder, name)).size;
    const measure = (): Entry => ({
      folder,
      used: lstatSync(folder).mtimeMs,
      bytes: namesIn(folder).reduce((sum, name) => sum + sizeOf(name), 0),
    });
    return attempt(measure) ?? [];
  });
}

function keepNewest(entries: Entry[], mostEntries: number, mostBytes: number): void {
  let total = 0;
  for (const [index, { folder, bytes }] of entries.sort((a, b) => b.used - a.used).entries()) {
    total += bytes;
    // The newest stays whatever its size, since its path is about to be used.
    if (index === 0 || (index < mostEntries && total <= mostBytes)) continue;
    attempt(() => rmSync(folder, { recursive: true, force: true }));
    attempt(() => rmdirSync(dirname(folder)));
  }
}

function ageOf(path: string): number {
  return Math.abs(Date.now() - (attempt(() => lstatSync(path).mtimeMs) ?? 0));
}

/**
 * Brings the cache within its limits, and removes the scratch folders of builds that were killed.
 * Measuring the cache is slow, so this does nothing unless a minute has passed or much has been added.
 */
function trim(root: string, addedBytes: number): void {
  const state = toolchainState();
  state.bytesSinceTrim += addedBytes;
  const stamp = join(root, 'trimmed');
  if (ageOf(stamp) < TRIM_INTERVAL_MILLISECONDS && state.bytesSinceTrim < CACHE_LIMITS.bytes / 16) return;
  state.bytesSinceTrim = 0;
  attempt(() => writeFileSync(stamp, '', { mode: 0o600 }));
  const names = namesIn(root);
  for (const name of names.filter((each) => each.startsWith(SCRATCH_PREFIX))) {
    const folder = join(root, name);
    if (ageOf(folder) > ABANDONED_MILLISECONDS) attempt(() => rmSync(folder, { recursive: true, force: true }));
  }
  const entries = names.filter((name) => DIGEST.test(name)).flatMap((key) => entriesOf(join(root, key)));
  keepNewest(entries, CACHE_LIMITS.entries, CACHE_LIMITS.bytes);
}

/** Moves a finished file into the cache, and returns its path there. */
function publish(root: string, key: string, built: string, fileName: string): string {
  const bytes = readFileSync(built);
  const path = join(root, key, digestOf([bytes]), fileName);
  chmodSync(built, lstatSync(built).mode & 0o700);
  const move = (): true => {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    renameSync(built, path);
    return true;
  };
  // The second try is for a folder that another process trimmed just now. If that fails too, a stray file is in the way.
  if (!attempt(move) && !attempt(move)) {
    rmSync(join(root, key), { recursive: true, force: true });
    move();
  }
  keepNewest(entriesOf(join(root, key)), CACHE_LIMITS.entriesPerKey, Infinity);
  trim(root, bytes.length);
  return path;
}

/**
 * The path of the cached file for this key. If there is none, or it is damaged, `build` writes it to `outputPath`.
 * `build` may use that path's folder for its other files.
 */
export function cachedFileSync(keyParts: KeyParts, fileName: string, build: (outputPath: string) => void): string {
  const key = digestOf([fileName, ...keyParts]);
  const found = find(key, fileName, (_, path) => path);
  if (found !== undefined) return found;
  const { root, folder } = openScratch();
  try {
    build(join(folder, fileName));
    try {
      return publish(root, key, join(folder, fileName), fileName);
    } catch (error) {
      throw fail('OL_ERRC_HOST_IO', `${fileName} could not be stored in ${root}: ${messageOf(error)}`, {
        cause: error,
      });
    }
  } finally {
    attempt(() => rmSync(folder, { recursive: true, force: true }));
  }
}

/**
 * Offers `accept` each entry that `buildForCache` stored under `key`, and returns its first answer that is defined.
 * A key has several entries when a header has changed between builds.
 */
export function readCached<Found>(key: string, accept: (bytes: Uint8Array) => Found | undefined): Found | undefined {
  return find(key, 'entry', accept);
}

/**
 * Runs `build` once the machine has room for another, with an empty folder that is removed afterwards.
 * `store` keeps bytes under `key` for `readCached`. It does nothing if the disk is full.
 */
export function buildForCache<Result>(
  key: string,
  build: (folder: string, store: (bytes: Uint8Array) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  const { slots, cleanups } = toolchainState();
  return slots.run(async () => {
    const { root, folder } = openScratch();
    const withdrawCleanup = cleanups.add(() => rmSync(folder, { recursive: true, force: true }));
    const built = join(folder, 'entry');
    const store = (bytes: Uint8Array): Promise<void> =>
      writeFile(built, bytes)
        .then(() => void publish(root, key, built, 'entry'))
        .catch(() => undefined);
    try {
      return await build(folder, store);
    } finally {
      await rm(folder, { recursive: true, force: true }).catch(() => undefined);
      withdrawCleanup();
    }
  });
}
