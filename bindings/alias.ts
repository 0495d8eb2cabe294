import { refuse } from '../lib/core/errors';
import { addon } from './addon';
import { openLibrary } from './native';

/**
 * Makes `dlopen(alias)` give a library in which every symbol of `real` is found.
 * LLVM's plugins open a driver by its unversioned name, which many installs lack.
 */
export function aliasLibrary(alias: string, real: string): void {
  const descriptor = addon().writeAlias(alias, real);
  if (descriptor < 0) {
    throw refuse('OL_ERRC_OUT_OF_RESOURCES', `the process has no file descriptor or memory left to load ${real}`);
  }
  // The descriptor stays open: the loader knows a library by its path, and would take another at the same number for it.
  openLibrary(`/proc/self/fd/${descriptor}`);
}
