// Finds the one LLVM installation that all libraries come from. Nothing is loaded here.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { homedir, machine } from 'node:os';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { type OffloadError, refuse } from '../lib/core/errors';
import { settings } from '../lib/core/settings';

/** The release that LLVM is still developing. Its ABI may move, so a finished release is preferred to it. */
const IN_DEVELOPMENT = 24;

/** The libraries of one LLVM release in one folder. */
export interface Installation {
  /** The folder above the libraries' folder; its `bin` may hold clang. */
  readonly prefix: string;
  readonly libraryFolder: string;
  /** LLVM's major version. */
  readonly release: number;
  readonly liboffload: string | null;
  readonly libomptarget: string | null;
}

export type LibraryName = 'liboffload' | 'libomptarget';

/** What a search saw. */
export interface Survey {
  readonly searched: readonly string[];
  readonly found: readonly Installation[];
  /** The one to use: the newest with a supported liboffload, else the newest with a supported libomptarget. */
  readonly chosen: Installation | null;
}

const SUPPORTED_RELEASES: Record<LibraryName, readonly number[]> = {
  liboffload: [22, 23, 24],
  libomptarget: [19, 20, 21, 22, 23, 24],
};

const FILE_STEMS: Record<LibraryName, string> = { liboffload: 'libLLVMOffload', libomptarget: 'libomptarget' };

const HOW_TO_INSTALL =
  'Install LLVM 22 or 23 (Debian and Ubuntu: apt install liboffload-22 libomp-22-dev clang-22 lld-22 llvm-22; ' +
  'Fedora: dnf install libomp-devel clang lld llvm), or set LLVM_OFFLOAD_PREFIX to the folder above its lib/.';

/** The names under which the loader would know the libraries of every supported release but this one. */
export function sonamesOfOtherReleases(release: number): string[] {
  return (Object.keys(FILE_STEMS) as LibraryName[]).flatMap((library) =>
    SUPPORTED_RELEASES[library]
      .filter((other) => other !== release)
      .map((other) => `${FILE_STEMS[library]}.so.${other}.${other === IN_DEVELOPMENT ? 0 : 1}`),
  );
}

export function namesIn(folder: string, pattern = /./): string[] {
  try {
    return readdirSync(folder).filter((name) => pattern.test(name));
  } catch {
    return [];
  }
}

function pathsIn(folder: string, pattern: RegExp): string[] {
  return namesIn(folder, pattern).map((name) => join(folder, name));
}

/** Those that exist, each once. Listing the system's large folders again through their links would slow every start. */
function distinct(paths: readonly string[]): string[] {
  return [...new Set(paths.filter(existsSync).map((path) => realpathSync.native(path)))];
}

export function listFrom(variable: string): string[] {
  return (process.env[variable] ?? '').split(delimiter).filter((entry) => entry !== '');
}

function libraryFoldersOf(prefix: string): string[] {
  // A source build and Fedora put the runtimes in a folder named for the target.
  const target = new RegExp(`^${machine()}-.*linux`);
  return [join(prefix, 'lib'), join(prefix, 'lib64')].flatMap((folder) => [folder, ...pathsIn(folder, target)]);
}

function prefixOf(libraryFolder: string): string {
  return /^lib(64)?$/.test(basename(dirname(libraryFolder))) && basename(libraryFolder).includes('linux')
    ? dirname(dirname(libraryFolder))
    : dirname(libraryFolder);
}

function usualPrefixes(): string[] {
  return [
    ...pathsIn('/usr/lib', /^llvm-\d+$/),
    ...pathsIn('/usr/lib64', /^llvm\d+$/),
    ...pathsIn('/usr/lib/llvm', /^\d+$/),
    ...pathsIn('/opt', /^llvm/),
    ...pathsIn('/usr/local', /^llvm/),
    '/usr/local',
    join(homedir(), '.local'),
    join(homedir(), 'llvm-project', 'build'),
    '/usr',
  ];
}

function llvmConfigPrefixes(): string[] {
  const programs = distinct(listFrom('PATH')).flatMap((folder) => pathsIn(folder, /^llvm-config(-\d+)?$/));
  return programs.filter(existsSync).flatMap((program) => {
    // The real program derives its prefix from its own place, so only a wrapper has to be run.
    const prefix = dirname(dirname(realpathSync.native(program)));
    if (libraryFoldersOf(prefix).some((folder) => namesIn(folder, /^libLLVM/).length > 0)) return [prefix];
    try {
      return [execFileSync(program, ['--prefix'], { encoding: 'utf8', stdio: 'pipe', timeout: 5000 }).trim()];
    } catch {
      return [];
    }
  });
}

