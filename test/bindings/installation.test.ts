import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { dirname, join } from 'node:path';
import { requireInstallation, surveyFolders } from '../../bindings/installation';
import { evaluate, scratchFolder } from '../support/child';
import { expectRefusal } from '../support/errors';

const root = scratchFolder();

/** Empty files under the libraries' names. They are only ever found, never loaded. */
function plant(folder: string, release: number | string, stems = ['libLLVMOffload', 'libomptarget']) {
  mkdirSync(join(root, folder), { recursive: true });
  for (const stem of stems) writeFileSync(join(root, folder, `${stem}.so.${release}.1`), '');
  return join(root, folder);
}

const surveyWith = (env) =>
  evaluate(`return require('./dist/bindings/installation').surveyInstallations()`, {
    env: { LLVM_OFFLOAD_PREFIX: '', ...env },
  });

it('takes the newest finished release before a snapshot, and both libraries from it', () => {
  const folders = [plant('a/lib', 22), plant('b/lib', 24), plant('c/lib', 23), plant('d/lib', 19, ['libomptarget'])];
  expect(surveyFolders(folders).chosen).toEqual({
    prefix: join(root, 'c'),
    libraryFolder: folders[2],
    release: 23,
    liboffload: join(folders[2], 'libLLVMOffload.so.23.1'),
    libomptarget: join(folders[2], 'libomptarget.so.23.1'),
  });
});

it('never completes one installation from another', () => {
  const survey = surveyFolders([plant('e/lib', 23, ['libLLVMOffload']), plant('f/lib', 22)]);
  expectRefusal(
    () => requireInstallation('libomptarget', survey),
    'NOT_FOUND',
    /LLVM 23 in .*e\/lib has no[^]*never mixed/,
  );
});

it('serves OpenMP from an installation that has only libomptarget', () => {
  const survey = surveyFolders([plant('g/lib', 19, ['libomptarget'])]);
  expect(requireInstallation('libomptarget', survey).release).toBe(19);
  expectRefusal(() => requireInstallation('liboffload', survey), 'NOT_FOUND', /has no libLLVMOffload/);
});

it.each([
  [21, 'UNSUPPORTED', /LLVM 21 in .* is too old/],
  [25, 'UNSUPPORTED', /LLVM 25 in .* ABI is unknown/],
])('refuses release %d, and says why', (release, code, reason) => {
  expectRefusal(
    () => requireInstallation('liboffload', surveyFolders([plant(`r${release}/lib`, release)])),
    code,
    reason,
  );
});

it('says where it looked and what to install', () => {
  const survey = surveyFolders([join(root, 'nowhere')]);
  expectRefusal(
    () => requireInstallation('liboffload', survey),
    'NOT_FOUND',
    /Looked in .*nowhere[^]*apt install liboffload-22/,
  );
});

it("follows the loader folder's links to the installation", () => {
  const real = plant('h/lib', 22, ['libLLVMOffload']);
  const links = plant('links', 22, []);
  symlinkSync(join(real, 'libLLVMOffload.so.22.1'), join(links, 'libLLVMOffload.so.22.1'));
  symlinkSync(join(real, 'gone'), join(links, 'libomptarget.so.22.1'));
  expect(surveyFolders([links, real]).found).toEqual([
    expect.objectContaining({ prefix: dirname(real), libomptarget: null }),
  ]);
});

it.each(['lib', 'lib64', `lib/${machine()}-unknown-linux-gnu`])(
  'finds %s under LLVM_OFFLOAD_PREFIX, and nothing else',
  (lib) => {
    const prefix = `prefix é ${lib.length}`;
    const libraryFolder = plant(join(prefix, lib), 22);
    expect(surveyWith({ LLVM_OFFLOAD_PREFIX: join(root, prefix) }).found).toEqual([
      expect.objectContaining({ prefix: join(root, prefix), libraryFolder }),
    ]);
  },
);

it("finds what llvm-config and the loader's path name", () => {
  const [configured, onPath] = [plant('i/lib', 23), plant('j/anywhere', 23)];
  const program = join(plant('wrappers/bin', 0, []), 'llvm-config');
  writeFileSync(program, `#!/bin/sh\necho '${dirname(configured)}'\n`);
  chmodSync(program, 0o755);
  const { found } = surveyWith({ PATH: dirname(program), LD_LIBRARY_PATH: onPath });
  expect(found.map((each) => each.libraryFolder)).toEqual(expect.arrayContaining([configured, onPath]));
});
