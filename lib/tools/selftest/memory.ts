// The self-test's cases for every kind of memory, and for copies and fills.
import { throws } from 'node:assert';
import { type DeviceArray, pack, type Rect, struct, unpack } from '../..';
import { type Case, cases, counting, same, type Trial } from './case';

/** A tile of a grid, and the value of each of its elements where the grid counts from 0. */
export function tile(dimensions: number[], offsets: number[], volume: number[]): { rect: Rect; expected: number[] } {
  let expected = [0];
  dimensions.forEach((extent, axis) => {
    expected = expected.flatMap((outer) => [...counting(volume[axis], outer * extent + offsets[axis])]);
  });
  return { rect: { volume, dstDimensions: volume, srcDimensions: dimensions, srcOffsets: offsets }, expected };
}

/** Copies a tile out of a grid and back into a grid of -1, where nothing but the tile may change. */
export function rectangleCase(
  copy: (
    trial: Trial,
    to: DeviceArray<'i32'> | Int32Array,
    from: DeviceArray<'i32'> | Int32Array,
    rect: Rect,
  ) => unknown,
  ...[dimensions, offsets, volume]: Parameters<typeof tile>
): Case['run'] {
  return async (trial) => {
    const { rect, expected } = tile(dimensions, offsets, volume);
    const [grid, out] = [trial.counting(dimensions.reduce((a, b) => a * b)), new Int32Array(expected.length)];
    await copy(trial, out, grid, rect);
    same(out, expected);
    trial.queue.fill(grid, -1).sync();
    await copy(trial, grid, out, { volume, dstDimensions: dimensions, dstOffsets: offsets, srcDimensions: volume });
    const inside = new Set(expected);
    same(
      grid,
      counting(grid.length).map((at) => (inside.has(at) ? at : -1)),
    );
  };
}

const byQueue: Parameters<typeof rectangleCase>[0] = ({ queue }, ...args) => queue.copyRect(...args).done();

function sharedWithHost(allocate: (trial: Trial) => DeviceArray<'i32'>): Case['run'] {
  return async (trial) => {
    const array = trial.own(allocate(trial));
    array.data?.set([5, 6]);
    await trial.add(array, 1).launch(trial.program.kernel('tally'), [array], { groups: 8, groupSize: 64 }).done();
    same(array.data ?? [], [6 + 512, 7]);
  };
}

/** The cases for memory. */
export const MEMORY_CASES = cases('memory', {
  'device memory keeps what is written': (trial) => same(trial.counting(1000), counting(1000)),
  'kernels and atomics reach pinned memory': sharedWithHost(({ device }) => device.allocHost('i32', 2)),
  'kernels and atomics reach managed memory': sharedWithHost(({ device }) =>
    device.alloc('i32', 2, { memory: 'managed' }),
  ),
  async 'registered memory is copied'(trial) {
    const host = new Int32Array(1 << 16);
    trial.own(trial.device.register(host));
    await trial.queue.copy(host, trial.counting(host.length)).done();
    same(host, counting(host.length));
  },
  'a wrapped address is the same memory'(trial) {
    const array = trial.counting(4);
    trial.add(trial.device.wrap(array.address + 8n, 'i32', 2), 10).sync();
    same(array, [0, 1, 12, 13]);
  },
  'an array of structs'(trial) {
    const [Particle, values] = [struct({ x: 'f32', id: 'u8' }), [1, 2].map((id) => ({ x: id / 2, id }))];
    const array = trial.own(trial.device.alloc(Particle, 2));
    array.write(pack(Particle, values));
    same(
      unpack(Particle, array.subarray(1).read()).flatMap(({ x, id }) => [x, id]),
      [1, 2],
    );
  },
  'a request that is too large fails, and the next succeeds'(trial) {
    throws(() => trial.device.alloc('u8', 2 ** 50), { code: 'OL_ERRC_OUT_OF_RESOURCES' });
    same(trial.counting(2), [0, 1]);
  },
  'what is disposed can be allocated again, in other sizes'({ device }) {
    // Together these are several times the device's memory, so they fit only if no pool keeps them.
    const byteLength = Math.min(Math.floor(device.info.globalMemSize / 16), 2 ** 31);
    for (let total = 0; total < 2 * device.info.globalMemSize; total += byteLength) {
      device.alloc('u8', byteLength + total / byteLength).dispose();
    }
  },
  async 'an array that is disposed while in use stays intact'(trial) {
    const [source, out, open] = [trial.counting(64), trial.counting(64), trial.hold()];
    trial.add(source, 1).copy(out, source);
    source.dispose();
    const reuse = trial.own(trial.device.alloc('i32', 64));
    trial.queue.fill(reuse, -1);
    open();
    await trial.queue.done();
    same(out, counting(64, 1));
  },
  async 'a copy of 40 MiB of ordinary memory, both ways'(trial) {
    const host = counting(10 << 20);
    const [array, back] = [trial.own(trial.device.alloc('i32', host.length)), new Int32Array(host.length)];
    await trial.queue.copy(array, host).copy(back, array).done();
    same(back, host);
  },
  async 'a copy to another device'(trial) {
    const there = trial.own(trial.otherDevice().alloc('i32', 1 << 19));
    await trial.queue.copy(there, trial.counting(there.length)).done();
    same(there, counting(there.length));
  },
  ...Object.fromEntries(
    (['u8', 'u16', 'f32', 'f64'] as const).map((type): [string, Case['run']] => [
      `a fill of ${type} at an odd offset and length`,
      (trial) => {
        const array = trial.own(trial.device.alloc(type, 9));
        trial.queue.fill(array, 1).fill(array.subarray(1, 8), 200);
        same(array, [1, 200, 200, 200, 200, 200, 200, 200, 1]);
      },
    ]),
  ),
  'a rectangle of a few long rows': rectangleCase(byQueue, [6, 3000], [1, 7], [3, 2500]),
  'a column of many rows': rectangleCase(byQueue, [5000, 32], [1, 3], [4998, 1]),
});
