import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { BuildSlots } from '../../lib/toolkit/toolchain/build-slots';
import { attempt } from '../../lib/toolkit/toolchain/exit-cleanups';
import { ROOT, runScript, scratchFolder, succeeded } from '../support/child';
import { writeScript } from './support';

const folder = scratchFolder();

it('runs builds in order, no more at once than there are cores, and goes on after a failure', async () => {
  const slots = new BuildSlots();
  const started = [];
  let [running, most] = [0, 0];
  const build = async (index) => {
    started.push(index);
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    if (index % 2) throw new Error('it failed');
  };
  const indices = [...Array(4 * availableParallelism()).keys()];
  const results = await Promise.allSettled(indices.map((index) => slots.run(() => build(index))));
  expect(started).toEqual(indices);
  expect(most).toBeLessThanOrEqual(availableParallelism());
  expect(most).toBeGreaterThanOrEqual(Math.min(2, availableParallelism()));
  expect(results.map(({ status }) => status)).toEqual(indices.map((index) => (index % 2 ? 'rejected' : 'fulfilled')));
});

it('makes 60 compiles wait for each other when the process may open only 30 files', () => {
  // Each compile fails in this stand-in for clang, which is quick, and must not fail in any other way.
  const clang = writeScript(join(folder, 'quick', 'clang'), 'echo it ran >&2; exit 1');
  const script = `
    const { compileImage } = require('llvm-offload');
    const compiles = Array.from({ length: 60 }, (_, index) => compileImage('int x' + index + ';', { target: 'sm_90' }));
    Promise.allSettled(compiles).then((all) => console.log(JSON.stringify(all.map(({ reason }) => reason.message))));`;
  const { stdout } = spawnSync('sh', ['-c', 'ulimit -n 30; exec "$0" -e "$1"', process.execPath, script], {
    cwd: ROOT,
    env: { ...process.env, LLVM_OFFLOAD_CLANG: clang },
    encoding: 'utf8',
  });
  expect(JSON.parse(stdout)).toEqual(Array(60).fill('clang failed:\nit ran'));
});

const isAlive = (id) => /\) [^ZX] /.test(attempt(() => readFileSync(`/proc/${id}/stat`, 'latin1')) ?? '');

it('ends clang, and removes its folder, when the process exits during a compile', async () => {
  const [gate, ids, cache] = ['gate', 'ids', 'cache'].map((name) => join(folder, name));
  spawnSync('mkfifo', [gate]);
  const clang = writeScript(join(folder, 'slow', 'clang'), `echo $$ > '${ids}'\necho > '${gate}'\nexec sleep 1000`);
  const script = `
    require('llvm-offload').compileImage('int x;', { target: 'sm_90' });
    await require('node:fs/promises').readFile(${JSON.stringify(gate)});
    process.exit(0);`;
  succeeded(runScript(script, { env: { LLVM_OFFLOAD_CLANG: clang, LLVM_OFFLOAD_CACHE: cache } }));

  const id = Number(readFileSync(ids, 'latin1'));
  expect(id).toBeGreaterThan(0);
  // A killed process lingers until the system next runs it. One that was not killed makes the test time out.
  while (isAlive(id)) await new Promise(setImmediate);
  expect(readdirSync(join(cache, 'llvm-offload-1'))).toEqual([]);
});

it("ends a Worker's clang when the main thread exits", async () => {
  const [gate, cache] = ['worker-gate', 'worker-cache'].map((name) => join(folder, name));
  spawnSync('mkfifo', [gate]);
  const clang = writeScript(join(folder, 'endless', 'clang'), `echo $$ > '${gate}'\nexec sleep 1000`);
  const script = `
    new (require('node:worker_threads').Worker)("require('llvm-offload').compileImage('int x;', { target: 'sm_90' })", { eval: true });
    require('node:fs').writeSync(1, await require('node:fs/promises').readFile(${JSON.stringify(gate)}));
    process.exit(0);`;
  const { stdout } = runScript(script, { env: { LLVM_OFFLOAD_CLANG: clang, LLVM_OFFLOAD_CACHE: cache } });
  const id = Number(stdout);
  expect(id).toBeGreaterThan(0);
  // One that was not killed makes the test time out.
  while (isAlive(id)) await new Promise(setImmediate);
});
