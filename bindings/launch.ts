// olLaunchKernel once more, with its pointers as integers. koffi reads a number in much less time than a bigint, and
// every address in a process's own memory fits a number exactly.
import { loadLiboffload, type Result } from './liboffload';
import { once } from './native';
import { openRuntime } from './runtimes';

/** An address or a size. 0 is `NULL`. */
export type Word = number | bigint;

/** `olLaunchKernel` in the installed release's own shape, which `packsArguments` tells. */
export const launchFunction = once(() => {
  const parameters = Array<string>(loadLiboffload().packsArguments ? 6 : 8).fill('uintptr_t');
  const { library } = openRuntime('liboffload');
  return library.bind<(...words: Word[]) => Result>(`void *olLaunchKernel(${parameters.join(', ')})`);
});