function loaderFolders(): string[] {
  const configured = ['/etc/ld.so.conf', ...pathsIn('/etc/ld.so.conf.d', /\.conf$/)].flatMap((file) => {
    try {
      return readFileSync(file, 'utf8').match(/^\/\S+/gm) ?? [];
    } catch {
      return [];
    }
  });
  return [...listFrom('LD_LIBRARY_PATH'), ...configured].map((folder) => resolve(folder));
}

function installationsIn(folder: string): Installation[] {
  const byRelease = new Map<string, Installation>();
  for (const name of namesIn(folder, /^lib(LLVMOffload|omptarget)\.so\.\d+/)) {
    if (!existsSync(join(folder, name))) continue;
    // Debian links each release's libraries into the loader's folder; the installation is where they lead.
    const path = realpathSync.native(join(folder, name));
    const libraryFolder = dirname(path);
    const release = parseInt(name.slice(name.indexOf('.so.') + 4), 10);
    const key = `${release} ${libraryFolder}`;
    const empty = { prefix: prefixOf(libraryFolder), libraryFolder, release, liboffload: null, libomptarget: null };
    const library: LibraryName = name.startsWith(FILE_STEMS.liboffload) ? 'liboffload' : 'libomptarget';
    byRelease.set(key, { ...(byRelease.get(key) ?? empty), [library]: path });
  }
  return [...byRelease.values()];
}

function supports(installation: Installation, library: LibraryName): boolean {
  return installation[library] !== null && SUPPORTED_RELEASES[library].includes(installation.release);
}

/** Looks in these folders. Among equal releases the earlier folder wins. */
export function surveyFolders(folders: readonly string[]): Survey {
  const searched = [...new Set(folders)];
  const all = distinct(searched).flatMap(installationsIn);
  const same = (a: Installation, b: Installation): boolean =>
    a.libraryFolder === b.libraryFolder && a.release === b.release;
  const found = all.filter((each, index) => all.findIndex((other) => same(each, other)) === index);
  found.sort((a, b) => b.release - a.release);
  const newestWith = (library: LibraryName): Installation | undefined => {
    const usable = found.filter((each) => supports(each, library));
    return usable.find((each) => each.release !== IN_DEVELOPMENT) ?? usable[0];
  };
  return { searched, found, chosen: newestWith('liboffload') ?? newestWith('libomptarget') ?? null };
}

let latest: { prefix: string | undefined; survey: Survey } | undefined;

/** Looks under `LLVM_OFFLOAD_PREFIX` alone if it is set, else everywhere usual. */
export function surveyInstallations(): Survey {
  const prefix = settings.prefix;
  if (latest?.survey.chosen && latest.prefix === prefix) return latest.survey;
  const folders =
    prefix === undefined
      ? [...[...llvmConfigPrefixes(), ...usualPrefixes()].flatMap(libraryFoldersOf), ...loaderFolders()]
      : libraryFoldersOf(prefix);
  latest = { prefix, survey: surveyFolders(folders) };
  return latest.survey;
}

/** Whether the chosen installation has this library, in a supported release. */
export function hasLibrary(library: LibraryName, { chosen }: Survey = surveyInstallations()): boolean {
  return chosen !== null && supports(chosen, library);
}

function whyUnusable(installation: Installation, library: LibraryName): string {
  const { release, libraryFolder } = installation;
  const name = `LLVM ${release} in ${libraryFolder}`;
  if (installation[library] === null) return `${name} has no ${FILE_STEMS[library]}.`;
  if (release < SUPPORTED_RELEASES[library][0]) return `${name} is too old.`;
  if (!supports(installation, library)) return `${name} is newer than this package, and its ABI is unknown.`;
  return `${name} has it, but libraries of two installations are never mixed.`;
}

function notFound(library: LibraryName, { searched, found }: Survey): OffloadError {
  const releases = SUPPORTED_RELEASES[library];
  const unsupported = found.some((each) => each[library] !== null && !supports(each, library));
  const because = settings.prefix === undefined ? '' : ' (as LLVM_OFFLOAD_PREFIX says)';
  return refuse(
    unsupported ? 'OL_ERRC_UNSUPPORTED' : 'OL_ERRC_NOT_FOUND',
    [
      `Found no usable ${library} (${FILE_STEMS[library]}.so) of LLVM ${releases[0]} to ${releases.at(-1)}.`,
      ...found.map((each) => whyUnusable(each, library)),
      `Looked in ${searched.join(', ')}${because}.`,
      HOW_TO_INSTALL,
    ].join('\n'),
  );
}

/** The installation to load `library` from, or an error that says where it looked and what to install. */
export function requireInstallation(library: LibraryName, survey: Survey = surveyInstallations()): Installation {
  if (process.platform !== 'linux') {
    throw refuse('OL_ERRC_UNSUPPORTED', `LLVM's offload runtimes need Linux, and this is ${process.platform}`);
  }
  if (survey.chosen === null || !hasLibrary(library, survey)) throw notFound(library, survey);
  return survey.chosen;
}
