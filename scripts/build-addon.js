// Builds the addon, bindings/addon*.c, for each architecture. The results are committed, so that installing needs no compiler.
// It needs clang, lld, Node's headers, and the C headers of both: `scripts/setup --addon` installs them.
const { execFileSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const { chmodSync, readFileSync } = require('node:fs');
const { join } = require('node:path');

const TRIPLES = { x64: 'x86_64-linux-gnu', arm64: 'aarch64-linux-gnu' };

const bindings = join(__dirname, '..', 'bindings');
const files = ['addon.h', 'addon.c', 'addon-launch.c', 'addon-openmp.c'].map((name) => join(bindings, name));
const digest = createHash('sha256')
  .update(files.map((file) => readFileSync(file)).join(''))
  .digest('hex');

for (const [architecture, triple] of Object.entries(TRIPLES)) {
  const output = join(bindings, 'prebuilt', `linux-${architecture}.node`);
  const flags = [
    ...[`--target=${triple}`, '-std=gnu17', '-O2', '-Wall', '-Werror', '-fPIC', '-fvisibility=hidden', '-fno-ident'],
    ...['-isystem', join(process.execPath, '..', '..', 'include', 'node'), `-DSOURCE_DIGEST="${digest}"`],
    // With no library named, its symbols come from whichever C library and Node have loaded it.
    ...['-shared', '-nostdlib', '-fuse-ld=lld', '-s'],
    ...(architecture === 'arm64' ? ['-mno-outline-atomics', '-isystem', `/usr/${triple}/include`] : []),
    // Node unloads an addon when a Worker ends, while other threads may still be inside it.
    '-Wl,-z,nodelete',
  ];
  execFileSync(process.env.LLVM_OFFLOAD_CLANG ?? 'clang-22', [...flags, ...files.slice(1), '-o', output], {
    stdio: 'inherit',
  });
  chmodSync(output, 0o644);
}
