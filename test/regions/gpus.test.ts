// Building a library for a GPU that is not here. Without LLVM's device runtime that ends at the link, with advice.
import { mkdirSync, mkdtempSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { installationFor } from '../../bindings/runtimes';
import { buildLibrary } from '../../lib/toolkit/compiler/openmp/build';
import { findAmdMath } from '../../lib/toolkit/compiler/vendor-files';
import { runTool } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';
import { writeFile, writeScript } from '../toolchain/support';

const folder = scratchFolder();
const original = { ...process.env };
afterEach(() => {
  for (const name of ['ROCM_PATH', 'LLVM_OFFLOAD_CLANG']) {
    if (name in original) process.env[name] = original[name];
    else delete process.env[name];
  }
});

const EMPTY_BITCODE = join(folder, 'empty.bc');
beforeAll(() => {
  const flags = ['--target=amdgcn-amd-amdhsa', '-nogpulib', '-emit-llvm', '-c', '-xc', '-', '-o', EMPTY_BITCODE];
  return runTool('clang', flags, { input: '' });
});

/** Puts the files that clang looks for below `path`, with no functions in them. Returns the first. */
function installDeviceLibraries(path: string) {
  const bitcode = join(path, 'amdgcn', 'bitcode');
  const switches = ['daz_opt', 'finite_only', 'unsafe_math', 'correctly_rounded_sqrt', 'wavefrontsize64'];
  const settings = switches.flatMap((name) => [`${name}_on`, `${name}_off`]);
  settings.push('isa_version_90a', 'abi_version_500', 'abi_version_600');
  mkdirSync(bitcode, { recursive: true });
  for (const name of ['ocml', 'ockl', 'opencl', 'hip', ...settings.map((each) => `oclc_${each}`)]) {
    symlinkSync(EMPTY_BITCODE, join(bitcode, `${name}.bc`));
  }
  return join(bitcode, 'ocml.bc');
}

describe("AMD's device libraries", () => {
  it.each(['.', 'lib', 'lib/llvm', 'lib/clang/21', 'lib/llvm/lib/clang/20/lib'])(
    'are found in $ROCM_PATH/%s',
    (path) => {
      process.env.ROCM_PATH = mkdtempSync(join(folder, 'rocm-'));
      const expected = installDeviceLibraries(join(process.env.ROCM_PATH, path));
      expect(findAmdMath('gfx90a').files[0]).toBe(expected);
    },
  );

  it("are found in the newest LLVM's folder that is older than clang's, as Debian has them", () => {
    const resources = (release) => join(folder, `llvm-${release}`, 'lib', 'clang', `${release}`);
    const [, expected] = [17, 21, 23].map((release) => installDeviceLibraries(resources(release)));
    writeFile(join(resources(22), 'include', 'stddef.h'), '');
    delete process.env.ROCM_PATH;
    process.env.LLVM_OFFLOAD_CLANG = writeScript(join(folder, 'llvm-22', 'bin', 'clang'), 'exit 1');
    expect(findAmdMath('gfx90a').files[0]).toBe(expected);
  });
});

it.each(['sm_90', 'gfx90a'])("builds C++ for %s, or says to install LLVM's device runtime", async (target) => {
  process.env.ROCM_PATH = mkdtempSync(join(folder, 'rocm-'));
  installDeviceLibraries(join(process.env.ROCM_PATH, 'lib'));
  const { libomptarget, release } = installationFor('libomptarget');
  const text = Buffer.from('void f() {\n#pragma omp target\n{}\n}');
  const request = { path: null, language: 'c' as const, defines: [], includeDirs: [], target, source: text };
  const job = { ...request, folder: mkdtempSync(join(folder, 'build-')), sources: [{ path: null, text, isCpp: true }] };
  const outcome = await buildLibrary({ ...job, check: false, libomptarget, release }).then(
    ({ sharedObject }) => (Buffer.from(sharedObject).includes(target) ? 'built' : 'no code for the GPU'),
    (error) => `${error.code} ${error.message}`,
  );
  const missing = target === 'sm_90' ? '.*' : "LLVM's OpenMP device runtime.*";
  expect(outcome).toMatch(
    new RegExp(`^built$|^OL_ERRC_HOST_TOOL_NOT_FOUND Target regions on ${target} need ${missing} Install`),
  );
});
