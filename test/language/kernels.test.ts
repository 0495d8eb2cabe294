import { getDevice, getDevices, inout, input, kernel, local, offload, output } from '../../lib';
import { findAmdMath, findNvidiaMath } from '../../lib/toolkit/compiler/vendor-files';
import { readImage } from '../../lib/image';
import { trackLeaks } from '../../lib/tools/testing';
import { evaluate } from '../support/child';
import { itIf } from '../support/kernels';
import { kernelOf } from './support';

const saxpy = kernel(['f32', input('f32'), inout('f32')], (thread, a, x, y) => {
  const i = thread.globalId.x;
  if (i < y.length) y[i] += a * x[i];
});

const stencil = kernel(['u32', input('f32'), output('f32')], (thread, width, source, result) => {
  const { x, y } = thread.globalId;
  const height = source.length / width;
  const at = (column: number, row: number) =>
    column < 0 || row < 0 || column >= width || row >= height ? 0 : source[row * width + column];
  if (x < width && y < height)
    result[y * width + x] = 0.25 * (at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1));
});

const histogram = kernel([input('f32'), inout('u32')], (thread, values, bins) => {
  const counts = thread.shared('u32', 16);
  const i = thread.globalId.x;
  if (i < values.length) thread.atomicAdd(counts, Math.min(Math.floor(values[i] * 16), 15), 1);
  thread.barrier();
  if (thread.localId.x < 16) thread.atomicAdd(bins, thread.localId.x, counts[thread.localId.x]);
});

const reduction = kernel(
  [input('i32'), local('i32'), inout('i32')],
  ({ globalId, localId, barrier, atomicAdd }, x, partial, total) => {
    if (globalId.x < x.length) partial[localId.x] = x[globalId.x];
    for (let half = partial.length / 2; half >= 1; half /= 2) {
      barrier();
      if (localId.x < half) partial[localId.x] += partial[localId.x + half];
    }
    if (localId.x === 0) atomicAdd(total, 0, partial[0]);
  },
);

