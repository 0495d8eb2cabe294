import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { matchers } from '../lib/tools/testing';
import { ROOT, runNode, scratchFolder, succeeded } from './support/child';

expect.extend(matchers);
const folder = scratchFolder();
const command = (name, ...args) => ['--import', 'tsx', join(ROOT, 'docs', 'examples', name), ...args];

const run = (args: string[]) => succeeded(runNode(args));

it('runs the main job', () => {
  expect(run(command('main-job.mjs')).stdout).toMatch('the tile is 102800 102802 102804 103824 103826 103828');
});

it('diffuses heat over two devices as one plate would', () => {
  let plate = Array.from({ length: 32 * 32 }, (_, i) => (i % 32 === 0 ? 100 : 0));
  const isEdge = (i) => i < 32 || i >= 31 * 32 || i % 32 === 0 || i % 32 === 31;
  for (let step = 0; step < 300; step++) {
    plate = plate.map((value, i, now) =>
      isEdge(i) ? value : (now[i - 1] + now[i + 1] + now[i - 32] + now[i + 32]) / 4,
    );
  }
  const printed = run(command('heat.mts'))
    .stdout.match(/[\d.]+/g)
    .map(Number);
  expect(printed[24]).toBeGreaterThan(1);
  expect(printed).toMatchArray(plate.slice(16 * 32, 17 * 32), { absolute: 0.001 });
});

it('blurs a picture into a PNG', () => {
  run(command('convolution.mts', folder));
  const [sharp, blurred] = ['sharp.png', 'blurred.png'].map((name) => {
    const file = readFileSync(join(folder, name));
    expect([file.toString('latin1', 1, 4), file.readUInt32BE(16), file.readUInt32BE(20)]).toEqual(['PNG', 320, 200]);
    return inflateSync(file.subarray(41, 41 + file.readUInt32BE(33))).filter((_, i) => i % (320 * 3 + 1) !== 0);
  });
  const clamp = (value, end) => Math.min(Math.max(value, 0), end - 1);
  const weights = [1, 4, 6, 4, 1];
  const expected = sharp.map((_, i) => {
    const [x, y] = [Math.floor(i / 3) % 320, Math.floor(i / 960)];
    const at = (row, column) => sharp[clamp(y + row - 2, 200) * 960 + clamp(x + column - 2, 320) * 3 + (i % 3)];
    return Math.round(
      weights.reduce((sum, a, row) => weights.reduce((s, b, column) => s + a * b * at(row, column), sum), 0) / 256,
    );
  });
  expect(blurred).not.toMatchArray(sharp);
  expect(blurred).toMatchArray(expected);
});

it('streams a file, with progress', () => {
  const bytes = Uint8Array.from({ length: 3_500_000 }, (_, i) => (i * i) % 251);
  const expected = Array(256).fill(0);
  for (const byte of bytes) expected[byte]++;
  writeFileSync(join(folder, 'data'), bytes);
  const { stdout, stderr } = run(command('streaming.mts', join(folder, 'data')));
  expect([JSON.parse(stdout), stderr.match(/\d+(?= bytes done)/g).slice(3)]).toEqual([expected, ['3500000']]);
});

it('cancels an endless stream', async () => {
  const child = spawn(process.execPath, command('streaming.mts', '/dev/zero'), {
    cwd: ROOT,
    timeout: 100_000,
    killSignal: 'SIGKILL',
  });
  let stderr = '';
  child.stderr.on('data', (text) => {
    if ((stderr += text).includes('bytes done') && !child.killed) child.kill('SIGINT');
  });
  expect([(await once(child, 'close'))[0], stderr]).toEqual([130, expect.stringContaining('Cancelled')]);
});

it('tunes the tile size', () => {
  const { stdout } = run(command('tuning.mts'));
  const times = new Map(
    [...stdout.matchAll(/of (\d+): right, in ([\d.]+)/g)].map(([, tile, time]) => [tile, Number(time)]),
  );
  expect([...times.keys()]).toEqual(['4', '8', '16', '32']);
  expect(times.get(/Fastest on .*: (\d+)/.exec(stdout)[1])).toBe(Math.min(...times.values()));
});

it('passes the jest suite, and runs it twice in one process', () => {
  const config = JSON.stringify({
    projects: ['a', 'b'].map((displayName) => ({
      displayName,
      rootDir: ROOT,
      roots: ['docs/examples'],
      transform: {},
    })),
  });
  const report = JSON.parse(
    run([require.resolve('jest/bin/jest'), '--config', config, '--runInBand', '--json']).stdout,
  );
  expect(report).toMatchObject({ success: true, numPassedTestSuites: 2, numPendingTests: 0 });
  expect(report.numPassedTests).toBeGreaterThanOrEqual(8);
});

it('filters, groups and ranks a table as a loop does', () => {
  expect(run(command('query.mts')).stdout).toMatch(
    /^(Shop \d+: \d+ cents\n){3}The same as a loop over the 100000 rows/,
  );
});
