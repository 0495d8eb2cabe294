// Where the cache lives. Its files are loaded as native code, so no other user may be able to write them.
import { accessSync, constants, lstatSync, mkdirSync, mkdtempSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { fail, messageOf } from '../../core/errors';
import { settings } from '../../core/settings';

/** The cache keeps to this subfolder, because `LLVM_OFFLOAD_CACHE` may name a folder that holds other files too. */
const ENTRIES = 'llvm-offload-1';

/** How the name of a build's scratch folder begins. */
export const SCRATCH_PREFIX = 'building-';

/** An empty folder for one build, and the cache folder that its result can be renamed into. */
export interface Scratch {
  readonly root: string;
  readonly folder: string;
}

function userCacheFolder(): string | undefined {
  const configured = process.env.XDG_CACHE_HOME;
  if (configured && isAbsolute(configured)) return configured;
  try {
    const home = process.env.HOME || homedir();
    return isAbsolute(home) ? join(home, '.cache') : undefined;
  } catch {
    // A container may run under a user id that has no home at all.
    return undefined;
  }
}

/** The cache's folder, then a temporary one to use when that cannot be written. */
function candidates(): string[] {
  const user = userCacheFolder();
  const preferred = settings.cache ?? (user && join(user, 'llvm-offload'));
  const spare = join(process.env.TMPDIR || tmpdir(), `${ENTRIES}-user-${process.geteuid?.()}`);
  return preferred === undefined ? [spare] : [join(preferred, ENTRIES), spare];
}

function isPrivate(folder: string): boolean {
  try {
    const status = lstatSync(folder, { throwIfNoEntry: false });
    return status?.isDirectory() === true && status.uid === process.geteuid?.() && (status.mode & 0o022) === 0;
  } catch {
    return false;
  }
}

function prepare(root: string): void {
  mkdirSync(root, { recursive: true, mode: 0o700 });
  if (!isPrivate(root)) throw new Error(`${root} is a link, or belongs to another user, or others may write to it`);
}

/** The folders whose entries can be trusted, best first. */
export function readableRoots(): string[] {
  const [preferred, ...spares] = candidates();
  try {
    prepare(preferred);
    accessSync(preferred, constants.W_OK);
    return [preferred];
  } catch {
    return [preferred, ...spares].filter(isPrivate);
  }
}

/** A new folder inside the first cache folder that can be written. */
export function openScratch(): Scratch {
  const problems: string[] = [];
  for (const root of candidates()) {
    try {
      prepare(root);
      return { root, folder: mkdtempSync(join(root, SCRATCH_PREFIX)) };
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  throw fail(
    'OL_ERRC_HOST_IO',
    `Found no folder to compile in (${problems.join('; ')}). Set LLVM_OFFLOAD_CACHE to one that you can write to.`,
  );
}
