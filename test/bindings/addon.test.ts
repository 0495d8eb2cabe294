import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, ROOT } from '../support/child';

const bindings = join(ROOT, 'bindings');

it.each([
  ['x64', 62],
  ['arm64', 183],
])('ships a build of the present source for %s (if not, run scripts/build-addon.js)', (architecture, machine) => {
  const sources = ['addon.h', 'addon.c', 'addon-launch.c', 'addon-openmp.c'].map((name) =>
    readFileSync(join(bindings, name)),
  );
  const digest = createHash('sha256').update(sources.join('')).digest('hex');
  const built = readFileSync(join(bindings, 'prebuilt', `linux-${architecture}.node`));
  const ELF_MACHINE_OFFSET = 18;
  expect([built.readUInt16LE(ELF_MACHINE_OFFSET), built.includes(digest)]).toEqual([machine, true]);
});

// Memory of this size is a mapping of its own, so freeing it shrinks the process at once.
const PRELUDE = `
  const { BuffersInUse } = require(${JSON.stringify(join(ROOT, 'dist', 'bindings', 'openmp-buffers'))});
  const BYTES = 64 << 20;
  const inUse = new BuffersInUse();
  const buffers = Array.from({ length: 3 }, () => new Uint8Array(BYTES).fill(1).buffer);
  buffers.forEach((buffer) => inUse.add(buffer));`;
const flags = ['--expose-gc', '--no-concurrent-array-buffer-sweeping'];

it("keeps a transferred buffer's memory until its last use ends", () => {
  const script = `${PRELUDE}
    const full = process.memoryUsage.rss();
    const freed = () => (gc(), gc(), Math.round((full - process.memoryUsage.rss()) / BYTES));
    inUse.add(buffers[1]);
    structuredClone(buffers, { transfer: buffers });
    return [freed(), ...[1, 1, 0, 2].map((index) => (inUse.remove(buffers[index]), freed()))];`;
  expect(evaluate(script, { flags })).toEqual([0, 0, 1, 2, 3]);
});

it('frees the buffers that a Worker was using when it is terminated', () => {
  const inWorker = `${PRELUDE} require('node:worker_threads').parentPort.postMessage('full'); for (;;);`;
  const script = `
    const worker = new (require('node:worker_threads').Worker)(${JSON.stringify(inWorker)}, { eval: true });
    await require('node:events').once(worker, 'message');
    const full = process.memoryUsage.rss();
    await worker.terminate();
    return Math.round((full - process.memoryUsage.rss()) / (64 << 20));`;
  expect(evaluate(script, { flags })).toBe(3);
});
