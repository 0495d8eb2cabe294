// Gets an OpenMP library from the cache or builds it, and loads it for a device.
import { writeFileSync } from 'node:fs';
import { checkOneLibomptarget, installationFor } from '../../../../bindings/runtimes';
import { refuse, show } from '../../../core/errors';
import { checkOptions } from '../../../core/options';
import { settings } from '../../../core/settings';
import { emulatorFingerprint } from '../../../emulator';
import { admitNativeLibraries } from '../../../emulator/native-libraries';
import { checkDeviceNumber, openmp } from '../../../libomptarget/devices';
import { checkDevice, type Device, getDevice, getDevices } from '../../../runtime/device';
import { cachedFileSync } from '../../toolchain/cache';
import { fileFingerprint } from '../../toolchain/tools';
import { cachedBuild, type Recipe } from '../cached-build';
import { checkRequest, type CompileOptions, readSource, SOURCE_OPTIONS } from '../request';
import { buildLibrary, type LibrarySettings, mathLibraryFor } from './build';
import type { FunctionSignature } from './functions';
import { OpenMPLibrary } from './library';
import type { Source } from './sources';

/** How to read OpenMP sources, and where their target regions run. */
export interface CompileOpenMPOptions extends Omit<CompileOptions, 'language' | 'kernels'> {
  /** For every source. The default is `c++` for a file named `.cpp`, `.cc` or `.cxx`, and `c` for anything else. */
  readonly language?: 'c' | 'c++';
  /** A device, or OpenMP's number for one. The default is the one that `getDevice()` gives. */
  readonly device?: Device | number;
}

/** OpenMP's number for the device, and what to compile for it. */
function destinationOf(given: Device | number): { deviceNumber: number; target: string } {
  const { accelerators, locations, host, routines, release } = openmp();
  if (routines.omp_get_uid_from_device === null) {
    throw refuse('OL_ERRC_UNSUPPORTED', `compileOpenMP needs LLVM 22, and this libomptarget is of LLVM ${release}`);
  }
  if (typeof given !== 'number') checkDevice(given);
  const deviceNumber =
    typeof given === 'number' ? checkDeviceNumber(given, 'device') : locations.indexOf(given.record.location);
  // Every library has code for the host plugin, whose devices cannot be started later.
  if (deviceNumber < 0 || accelerators.length === host) {
    throw refuse(
      'OL_ERRC_INVALID_DEVICE',
      'libomptarget does not see all devices, as happens when an OpenMP library starts it before this package does; ' +
        "call numDevices() of 'llvm-offload/openmp' before loading that library, and leave OMP_TARGET_OFFLOAD unset",
    );
  }
  if (!accelerators.includes(deviceNumber)) return { deviceNumber, target: 'host' };
  const device = getDevices().find(({ record }) => record.location === locations[deviceNumber]);
  checkDevice(device);
  return { deviceNumber, target: device.emulated ? 'emulator' : device.target };
}

/** The cached result is the functions' signatures on one line, and then the shared object. */
function recipeFor(library: LibrarySettings, sources: readonly Source[], target: string): Recipe {
  const math = mathLibraryFor(target)?.files.map(fileFingerprint) ?? [];
  const texts = sources.flatMap(({ text, ...rest }) => [JSON.stringify(rest), text]);
  return {
    key: [JSON.stringify(library), emulatorFingerprint(), ...math, ...texts],
    async build(job) {
      const { sharedObject, functions, files } = await buildLibrary({ ...job, ...library, sources });
      return { bytes: Buffer.concat([Buffer.from(`${JSON.stringify(functions)}\n`), sharedObject]), files };
    },
  };
}

/** Does the work of `compileOpenMP`. */
export async function compileAndLoad(
  given: string | URL | readonly (string | URL)[],
  options?: CompileOpenMPOptions,
): Promise<OpenMPLibrary> {
  const { language, device, ...rest } = checkOptions(options, [...SOURCE_OPTIONS, 'device'], 'compileOpenMP');
  if (language !== undefined && language !== 'c' && language !== 'c++') {
    throw refuse('OL_ERRC_INVALID_ARGUMENT', `the language is ${show(language)}; give 'c' or 'c++'`);
  }
  const { deviceNumber, target } = destinationOf(device === undefined ? getDevice() : device);
  checkOneLibomptarget();
  const list = (Array.isArray(given) ? Array.from(given) : [given]) as (string | URL)[];
  if (list.length === 0) throw refuse('OL_ERRC_INVALID_ARGUMENT', 'the list of sources is empty');
  const requests = list.map((each) => checkRequest(each, { ...rest, target: target === 'host' ? 'emulator' : target }));
  const sources = requests.map(({ path }, index) => ({
    path,
    text: path === null ? Buffer.from(list[index] as string) : readSource(path),
    isCpp: language === undefined ? /\.(cpp|cc|cxx)$/i.test(path ?? '') : language === 'c++',
  }));
  const { libomptarget, release } = installationFor('libomptarget');
  const recipe = recipeFor({ check: settings.check, libomptarget: libomptarget as string, release }, sources, target);
  const built = Buffer.from((await cachedBuild({ ...requests[0], target }, list[0], () => recipe)).buffer);

  const lineEnd = built.indexOf('\n');
  const functions = JSON.parse(built.toString('utf8', 0, lineEnd)) as FunctionSignature[];
  const sharedObject = built.subarray(lineEnd + 1);
  // The loader needs a file. It loads each only once, which matters because a library can never be unloaded.
  const path = cachedFileSync([sharedObject], 'library.so', (output) => writeFileSync(output, sharedObject));
  admitNativeLibraries();
  return new OpenMPLibrary(path, functions, deviceNumber);
}
