import { whereRegionsRun } from '../../bindings/native-libraries';
import { installationFor } from '../../bindings/runtimes';
import { getDevice } from '../../lib';
import { runToolSync } from '../../lib/toolkit/toolchain/tools';

const clangRelease = parseInt(runToolSync('clang', ['-dumpversion']).stdout, 10);

/** False where clang is too old for libomptarget's host plugin, as in a sysroot that has only the runtimes. */
export const HOST_PLUGIN_RUNS = whereRegionsRun(clangRelease, installationFor('libomptarget').release) === 'everywhere';

/** A suite that runs target regions on the host plugin. */
export function describeWithHostPlugin(name: string, body: () => void) {
  if (HOST_PLUGIN_RUNS) describe(name, body);
  else describe.skip(`${name} (skipped: clang ${clangRelease} is too old for this host plugin)`, body);
}

/** A suite that needs the default device to be the emulator's. */
export function describeOnEmulator(name: string, body: () => void) {
  if (getDevice().emulated) describe(name, body);
  else describe.skip(`${name} (skipped: it needs the emulator)`, body);
}
