// compileOpenMP: C or C++ sources with `#pragma omp target` regions, as functions that JavaScript can call.
import type { OpenMPLibrary } from './library';
import type * as loading from './load';
import type { CompileOpenMPOptions } from './load';

export type { OpenMPFunction, OpenMPLibrary } from './library';
export type { CompileOpenMPOptions } from './load';

/**
 * Compiles C or C++ with OpenMP directives, and loads it. Its `#pragma omp target` regions run on `options.device`.
 * A source is the text itself, or the URL of a file. A list of sources is linked into one library.
 *
 * @example
 * const library = await compileOpenMP(source);
 * library.function('axpy')(x.length, 2, x, y);
 */
export async function compileOpenMP(
  source: string | URL | readonly (string | URL)[],
  options?: CompileOpenMPOptions,
): Promise<OpenMPLibrary> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- it would add a fifth to every program's import
  return (require('./load') as typeof loading).compileAndLoad(source, options);
}
