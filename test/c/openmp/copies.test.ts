import * as c from '../../../lib/c';
import { counting, gate, refusal, staysPending } from '../../openmp/support';

let host: number, pointer: bigint;
const back = () => {
  const values = new Int32Array(8);
  c.omp_target_memcpy(values, pointer, 32, 0, 0, host, 0);
  return [...values];
};

beforeEach(() => {
  host = c.omp_get_initial_device();
  pointer = c.omp_target_alloc(32, 0);
  c.omp_target_memcpy(pointer, counting(8), 32, 0, 0, 0, host);
});
afterEach(() => c.omp_target_free(pointer, 0));

it('takes offsets in bytes, sizes as bigints, pointers into a block, and -1 for the host', async () => {
  expect(c.omp_target_memcpy(pointer + 4n, counting(4, 20), 8n, 4n, 8n, 0, -1)).toBe(0);
  expect(c.omp_target_memcpy_async(pointer, counting(1, 9), 4, 28, 0, 0, c.omp_initial_device, 0, null)).toBe(0);
  await c.taskwait();
  expect(back()).toEqual([0, 1, 22, 23, 4, 5, 6, 9]);
});

it('copies rectangles of any element size, reading only numDims items of each list, and those at once', async () => {
  const lists = [
    [2, 1, 99],
    [0, 1],
    [1, 0],
    [2, 2],
    [3, 1],
  ].map((list) => BigUint64Array.from(list, BigInt));
  const held = gate();
  expect(c.omp_target_memcpy_rect_async(pointer, counting(6, 10), 8, 2, ...lists, 0, host, 1, held.depend)).toBe(0);
  for (const list of lists) list.fill(1n << 40n);
  held.open();
  await c.taskwait();
  expect(back()).toEqual([0, 1, 12, 13, 4, 5, 14, 15]);
  expect(c.omp_target_memcpy_rect(pointer, counting(1, 7), 4, 1, [1], [1], [0], [8], [1], 0, host)).toBe(0);
  expect(back()[1]).toBe(7);
});

it('tells the most dimensions when both pointers are null', () => {
  const query = [null, null, 0, 0, null, null, null, null, null, 0, host] as const;
  expect(c.omp_target_memcpy_rect(...query)).toBe(2147483647);
  expect(c.omp_target_memcpy_rect_async(...query, 0, null)).toBe(2147483647);
});

it('sets bytes and returns the pointer', async () => {
  expect(c.omp_target_memset(pointer, 0xff, 4, 0)).toBe(pointer);
  expect(c.omp_target_memset_async(pointer + 24n, 0, 8, 0, 0, null)).toBe(pointer + 24n);
  await c.taskwait();
  expect(back()).toEqual([-1, 1, 2, 3, 4, 5, 0, 0]);
});

it("takes a depobj's handle, and only the first depobjCount of the list", async () => {
  const [held, ignored] = [gate(), gate()];
  c.omp_target_memset_async(pointer, 0, 32, 0, 1, BigUint64Array.of(held.depend[0].handle, ignored.depend[0].handle));
  const wait = c.taskwait({ depend: held.depend });
  expect(await staysPending(wait)).toBe(true);
  expect(back()[7]).toBe(7);
  held.open();
  await wait;
  expect(back()[7]).toBe(0);
  ignored.open();
  await c.taskwait();
});

it('frees a block only when the copies that use it are over', async () => {
  const [block, values, held] = [c.omp_target_alloc(32, 0), new Int32Array(8), gate()];
  c.omp_target_memcpy(block, pointer, 32, 0, 0, 0, 0);
  c.omp_target_memcpy_async(values, block, 32, 0, 0, host, 0, 1, held.depend);
  c.omp_target_free(block, 0);
  expect(() => c.omp_target_memset(block, 0, 1, 0)).toThrow(refusal(/no live allocation/));
  const next = c.omp_target_memset(c.omp_target_alloc(32, 0), 0, 32, 0);
  held.open();
  await c.taskwait();
  c.omp_target_free(next, 0);
  expect([...values]).toEqual([...counting(8)]);
});

