import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { getDevice } from '../../lib';
import { runNode, runScript, ROOT, scratchFolder, succeeded } from '../support/child';
import { PRELUDE, RELEASE } from '../support/kernels';

const folder = scratchFolder();
const NAME = '"},\n</script>\\';

it('writes a whole timeline, with a track for each queue, even when the process exits abruptly', () => {
  const path = join(folder, 'trace.json');
  const script = `${PRELUDE}
    const openmp = require('llvm-offload/openmp');
    const [first, second] = [device.createQueue(), device.createQueue()];
    const host = new Int32Array(1 << 20), array = device.alloc('i32', host.length);
    first.copy(array, host).launch(program.kernel('add'), [host.length, 1, array], { threads: host.length });
    second.waitFor(first.record()).call(Object.defineProperty(() => {}, 'name', { value: ${JSON.stringify(NAME)} })).fill(array, 0);
    await Promise.all([first.done(), second.done()]);
    await openmp.memcpyAsync(host, array);
    await openmp.task(() => {});
    process.exit(0);`;
  expect(runScript(script, { env: { LLVM_OFFLOAD_TRACE: path } }).status).toBe(0);

  const events = JSON.parse(readFileSync(path, 'utf8'));
  const tracks = Object.fromEntries(
    events.filter((each) => each.name === 'thread_name').map((each) => [each.tid, each.args.name]),
  );
  const spans = events.filter((each) => each.ph === 'X');
  const on = (track) => spans.filter((span) => tracks[span.tid].startsWith(track));
  expect(on('queue 0').map((span) => span.name)).toEqual(['copy host to device', 'add']);
  expect(on('queue 1').map((span) => span.name)).toEqual(['wait for an event', NAME, 'fill']);
  expect(new Set(spans.map((span) => span.cat))).toEqual(
    new Set(['compile', 'copy', 'launch', 'wait', 'call', 'fill', 'openmp']),
  );

  const [[copy, launch], [, call]] = [on('queue 0'), on('queue 1')];
  expect([copy.args.bytes, launch.args.clock, spans[0].args.clock]).toEqual([
    4 << 20,
    RELEASE === 22 && getDevice().info.platform.backend === 'amdgpu' ? 'host' : 'device',
    'host',
  ]);
  expect(launch.dur).toBeGreaterThan(0);
  expect(launch.ts).toBeGreaterThanOrEqual(copy.ts + copy.dur - 1);
  expect(call.ts).toBeGreaterThanOrEqual(on('queue 1')[0].ts + on('queue 1')[0].dur - 1);

  // Chrome DevTools' own engine finds the same bars on the same tracks. It is an ES module, so it runs in a child.
  const devtools = `
    import { readFileSync } from 'node:fs';
    globalThis.DOMRect ??= class {};
    const { TraceModel, Handlers } = await import('@paulirish/trace_engine');
    const model = TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(readFileSync(process.argv[1], 'utf8')));
    const threads = Handlers.Threads.threadsInTrace(model.parsedTrace().data);
    console.log(JSON.stringify(threads.flatMap(({ name, entries }) => entries.map((each) => [name, each.name, each.dur]))));`;
  const seen = JSON.parse(succeeded(runNode(['--input-type=module', '-e', devtools, path])).stdout);
  expect(seen.sort()).toEqual(spans.map((span) => [tracks[span.tid], span.name, span.dur]).sort());
});

it('warns once when the file can grow no further, and leaves it whole', () => {
  const path = join(folder, 'full.json');
  const script = `
    const track = require('./dist/lib/core/trace').openTrack('é');
    for (let i = 0; i < 500; i++) track({ name: 'bar é', category: 'call', start: i, end: i + 1, clock: 'host' });`;
  // A limit on a file's size cuts a write short and then fails it, as a full disk does.
  const { status, stderr } = spawnSync('sh', ['-c', 'ulimit -f 8; exec "$0" -e "$1"', process.execPath, script], {
    cwd: ROOT,
    env: { ...process.env, LLVM_OFFLOAD_TRACE: path },
    encoding: 'utf8',
  });
  expect([status, stderr.match(/stopped tracing \(EFBIG/g)]).toEqual([0, ['stopped tracing (EFBIG']]);
  const starts = JSON.parse(readFileSync(path, 'utf8')).flatMap((event) => event.ts ?? []);
  expect(starts.length).toBeGreaterThan(20);
  expect(starts).toEqual([...starts.keys()]);
});

it('names the setting when the file cannot be written', () => {
  const env = { LLVM_OFFLOAD_TRACE: join(folder, 'absent', 'trace.json') };
  expect(runScript("require('llvm-offload').getDevice().createQueue()", { env }).stderr).toMatch(
    /LLVM_OFFLOAD_TRACE names .*ENOENT/,
  );
});
