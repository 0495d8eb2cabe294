import fc from 'fast-check';
import { emulatorCounters } from '../support/counters';
import { getDevice } from '../../lib';
import { planRectangle } from '../../lib/core/rectangles';
import { packedRoute } from '../../lib/liboffload/packed-copies';
import { LIBOFFLOAD_CODES } from '../../lib/memory/spans';
import { spanOf } from '../../lib/runtime/device-array';
import { failOnLeaks } from '../../lib/tools/testing';
import { indicesOf, product, rectangles } from '../openmp/random-rectangles';
import { evaluate, scratchFolder } from '../support/child';
import { EMULATED, itIf, otherDevice } from '../support/kernels';

const device = getDevice();
const itCounts = itIf(device.emulated, 'only the emulator counts');
const MIB = 1 << 20;
failOnLeaks();

/** Bytes with a period of 251, so that a row in the wrong place shows. */
const bytesFrom = (first, length) =>
  new Uint8Array(
    Buffer.alloc(
      length,
      Uint8Array.from({ length: 251 }, (_, i) => first + i),
    ),
  );
const isSame = (first, second) => Buffer.compare(first, second) === 0;
const contentsOf = (array) => array.read?.() ?? array;

const PLACES = {
  typed: (length) => Object.assign(new Uint8Array(length), { [Symbol.dispose]() {} }),
  device: (length) => device.alloc('u8', length),
  managed: (length) => device.alloc('u8', length, { memory: 'managed' }),
  pinned: (length) => device.allocHost('u8', length),
  peer: (length) => (otherDevice(device) ?? device).alloc('u8', length),
};

function holding(place, bytes) {
  const array = PLACES[place](bytes.length);
  if (place === 'typed') array.set(bytes);
  else array.write(bytes);
  return array;
}

