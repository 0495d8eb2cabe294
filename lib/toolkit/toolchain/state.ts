// All that the toolchain and the compiler remember between calls, in one object for each thread.
import { once } from '../../../bindings/native';
import type { Track } from '../../core/trace';
import { BuildSlots } from './build-slots';
import { ExitCleanups } from './exit-cleanups';

class ToolchainState {
  readonly slots = new BuildSlots();
  readonly cleanups = new ExitCleanups();
  /** The clang that was found last, and the settings that led to it. */
  clang: { readonly settings: string; readonly path: string } | undefined;
  /** How much has been added to the cache since its size was last measured. */
  bytesSinceTrim = 0;
  /** The builds that are running, by their keys in the cache. */
  readonly buildsUnderWay = new Map<string, Promise<Uint8Array>>();
  /** Where compiles are shown, and the timeline's file that this belongs to. */
  timeline: { readonly path: string | undefined; readonly track: Track | null } | undefined;
  /** Digests of the package's own sources, by the part that each covers. */
  sourceDigests: Readonly<Record<string, string>> | undefined;
  /** A digest of what the emulator's images depend on in this package and this CPU. */
  emulatorDigest: string | undefined;
}

/** The toolchain's state, which is made on first use. */
export const toolchainState = once(() => new ToolchainState());
