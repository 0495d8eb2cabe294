import { getDevice, getDevices, struct } from '../../lib';
import { readImage } from '../../lib/image';
import {
  argsort,
  gather,
  histogram,
  map,
  matmul,
  matmulKernels,
  reduce,
  reduceByKey,
  scan,
  scanKernels,
  scatter,
  select,
  sort,
  sortKernels,
  topK,
  topKKernels,
} from '../../lib/toolkit/algorithms';
import { evaluate } from '../support/child';

const device = getDevice();
const MASK = 0xffff;

describe('the algorithms', () => {
  const [floats, words, square] = [new Float32Array(4), new Uint32Array(4), { m: 2, n: 2, k: 2 }];
  const onDevice = (type, then) => {
    const array = device.alloc(type, 4);
    return then(array).finally(() => array.dispose());
  };

  it.each([
    [() => reduce([1, 2] as never, 'sum'), /the array is \[ 1, 2 \]; give a DeviceArray or a typed array/],
    [() => reduce(floats, 'mean' as never), /the operation is 'mean'/],
    [() => reduce(floats, 'sum', { initial: 1n as never }), /for an array of f32, give a number/],
    [() => reduce(floats, 'sum', { start: 1 } as never), /no option 'start'/],
    [() => reduce(floats, 'sum', { queue: {} as never }), /the queue is/],
    [() => reduce(new Float32Array(0), (a, b) => a * b), /empty.*give { initial }/],
    [() => reduce(floats, (a, b) => a * b * MASK), /MASK is captured from outside the helper/],
    [() => reduce(floats, 'sum', { map: 1 as never }), /map is 1; give a function/],
    [() => reduce(floats, 'sum', { map: (x) => BigInt(x), initial: 0 as never }), /what map gives, give a bigint/],
    [() => scan(new BigInt64Array(4), floats, 'sum'), /holds i64 and the source holds f32/],
    [() => scan(floats, new Float32Array(3), 'sum'), /4 elements and the source has 3/],
    [() => scan(floats.subarray(1), floats.subarray(0, 3), 'sum'), /overlaps a part of the source/],
    [() => scan(floats, floats, (a, b) => a * b, { exclusive: true }), /needs its first total/],
    [() => scan(new Uint8Array(1), new Uint8Array(1), 'min', { initial: 256 }), /from 0 to 255/],
    [() => sort(floats, { values: new Float32Array(3) }), /keys has 4 elements and the array of values has 3/],
    [() => sort(floats, { values: floats }), /values overlaps the array of keys/],
    [() => sort(floats, { descending: 1 as never }), /descending is 1/],
    [() => onDevice(struct({ x: 'f32' }), sort), /holds struct.*integers or floats/],
    [() => map(floats, floats as never, () => 0), /give a list, such as \[x\]/],
    [() => map(floats, [floats, words.subarray(1)], () => 0), /4 elements and source 1 has 3/],
    [() => map(floats, [new Uint8Array(floats.buffer, 0, 4)], () => 0), /overlaps a part of source 0/],
    [() => map(new BigInt64Array(4), [floats], (x) => x as never), /takes a bigint/],
    [() => select(words, floats, () => true), /holds u32 and the source holds f32/],
    [() => select(floats, floats, () => true), /overlaps the source/],
    [() => gather(floats, floats.slice(), floats.slice()), /indices holds f32/],
    [() => gather(floats, floats, words), /overlaps the source/],
    [() => scatter(floats, floats.slice(1), words), /3 elements and the array of indices has 4/],
    [() => argsort(words, words), /overlaps the array of keys/],
    [() => argsort(new Uint8Array(257), new Float32Array(257)), /too narrow for 257 keys/],
    [() => topK(floats, -1), /k is -1/],
    [() => histogram(words, floats, undefined as never), /min is undefined/],
    [() => histogram(words, floats, { min: 1, max: 1 }), /min below max/],
    [() => histogram(words, floats, { min: 0, max: Infinity }), /finite/],
    [() => histogram(words, new BigUint64Array(1), { min: -1, max: 1 }), /integers from 0/],
    [
      () => reduceByKey(words, floats, words.slice(), floats.slice(1), 'sum'),
      /4 elements and the array of values has 3/,
    ],
    [() => reduceByKey(words, floats, words, floats.slice(), 'sum'), /keysOut overlaps/],
    [() => matmul(floats, floats.slice(), words, square), /a holds f32 and b holds u32/],
    [() => matmul(words, floats, floats, square), /give a c of f32/],
    [() => matmul(floats, floats, floats.slice(), square), /c overlaps a/],
    [() => matmul(floats.slice(), floats, floats, { ...square, k: 3 }), /a has 4 elements, and 2 by 3 takes 6/],
    [() => matmul(floats.slice(), floats, floats, { m: 2, n: 2 } as never), /k is undefined/],
    [() => onDevice('f32', (array) => (array.dispose(), sort(array))), /has been disposed/],
  ])('refuse %s', (call, message) =>
    expect(call()).rejects.toMatchObject({
      name: 'OffloadError',
      origin: 'validation',
      message: expect.stringMatching(message),
    }),
  );

  it('chain on the device with nothing awaited, while their arrays are disposed', async () => {
    const keys = device.from(Uint32Array.of(3, 1, 2));
    using totals = device.alloc('u32', 3);
    const calls = [
      sort(keys),
      scan(totals, keys, 'sum'),
      map(totals, [totals, keys], (total, key) => 10 * total + key),
    ];
    keys.dispose();
    using later = device.from(Uint32Array.of(9, 8, 7));
    expect(await reduce(totals, 'sum')).toBe(11 + 32 + 63);
    await Promise.all(calls);
    expect([...later.read()]).toEqual([9, 8, 7]);
  });

  it('work on the device that holds the data, and refuse another', async () => {
    const last = getDevices().at(-1);
    using values = last.from(Uint8Array.of(1, 2));
    expect(await reduce(values, 'sum')).toBe(3);
    for (const other of getDevices().slice(0, -1)) {
      await expect(reduce(values, 'sum', { device: other })).rejects.toMatchObject({ code: 'OL_ERRC_INVALID_DEVICE' });
    }
  });

  it.each(['sm_90', 'gfx90a'])('compile for %s', async (target) => {
    const kernels = [
      scanKernels('f16', 'max')[2],
      sortKernels('f32')[2],
      topKKernels('f32')[0],
      matmulKernels('f32')[0],
    ];
    for (const each of kernels) expect(readImage(await each.compileImage({ target })).kernels).toHaveLength(1);
  });

  it("run on AMD's driver, with no race or stray index that the checker can find", () => {
    const script = `
      const { argsort, histogram, matmul, reduceByKey, topK } = require('llvm-offload/algorithms');
      const keys = Uint8Array.from({ length: 33 * 256 }, (_, index) => index * 77);
      const [order, counts, product] = [new Uint32Array(keys.length), new Uint32Array(2), new Int32Array(3)];
      await argsort(order, keys);
      await histogram(counts, keys, { min: 0, max: 256 });
      await matmul(product, keys.subarray(0, 17), new Uint8Array(51).fill(1), { m: 1, n: 3, k: 17 });
      const runs = await reduceByKey(new Uint8Array(256), new Uint32Array(256), keys.toSorted(), order, 'sum');
      return [order[1], counts[1], product[2], runs, (await topK(keys, 2, { smallest: true })).indices[1]];`;
    const env = { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: 'amd', LLVM_OFFLOAD_CHECK: '1' };
    const sum = Array.from({ length: 17 }, (_, index) => (index * 77) % 256).reduce((a, b) => a + b);
    expect(evaluate(script, { env })).toEqual([256, 33 * 128, sum, 256, 256]);
  });
});