describe('a rectangle', () => {
  // A blocking copy is packed only once the kernel has been compiled, which a download waits for.
  beforeAll(async () => {
    using queue = device.createQueue();
    using array = device.alloc('u8', 4000);
    await queue.copyRect(new Uint8Array(4000), array, spaced(1000, 3)).done();
  });
  const place = fc.constantFrom(...Object.keys(PLACES));
  const start = fc.constantFrom(16, 16, 16, 4, 2, 1);

  it.each([
    ['row by row', 1, 3, 200],
    ['packed', 32, 6, 200],
    ['packed in several chunks', 20_000, 1, 20],
  ])('arrives %s between any two places, and no byte outside it changes', async (_, repeats, mostRank, numRuns) => {
    using queue = device.createQueue();
    const arrives = async (inner, elementBytes, to, from, toStart, fromStart, blocks) => {
      const withAxis = (rect, place: (list: number[], extent: number) => number[], extent: number) =>
        Object.fromEntries(
          Object.entries<number[]>(rect).map(([key, list]) => [key, place(list, /Offsets/.test(key) ? 0 : extent)]),
        );
      const shape = withAxis(inner, (list, outer) => [outer, ...list.slice(0, mostRank)], repeats);
      // An element's bytes are one more dimension.
      const rect = withAxis(shape, (list, bytes) => [...list, bytes], elementBytes);
      const expected = bytesFrom(100, toStart + product(rect.dstDimensions) + 16);
      const bytes = bytesFrom(1, fromStart + product(rect.srcDimensions));
      using destination = holding(to, expected);
      using source = holding(from, bytes);
      const sources = indicesOf(shape.volume, shape.srcOffsets, shape.srcDimensions);
      indicesOf(shape.volume, shape.dstOffsets, shape.dstDimensions).forEach((index, at) => {
        const first = fromStart + sources[at] * elementBytes;
        expected.set(bytes.subarray(first, first + elementBytes), toStart + index * elementBytes);
      });
      queue.copyRect(destination.subarray(toStart), source.subarray(fromStart), rect as never);
      if (blocks) queue.sync();
      else await queue.done();
      expect([isSame(contentsOf(destination), expected), isSame(contentsOf(source), bytes)]).toEqual([true, true]);
    };
    const sizes = fc.constantFrom(1, 2, 4, 16, 20, 67);
    const property = fc.asyncProperty(rectangles, sizes, place, place, start, start, fc.boolean(), arrives);
    const launches = () => (device.emulated ? emulatorCounters().launches : 0);
    const before = launches();
    await fc.assert(property, { seed: 1, numRuns });
    if (device.emulated && repeats > 1) expect(launches() - before).toBeGreaterThan(numRuns / 4);
  });

  /** `rows` rows of `rowBytes`, with one byte between them on both sides. */
  const spaced = (rows, rowBytes) => {
    const dimensions = [rows, rowBytes + 1];
    return { volume: [rows, rowBytes], dstDimensions: dimensions, srcDimensions: dimensions };
  };
  const hasArrived = (destination, source, { volume: [rows, rowBytes] }) => {
    const expected = Uint8Array.from(source);
    for (let row = 1; row <= rows; row++) expected[row * (rowBytes + 1) - 1] = 0;
    return isSame(contentsOf(destination), expected);
  };

  // The counters are the process's, so these run in one of their own. `count` gives a job's calls to the driver.
  const COUNTING = `
    const [device, peer] = require('llvm-offload').getDevices();
    const { emulatorCounters } = require('./test/support/counters');
    const spaced = (rows, bytes) => ({ volume: [rows, bytes], dstDimensions: [rows, bytes + 1], srcDimensions: [rows, bytes + 1] });
    const calls = () => emulatorCounters().copyCalls + emulatorCounters().launches;
    const count = async (job) => { const before = calls(); await job(); return calls() - before; };
    const pattern = (length) => new Uint8Array(length).map((_, index) => 1 + (index % 251));
    const hasArrived = (array, rowBytes) =>
      (array.read?.() ?? array).every((byte, index) => byte === (index % (rowBytes + 1) === rowBytes ? 0 : 1 + (index % 251)));
    // Loading the kernel makes calls too.
    for (const each of [device, peer]) await each.createQueue().copyRect(new Uint8Array(400), each.alloc('u8', 400), spaced(100, 3)).done();`;

  it('takes few calls to the driver if it has many short rows, and otherwise one for each', () => {
    const cases = [
      ['device', 'typed', 100_000, 4, 7],
      ['typed', 'device', 100_000, 4, 7],
      ['device', 'device', 100_000, 4, 1],
      ['device', 'pinned', 100_000, 4, 1],
      ['peer', 'device', 100_000, 4, 14],
      ['device', 'typed', 32, 16_384, 1],
      ['typed', 'device', 5000, 4095, 5],
      ['device', 'typed', 31, 4, 31],
      ['device', 'typed', 40, 16_385, 40],
    ];
    const script = `${COUNTING}
      const pinned = (bytes) => { const array = device.allocHost('u8', bytes.length); array.write(bytes); return array; };
      const places = { typed: (bytes) => bytes, device: (bytes) => device.from(bytes), peer: (bytes) => peer.from(bytes), pinned };
      const [queue, results] = [device.createQueue(), []];
      for (const [to, from, rows, rowBytes] of ${JSON.stringify(cases)}) {
        const length = rows * (rowBytes + 1);
        const [destination, source] = [places[to](new Uint8Array(length)), places[from](pattern(length))];
        const made = await count(() => queue.copyRect(destination, source, spaced(rows, rowBytes)).done());
        results.push([to, from, rows, rowBytes, hasArrived(destination, rowBytes) && made]);
        for (const array of [destination, source]) array.dispose?.();
      }
      return results;`;
    expect(evaluate(script, EMULATED)).toEqual(cases);
  });

  it('goes on when every slot of the ring is taken by a copy that is not being advanced', () => {
    const length = 800_000;
    const [rect, bytes] = [spaced(length / 8, 7), bytesFrom(1, length)];
    using source = holding('device', bytes);
    const [early, late] = [new Uint8Array(length), new Uint8Array(length)];
    const plan = planRectangle(rect, 1, length, length, LIBOFFLOAD_CODES);
    const [first, second] = [early, late].map((array) => {
      const copy = { destination: spanOf(array, ''), source: spanOf(source, ''), plan };
      return (packedRoute(device.record, copy, null).step(0n) as { work }).work;
    });
    const finish = (work) => {
      for (const stall of work) stall?.block();
    };
    first.next();
    finish(second);
    expect([hasArrived(early, bytes, rect), hasArrived(late, bytes, rect)]).toEqual([false, true]);
    finish(first);
    expect(hasArrived(early, bytes, rect)).toBe(true);
  });

  it.each([
    ['packed', spaced(1000, 3)],
    ['row by row', spaced(1, 3999)],
  ])('fails the wait when its buffer is transferred, %s, and leaves the ring usable', async (_, rect) => {
    using queue = device.createQueue();
    const [bytes, gone, kept] = [bytesFrom(1, 4000), new Uint8Array(4000), new Uint8Array(4000)];
    using source = holding('device', bytes);
    queue.call(() => structuredClone(gone, { transfer: [gone.buffer] })).copyRect(gone, source, rect);
    await expect(queue.done()).rejects.toMatchObject({ message: expect.stringContaining('transferred') });
    await queue.copyRect(kept, source, rect).done();
    expect(hasArrived(kept, bytes, rect)).toBe(true);
  });

  it('of OpenMP is packed too, in the order of its depobjs', () => {
    const script = `${COUNTING}
      const openmp = require('llvm-offload/openmp');
      const [rect, [source, back, blocking]] = [spaced(1000, 4), [0, 1, 2].map(() => new Uint8Array(5000))];
      const array = device.from(source);
      const depend = [openmp.depobj('inout', array)];
      const made = await count(async () => {
        openmp.task(() => source.set(pattern(5000)), { depend });
        openmp.memcpyRectAsync(array, source, rect, { depend });
        await openmp.memcpyRectAsync(back, array, rect, { depend });
        openmp.memcpyRect(blocking, array, rect);
      });
      return [made, hasArrived(back, 4), hasArrived(blocking, 4)];`;
    expect(evaluate(script, EMULATED)).toEqual([3, true, true]);
  });

  const folder = scratchFolder();
  const throughC = (prelude) =>
    evaluate(
      `const c = require('llvm-offload/c'), { emulatorCounters } = require('./test/support/counters');
      const host = c.omp_get_initial_device(), array = c.omp_target_alloc(8000, 0);
      const [from, back] = [Int32Array.from({ length: 1000 }, (_, i) => i), new Int32Array(2000)];
      c.omp_target_memset(array, 0, 8000, 0);
      ${prelude};
      const before = emulatorCounters();
      c.omp_target_memcpy_rect(array, from, 4, 2, [1000, 1], [0, 1], [0, 0], [1000, 2], [1000, 1], 0, host);
      const after = emulatorCounters();
      c.omp_target_memcpy(back, array, 8000, 0, 0, host, 0);
      const isRight = back.every((value, i) => value === (i % 2) * (i >> 1));
      return [after.launches - before.launches, after.copyCalls - before.copyCalls, isRight];`,
      EMULATED,
    );

  it('is packed when only the C names are imported', () => {
    // With a cold cache, this first process goes row by row, and leaves the kernel there.
    expect(throughC('')[2]).toBe(true);
    expect(throughC('')).toEqual([1, 0, true]);
  });

  it('goes row by row where no kernel can be had', () => {
    expect(throughC(`process.env.LLVM_OFFLOAD_CLANG = ${JSON.stringify(`${folder}/missing`)}`)).toEqual([
      0,
      1000,
      true,
    ]);
  });

  it('is packed again after liboffload has been shut down and started', () => {
    const copy =
      'c.omp_target_memcpy_rect(array, back, 4, 2, [1000, 1], [0, 0], [0, 0], [1000, 2], [1000, 2], 0, host)';
    expect(throughC(`c.olInit(); ${copy}; c.olShutDown(); c.olInit()`)).toEqual([1, 0, true]);
  });
});

