// Prints how many lines the binding has, and the whole package. The built addon is left out.
const { readdirSync, readFileSync, statSync } = require('node:fs');
const { join } = require('node:path');

const root = join(__dirname, '..');
const sources = ['lib', 'bindings']
  .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((path) => join(folder, path)))
  .filter((path) => statSync(join(root, path)).isFile() && !path.endsWith('.node'));
const linesOf = (paths) =>
  paths.reduce((sum, path) => sum + readFileSync(join(root, path), 'latin1').split('\n').length - 1, 0);

const binding = sources.filter((path) => !/^lib\/(toolkit|emulator|tools)\//.test(path));
console.log(`lines in the binding: ${linesOf(binding)}; in all of lib and bindings: ${linesOf(sources)}`);
