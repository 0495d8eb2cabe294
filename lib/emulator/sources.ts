// The emulator's own C sources.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { ownPath } from '../core/installed';
import { sourceDigests } from '../toolkit/toolchain/source-digests';

/** The files in or below `folder`, given from `lib`, whose paths from there match. Their order is fixed. */
export function sourcesIn(folder: string, pattern: RegExp): string[] {
  const root = ownPath(folder);
  return readdirSync(root, { recursive: true, encoding: 'utf8' })
    .filter((path) => pattern.test(path))
    .sort()
    .map((path) => join(root, path));
}

/** A number that changes whenever the contract between an image and the driver does. */
export function abiVersion(): number {
  return parseInt(sourceDigests().abi.slice(0, 7), 16);
}
