import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { DIGESTS_FILE, hashSources, sourceDigests } from '../../lib/toolkit/toolchain/source-digests';
import { ROOT, scratchFolder } from '../support/child';
import { writeFile } from './support';

const lib = scratchFolder();

/** The names of the digests that an edit changes. */
function changedBy(edit) {
  const before = hashSources(lib);
  edit();
  return Object.entries(hashSources(lib))
    .filter(([name, digest]) => digest !== before[name])
    .map(([name]) => name);
}

it.each([
  ['emulator/driver/cuda/launch.c', ['driver']],
  ['emulator/driver/abi.h', ['driver', 'abi', 'compiler']],
  ['emulator/image/build.ts', ['compiler']],
  ['toolkit/compiler/include/math.h', ['compiler']],
  ['toolkit/ir/module.ts', ['compiler']],
  ['image/record.ts', ['compiler']],
  ['core/signature.ts', ['compiler']],
  ['runtime/queue.ts', []],
])('follows the contents of %s', (path, digests) => {
  writeFile(join(lib, path), 'old');
  expect(changedBy(() => writeFile(join(lib, path), 'new'))).toEqual(digests);
});

it("follows a file's name", () => {
  const header = writeFile(join(lib, 'toolkit/compiler/include/a.h'), '');
  expect(changedBy(() => renameSync(header, header.replace(/a\.h$/, 'b.h')))).toEqual(['compiler']);
});

it('has the same digests in the build as in the sources', () => {
  expect(JSON.parse(readFileSync(join(ROOT, 'dist', 'lib', DIGESTS_FILE), 'utf8'))).toEqual(sourceDigests());
});
