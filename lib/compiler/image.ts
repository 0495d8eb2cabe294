// compileImage: the cache, and the choice of a backend.
import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fail, messageOf } from '../core/errors';
import { settings } from '../core/settings';
import { openTrack, traceTime, type Track } from '../core/trace';
import { emulatorFingerprint } from '../emulator';
import { attachRecord } from '../image';
import { buildForCache, digestOf, readCached } from '../toolchain/cache';
import { toolchainFingerprint } from '../toolchain/tools';
import type { Backend } from './backend';
import { areUnchanged, type Dependencies, recordDependencies } from './dependencies';
import { checkRequest, type CompileImageOptions, readSource, type Request } from './request';

const building = new Map<string, Promise<Uint8Array>>();

let ownDigest: string | undefined;

/** Changes with the code that shapes an image. The headers are dependencies like any others, and are found by place. */
function packageFingerprint(): string {
  const filesIn = (folder: string): Buffer[] =>
    readdirSync(folder)
      .filter((name) => /(?<!\.d)\.[jt]s$/.test(name))
      .map((name) => readFileSync(join(folder, name)));
  return (ownDigest ??= digestOf([__dirname, ...filesIn(__dirname), ...filesIn(join(__dirname, '..', 'image'))]));
}

/* eslint-disable @typescript-eslint/no-require-imports -- Loading the backends would take longer than a cache hit. */
function backendFor(request: Request): Backend {
  if (request.target.startsWith('sm_'))
    return (require('./nvidia') as typeof import('./nvidia')).nvidiaBackend(request);
  if (request.target.startsWith('gfx')) return (require('./amd') as typeof import('./amd')).amdBackend(request);
  const check = settings.check;
  return {
    key: [emulatorFingerprint(), String(check)],
    build: (job) => (require('./emulated') as typeof import('./emulated')).buildForEmulator(job, check),
  };
}
/* eslint-enable @typescript-eslint/no-require-imports */

/** An entry is its dependencies on one line, then the image. */
function imageIfCurrent(entry: Uint8Array): Uint8Array | undefined {
  const end = entry.indexOf('\n'.charCodeAt(0));
  const dependencies = JSON.parse(Buffer.from(entry.subarray(0, end)).toString()) as Dependencies;
  return areUnchanged(dependencies) ? entry.subarray(end + 1) : undefined;
}

async function build(key: string, backend: Backend, request: Request, source: Buffer): Promise<Uint8Array> {
  try {
    return await buildForCache(key, async (folder, store) => {
      const startTime = Date.now();
      const { bytes, record, files } = await backend.build({ ...request, source, folder });
      const image = attachRecord(bytes, record);
      const folders = [...request.includeDirs, ...(request.path === null ? [] : [dirname(request.path)])];
      const dependencies = recordDependencies(files, folders, source.toString(), startTime);
      if (dependencies !== null) await store(Buffer.concat([Buffer.from(`${JSON.stringify(dependencies)}\n`), image]));
      return image;
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall === undefined) throw error;
    throw fail('OL_ERRC_HOST_IO', `a file of the build failed: ${messageOf(error)}`, { cause: error });
  } finally {
    building.delete(key);
  }
}

async function findOrBuild(request: Request, source: Buffer): Promise<{ image: Uint8Array; cached: boolean }> {
  const backend = backendFor(request);
  const key = digestOf([packageFingerprint(), toolchainFingerprint(), ...backend.key, JSON.stringify(request), source]);
  // The running build's result is taken from the cache too, since a header may have changed after it began.
  while (building.has(key)) await building.get(key);
  const image = readCached(key, imageIfCurrent);
  if (image !== undefined) return { image, cached: true };
  const built = build(key, backend, request, source);
  building.set(key, built);
  return { image: await built, cached: false };
}

let timeline: { path: string | undefined; track: Track | null } | undefined;

function compileTrack(): Track | null {
  const path = settings.trace;
  if (timeline === undefined || timeline.path !== path) timeline = { path, track: openTrack('compiler') };
  return timeline.track;
}

/**
 * Compiles C or CUDA C++ for a target, with or without such a device, for `device.loadProgram` to load now or later.
 * `source` is the text itself, or the URL of a file.
 */
export async function compileImage(source: string | URL, options: CompileImageOptions): Promise<Uint8Array> {
  const request = checkRequest(source, options);
  const { path, target, language } = request;
  const [track, start] = [compileTrack(), traceTime()];
  let outcome: object = { failed: true };
  try {
    const { image, cached } = await findOrBuild(request, path ? await readSource(path) : Buffer.from(source as string));
    outcome = { cached, bytes: image.length };
    // Alone in its buffer, so that the caller may keep, change or transfer it.
    return new Uint8Array(image);
  } finally {
    const [name, details] = [path ? `compile ${basename(path)}` : 'compile', { target, language, ...outcome }];
    track?.({ name, category: 'compile', start, end: traceTime(), clock: 'host', details });
  }
}
