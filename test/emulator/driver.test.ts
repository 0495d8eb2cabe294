import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileImage } from '../../lib';
import { driverFlags, driverSources } from '../../lib/emulator/driver';
import { runTool } from '../../lib/toolkit/toolchain/tools';
import { scratchFolder } from '../support/child';

const folder = scratchFolder();
const image = join(folder, 'image');
const fixture = (name) => join(__dirname, 'fixtures', name);

// Only a plugin looks at an image's label, so either face takes this one.
beforeAll(async () => {
  const restore = jest.replaceProperty(process, 'env', { ...process.env, LLVM_OFFLOAD_EMULATE: 'nvidia' }).restore;
  const options = { target: 'emulator', language: 'cuda' } as const;
  writeFileSync(image, await compileImage(pathToFileURL(fixture('driver.cu')), options).finally(restore));
});

// A query prints nothing, and the 33rd value is not taken.
const CUDA_OUTPUT = { stdout: `queried\n${'12345678 '.repeat(4)}%d\npassed\n`, stderr: '' };
const HSA_OUTPUT = { stdout: 'passed\n', stderr: expect.stringMatching(/^llvm-offload emulator: .*kernel trap.*\n$/) };

it.each([
  ['cuda', 'address', 'nvidia', CUDA_OUTPUT],
  ['cuda', 'thread', 'nvidia', CUDA_OUTPUT],
  ['hsa', 'thread', 'amd', HSA_OUTPUT],
] as const)("the %s face keeps its API's rules, free of warnings, under the %s sanitizer", async (...row) => {
  const [face, sanitizer, vendor, output] = row;
  const program = join(folder, face + sanitizer);
  const flags = [...driverFlags(), '-Wall', '-Wextra', '-Werror', '-g', `-fsanitize=${sanitizer}`];
  await runTool('clang', [...flags, ...driverSources(vendor), fixture(`${face}-test.c`), '-lm', '-o', program]);
  const { status, stdout, stderr } = spawnSync(program, [image], {
    encoding: 'utf8',
    timeout: 60_000,
    killSignal: 'SIGKILL',
  });
  expect({ status, stdout, stderr }).toEqual({ status: 0, ...output });
});
