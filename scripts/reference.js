// Writes docs/reference.md from the built .d.ts files: a heading for each export and method, with its doc comment.
const { writeFileSync } = require('node:fs');
const { join } = require('node:path');
const ts = require('typescript');

const root = join(__dirname, '..');
const REFERENCE = join(root, 'docs', 'reference.md');

/** The page's text, and the exports that have no doc comment. */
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
    if (symbol && !seen.has(symbol) && symbol.name !== 'ANSWER_TYPES' && statementsOf(symbol).length > 0) {
      seen.add(symbol);
      reached.push(symbol);
      statementsOf(symbol).forEach(follow);
    }
    ts.forEachChild(node, follow);
  };
  exported.flat().forEach(({ symbol }) => statementsOf(symbol).forEach(follow));

  const code = (lines) => `\`\`\`ts fragment\n${lines.join('\n')}\n\`\`\`\n`;
  const commentOf = (nodes) =>
    [...new Set(nodes.flatMap((node) => node.jsDoc?.slice(-1) ?? []))].flatMap((doc) => [
      `${ts.getTextOfJSDocComment(doc.comment) ?? ''}\n`,
      ...(doc.tags ?? [])
        .filter((tag) => tag.tagName.text === 'example')
        .map((tag) => code([ts.getTextOfJSDocComment(tag.comment)])),
    ]);
  const entry = (heading, nodes, lines = nodes.map(print)) => [`${heading}\n`, code(lines), ...commentOf(nodes)];

  function describeClass(name, node) {
    const isPublic = (member) => member.name && !member.name.getText().startsWith('#');
    const members = node.members.filter(
      (member) =>
        isPublic(member) && !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier),
    );
    const names = [...new Set(members.map((member) => member.name.getText()))];
    const label = (member) => `${name[0].toLowerCase()}${name.slice(1)}${member.startsWith('[') ? '' : '.'}${member}`;
    return [
      ...entry(`### ${name}`, [node], [print(node).split(' {\n')[0]]),
      ...names.flatMap((each) =>
        entry(
          `#### ${label(each)}`,
          members.filter((member) => member.name.getText() === each),
        ),
      ),
    ];
  }

  // An interface is shown whole, with the comments of its fields.
  const printWithFields = (node) => node.getText().replace(/^(export )?(declare )?/, '');
  const described = new Map();
  function describe({ name, symbol }, path) {
    if (described.get(symbol)?.name === name)
      return [`### ${name}\n`, `The same as in \`${described.get(symbol).path}\`.\n`];
    described.set(symbol, { name, path });
    const nodes = statementsOf(symbol);
    if (nodes.length > 0 && ts.isClassDeclaration(nodes[0])) return describeClass(name, nodes[0]);
    return entry(`### ${name}`, nodes, nodes.map(printWithFields));
  }

  const isConstant = ({ name }) => name.startsWith('OL_');
  const isValue = ({ symbol }) => (symbol.flags & ts.SymbolFlags.Value) !== 0;
  const sections = entries.flatMap(([subpath], index) => {
    const [path, all] = [`llvm-offload${subpath.slice(1)}`, exported[index]];
    const [constants, others] = [all.filter(isConstant), all.filter((each) => !isConstant(each))];
    return [
      `## ${path}\n`,
      ...[...others.filter(isValue), ...others.filter((each) => !isValue(each))].flatMap((each) =>
        describe(each, path),
      ),
      ...(constants.length === 0
        ? []
        : ['### Constants\n', code(constants.flatMap(({ symbol }) => statementsOf(symbol)).map(print))]),
    ];
  });
  const text = [
    '# Reference\n',
    '`npm run reference` writes this page from the doc comments. Under each entry point, calls and classes come first, then types.\n',
    `${entries.map(([path]) => `- [llvm-offload${path.slice(1)}](#llvm-offload${path.slice(2)})`).join('\n')}\n`,
    ...sections,
    '## Types that these refer to\n',
    ...reached.sort((a, b) => (a.name < b.name ? -1 : 1)).flatMap((symbol) => describe({ name: symbol.name, symbol })),
  ].join('\n');
  const undocumented = exported.flat().filter(({ symbol }) => symbol.getDocumentationComment(checker).length === 0);
  return { text, undocumented: undocumented.map(({ name }) => name) };
}

module.exports = { describeApi, REFERENCE };

if (require.main === module) writeFileSync(REFERENCE, describeApi().text);
