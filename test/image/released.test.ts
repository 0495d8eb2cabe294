// Images that release 0.1.0 compiled, beside what that release read from them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readImage } from '../../lib/image';

const stored = (name) => readFileSync(join(__dirname, 'released', name));
const contents = JSON.parse(stored('contents.json').toString());

it.each(['sm_90.ptx', 'sm_90.cubin', 'gfx90a.hsaco'])('reads all of %s', (name) => {
  const info = readImage(stored(name));
  expect(info).toEqual(contents[name]);
  expect(info.kernels.map((kernel) => kernel.name)).toEqual(['scale', 'gather', 'blas::fill<short, 3>']);
});

it.each([
  ['a comment above', (text) => `// Copyright\n// llvm-offload made this.\n${text}`],
  ['a block comment above', (text) => `/* A licence.\n */\n${text}`],
  ['an empty line above', (text) => `\n${text}`],
  ['an indented record', (text) => ` \t${text}`],
  ['spaces after each line', (text) => text.replaceAll('\n', ' \t\n')],
  ["Windows' line ends", (text) => `\n${text}`.replaceAll('\n', ' \r\n')],
])('keeps the types of PTX with %s', (_, edit) => {
  expect(readImage(Buffer.from(edit(stored('sm_90.ptx').toString())))).toEqual(contents['sm_90.ptx']);
});
