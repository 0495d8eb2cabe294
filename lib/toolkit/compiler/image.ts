// compileImage: chooses the backend for a target, and attaches the signatures to what it builds.
import { settings } from '../../core/settings';
import { emulatorFingerprint } from '../../emulator';
import { attachRecord } from '../../image';
import type { Backend } from './backend';
import { cachedBuild, findBuilt, type Recipe } from './cached-build';
import { checkRequest, type CompileImageOptions, type Request } from './request';
import { cudaVersion, findToolkitHeaders } from './vendor-files';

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

function imageRecipe(request: Request): Recipe {
  const backend = backendFor(request);
  return {
    key: [...backend.key, ...(request.language === 'cuda' ? [cudaVersion(), ...findToolkitHeaders()] : [])],
    async build(job) {
      const { bytes, record, files } = await backend.build(job);
      return { bytes: attachRecord(bytes, record), files };
    },
  };
}

/** The public function of this name, in index.ts, loads this file and calls this. */
export async function compileImage(source: string | URL, options: CompileImageOptions): Promise<Uint8Array> {
  return cachedBuild(checkRequest(source, options), source, imageRecipe);
}

/** What `compileImage` would give for a file, if that is in the cache. */
export function findCachedImage(source: URL, options: CompileImageOptions): Uint8Array | undefined {
  const request = checkRequest(source, options);
  return findBuilt(request, imageRecipe(request));
}
