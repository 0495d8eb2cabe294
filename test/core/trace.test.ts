import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runScript, scratchFolder } from '../support/child';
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
    RELEASE >= 23 ? 'device' : 'host',
    'host',
  ]);
  expect(launch.dur).toBeGreaterThan(0);
  expect(launch.ts).toBeGreaterThanOrEqual(copy.ts + copy.dur - 1);
  expect(call.ts).toBeGreaterThanOrEqual(on('queue 1')[0].ts + on('queue 1')[0].dur - 1);
});

it('names the setting when the file cannot be written', () => {
  const env = { LLVM_OFFLOAD_TRACE: join(folder, 'absent', 'trace.json') };
  expect(runScript("require('llvm-offload').getDevice().createQueue()", { env }).stderr).toMatch(
    /LLVM_OFFLOAD_TRACE names .*ENOENT/,
  );
});
