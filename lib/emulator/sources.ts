// The emulator's own files, as a cache key.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { digestOf } from '../toolchain/cache';

/** The paths of the files in one of the emulator's folders whose names match, in a fixed order. */
export function sourcesIn(folder: string, pattern: RegExp): string[] {
  return readdirSync(join(__dirname, folder))
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => join(__dirname, folder, name));
}

/** What those files hold. */
export function contentsOf(folder: string, pattern: RegExp): Buffer[] {
  return sourcesIn(folder, pattern).map((path) => readFileSync(path));
}

/** Changes whenever the contract between an image and the driver does. */
export function abiVersion(): number {
  return parseInt(digestOf(contentsOf('driver', /^abi\.h$/)).slice(0, 7), 16);
}
