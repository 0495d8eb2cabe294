import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from './child';

/** What strict TypeScript says about these modules, which import the build as users do. Each is a path and a text. */
export function typeErrors(modules: Record<string, string>, overrides: ts.CompilerOptions = {}) {
  const options = {
    strict: true,
    noEmit: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.Node16,
    lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
    types: ['node', 'jest'],
    typeRoots: [join(ROOT, 'node_modules', '@types')],
    ...overrides,
  };
  const texts = new Map(Object.entries(modules).map(([path, text]) => [join(ROOT, path), text]));
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => texts.get(path) ?? ts.sys.readFile(path);
  host.fileExists = (path) => texts.has(path) || ts.sys.fileExists(path);
  const program = ts.createProgram([...texts.keys()], options, host);
  return program
    .getSourceFiles()
    .filter((file) => !file.fileName.includes('node_modules'))
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
    .map((diagnostic) => ts.formatDiagnostic(diagnostic, host));
}
