// Starting and stopping liboffload, under the C names.
import { OL_PLATFORM_BACKEND_LAST } from '../../bindings/constants';
import { offsetsOf } from '../../bindings/liboffload';
import { refuse, show } from '../core/errors';
import { checkEnumerator, checkSize, isNull, type SizeT } from '../core/numbers';
import { addReference, dropReference } from '../liboffload/lifecycle';

/** An `ol_init_args_t`. `Size` may be left out, and `NumPlatforms` defaults to the list's length. */
export interface InitArgs {
  Size?: SizeT;
  NumPlatforms?: number;
  Platforms?: ArrayLike<number> | null;
}

const INIT_ARGS = offsetsOf('ol_init_args_t');

/** The default `ol_init_args_t`: all platforms. */
export const OL_INIT_ARGS_INIT: Readonly<InitArgs> = Object.freeze({
  Size: INIT_ARGS.end,
  NumPlatforms: 0,
  Platforms: null,
});

function platformsIn(args: unknown): number[] {
  if (isNull(args)) return [];
  if (typeof args !== 'object') throw refuse('OL_ERRC_INVALID_ARGUMENT', `InitArgs is ${show(args)}; give an object`);
  const { Size = INIT_ARGS.end, Platforms, NumPlatforms = Platforms?.length ?? 0 } = args as InitArgs;
  if (checkSize(Size, 'InitArgs.Size') < INIT_ARGS.end) {
    throw refuse('OL_ERRC_INVALID_SIZE', `InitArgs.Size is ${Size}, and the struct has ${INIT_ARGS.end} bytes`);
  }
  if (NumPlatforms !== 0 && isNull(Platforms)) {
    throw refuse(
      'OL_ERRC_INVALID_NULL_POINTER',
      `InitArgs.NumPlatforms is ${show(NumPlatforms)}, and Platforms is null`,
    );
  }
  const length = checkSize(NumPlatforms, 'InitArgs.NumPlatforms', 'OL_ERRC_INVALID_SIZE', Platforms?.length ?? 0);
  return Array.from({ length }, (_, index) =>
    checkEnumerator(Platforms?.[index], `Platforms[${index}]`, 'ol_platform_backend_t', OL_PLATFORM_BACKEND_LAST),
  );
}

/** Starts liboffload. Calls nest, and each is matched by one `olShutDown`. A list of platforms needs LLVM 23. */
export function olInit(InitArgs: InitArgs | null = null): void {
  addReference(platformsIn(InitArgs));
}

/**
 * Undoes one `olInit`. The last one waits for queued work, and destroys every handle and allocation,
 * unless `getDevice` has been called: its objects keep the library started.
 */
export function olShutDown(): void {
  dropReference();
}
