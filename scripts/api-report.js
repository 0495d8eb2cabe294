// Writes docs/api-report.md: every declaration that the four entry points expose, from the built .d.ts files.
const { writeFileSync } = require('node:fs');
const { join } = require('node:path');
const ts = require('typescript');

const root = join(__dirname, '..');
const REPORT = join(root, 'docs', 'api-report.md');

/** The report's text, and the exports that have no doc comment. */
function describeApi() {
  const entries = Object.entries(require('../package.json').exports).filter(([, target]) => target.types);
  const files = entries.map(([, { types }]) => join(root, types));
  const program = ts.createProgram(files, { module: ts.ModuleKind.Node16, target: ts.ScriptTarget.ESNext });
  const checker = program.getTypeChecker();
  const printer = ts.createPrinter({ removeComments: true });
  const resolve = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  const statementsOf = (symbol) =>
    (symbol.declarations ?? [])
      .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
      .filter(
        (node) => node.parent && ts.isSourceFile(node.parent) && node.parent.fileName.startsWith(join(root, 'dist')),
      );
  const print = (node) =>
    printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()).replace(/^(export )?(declare )?/, '');

  const exported = files.map((file) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
      .map((symbol) => ({ name: symbol.name, symbol: resolve(symbol) }))
      .sort((a, b) => (a.name < b.name ? -1 : 1)),
  );
  const seen = new Set(exported.flat().map(({ symbol }) => symbol));
  const reached = [];
  const follow = (node) => {
    const found = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    const symbol = found && resolve(found);
    // The generated table is long, and changes only with a release of LLVM.
    if (symbol && !seen.has(symbol) && symbol.name !== 'table' && statementsOf(symbol).length > 0) {
      seen.add(symbol);
      reached.push(symbol);
      statementsOf(symbol).forEach(follow);
    }
    ts.forEachChild(node, follow);
  };
  exported.flat().forEach(({ symbol }) => statementsOf(symbol).forEach(follow));

  const section = (title, lines) => `## ${title}\n\n\`\`\`ts fragment\n${lines.join('\n')}\n\`\`\`\n`;
  const declare = ({ name, symbol }) => [
    ...(name === symbol.name ? [] : [`// exported as ${name}`]),
    ...statementsOf(symbol).map(print),
  ];
  const text = [
    '# Public API\n\nWritten by `npm run api`. A test fails when this page and the build differ.\n',
    ...entries.map(([path], index) => section(`llvm-offload${path.slice(1)}`, exported[index].flatMap(declare))),
    section(
      'Types that these refer to',
      reached
        .sort((a, b) => (a.name < b.name ? -1 : 1))
        .flatMap(statementsOf)
        .map(print),
    ),
  ].join('\n');
  const undocumented = exported.flat().filter(({ symbol }) => symbol.getDocumentationComment(checker).length === 0);
  return { text, undocumented: undocumented.map(({ name }) => name) };
}

module.exports = { describeApi, REPORT };

if (require.main === module) writeFileSync(REPORT, describeApi().text);
