// The package's own files, as a cache key.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ownPath } from '../core/installed';
import { digestOf } from '../toolkit/toolchain/cache';

/** The files in or below `folder`, given from `lib`, whose paths from there match. Their order is fixed. */
export function sourcesIn(folder: string, pattern: RegExp): string[] {
  const root = ownPath(folder);
  return readdirSync(root, { recursive: true, encoding: 'utf8' })
    .filter((path) => pattern.test(path))
    .sort()
    .map((path) => join(root, path));
}

/** What those files hold. */
export function contentsOf(folder: string, pattern: RegExp): Buffer[] {
  return sourcesIn(folder, pattern).map((path) => readFileSync(path));
}

/** A number that changes whenever the contract between an image and the driver does. */
export function abiVersion(): number {
  return parseInt(digestOf(contentsOf('emulator/driver', /^abi\.h$/)).slice(0, 7), 16);
}
