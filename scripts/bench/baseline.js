// Builds and loads baseline.c.
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const openmp = require('llvm-offload/openmp');
const { loadLiboffload } = require('../../dist/bindings/liboffload');
const { addressOf, openLibrary } = require('../../dist/bindings/native');
const { installationFor, openRuntime } = require('../../dist/bindings/runtimes');
const { runToolSync } = require('../../dist/lib/toolkit/toolchain/tools');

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
    queue.device.record.host.handle,
    queue.handle,
    deviceNumber,
  );
  const jobs = {
    launchAndWait: library.bind('double launchAndWait(void *, void *, void *, int)'),
    queuedCopy: library.bind('double queuedCopy(void *, void *, size_t, bool)'),
    openmpCopy: library.bind('double openmpCopy(void *, void *, size_t, bool)'),
    openmpRectangle: library.bind('double openmpRectangle(void *, void *, int, void *, void *)'),
    saxpy: library.bind('double saxpy(void *, unsigned int, unsigned int, void *, void *, void *, void *)'),
  };
  rmSync(folder, { recursive: true });
  return jobs;
}

/** One koffi call of `olLaunchKernel` with no checks, and with saxpy's arguments packed beforehand. */
function bareLaunch({ handle: queueHandle, device: { record } }, { handle: kernelHandle }, x, y) {
  const { library } = record;
  const memory = Buffer.alloc(1024);
  // Addresses go as numbers, which koffi reads fastest, as they do in the package.
  const [queue, device, kernel] = [queueHandle, record.handle, kernelHandle].map(Number);
  const [size, values, pointers, sizes] = [0, 64, 256, 512].map((offset) => Number(addressOf(memory)) + offset);
  for (const offset of [0, 8, 12, 16, 20, 24, 28]) memory.writeUInt32LE(1, offset);
  memory.writeUInt32LE(1, 64);
  memory.writeFloatLE(2.5, 68);
  memory.writeBigUInt64LE(x.address, 72);
  memory.writeBigUInt64LE(y.address, 80);
  [0, 4, 8, 16].forEach((offset, index) => {
    memory.writeBigUInt64LE(BigInt(values + offset), 256 + 8 * index);
    memory.writeBigUInt64LE(index < 2 ? 4n : 8n, 512 + 8 * index);
  });
  const { packsArguments } = loadLiboffload();
  const parameters = Array(packsArguments ? 6 : 8).fill('uintptr_t');
  const olLaunchKernel = openRuntime('liboffload').library.bind(`void *olLaunchKernel(${parameters.join()})`);
  const launch = packsArguments
    ? () => olLaunchKernel(queue, device, kernel, values, 24, size)
    : () => olLaunchKernel(queue, device, kernel, size, 0, 4, pointers, sizes);
  library.check(launch(), 'olLaunchKernel');
  return Object.assign(launch, { memory });
}

module.exports = { bareLaunch, loadBaseline };
