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
  [...read(page).matchAll(/^```(ts|js)\n([^]*?)^```$/gm)].map(([, language, code], index) => [
    fileNameIn(code) ?? `${page}-${index + 1}`,
    code,
    language,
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

it.each(blocks)('runs %s, which prints what its "// prints" comments say', (_, code, language) => {
  const file = `${fileNameIn(code) ?? 'block'}.mjs`;
  const compilerOptions = { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 };
  writeFileSync(
    join(folder, file),
    language === 'js' ? code : ts.transpileModule(code, { compilerOptions }).outputText,
  );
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

const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

it('links only to files and headings that exist', () => {
  const links = [...pages, 'CHANGELOG.md'].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)/g)].map(([, to, anchor]) => ({
      page,
      path: to === '' ? page : join(dirname(page), to),
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(10);
  const isBroken = ({ path, anchor }) => !existsSync(join(ROOT, path)) || (anchor && !anchorsOf(path).includes(anchor));
  expect(links.filter(isBroken)).toEqual([]);
});

it('has a doc comment for each export, and each call in the table of calls', () => {
  const entries = Object.values<{ types?: string }>(JSON.parse(read('package.json')).exports);
  const files = entries.flatMap(({ types }) => (types ? join(ROOT, types) : []));
  const program = ts.createProgram(files, { module: ts.ModuleKind.Node16, target: ts.ScriptTarget.ESNext, types: [] });
  const checker = program.getTypeChecker();
  const exported = files
    .flatMap((file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))))
    .map((each) => ({
      name: each.name,
      symbol: each.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(each) : each,
    }));
  const undocumented = exported.filter(({ symbol }) => symbol.getDocumentationComment(checker).length === 0);
  expect(undocumented.map(({ name }) => name)).toEqual([]);

  const methodsOf = (symbol) =>
    [...(symbol.members?.values() ?? [])].filter(({ flags }) => flags & ts.SymbolFlags.Method);
  const calls = exported
    .filter(({ name, symbol }) => symbol.flags & ts.SymbolFlags.Value && !/^(ol[A-Z]|OL_|(llvm_)?omp_)/.test(name))
    .flatMap(({ name, symbol }) => [name, ...methodsOf(symbol).map((method) => method.name)])
    .filter((name) => /^[a-z]/i.test(name));
  expect(calls.length).toBeGreaterThan(60);
  const table = read('docs/calls.md');
  expect(calls.filter((name) => !new RegExp(`[\`.]${name}\``).test(table))).toEqual([]);
});