describe('ordinary memory', () => {
  itCounts('takes at most 16 MiB of pinned buffers, however many copies run', async () => {
    const sources = [1, 2, 3, 4, 5, 6].map((first) => bytesFrom(first, 5 * MIB + first));
    const peer = otherDevice(device);
    const arrays = sources.map(({ length }) => peer.alloc('u8', length));
    const before = emulatorCounters().liveBytes;
    const roundTrip = async (source, index) => {
      using queue = peer.createQueue();
      const back = new Uint8Array(source.length);
      await queue.copy(arrays[index], source).copy(back, arrays[index]).done();
      return isSame(back, source);
    };
    expect(await Promise.all(sources.map(roundTrip))).toEqual(Array(6).fill(true));
    expect(emulatorCounters().liveBytes - before).toBeLessThanOrEqual(16 * MIB);
    arrays.forEach((array) => array.dispose());
  });
});

describe('a fill', () => {
  it('sets exactly its range, at any alignment and with any pattern', () => {
    const c = require('../../lib/c');
    using array = device.alloc('u8', 3 * MIB);
    const sets = (start, pattern, count) => {
      const expected = bytesFrom(9, Math.min(start + count * pattern.length + 8, array.length));
      const whole = array.subarray(0, expected.length);
      whole.write(expected);
      c.olMemFill(null, array.address + BigInt(start), pattern.length, pattern, count * pattern.length);
      Buffer.from(expected.buffer).fill(pattern, start, start + count * pattern.length);
      expect(isSame(whole.read(), expected)).toBe(true);
    };
    const counts = fc.oneof({ weight: 9, arbitrary: fc.integer({ min: 1, max: 9 }) }, fc.constant(200_001));
    const patterns = fc.uint8Array({ minLength: 1, maxLength: 12 });
    fc.assert(fc.property(fc.nat(7), patterns, counts, sets), { seed: 1, numRuns: 150 });
  });
});
