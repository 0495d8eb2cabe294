// OpenMP's part in the order of work on arrays, beside queues.
import { compileOpenMP, getDevice } from '../../lib';
import * as omp from '../../lib/openmp';
import { evaluate } from '../support/child';
import { hold, useProgram } from '../support/kernels';
import { counting, describeWithLiboffload, gate, PRELUDE, refusal, RELEASE, staysPending } from './support';

it('makes blocking calls wait for its copies, and refuses those behind a task', async () => {
  using array = omp.alloc('i32', 1 << 20);
  const [values, back] = [counting(array.length, 1), new Int32Array(array.length)];
  omp.memcpyAsync(array, values);
  expect(array.read().at(-1)).toBe(array.length);
  omp.memcpyAsync(back, array);
  omp.memset(array, 0);
  expect(back.at(-1)).toBe(array.length);
  const held = gate();
  omp.memsetAsync(array.subarray(1), 1, { depend: held.depend });
  expect(() => omp.memcpy(back, array)).toThrow(refusal(/needs the event loop/));
  expect(array.subarray(0, 1).read()[0]).toBe(0);
  held.open();
  await omp.taskwait();
});

it('orders its asynchronous calls among themselves by depobjs alone', async () => {
  using array = omp.alloc('u8', 1);
  const held = gate();
  omp.memsetAsync(array, 1, { depend: held.depend });
  await omp.memsetAsync(array, 2);
  held.open();
  await omp.taskwait();
  expect(array.read()[0]).toBe(1);
});

it('stays flat while an unrelated task is pending and a chain of copies never drains', () => {
  const script = `
    const array = omp.alloc('i32', 4, ${RELEASE < 24 ? 'omp.numDevices() - 1' : 0}), values = new Int32Array(4);
    omp.task(never, { depend: [omp.depobj('out', {})] });
    const chain = omp.depobj('inout', array), reads = omp.depobj('in', values);
    let previous;
    async function copy(count) {
      for (let done = 0; done < count; done += 200) {
        let last;
        for (let index = 0; index < 200; index++) last = omp.memcpyAsync(array, values, { depend: [chain, reads] });
        await previous;
        previous = last;
      }
      await collect();
      return process.memoryUsage().rss;
    }
    const before = await copy(10_000);
    return (await copy(${RELEASE < 24 ? 50_000 : 10_000})) - before;`;
  // libomp's records of 50,000 such copies take over 20 MiB.
  expect(evaluate(PRELUDE + script, { flags: ['--expose-gc', '--max-semi-space-size=2'] })).toBeLessThan(8 << 20);
});

describeWithLiboffload('beside a queue', () => {
  // The body of a skipped suite runs too.
  let device, program;
  if (RELEASE >= 22) program = useProgram((device = getDevice()));
  const add = (queue, array, amount) =>
    queue.launch(program().kernel('add'), [array.length, amount, array], { threads: 1 });

  it('copies and launches in the order of the calls, with no task to join them', async () => {
    using queue = device.createQueue();
    using array = omp.alloc('i32', 1, device);
    const [held, back] = [gate(), new Int32Array(1)];
    omp.memcpyAsync(array, Int32Array.of(5), { depend: held.depend });
    add(queue, array, 10);
    const fetched = omp.memcpyAsync(back, array);
    expect(await staysPending(fetched)).toBe(true);
    held.open();
    await fetched;
    expect(back[0]).toBe(15);
  });

  it('orders updates and exits with the launches on a mapped array', async () => {
    using queue = device.createQueue();
    const [host, on, held] = [Int32Array.of(1), { device }, gate()];
    omp.enterData({ alloc: [host] }, on);
    const copy = omp.mapped(host, device);
    omp.updateAsync({ to: [host] }, { device, depend: held.depend });
    await staysPending(add(queue, copy, 10).done());
    held.open();
    await held.done;
    omp.update({ from: [host] }, on);
    expect(host[0]).toBe(11);
    using closed = hold(queue, program());
    add(queue, copy, 100);
    const exit = omp.exitDataAsync({ from: [host] }, on);
    expect(await staysPending(exit)).toBe(true);
    closed.open();
    await exit;
    expect([host[0], copy.disposed]).toEqual([111, true]);
  });

  it('leaves the host alone, and rejects, after work that has failed', async () => {
    using queue = device.createQueue();
    const [host, back] = [Int32Array.of(1), Int32Array.of(9)];
    const body = () => {
      add(
        queue.call(() => Promise.reject('lost')),
        omp.mapped(host, device),
        1,
      );
      return Promise.allSettled([omp.memcpyAsync(back, omp.mapped(host, device))]);
    };
    const [fetched] = await omp.targetData({ to: [host] }, body, { device });
    await expect(omp.targetData({ tofrom: [host] }, () => void body(), { device })).rejects.toBe('lost');
    expect([fetched.reason, ...host, ...back, omp.isPresent(host, device)]).toEqual(['lost', 1, 9, false]);
    await expect(queue.done()).rejects.toBe('lost');
  });

  it("orders a library's functions with launches, and lets their taskwait return beside a pending task", async () => {
    const source = `
      int first(const int *values) {
        int value;
        #pragma omp target is_device_ptr(values) map(from: value) nowait
        value = values[0];
        #pragma omp taskwait
        return value;
      }`;
    const first = (await compileOpenMP(source, { device })).function('first');
    using queue = device.createQueue();
    using array = device.from(Int32Array.of(1));
    const held = gate();
    omp.memsetAsync(new Uint8Array(1), 0, { depend: held.depend });
    using closed = hold(queue, program());
    add(queue, array, 10);
    const early = first.async([array]);
    add(queue, array, 100);
    expect(await staysPending(early)).toBe(true);
    closed.open();
    expect([first(array), await early]).toEqual([111, 11]);
    held.open();
    await omp.taskwait();
  });
});
