// What queues and launches must do about the ways of real drivers, which the emulator's two drivers share.
import { standInDriver } from '../support/stand-in-driver';
import { evaluate, runScript, scratchFolder, succeeded } from '../support/child';
import { itOn22, PRELUDE } from '../support/kernels';

const folder = scratchFolder();
const on = (vendor) => ({ env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: vendor }, timeout: 110_000 });

/** `hold(queue)` keeps a queue busy, and returns the function that lets it go on. */
const HELPERS = `${PRELUDE}
  const { emulatorCounters } = require('./test/support/counters');
  const queue = device.createQueue(), other = getDevices()[1];
  const hold = (queue) => {
    const gate = device.allocHost('i32', 1);
    gate.data[0] = 0;
    queue.launch(program.kernel('hold'), [gate], { threads: 1 });
    return () => void (gate.data[0] = 1);
  };
  const total = device.from(Int32Array.of(0));
  const increment = program.kernel('add').prepare([1, 1, total], { threads: 1 });
  const messageOf = (promise) => promise.then(() => 'resolved', (error) => error.message);
`;

describe.each(['nvidia', 'amd'])('the driver for %s', (vendor) => {
  let results;
  // One process for all, since starting one takes longer than any of these.
  beforeAll(() => {
    const checked = `#include <gpuintrin.h>
      #include <assert.h>
      __gpu_kernel void positive(int value) { assert(value > 0); }
      __gpu_kernel void store(int *out) { *out = 7; }`;
    results = evaluate(
      `${HELPERS}
      const results = {};

      // If enqueueing blocked, nothing would ever open the gate.
      const queues = [queue, ...Array.from({ length: 5 }, () => device.createQueue())];
      const open = hold(queue), opened = queue.record();
      const counts = queues.map((each) => [each, device.from(Int32Array.of(0))]);
      for (const [each, count] of counts) {
        each.waitFor(opened);
        for (let index = 0; index < 1100; index++) {
          each.launch(program.kernel('add'), [1, 1, count], { threads: 1 });
          if (index % 4 === 0) each.record().dispose();
        }
      }
      open();
      queue.sync();
      await Promise.all(queues.map((each) => each.done()));
      results.behindGate = counts.map(([, count]) => count.read()[0]);

      results.times = [];
      for (let round = 0; round < 200; round++) {
        const start = queue.record(), end = queue.launch(increment).record();
        while (!end.isComplete);
        results.times.push(end.millisecondsSince(start));
      }

      const foreign = other.createQueue();
      for (let round = 0; round < 50; round++) {
        const open = hold(queue);
        foreign.waitFor(queue.launch(increment).record());
        open();
        queue.sync();
        await foreign.done();
      }
      results.total = total.read()[0];

      const checked = await compile(device, ${JSON.stringify(checked)}), [second] = queues.slice(1);
      const positive = (value) => queue.launch(checked.kernel('positive'), [value], { threads: 1 });
      const waits = [positive(0).done(), second.launch(checked.kernel('store'), [total], { threads: 1 }).done()];
      results.checks = [...(await Promise.all(waits.map(messageOf))), await messageOf(positive(1).done()), total.read()[0]];
      try { positive(-1).sync(); } catch (error) { results.checks.push(error.message); }

      const shapes = [{ groups: [1, 4096], groupSize: [16, 16] }, { groups: [1, 65536], groupSize: 1 }, { groups: 2 ** 24, groupSize: 256 }];
      results.grids = shapes.map((shape, index) => {
        try {
          const launch = program.kernel('add').prepare([0, 0, total], shape);
          if (index === 0) queue.launch(launch).sync();
          return 'allowed';
        } catch (error) { return error.code; }
      });
      results.tooMuch = [1, 2].map((times) => {
        try { device.alloc('u8', times * device.info.globalMemSize); } catch (error) { return error.code; }
      });
      return results;`,
      on(vendor),
    );
  });

  it('is never given so much work that enqueueing blocks', () =>
    expect(results.behindGate).toEqual(Array(6).fill(1100)));

  it('has the time of an event as soon as that is complete', () => {
    expect(results.times.filter((time) => typeof time === 'number' && time >= 0)).toHaveLength(200);
  });

  it("limits a grid's groups, and on AMD its threads to 32 bits", () => {
    const refused = 'OL_ERRC_INVALID_SIZE';
    expect(results.grids).toEqual(['allowed', refused, vendor === 'amd' ? refused : 'allowed']);
  });

  it('runs out of resources for more than is free, and for more than there is', () =>
    expect(results.tooMuch).toEqual(Array(2).fill('OL_ERRC_OUT_OF_RESOURCES')));

  it("survives waits for another device's events", () => expect(results.total).toBe(250));

  it('reports a failed assert to the queue that launched it, and goes on', () => {
    const failed = expect.stringMatching(/kernel positive, thread \(0, 0, 0\).*assertion failed: value > 0/);
    expect(results.checks).toEqual([failed, 'resolved', 'resolved', 7, failed]);
  });
});

