// Builds and loads baseline.c.
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const openmp = require('llvm-offload/openmp');
const { openLibrary } = require('../../dist/bindings/native');
const { installationFor } = require('../../dist/bindings/runtimes');
const { runToolSync } = require('../../dist/lib/toolchain/tools');

/** The C jobs, working on this queue and its device. */
function loadBaseline(queue) {
  const { prefix, release, liboffload, libomptarget } = installationFor('liboffload');
  const deviceNumber = openmp.deviceNum(queue.device);
  const folder = mkdtempSync(join(tmpdir(), 'llvm-offload-bench-'));
  const output = join(folder, 'baseline.so');
  runToolSync('clang', [
    ...['-O2', '-std=gnu23', '-fopenmp', '-fPIC', '-shared', '-fuse-ld=lld', `-DRELEASE=${release}`],
    ...[
      '-I',
      join(prefix, 'include', 'offload'),
      join(__dirname, 'baseline.c'),
      liboffload,
      libomptarget,
      '-o',
      output,
    ],
  ]);
  const library = openLibrary(output);
  library.bind('void start(void *, void *, void *, int)')(
    queue.device.handle,
    device.record.host.handle,
    queue.handle,
    deviceNumber,
  );
  const jobs = {
    launches: library.bind('double launches(void *, size_t, void *, void *, int, bool)'),
    queuedCopy: library.bind('double queuedCopy(void *, void *, size_t, bool)'),
    openmpCopies: library.bind('double openmpCopies(void *, void *, size_t, bool, int)'),
    openmpRectangle: library.bind('double openmpRectangle(void *, void *, int, void *, void *)'),
    saxpy: library.bind('double saxpy(void *, unsigned int, unsigned int, void *, void *, void *, void *)'),
  };
  rmSync(folder, { recursive: true });
  return jobs;
}

module.exports = { loadBaseline };
