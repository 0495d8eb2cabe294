// The package compiles its own C sources and headers at run time, so it must run from where it was installed.
import { existsSync } from 'node:fs';
import { extname, join } from 'node:path';
import { refuse } from './errors';
import { BUNDLED } from './not-bundled';

/** The path of one of the package's own files or folders, given from `lib`. In a bundle it throws, and names the fix. */
export function ownPath(...parts: string[]): string {
  const lib = join(__dirname, '..');
  if (existsSync(join(lib, 'core', `installed${extname(__filename)}`))) return join(lib, ...parts);
  throw refuse('OL_ERRC_NOT_FOUND', BUNDLED);
}