it("gives AMD's signals and argument blocks back, even if the queue is never found empty by a wait", () => {
  const [before, after, total] = evaluate(
    `${HELPERS}
    const live = () => (({ liveSignals, liveArgumentBlocks }) => ({ liveSignals, liveArgumentBlocks }))(emulatorCounters());
    const rounds = async (count) => {
      for (let index = 0; index < count; index++) await queue.launch(increment).done();
      // Each gate opens only when the next is enqueued, so this queue would never run empty by itself.
      let open = hold(queue);
      for (let index = 0; index < count; index++) {
        const [done, openNext] = [queue.launch(increment).done(), hold(queue)];
        open();
        open = openNext;
        await done;
      }
      open();
      for (let index = 0; index < count; index++) queue.launch(increment);
      queue.sync();
    };
    await rounds(50);
    const before = live();
    await rounds(400);
    return [before, live(), total.read()[0]];`,
    on('amd'),
  );
  expect(total).toBe(1350);
  // The plugin's pools keep what was ever in use at once, and double when they run out.
  expect(after.liveSignals).toBeLessThanOrEqual(Math.max(before.liveSignals, 512));
  expect(after.liveArgumentBlocks).toBeLessThanOrEqual(160);
});

describe("NVIDIA's driver", () => {
  let lines, results;
  beforeAll(() => {
    const source = `#include <gpuintrin.h>
      #include <stdio.h>
      extern __gpu_local char dynamic[];
      __gpu_kernel void say(int number) { printf("kernel %d\\n", number); }
      __gpu_kernel void far(unsigned bytes, int *out) { dynamic[bytes - 1] = 5; __gpu_sync_threads(); *out = dynamic[bytes - 1]; }`;
    const { stdout } = succeeded(
      runScript(
        `${HELPERS}
        const { writeSync } = require('node:fs'), note = (text) => writeSync(1, text + '\\n');
        const source = ${JSON.stringify(source)}, own = await compile(device, source), results = {};
        const say = (number) => queue.launch(own.kernel('say'), [number], { threads: 1 });
        await say(1).done();
        note('done');
        const event = say(2).record();
        queue.fill(total, 0);
        await event.done();
        note('event');

        const hostFunctions = emulatorCounters().hostFunctions;
        const start = queue.record(), end = queue.launch(increment).record();
        queue.sync();
        results.timing = [end.millisecondsSince(start) >= 0, emulatorCounters().hostFunctions - hostFunctions];

        const programs = [await compile(device, source), await compile(other, source)];
        const disturb = (index) => getDevices()[1 - index].alloc('u8', 1 << 20).dispose();
        results.contexts = programs.map((program, index) => {
          const [out, queue, far] = [program.device.alloc('i32', 1), program.device.createQueue(), program.kernel('far')];
          disturb(index);
          const occupancy = c.olCalculateOptimalOccupancy(program.device.handle, far.handle, 0);
          for (const bytes of [8, 16]) {
            disturb(index);
            queue.launch(far, [bytes, out], { threads: 1, sharedBytes: bytes }).sync();
          }
          return [occupancy, out.read()[0]];
        });
        const library = device.record.library.functions, destroy = library.olDestroyProgram;
        results.unloads = [];
        library.olDestroyProgram = (handle) => void results.unloads.push(destroy(handle));
        const once = await compile(device, source + '__gpu_kernel void more(void) {}');
        disturb(0);
        once.dispose();

        results.shared = [48 << 10, 200 << 10, 228 << 10].map((bytes) => {
          try {
            queue.fill(total, 0).launch(own.kernel('far'), [bytes, total], { threads: 1, sharedBytes: bytes });
            return total.read()[0];
          } catch (error) {
            return error.origin + ': ' + error.message;
          }
        });
        note(JSON.stringify(results));`,
        on('nvidia'),
      ),
    );
    lines = stdout.trimEnd().split('\n');
    results = JSON.parse(lines.pop());
  });

  it('has printed by the time that a wait ends', () =>
    expect(lines).toEqual(['kernel 1', 'done', 'kernel 2', 'event']));

  it('times events with no host function in the queue', () => expect(results.timing).toEqual([true, 0]));

  it('gets the right context for an occupancy query, a launch and an unload', () => {
    expect([results.contexts, results.unloads]).toEqual([Array(2).fill([1024, 5]), [null]]);
  });

  it('gives more than 48 KiB of shared memory, up to what a kernel can opt in to', () => {
    expect(results.shared).toEqual([5, 5, expect.stringMatching(/^validation: .*allows 232448/)]);
  });
});

itOn22('loads the same PTX only once, and shuts down although it cannot be unloaded', () => {
  const handles = evaluate(
    `const c = require('llvm-offload/c'), { emptyQuarantine } = require('./dist/lib/memory/quarantine');
    const ptx = Buffer.from('.version 8.0\\n.target sm_90\\n.address_size 64\\n');
    const handles = new Set();
    for (let round = 0; round < 2; round++) {
      c.olInit();
      let device;
      c.olIterateDevices((each) => {
        const platform = c.olGetDeviceInfo(each, c.OL_DEVICE_INFO_PLATFORM);
        if (c.olGetPlatformInfo(platform, c.OL_PLATFORM_INFO_BACKEND) === c.OL_PLATFORM_BACKEND_CUDA) device ??= each;
      });
      for (let load = 0; load < 5; load++) {
        const program = c.olCreateProgram(device, ptx, ptx.length);
        handles.add(program);
        c.olDestroyProgram(program);
        emptyQuarantine();
      }
      c.olShutDown();
    }
    return handles.size;`,
    { env: { ...standInDriver(folder, 'nvidia'), LLVM_OFFLOAD_EMULATE: '' } },
  );
  expect(handles).toBe(2);
});
