import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate } from '../support/child';

const FILE = join(__dirname, 'fixtures', 'pipelines.cu');
const lineOf = (text) => readFileSync(FILE, 'utf8').split(text)[0].split('\n').length;
const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const sum = (length, term) => range(length, term).reduce((a, b) => a + b);
const [A, B] = [range(544, (i) => ((i * i) % 13) - 6), range(256, (i) => ((i * 5) % 7) - 3)];

describe.each([
  ['nvidia', '0'],
  ['nvidia', '1'],
  ['ptx', '1'],
])('as %s, with LLVM_OFFLOAD_CHECK=%s', (vendor, check) => {
  let results;
  beforeAll(() => {
    results = evaluate(
      `const { compile, getDevice, offload, pack } = require('llvm-offload');
      const program = await compile(getDevice(), require('node:url').pathToFileURL(${JSON.stringify(FILE)}));
      const run = (name, groupSize, ...args) =>
        offload(program.kernel(name), args, { groups: 1, groupSize }).then(() => [...args[0]], (error) => error.message);
      const [a, b] = [pack('f16', [${A}]), pack('f16', [${B}])];
      return {
        product: await run('product', 32, new Float32Array(128), a, b),
        halfWarp: await run('stored', 16, new Uint16Array(128)),
        stored: await run('stored', 32, new Uint16Array(128)),
        early: await run('early', 1, new Int32Array(3), Int32Array.of(1, 2, 3, 4)),
        handOver: await run('handOver', 96, new Int32Array(96), 1),
        impatient: await run('handOver', 96, new Int32Array(96), 0),
        bulk: await run('bulk', 1, new Int32Array(5)),
        stranded: await run('stranded', 64),
        tiles: await run('tiles', 32, new Float32Array(256), a, 0, 32),
        oddStride: await run('tiles', 32, new Float32Array(256), a, 0, 17),
        oddStart: await run('tiles', 32, new Float32Array(256), a, 4, 32),
      };`,
      { env: { LLVM_OFFLOAD_DEVICE: 'emulator', LLVM_OFFLOAD_EMULATE: vendor, LLVM_OFFLOAD_CHECK: check } },
    );
  });

  it('copies from shared memory in bulk', () => expect(results.bulk).toEqual([1, 2, 3, 4, 0]));

  it('cp.async, ldmatrix and mma.sync multiply matrices', () =>
    expect(results.product).toEqual(range(128, (i) => sum(32, (k) => A[(i >> 3) * 32 + k] * B[k * 8 + (i % 8)]) + 0)));

  it('stmatrix stores rows where the lanes say, and movmatrix transposes', () =>
    expect(results.stored).toEqual([...range(64, (i) => (i % 8) * 8 + (i >> 3)), ...range(64, (i) => i)]));

  it('a matrix instruction needs its whole warp', () =>
    expect(results.halfWarp).toMatch(/needs the whole warp, and lane 16 has exited or does not exist/));

  it('wmma multiplies tiles', () =>
    expect(results.tiles).toEqual(
      range(256, (i) => 1 + sum(16, (k) => A[(i % 16) * 32 + k] * A[(i >> 4) * 32 + 16 + k])),
    ));

  it('named barriers hand data from warp to warp, and count votes', () =>
    expect(results.handOver).toEqual(range(96, (t) => [0, 10 * (63 - t), 16][t >> 5])));

  it('a named barrier that too few threads reach is a deadlock', () =>
    expect(results.stranded).toMatch(`pipelines.cu:${lineOf('for more threads')}: deadlock: barrier 5 waits for 64`));

  if (check === '0') {
    it("cp.async's data arrives only at its wait", () => expect(results.early).toEqual([1, 7, 1]));
    return;
  }

  it("reports a read before cp.async's wait", () =>
    expect(results.early).toMatch(
      new RegExp(`pipelines.cu:${lineOf('before its wait')}: race .* tile .* with no wait`),
    ));

  it('reports a race that a named barrier was to prevent', () =>
    expect(results.impatient).toMatch(`pipelines.cu:${lineOf("consumer's read")}: race on shared memory`));

  it("reports wmma's stride and address where a GPU cannot take them", () => {
    const place = `pipelines.cu:${lineOf('the first tile')}: misaligned: a matrix`;
    expect(results.oddStride).toMatch(`${place} with a stride of 34 bytes, which is no multiple of 16`);
    expect(results.oddStart).toMatch(new RegExp(`${place} at 0x\\w+08, which is no multiple of 32`));
  });
});
