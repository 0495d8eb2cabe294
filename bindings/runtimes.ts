// Loads liboffload and libomptarget, and makes sure that a process only ever has those of one installation.
import { readFileSync } from 'node:fs';
import { refuse } from '../lib/core/errors';
import {
  type Installation,
  type LibraryName,
  requireInstallation,
  sonamesOfOtherReleases,
  surveyInstallations,
} from './installation';
import { loadedLibrary, type NativeLibrary, once, openLibrary } from './native';

/** The installation that this process has loaded a library from. Once there is one, it never changes. */
const loaded = once((): { installation?: Installation } => ({}));

function isLoaded(installation: Installation, library: LibraryName): boolean {
  const path = installation[library];
  return path !== null && loadedLibrary(path) !== null;
}

/** Another jest suite, a Worker or a user's native library may have been the one to load it. */
function loadedInstallation(): Installation | undefined {
  const isInUse = (each: Installation): boolean => isLoaded(each, 'liboffload') || isLoaded(each, 'libomptarget');
  return (loaded().installation ??= surveyInstallations().found.find(isInUse));
}

/** The installation that `library` will be, or has been, loaded from. It throws where there is none. */
export function installationFor(library: LibraryName): Installation {
  const survey = surveyInstallations();
  return requireInstallation(library, { ...survey, chosen: loadedInstallation() ?? survey.chosen });
}

/** Whether it is too late to choose a driver for `library`, because it or liboffload is already in the process. */
export function isRuntimeLoaded(library: LibraryName): boolean {
  const installation = loadedInstallation();
  return installation !== undefined && (isLoaded(installation, library) || isLoaded(installation, 'liboffload'));
}

/** Refuses to share memory with native code if the process has, or would get, more than one libomptarget. */
export function checkOneLibomptarget(): void {
  const ours = installationFor('libomptarget').libomptarget;
  const mapped = readFileSync('/proc/self/maps', 'utf8').match(/\/.*\/libomptarget\.so[.\w]*$/gm);
  const other = mapped?.find((path) => path !== ours);
  if (other === undefined) return;
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `this process has loaded a second libomptarget, ${other}, which shares no devices or mappings with ${ours}; ` +
      'build the library that needs it with the same LLVM, or set LLVM_OFFLOAD_PREFIX to the one that built it',
  );
}

function refuseOtherReleases({ release, libraryFolder }: Installation): void {
  const other = sonamesOfOtherReleases(release).find((name) => loadedLibrary(name) !== null);
  if (other === undefined) return;
  throw refuse(
    'OL_ERRC_UNSUPPORTED',
    `this process has already loaded ${other}, and cannot also use LLVM ${release} in ${libraryFolder}; ` +
      'give LLVM_OFFLOAD_PREFIX one value for the whole process, and build native libraries with that LLVM',
  );
}

/** Loads one of the two runtimes. Choose the driver first. */
export function openRuntime(name: LibraryName): { installation: Installation; library: NativeLibrary } {
  const installation = installationFor(name);
  if (!isLoaded(installation, name)) refuseOtherReleases(installation);
  const library = openLibrary(installation[name] as string);
  loaded().installation = installation;
  return { installation, library };
}
