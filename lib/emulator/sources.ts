// The emulator's own files, as a cache key.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The paths of the files in one of the emulator's folders whose names match, in a fixed order. */
export function sourcesIn(folder: string, pattern: RegExp): string[] {
  return readdirSync(join(__dirname, folder))
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => join(__dirname, folder, name));
}

/** A digest of the files' contents and of any further facts, in hexadecimal. */
export function digestOf(paths: readonly string[], facts: readonly string[] = []): string {
  const hash = createHash('sha256').update(facts.join(' '));
  for (const path of paths) hash.update(readFileSync(path)).update('\0');
  return hash.digest('hex');
}

/** Changes whenever the contract between an image and the driver does. */
export function abiVersion(): number {
  return parseInt(digestOf(sourcesIn('driver', /^abi\.h$/)).slice(0, 7), 16);
}
