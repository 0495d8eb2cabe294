// Runs a build at most once: the cache on disk, the builds under way, and each compile's span on the timeline.
import { basename, dirname } from 'node:path';
import { fail, messageOf } from '../../core/errors';
import { settings } from '../../core/settings';
import { openTrack, traceTime, type Track } from '../../core/trace';
import { buildForCache, digestOf, type KeyParts, readCached } from '../toolchain/cache';
import { sourceDigests } from '../toolchain/source-digests';
import { toolchainState } from '../toolchain/state';
import { toolchainFingerprint } from '../toolchain/tools';
import { areUnchanged, type Dependencies, recordDependencies } from './dependencies';
import { type Job, readSource, type Request } from './request';

/** How to make a file from a request. */
export interface Recipe {
  /** What the result depends on, besides the request, the source, its headers, the compiler and this package. */
  readonly key: KeyParts;
  /** `files` are the source and every header that the compiler read. */
  build(job: Job): Promise<{ readonly bytes: Uint8Array; readonly files: readonly string[] }>;
}

/** A cache entry is its dependencies on one line, then the built bytes. */
function bytesIfCurrent(entry: Uint8Array): Uint8Array | undefined {
  const end = entry.indexOf('\n'.charCodeAt(0));
  const dependencies = JSON.parse(Buffer.from(entry.subarray(0, end)).toString()) as Dependencies;
  return areUnchanged(dependencies) ? entry.subarray(end + 1) : undefined;
}

function keyOf(request: Request, source: Buffer, recipe: Recipe): string {
  return digestOf([sourceDigests().compiler, toolchainFingerprint(), ...recipe.key, JSON.stringify(request), source]);
}

/** The bytes that the recipe makes from the request's file, if they are in the cache. */
export function findBuilt(request: Request, recipe: Recipe): Uint8Array | undefined {
  return readCached(keyOf(request, readSource(request.path as string), recipe), bytesIfCurrent);
}

async function buildAndStore(key: string, recipe: Recipe, request: Request, source: Buffer): Promise<Uint8Array> {
  try {
    return await buildForCache(key, async (folder, store) => {
      const startTime = Date.now();
      const { bytes, files } = await recipe.build({ ...request, source, folder });
      const folders = [...request.includeDirs, ...(request.path === null ? [] : [dirname(request.path)])];
      const dependencies = recordDependencies(files, folders, source.toString(), startTime);
      if (dependencies !== null) await store(Buffer.concat([Buffer.from(`${JSON.stringify(dependencies)}\n`), bytes]));
      return bytes;
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall === undefined) throw error;
    throw fail('OL_ERRC_HOST_IO', `a file of the build failed: ${messageOf(error)}`, { cause: error });
  }
}

async function findOrBuild(
  request: Request,
  source: Buffer,
  recipe: Recipe,
): Promise<{ bytes: Uint8Array; cached: boolean }> {
  const { buildsUnderWay } = toolchainState();
  const key = keyOf(request, source, recipe);
  // The running build's result is taken from the cache too, since a header may have changed after it began.
  while (buildsUnderWay.has(key)) await buildsUnderWay.get(key);
  const bytes = readCached(key, bytesIfCurrent);
  if (bytes !== undefined) return { bytes, cached: true };
  const built = buildAndStore(key, recipe, request, source).finally(() => buildsUnderWay.delete(key));
  buildsUnderWay.set(key, built);
  return { bytes: await built, cached: false };
}

function compilerTrack(): Track | null {
  const [state, path] = [toolchainState(), settings.trace];
  if (!state.timeline || state.timeline.path !== path) state.timeline = { path, track: openTrack('compiler') };
  return state.timeline.track;
}

/** The bytes that the recipe makes, from the cache if they are there. `source` is what the request was made from. */
export async function cachedBuild(
  request: Request,
  source: string | URL,
  recipeFor: (request: Request) => Recipe,
): Promise<Uint8Array> {
  const { path, target, language } = request;
  const [track, start] = [compilerTrack(), traceTime()];
  let outcome: object = { failed: true };
  try {
    const text = path ? readSource(path) : Buffer.from(source as string);
    const { bytes, cached } = await findOrBuild(request, text, recipeFor(request));
    outcome = { cached, bytes: bytes.length };
    // Alone in its buffer, so that the caller may keep, change or transfer it.
    return new Uint8Array(bytes);
  } finally {
    const [name, details] = [path ? `compile ${basename(path)}` : 'compile', { target, language, ...outcome }];
    track?.({ name, category: 'compile', start, end: traceTime(), clock: 'host', details });
  }
}
