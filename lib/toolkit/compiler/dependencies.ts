// The files that a compile read, and those whose absence it relied on, so that a cache hit needs no preprocessor.
import { readFileSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { ownPath } from '../../core/installed';
import { digestOf } from '../toolchain/cache';
import { isFile } from './request';
import { findToolkitHeaders } from './vendor-files';

/** The digest of each file by its path, or null where there is no file. */
export type Dependencies = Record<string, string | null>;

/** The folder, within a build's, of the headers that stand in for skipped ones. */
export const STAND_INS = 'skipped';

/** No compiler has read a file this soon after being asked to start. It covers the rounding of the two clocks. */
const STARTING_MILLISECONDS = 5;

function contentOf(path: string): Buffer | null {
  try {
    return isFile(path) ? readFileSync(path) : null;
  } catch {
    return null;
  }
}

function digestOfFile(path: string): string | null {
  const content = contentOf(path);
  return content && digestOf([content]);
}

/** The files of a rule for make, as `clang -MD` writes it. */
export function parseRule(rule: string): string[] {
  const words = rule.slice(rule.indexOf(':') + 1).match(/(?:\\[ #]|\\(?!\n)|[^ \n\\])+/g) ?? [];
  return words.map((word) => word.replace(/\\([ #])|\$(\$)/g, '$1$2'));
}

/** The names by which the files may have been included, or were asked about. */
function includedNames(files: readonly string[], folders: readonly string[], texts: readonly string[]): Set<string> {
  const below = (file: string): string[] =>
    folders.flatMap((folder) => (file.startsWith(`${folder}/`) ? [file.slice(folder.length + 1)] : []));
  const asked = texts.flatMap((text) => [...text.matchAll(/__has_(?:include|embed)\w*\s*\(\s*["<]([^">\n]+)/g)]);
  return new Set([...files.flatMap(below), ...asked.map((match) => match[1])]);
}

/** Returns a test for the headers of the system, the CUDA toolkit and this package, as opposed to the user's own. */
export function systemHeaderTest(): (path: string) => boolean {
  const folders = [ownPath('toolkit', 'compiler', 'include'), ...findToolkitHeaders()];
  return (path) =>
    /^\/usr\/(local\/)?(include|lib|lib64|bin)\//.test(path) || folders.some((folder) => path.startsWith(`${folder}/`));
}

/** Null if the result must not be kept: a file changed while it was being compiled, or cannot be read again. */
export function recordDependencies(
  read: readonly string[],
  includeDirs: readonly string[],
  source: string,
  startTime: number,
): Dependencies | null {
  // A relative path is that of a stand-in, or of the source's copy, which is in the key.
  const files = read.filter((path) => isAbsolute(path));
  const dependencies: Dependencies = {};
  const texts = [source];
  for (const path of files) {
    const content = contentOf(path);
    const changeTime = statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;
    const isChanged = changeTime > startTime + STARTING_MILLISECONDS && changeTime < Date.now() + 1000;
    if (content === null || isChanged) return null;
    dependencies[path] = digestOf([content]);
    texts.push(content.toString());
  }
  // A new header would hide the one that was found, if it came earlier in the search.
  const given = includeDirs.map((folder) => folder.replace(/\/$/, ''));
  const folders = [...new Set([...given, ...files.map(dirname)])];
  // Only the user's folders are watched. The system's would add every name in each of a hundred folders.
  const isSystemHeader = systemHeaderTest();
  const watched = folders.filter((folder) => given.includes(folder) || !isSystemHeader(`${folder}/`));
  for (const name of includedNames(files, folders, texts)) {
    for (const path of isAbsolute(name) ? [name] : watched.map((folder) => join(folder, name))) {
      dependencies[path] ??= digestOfFile(path);
    }
  }
  // A header that was skipped may be installed later.
  for (const standIn of read.filter((path) => path.startsWith(`${STAND_INS}/`))) {
    for (const folder of [...watched, ...findToolkitHeaders(), '/usr/include', '/usr/local/include']) {
      const path = join(folder, standIn.slice(STAND_INS.length));
      dependencies[path] ??= digestOfFile(path);
    }
  }
  return dependencies;
}

/** True if each file still has its digest, and each absent one is still absent. */
export function areUnchanged(dependencies: Dependencies): boolean {
  return Object.entries(dependencies).every(([path, digest]) => digestOfFile(path) === digest);
}
