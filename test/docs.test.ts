// Compiles and runs the code in the manual. A block marked `ts fragment` is not a whole program, and is left out.
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { ROOT, runNode, scratchFolder } from './support/child';
import { typeErrors } from './support/typecheck';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const pages = ['README.md', ...filesIn('docs', '.md')];
/** The tutorial's blocks import each other, and each names its file in its first line. */
const fileNameIn = (code) => /^\/\/ (\S+)\.mts\n/.exec(code)?.[1];
const blocks = pages.flatMap((page) =>
  [...read(page).matchAll(/^```ts\n([^]*?)^```$/gm)].map(([, code], index) => [
    fileNameIn(code) ?? `${page}-${index + 1}`,
    code,
  ]),
);

const folder = scratchFolder();
mkdirSync(join(folder, 'node_modules'));
symlinkSync(ROOT, join(folder, 'node_modules', 'llvm-offload'));

it('type-checks every block and example', () => {
  const examples = filesIn('docs/examples', '.mts').map((path) => [path, read(path)]);
  expect(Math.min(blocks.length, examples.length)).toBeGreaterThan(3);
  expect(typeErrors(Object.fromEntries([...blocks.map(([name, code]) => [`${name}.mts`, code]), ...examples]))).toEqual(
    [],
  );
});

it.each(blocks)('runs %s, which prints what its "// prints" comments say', (_, code) => {
  const file = `${fileNameIn(code) ?? 'block'}.mjs`;
  const compilerOptions = { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 };
  writeFileSync(join(folder, file), ts.transpileModule(code, { compilerOptions }).outputText);
  const { status, stdout, stderr } = runNode([file], { cwd: folder });
  expect([status, status === 0 ? '' : stderr]).toEqual([0, '']);
  expect(stdout.split('\n')).toEqual(
    expect.arrayContaining([...code.matchAll(/\/\/ prints (.*)/g)].map(([, line]) => line)),
  );
});

it("passes the tutorial's suite under vitest, and fails it as the tutorial says", () => {
  const project = join(folder, 'tutorial');
  mkdirSync(project);
  symlinkSync(join(ROOT, 'node_modules', 'vitest'), join(folder, 'node_modules', 'vitest'));
  for (const [, code] of read('docs/tutorial.md').matchAll(/^```ts.*\n([^]*?)^```$/gm)) {
    writeFileSync(join(project, `${fileNameIn(code)}.mts`), code);
  }
  // Without this, vitest would take the linked package for the project's own source.
  writeFileSync(
    join(project, 'vitest.config.mjs'),
    'export default { test: { server: { deps: { external: [/dist/] } } } };',
  );
  const args = [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', '--no-color', '--testTimeout=60000'];
  const vitest = () => runNode(args, { cwd: project, env: { LLVM_OFFLOAD_CHECK: '1' } });
  expect(vitest()).toMatchObject({ status: 0, stdout: expect.stringMatching(/Tests +\d+ passed/) });
  const kernels = join(project, 'kernels.mts');
  writeFileSync(kernels, readFileSync(kernels, 'utf8').replace('pixels[i] =', 'pixels[i + 100] ='));
  expect(vitest()).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^(?=.*index 10\d)(?=.*kernels\.mts:6)/m),
  });
});

it('links only to files that exist', () => {
  const links = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#\s]+)/g)].map(([, to]) => join(dirname(page), to)),
  );
  expect(links.length).toBeGreaterThan(10);
  expect(links.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});
