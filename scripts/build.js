// Compiles the TypeScript, and puts beside it the C sources and headers that are built at run time, and the addon.
const { spawnSync } = require('node:child_process');
const { cpSync, existsSync, readdirSync, rmSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');

const root = join(__dirname, '..');
const [lib, builtLib] = [join(root, 'lib'), join(root, 'dist', 'lib')];

const tsc = spawnSync(process.execPath, [require.resolve('typescript/bin/tsc')], { cwd: root, stdio: 'inherit' });

for (const folder of ['lib', 'bindings']) {
  cpSync(join(root, folder), join(root, 'dist', folder), { recursive: true, filter: (path) => !path.endsWith('.ts') });
  // What is left of a source that was moved or deleted would be packed, and a C file would be built into the emulator.
  for (const path of readdirSync(join(root, 'dist', folder), { recursive: true })) {
    const source = join(root, folder, path.replace(/\.(js|d\.ts)$/, '.ts'));
    if (!existsSync(source)) rmSync(join(root, 'dist', folder, path), { recursive: true, force: true });
  }
}

const { DIGESTS_FILE, hashSources } = require('../dist/lib/toolkit/toolchain/source-digests');
writeFileSync(join(builtLib, DIGESTS_FILE), JSON.stringify(hashSources(lib)));
process.exitCode = tsc.status ?? 1;