const product = kernel(['u32', input('f32'), input('f32'), output('f32')], (thread, n, a, b, c) => {
  const TILE = 8;
  const tileA = thread.shared('f32', TILE * TILE);
  const tileB = thread.shared('f32', TILE * TILE);
  const { x, y } = thread.localId;
  const { x: column, y: row } = thread.globalId;
  let sum = 0;
  for (let tile = 0; tile < Math.ceil(n / TILE); tile++) {
    const start = tile * TILE;
    tileA[y * TILE + x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    tileB[y * TILE + x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    thread.barrier();
    for (let k = 0; k < TILE; k++) sum += tileA[y * TILE + k] * tileB[k * TILE + x];
    thread.barrier();
  }
  if (row < n && column < n) c[row * n + column] = sum;
});

const wholeNumbers = (length: number) => Float32Array.from({ length }, (_, index) => ((index * 7) % 13) - 6);

describe('the classic kernels', () => {
  it('saxpy', async () => {
    const [x, y] = [wholeNumbers(1001), new Float32Array(1001).fill(10)];
    await offload(saxpy, [2, x, y], { threads: y.length });
    expect(y).toEqual(x.map((value) => 10 + 2 * value));
  });

  it('a stencil', async () => {
    const [width, height] = [37, 21];
    const [source, result] = [wholeNumbers(width * height), new Float32Array(width * height)];
    await offload(stencil, [width, source, result], { threads: [width, height], groupSize: [8, 8] });
    const at = (x: number, y: number) => (x >= 0 && x < width ? (source[y * width + x] ?? 0) : 0);
    const expected = source.map((_, index) => {
      const [x, y] = [index % width, Math.floor(index / width)];
      return (at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1)) / 4;
    });
    expect(result).toEqual(expected);
  });

  it('a histogram, whose shared bins start at zero in every group', async () => {
    const values = Float32Array.from({ length: 5003 }, (_, index) => ((index * 37) % 101) / 100);
    const [bins, expected] = [new Uint32Array(16), new Uint32Array(16)];
    await offload(histogram, [values, bins], { threads: values.length, groupSize: 64 });
    for (const value of values) expected[Math.min(Math.floor(value * 16), 15)]++;
    expect(bins).toEqual(expected);
  });

  it('a tree reduction in a local array', async () => {
    const [x, total] = [Int32Array.from({ length: 3001 }, (_, index) => index), new Int32Array(1)];
    await offload(reduction, [x, 128, total], { threads: x.length, groupSize: 128 });
    expect(total[0]).toBe((3000 * 3001) / 2);
  });

  it('a tiled matrix product', async () => {
    const n = 21;
    const [a, b, c] = [wholeNumbers(n * n), wholeNumbers(n * n).reverse(), new Float32Array(n * n)];
    await offload(product, [n, a, b, c], { threads: [n, n], groupSize: [8, 8] });
    const entry = (row: number, column: number) =>
      a.subarray(row * n, row * n + n).reduce((sum, value, k) => sum + value * b[k * n + column], 0);
    expect(c).toEqual(c.map((_, index) => entry(Math.floor(index / n), index % n)));
  });

  it.each(['sm_90', 'gfx90a'])('compile for %s', async (target) => {
    for (const each of [saxpy, stencil, histogram, reduction, product]) {
      const { kernels } = readImage(await each.compileImage({ target }));
      expect(kernels.map(({ name, parameters }) => [name, parameters.length])).toEqual([
        ['kernel', each.params.length],
      ]);
    }
  });

  it('do f32 work with neither doubles nor fused products', async () => {
    for (const each of [saxpy, product]) {
      const ptx = Buffer.from(await each.compileImage({ target: 'sm_90', format: 'ptx' })).toString('latin1');
      expect(ptx).toMatch(/mul\.rn\.f32/);
      expect(ptx).not.toMatch(/\.f64|fma\./);
    }
  });
});

describe('thread', () => {
  it('gives every coordinate in three dimensions', async () => {
    const where = kernel([output('u32')], ({ globalId, localId, groupId, groupSize, numGroups }, out) => {
      const pack = ({ x, y, z }: typeof globalId) => x * 10000 + y * 100 + z;
      if (pack(globalId) !== 30812) return;
      out[0] = pack(localId);
      out[1] = pack(groupId);
      out[2] = pack(groupSize);
      out[3] = pack(numGroups);
    });
    const out = new Uint32Array(4);
    await offload(where, [out], { groups: [2, 3, 5], groupSize: [2, 3, 4] });
    expect([...out]).toEqual([10200, 10203, 20304, 20305]);
  });

  it('starts shared arrays of any length as zeros, whatever an earlier group left', async () => {
    const dirty = kernel([local('i16'), inout('u32')], (thread, dynamic, found) => {
      const fixed = thread.shared('f64', 77);
      const { x, y, z } = thread.localId;
      if (x + y + z > 0) return;
      for (let k = 0; k < fixed.length; k++) if (fixed[k]++ === 0) thread.atomicAdd(found, 0, 1);
      for (let k = 0; k < dynamic.length; k++) if (dynamic[k]++ === 0) thread.atomicAdd(found, 1, 1);
    });
    const found = new Uint32Array(2);
    await offload(dirty, [5, found], { groups: 40, groupSize: [2, 3, 2] });
    expect([...found]).toEqual([40 * 77, 40 * 5]);
  });

  const types = ['i8', 'u16', 'i32', 'u32', 'i64', 'u64', 'f32', 'f64'] as const;
  const arrays = [
    Int8Array,
    Uint16Array,
    Int32Array,
    Uint32Array,
    BigInt64Array,
    BigUint64Array,
    Float32Array,
    Float64Array,
  ];
  const atomics = kernelOf(
    types.map((type) => inout(type)),
    `(thread, i8, u16, i32, u32, i64, u64, f32, f64) => {
      const i = thread.globalId.x;
      const numeric = (x, of) => {
        thread.atomicAdd(x, 0, of(1));
        thread.atomicSub(x, 1, of(1));
        thread.atomicMin(x, 2, of(i + 3));
        thread.atomicMax(x, 3, of(i + 10));
        thread.atomicAdd(x, 5, thread.atomicExchange(x, 4, of(1)));
        if (thread.atomicCompareExchange(x, 6, of(50), of(7)) === of(50)) thread.atomicStore(x, 7, thread.atomicLoad(x, 6));
      };
      const bitwise = (x, of) => {
        numeric(x, of);
        thread.atomicAnd(x, 8, of(~(i & 3)));
        thread.atomicOr(x, 9, of(i & 7));
        thread.atomicXor(x, 10, of(i === 5 ? 3 : 0));
      };
      bitwise(i8, Number), bitwise(u16, Number), bitwise(i32, Number), bitwise(u32, Number);
      bitwise(i64, BigInt), bitwise(u64, BigInt), numeric(f32, Number), numeric(f64, Number);
    }`,
  );

  it('has each atomic for each type', async () => {
    const args = arrays.map((Type) => new Type(11).fill((Type.name.startsWith('Big') ? 50n : 50) as never));
    await offload(atomics, args, { groups: 4, groupSize: 6 });
    const numeric = [74, 26, 3, 50, 1, 123, 7, 7];
    expect(args.map((values) => [...values].map(Number))).toEqual(
      types.map((type) => [...numeric, ...(type.startsWith('f') ? [50, 50, 50] : [48, 55, 49])]),
    );
  });

  it.each(['sm_90', 'gfx90a'])('has atomics, bigints and remainders that need no library on %s', async (target) => {
    const exact = kernelOf(
      [inout('f32'), inout('f64'), inout('u64')],
      `(thread, f, d, big) => {
        f[0] = Math.round(f[1] % f[2]) + Math.sqrt(Math.max(f[3], 1)) + f[4] ** 2 + (f[5] | 0);
        d[0] = Math.min(d[1] % d[2], Number((big[0] * big[1]) / big[2])) + 2 ** (d[3] | 0);
        big[0] = BigInt(d[4]) << big[1];
      }`,
    );
    for (const each of [atomics, exact]) expect(readImage(await each.compileImage({ target })).kernels).toHaveLength(1);
  });
});

describe('compile', () => {
  const wave = kernel([inout('f32'), inout('f64')], (_, f, d) => {
    f[0] = Math.sin(f[0]) + Math.hypot(f[1], f[2]) ** f[3];
    d[0] = Math.expm1(d[0]) + Math.atan2(d[1], d[2]);
  });

  for (const [target, library] of [
    ['sm_90', findNvidiaMath()],
    ['gfx90a', findAmdMath('gfx90a')],
  ] as const) {
    itIf(Boolean(library), "it needs that GPU's math library")(`links Math's functions for ${target}`, async () => {
      expect(readImage(await wave.compileImage({ target })).kernels).toHaveLength(1);
    });
  }

  it('remembers a kernel for each device, until its program is disposed', async () => {
    const device = getDevice();
    const [first, second] = await Promise.all([saxpy.compile(device), saxpy.compile(device)]);
    expect(second).toBe(first);
    for (const other of getDevices()) expect((await saxpy.compile(other)).program.device).toBe(other);
    first.program.dispose();
    const again = await saxpy.compile(device);
    expect(again).not.toBe(first);

    using y = device.from(Float32Array.of(1, 2, 3, 4));
    using queue = device.createQueue();
    await queue.launch(again, [10, y.subarray(2), y.subarray(0, 2)], { threads: 64 }).done();
    expect([...y.read()]).toEqual([31, 42, 3, 4]);
  });

  it('gives an image that loads with the name and the params of the kernel', async () => {
    const named = kernel([output('i32')], function exp(_, out) {
      out[0] = out.length;
    });
    using program = getDevice().loadProgram(await named.compileImage({ target: getDevice().target }));
    const out = new Int32Array(3);
    await offload(program.kernel(named.name, named.params), [out]);
    expect([named.name, out[0]]).toEqual(['exp_kernel', 3]);
  });

  it("does not count a remembered program as the user's leak", async () => {
    const tracker = trackLeaks();
    await kernel([], () => {}).compile(getDevice());
    expect(() => tracker.check()).not.toThrow();
  });

  it('rejects what is not a device', () =>
    expect(saxpy.compile('gpu' as never)).rejects.toMatchObject({ name: 'OffloadError' }));
});

describe('LLVM_OFFLOAD_CHECK=1', () => {
  let messages: Record<string, string>;

  beforeAll(() => {
    messages = evaluate(
      String.raw`
      const { array, inout, kernel, offload, struct } = require('llvm-offload');
      const faulty = kernel(['i32', 'f64', inout('f32'), struct({ taps: array('f32', 3), next: 'f32' })], (thread, which, at, größe, filter) => {
        const tile = thread.shared('f32', 4);
        if (which === 0) größe[at] = 1;
        if (which === 1) größe[0] = tile[at];
        if (which === 2) größe[0] = filter.taps[at | 0] /* "%s\n" ??/ */ + 1;
        if (which === 3) größe[0] = Number(1n / BigInt(at));
        if (which === 4) tile[0] = thread.localId.x;
        if (which === 4) größe[0] = tile[0];
      });
      const cases = { right: [0, 1], view: [0, 2], negative: [0, -1], fraction: [0, 0.5], nan: [0, NaN], shared: [1, 4], struct: [2, 3], bigint: [3, 0], race: [4, 0] };
      const messages = {};
      for (const [name, args] of Object.entries(cases)) {
        const view = new Float32Array(8).subarray(2, 4);
        const size = { groups: 1, groupSize: name === 'race' ? 64 : 1 };
        messages[name] = await offload(faulty, [...args, view, { taps: [1, 2, 3], next: 4 }], size).then(() => 'fine', (error) => error.message);
      }
      return messages;`,
      { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_CHECK: '1' } },
    );
  });

  it.each([
    ['right', 'fine', 'fine'],
    ['view', 'index 2 is out of range for größe, whose length is 2', 'größe[at] = 1;'],
    ['negative', 'index -1 is out of range', 'größe[at] = 1;'],
    ['fraction', 'index 0.5 is out of range', 'größe[at] = 1;'],
    ['nan', 'index NaN is out of range', 'größe[at] = 1;'],
    ['shared', 'index 4 is out of range for tile, whose length is 4', 'größe[0] = tile[at];'],
    ['struct', 'index 3 is out of range for filter.taps', String.raw`filter.taps[at | 0] /* "%s\n" ??/ */ + 1;`],
    ['bigint', 'a bigint is divided by zero', 'Number(1n / BigInt(at));'],
    ['race', 'race', 'tile[0] = thread.localId.x;'],
  ])('reports the case "%s" with its statement', (name, problem, statement) => {
    expect(messages[name]).toContain(problem);
    expect(messages[name]).toContain(statement);
  });
});
