import { Linter } from 'eslint';
import { join } from 'node:path';
import { ROOT } from './support/child';

const config = [
  {
    files: ['**/*.ts'],
    plugins: { own: { rules: { layers: require('../scripts/eslint-layers') } } },
    rules: { 'own/layers': 'error' },
  },
];

it.each([
  ['lib/core/errors.ts', "import '../image';", /core may import only the layers below it/],
  ['lib/libomptarget/x.ts', "import '../liboffload/library';", /liboffload is not/],
  ['lib/runtime/x.ts', "require('../c');", /c is not/],
  ['lib/c/x.ts', "import '../../bindings/generated/llvm-23/table';", /Only bindings/],
  ['lib/core/errors.ts', "import './packing';", /circle: lib\/core\/packing.ts, .*lib\/core\/errors.ts/],
  ['lib/liboffload/x.ts', "import '../emulator';", /emulator is not/],
  ['lib/c/x.ts', "require('../toolkit/toolchain/cache');", /toolchain is not/],
  ['bindings/x.ts', "import '../lib/tools/testing';", /testing is not/],
  ['lib/runtime/x.ts', "import '../fill-hooks';", /Only an entry point/],
  ['lib/c/index.ts', "import '../fill-hooks';", /^$/],
  ['lib/image/x.ts', "import '../core/errors';", /^$/],
])('judges %s with %s', (file, text, expected) => {
  const messages = new Linter({ cwd: ROOT }).verify(text, config, join(ROOT, file));
  expect(messages.map(({ message }) => message).join()).toMatch(expected);
});
