import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, runScript, scratchFolder } from '../support/child';
import { PRELUDE, QUIET } from './support';

const folder = scratchFolder();
const run = (body, options = {}) => runScript(PRELUDE + body, { ...QUIET, timeout: 60_000, ...options });

describe('exit', () => {
  const PENDING = `
    const array = omp.alloc('u8', 1 << 20);
    const [stuck, busy] = [{ depend: [omp.depobj('out', {})] }, { depend: [omp.depobj('out', array)] }];
    await new Promise((started) => omp.task(() => (started(), never()), stuck));
    omp.memcpyAsync(new Uint8Array(8), new Uint8Array(8), stuck);
    omp.task(() => console.log('a dependent ran'), stuck);
    const submitCopies = () => {
      for (let index = 0; index < 50; index++) omp.memcpyAsync(array, new Uint8Array(1 << 20), busy);
      omp.memsetAsync(array.subarray(0, 8), 0, busy);
    };
  `;

  it.each([
    ['process.exit beside running copies', 'submitCopies(); process.exit(3);', 3],
    ['process.exit while the helper threads rest', 'await nextTurn(); process.exit(3);', 3],
    ['process.exit inside a task', 'omp.task(() => (submitCopies(), process.exit(3)));', 3],
    ['a task that nothing will ever settle', 'submitCopies(); await omp.taskwait();', 0],
    ["an exit without an 'exit' event", 'await nextTurn(); process.reallyExit(3);', 3],
  ])('comes, silently, with %s', (_, ending, status) => {
    expect(run(PENDING + ending)).toEqual({ status, signal: null, stdout: '', stderr: '' });
  });

  it('comes with an uncaught exception', () => {
    const result = run(`${PENDING} setImmediate(() => { submitCopies(); throw new Error('uncaught'); });`);
    expect(result).toMatchObject({ status: 1, stdout: '', stderr: expect.stringContaining('Error: uncaught') });
  });

  it('waits for work that nobody awaits', () => {
    const result = run(`
      const back = new Int32Array(1);
      const options = { depend: [omp.depobj('inout', back)] };
      omp.task(() => require('node:fs/promises').stat('.'), options);
      omp.memcpyAsync(back, Int32Array.of(7), options);
      omp.task(() => console.log(back[0]), options);`);
    expect(result).toMatchObject({ status: 0, stdout: '7\n', stderr: '' });
  });

  it("refuses new work in an 'exit' listener", () => {
    const result = run(`process.on('exit', () => omp.task(never).catch((error) => console.log(error.message)));`);
    expect(result).toMatchObject({ status: 0, stdout: expect.stringContaining('the process is exiting') });
  });
});

describe('a failure', () => {
  const FAILING = `
    const order = { depend: [omp.depobj('inout', {})] };
    const promise = omp.task(() => { throw new Error('lost?'); }, order);
    await omp.task(() => new Promise(setImmediate), order);`;

  it.each(['omp.taskwait()', 'promise'])('is no unhandled rejection when %s is caught later', (wait) => {
    const result = run(`${FAILING} try { await ${wait}; } catch (error) { console.log(error.message); }`);
    expect(result).toMatchObject({ status: 0, stdout: 'lost?\n', stderr: '' });
  });

  it.each(['', 'process.exit();'])('that nobody looks at is printed at the end: %p', (ending) => {
    const { status, stderr } = run(`${FAILING} omp.memcpyAsync(null, null); ${ending}`);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/waited for it: Error: lost\?.*destination is null/s)]);
  });

  it('that has a handler is not printed', () => {
    expect(run(`${FAILING} promise.catch(() => {});`)).toMatchObject({ status: 0, stderr: '' });
  });
});

it('keeps dropped arrays alive until their copies are over', () => {
  const script = `
    let open;
    const options = { depend: [omp.depobj('inout', {})] };
    await new Promise((started) => omp.task(() => new Promise((resolve) => started((open = resolve))), options));
    const back = new Uint8Array(64 << 20);
    (() => {
      const array = omp.alloc('u8', back.length);
      omp.memcpyAsync(array, new Uint8Array(back.length).fill(7), options);
      const rect = { volume: [64, 1 << 19], dstDimensions: [64, 1 << 20], srcDimensions: [64, 1 << 20] };
      omp.memcpyRectAsync(back, array, rect, options);
    })();
    await collect();
    open();
    await omp.taskwait();
    return [back[0], back[63 << 20], back.at(-1)];`;
  expect(evaluate(PRELUDE + script, { flags: ['--expose-gc'] })).toEqual([7, 7, 0]);
});

it("takes none of libuv's threads", () => {
  const script = `
    const options = { depend: [omp.depobj('inout', {})] };
    const read = omp.task(async () => (await nextTurn(), require('node:fs/promises').stat('.')), options);
    for (let index = 0; index < 500; index++) omp.memsetAsync(new Uint8Array(8192), 1, options);
    await omp.taskwait();
    return (await read).isDirectory();`;
  expect(evaluate(PRELUDE + script, { env: { UV_THREADPOOL_SIZE: '1' } })).toBe(true);
});

