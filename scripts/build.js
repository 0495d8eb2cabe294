// Compiles the TypeScript, and puts beside it the C sources and headers that are built at run time.
const { spawnSync } = require('node:child_process');
const { cpSync, statSync } = require('node:fs');
const { join } = require('node:path');

const root = join(__dirname, '..');
const tsc = spawnSync(process.execPath, [require.resolve('typescript/bin/tsc')], { cwd: root, stdio: 'inherit' });
cpSync(join(root, 'lib'), join(root, 'dist', 'lib'), {
  recursive: true,
  filter: (path) => statSync(path).isDirectory() || !path.endsWith('.ts'),
});
process.exitCode = tsc.status ?? 1;
