// Loads liboffload and libomptarget, and sees to it that a process only ever has those of one installation.
import { refuse } from '../lib/core/errors';
import {
  type Installation,
  type LibraryName,
  requireInstallation,
  sonamesOfOtherReleases,
  surveyInstallations,
} from './installation';
import { loadedLibrary, type NativeLibrary, openLibrary } from './native';

let inUse: Installation | undefined;

function isLoaded({ liboffload, libomptarget }: Installation): boolean {
  return [liboffload, libomptarget].some((path) => path !== null && loadedLibrary(path) !== null);
}

/** The installation that `library` will be, or has been, loaded from. It throws where there is none. */
export function installationFor(library: LibraryName): Installation {
  const survey = surveyInstallations();
  // Another jest suite or Worker may have loaded one already.
  inUse ??= survey.found.find(isLoaded);
  return requireInstallation(library, inUse === undefined ? survey : { ...survey, chosen: inUse });
}

/** Whether either runtime is in the process. Its devices are then settled. */
export function anyRuntimeLoaded(): boolean {
  return inUse !== undefined || surveyInstallations().found.some(isLoaded);
}

function refuseOtherReleases({ release, libraryFolder }: Installation): void {
  if (inUse !== undefined) return;
  for (const name of sonamesOfOtherReleases(release)) {
    if (loadedLibrary(name) === null) continue;
    throw refuse(
      'OL_ERRC_UNSUPPORTED',
      `this process has already loaded ${name}, and cannot also use LLVM ${release} in ${libraryFolder}; ` +
        'give LLVM_OFFLOAD_PREFIX one value for the whole process',
    );
  }
}

/** Loads one of the two runtimes. Choose the driver first. */
export function openRuntime(name: LibraryName): { installation: Installation; library: NativeLibrary } {
  const installation = installationFor(name);
  refuseOtherReleases(installation);
  const library = openLibrary(installation[name] as string);
  inUse = installation;
  return { installation, library };
}
