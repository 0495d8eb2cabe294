// Digests of the package's own sources, for cache keys: what another version of the package built is never used.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ownPath } from '../../core/installed';
import { digestOf } from './cache';
import { toolchainState } from './state';

/** The paths in `lib` that each digest covers. They are kept apart so that editing one part rebuilds only its own. */
const PARTS = {
  /** The emulator's driver. */
  driver: /^emulator\/driver\//,
  /** The contract between that driver and an image. */
  abi: /^emulator\/driver\/abi\.h$/,
  /** All that shapes an image or a compiled library. */
  compiler: /^(core\/|image\/|toolkit\/(compiler|ir)\/|emulator\/(?!driver\/)|emulator\/driver\/abi\.h$)/,
};

type Digests = Record<keyof typeof PARTS, string>;

/** Where the build stores the digests, in its `lib`. */
export const DIGESTS_FILE = 'source-digests.json';

/** Reads and hashes the sources in the folder `lib`. */
export function hashSources(lib: string): Digests {
  const files = readdirSync(lib, { recursive: true, encoding: 'utf8' })
    .filter((path) => statSync(join(lib, path)).isFile())
    .sort();
  const hash = (part: RegExp): string =>
    digestOf(files.filter((path) => part.test(path)).flatMap((path) => [path, readFileSync(join(lib, path))]));
  return { driver: hash(PARTS.driver), abi: hash(PARTS.abi), compiler: hash(PARTS.compiler) };
}

/** The digests that the build stored. The tests run the TypeScript itself, which may be newer than any build. */
export function sourceDigests(): Digests {
  return (toolchainState().sourceDigests ??= __filename.endsWith('.ts')
    ? hashSources(ownPath())
    : (JSON.parse(readFileSync(ownPath(DIGESTS_FILE), 'utf8')) as Digests)) as Digests;
}
