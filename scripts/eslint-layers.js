// An ESLint rule that holds the layers of docs/architecture.md, and forbids circles of imports.
const { existsSync, readFileSync } = require('node:fs');
const { dirname, join, relative } = require('node:path');
const { preProcessFile } = require('typescript');

const ROOT = join(__dirname, '..');

/** Imports point down this list and never up. Folders in one row don't import each other. */
const LAYERS = [
  ['cli'],
  ['selftest'],
  ['testing'],
  ['index'],
  ['fill'],
  ['algorithms'],
  ['offload'],
  ['language'],
  ['compiler'],
  ['emulator'],
  ['ir', 'toolchain'],
  // The binding starts here, and so imports nothing of lib/tools, lib/toolkit or lib/emulator.
  ['c'],
  ['openmp'],
  ['runtime'],
  ['liboffload', 'libomptarget'],
  ['memory'],
  ['schedule'],
  ['bindings'],
  ['image'],
  ['core'],
];

const ENTRY_POINT = /^lib\/((c|openmp|toolkit\/algorithms|tools\/(cli|testing))\/)?index\.ts$/;

const layerOf = (file) => /^(?:lib\/(?:toolkit\/|tools\/)?)?(\w+)/.exec(relative(ROOT, file))[1];
const depthOf = (layer) => LAYERS.findIndex((row) => row.includes(layer));

/** A file's imports of the package's own files, types and lazy `require`s included. */
function importsOf(file, text = readFileSync(file, 'utf8')) {
  return preProcessFile(text, true, true).importedFiles.flatMap(({ fileName, pos }) => {
    const path = join(dirname(file), fileName);
    const target = fileName.startsWith('.') && [`${path}.ts`, join(path, 'index.ts')].find(existsSync);
    // A queue or a program tells which device made it, and a kernel which program: the public types refer both ways.
    const isMakersType =
      layerOf(file) === 'runtime' && /import type { (Device|Program) } from $/.test(text.slice(0, pos));
    return target && !isMakersType ? [{ target, position: pos }] : [];
  });
}

const targetsByFile = new Map();

/** The files by which `from` comes to import `to`, or null. */
function route(from, to, seen = new Set()) {
  if (from === to) return [to];
  if (seen.has(from) || layerOf(from) !== layerOf(to)) return null;
  seen.add(from);
  if (!targetsByFile.has(from)) targetsByFile.set(from, importsOf(from));
  for (const { target } of targetsByFile.get(from)) {
    const rest = route(target, to, seen);
    if (rest !== null) return [from, ...rest];
  }
  return null;
}

function problemWith(file, target) {
  if (relative(ROOT, target) === 'lib/fill-hooks.ts') {
    return ENTRY_POINT.test(relative(ROOT, file)) ? null : 'Only an entry point fills the hooks.';
  }
  const [own, other] = [layerOf(file), layerOf(target)];
  if (own !== other && !(depthOf(own) >= 0 && depthOf(own) < depthOf(other))) {
    return `${own} may import only the layers below it, and ${other} is not; see docs/architecture.md.`;
  }
  if (own !== 'bindings' && relative(ROOT, target).startsWith('bindings/generated/')) {
    return "Only bindings/ knows a release; import bindings/constants, or ask the library's has().";
  }
  const circle = route(target, file);
  return (
    circle && `These files import each other in a circle: ${circle.map((each) => relative(ROOT, each)).join(', ')}.`
  );
}

module.exports = {
  create: (context) => ({
    Program() {
      for (const { target, position } of importsOf(context.filename, context.sourceCode.text)) {
        const message = problemWith(context.filename, target);
        if (message !== null) context.report({ loc: context.sourceCode.getLocFromIndex(position), message });
      }
    },
  }),
};
