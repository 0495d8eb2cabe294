import { readdirSync, readFileSync } from 'node:fs';
import { type DriverProbe, probeDrivers } from '../../../bindings/gpu-drivers';
import { type LibraryName, surveyInstallations } from '../../../bindings/installation';
import { installationFor } from '../../../bindings/runtimes';
import { compile } from '../../toolkit/compiler';
import { fail, OffloadError } from '../../core/errors';
import { settings } from '../../core/settings';
import { offload } from '../../offload';
import * as openmp from '../../openmp';
import { getDevice, getDevices } from '../../runtime/device';
import { findTool, runTool } from '../../toolkit/toolchain/tools';
import type { Command } from './command';
import { describeDevice } from './devices';

/** A `note` is worth knowing and stops nothing. */
type Status = 'ok' | 'note' | 'failed' | 'skipped';

interface Finding {
  readonly name: string;
  readonly status: Status;
  readonly detail: string;
}

const PCI_VENDORS: Record<DriverProbe['vendor'], string> = { NVIDIA: '0x10de', AMD: '0x1002', Intel: '0x8086' };
const TEST_KERNEL = `#include <gpuintrin.h>
__gpu_kernel void twice(int *values) { values[__gpu_thread_id_x()] *= 2; }`;

async function attempt(name: string, check: () => string | Promise<string>, needs: Finding[] = []): Promise<Finding> {
  const missing = needs.find(({ status }) => status !== 'ok');
  if (missing !== undefined) return { name, status: 'skipped', detail: `needs ${missing.name}` };
  try {
    return { name, status: 'ok', detail: await check() };
  } catch (error) {
    if (!(error instanceof OffloadError)) throw error;
    return { name, status: 'failed', detail: error.message };
  }
}

function checkSettings(): string {
  // Reading a setting validates it.
  void Object.values(settings);
  const given = Object.entries(process.env).filter(([name, value]) => name.startsWith('LLVM_OFFLOAD_') && value);
  return given.map(([name, value]) => `${name}=${value}`).join(' ') || 'none set';
}

function checkLibrary(library: LibraryName): string {
  const installation = installationFor(library);
  const others = surveyInstallations().found.filter((other) => other !== installation && other[library] !== null);
  const unused = others.map((other) => `\nnot used: LLVM ${other.release} in ${other.libraryFolder}`);
  return `LLVM ${installation.release}, ${installation[library]}${unused.join('')}`;
}

async function checkCompiler(): Promise<string> {
  const { stdout } = await runTool('clang', ['--version']);
  return `${findTool('clang')}, ${stdout.split('\n')[0]}`;
}

/** Whether the PCI bus has a display controller or an accelerator of this vendor. */
function hasCard(vendor: DriverProbe['vendor']): boolean {
  const bus = '/sys/bus/pci/devices';
  const read = (card: string, file: string): string => readFileSync(`${bus}/${card}/${file}`, 'utf8').trim();
  try {
    return readdirSync(bus).some(
      (card) => read(card, 'vendor') === PCI_VENDORS[vendor] && /^0x(03|12)/.test(read(card, 'class')),
    );
  } catch {
    return false;
  }
}

function checkDriver({ vendor, library, seesGpu, problem }: DriverProbe): Finding {
  const name = `${vendor} driver`;
  if (problem !== null) {
    const situation = seesGpu || hasCard(vendor) ? 'a GPU is present but not used' : 'no GPU found';
    return { name, status: 'note', detail: `${situation}: ${problem}` };
  }
  if (process.env.LLVM_OFFLOAD_DEVICE !== 'emulator') return { name, status: 'ok', detail: `${library}` };
  return { name, status: 'note', detail: 'a GPU is present but not used: LLVM_OFFLOAD_DEVICE is emulator; unset it' };
}

function expectValues(values: Int32Array, expected: string): void {
  if (values.join() === expected) return;
  throw fail(
    'OL_ERRC_BACKEND_FAILURE',
    `the result is ${values.join()}, not ${expected}; reinstall the driver and LLVM`,
  );
}

async function checkLaunch(): Promise<string> {
  const device = getDevice();
  const values = Int32Array.of(1, 2, 3);
  await offload((await compile(device, TEST_KERNEL)).kernel('twice'), [values], { groups: 1, groupSize: 3 });
  expectValues(values, '2,4,6');
  return `right on ${device.name}`;
}

async function checkOpenmp(): Promise<string> {
  const [array, back] = [openmp.alloc('i32', 3), new Int32Array(3)];
  await openmp.memcpyAsync(array, Int32Array.of(1, 2, 3));
  await openmp.memcpyAsync(back, array);
  expectValues(back, '1,2,3');
  return `right on OpenMP's device ${openmp.defaultDevice()} of ${openmp.numDevices()}`;
}

async function diagnose(): Promise<Finding[]> {
  const valid = await attempt('settings', checkSettings);
  const liboffload = await attempt('liboffload', () => checkLibrary('liboffload'));
  const libomptarget = await attempt('libomptarget', () => checkLibrary('libomptarget'));
  const compiler = await attempt('compiler', checkCompiler);
  const drivers = process.platform === 'linux' ? probeDrivers().map(checkDriver) : [];
  const listDevices = (): string => (getDevice(), getDevices().map(describeDevice).join('\n'));
  const devices = await attempt('devices', listDevices, [valid, liboffload]);
  const launch = await attempt('test launch', checkLaunch, [devices, compiler]);
  const copy = await attempt('test copy', checkOpenmp, [valid, libomptarget]);
  return [valid, liboffload, libomptarget, compiler, ...drivers, devices, launch, copy];
}

export const doctorCommand: Command = {
  summary: 'check the libraries, compiler and drivers, and say how to fix what is wrong',
  async run() {
    const checks = await diagnose();
    const failed = checks.some(({ status }) => status === 'failed');
    const lines = checks.map(
      ({ name, status, detail }) =>
        `${status.padEnd(9)}${name.padEnd(15)}${detail.replaceAll('\n', `\n${' '.repeat(24)}`)}`,
    );
    return { text: lines.join('\n'), data: { ok: !failed, checks }, failed };
  },
};
