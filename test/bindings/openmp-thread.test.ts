import { join } from 'node:path';
import { evaluate, ROOT } from '../support/child';

const PRELUDE = `
  const load = (name) => require(${JSON.stringify(join(ROOT, 'dist'))} + '/' + name);
  load('lib/openmp').numDevices();
  const { FLAGS_OF_KIND, loadLibomptarget } = load('bindings/openmp');
  const { routines } = loadLibomptarget();
  const thread = new (load('bindings/openmp-thread').TaskThread)();
  const flags = new Uint8Array(new SharedArrayBuffer(8));
  const flag = thread.keep(flags);
  const on = (address) => [{ address, flags: FLAGS_OF_KIND.inout }];
  const waitFor = (index) => { while (Atomics.load(flags, index) === 0); };`;

it('keeps a task behind a hold, also when the scope is renewed meanwhile, and stores the time', () => {
  const script = `${PRELUDE}
    const time = new BigUint64Array(new ArrayBuffer(8));
    const hold = thread.submitHold(on(8n));
    thread.submitFlag(flag, on(8n), thread.keep(time));
    routines.omp_set_default_device(1);
    thread.renewScope(false);
    thread.submitFlag(flag + 1n, on(8n));
    waitFor(1);
    const [early, before] = [flags[0], process.hrtime.bigint()];
    thread.endHold(hold);
    waitFor(0);
    return [early, before <= time[0] && time[0] <= process.hrtime.bigint(), routines.omp_get_default_device()];`;
  expect(evaluate(script)).toEqual([0, true, 1]);
});

it('lets the process exit while a hold is pending', () => {
  const script = `${PRELUDE}
    thread.submitHold(on(8n));
    thread.submitFlag(flag, on(8n));
    return flags[0];`;
  expect(evaluate(script)).toBe(0);
});

it('ends a mapping on a helper thread', () => {
  const script = `${PRELUDE}
    const items = new (load('bindings/openmp-maps').MapArguments)(1).set(0, { address: flag, byteLength: 8 }, 0);
    items.enter(0);
    const before = routines.omp_target_is_present(flag, 0);
    thread.submitExit(0, items, []);
    thread.renewScope(true);
    return [before, routines.omp_target_is_present(flag, 0)];`;
  expect(evaluate(script)).toEqual([1, 0]);
});

it("waits for the tasks of a terminated Worker's earlier scopes", () => {
  // The last task is behind eight fills of 64 MiB, which take far longer than the Worker's end would.
  const inWorker = `${PRELUDE}
    const memory = routines.omp_target_alloc(64 << 20, 0);
    const depobj = new BigUint64Array(new ArrayBuffer(24));
    depobj.set([8n, 1n, BigInt(FLAGS_OF_KIND.inout)]);
    const list = BigUint64Array.of(thread.keep(depobj));
    for (let index = 0; index < 8; index++) routines.omp_target_memset_async(memory, 1, 64 << 20, 0, 1, list);
    thread.submitFlag(flag, on(8n));
    thread.renewScope(false);
    require('node:worker_threads').parentPort.postMessage(flags);
    for (;;);`;
  const script = `
    const worker = new (require('node:worker_threads').Worker)(${JSON.stringify(inWorker)}, { eval: true });
    const [flags] = await require('node:events').once(worker, 'message');
    await worker.terminate();
    return flags[0];`;
  expect(evaluate(script)).toBe(1);
});
