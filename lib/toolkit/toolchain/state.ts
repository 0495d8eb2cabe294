// All that the toolchain remembers between calls, in one object for each thread.
import { once } from '../../../bindings/native';
import { BuildSlots } from './build-slots';
import { ExitCleanups } from './exit-cleanups';

class ToolchainState {
  readonly slots = new BuildSlots();
  readonly cleanups = new ExitCleanups();
  /** The clang that was found last, and the settings that led to it. */
  clang: { readonly settings: string; readonly path: string } | undefined;
  /** How much has been added to the cache since its size was last measured. */
  bytesSinceTrim = 0;
}

/** The toolchain's state, which is made on first use. */
export const toolchainState = once(() => new ToolchainState());
