import { AsyncLocalStorage } from 'node:async_hooks';
import { readFile } from 'node:fs/promises';
import { Device, DeviceArray, Event, Kernel, Program, Queue } from '../../lib';
import { OL_EVENT_INFO_IS_COMPLETE, olGetEventInfo } from '../../lib/c';
import { describeEachDevice, failOnLeaks } from '../../lib/tools/testing';
import { track } from '../schedule/support';
import { evaluate, runScript } from '../support/child';
import { expectRefusal } from '../support/errors';
import { EMULATED, hold, itIf, itWithTwoDevices, otherDevice, PRELUDE, useProgram } from '../support/kernels';

describeEachDevice('a queue', (device) => {
  const program = useProgram(device);
  const add = (queue, array, amount) =>
    queue.launch(program().kernel('add'), [array.length, amount, array], { threads: array.length });
  /** True if a promise is still pending after the poller has looked at every queue several times. */
  async function isPending(promise) {
    const tracked = track(promise);
    using probe = device.createQueue();
    for (let round = 0; round < 5; round++) await probe.call(() => {}).done();
    return tracked.state === 'pending';
  }
  const itIfFaultsAreSurvived = itIf(
    device.emulated && device.info.platform.backend === 'cuda',
    'a fault ends a GPU, and on AMD the process',
  );
  let queue;
  failOnLeaks();
  beforeEach(() => void (queue = device.createQueue()));
  // Jest runs afterEach hooks in the order of their definition, so this one must be in an inner block.
  describe('that is live', () => {
    afterEach(() => queue.dispose());

    it('never waits to enqueue, even a copy to or from a typed array', async () => {
      using gate = hold(queue, program());
      using array = device.alloc('i32', 2);
      const back = new Int32Array(2);
      const done = add(queue.copy(array, Int32Array.of(1, 2)), array, 10)
        .copy(back, array)
        .done();
      expect([await isPending(done), ...back]).toEqual([true, 0, 0]);
      gate.open();
      await done;
      expect([...back]).toEqual([11, 12]);
    });

    it('really defers, so that a missing wait shows', async () => {
      using array = device.from(Int32Array.of(1));
      using other = device.createQueue();
      using gate = hold(queue, program());
      const seen = new Int32Array(1);
      queue.copy(array, Int32Array.of(2));
      await other.copy(seen, array.unordered()).done();
      gate.open();
      expect([seen[0], array.read()[0]]).toEqual([1, 2]);
    });

    it("leaves the event loop and libuv's threads free under a thousand waits", async () => {
      using gate = hold(queue, program());
      const waits = Array.from({ length: 1000 }, () =>
        queue.launch(program().kernel('nothing'), [], { threads: 1 }).done(),
      );
      expect((await readFile(__filename)).length).toBeGreaterThan(0);
      expect(await isPending(waits[0])).toBe(true);
      gate.open();
      expect(await Promise.all(waits)).toHaveLength(1000);
    });

    it('ends a wait with the work before it, not with what came after', async () => {
      using first = hold(queue, program());
      const early = queue.done();
      using _second = hold(queue, program());
      const late = queue.done();
      first.open();
      await early;
      expect(await isPending(late)).toBe(true);
    });

    it('runs plain and async host functions in order with its other work', async () => {
      using array = device.alloc('i32', 1, { memory: 'managed' });
      const seen = [];
      add(queue.fill(array, 1), array, 1).call(() => seen.push(array.data[0]));
      add(queue, array, 1).call(async () => {
        await new Promise(setImmediate);
        seen.push(array.data[0]);
        array.data[0] *= 10;
      });
      await add(queue, array, 1).done();
      expect([...seen, array.data[0]]).toEqual([2, 3, 31]);
    });

    it('reads the arguments of a launch at once, though the launch is held back', async () => {
      using array = device.from(Int32Array.of(0));
      const args = [1, 1, array];
      queue.call(() => {});
      for (const amount of [1, 10, 100])
        queue.launch(program().kernel('add'), Object.assign(args, { 1: amount }), { threads: 1 });
      await queue.done();
      expect(array.read()[0]).toBe(111);
    });

    it('refuses every blocking call that a host function would deadlock', async () => {
      using array = device.from(Int32Array.of(1));
      using other = device.createQueue();
      using event = add(
        queue.call(() => {}),
        array,
        1,
      ).record();
      other.waitFor(event);
      for (const block of [
        () => queue.sync(),
        () => other.sync(),
        () => array.read(),
        () => array.write(Int32Array.of(5)),
      ]) {
        expectRefusal(block, 'INVALID_QUEUE', /host function/);
      }
      await other.done();
      expect(array.read()[0]).toBe(2);
    });

    it('rejects a host function that waits for its own queue', async () => {
      queue.call(async () => {
        await null;
        await queue.done();
      });
      await expect(queue.done()).rejects.toMatchObject({ code: 'OL_ERRC_INVALID_QUEUE' });
    });

    it('lets a host function start a wait for work behind it, if it ends by the next turn', async () => {
      let later;
      await queue.call(() => void (later = queue.done())).done();
      await expect(later).resolves.toBeUndefined();
      queue.call(async () => {
        later = queue.done();
        await new Promise(setImmediate);
      });
      await queue.done();
      await expect(later).resolves.toBeUndefined();
    });

    it("runs each host function in its caller's AsyncLocalStorage store", async () => {
      const [storage, seen] = [new AsyncLocalStorage(), []];
      await Promise.all(
        [1, 2].map((store) => storage.run(store, () => queue.call(() => seen.push(storage.getStore())).done())),
      );
      expect(seen).toEqual([1, 2]);
    });

    it('has a handle for an event whose recording is deferred', async () => {
      using event = queue.call(() => {}).record();
      const { handle } = event;
      expect(olGetEventInfo(handle, OL_EVENT_INFO_IS_COMPLETE)).toBe(false);
      await event.done();
      expect([event.handle, olGetEventInfo(handle, OL_EVENT_INFO_IS_COMPLETE)]).toEqual([handle, true]);
    });

    it('copies a typed array in a later turn of the event loop, even when it is idle', async () => {
      using array = device.from(Int32Array.of(3));
      const back = new Int32Array(1);
      const done = queue.copy(back, array).done();
      await null;
      expect(back[0]).toBe(0);
      await done;
      expect(back[0]).toBe(3);
    });

    it('copies a rectangle of more rows than a driver takes at once', async () => {
      const values = Int32Array.from({ length: 4000 }, (_, index) => index);
      using source = device.from(values);
      using column = device.alloc('i32', 2000);
      const rect = { volume: [2000, 1], dstDimensions: [2000, 1], srcDimensions: [2000, 2], srcOffsets: [0, 1] };
      await queue.copyRect(column, source, rect).done();
      expect(column.read()).toEqual(values.filter((value) => value % 2 === 1));
    });

    it('follows its progress through events and waits, whether or not the driver can be asked about them', async () => {
      using follower = device.createQueue();
      using array = device.from(Int32Array.of(0));
      using gate = hold(queue, program());
      using opened = queue.record();
      using event = follower.waitFor(opened).record();
      const done = follower.copy(array, Int32Array.of(7)).done();
      expect([await isPending(done), event.isComplete]).toEqual([true, false]);
      gate.open();
      await done;
      using later = queue.fill(array, 8).record();
      await follower.waitFor(later).done();
      expect([event.isComplete, array.read()[0]]).toEqual([true, 8]);
    });

    it('reports a failure once, to the waits that cover it, and goes on', async () => {
      using other = device.createQueue();
      const failure = new Error('mine');
      const before = queue.call(() => {}).done();
      const covering = [queue.call(() => Promise.reject(failure)).done(), queue.call(() => {}).done()];
      const results = await Promise.allSettled([before, other.done(), ...covering]);
      expect(results.map((result) => result.reason)).toEqual([undefined, undefined, failure, failure]);
      await expect(queue.done()).resolves.toBeUndefined();
    });

    itIfFaultsAreSurvived("reports a kernel's fault on its own queue, after the waits before it", async () => {
      using array = device.alloc('i32', 1);
      using other = device.createQueue();
      using gate = hold(queue, program());
      const before = queue.done();
      using event = queue.launch(program().kernel('fault'), [array], { threads: 1 }).record();
      const waits = [before, other.waitFor(event).done(), queue.done()];
      gate.open();
      const results = await Promise.allSettled(waits);
      expect(results.map((result) => result.reason?.message)).toEqual([
        undefined,
        undefined,
        expect.stringContaining('fault'),
      ]);
      queue.launch(program().kernel('fault'), [array], { threads: 1 });
      expect(() => array.read()).toThrow(/fault/);
      expect(array.read()[0]).toBe(99);
      await expect(queue.done()).rejects.toThrow(/fault/);
      expect(() => queue.launch(program().kernel('fault'), [array], { threads: 1 }).sync()).toThrow(/fault/);
      await add(queue, array, 1).done();
      expect(array.read()[0]).toBe(100);
    });

    it('ends a wait when its signal aborts, and keeps the memory until the work is over', async () => {
      using gate = hold(queue, program());
      const [array, back] = [device.from(Int32Array.of(4)), new Int32Array(1)];
      const controller = new AbortController();
      const aborted = queue.copy(back, array).done({ signal: controller.signal });
      controller.abort('enough');
      await expect(aborted).rejects.toBe('enough');
      await expect(queue.done({ signal: controller.signal })).rejects.toBe('enough');
      array.dispose();
      gate.open();
      await queue.done();
      expect(back[0]).toBe(4);
    });

    const waitsAcross = (second) => async () => {
      using other = second().createQueue();
      using source = device.from(Int32Array.of(1));
      using destination = second().from(Int32Array.of(0));
      using gate = hold(queue, program());
      const event = add(queue, source, 5).record();
      const done = other.waitFor(event).copy(destination, source).done();
      expect([event.isComplete, await isPending(done)]).toEqual([false, true]);
      event.dispose();
      gate.open();
      await done;
      expect(destination.read()[0]).toBe(6);
    };
    it(
      "waits for another queue's event",
      waitsAcross(() => device),
    );
    itWithTwoDevices()(
      "waits for another device's event",
      waitsAcross(() => otherDevice(device)),
    );

    itWithTwoDevices()('records events after the thread has used another device', async () => {
      using other = otherDevice(device).createQueue();
      using here = device.alloc('i32', 1);
      using there = otherDevice(device).alloc('i32', 1);
      // More than the library keeps ready, so that it must make new ones.
      const events = Array.from(
        { length: 300 },
        (_, index) => (queue.fill(here, index), other.fill(there, 1), queue.record()),
      );
      await queue.done();
      expect([here.read()[0], events.every((event) => event.isComplete)]).toEqual([299, true]);
      events.forEach((event) => event.dispose());
    });

    it('times the work between two events', async () => {
      const began = performance.now();
      using start = queue.record();
      using gate = hold(queue, program());
      using end = queue.record();
      await start.done();
      const heldFrom = performance.now();
      expectRefusal(() => end.millisecondsSince(start), 'INVALID_EVENT', /not complete/);
      expect(await isPending(end.done())).toBe(true);
      const heldFor = performance.now() - heldFrom;
      gate.open();
      await end.done();
      // Bounds that hold at any speed: the closed gate lies inside the span, and the span inside the test.
      expect(end.millisecondsSince(start)).toBeGreaterThan(0.99 * heldFor);
      expect(end.millisecondsSince(start)).toBeLessThan(performance.now() - began + 1);
      using untimed = queue.record({ timing: false });
      expectRefusal(() => untimed.millisecondsSince(start), 'INVALID_ARGUMENT');
    });

    it('makes progress for a loop that only asks isComplete', () => {
      using array = device.from(Int32Array.of(1));
      const back = new Int32Array(1);
      using event = add(queue, array, 1).copy(back, array).record();
      while (!event.isComplete);
      expect(back[0]).toBe(2);
    });

    it('still does its work when it is disposed, and takes no more', async () => {
      using array = device.from(Int32Array.of(1));
      using gate = hold(queue, program());
      using event = add(queue, array, 1).record();
      const done = queue.done();
      queue.dispose();
      expectRefusal(() => queue.fill(array, 0), 'INVALID_QUEUE', /disposed/);
      await expect(queue.done()).rejects.toMatchObject({ code: 'OL_ERRC_INVALID_QUEUE' });
      gate.open();
      await Promise.all([done, event.done()]);
      expect([array.read()[0], event.isComplete]).toEqual([2, true]);
    });

    it("works under jest's fake timers", async () => {
      jest.useFakeTimers();
      try {
        const seen = [];
        await queue.call(() => seen.push(1)).done();
        expect(seen).toEqual([1]);
      } finally {
        jest.useRealTimers();
      }
    });
  });
});