describe('refusals', () => {
  const linear = () => ({
    dst: pointer,
    src: counting(8, 50),
    length: 32,
    dstOffset: 0,
    srcOffset: 0,
    dstDevice: 0,
    srcDevice: host,
  });
  const rectangle = () => ({
    ...{ dst: pointer, src: counting(8, 50), elementSize: 4, numDims: 2, volume: [2, 2], dstOffsets: [0, 0] },
    ...{ srcOffsets: [0, 0], dstDimensions: [2, 4], srcDimensions: [4, 2], dstDevice: 0, srcDevice: host },
  });
  const common: [object, RegExp][] = [
    [{ dst: null }, /dst is null/],
    [{ src: null }, /src is null/],
    [{ dst: 0n }, /dst is null/],
    [{ dst: 4096 }, /dst is 4096; give a device pointer/],
    [{ src: 0x1234n }, /src is 0x1234, which lies in no live allocation/],
    [{ dstDevice: 99 }, /dstDevice is 99; the devices are 0 to/],
    [{ srcDevice: -2 }, /srcDevice is -2/],
    [{ dstDevice: 2 ** 32 }, /dstDevice is 4294967296/],
    [{ dstDevice: NaN }, /dstDevice is NaN/],
    [{ dstDevice: 1 }, /dst is memory of device 0, but dstDevice names device 1/],
    [{ dstDevice: -1 }, /dst is memory of device 0, but dstDevice names the host/],
    [{ srcDevice: 0 }, /src is memory of the host .* srcDevice names device 0/],
  ];

  async function expectRefused(blocking, asynchronous, args, message) {
    expect(() => blocking(...Object.values(args))).toThrow(refusal(message));
    expect(() => asynchronous(...Object.values(args), 0, null)).toThrow(refusal(message));
    await c.taskwait();
    expect(back()).toEqual([...counting(8)]);
  }

  it.each<[object, RegExp]>([
    ...common,
    [{ dst: null, src: null }, /dst is null/],
    [{ length: 33 }, /33 bytes do not fit dst, which has 32 bytes/],
    [{ length: 4, srcOffset: 29 }, /4 bytes from byte 29 do not fit src/],
    [{ length: -1 }, /length is -1/],
    [{ dstOffset: 2n ** 64n - 4n }, /dstOffset is 18446744073709551612n/],
  ])('of a copy with %p', (change, message) =>
    expectRefused(c.omp_target_memcpy, c.omp_target_memcpy_async, { ...linear(), ...change }, message),
  );

  it.each<[object, RegExp]>([
    ...common,
    [{ numDims: 0 }, /numDims is 0/],
    [{ numDims: 3 }, /numDims is 3, but volume has 2 items/],
    [{ elementSize: 0 }, /elementSize is 0/],
    [{ elementSize: 8 }, /64 bytes.* destination has 4 \(32 bytes\)/],
    [{ srcOffsets: null }, /srcOffsets is null/],
    [{ dstOffsets: [1, 0] }, /dstOffsets\[0\] is 1 and volume\[0\] is 2/],
    [{ srcDimensions: [2n ** 32n, 2n ** 32n] }, /source has 8/],
  ])('of a rectangle with %p', (change, message) =>
    expectRefused(c.omp_target_memcpy_rect, c.omp_target_memcpy_rect_async, { ...rectangle(), ...change }, message),
  );

  it('of a memset beyond the block, or on another device', async () => {
    await expectRefused(c.omp_target_memset, c.omp_target_memset_async, [pointer + 1n, 0, 32, 0], /has 31 bytes/);
    await expectRefused(c.omp_target_memset, c.omp_target_memset_async, [pointer, 0, 32, 1], /names device 1/);
  });

  it('of a depobj list that does not match its count, or holds a dead handle', () => {
    const [live, dead] = [c.depobj('in', {}), c.depobj('in', {})];
    const { handle } = dead;
    dead.dispose();
    const withList = (count, list) => () => c.omp_target_memcpy_async(...Object.values(linear()), count, list);
    expect(withList(1, null)).toThrow(refusal(/depobjList is null, but depobjCount is 1/));
    expect(withList(2, [live])).toThrow(refusal(/depobjCount is 2, but depobjList has 1/));
    expect(withList(-1, [])).toThrow(refusal(/depobjCount is -1/));
    expect(withList(2, [live, handle])).toThrow(refusal(/depobjList\[1\] is \d+n, which is no live depobj/));
  });
});
