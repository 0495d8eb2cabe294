// The `selftest` command: runs the cases of lib/tools/selftest on each device, and writes a report for a bug tracker.
import { machine, release, type } from 'node:os';
import { pathToFileURL } from 'node:url';
import { installationFor } from '../../../bindings/runtimes';
import { compile } from '../../toolkit/compiler';
import { ownPath } from '../../core/installed';
import { getDevices } from '../../runtime/device';
import { type CaseResult, runSelftest } from '../selftest';
import { chosenDevices } from '../testing/each-device';
import { runTool } from '../../toolkit/toolchain/tools';
import { type Command, packageVersion } from './command';

function describeCase({ result, name, message }: CaseResult): string {
  return `  ${result.padEnd(6)}${name}${message === undefined ? '' : `\n${message}`.replaceAll('\n', '\n          ')}`;
}

/** `llvm-offload selftest`. */
export const selftestCommand: Command = {
  summary: 'check on each device that the package, LLVM and the driver work together',
  async run() {
    const llvm = installationFor('liboffload');
    const chosen = chosenDevices();
    // What keeps every case from running is reported once, and the children find the image in the cache.
    (await compile(chosen[0], pathToFileURL(ownPath('tools', 'selftest', 'kernels.c')))).dispose();
    const setting = {
      package: packageVersion(),
      node: process.version,
      system: `${type()} ${release()} ${machine()}`,
      llvm: `${llvm.release} in ${llvm.libraryFolder}`,
      clang: (await runTool('clang', ['--version'])).stdout.split('\n')[0],
    };
    const lines = Object.entries(setting).map(([name, value]) => `${name.padEnd(9)}${value}`);
    const cases: CaseResult[] = [];
    const devices = [];
    for (const device of chosen) {
      const { name, target, emulated, info } = device;
      const [index, driver] = [getDevices().indexOf(device), `${info.platform.backend} ${info.driverVersion}`];
      const results = await runSelftest(index, name);
      devices.push({ index, name, target, emulated, driver });
      cases.push(...results);
      lines.push('', `device ${index}: ${name}, target ${target}, driver ${driver}`, ...results.map(describeCase));
    }
    const [passed, failed, skipped] = ['pass', 'fail', 'skip'].map(
      (kind) => cases.filter(({ result }) => result === kind).length,
    );
    lines.push('', `${passed} passed, ${failed} failed, ${skipped} skipped`);
    return { text: lines.join('\n'), data: { ok: failed === 0, ...setting, devices, cases }, failed: failed > 0 };
  },
};
