// Compiles the TypeScript, and puts beside it the C sources and headers that are built at run time.
const { spawnSync } = require('node:child_process');
const { cpSync, existsSync, readdirSync, rmSync, statSync } = require('node:fs');
const { join } = require('node:path');

const root = join(__dirname, '..');
const tsc = spawnSync(process.execPath, [require.resolve('typescript/bin/tsc')], { cwd: root, stdio: 'inherit' });
cpSync(join(root, 'lib'), join(root, 'dist', 'lib'), {
  recursive: true,
  filter: (path) => statSync(path).isDirectory() || !path.endsWith('.ts'),
});
// The emulator is built from every C file in its folder, so one that an older checkout left there would break it.
for (const folder of ['lib', 'bindings']) {
  for (const path of readdirSync(join(root, 'dist', folder), { recursive: true })) {
    const source = join(root, folder, path.replace(/\.(js|d\.ts)$/, '.ts'));
    if (!existsSync(source)) rmSync(join(root, 'dist', folder, path), { recursive: true, force: true });
  }
}
process.exitCode = tsc.status ?? 1;