it.each([
  [
    'copies wait for a task',
    "omp.task(stay, on('out')); for (let i = 0; i < 100; i++) omp.memsetAsync(new Uint8Array(8), 0, on('out'))",
  ],
  ['a task without dependences waits', 'omp.task(stay)'],
  ['a task that nothing follows waits', "omp.task(stay, on('out'))"],
  ['tasks wait for a lock', "[stay, stay].forEach((body) => omp.task(body, on('mutexinoutset')))"],
  ['nothing is pending, after tasks have run', 'stay()'],
])('lets the helper threads sleep while %s', (_, waiting) => {
  // A helper that spins is always in the state R, so this would never end.
  const script = `
    const { readdirSync, readFileSync } = require('node:fs');
    const isRunning = (thread) => /\\) R /.test(readFileSync('/proc/self/task/' + thread + '/stat', 'utf8'));
    const on = (kind) => ({ depend: [omp.depobj(kind, omp)] });
    await Promise.all([omp.task(nextTurn), omp.task(nextTurn, on('out'))]);
    let stay;
    await new Promise((started) => {
      stay = () => (started(), never());
      ${waiting};
    });
    const running = () => readdirSync('/proc/self/task').filter(isRunning);
    for (let quiet = 0; quiet < 5; quiet = running().length === 1 ? quiet + 1 : 0) await require('node:timers/promises').setTimeout(2);
    return running().includes(String(process.pid));`;
  expect(evaluate(PRELUDE + script, { timeout: 30_000 })).toBe(true);
});

it.each([
  ['before its turn', 'await drop(); open();'],
  ['while it runs', 'open(); await omp.task(() => {}); await drop();'],
])('fails a copy, and lives, when its buffer is transferred and collected %s', (_, steps) => {
  const script = `
    let open;
    const options = { depend: [omp.depobj('inout', {})] };
    await new Promise((started) => omp.task(() => new Promise((resolve) => started((open = resolve))), options));
    const [array, host] = [omp.alloc('u8', 40 << 20), new Uint8Array(40 << 20)];
    const copies = Array.from({ length: 8 }, () => omp.memcpyAsync(host, array, options).then(() => 'copied', (error) => error.message));
    const drop = () => (structuredClone(host.buffer, { transfer: [host.buffer] }), gc(), collect());
    ${steps}
    return (await Promise.all(copies)).at(-1);`;
  const result = evaluate(PRELUDE + script, { flags: ['--expose-gc'] });
  expect(result).toMatch(steps.startsWith('open') ? /^copied$|buffer was detached/ : /buffer was detached/);
});

it('refuses asynchronous calls where the helper threads are switched off, and still copies', () => {
  const script = `
    const back = new Int32Array(1);
    omp.memcpy(back, Int32Array.of(4));
    return [back[0], await omp.memcpyAsync(back, back).catch((error) => error.message)];`;
  const env = { LIBOMP_USE_HIDDEN_HELPER_TASK: '0' };
  expect(evaluate(PRELUDE + script, { env })).toEqual([4, expect.stringContaining('LIBOMP_USE_HIDDEN_HELPER_TASK')]);
});

it("works on the host plugin's devices with no clang", () => {
  const script = `
    const array = omp.alloc('i32', 2);
    await omp.memcpyAsync(array, Int32Array.of(5, 6));
    return [...array.read()];`;
  const env = { LLVM_OFFLOAD_CLANG: join(folder, 'no-clang'), LLVM_OFFLOAD_CACHE: folder, LLVM_OFFLOAD_DEVICE: '' };
  expect(evaluate(PRELUDE + script, { env })).toEqual([5, 6]);
});

it('puts copies and tasks on the timeline, in the order in which they ran', () => {
  const file = join(folder, 'trace.json');
  const script = `
    const array = omp.alloc('u8', 4096);
    const options = { depend: [omp.depobj('inout', array)] };
    omp.task(function prepare() { const end = performance.now() + 2; while (performance.now() < end); }, options);
    omp.memcpyAsync(array, new Uint8Array(4096), options);
    omp.memsetAsync(array.subarray(0, 16), 1, options);
    omp.memcpyRectAsync(new Uint8Array(6), array, { volume: [2, 3], dstDimensions: [2, 3], srcDimensions: [64, 64] }, options);
    await omp.taskwait();
    omp.memcpy(new Uint8Array(4096), array);
    const values = new Float32Array(8);
    omp.enterData({ to: [values] });
    omp.update({ from: [values.subarray(6)] });
    await omp.exitDataAsync({ from: [values] });`;
  expect(run(script, { env: { LLVM_OFFLOAD_TRACE: file } }).status).toBe(0);
  const bars = JSON.parse(readFileSync(file, 'utf8')).filter((event) => event.cat === 'openmp');
  expect(bars.map(({ name, args }) => [name, args.bytes ?? args.function])).toEqual([
    ['task', 'prepare'],
    ['omp_target_memcpy_async', 4096],
    ['omp_target_memset_async', 16],
    ['omp_target_memcpy_rect_async', 6],
    ['omp_target_memcpy', 4096],
    ['target enter data', 32],
    ['target update', 8],
    ['target exit data nowait', 32],
  ]);
  expect(bars[0].dur).toBeGreaterThan(1990);
  bars.slice(1).forEach((bar, index) => expect(bar.ts + 1).toBeGreaterThanOrEqual(bars[index].ts + bars[index].dur));
});