it.each([
  ['a host function throws', "queue.call(() => { throw new Error('lost'); })", /Error: lost/],
  ['its queue is disposed too', "queue.call(() => { throw new Error('lost'); }).dispose()", /Error: lost/],
  ["a kernel's assert fails", 'queue.launch(asserting, [0], { threads: 1 })', /positive > 0/],
])('prints a failure that nothing waited for, and exits with 1, when %s', (_, failing, message) => {
  const source =
    '#include <assert.h>\n#include <gpuintrin.h>\n__gpu_kernel void k(int positive) { assert(positive > 0); }';
  const { status, stderr } = runScript(
    `const { compile, getDevice } = require('llvm-offload'), queue = getDevice().createQueue();
    const asserting = (await compile(getDevice(), ${JSON.stringify(source)})).kernel('k');
    ${failing};`,
    EMULATED,
  );
  expect([status, stderr.slice(stderr.indexOf('nothing waited for it'))]).toEqual([1, expect.stringMatching(message)]);
});

it('rejects a wait for itself that a host function hides behind a callback, in a process that has other work', () => {
  const message = evaluate(`
    const queue = require('llvm-offload').getDevice().createQueue(), server = setInterval(() => {}, 1000);
    queue.call(() => new Promise((resolve, reject) => queue.done().then(() => resolve(), (error) => reject(error))));
    return queue.done().catch((error) => (clearInterval(server), error.message));`);
  expect(message).toMatch(/would never end/);
});

