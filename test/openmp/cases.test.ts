// The scenarios that LLVM tests its asynchronous copies with, through both entry points.
import * as c from '../../lib/c/openmp';
import {
  alloc,
  DeviceArray,
  depobj,
  initialDevice,
  memcpyAsync,
  memcpyRectAsync,
  task,
  taskwait,
} from '../../lib/openmp';
import { counting, DEVICES, turns } from './support';

const deviceNumbers = new WeakMap<object, number>();
const pointer = (array) => (array instanceof DeviceArray ? array.address : array);
const numberOf = (array) => deviceNumbers.get(array) ?? initialDevice();

function zeros(length: number, device: number | null) {
  if (device === null) return new Int32Array(length);
  const array = alloc('i32', length, device);
  array.write(new Int32Array(length));
  deviceNumbers.set(array, device);
  return array;
}

const read = (array) => [...(array instanceof DeviceArray ? array.read() : array)];
const write = (array, values) =>
  array instanceof DeviceArray ? array.subarray(0, values.length).write(values) : array.set(values);

const ENTRY_POINTS = {
  'llvm-offload/openmp': {
    copy: (to, toIndex, from, fromIndex, length, depend = []) =>
      memcpyAsync(to.subarray(toIndex, toIndex + length), from.subarray(fromIndex, fromIndex + length), { depend }),
    copyRect: (to, from, volume, dstDimensions, srcDimensions, depend = []) =>
      memcpyRectAsync(to, from, { volume, dstDimensions, srcDimensions }, { depend }),
  },
  'llvm-offload/c': {
    copy(to, toIndex, from, fromIndex, length, depend = []) {
      const [bytes, devices] = [
        [4 * length, 4 * toIndex, 4 * fromIndex] as const,
        [numberOf(to), numberOf(from)] as const,
      ];
      expect(c.omp_target_memcpy_async(pointer(to), pointer(from), ...bytes, ...devices, depend.length, depend)).toBe(
        0,
      );
    },
    copyRect(to, from, volume, dstDimensions, srcDimensions, depend = []) {
      const lists = [volume, [0, 0, 0], [0, 0, 0], dstDimensions, srcDimensions] as const;
      const devices = [numberOf(to), numberOf(from)] as const;
      expect(
        c.omp_target_memcpy_rect_async(pointer(to), pointer(from), 4, 3, ...lists, ...devices, depend.length, depend),
      ).toBe(0);
    },
  },
};

const [[, first], [, last]] = DEVICES;
const host = () => null;
const ROUTES: [string, () => number | null, () => number | null][] = [
  ...DEVICES.flatMap(([name, device]): typeof ROUTES => [
    [`the host to ${name}`, host, device],
    [`${name} to the host`, device, host],
    [`${name} to itself`, device, device],
  ]),
  ['device 0 to device 1', () => 0, () => 1],
  ['the default device to the host plugin', first, last],
  ['the host plugin to the default device', last, first],
  ['the host to the host', host, host],
];

// A slow writer lets a copy that did not wait for it come first.
const slowly = (array, values) => async () => {
  await turns();
  write(array, values);
};

describe.each(Object.entries(ENTRY_POINTS))('through %s', (_, { copy, copyRect }) => {
  describe.each(ROUTES)('from %s', (_, sourceDevice, destinationDevice) => {
    let source, destination;
    beforeEach(() => {
      [source, destination] = [zeros(128, sourceDevice()), zeros(130, destinationDevice())];
    });
    afterEach(() => [source, destination].forEach((array) => array.dispose?.()));

    it('makes a round trip at an offset', async () => {
      write(source, counting(128));
      copy(destination, 1, source, 0, 128);
      await taskwait();
      expect(read(destination)).toEqual([0, ...counting(128), 0]);
      write(source, new Int32Array(128));
      copy(source, 0, destination, 1, 128);
      await taskwait();
      expect(read(source)).toEqual([...counting(128)]);
    });

    it('orders a copy among tasks by depobjs', async () => {
      const on = (kind, array) => ({ depend: [depobj(kind, array)] });
      task(slowly(destination, counting(128, 1)), on('out', destination));
      task(slowly(destination, counting(64, 2)), on('inout', destination));
      task(slowly(source, counting(128, 3)), on('out', source));
      copy(destination, 0, source, 0, 32, [depobj('inout', destination), depobj('in', source)]);
      task(() => write(destination, counting(16, 4)), on('in', destination));
      await taskwait();
      const expected = Array.from({ length: 128 }, (_, i) => i + (i < 16 ? 4 : i < 32 ? 3 : i < 64 ? 2 : 1));
      expect(read(destination).slice(0, 128)).toEqual(expected);
    });

    it('copies a rectangle', async () => {
      write(source, counting(128, 1));
      copyRect(destination, source, [1, 2, 3], [3, 4, 5], [2, 3, 4]);
      await taskwait();
      expect(read(destination)).toEqual([1, 2, 3, 0, 0, 5, 6, 7, ...Array(122).fill(0)]);
    });

    it('orders a rectangle among tasks by depobjs', async () => {
      const on = (kind, array) => ({ depend: [depobj(kind, array)] });
      task(slowly(destination, new Int32Array(128).fill(42)), on('out', destination));
      task(slowly(destination, new Int32Array(64).fill(24)), on('inout', destination));
      task(slowly(source, counting(128, 1)), on('out', source));
      copyRect(
        destination,
        source,
        [2, 2, 3],
        [3, 4, 5],
        [2, 3, 4],
        [depobj('inout', destination), depobj('in', source)],
      );
      task(() => write(destination, new Int32Array(16).fill(77)), on('in', destination));
      await taskwait();
      const run = (length, value) => Array(length).fill(value);
      const expected = [run(16, 77), run(4, 24), 13, 14, 15, 24, 24, 17, 18, 19, run(36, 24), run(64, 42), 0, 0];
      expect(read(destination)).toEqual(expected.flat());
    });

    it('copies an array onto itself', async () => {
      write(destination, counting(130));
      copy(destination, 0, destination, 0, 130);
      copyRect(destination, destination, [2, 2, 3], [3, 4, 5], [3, 4, 5]);
      await taskwait();
      expect(read(destination)).toEqual([...counting(130)]);
    });
  });
});
