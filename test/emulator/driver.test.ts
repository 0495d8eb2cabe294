import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { compileImage } from '../../lib';
import { driverFlags, driverSources } from '../../lib/emulator/driver';
import { runTool } from '../../lib/toolchain/tools';
import { scratchFolder } from '../support/child';

const folder = scratchFolder();
const fixture = (name) => join(__dirname, 'fixtures', name);

it.each(['address', 'thread'])("keeps the API's rules, free of warnings, under the %s sanitizer", async (sanitizer) => {
  const [program, image] = [join(folder, sanitizer), join(folder, 'image')];
  writeFileSync(
    image,
    await compileImage(pathToFileURL(fixture('driver.cu')), { target: 'emulator', language: 'cuda' }),
  );
  const flags = [...driverFlags(), '-Wall', '-Wextra', '-Werror', '-g', `-fsanitize=${sanitizer}`];
  await runTool('clang', [...flags, ...driverSources('nvidia'), fixture('driver-test.c'), '-lm', '-o', program]);
  const result = spawnSync(program, [image], { encoding: 'utf8', timeout: 60_000, killSignal: 'SIGKILL' });
  expect({ stderr: result.stderr, stdout: result.stdout, status: result.status }).toEqual({
    stderr: '',
    stdout: 'passed\n',
    status: 0,
  });
});