it('leaves no descriptor open after waits that slept', () => {
  const grown = evaluate(
    `${PRELUDE}
    const queue = device.createQueue(), gate = device.allocHost('i32', 1);
    const count = () => require('node:fs').readdirSync('/proc/self/fd').length;
    const wait = () => {
      gate.data[0] = 0;
      setTimeout(() => (gate.data[0] = 1), 2);
      return queue.launch(program.kernel('hold'), [gate], { threads: 1 }).done();
    };
    await wait().then(() => new Promise(setImmediate));
    const before = count();
    for (let round = 0; round < 20; round++) await wait();
    await new Promise(setImmediate);
    return count() - before;`,
    EMULATED,
  );
  expect(grown).toBe(0);
});

it("binds no native function after the library has started, since a Worker's termination aborts in that", () => {
  const bound = evaluate(
    `const koffi = require('./dist/bindings/native').koffi(), { load } = koffi, bound = [];
    koffi.load = (...args) => {
      const library = load(...args);
      return { func: (prototype) => (bound.push(prototype), library.func(prototype)) };
    };
    ${PRELUDE}
    const atStart = bound.splice(0).length, queue = device.createQueue();
    const start = queue.record(), end = queue.launch(program.kernel('nothing'), [], { threads: 1 }).record();
    await queue.call(() => {}).done();
    return [atStart > 0, end.millisecondsSince(start) >= 0, ...bound];`,
    EMULATED,
  );
  expect(bound).toEqual([true, true]);
});

it.each([Device, DeviceArray, Event, Kernel, Program, Queue])('lets no caller construct %p', (Class) => {
  expectRefusal(() => Reflect.construct(Class, ['f32', 3]), 'INVALID_ARGUMENT', /not for callers/);
});
